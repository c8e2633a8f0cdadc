"""Periods in which something is broken: a link, the power or a sensor."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from evisim.scenarios.schema import Interruption

DAY_S = 86_400
HOUR_S = 3_600
YEAR_S = 365 * DAY_S


class Period(NamedTuple):
    """In seconds from the start of the scenario."""

    start_s: float
    end_s: float


def random_periods(
    per_year: float, mean_hours: float, end_s: float, rng: np.random.Generator
) -> list[Period]:
    """Periods that start as a Poisson process, and whose lengths are exponential."""
    starts = np.sort(rng.uniform(0, end_s, rng.poisson(per_year * end_s / YEAR_S)))
    ends = starts + rng.exponential(mean_hours * HOUR_S, len(starts))
    return list(map(Period, starts.tolist(), ends.tolist()))


def period_of(event: Interruption) -> Period:
    return Period(event.day * DAY_S, (event.day + event.days) * DAY_S)


class Periods:
    """Periods that may overlap. `time_s in periods` says whether any of them holds that time."""

    def __init__(self, periods: Iterable[Period]) -> None:
        self._edges: list[float] = []  # start, end, start, end, ... in rising order
        for start, end in sorted(periods):
            if self._edges and start <= self._edges[-1]:
                self._edges[-1] = max(self._edges[-1], end)
            else:
                self._edges += [start, end]

    def __contains__(self, time_s: float) -> bool:
        return bisect_right(self._edges, time_s) % 2 == 1

    def merged(self) -> list[Period]:
        """In order, with those that overlap joined into one."""
        return list(map(Period, self._edges[::2], self._edges[1::2]))
