"""A row's reason, what to do and by when, for triage, pages and messages alike."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.assets import ACT, INVESTIGATE, NORMAL, UNKNOWN, WATCH, Limit
from evinet.channels import channel
from evinet.diagnosis.cautioning import cautions, missing_channels
from evinet.diagnosis.results import Diagnoses
from evinet.diagnosis.wording import amount, describe_class, listed, percent, round_rate
from evinet.gas import FINDINGS, GASES, is_transformer
from evinet.gas.advice import action_for, telling_gases, zone_sentences
from evinet.gas.condition import judge_levels
from evinet.gas.limits import Floats, pick, row_limits

# Days from one sample to the next.
RESAMPLE_DAYS = {UNKNOWN: 0, NORMAL: 365, WATCH: 182, INVESTIGATE: 30, ACT: 1}
_OTHER_ACTIONS = {
    NORMAL: "Nothing to do.",
    WATCH: "Keep in service, and watch the readings.",
    INVESTIGATE: "Confirm the readings, and look for the cause.",
    ACT: "Inspect it at once.",
}


class Advice(NamedTuple):
    reason: str
    action: str
    resample_by: date | None  # None for an undated row
    gases: tuple[str, ...]  # the channels that matter, the worst first


def advise(diagnoses: Diagnoses, row: int, node_names: Sequence[str] | None = None) -> Advice:
    """The advice for one row. For many rows, `advise_all` is much quicker."""
    return advise_all(diagnoses[[row]], node_names)[0]


def advise_all(found: Diagnoses, node_names: Sequence[str] | None = None) -> list[Advice]:
    advice = []
    rows = zip(
        _what_matters(found),
        _only_add_up(found).tolist(),
        cautions(found, node_names),
        missing_channels(found),
        strict=True,
    )
    for row, (matters, add_up, said, missing) in enumerate(rows):
        condition = int(found.condition[row])
        findings = list(compress(FINDINGS, found.findings[row]))
        sentences = [] if condition == UNKNOWN else _reason(found, row, matters, add_up, bool(missing))
        sentences += [FINDINGS[code] for code in findings if code != "rising"]
        if said:
            text = "; ".join(said)
            begins_with_a_name = found.distrusted[row].any() and said[0].endswith(" distrusted")
            sentences.append(f"{text}." if begins_with_a_name else _sentence(text))
        action = _action(found, row, matters, findings, missing)
        days = RESAMPLE_DAYS[condition]
        if condition == NORMAL and missing:
            days = RESAMPLE_DAYS[WATCH]
        elif condition == ACT and found.flat[row]:  # old gas, which another day will not change
            days = RESAMPLE_DAYS[INVESTIGATE]
        advice.append(Advice(" ".join(sentences), action, _days_after(found.times[row], days), matters))
    return advice


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _days_after(time: float, days: int) -> date | None:
    if np.isnan(time):
        return None
    last = (date.max - date(1970, 1, 1)).days
    return date(1970, 1, 1) + timedelta(min(time // 86400 + days, last))


def weigh_channels(found: Diagnoses) -> tuple[Floats, NDArray[np.bool_]]:
    """(rows, channels): how much each channel weighs, and whether it is rising or keeps its row from
    normal."""
    limits = row_limits(found.assets, found.times, found.channels)
    weight, matters = np.zeros(found.values.shape), np.zeros(found.values.shape, bool)
    if is_transformer(found.features):
        weight, matters = telling_gases(found.channels, found.values, limits)
        matters &= (found.node_condition.max(axis=1) > NORMAL)[:, None]
    matters |= found.rising | (found.values[..., None] > limits.firm).any(axis=2)
    matters &= (found.condition > NORMAL)[:, None] | found.rising
    return weight, matters


def _what_matters(found: Diagnoses) -> list[tuple[str, ...]]:
    """For each row, the channels that matter, the worst first."""
    weight, matters = weigh_channels(found)
    order = np.argsort(-weight, axis=1, kind="stable")
    return [
        tuple(found.channels[place] for place in places if held[place])
        for places, held in zip(order.tolist(), matters.tolist(), strict=True)
    ]


def _only_add_up(found: Diagnoses) -> NDArray[np.bool_]:
    """The rows of a main tank whose gases are raised together, though none is rising or over its limit."""
    if not is_transformer(found.features):
        return np.zeros(len(found), bool)
    limits = row_limits(found.assets, found.times, found.channels)
    over_watch = pick(found.channels, found.values, GASES) > limits.gases[..., 0]
    by_itself = (
        found.rising.any(axis=1) | over_watch.any(axis=1) | (limits.firm_condition(found.values) > NORMAL)
    )
    return (judge_levels(found.channels, found.values, limits).of_gases > NORMAL) & ~(
        by_itself | limits.tap_changer
    )


def _reason(
    found: Diagnoses, row: int, matters: tuple[str, ...], add_up: bool, incomplete: bool
) -> list[str]:
    transformer, condition = is_transformer(found.features), found.condition[row]
    sentences = _blind_sentences(found, row)
    if transformer:
        are_raised = condition > NORMAL and not set(matters).isdisjoint(GASES)
        gases = pick(found.channels, found.values[row], GASES)
        sentences += zone_sentences(found.assets[row], gases, are_raised)
    if condition == NORMAL and not sentences:
        what = "The gases" if transformer else "The readings"
        sentences.append(f"{what}{' that were measured' * incomplete} are at normal levels.")
    if matters:
        sentences.append(_sentence("; ".join(_level(found, row, name) for name in matters)))
        if add_up:
            sentences.append("No gas is over its own limit, but together they are.")
    if condition > NORMAL and (sentences or found.node_condition[row].max() > NORMAL):
        if found.flat[row] and set(matters) <= set(GASES):
            sentences.append("For two years the gases have not risen by more than samples scatter.")
        if found.diagnosis[row] >= 0:
            sentences += _fault_sentences(found, row)
        elif set(matters) & set(found.features):
            sentences.append("These readings cannot name a fault type.")
    return sentences


def _blind_sentences(found: Diagnoses, row: int) -> list[str]:
    if not (blind := [channel(name).title for name in compress(found.channels, found.blind[row])]):
        return ["A sensor keeps failing, so a fault could go unseen."] if found.sensor_failing[row] else []
    sensors = f"The sensor for {blind[0]} is" if len(blind) == 1 else f"The sensors for {listed(blind)} are"
    is_held = found.condition[row] > max(WATCH, found.node_condition[row].max())
    return [
        f"{sensors} blind, so {'the earlier condition stands' if is_held else 'a fault could go unseen'}."
    ]


def _fault_sentences(found: Diagnoses, row: int) -> list[str]:
    """The likeliest fault, and the others in the answer."""
    fault, shares = found.diagnosis[row], found.type_probability[row]
    lead = (
        "The likeliest fault is" if found.condition[row] == ACT else "If there is a fault, the likeliest is"
    )
    sentences = [f"{lead} {describe_class(found.model, found.classes[fault])}, at {percent(shares[fault])}."]
    in_order = np.argsort(-shares, kind="stable").tolist()
    if others := [found.classes[c] for c in in_order if found.fault_answer[row, c] and c != fault]:
        sentences.append(f"It could also be {listed(others, 'or')}.")
    return sentences


def _level(found: Diagnoses, row: int, name: str) -> str:
    """Such as `ethylene is 48 ppm, rising by 46 ppm a year`, or `..., up 40 ppm in 6 days`."""
    place = found.channels.index(name)
    value, rate = found.values[row, place], found.rates[row, place]
    text = f"{channel(name).title} is {amount(name, value)}"
    own = found.assets[row].limits.get(name, Limit())
    if passed := [level for level in own if level is not None and value > level]:
        text += f", over its limit of {amount(name, max(passed))}"
    if (gain := found.gains[row, place]) > 0:
        text += f", up {amount(name, gain)} {_span(float(found.gain_days[row, place]))}"
    elif found.rising[row, place]:
        text += f", rising by {amount(name, round_rate(rate))} a year" if rate > 0 else ", after a rise"
    return text


def _span(days: float) -> str:
    if days >= 2:
        return f"in {days:.0f} days"
    return f"in {days * 24:.0f} hours" if days * 24 >= 2 else "within two hours"


def _action(
    found: Diagnoses, row: int, matters: tuple[str, ...], findings: list[str], missing: list[str]
) -> str:
    condition, diagnosis = int(found.condition[row]), found.diagnosis[row]
    measure = f"Measure {listed([channel(name).title for name in missing])}." if missing else ""
    if condition == UNKNOWN and not found.laboratory[row]:
        return "Check the sensors."
    if condition == UNKNOWN:
        is_partial = measure and np.isfinite(found.values[row]).any()
        return measure if is_partial else "Check the sample, or take a new one."
    if found.outvoted_fault[row]:
        return "Check the outvoted node against a sample."
    if condition == NORMAL and missing:
        return measure
    if not is_transformer(found.features):
        return _OTHER_ACTIONS[condition]
    if found.blind[row].any() or found.sensor_failing[row]:
        measure = "Check the monitor, and take a sample by hand until it reads again."
    fault = found.classes[diagnosis] if diagnosis >= 0 else None
    action = action_for(found.assets[row], condition, fault, matters, findings, bool(found.flat[row]))
    return f"{action} {measure}".rstrip()
