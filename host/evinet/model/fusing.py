"""The node's step in floats: its views' masses, fused by the correlation belief function."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from evinet.model.evidence import Evidence, largest_sets
from evinet.model.views import Floats, View

_BLOCK_ROWS = 512  # few enough to stay in the processor's cache


@cache
def commonality_lines(classes: int) -> tuple[Floats, Floats]:
    """For each size of set B, the correlation belief function's q(B) = floor + slope * p(B).

    A class gives p / (N |A|) to each set A that holds it, N = 2**n - 1, and p (1 - 1/n) more to itself.
    q(B) sums that over the supersets of B, for the classes inside B and for those outside.

    Both are rounded to a node's 16 bits. A mass is a sum over up to 512 commonalities, so with many classes
    that rounding would otherwise set the node and the host apart.
    """

    def supersets(size: int) -> float:
        total = sum(comb(classes - size, more) / (size + more) for more in range(classes - size + 1))
        return total / (2**classes - 1)

    inside = np.array([0.0] + [supersets(size) for size in range(1, classes + 1)])
    floor = np.append(inside[1:], 0.0)
    inside[1] += 1 - 1 / classes
    floor[0] = 0.0
    return np.rint(floor * 2**16) / 2**16, np.rint((inside - floor) * 2**16) / 2**16


@cache
def _commonality_matrix(classes: int) -> Floats:
    """(sets, classes): takes a view's probabilities to the commonality of every set."""
    holds = (np.arange(2**classes)[:, None] >> np.arange(classes)) & 1
    size = holds.sum(axis=1)
    floor, slope = commonality_lines(classes)
    return floor[size, None] + slope[size, None] * holds


def _masses(commonality: Floats) -> Floats:
    """The normalised masses (sets, rows) that have these commonalities, which are overwritten."""
    sets, rows = commonality.shape
    for bit in range(sets.bit_length() - 1):
        without_and_with = commonality.reshape(-1, 2, rows << bit)
        without_and_with[:, 0] -= without_and_with[:, 1]
    commonality[0] = 0  # the conflict
    return commonality / commonality.sum(axis=0)


def active_views(views: Sequence[View], measured: int) -> Iterator[View]:
    """The views that take part when the features in the mask `measured` have readings."""
    used = 0
    for view in views:
        if view.needs & measured == view.needs and not (view.fallback and view.needs & used == view.needs):
            used |= view.needs
            yield view


def fuse_views(
    views: Sequence[View], levels: Floats, masks: NDArray[np.int64], in_frame: tuple[bool, ...]
) -> Evidence:
    """The evidence for rows of levels (rows, features). A row with no view gets total ignorance."""
    to_commonality = _commonality_matrix(sum(in_frame))
    evidence = Evidence.ignorant((len(masks),), in_frame)
    for mask in np.unique(masks).tolist():
        active = list(active_views(views, mask))
        alike = np.flatnonzero(masks == mask)
        for start in range(0, len(alike) if active else 0, _BLOCK_ROWS):
            rows = alike[start : start + _BLOCK_ROWS]
            block = levels[rows].T
            commonality, beyond = np.ones((1, 1)), np.zeros(1)
            for view in active:
                probability, strangeness = view.pignistic(block)
                commonality = commonality * (to_commonality @ probability)
                beyond = np.maximum(beyond, strangeness - view.reach)
            evidence.words[rows] = largest_sets(_masses(commonality).T)
            evidence.novelty[rows] = -np.expm1(-beyond)
    return evidence
