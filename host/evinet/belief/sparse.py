"""The sparse form of a mass function: a dict from the bitmask of each focal set to its mass."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evinet.belief import choices, pairs
from evinet.belief.checks import (
    MAX_CLASSES,
    Floats,
    OnConflict,
    check_size,
    raises_on_conflict,
    total_conflict,
)
from evinet.belief.choices import Focal
from evinet.belief.dense import MAX_DUBOIS_PRADE_CLASSES, Dense, focal_masses
from evinet.belief.sets import MAX_COMPARED_SETS, AllSets, ListedSets, Sets
from evinet.errors import EvinetError

#: Up to this many choices of one focal set from each source, visiting them all is quick.
_FEW_CHOICES = 20_000
#: The largest table that is made dense only to save time.
_DENSE_NUMBERS = 1 << 24


def _intersections(bitmasks: set[int], most: int) -> set[int] | None:
    """These sets and every intersection of some of them, or None if they are more than `most`."""
    # A single class meets any set in itself or in nothing, so it adds no others.
    found: set[int] = set()
    for bitmask in bitmasks:
        if bitmask.bit_count() > 1 and bitmask not in found:
            found |= {bitmask & other for other in found} | {bitmask}
            if len(found) > most:
                return None
    return found | bitmasks


class Sparse:
    """The operations of `Dense`, for a list of sources and no batch. An empty dict means total conflict."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.frame = (1 << n_classes) - 1

    def refuse_conflict(self, masses: Focal, on_conflict: OnConflict, advice: str) -> None:
        if not raises_on_conflict(on_conflict):
            raise EvinetError("on_conflict='nan' is for batches of arrays; catch TotalConflictError instead")
        if not masses:
            raise total_conflict(advice)

    def shape(self, sources: Sequence[Focal]) -> tuple[int, ...]:
        return (len(sources),)

    def split(self, sources: Sequence[Focal]) -> Sequence[Focal]:
        return sources

    def stack(self, masses: Sequence[Focal]) -> Sequence[Focal]:
        return masses

    def two_sets(self, first: int, second: int, share: Any) -> Focal:
        masses = {first: float(share)}
        masses[second] = masses.get(second, 0.0) + (1 - float(share))
        return {bitmask: mass for bitmask, mass in masses.items() if mass}

    def complement(self, masses: Any) -> Any:
        if isinstance(masses, dict):
            return {self.frame ^ bitmask: mass for bitmask, mass in masses.items()}
        return list(map(self.complement, masses))

    def _columns(self, bitmasks: set[int], n_sources: int, closed: bool) -> Sets:
        may_be_dense = self.n_classes <= MAX_CLASSES and n_sources << self.n_classes <= _DENSE_NUMBERS
        # Sums over the listed sets cost their number squared, and over all sets about 2**n.
        most = 1 << self.n_classes // 2 if may_be_dense else MAX_COMPARED_SETS
        listed = _intersections(bitmasks, most) if closed else bitmasks
        if may_be_dense and (listed is None or len(listed) > most):
            return AllSets(self.n_classes)
        if listed is None:
            raise EvinetError(
                f"canonical weights lie on the intersections of the focal sets, and these have more than the "
                f"limit of {MAX_COMPARED_SETS:,}"
            )
        return ListedSets(self.n_classes, listed)

    def table(
        self, sources: Sequence[Focal], *, also: Iterable[int] = (), closed: bool = False, every: bool = False
    ) -> tuple[Floats, Sets]:
        if every and self.n_classes > MAX_CLASSES:
            raise EvinetError(
                f"this puts mass on all 2**n sets of n classes, so it takes at most {MAX_CLASSES} classes; "
                f"got {self.n_classes}"
            )
        sets = (
            AllSets(self.n_classes)
            if every
            else self._columns(set(also).union(*sources), len(sources), closed)
        )
        check_size(len(sources) * len(sets.bitmasks), "these sources")
        values = np.zeros((len(sources), len(sets.bitmasks)))
        for row, source in zip(values, sources, strict=True):
            row[sets.places(source)] = list(source.values())
        return values, sets

    def from_table(self, values: Floats, sets: Sets) -> Any:
        if values.ndim > 1:
            return [self.from_table(row, sets) for row in values]
        return {sets.bitmasks[place]: mass for place, mass in focal_masses(values).items()}

    def intersect(self, sources: Sequence[Focal], *, normalise: bool = False) -> Focal:
        return pairs.intersect(sources, self.n_classes, normalise)

    def reason(self, sources: Sequence[Focal], terms: Floats) -> tuple[Focal, float]:
        return pairs.reason(sources, self.n_classes, terms[:, 0].T.tolist())

    def conflict(self, masses: Focal) -> float:
        return masses.get(0, 0.0)

    def conflict_to_frame(self, masses: Focal) -> Focal:
        return self.share_conflict(masses, {self.frame: 1.0})

    def share_conflict(self, masses: Focal, claims: Focal) -> Focal:
        conflict, total = masses.pop(0, 0.0), sum(claims.values())
        for bitmask, claim in claims.items() if total else [(self.frame, 1.0)]:
            if returned := conflict * claim / (total or 1):
                masses[bitmask] = masses.get(bitmask, 0.0) + returned
        return masses

    def _is_faster_dense(self, sources: Sequence[Focal], most_classes: int) -> bool:
        few = min(max(_FEW_CHOICES, 8 << self.n_classes), choices.MAX_CHOICES)
        return self.n_classes <= most_classes and choices.count_choices(sources) > few

    def union_claims(self, sources: Sequence[Focal]) -> Focal:
        if self._is_faster_dense(sources, MAX_DUBOIS_PRADE_CLASSES):
            return focal_masses(Dense(self.n_classes).union_claims(self.table(sources, every=True)[0]))
        return choices.disjoint_unions(sources)

    def proportional_claims(self, sources: Sequence[Focal], *, multiply_repeats: bool) -> Focal:
        if self._is_faster_dense(sources, MAX_CLASSES):
            values, _ = self.table(sources, every=True)
            return focal_masses(
                Dense(self.n_classes).proportional_claims(values, multiply_repeats=multiply_repeats)
            )
        return choices.proportional_claims(sources, multiply_repeats=multiply_repeats)
