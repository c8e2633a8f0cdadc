"""What an asset's earlier laboratory samples say about each later one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.gas.limits import SCORE_LIMITS, Floats, pick, row_limits
from evinet.gas.names import GASES
from evinet.gas.status import YEAR_S

Rows = NDArray[np.intp]

_LABORATORY_ERROR = 0.2  # laboratories differ by this share of a level
_LEAST_DAYS_FOR_A_RATE = 7
_DEGASSED_SHARE = 0.25  # a raised score that falls to this share of itself was degassed, recorded or not
_RISE_STANDS_YEARS = 0.9  # under a year, so that the next yearly sample is judged afresh
_RISE_STANDS_SAMPLES = 24
_FULL_RISE_YEARS = 2  # over a longer gap, only this many years' worth of a rise counts
_FLAT_POINTS = 0.25

# In healthy units hydrogen and methane come and go between samples, ethane more so, and a trace of acetylene
# is at the limit of detection. So only ethylene's points count in full towards a rise.
_RISE_WEIGHTS = np.array([0.5, 0.5, 0.0, 1.0, 0.5])
_BLOCK_ROWS = 32768


@dataclass(frozen=True)
class Past:
    """Arrays over rows. Each row is compared with its baseline: the newest sample that is a year older, or
    else the first one since the oil was degassed."""

    rise: Floats  # the points that the five gases have gained, weighted
    years: Floats  # since the baseline; 0 if there is none, or it lacks a gas that the row has
    flat: NDArray[np.bool_]  # the five gases have not risen for two years
    rates: NDArray[np.float32]  # (rows, channels), in each channel's unit a year; NaN if not known
    rising: NDArray[np.bool_]  # (rows, channels)

    def __getitem__(self, rows: Any) -> "Past":
        return Past(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def nothing(rows: int, channels: int) -> "Past":
        """The past of rows that have no earlier sample."""
        rates, rising = np.full((rows, channels), np.nan, np.float32), np.zeros((rows, channels), bool)
        return Past(np.zeros(rows), np.zeros(rows), np.zeros(rows, bool), rates, rising)


def past_of(
    channels: tuple[str, ...],
    values: Floats,
    assets: NDArray[np.object_],
    times: Floats,
    series: Rows,
    degassed: Mapping[int, Sequence[float]],
) -> Past:
    """For samples (rows, channels) in any order. Those of one asset share a number in `series`."""
    past = Past.nothing(*values.shape)
    sound = np.isfinite(pick(channels, values, GASES)).any(axis=1)
    order = np.flatnonzero(sound & (series >= 0) & np.isfinite(times))
    order = order[np.lexsort((times[order], series[order]))]
    begins = np.diff(series[order], prepend=-1) != 0
    for number, moments in degassed.items():
        first, end = np.searchsorted(series[order], [number, number + 1])
        after = first + np.searchsorted(times[order[first:end]], moments)
        begins[after[after < end]] = True

    # Work in blocks of whole series, to bound the memory.
    starts = np.flatnonzero(begins)
    cuts = starts[np.flatnonzero(np.diff(starts // _BLOCK_ROWS)) + 1]
    for rows, begin in zip(np.split(order, cuts), np.split(begins, cuts), strict=True):
        if len(rows):
            block = _sorted_past(channels, values[rows], assets[rows], times[rows], begin)
            for field in fields(Past):
                getattr(past, field.name)[rows] = getattr(block, field.name)
    return past


def _sorted_past(
    channels: tuple[str, ...],
    values: Floats,
    assets: NDArray[np.object_],
    times: Floats,
    begins: NDArray[np.bool_],
) -> Past:
    limits = row_limits(assets, times, channels)
    points = limits.points(pick(channels, values, GASES))
    score = np.nansum(points, axis=1)
    first = _first_rows(points, begins)
    baseline = _baselines(times, begins, first)
    years = (times - times[baseline]) / YEAR_S

    levels = np.hstack([points, values])
    # One low sample must not make the next ones look like a rise, so take the highest of three.
    before = np.fmax.reduce([levels[np.maximum(baseline - back, first)] for back in range(3)])
    point_gains, gains = np.hsplit(_standing_gains(levels, before, years, times, first), [len(GASES)])
    rise = point_gains @ _RISE_WEIGHTS
    comparable = ~(np.isfinite(points) & np.isnan(points[baseline])).any(axis=1)
    quiet = comparable & (rise < np.maximum(_FLAT_POINTS, _LABORATORY_ERROR * score[baseline]))
    long_enough = years * 365 >= _LEAST_DAYS_FOR_A_RATE
    return Past(
        rise=rise,
        years=years * comparable,
        flat=quiet & quiet[baseline] & (times - times[first] > 2 * _RISE_STANDS_YEARS * YEAR_S),
        rates=((values - values[baseline]) / np.where(long_enough, years, np.nan)[:, None]).astype(
            np.float32
        ),
        rising=gains > np.fmax(limits.steps, _LABORATORY_ERROR * before[:, len(GASES) :]),
    )


def _first_rows(points: Floats, begins: NDArray[np.bool_]) -> Rows:
    """For each row, the oldest that it may be compared with.

    A sharp fall restarts the history for later rows only. Otherwise more gas could undo the restart of its
    own row, and so look safer.
    """
    both = np.isfinite(points[1:] + points[:-1])
    before, after = np.where(both, points[:-1], 0).sum(axis=1), np.where(both, points[1:], 0).sum(axis=1)
    fell = np.append(False, (before > SCORE_LIMITS[0]) & (after < _DEGASSED_SHARE * before))
    row = np.arange(len(points))
    return np.maximum.accumulate(np.where(begins, row, np.where(np.roll(fell, 1), row - 1, 0)))


def _baselines(times: Floats, begins: NDArray[np.bool_], first: Rows) -> Rows:
    # One rising key for all series: each is set later than any date of the one before.
    key = np.cumsum(begins) * 10**12 + times.astype(np.int64)
    return np.maximum(np.searchsorted(key, key - 365 * 86400, side="right") - 1, first)


def _standing_gains(levels: Floats, before: Floats, years: Floats, times: Floats, first: Rows) -> Floats:
    """How far each column of `levels` has risen from its level `before`, `years` ago; or 0.

    A rise that a recent sample showed stands for as much of it as this sample confirms. Without that, a
    resample could move the baseline past the rise, and clear it.
    """
    counted = ((years > 0) / np.maximum(years / _FULL_RISE_YEARS, 1))[:, None]
    gains = np.zeros_like(levels)
    rows = np.arange(len(levels))
    for back in range(_RISE_STANDS_SAMPLES + 1):
        rows = rows[rows - back >= first[rows]]
        rows = rows[times[rows] - times[rows - back] < _RISE_STANDS_YEARS * YEAR_S]
        recent = rows - back
        confirmed = np.minimum(levels[rows], levels[recent]) - before[recent]
        gains[rows] = np.fmax(gains[rows], confirmed * counted[recent])
    return gains
