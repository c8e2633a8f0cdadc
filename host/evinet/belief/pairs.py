"""The recursion of `product` for mass functions that are kept as their focal sets alone."""

import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.belief.checks import MAX_CLASSES, UNDERFLOW_RISK, Floats
from evinet.belief.choices import Focal
from evinet.belief.dense import Dense, focal_masses
from evinet.belief.sets import as_words
from evinet.errors import EvinetError

MAX_FOCAL_SETS = 2**20
MAX_PAIRS = 10**8

#: Up to this many pairs of focal sets, a plain loop is faster than numpy.
_FEW_PAIRS = 600
#: From this many pairs, and four for each subset of the frame, the dense form is faster.
_MANY_PAIRS = 100_000
_PAIRS_AT_ONCE = 1 << 18
_WIDE_RANGE = decimal.Context(prec=19, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


def as_array(masses: Focal, n_classes: int) -> Floats:
    array = np.zeros(1 << n_classes)
    array[list(masses)] = list(masses.values())
    return array


def _meet_in_a_loop(first: dict[int, Any], second: dict[int, Any], keep_empty: bool) -> dict[int, Any]:
    joint: dict[int, Any] = {}
    others = second.items()
    for a, mass in first.items():
        for b, other in others:
            if (common := a & b) or keep_empty:
                if common in joint:
                    joint[common] += mass * other
                else:
                    joint[common] = mass * other
    return joint


def _meet_densely(first: Focal, second: Focal, n_classes: int) -> Focal:
    sources = np.stack([as_array(first, n_classes), as_array(second, n_classes)])
    totals = sources.sum(axis=1, keepdims=True)
    return focal_masses(Dense(n_classes).intersect(sources / totals) * totals.prod())


def _folded(masses: Focal, n_classes: int) -> NDArray[np.uint64]:
    """Each bitmask's words, merged into one. Sets cannot meet unless these do."""
    return np.bitwise_or.reduce(as_words(masses, n_classes), axis=1)


def _meet_with_numpy(first: Focal, second: Focal, n_classes: int) -> Focal:
    kind = np.uint64 if n_classes <= 64 else object
    sets, other_sets = np.array(list(first), kind), np.array(list(second), kind)
    masses, others = np.array(list(first.values())), np.array(list(second.values()))
    folded, other_folded = _folded(first, n_classes), _folded(second, n_classes)
    joint: Focal = {0: 0.0}
    step = max(_PAIRS_AT_ONCE // len(second), 1)
    for start in range(0, len(first), step):
        block = slice(start, start + step)
        apart = folded[block, None] & other_folded == 0
        joint[0] += float(masses[block] @ (apart @ others))
        i, j = np.divmod(np.flatnonzero(~apart), len(second))
        common, products = sets[block][i] & other_sets[j], masses[block][i] * others[j]
        if kind is not object:
            common, places = np.unique(common, return_inverse=True)
            products = np.bincount(places, products)
            if not start:  # These are all distinct, and none is there yet.
                joint.update(zip(common.tolist(), products.tolist(), strict=True))
                continue
        for bitmask, mass in zip(common.tolist(), products.tolist(), strict=True):
            # A long bitmask is slow to hash, and this way a new one is hashed only once.
            if (before := joint.setdefault(bitmask, mass)) is not mass:
                joint[bitmask] = before + mass
        if len(joint) > MAX_FOCAL_SETS:
            raise EvinetError(f"the result would have more than the limit of {MAX_FOCAL_SETS:,} focal sets")
    return joint


def _meet(first: Focal, second: Focal, n_classes: int, keep_empty: bool) -> Focal:
    """Send each product of two masses to the intersection of their sets, in whichever way is fastest."""
    pairs = len(first) * len(second)
    if pairs <= _FEW_PAIRS:
        return _meet_in_a_loop(first, second, keep_empty)
    if n_classes <= MAX_CLASSES and pairs >= max(_MANY_PAIRS, 4 << n_classes):
        joint = _meet_densely(first, second, n_classes) if any(first.values()) else {}
    elif pairs <= MAX_PAIRS:
        joint = _meet_with_numpy(first, second, n_classes)
    else:
        raise EvinetError(f"these sources make {pairs:,} pairs of focal sets, and the limit is {MAX_PAIRS:,}")
    if not keep_empty:
        joint.pop(0, None)
    return joint


def intersect(sources: Sequence[Focal], n_classes: int, normalise: bool) -> Focal:
    """The conjunctive rule, or Dempster's if `normalise`. The result is empty if nothing survives."""
    fused = sources[0]
    for source in sources[1:]:
        fused = _meet(fused, source, n_classes, not normalise)
    if normalise and 0 in fused:
        fused = {bitmask: mass for bitmask, mass in fused.items() if bitmask}
    total = sum(fused.values())
    if total < UNDERFLOW_RISK:
        return _reason_in_wide_range(sources, [(1, 0, 1)] * len(sources))[0]
    return {bitmask: mass / total for bitmask, mass in fused.items() if mass}


def _recurse(sources: Sequence[Any], terms: Sequence[Any], meet: Any) -> tuple[dict[int, Any], Any]:
    """M without the empty set, and P, in whatever kind of number the masses and terms have."""
    fused: dict[int, Any] = {}
    residual = 1
    for source, (own, rest, joint) in zip(sources, terms, strict=True):
        parts = ((rest, fused), (own * residual, source), (own * joint, meet(fused, source)))
        fused = {}
        for factor, masses in parts:
            for bitmask, mass in masses.items() if factor else ():
                fused[bitmask] = fused.get(bitmask, 0) + factor * mass
        fused.pop(0, None)
        residual *= rest
    return fused, residual


def _normalised(fused: dict[int, Any], residual: Any) -> tuple[Focal, float]:
    total = sum(fused.values())
    if not total:
        return {}, 1.0
    masses = {bitmask: share for bitmask, mass in fused.items() if (share := float(mass / total))}
    return masses, float(residual / (residual + total))


def _reason_in_wide_range(sources: Sequence[Focal], terms: Sequence[Sequence[float]]) -> tuple[Focal, float]:
    """The recursion in decimal numbers, which do not underflow."""
    number = _WIDE_RANGE.create_decimal_from_float
    wide_sources = [{bitmask: number(mass) for bitmask, mass in source.items()} for source in sources]
    wide_terms = [list(map(number, factors)) for factors in terms]
    with decimal.localcontext(_WIDE_RANGE):
        return _normalised(*_recurse(wide_sources, wide_terms, lambda a, b: _meet_in_a_loop(a, b, False)))


def reason(sources: Sequence[Focal], n_classes: int, terms: Sequence[Sequence[float]]) -> tuple[Focal, float]:
    """The ER recursion, given each source's own, rest and joint. Returns the masses and the residual."""
    fused, residual = _recurse(sources, terms, lambda a, b: _meet(a, b, n_classes, False))
    if sum(fused.values()) < UNDERFLOW_RISK:
        return _reason_in_wide_range(sources, terms)
    return _normalised(fused, residual)
