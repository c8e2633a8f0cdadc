"""Duval's triangles 1 to 5. One list of rules gives both the decision and the outlines that are drawn."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from evinet.gas.names import GASES

Rule = tuple[str, dict[str, tuple[int, int]]]
_Corner = tuple[int, int, int]

_TOP = 101  # upper bounds are excluded, and 100% must be inside
_ON_EDGE = 1e-9  # 0.98 of 1.00 ppm is 98%, whatever binary fractions make of it


class Triangle:
    """Zones over the shares of three gases, which sit at the top, the right and the left corner.

    A rule is a zone and its bounds in whole percent, lower included and upper excluded. The first rule that
    matches wins, and the last has no bounds, so there is no hole.
    """

    def __init__(self, gases: tuple[str, str, str], rules: Sequence[Rule]) -> None:
        self.gases = gases
        self.rules = rules
        self.zones = tuple(dict.fromkeys(zone for zone, _ in rules))
        self._columns = [GASES.index(gas) for gas in gases]

    @cached_property
    def _grid(self) -> NDArray[np.int8]:
        """The zone of every triple of shares, each rounded down to a whole percent."""
        grid = np.empty((_TOP,) * 3, np.int8)
        for zone, bounds in reversed(self.rules):
            grid[tuple(slice(*bounds.get(gas, (0, _TOP))) for gas in self.gases)] = self.zones.index(zone)
        return grid

    def points(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """(..., 5) ppm -> (..., 3) percent; NaN where one of the three is missing, or all three are zero."""
        three = values[..., self._columns]
        with np.errstate(all="ignore"):
            return three * (100 / (three @ np.ones(3)))[..., None]

    def codes(self, values: NDArray[np.float64]) -> NDArray[np.int8]:
        """(N, 5) ppm -> (N,) indices into `zones`, or -1."""
        shares = self.points(values).T
        known = (shares[0] >= 0) & (shares[1] >= 0) & (shares[2] >= 0) & np.isfinite(shares[0])
        whole = np.where(known, shares + _ON_EDGE, 0).astype(np.intp)
        return np.where(known, self._grid[tuple(whole)], np.int8(-1))

    @cached_property
    def outlines(self) -> list[tuple[str, list[_Corner]]]:
        """Each connected part of each zone, as a polygon of shares."""
        # Cut the triangle into cells of one percent. Between two cells of one zone, the shared side cancels.
        sides: dict[int, set[tuple[_Corner, _Corner]]] = defaultdict(set)
        for a in range(100):
            for b in range(100 - a):
                c = 99 - a - b
                cells = [(c, [(a + 1, b, c), (a, b + 1, c), (a, b, c + 1)])]
                if c:
                    cells.append((c - 1, [(a, b + 1, c), (a + 1, b, c), (a + 1, b + 1, c - 1)]))
                for floor, corners in cells:
                    border = sides[int(self._grid[a, b, floor])]
                    for start, end in pairwise([*corners, corners[0]]):
                        if (end, start) in border:
                            border.remove((end, start))
                        else:
                            border.add((start, end))
        return [(self.zones[code], loop) for code in sorted(sides) for loop in _loops(sides[code])]


def _loops(sides: set[tuple[_Corner, _Corner]]) -> list[list[_Corner]]:
    """Chain directed sides into closed polygons, and keep only the corners."""
    following = defaultdict(list)  # a zone may touch itself at a corner
    for start, end in sorted(sides):
        following[start].append(end)
    loops = []
    for start, ends in following.items():
        if not ends:
            continue
        path = [start]
        while (corner := following[path[-1]].pop()) != start or ends:
            path.append(corner)
        turns = (np.roll(path, 1, axis=0) + np.roll(path, -1, axis=0) != 2 * np.array(path)).any(axis=1)
        loops.append([corner for corner, turn in zip(path, turns, strict=True) if turn])
    return loops


def _main_tank_triangle(d1_d2: int, t1_t2: int, t2_t3: int) -> Triangle:
    """Triangle 1, or triangle 3 for another fluid. The arguments are the shares of ethylene between zones."""
    return Triangle(
        ("ch4", "c2h4", "c2h2"),
        [
            ("PD", {"ch4": (98, _TOP)}),
            ("T1", {"c2h2": (0, 4), "c2h4": (0, t1_t2)}),
            ("T2", {"c2h2": (0, 4), "c2h4": (0, t2_t3)}),
            ("T3", {"c2h2": (0, 15), "c2h4": (t2_t3, _TOP)}),
            ("D1", {"c2h2": (13, _TOP), "c2h4": (0, d1_d2)}),
            ("D2", {"c2h2": (29, _TOP)}),
            ("D2", {"c2h2": (13, _TOP), "c2h4": (0, 40)}),
            ("DT", {}),
        ],
    )


TRIANGLE_1 = _main_tank_triangle(23, 20, 50)

# For a tap changer's compartment, where arcing is normal.
TRIANGLE_2 = Triangle(
    ("ch4", "c2h4", "c2h2"),
    [
        ("N", {"ch4": (2, 19), "c2h4": (6, 23)}),
        ("D1", {"ch4": (0, 19), "c2h4": (0, 23)}),
        ("X1", {"c2h4": (0, 23)}),
        ("X3", {"c2h2": (15, _TOP)}),
        ("T2", {"c2h4": (0, 50)}),
        ("T3", {}),
    ],
)

# By fluid. The natural ester is soybean oil, the commonest.
TRIANGLE_3 = {
    "natural_ester": _main_tank_triangle(25, 43, 63),
    "synthetic_ester": _main_tank_triangle(26, 39, 68),
}

TRIANGLE_4 = Triangle(
    ("h2", "ch4", "c2h6"),
    [
        ("PD", {"c2h6": (0, 1), "ch4": (2, 15)}),
        ("O", {"c2h6": (30, _TOP), "h2": (0, 9)}),
        ("undetermined", {"c2h6": (46, _TOP)}),
        ("C", {"ch4": (36, _TOP), "c2h6": (0, 24)}),
        ("C", {"h2": (0, 15), "c2h6": (24, 30)}),
        ("S", {}),
    ],
)

TRIANGLE_5 = Triangle(
    ("ch4", "c2h4", "c2h6"),
    [
        ("PD", {"c2h4": (0, 1), "c2h6": (2, 15)}),
        ("S", {"c2h4": (0, 10), "c2h6": (15, 54)}),
        ("O", {"c2h4": (0, 10)}),
        ("T2", {"c2h4": (0, 35), "c2h6": (0, 12)}),
        ("T3", {"c2h6": (0, 12)}),
        ("T3", {"c2h4": (50, _TOP), "c2h6": (0, 14)}),
        ("T3", {"c2h4": (70, _TOP)}),
        ("T3", {"c2h4": (35, _TOP), "c2h6": (30, _TOP)}),
        ("undetermined", {"c2h6": (30, _TOP)}),
        ("C", {}),
    ],
)
