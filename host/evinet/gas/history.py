"""What an asset's earlier laboratory samples say about each later one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.gas.limits import SCORE_LIMITS, Floats, pick, row_limits
from evinet.gas.names import GASES
from evinet.gas.status import YEAR_S

Rows = NDArray[np.intp]

_LABORATORY_ERROR = 0.2  # laboratories differ by this share of a level
_LEAST_DAYS_FOR_A_RATE = 7
_DEGASSED_SHARE = 0.25  # a raised score that falls to this share of itself was degassed, recorded or not
_FULL_RISE_YEARS = 2  # over a longer gap, only this many years' worth of a rise counts

# A sample is recent for under a year, so that the next yearly sample is judged afresh.
_RECENT_YEARS = 0.9
_MOST_RECENT_SAMPLES = 24

# Yearly rises, in points of the gas score.
_SETTLED_RISE = 0.5  # a level that gains less than this has settled,
_CREEPING_RISE = 0.35  # unless it has gained more than this two years running
_FLAT_RISE = 0.25  # scatter, however low the level
_SETTLED_YEARS = 0.45  # the shortest history that can show a level to be settled: a half-yearly sample

# In healthy units hydrogen and methane come and go between samples, ethane more so, and a trace of acetylene
# is at the limit of detection. So only ethylene's points count in full towards a rise.
_RISE_WEIGHTS = {"h2": 0.5, "ch4": 0.5, "c2h6": 0.0, "c2h4": 1.0, "c2h2": 0.5}
_BLOCK_ROWS = 32768


@dataclass(frozen=True)
class Past:
    """Arrays over rows. Each gas is compared with its baseline: its newest measurement that is a year older,
    or else its first since the oil was degassed."""

    rise: Floats  # the points that the five gases have gained, weighted
    settled: NDArray[np.bool_]  # each of them has a baseline, and together they have gained little
    flat: NDArray[np.bool_]  # none of them has risen for two years
    rates: NDArray[np.float32]  # (rows, channels), in each channel's unit a year; NaN if not known
    rising: NDArray[np.bool_]  # (rows, channels)

    def __getitem__(self, rows: Any) -> "Past":
        return Past(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def nothing(rows: int, channels: int) -> "Past":
        """The past of rows that have no earlier sample."""
        rates, rising = np.full((rows, channels), np.nan, np.float32), np.zeros((rows, channels), bool)
        return Past(np.zeros(rows), np.zeros(rows, bool), np.zeros(rows, bool), rates, rising)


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
    order = _order_of(times, begins, _first_rows(points, begins))
    past = Past.nothing(*values.shape)
    years = np.full(len(times), np.inf)  # since the newest baseline of any of the five gases
    has_risen = np.zeros(len(times), bool)  # any of them, over two years
    for place, (name, levels) in enumerate(zip(channels, values.T, strict=True)):
        if np.isnan(levels).all():
            continue
        baseline, step = _baseline_of(levels, order), limits.steps[:, place]
        before = _level_at(baseline, levels, order)
        past.rising[:, place] = _gains(levels, before, baseline, order) > _least_rise(before, step)
        long_enough = baseline.years * 365 >= _LEAST_DAYS_FOR_A_RATE
        past.rates[:, place] = (levels - levels[baseline.row]) / np.where(long_enough, baseline.years, np.nan)
        if name in GASES:
            own, weight = points[:, GASES.index(name)], _RISE_WEIGHTS[name]
            past.rise[:] += weight * _gains(own, _level_at(baseline, own, order), baseline, order)
            years = np.where(np.isnan(levels), years, np.minimum(years, baseline.years))
            two_years_before = before[baseline.row]
            has_risen |= levels - two_years_before > _least_rise(two_years_before, step)

    rise, last_year = past.rise, order.year_before
    rise_before = np.zeros(len(rise))  # as any recent sample saw it, so that a resample does not hide it
    for rows, recent in order.recent_samples():
        rise_before[rows] = np.maximum(rise_before[rows], rise[last_year[recent]])
    creeping = np.minimum(rise, rise_before) > _CREEPING_RISE
    past.settled[:] = (years >= _SETTLED_YEARS) & (rise < _SETTLED_RISE * np.minimum(years, 1)) & ~creeping

    scatter = np.maximum(_FLAT_RISE, _LABORATORY_ERROR * np.nansum(points, axis=1)[last_year])
    quiet = (years > 0) & (rise < scatter)
    two_years_known = times - times[order.first] > 2 * _RECENT_YEARS * YEAR_S
    past.flat[:] = quiet & quiet[last_year] & two_years_known & ~has_risen
    return past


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


class _Order(NamedTuple):
    """For rows sorted by series and time, where the earlier samples of each are."""

    times: Floats
    first: Rows  # the oldest that it may be compared with
    year_before: Rows  # the newest that is a year older, or else the first
    recent_count: Rows  # how many of those just before it are recent

    def recent_samples(self) -> Iterator[tuple[Rows, Rows]]:
        """Every row paired with itself, then those that have one with the sample before, and so on."""
        for back in range(self.recent_count.max() + 1):
            rows = np.flatnonzero(self.recent_count >= back)
            yield rows, rows - back


def _order_of(times: Floats, begins: NDArray[np.bool_], first: Rows) -> _Order:
    # One rising key for all series: each is set later than any date of the one before.
    key = np.cumsum(begins) * 10**12 + times.astype(np.int64)
    year_before = np.searchsorted(key, key - 365 * 86400, side="right") - 1
    oldest_recent = np.searchsorted(key, key - int(_RECENT_YEARS * YEAR_S), side="right")
    recent_count = np.minimum(np.arange(len(key)) - np.maximum(oldest_recent, first), _MOST_RECENT_SAMPLES)
    return _Order(times, first, np.maximum(year_before, first), recent_count)


class _Baseline(NamedTuple):
    """For one channel of each row: the row that it is compared with, and how much older that is."""

    row: Rows  # the row itself if there is none
    years: Floats


def _baseline_of(levels: Floats, order: _Order) -> _Baseline:
    """If the sample of a year before lacks the channel, take the last earlier one that has it, or else the
    next."""
    rows, is_measured = np.arange(len(levels)), np.isfinite(levels)
    earlier = np.maximum.accumulate(np.where(is_measured, rows, -1))[order.year_before]
    later = np.minimum.accumulate(np.where(is_measured, rows, len(rows))[::-1])[::-1][order.year_before]
    chosen = np.where(earlier >= order.first, earlier, np.minimum(later, rows))
    return _Baseline(chosen, (order.times - order.times[chosen]) / YEAR_S)


def _level_at(baseline: _Baseline, levels: Floats, order: _Order) -> Floats:
    """One low sample must not make the next ones look like a rise, so take the highest of three."""
    highest: Floats = np.fmax.reduce(
        [levels[np.maximum(baseline.row - back, order.first)] for back in range(3)]
    )
    return highest


def _least_rise(level: Floats, step: Floats) -> Floats:
    return np.fmax(step, _LABORATORY_ERROR * level)


def _gains(levels: Floats, before: Floats, baseline: _Baseline, order: _Order) -> Floats:
    """How far each of `levels` has risen from `before`; or 0.

    A rise that a recent sample showed counts for as much of it as this sample confirms. Without that, a
    resample could move the baseline past the rise, and clear it.
    """
    counted = (baseline.years > 0) / np.maximum(baseline.years / _FULL_RISE_YEARS, 1)
    gains = np.zeros(len(levels))
    for rows, recent in order.recent_samples():
        confirmed = np.minimum(levels[rows], levels[recent]) - before[recent]
        gains[rows] = np.fmax(gains[rows], confirmed * counted[recent])
    return gains
