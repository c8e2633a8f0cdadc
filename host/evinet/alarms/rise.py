"""The rate of rise: how far a sensor's level is above its lowest of the last month and year.

A sensor's `lows` are a short list of ascending levels, each with the last time that the sensor was that low.
The lowest level since any moment is then the first entry after it, and a flat history takes one entry.
"""

from dataclasses import replace
from math import inf, log, log2, sqrt

from evinet.alarms.alarm import date_text
from evinet.alarms.rules import DAY, LEAST_RISE, MONTH, YEAR
from evinet.alarms.sensor import Low, Sensor
from evinet.alarms.symptom import Symptom
from evinet.assets import ACT, INVESTIGATE
from evinet.channels import channel
from evinet.diagnosis.wording import amount
from evinet.gas import GASES

_RISE_Z = 5.0  # standard errors: the highest level of years is compared with the lowest of months
_PAUSE = 2 * MONTH  # gassing follows the load, and a shorter rest does not end it
_LOWS_TO_A_STEP = 8
_MOST_LOWS = 48


def judge_rise(
    sensor: Sensor, count: int, interval: float, clock: float, time: float, known: Symptom | None
) -> Symptom | None:
    """Record the sensor's level, the median of `count` readings. Return the rise that is open now, if any.

    `known` is the rise that was open. `clock` is the time of the last dated reading, and `time` of this one.
    """
    lows, level, steps = sensor.lows, sensor.level, sensor.steps
    noise = sensor.noise(level)
    # The range of n levels is about 2 sqrt(ln n) standard errors, and a quick monitor gives many a year.
    levels_a_year = max(YEAR / max(count * interval, 1), 1)
    chance = max(_RISE_Z, 2 * sqrt(log(levels_a_year))) * noise * sqrt(2 * 1.57 / count)
    resolution = max(steps.month, chance, LEAST_RISE * abs(level)) / _LOWS_TO_A_STEP
    while len(lows) > 1 and clock - lows[0].time > YEAR:
        del lows[0]
    earlier = lows[:]
    _record(lows, Low(clock, level), resolution)
    sensor.creeping = level - lows[0].level > max(steps.year / 2, LEAST_RISE * abs(level), 2 * noise)
    if not earlier or (known is None and level - earlier[0].level <= max(steps.month, chance)):
        return known

    def in_steps(base: float, step: float) -> float:
        least = max(step, chance, LEAST_RISE * abs(base))
        return (level - base) / least if least else 0.0

    months_low = next((low.level for low in earlier if clock - low.time <= MONTH), level)
    quick = in_steps(months_low, steps.month)
    grade = 1 + int(log2(quick)) if quick >= 1 else 0
    base = months_low if grade else earlier[0].level
    if known is None:
        risen = (grade or in_steps(base, steps.year) >= 1) and level > (steps.only_above or -inf)
        return _describe(sensor, base, earlier, resolution, clock, time, grade) if risen else None
    if grade > known.grade:
        quicker = _describe(sensor, base, earlier, resolution, clock, time, grade)
        return replace(quicker, base=known.base, onset=known.onset)
    if level > known.peak + resolution:
        return replace(known, peak=level, peak_time=clock)
    fallen = level < known.base + (known.peak - known.base) / 4
    paused = clock - known.peak_time > max(_PAUSE, min(known.peak_time - known.onset, YEAR) / 2)
    return None if fallen or paused else known


def _record(lows: list[Low], new: Low, resolution: float) -> None:
    while lows and lows[-1].level >= new.level:
        lows.pop()
    if lows and new.level - lows[-1].level < resolution and new.time - lows[-1].time <= MONTH:
        lows[-1] = Low(new.time, lows[-1].level)
    else:
        lows.append(new)
        if len(lows) > _MOST_LOWS:
            del lows[1]


def _describe(
    sensor: Sensor, base: float, lows: list[Low], resolution: float, clock: float, time: float, grade: int
) -> Symptom:
    name, level = sensor.name, sensor.level

    def duration(start: float) -> float:
        """At the pace of the rise's upper half, since the lowest level may be from long before it began."""
        lower_half = [low for low in lows if low.level + resolution <= (start + level) / 2]
        middle = lower_half[-1] if lower_half else lows[0]
        gained_since = max(level - middle.level - resolution, resolution)
        return max(clock - middle.time, 1.0) * (level - start) / gained_since

    took = duration(base)
    span = f"about {took / DAY:.0f} days" if took >= 2 * DAY else f"about {took / 3600:.0f} h"
    if took < 3600:
        span = "under an hour"
    rise = f"from {amount(name, base)} to {amount(name, level)}"
    return Symptom(
        "rise",
        (name,),
        time,
        f"{channel(name).label} rose {rise} in {span}, up to {date_text(time)}.",
        ACT if name == "c2h2" or (grade > 2 and name in GASES) else INVESTIGATE,
        grade=grade,
        onset=time - max(took, duration(lows[0].level)),
        base=base,
        peak=level,
        peak_time=clock,
    )
