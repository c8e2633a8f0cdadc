"""The canonical decomposition, and the cautious and bold rules of Denœux (2008), which are built on it.

A mass function with some mass on the frame is the conjunctive combination of simple ones, each with
1 - w(A) on a set A and w(A) on the frame. The code works with the strength of each set, -log w(A).
"""

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief.checks import Floats, first_index, name_mass_function, name_source
from evinet.belief.forms import AnyMasses, Form, Masses, Sources, Table, as_table, method_of_named
from evinet.belief.inverses import as_set_function, checked_masses
from evinet.belief.sets import Sets
from evinet.belief.subsets import NOISE
from evinet.errors import EvinetError


def _strengths(masses: Floats, sets: Sets) -> Floats:
    """The Möbius inverse of the logarithm of the commonalities."""
    logs = np.log(sets.superset_sums(masses))
    strengths = sets.undo_superset_sums(logs - logs[..., -1:])
    strengths[abs(strengths) < NOISE * (1 - logs[..., -1:])] = 0
    return strengths


def _masses(strengths: Floats, sets: Sets, *, normalise: bool = False) -> Floats:
    """The inverse of `_strengths`, but for a factor."""
    logs = sets.superset_sums(strengths)
    if normalise:
        logs[..., 0] = -np.inf
    commonalities = np.exp(logs - logs.max(axis=-1, keepdims=True))
    masses = sets.undo_superset_sums(commonalities)
    masses[abs(masses) < NOISE * commonalities] = 0
    return masses


@method_of_named
def canonical_weights(masses: AnyMasses) -> Floats:
    """The weight w(A) of each set: (..., 2**n) -> (..., 2**n). A weight of 1, as the frame has, says nothing.

    >>> canonical_weights([0, 0.75, 0, 0.25])
    array([1.  , 0.25, 1.  , 1.  ])
    """
    values, sets = as_table(masses)
    dogmatic = values[..., -1] == 0
    if dogmatic.any():
        name = name_mass_function(first_index(dogmatic))
        raise EvinetError(f"canonical weights need mass on the whole frame, and {name} has none; discount it")
    return np.exp(-_strengths(values, sets))


def from_weights(weights: ArrayLike | Table) -> Floats:
    """The mass functions that have these `canonical_weights`. The frame's weight is ignored."""
    values, sets = as_set_function(weights, "weights")
    if not (values[..., :-1] > 0).all():
        raise EvinetError(f"canonical weights must be above 0; got {values[..., :-1].min():g}")
    strengths = np.zeros(values.shape)
    strengths[..., :-1] = -np.log(values[..., :-1])
    masses = _masses(strengths, sets)
    return checked_masses(masses / masses.sum(axis=-1, keepdims=True), "weights")


def _least_weights(form: Form, sources: Sources, normalise: bool, refusal: str) -> Masses:
    values, sets = form.table(sources, closed=True)
    dogmatic = values[..., -1] == 0
    if dogmatic.any():
        raise EvinetError(refusal.format(name_source(first_index(dogmatic))))
    masses = np.maximum(_masses(_strengths(values, sets).max(axis=-2), sets, normalise=normalise), 0)
    return form.from_table(masses / masses.sum(axis=-1, keepdims=True), sets)


def cautious(form: Form, sources: Sources, *, normalise: bool = False) -> Masses:
    """For reliable sources that may overlap: the smallest canonical weight of each set, combined."""
    refusal = "the cautious rule needs some mass on the whole frame, and {} has none; discount it first"
    return _least_weights(form, sources, normalise, refusal)


def bold(form: Form, sources: Sources) -> Masses:
    """For overlapping sources of which at least one is reliable: the cautious rule on the complements."""
    refusal = "the bold rule needs some mass on the empty set, and {} has none"
    return form.complement(_least_weights(form, form.complement(sources), False, refusal))
