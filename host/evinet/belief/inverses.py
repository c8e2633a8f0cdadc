"""Masses from belief, plausibility or commonality. Each function is (..., 2**n) -> (..., 2**n)."""

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief.checks import SUM_TOLERANCE, Floats, as_numbers, count_classes, first_index, in_batch
from evinet.belief.forms import Table
from evinet.belief.sets import AllSets, Sets
from evinet.errors import EvinetError

#: A mass below this is what rounding left of zero.
_ROUNDING = 1e-13


def as_set_function(values: ArrayLike | Table, name: str) -> Table:
    """A finite number for each set."""
    if not isinstance(values, Table):
        array = as_numbers(values, name)
        values = Table(array, AllSets(count_classes(array)))
    if not np.isfinite(values.values).all():
        raise EvinetError(f"{name} must be finite numbers")
    return values


def checked_masses(masses: Floats, name: str) -> Floats:
    """Clear the rounding errors from the result of an inversion, or refuse it if it is no mass function."""
    negative = masses < -SUM_TOLERANCE
    if negative.any():
        index = first_index(negative)
        raise EvinetError(
            f"no mass function has these {name}{in_batch(index[:-1])}: a set would need a mass of "
            f"{masses[index]:.3g}"
        )
    masses = np.where(masses > _ROUNDING, masses, 0)
    return masses / masses.sum(axis=-1, keepdims=True)


def _require_for_empty_set(values: Floats, expected: int, name: str) -> None:
    wrong = abs(values[..., 0] - expected) > SUM_TOLERANCE
    if wrong.any():
        found = values[..., 0][first_index(wrong)]
        raise EvinetError(f"the {name} of the empty set must be {expected}; got {found:g}")


def _undo_subset_sums(sums: Floats, sets: Sets) -> Floats:
    return sets.complements().undo_superset_sums(sums[..., ::-1])[..., ::-1]


def from_belief(beliefs: ArrayLike | Table) -> Floats:
    """The inverse of `belief`. What the frame's belief lacks of 1 goes to the empty set.

    >>> from_belief([0, 0.5, 0.25, 1])
    array([0.  , 0.5 , 0.25, 0.25])
    """
    values, sets = as_set_function(beliefs, "beliefs")
    _require_for_empty_set(values, 0, "belief")
    return checked_masses(_undo_subset_sums(values + (1 - values[..., -1:]), sets), "beliefs")


def from_plausibility(plausibilities: ArrayLike | Table) -> Floats:
    """The inverse of `plausibility`."""
    values, sets = as_set_function(plausibilities, "plausibilities")
    _require_for_empty_set(values, 0, "plausibility")
    # 1 - Pl(A) is the mass within the complement of A.
    return checked_masses(_undo_subset_sums(1 - values[..., ::-1], sets.complements()), "plausibilities")


def from_commonality(commonalities: ArrayLike | Table) -> Floats:
    """The inverse of `commonality`."""
    values, sets = as_set_function(commonalities, "commonalities")
    _require_for_empty_set(values, 1, "commonality")
    return checked_masses(sets.undo_superset_sums(values), "commonalities")
