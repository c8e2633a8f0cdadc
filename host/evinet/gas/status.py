"""The status 1, 2 or 3 of IEEE C57.104-2019, from levels and, where a unit has a history, from rises."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

STATUSES = ("1", "2", "3")

# Every table has the columns H2, CH4, C2H6, C2H4, C2H2, CO, CO2. The first index is the O2/N2 ratio: at most
# 0.2 (a sealed unit), then above 0.2 or unknown. The second index of the levels is the age: unknown, under
# 10, 10 to 30, and over 30 years.
LEVEL_90 = np.array(
    [
        [
            [80, 90, 90, 50, 1, 900, 9000],
            [75, 45, 30, 20, 1, 900, 5000],
            [75, 90, 90, 50, 1, 900, 10000],
            [100, 110, 150, 90, 1, 900, 10000],
        ],
        [
            [40, 20, 15, 50, 2, 500, 5000],
            [40, 20, 15, 25, 2, 500, 3500],
            [40, 20, 15, 60, 2, 500, 5500],
            [40, 20, 15, 60, 2, 500, 5500],
        ],
    ]
)
LEVEL_95 = np.array(
    [
        [
            [200, 150, 175, 100, 2, 1100, 12500],
            [200, 100, 70, 40, 2, 1100, 7000],
            [200, 150, 175, 95, 2, 1100, 14000],
            [200, 200, 250, 175, 4, 1100, 14000],
        ],
        [
            [90, 50, 40, 100, 7, 600, 7000],
            [90, 60, 30, 80, 7, 600, 5000],
            [90, 60, 40, 125, 7, 600, 8000],
            [90, 30, 40, 125, 7, 600, 8000],
        ],
    ]
)
# For acetylene the guide says "any rise", which noise alone would meet. We ask for more than this.
_ANY_RISE_PPM = 0.5
STEP = np.array([[40, 30, 25, 20, _ANY_RISE_PPM, 250, 2500], [25, 10, 7, 20, _ANY_RISE_PPM, 175, 1750]])
# In ppm a year. The second index is the span of the samples: 4 to 9 months, then 10 to 24.
_RATE = np.array(
    [
        [[50, 15, 15, 10, 0, 200, 1750], [20, 10, 9, 7, 0, 100, 1000]],
        [[25, 4, 3, 7, 0, 100, 1000], [10, 3, 2, 5, 0, 80, 800]],
    ]
)
RATE_SAMPLES = 6
YEAR_S = 365.25 * 86400


def age_band(years: Any) -> Any:
    """The second index of the levels, for an age or an array of ages. NaN is unknown."""
    return 1 * (years >= 0) + (years >= 10) + (years > 30)


@dataclass(frozen=True)
class StatusContext:
    """What is known of N samples beyond the five gases. NaN means unknown."""

    # Any of co, co2, o2, n2, age (years) and sealed (1 or 0, which overrules the ratio of O2 to N2).
    columns: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    units: NDArray[np.intp] | None = None  # samples of one transformer share a number; -1 stands alone
    seconds: NDArray[np.float64] | None = None

    def column(self, name: str, rows: int) -> NDArray[np.float64]:
        return self.columns[name] if name in self.columns else np.full(rows, np.nan)


def status_codes(values: NDArray[np.float64], context: StatusContext) -> NDArray[np.int8]:
    """(N, 5) ppm -> (N,) indices into `STATUSES`, or -1. Status 1 needs all five gases, and not all zero."""
    co, co2, o2, n2, age = (context.column(name, len(values)) for name in ("co", "co2", "o2", "n2", "age"))
    gases = np.column_stack([values, co, co2])
    sampled = (values > 0).any(axis=1)
    recorded = context.column("sealed", len(values))
    sealed = np.where(np.isnan(recorded), (o2 <= 0.2 * n2) & (n2 > 0), recorded == 1)
    breathing = (~sealed).astype(np.intp)
    era = age_band(age)
    raised = (gases > LEVEL_90[breathing, era]).any(axis=1)
    high = (gases > LEVEL_95[breathing, era]).any(axis=1)
    codes = np.where(high, 2, np.where(raised, 1, np.where(np.isnan(values).any(axis=1), -1, 0)))
    if context.units is not None and context.seconds is not None:
        rows = np.flatnonzero(sampled & (context.units >= 0) & np.isfinite(context.seconds))
        rows = rows[np.lexsort((context.seconds[rows], context.units[rows]))]
        step, rate = _rises(gases[rows], context.units[rows], context.seconds[rows] / YEAR_S, breathing[rows])
        codes[rows] = np.maximum(codes[rows], np.where(rate, 2, np.where(step, 1, -1)))
    return np.where(sampled, codes, -1).astype(np.int8)


def _rises(
    gases: NDArray[np.float64],
    units: NDArray[np.intp],
    years: NDArray[np.float64],
    breathing: NDArray[np.intp],
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For samples sorted by unit and time: is the last step too large, and is the rate of the last 3 to 6?"""
    earlier = np.arange(len(gases))[:, None] - np.arange(RATE_SAMPLES)
    same_unit = (earlier >= 0) & (units[earlier.clip(0)] == units[:, None])
    earlier = earlier.clip(0)
    step = same_unit[:, 1] & (gases - gases[earlier[:, 1]] > STEP[breathing] + 1e-9).any(axis=1)

    ago = years[:, None] - years[earlier]
    rate = np.zeros(len(gases), bool)
    for column, gas in enumerate(gases.T):
        used = same_unit & (ago <= 2) & ~np.isnan(gas[earlier])
        count = used.sum(axis=1)
        span = np.where(used, ago, 0).max(axis=1, initial=0) - np.where(used, ago, 2).min(axis=1, initial=2)
        with np.errstate(all="ignore"):
            centred = np.where(used, (ago * used).sum(axis=1, keepdims=True) / count[:, None] - ago, 0)
            slope = (centred * np.nan_to_num(gas[earlier])).sum(axis=1) / (centred**2).sum(axis=1)
            limit = _RATE[breathing, (span >= 10 / 12).astype(np.intp), column]
            rate |= (count >= 3) & (span >= 4 / 12) & (slope > limit) & (slope * span > _ANY_RISE_PPM)
    return step, rate
