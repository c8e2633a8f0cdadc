"""Exact nearest neighbours, and the mean distance within a class."""

from functools import partial

import numba
import numpy as np

from evinet.belief.compiled import cached_jit

#: The rows in a leaf of the tree.
_BLOCK = 128
#: The most rows that each row is compared with for the mean distance.
_REACH = 2048
#: Sums may be reordered, which lets them use vector instructions.
_FAST = {"reassoc", "contract", "nsz"}


class Neighbours:
    """Euclidean neighbours among fixed rows. Of rows at equal distances, the first is the nearest.

    The rows are sorted into the leaves of a k-d tree, each large enough for a vectorised scan. A query skips
    the leaves whose boxes are too far. That prunes like a tree with few features, and with many costs no more
    than a plain scan. Sorting pays for itself after about a hundred queries; `sort=False` leaves it out.
    """

    def __init__(self, rows: np.ndarray, sort: bool = True) -> None:
        self._count = len(rows)
        order = _leaf_order(np.array(rows.T, order="C")) if sort else np.arange(len(rows))
        # The last block is padded with copies of a row, which an index of -1 marks.
        padded = np.append(order, np.full(-len(rows) % _BLOCK, order[-1])).reshape(-1, _BLOCK)
        self._blocks = np.array(rows[padded].transpose(0, 2, 1), order="C")
        self._boxes = np.array([self._blocks.min(axis=2).T, self._blocks.max(axis=2).T], order="C")
        padded.ravel()[len(rows) :] = -1
        self._indices = padded

    def query(self, X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and indices of the `k` nearest rows, or of all if there are fewer, nearest first."""
        return _search(self._blocks, self._indices, self._boxes, np.array(X, order="C"), min(k, self._count))


def _leaf_order(columns: np.ndarray) -> np.ndarray:
    """Split the rows in two along their widest feature, at a whole block, until each part is one block."""
    order = np.arange(columns.shape[1])
    parts = [order]
    while parts:
        part = parts.pop()
        if len(part) > _BLOCK:
            sample = columns[:, part[:: len(part) // 64]]
            middle = (len(part) + 2 * _BLOCK - 1) // (2 * _BLOCK) * _BLOCK
            part[:] = part[np.argpartition(columns[sample.var(axis=1).argmax(), part], middle)]
            parts += [part[:middle], part[middle:]]
    return order


def mean_distance(rows: np.ndarray) -> float:
    """The mean distance between distinct rows, or 0 for a single row.

    It is exact up to 2,049 rows. Beyond that the rows are shuffled into a ring and each meets the next 2,048,
    which takes linear time and is within about 0.1%.
    """
    count = len(rows)
    if count > _REACH + 1:
        rows = np.random.default_rng(0).permutation(rows)
        rows = np.vstack([rows, rows[:_REACH]])
    return _mean_distance(np.array(rows.T, order="C"), count)


@numba.njit(fastmath=_FAST, inline="always")
def _squares(columns: np.ndarray, point: np.ndarray, start: int, out: np.ndarray) -> None:
    """Fill `out` with the squared distances from `point` to the rows from `start` on."""
    out[:] = 0.0
    stop, paired = start + len(out), len(point) // 2 * 2
    for f in range(0, paired, 2):
        first, second, a, b = columns[f, start:stop], columns[f + 1, start:stop], point[f], point[f + 1]
        for j in range(len(out)):
            out[j] += (first[j] - a) ** 2 + (second[j] - b) ** 2
    for f in range(paired, len(point)):
        first, a = columns[f, start:stop], point[f]
        for j in range(len(out)):
            out[j] += (first[j] - a) ** 2


@partial(cached_jit, fastmath=_FAST)
def _mean_distance(columns: np.ndarray, count: int) -> float:
    n = columns.shape[1]
    scratch, total, pairs = np.empty(_REACH), 0.0, 0
    for i in range(count):
        squares = scratch[: min(_REACH, n - 1 - i)]
        _squares(columns, columns[:, i], i + 1, squares)
        for j in range(len(squares)):
            total += np.sqrt(squares[j])
        pairs += len(squares)
    return total / max(pairs, 1)


@numba.njit(inline="always")
def _insert(nearest: np.ndarray, found: np.ndarray, square: float, index: int) -> None:
    """Put a row into the sorted lists, if it belongs there."""
    place = len(nearest)
    while place > 0 and (square, index) < (nearest[place - 1], found[place - 1]):
        if place < len(nearest):
            nearest[place], found[place] = nearest[place - 1], found[place - 1]
        place -= 1
    if place < len(nearest):
        nearest[place], found[place] = square, index


@numba.njit(fastmath=_FAST, inline="always")
def _box_squares(boxes: np.ndarray, point: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the squared distances from `point` to the boxes."""
    out[:] = 0.0
    for f in range(len(point)):
        low, high, x = boxes[0, f], boxes[1, f], point[f]
        for b in range(len(out)):
            out[b] += max(low[b] - x, x - high[b], 0.0) ** 2


@partial(cached_jit, fastmath=_FAST)
def _search(
    blocks: np.ndarray, indices: np.ndarray, boxes: np.ndarray, X: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    distances, neighbours = np.full((len(X), k), np.inf), np.zeros((len(X), k), np.int64)
    squares, gaps = np.empty(_BLOCK), np.empty(len(blocks))
    for i in range(len(X)):
        point, nearest, found = X[i], distances[i], neighbours[i]
        _box_squares(boxes, point, gaps)
        first = gaps.argmin()
        # Flipping the low bits of the nearest block's number visits its siblings in the tree early.
        for flips in range(2 * len(blocks)):
            b, worst = first ^ flips, nearest[k - 1]
            if b >= len(blocks) or gaps[b] > worst * (1 + 1e-12):
                continue
            _squares(blocks[b], point, 0, squares)
            nearer = 0
            for j in range(len(squares)):  # vectorised, and most blocks hold no nearer row
                nearer += squares[j] <= worst
            for j in range(len(squares) if nearer else 0):
                if squares[j] <= worst and indices[b, j] >= 0:
                    _insert(nearest, found, squares[j], indices[b, j])
                    worst = nearest[k - 1]
    return np.sqrt(distances), neighbours
