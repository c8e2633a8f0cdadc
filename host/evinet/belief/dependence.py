"""The maximal information coefficient (MIC) of Reshef et al. (2011): MICER's measure of dependence."""

import itertools
import numbers

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.belief import grids
from evinet.belief.checks import Floats, as_numbers, check_size
from evinet.errors import EvinetError

#: The most that (columns of the widest grid) * (places to cut)**2 may be: 320,000 rows at the defaults.
MAX_SEARCH = 2.3e11

Ranked = tuple[NDArray[np.intp], NDArray[np.intp]]


def _grid_cells(rows: int, alpha: float, c: float) -> float:
    """The most cells that a grid may have."""
    if not (isinstance(alpha, numbers.Real) and 0 < alpha <= 1):
        raise EvinetError(f"alpha must be above 0 and at most 1; got {alpha!r}")
    if not (isinstance(c, numbers.Real) and c >= 1):
        raise EvinetError(f"c must be at least 1; got {c!r}")
    if rows < 2:
        raise EvinetError(f"MIC needs at least 2 rows; got {rows}")
    cells = max(rows ** float(alpha), 4.0)
    if cells // 2 * min(float(c) * (cells // 2), rows) ** 2 > MAX_SEARCH:
        raise EvinetError(
            f"MIC of {rows:,} rows with alpha={alpha} and c={c} is past the limit, about 320,000 rows "
            "at the defaults; take a sample, or lower alpha or c"
        )
    return cells


def _rank(values: Floats, name: str) -> Ranked:
    """The order that sorts `values`, and where each run of equal values ends in it."""
    bad = np.flatnonzero(~np.isfinite(values))
    if len(bad):
        found = "NaN" if np.isnan(values[bad[0]]) else "infinite"
        raise EvinetError(f"MIC needs finite numbers, and {name} is {found} at index {bad[0]}")
    order = np.argsort(values)
    ordered = values[order]
    return order, np.append(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, len(values))


def _score(first: Ranked, second: Ranked, cells: float, c: float) -> float:
    if len(first[1]) == 1 or len(second[1]) == 1:
        return 0.0
    c = min(float(c), len(first[0]))
    return min(
        max(grids.best_score(*first, *second, cells, c), grids.best_score(*second, *first, cells, c)), 1.0
    )


def mic(x: ArrayLike, y: ArrayLike, *, alpha: float = 0.6, c: float = 15) -> float:
    """How strongly two columns depend on each other, in any way, from 0 to 1.

    It is the largest mutual information / log(min(a, b)) over grids of a by b cells, with a b at most
    max(rows**alpha, 4), as the paper's approximate search finds it. A grid of a columns may be cut at c * a
    places. A constant column gives 0. Independent columns give about 0.22 at 200 rows, not 0.

    >>> x = np.linspace(-1, 1, 100)
    >>> round(mic(x, np.sin(7 * x)), 6)
    1.0
    """
    x, y = as_numbers(x, "x"), as_numbers(y, "y")
    if x.ndim != 1 or x.shape != y.shape:
        raise EvinetError(f"x and y must be columns of equal length; got shapes {x.shape} and {y.shape}")
    cells = _grid_cells(len(x), alpha, c)
    return _score(_rank(x, "x"), _rank(y, "y"), cells, c)


def mic_matrix(table: ArrayLike, *, alpha: float = 0.6, c: float = 15) -> Floats:
    """`mic` of every pair of columns: (rows, columns) -> (columns, columns), with ones on the diagonal."""
    table = as_numbers(table, "the table")
    if table.ndim != 2:
        raise EvinetError(f"the table must have shape (rows, columns); got {table.shape}")
    cells = _grid_cells(len(table), alpha, c)
    check_size(table.shape[1] ** 2, "the matrix")
    ranked = [_rank(column, f"column {i}") for i, column in enumerate(table.T)]
    matrix = np.eye(len(ranked))
    for i, j in itertools.combinations(range(len(ranked)), 2):
        matrix[i, j] = matrix[j, i] = _score(ranked[i], ranked[j], cells, c)
    return matrix
