"""The functions that one mass function defines, and the simplest ways to make one."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.belief.checks import (
    Floats,
    TotalConflictError,
    as_numbers,
    check_distributions,
    check_size,
    common_shape,
    first_index,
    name_mass_function,
)
from evinet.belief.forms import AnyMasses, as_table, method_of_named
from evinet.belief.sets import Sets
from evinet.belief.subsets import singletons
from evinet.errors import EvinetError


def join_ignorance(
    beliefs: ArrayLike, ignorance: ArrayLike, name: Callable[[tuple[int, ...]], str]
) -> Floats:
    """Checked masses on single classes and the frame, as (..., n + 1) with the frame last."""
    beliefs, ignorance = as_numbers(beliefs, "beliefs"), as_numbers(ignorance, "ignorance")
    if not beliefs.ndim or not beliefs.shape[-1]:
        raise EvinetError(f"beliefs must have one column for each class; got shape {beliefs.shape}")
    batch = common_shape(beliefs=beliefs.shape[:-1], ignorance=ignorance.shape)
    joined = np.empty((*batch, beliefs.shape[-1] + 1))
    joined[..., :-1], joined[..., -1] = beliefs, ignorance
    check_distributions(joined, name)
    return joined


def from_classes(beliefs: ArrayLike, ignorance: ArrayLike = 0.0) -> Floats:
    """Mass functions with `beliefs` (..., n) on the single classes and `ignorance` (...) on the frame.

    >>> from_classes([0.5, 0.2], ignorance=0.3)
    array([0. , 0.5, 0.2, 0.3])
    """
    joined = join_ignorance(beliefs, ignorance, name_mass_function)
    alone = singletons(joined.shape[-1] - 1)
    check_size(joined[..., 0].size << len(alone), "these mass functions")
    masses = np.zeros((*joined.shape[:-1], 1 << len(alone)))
    masses[..., alone] = joined[..., :-1]
    masses[..., -1] += joined[..., -1]
    return masses


def rescale(masses: ArrayLike) -> Floats:
    """Divide each row by its sum. This is for masses that a paper has rounded, which may not sum to one.

    >>> rescale([0, 0.33, 0.33, 0.33]).round(4)
    array([0.    , 0.3333, 0.3333, 0.3333])
    """
    array = np.atleast_1d(as_numbers(masses, "masses"))
    totals = array.sum(axis=-1, keepdims=True)
    # A row that cannot be divided is left as it is, for the check to name its fault.
    scaled = array / np.where(np.isfinite(totals) & (totals > 0), totals, 1)
    check_distributions(scaled, name_mass_function)
    return scaled


@method_of_named
def belief(masses: ArrayLike) -> Floats:
    """Bel(A), the mass of the non-empty subsets of A, for every A: (..., 2**n) -> (..., 2**n).

    >>> belief([0, 0.5, 0.2, 0.3])
    array([0. , 0.5, 0.2, 1. ])
    """
    values, sets = as_table(masses)
    values[..., 0] = 0
    return np.minimum(sets.subset_sums(values), 1)


@method_of_named
def plausibility(masses: AnyMasses) -> Floats:
    """Pl(A), the mass of the sets that meet A, for every A: (..., 2**n) -> (..., 2**n).

    >>> plausibility([0, 0.5, 0.2, 0.3])
    array([0. , 0.8, 0.5, 1. ])
    """
    values, sets = as_table(masses)
    return np.minimum(sets.meeting_sums(values), 1)


@method_of_named
def commonality(masses: AnyMasses) -> Floats:
    """Q(A), the mass of the supersets of A, for every A: (..., 2**n) -> (..., 2**n)."""
    values, sets = as_table(masses)
    return np.minimum(sets.superset_sums(values), 1)


@method_of_named
def contour(masses: AnyMasses) -> Floats:
    """The plausibility of each class alone: (..., 2**n) -> (..., n)."""
    values, sets = as_table(masses)
    return np.minimum(sets.class_totals(values), 1)


def shares(masses: Floats, sets: Sets) -> Floats:
    """`pignistic` for checked masses. NaN where all the mass is on the empty set."""
    totals = sets.class_totals(masses / np.maximum(sets.sizes, 1))
    with np.errstate(invalid="ignore"):
        return totals / totals.sum(axis=-1, keepdims=True)


def _refuse_empty(all_on_empty: NDArray[np.bool_] | np.bool_) -> None:
    if all_on_empty.any():
        name = name_mass_function(first_index(all_on_empty))
        raise TotalConflictError(f"total conflict: {name} has all its mass on the empty set")


@method_of_named
def pignistic(masses: AnyMasses) -> Floats:
    """BetP(t) = sum over A holding t of m(A) / (|A| (1 - m({}))): (..., 2**n) -> (..., n).

    >>> pignistic([0, 0.5, 0.2, 0.3])
    array([0.65, 0.35])
    """
    probability = shares(*as_table(masses))
    _refuse_empty(np.isnan(probability[..., 0]))
    return probability


@method_of_named
def normalise(masses: AnyMasses) -> Floats:
    """Remove the mass of the empty set and scale the rest to one, as Dempster's rule does.

    >>> normalise([0.5, 0.25, 0, 0.25])
    array([0. , 0.5, 0. , 0.5])
    """
    values, sets = as_table(masses)
    kept = values * (sets.sizes > 0)
    _refuse_empty(~kept.any(axis=-1))
    return kept / kept.sum(axis=-1, keepdims=True)
