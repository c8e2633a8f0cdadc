"""Whether a step up is a burst of gas, and when the burst is over."""

from collections.abc import Iterable
from math import log2, sqrt
from operator import sub

from evinet.alarms.alarm import date_text
from evinet.alarms.rules import LEAST_RISE, MONTH, same_incident
from evinet.alarms.sensor import Sensor, median
from evinet.alarms.symptom import Symptom
from evinet.assets import ACT, INVESTIGATE
from evinet.channels import channel
from evinet.diagnosis.wording import amount
from evinet.gas import GASES
from evinet.readings import stale_after

_MOST_OPEN = 8  # bursts of one gas on one source; further ones add to the last


def follow_degassing(readings: list[tuple[Sensor, float]], time: float, interval: float) -> None:
    """If the other gases show that the oil is being degassed, let no old level hide a burst."""
    others = [
        (sensor, value, noise)
        for sensor, value in readings
        if sensor.name in GASES and not sensor.steps.bursts and sensor.recent
        if sensor.level > 4 * (noise := sensor.noise(sensor.level))
    ]
    if len(others) < 2 or any(value >= sensor.level - 2 * noise for sensor, value, noise in others):
        return
    share = max(value / (min(sensor.recent[-2:]) or sensor.level) for sensor, value, _ in others)
    if not 0 < share <= 1 - LEAST_RISE:  # all zero is a failure
        return
    for sensor, value in readings:
        if not sensor.steps.bursts or not sensor.recent:
            continue
        # A gas that has not moved since the last reading says that the others' sensor has failed.
        gap = time > stale_after(sensor.time, interval)
        if gap or abs(value - sensor.level) > 3 * sensor.noise(sensor.level):
            # Gases leave the oil at different rates: the square root is a generous bound.
            sensor.assume_degassed(sqrt(share), time)


def is_recovery(sensor: Sensor, peak: float, sensors: Iterable[Sensor], time: float, interval: float) -> bool:
    """Whether a step only undoes a run of low readings. After real degassing, the other gases stay down."""
    before = sensor.before_fall
    if time > sensor.fall_expires or sensor.base >= before:
        return False
    tolerance = max(4 * sensor.noise(before), LEAST_RISE * abs(before))
    if min(sensor.recent[-2:]) > before + tolerance:
        return False
    fallen = [
        (other, low)
        for other in sensors
        if other is not sensor
        and time <= other.fall_expires
        and other.fall_time >= sensor.fall_time - same_incident(interval)
        if (low := median(other.recent[-4:])) < other.before_fall - 4 * other.noise(low)
    ]
    if not fallen:
        return peak > before - tolerance
    # The others must come back with it in both readings of the step, so that one glitch upwards excuses no
    # burst. Each counts with the higher of two readings, so that one glitch downwards proves no degassing.
    for back in (-2, -1):
        rise = sensor.recent[back] - sensor.base
        regained = min((max(s.recent[back - 1 :][:2]) - low) / (s.before_fall - low) for s, low in fallen)
        if rise > sensor.needed / 2 and regained <= rise / (before - sensor.base) / 2:
            return False
    return True


def open_bursts(symptoms: dict[str, Symptom], name: str) -> list[str]:
    """The keys of one gas's bursts, oldest first."""
    return [key for key, each in symptoms.items() if each.kind == "burst" and each.channels == (name,)]


def describe_burst(
    symptoms: dict[str, Symptom], sensor: Sensor, peak: float, time: float, interval: float
) -> tuple[str, Symptom]:
    """A burst, and its key among `symptoms`. If the gas has not paused since the last, that one grows."""
    name = sensor.name
    key, base, onset = f"burst {name} {time:.3f}", sensor.base, time - 2 * interval
    if earlier := open_bursts(symptoms, name):
        last, latest = symptoms[earlier[-1]], sensor.recent[-4:]
        abrupt = max(map(sub, latest[1:], latest)) > 0.7 * (peak - base)
        paused = abrupt and base <= last.peak + (peak - base) / 4
        readings_between = 2.5 if paused else 6 if abrupt else 12
        if time - last.time <= readings_between * interval or len(earlier) >= _MOST_OPEN:
            key, base, onset = earlier[-1], min(base, last.base), last.onset
    grade = max(int(log2((peak - base) / sensor.steps.month)), 0)
    jump = f"from {amount(name, base)} to {amount(name, peak)}"
    return key, Symptom(
        "burst",
        (name,),
        time,
        f"{channel(name).label} jumped {jump} on {date_text(time)}.",
        ACT if grade or name == "c2h2" else INVESTIGATE,
        grade=grade,
        onset=onset,
        base=base,
        peak=peak,
        peak_time=time,
    )


def burst_is_over(burst: Symptom, sensor: Sensor, clock: float) -> bool:
    """Once the gas has faded, or after a month. If its level stays high, the condition holds the alarm."""
    return sensor.level < burst.base + (burst.peak - burst.base) / 4 or clock - burst.peak_time > MONTH
