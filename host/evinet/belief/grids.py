"""The compiled search over grids behind MIC.

Points are handled in sorted order, and a partition of them is the increasing array of where each part ends.
"""

import math

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from evinet.belief.checks import Floats
from evinet.belief.compiled import Array, compiled, helper

Indices = NDArray[np.intp]

_INDICES = Array(1, np.intp)


@helper()
def _merge_evenly(ends: Indices, parts: int) -> Indices:
    """Merge a partition into at most `parts` parts of near-equal count."""
    merged = np.empty(min(parts, len(ends)), np.intp)
    n_points = ends[-1]
    closed, start, target = 0, 0, n_points / parts
    for i in range(1, len(ends)):
        if abs(ends[i] - start - target) >= abs(ends[i - 1] - start - target):
            merged[closed] = start = ends[i - 1]
            closed += 1
            target = (n_points - start) / (parts - closed)
    merged[closed] = n_points
    return merged[: closed + 1]


@helper()
def _runs(row_of: Indices, tie_ends: Indices) -> Indices:
    """Merge neighbouring ties that lie wholly in one row: the best grid never cuts between them."""
    ends = np.empty(len(tie_ends), np.intp)
    count, start, previous = 0, 0, -1
    for end in tie_ends:
        row = row_of[start]
        for i in range(start + 1, end):
            if row_of[i] != row:
                row = -1
                break
        count += (row < 0) | (row != previous)
        ends[count - 1] = end
        start, previous = end, row
    return ends[:count]


@helper()
def _counts_before(row_of: Indices, n_rows: int, ends: Indices) -> NDArray[np.uint32]:
    """For each cut, the points before it in each row, and in the last column all of them."""
    counts = np.zeros((len(ends) + 1, n_rows + 1), np.uint32)
    start = 0
    for cut in range(1, len(counts)):
        for row in range(n_rows):
            counts[cut, row] = counts[cut - 1, row]
        for i in range(start, ends[cut - 1]):
            counts[cut, row_of[i]] += 1
        counts[cut, n_rows] = start = ends[cut - 1]
    return counts


@helper(fastmath=True)
def _least_sum(table: Floats, row: int, cost: Floats, start: int, stop: int) -> float:
    least = 1e300
    for cut in range(uint64(start), uint64(stop)):
        least = min(least, table[uint64(row), cut] + cost[cut])
    return least


@helper()
def _least_entropy(counts: NDArray[np.uint32], n_columns: int, x_log_x: Floats) -> Floats:
    """n H(row | column) under the best k + 1 columns or fewer, for each k below `n_columns`."""
    n_cuts, n_rows = len(counts), counts.shape[1] - 1
    # least[k, t] is that entropy for the points before cut t; cost[s] is that of one column from s to t.
    least, cost = np.zeros((n_columns, n_cuts)), np.empty(n_cuts)
    earliest = np.zeros(n_columns, np.intp)
    for t in range(1, n_cuts):
        for s in range(t):
            entropy = x_log_x[counts[t, n_rows] - counts[s, n_rows]]
            for row in range(n_rows):
                entropy -= x_log_x[counts[t, row] - counts[s, row]]
            cost[s] = entropy
        least[0, t] = cost[0]
        # The grid with the most columns is needed only at the last cut, where it covers all the points.
        for k in range(1, n_columns if t == n_cuts - 1 else n_columns - 1):
            start = earliest[k]
            least[k, t] = _least_sum(least, k - 1, cost, start, t)
            # Splitting a column never adds entropy. So once a last column that starts at s does no better
            # than k columns without it, starting at t beats starting at s from here on: s can be forgotten.
            while start < t and least[k - 1, start] + cost[start] >= least[k - 1, t]:
                start += 1
            earliest[k] = start
    return least[:, -1].copy()


@compiled(_INDICES, _INDICES, _INDICES, _INDICES, float, float)
def best_score(
    x_order: Indices, x_ties: Indices, y_order: Indices, y_ties: Indices, cells: float, c: float
) -> float:
    """The best normalised information of the grids whose rows split y evenly and whose columns cut x."""
    n_points = len(x_order)
    x_log_x, x_rank = np.zeros(n_points + 1), np.empty(n_points, np.intp)
    for i in range(n_points):
        x_log_x[i + 1] = (i + 1) * math.log(i + 1)
        x_rank[x_order[i]] = i
    row_of = np.empty(n_points, np.intp)
    best = 0.0
    for wanted_rows in range(2, int(cells / 2) + 1):
        row_ends = _merge_evenly(y_ties, wanted_rows)
        n_rows, n_columns = len(row_ends), int(cells / wanted_rows)
        start = 0
        for row in range(n_rows):
            for i in range(start, row_ends[row]):
                row_of[x_rank[y_order[i]]] = row
            start = row_ends[row]
        ends = _runs(row_of, x_ties)
        if len(ends) > int(c * n_columns):
            ends = _merge_evenly(ends, int(c * n_columns))
        entropy = _least_entropy(_counts_before(row_of, n_rows, ends), min(n_columns, len(ends)), x_log_x)
        for k in range(1, len(entropy)):
            best = max(best, (entropy[0] - entropy[k]) / (n_points * math.log(min(k + 1, n_rows))))
    return best
