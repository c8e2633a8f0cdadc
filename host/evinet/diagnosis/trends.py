"""Bringing a monitor's bursts, rises and blind sensors, which the alarms' watch finds, into its diagnoses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.assets import ACT, INVESTIGATE, NORMAL, UNKNOWN
from evinet.diagnosis.deciding import with_risk
from evinet.diagnosis.judging import RISK_LIMITS, urgency_of
from evinet.diagnosis.results import Diagnoses
from evinet.gas import GASES, is_transformer
from evinet.gas.condition import paper_is_worsening, risk_of
from evinet.gas.findings import PAPER, RISING
from evinet.gas.limits import Floats, pick, row_limits
from evinet.gas.names import PAPER_GASES

_CLIMBING = 2.0  # a level that is climbing ranks like one this many times as high
_DAY_S, _YEAR_DAYS = 86400, 365.25
_FADED_SHARE = 0.25  # a burst or a rise has faded once less than this is left of it
_SHORT_RISE_DAYS = 90  # a rise of less is told by its amount and its days, and not by the year


class Start(NamedTuple):
    """Where a burst or a rise began."""

    level: float
    time: float  # Unix seconds
    peak: float = 0.0  # the highest level since


class Trend(NamedTuple):
    """What an asset's recent readings show, beside their levels."""

    least_condition: int  # an index into CONDITIONS
    rates: Mapping[str, float]  # by channel, in its unit a year
    rising: tuple[str, ...]  # the channels in a burst or a rise
    blind: tuple[str, ...] = ()  # the channels that bear on the condition, and have no sound sensor
    sensor_failing: bool = False  # one keeps failing, and never gave a value to tell its channels by
    starts: Mapping[str, Start] = MappingProxyType({})  # of the channels in `rising`


def with_trends(diagnoses: Diagnoses, trends: Sequence[Trend | None]) -> Diagnoses:
    """Take in each row's trend. A trend lowers nothing, and leaves an unknown row unknown."""
    if not any(trends):
        return diagnoses
    found, places = diagnoses, {name: place for place, name in enumerate(diagnoses.channels)}
    least = np.full(len(found), UNKNOWN)
    rates, rising, blind = found.rates.copy(), found.rising.copy(), found.blind.copy()
    gains, gain_days, failing = found.gains.copy(), found.gain_days.copy(), found.sensor_failing.copy()
    faded = np.zeros(len(found), bool)
    for row, (trend, known) in enumerate(zip(trends, found.condition != UNKNOWN, strict=True)):
        if trend and known:
            least[row] = trend.least_condition
            for name in trend.rates.keys() & places:
                rates[row, places[name]] = trend.rates[name]
            rising[row] |= [name in trend.rising for name in places]
            blind[row] |= [name in trend.blind for name in places]
            failing[row] |= trend.sensor_failing
            for name in trend.starts.keys() & places:
                cell, start = (row, places[name]), trend.starts[name]
                days, gain = (found.times[row] - start.time) / _DAY_S, found.values[cell] - start.level
                faded[row] |= name in GASES and gain < _FADED_SHARE * (start.peak - start.level)
                if 0 <= days < _SHORT_RISE_DAYS and gain > 0:
                    gains[cell], gain_days[cell] = gain, days
                    if name in trend.rates:
                        rates[cell] = gain / max(days, 1) * _YEAR_DAYS
    if (least <= NORMAL).all() and not rising.any():
        return replace(found, rates=rates)

    findings, climbing = found.findings.copy(), (rising & ~found.rising).any(axis=1)
    findings[:, RISING] |= climbing
    transformer = is_transformer(found.features)
    if transformer and (paper := findings[:, PAPER] & climbing).any():
        paper_rates = pick(found.channels, np.where(rising, rates, np.nan), PAPER_GASES)
        worse = paper & paper_is_worsening(paper_rates, row_limits(found.assets, found.times, found.channels))
        least[worse] = np.maximum(least[worse], INVESTIGATE)
    condition = np.maximum(found.condition, least)
    raised, flat = condition > found.condition, found.flat & ~climbing
    score = np.where(climbing, _CLIMBING * found.score, found.score)
    result = replace(
        found,
        condition=condition,
        urgency=urgency_of(condition, score, flat),
        score=score,
        flat=flat,
        findings=findings,
        rates=rates,
        rising=rising,
        blind=blind,
        sensor_failing=failing,
        gains=gains,
        gain_days=gain_days,
    )
    if found.normal is None or not raised.any():
        return result

    if transformer:
        least_risk = risk_of(condition, score)
    else:
        least_risk = np.array([0, found.model.risk_limit, *RISK_LIMITS])[condition]
    # Carbon monoxide or moisture alone names no fault.
    names_fault = np.array([name in (GASES if transformer else found.features) for name in found.channels])
    seen = (rising & names_fault & ~blind).any(axis=1) | ~((rising | blind).any(axis=1) | failing)
    unseen = (blind & names_fault).any(axis=1) | failing
    # Until its alarm clears, gas that has gone again holds the condition. What is left is healthy oil.
    gone = faded & (found.condition == NORMAL)
    seen &= ~gone
    result = _without_types(result, found.normal, raised & ~seen & (unseen | gone))
    return _with_faults(result, found.normal, raised, seen, np.maximum(found.risk, least_risk))


def _without_types(found: Diagnoses, normal: int, rows: NDArray[np.bool_]) -> Diagnoses:
    """These rows owe their condition to a blind sensor, or to gas that has gone. What is read now says
    nothing of the fault, so every type is as likely as the next."""
    is_fault, chosen = np.arange(len(found.classes)) != normal, rows[:, None]

    def shares(given_a_fault: Floats) -> Floats:
        return with_risk(np.tile(given_a_fault, (len(found), 1)), found.risk, normal)

    return replace(
        found,
        diagnosis=np.where(rows, -1, found.diagnosis),
        fault=np.where(rows, -1, found.fault),
        fault_answer=np.where(chosen, is_fault, found.fault_answer),
        belief=np.where(chosen, shares(0.0 * is_fault), found.belief),
        probability=np.where(chosen, shares(is_fault / is_fault.sum()), found.probability),
        plausibility=np.where(chosen, shares(1.0 * is_fault), found.plausibility),
    )


def _with_faults(
    found: Diagnoses, normal: int, raised: NDArray[np.bool_], seen: NDArray[np.bool_], risk: Floats
) -> Diagnoses:
    """Make the diagnosis, the answer and the probabilities of the `raised` rows agree with their
    condition."""
    diagnosis, answer = found.diagnosis.copy(), found.answer.copy()
    diagnosis[raised & (diagnosis == normal)] = -1
    diagnosis[raised & seen] = found.fault[raised & seen]
    answer[raised] |= found.fault_answer[raised]
    answer[raised & seen & (found.condition == ACT), normal] = False
    shares = {}
    for name in ("belief", "probability", "plausibility"):
        shares[name] = getattr(found, name).copy()
        given_a_fault = np.minimum(shares[name][raised] / np.maximum(found.risk[raised, None], 1e-300), 1)
        shares[name][raised] = with_risk(given_a_fault, risk[raised], normal)
    return replace(
        found, diagnosis=diagnosis, answer=answer, risk=np.where(raised, risk, found.risk), **shares
    )
