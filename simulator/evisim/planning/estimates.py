"""Figures for one design, each with its 95% interval, from its runs under several seeds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from evisim.outcomes import Outcome

_TAIL = 0.025


class RunResult(NamedTuple):
    """What one design did under one seed. A missed fault's delay is infinite."""

    delays_days: list[float]
    named_rightly: list[bool]  # for each transformer that ends the run with a fault
    false_alarms: int
    healthy_years: float
    bytes_a_day: float  # for each transformer

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], days: float) -> "RunResult":
        delays = [fault.days_to_detect for outcome in outcomes for fault in outcome.faults]
        return cls(
            [math.inf if delay is None else delay for delay in delays],
            [o.is_named_rightly for o in outcomes if o.truth not in (None, "Normal")],
            sum(outcome.false_alarms or 0 for outcome in outcomes),
            sum(outcome.healthy_days for outcome in outcomes) / 365,
            sum(outcome.traffic.bytes_sent for outcome in outcomes) / len(outcomes) / days,
        )


class Estimate(NamedTuple):
    """NaN throughout where the runs hold nothing to measure. Infinity means never, or no bound."""

    value: float
    low: float
    high: float


NOTHING = Estimate(math.nan, math.nan, math.nan)


class Figures(NamedTuple):
    days_to_detect: Estimate
    missed_share: Estimate
    named_rightly_share: Estimate
    false_alarms_per_year: Estimate
    bytes_per_day: Estimate


def figures(runs: Sequence[RunResult]) -> Figures:
    delays = [delay for run in runs for delay in run.delays_days]
    named = [right for run in runs for right in run.named_rightly]
    return Figures(
        median(delays),
        share(delays.count(math.inf), len(delays)),
        share(sum(named), len(named)),
        rate([run.false_alarms for run in runs], [run.healthy_years for run in runs]),
        mean([run.bytes_a_day for run in runs]),
    )


def median(values: Sequence[float]) -> Estimate:
    """Between two order statistics, which assumes no distribution and lets a missed fault count as never."""
    if not values:
        return NOTHING
    ranked = [0.0, *sorted(values), math.inf]
    rank = int(np.sum(special.bdtr(np.arange(len(values)), len(values), 0.5) < _TAIL))
    return Estimate(float(np.median(values)), ranked[rank], ranked[-1 - rank])


def share(count: int, among: int) -> Estimate:
    """With Clopper and Pearson's exact interval."""
    if not among:
        return NOTHING
    low = special.betaincinv(count, among - count + 1, _TAIL) if count else 0.0
    high = special.betaincinv(count + 1, among - count, 1 - _TAIL) if count < among else 1.0
    return Estimate(count / among, float(low), float(high))


def mean(values: Sequence[float]) -> Estimate:
    """With Student's interval over the seeds."""
    centre = float(np.mean(values))
    reach = float(
        special.stdtrit(len(values) - 1, 1 - _TAIL) * np.std(values, ddof=1) / math.sqrt(len(values))
    )
    return Estimate(centre, max(0.0, centre - reach), centre + reach)


def rate(counts: Sequence[int], years: Sequence[float]) -> Estimate:
    """The exact Poisson interval, widened to the spread over the seeds, since alarms come in bunches."""
    events, exposure = sum(counts), sum(years)
    if exposure <= 0:
        return NOTHING
    value = events / exposure
    low = special.gammaincinv(events, _TAIL) / exposure if events else 0.0
    high = special.gammainccinv(events + 1, _TAIL) / exposure
    spread = mean((value + (np.array(counts) - value * np.array(years)) / np.mean(years)).tolist())
    return Estimate(value, float(min(low, spread.low)), float(max(high, spread.high)))
