"""The sets that the last axis of an array of masses stands for, and the sums over them.

The measures are written once, in terms of these sums. `AllSets` works them out for every subset of a small
frame, and `ListedSets` for a few subsets of a frame of any size. In both, the sets are in the order of their
bitmasks, so the empty set is first, the frame is last, and a set comes before its supersets.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.belief import subsets
from evinet.belief.checks import Floats, check_size
from evinet.errors import EvinetError

#: The most sets that may be compared pair by pair.
MAX_COMPARED_SETS = 20_000

_PAIRS_AT_ONCE = 1 << 21


@cache
def _jaccard_coefficients(n: int) -> Floats:
    by_size = np.array([0] + [2 / (size * math.comb(n, size)) for size in range(1, n + 1)])
    return by_size[subsets.sizes(1 << n).astype(int)]


class AllSets:
    """Every subset of the frame, so that a set's index is its bitmask."""

    class_totals = staticmethod(subsets.class_totals)
    set_totals = staticmethod(subsets.set_totals)
    subset_sums = staticmethod(subsets.subset_sums)
    superset_sums = staticmethod(subsets.superset_sums)
    meeting_sums = staticmethod(subsets.meeting_sums)
    undo_superset_sums = staticmethod(subsets.undo_superset_sums)

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.bitmasks: Sequence[int] = range(1 << n_classes)
        self.sizes = subsets.sizes(1 << n_classes)

    def places(self, bitmasks: Iterable[int]) -> list[int]:
        """The index of each of these sets."""
        return list(bitmasks)

    def complements(self) -> "AllSets":
        """The complements of these sets. They come in the reverse order."""
        return self

    def least(self, values: Floats) -> Floats:
        """For each set, the least value of its classes: (rows, n) -> (rows, sets). The empty set gets 0."""
        check_size(len(values) << self.n_classes, "a value for each act and set")
        least = np.full((len(values), 1 << self.n_classes), np.inf)
        for bit, column in zip(subsets.singletons(self.n_classes), values.T, strict=True):
            least[:, bit : 2 * bit] = np.minimum(least[:, :bit], column[:, None])
        least[:, 0] = 0
        return least

    def embed(self, masses: Floats) -> Floats:
        """A linear map, (..., sets) -> (..., 2, sets), after which `jaccard_form` is cheap."""
        points = self.subset_sums(masses[..., None, :] * np.stack([self.sizes, self.sizes > 0]))
        points[..., 0, 0] = masses[..., 0]  # The empty set is like itself and unlike every other.
        return points

    def jaccard_form(self, points: Floats) -> Floats:
        """The sum of x(A) x(B) |A & B| / |A | B| over all pairs of sets, from `embed(x)`."""
        # For non-empty sets, |A & B| / |A | B| = (|A| + |B|) / |A | B| - 1, and 1 / |A | B| is the sum of
        # k(S) = (|S| - 1)! (n - |S|)! / n! over the supersets S of both. So the form is
        #     2 sum over S of k(S) (sum of |A| x(A) within S) (sum of x(B) within S) - (sum of x)**2
        form = (points[..., 0, :] * points[..., 1, :]) @ _jaccard_coefficients(self.n_classes)
        return form + points[..., 0, 0] ** 2 - points[..., 1, -1] ** 2

    def flattest(self, masses: Floats) -> Floats:
        """The probability of largest entropy that these normalised masses allow: (..., sets) -> (..., n)."""
        # Grow a set of classes, each time by the classes that add the most belief for their number, and
        # share that belief evenly among them.
        beliefs, size = self.subset_sums(masses), self.sizes
        sets, bits = np.arange(masses.shape[-1]), subsets.singletons(self.n_classes)
        taken = np.zeros((*masses.shape[:-1], 1), dtype=int)
        probability = np.zeros((*masses.shape[:-1], self.n_classes))
        while (taken != sets[-1]).any():
            gain = beliefs - np.take_along_axis(beliefs, taken, axis=-1)
            grows = (sets & taken == taken) & (sets != taken)
            rate = np.where(grows, gain / np.maximum(size - size[taken], 1), -1)
            best = rate.argmax(axis=-1, keepdims=True) | taken
            probability += (best & ~taken & bits > 0) * np.take_along_axis(rate, best, axis=-1)
            taken = best
        return probability


def as_words(bitmasks: Iterable[int], n_classes: int) -> NDArray[np.uint64]:
    """Bitmasks of any length as rows of 64-bit words, the lowest first."""
    count = -(-n_classes // 64)
    joined = b"".join([bitmask.to_bytes(8 * count, "little") for bitmask in bitmasks])
    return np.frombuffer(joined, "<u8").reshape(-1, count)


class ListedSets:
    """Some subsets of the frame, always with the empty set and the frame. The methods are `AllSets`'s."""

    def __init__(self, n_classes: int, bitmasks: Iterable[int]) -> None:
        self.n_classes = n_classes
        self.bitmasks: Sequence[int] = sorted({0, *bitmasks, (1 << n_classes) - 1})
        self.sizes = np.array([bitmask.bit_count() for bitmask in self.bitmasks], dtype=np.float64)

    @cached_property
    def _place_of(self) -> dict[int, int]:
        return {bitmask: place for place, bitmask in enumerate(self.bitmasks)}

    @cached_property
    def _members(self) -> NDArray[np.bool_]:
        """(sets, n): whether each set holds each class."""
        check_size(len(self.bitmasks) * self.n_classes, "the classes of these focal sets")
        packed = as_words(self.bitmasks, self.n_classes).view(np.uint8)
        return np.unpackbits(packed, axis=1, count=self.n_classes, bitorder="little").view(np.bool_)

    def places(self, bitmasks: Iterable[int]) -> list[int]:
        return list(map(self._place_of.__getitem__, bitmasks))

    def complements(self) -> "ListedSets":
        return ListedSets(self.n_classes, (self.bitmasks[-1] ^ bitmask for bitmask in self.bitmasks))

    def class_totals(self, values: Floats) -> Floats:
        return np.einsum("...s,sc->...c", values, self._members)

    def set_totals(self, values: Floats) -> Floats:
        return np.einsum("...c,sc->...s", values, self._members)

    def _overlaps(self) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """|A & B| for a block of sets A and every set B, from the last block to the first."""
        count = len(self.bitmasks)
        if count > MAX_COMPARED_SETS:
            raise EvinetError(
                f"this compares every pair of focal sets, so it takes at most {MAX_COMPARED_SETS:,}; "
                f"got {count:,}"
            )
        members, step = self._members.astype(np.float32), _PAIRS_AT_ONCE // count
        for start in reversed(range(0, count, step)):
            block = slice(start, min(start + step, count))
            yield block, members[block] @ members.T

    def _sums(self, values: Floats, weigh: Callable[..., NDArray[Any]]) -> Floats:
        """For each set A, the sum over B of values(B) * weigh(|A & B|, |A|, |B|)."""
        sums = np.empty(values.shape)
        for block, shared in self._overlaps():
            sums[..., block] = values @ weigh(shared, self.sizes[block, None], self.sizes).T
        return sums

    def subset_sums(self, values: Floats) -> Floats:
        return self._sums(values, lambda shared, own, other: shared == other)

    def superset_sums(self, values: Floats) -> Floats:
        return self._sums(values, lambda shared, own, other: shared == own)

    def meeting_sums(self, values: Floats) -> Floats:
        return self._sums(values, lambda shared, own, other: shared > 0)

    def undo_superset_sums(self, sums: Floats) -> Floats:
        values = np.zeros(sums.shape)
        for block, shared in self._overlaps():
            for place in reversed(range(block.start, block.stop)):
                supersets = shared[place - block.start] == self.sizes[place]
                values[..., place] = sums[..., place] - values[..., supersets].sum(axis=-1)
        return values

    def least(self, values: Floats) -> Floats:
        least = np.zeros((len(values), len(self.bitmasks)))
        for place in range(1, len(self.bitmasks)):
            least[:, place] = values[:, self._members[place]].min(axis=1)
        return least

    def embed(self, masses: Floats) -> Floats:
        similar = self._sums(masses, lambda shared, own, other: shared / np.maximum(own + other - shared, 1))
        similar[..., 0] = masses[..., 0]
        return np.stack([masses, similar], axis=-2)

    def jaccard_form(self, points: Floats) -> Floats:
        return (points[..., 0, :] * points[..., 1, :]).sum(axis=-1)

    def flattest(self, masses: Floats) -> Floats:
        # Fujishige's decomposition. Share the mass evenly, unless some classes hold more belief than their
        # share. Then those keep exactly their belief, and they and the others are two smaller problems.
        probability, focal = np.zeros(self.n_classes), masses > 0
        problems = [(np.arange(self.n_classes), self._members[focal], masses[focal])]
        while problems:
            classes, members, own = problems.pop()
            if (members.sum(axis=1) == 1).all():
                probability[classes] = own @ members
                continue
            share = own.sum() / len(classes)
            crowded = _most_crowded(members, own / share)
            if crowded.all() or not crowded.any():
                probability[classes] = share
                continue
            within = ~members[:, ~crowded].any(axis=1)
            for sets, kept in ((within, crowded), (~within, ~crowded)):
                problems.append((classes[kept], members[sets][:, kept], own[sets]))
        return probability


def _most_crowded(members: NDArray[np.bool_], masses: Floats) -> NDArray[np.bool_]:
    """The classes A that maximise Bel(A) - |A|, as a mask."""
    from scipy.optimize import linprog
    from scipy.sparse import eye_array

    # One variable for each set and each class. A set may be taken only as far as each of its classes is,
    # and such a linear programme has its optimum at zeros and ones.
    n_sets, n_classes = members.shape
    sets, classes = members.nonzero()
    unit = eye_array(n_sets + n_classes, format="csr")
    limits = unit[sets] - unit[n_sets + classes]
    costs = np.concatenate([-masses, np.ones(n_classes)])
    return linprog(costs, limits, np.zeros(len(sets)), bounds=(0, 1)).x[n_sets:] > 0.5


Sets = AllSets | ListedSets
