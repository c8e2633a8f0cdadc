"""The credal Rand index of Denœux, Li and Sriboonchitta (2018): how alike two credal partitions are."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief import conflict, jousselme
from evinet.belief.checks import choose
from evinet.errors import EvinetError
from evinet.learn.partition import CredalPartition, check_size

MAX_ROWS = 20_000

_PAIRS_AT_ONCE = 1 << 17

_DIFFERENCES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "similarity": jousselme,
    "consistency": lambda first, second: conflict(np.stack([first, second], axis=-2)),
}


class _Rows(NamedTuple):
    """What each row's masses bring to a pair. Each has a row for each row of the partition."""

    #: The masses of the non-empty sets, of the single clusters, and of the empty set.
    placed: np.ndarray
    single: np.ndarray
    empty: np.ndarray
    #: For each non-empty set, the mass of the non-empty sets that miss it.
    elsewhere: np.ndarray

    @classmethod
    def of(cls, partition: CredalPartition | ArrayLike) -> "_Rows":
        if not isinstance(partition, CredalPartition):
            if np.ndim(partition) != 1:
                raise EvinetError(
                    f"expected a CredalPartition or a label for each row; got {np.shape(partition)}"
                )
            clusters, labels = np.unique(np.asarray(partition), return_inverse=True)
            check_size(len(labels), len(clusters))
            single = (labels[:, None] == np.arange(len(clusters))).astype(float)
            return cls(single, single, np.zeros(len(labels)), 1 - single)
        masses, sizes = partition.masses, partition.focal_sets.sum(axis=1)
        placed, sets = masses[:, sizes > 0], partition.focal_sets[sizes > 0].astype(np.float32)
        return cls(
            placed, partition.belief(), masses[:, sizes == 0].sum(axis=1), placed @ (sets @ sets.T == 0)
        )

    def relations(self, block: slice) -> np.ndarray:
        """For each pair of a row in the block and a later row, masses on [empty, same, different, either]."""
        later = slice(block.start + 1, None)
        empty = 1 - np.outer(1 - self.empty[block], 1 - self.empty[later])
        same, different = (
            self.single[block] @ self.single[later].T,
            self.placed[block] @ self.elsewhere[later].T,
        )
        masses = np.stack([empty, same, different, 1 - empty - same - different], axis=-1)
        return np.maximum(masses[np.triu_indices(len(same), m=same.shape[1])], 0)


def credal_rand_index(
    first: CredalPartition | ArrayLike, second: CredalPartition | ArrayLike, kind: str = "similarity"
) -> float:
    """How far two partitions of the same rows agree, from 0 to 1. Either may be a list of labels.

    Each partition gives every pair of rows a mass function on "same cluster" and "different clusters". The
    index is 1 less the mean, over the pairs, of Jousselme's distance between the two (`kind="similarity"`) or
    of their conflict (`kind="consistency"`). For two lists of labels, both are the Rand index.

    >>> credal_rand_index([0, 0, 1, 1], ["a", "a", "a", "b"])
    0.5
    """
    difference = choose(kind, _DIFFERENCES, "kind")
    one, other = _Rows.of(first), _Rows.of(second)
    count = len(one.empty)
    if count != len(other.empty) or not 2 <= count <= MAX_ROWS:
        raise EvinetError(
            f"the partitions must have the same number of rows, from 2 to {MAX_ROWS:,}; "
            f"got {count:,} and {len(other.empty):,}"
        )
    step = _PAIRS_AT_ONCE // count
    blocks = (slice(start, start + step) for start in range(0, count - 1, step))
    total = sum(difference(one.relations(block), other.relations(block)).sum() for block in blocks)
    return float(1 - total / (count * (count - 1) / 2))
