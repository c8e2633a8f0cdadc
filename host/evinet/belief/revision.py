"""Revising a mass function: discounting, conditioning and the generalised Bayes theorem."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief.checks import (
    MAX_CLASSES,
    Floats,
    OnConflict,
    as_fractions,
    check_classes,
    check_size,
    common_shape,
)
from evinet.belief.conjunctive import disjunctive
from evinet.belief.dense import Dense
from evinet.belief.forms import AnyMasses, Form, Masses, as_table, method_of_named
from evinet.errors import EvinetError


@method_of_named
def discount(masses: AnyMasses, reliability: ArrayLike) -> Floats:
    """Keep the share `reliability` (...) of every mass, and move the rest to the frame.

    >>> discount([0, 1, 0, 0], 0.75)
    array([0.  , 0.75, 0.  , 0.25])
    """
    values, reliability = as_table(masses).values, as_fractions(reliability, "reliability")
    common_shape(masses=values.shape, reliability=(*reliability.shape, 1))
    result = values * reliability[..., None]
    result[..., -1] += 1 - reliability
    return result


def discount_in_contexts(form: Form, masses: Masses, reliabilities: dict[int, ArrayLike]) -> Masses:
    """Add each context, a bitmask, to every focal set, with probability 1 - its reliability."""
    for context, reliability in reliabilities.items():
        doubt: Masses = form.two_sets(0, context, reliability)
        masses = disjunctive(form, form.stack([masses, doubt]))
    return masses


@method_of_named
def contextual_discount(masses: ArrayLike, reliabilities: ArrayLike) -> Floats:
    """Discount a source whose reliability depends on the true class (Mercier, Quost and Denœux 2008).

    `reliabilities` is (..., n): for each class, how far the source can be trusted when that class is true.

    >>> contextual_discount([0, 1, 0, 0], [1, 0.75])
    array([0.  , 0.75, 0.  , 0.25])
    """
    (values, sets), given = as_table(masses), as_fractions(reliabilities, "reliabilities")
    if given.shape[-1:] != (sets.n_classes,):
        raise EvinetError(
            f"reliabilities must have a column for each of {sets.n_classes} classes; got {given.shape}"
        )
    contexts: dict[int, ArrayLike] = {1 << t: given[..., t] for t in range(sets.n_classes)}
    return discount_in_contexts(Dense(sets.n_classes), values, contexts)


def restrict(form: Form, masses: Masses, event: int, normalise: bool, on_conflict: OnConflict) -> Masses:
    """Combine with the certainty that the truth lies in `event`, a bitmask."""
    certainty: Masses = form.two_sets(event, event, 1.0)
    sources: Masses = form.stack([masses, certainty])
    result: Masses = form.intersect(sources, normalise=normalise)
    form.refuse_conflict(result, on_conflict, "the set to condition on has a plausibility of 0")
    return result


@method_of_named
def condition(
    masses: ArrayLike, classes: Iterable[int], *, normalise: bool = True, on_conflict: OnConflict = "raise"
) -> Floats:
    """Dempster's conditioning on the truth being among `classes`, which are numbered from 0.

    Without `normalise`, the mass of the sets that are ruled out stays on the empty set.

    >>> condition([0, 0.5, 0.25, 0.25], [1], normalise=False)
    array([0.5, 0. , 0.5, 0. ])
    """
    values, sets = as_table(masses)
    listed = list(classes) if np.iterable(classes) else [None]
    if not all(
        isinstance(t, Integral) and not isinstance(t, bool) and t in range(sets.n_classes) for t in listed
    ):
        raise EvinetError(
            f"classes must be a list of numbers from 0 to {sets.n_classes - 1}; got {classes!r}"
        )
    event = sum({1 << int(t) for t in np.array(listed, dtype=int)})
    return restrict(Dense(sets.n_classes), values, event, normalise, on_conflict)


def rule_out_classes(form: Form, likelihoods: Floats, normalise: bool, on_conflict: OnConflict) -> Masses:
    """Combine, for each class, the evidence that rules it out with mass 1 - its likelihood."""
    uncertain = np.count_nonzero((likelihoods > 0) & (likelihoods < 1), axis=-1).max(initial=0)
    if uncertain > MAX_CLASSES:
        raise EvinetError(
            f"each likelihood between 0 and 1 doubles the number of focal sets, so there may be at most "
            f"{MAX_CLASSES} such; got {uncertain}"
        )
    against: Masses = [
        form.two_sets(form.frame, form.frame ^ 1 << t, likelihoods[..., t]) for t in range(form.n_classes)
    ]
    sources: Masses = form.stack(against)
    result: Masses = form.intersect(sources, normalise=normalise)
    form.refuse_conflict(result, on_conflict, "every likelihood is 0")
    return result


def generalised_bayes(
    likelihoods: ArrayLike, *, normalise: bool = True, on_conflict: OnConflict = "raise"
) -> Floats:
    """Smets's generalised Bayes theorem: (..., n) -> (..., 2**n).

    `likelihoods` are the plausibilities of what was observed, given each class. A set gets the product of the
    likelihoods inside it and of 1 - likelihood outside it. Combine the result with any prior.

    >>> generalised_bayes([0.5, 0.25], normalise=False)
    array([0.375, 0.375, 0.125, 0.125])
    """
    given = np.atleast_1d(as_fractions(likelihoods, "likelihoods"))
    check_classes(given.shape[-1])
    check_size(given.size << given.shape[-1], "these mass functions")
    return rule_out_classes(Dense(given.shape[-1]), given, normalise, on_conflict)
