"""One source's readings, in their own order and by their own time, turned into symptoms."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import inf

from evinet.alarms.blindness import CAUSES, Blindness, measurements
from evinet.alarms.burst import burst_is_over, describe_burst, follow_degassing, is_recovery, open_bursts
from evinet.alarms.confirmation import PLAIN, Confirmation
from evinet.alarms.cycle import Cycle
from evinet.alarms.observation import Observation, Verdict
from evinet.alarms.rise import judge_rise
from evinet.alarms.rules import DAY, Rules
from evinet.alarms.sensor import WINDOW, Sensor, share_noise
from evinet.alarms.symptom import Symptom
from evinet.assets import ACT, INVESTIGATE, NORMAL, UNKNOWN
from evinet.gas import GASES
from evinet.readings import stale_after

_CONFIRMING = 3  # readings
_LONGEST_WAIT = 2 * DAY  # readings further apart than this do not wait for each other to confirm a condition
_LEVEL_SPAN = 7 * DAY  # a level is the median of no more than this, and never reaches across a longer gap
# A node disagrees once it has done so three times more than it agreed, and must then agree twelve times.
_DISAGREEING, _AGREEING = 3, 12


def _window(interval: float) -> int:
    """How many readings a level is the median of."""
    return max(5, min(WINDOW, int(_LEVEL_SPAN / max(interval, 1))))


@dataclass(slots=True, eq=False)
class SourceWatch:
    """Times are Unix seconds."""

    first: float  # the time of its first reading
    clock: float = -inf  # of the latest dated one
    fresh: float = -inf  # of the latest that also held a measurement
    excused: float = -inf  # silence before this is the host's doing
    interval: float = 0.0  # between readings; 0 for a laboratory
    spacing: float = 0.0  # between measurements
    undated: int = 0  # dated readings still needed before anything can be cleared
    until_review: int = _CONFIRMING  # readings
    disagreement: int = 0
    may_be_stepping: bool = False  # some sensor waits for the next reading to confirm a step
    values: dict[str, float] = field(default_factory=dict)  # the latest sound measurements,
    values_time: float = -inf  # their time,
    previous: dict[str, float] = field(default_factory=dict)  # and those of the reading before
    calm: dict[str, float] = field(default_factory=dict)  # the latest with nothing wrong,
    calm_time: float = -inf  # and their time
    sensors: dict[str, Sensor] = field(default_factory=dict)
    cycle: Cycle = field(default_factory=Cycle)
    blindness: Blindness = field(default_factory=Blindness)
    confirmation: Confirmation = field(default_factory=Confirmation)
    symptoms: dict[str, Symptom] = field(default_factory=dict)

    @property
    def stale_at(self) -> float:
        if not self.interval:
            return inf
        return stale_after(max(self.first if self.fresh == -inf else self.fresh, self.excused), self.interval)

    def vouches_for(self, channels: Iterable[str]) -> bool:
        """Whether its latest reading is dated, and has sound measurements of all these channels."""
        if self.undated or "twins" in self.symptoms:
            return False
        return all(name in self.values and self.blindness.is_sound(name) for name in channels)

    def lacks_a_sensor(self, features: Iterable[str]) -> bool:
        """Whether a sensor keeps failing that may be none of those whose channels are known to be blind."""
        blind = [symptom for symptom in self.symptoms.values() if symptom.kind == "blind"]
        if not (blind and self.blindness.failing):
            return False
        never_measured = any(name not in self.blindness.channels for name in features)
        return never_measured or not all(symptom.channels for symptom in blind)

    def level(self, name: str) -> float:
        """What a channel of the latest reading has surely reached: one high reading is not enough."""
        value = self.values[name]
        return min(value, self.previous.get(name, value)) if 0 < self.interval <= _LONGEST_WAIT else value

    def observe(self, rules: Rules, observation: Observation) -> bool:
        """Take one reading. Return whether the symptoms may have changed."""
        time, verdict = observation.time, observation.verdict
        self.interval = interval = 0.0 if observation.kind == "laboratory" else observation.interval
        dated = observation.dated and time >= self.clock
        if dated:
            self.clock = time
        clock = self.clock if self.clock > -inf else time
        values = measurements(observation.values)
        if not values:
            return False
        stands_alone = not 0 < interval <= _LONGEST_WAIT  # no next reading comes soon enough to confirm it
        # How long the source was silent before this reading, if it was.
        gap = time - self.fresh if dated and time > stale_after(self.fresh, interval) else 0.0
        if dated:
            self.fresh = time
            if self.undated:
                self.undated -= 1
        else:
            self.undated = 1 if stands_alone else _CONFIRMING

        watched = list(map(values.get, rules.steps))
        if any(watched) and self.cycle.repeats(watched, interval) and not observation.saturated:
            return False
        in_doubt = interval and self.blindness.take(values, observation.saturated, time, self.sensors)
        self.blindness.take_health(observation.sensor_failed)
        self.previous, self.values, self.values_time = self.values, values, time
        changed = stepped = False
        if in_doubt or self.blindness.failing or (self.symptoms and self.symptoms.keys() & CAUSES):
            for cause, symptom in self.blindness.symptoms(self.symptoms, time).items():
                changed |= self._update(cause, symptom, needs=())
        if 0 < interval <= _LEVEL_SPAN + DAY:
            stepped = self._follow_sensors(rules, verdict, clock, time, gap)
            self.until_review -= 1
            if self.until_review <= 0:
                self._review(verdict, clock, time)
                changed = True
        elif NORMAL <= verdict.condition < INVESTIGATE:  # read too seldom now for its sensors to end anything
            for key in [key for key, symptom in self.symptoms.items() if symptom.is_gassing]:
                changed |= self._update(key, None)

        if verdict.condition >= INVESTIGATE or self.symptoms:
            changed |= self._judge_condition(rules, observation, clock, stands_alone, stepped)
        elif verdict.condition != UNKNOWN:
            self.confirmation.add(verdict.condition)
            if not (stepped or self.may_be_stepping):
                self.calm, self.calm_time = values, time
        if verdict.disagrees or self.disagreement:
            changed |= self._judge_agreement(verdict.disagrees, time, stands_alone)
        return changed or stepped

    def _update(self, key: str, symptom: Symptom | None, needs: Iterable[str] | None = None) -> bool:
        """Set a symptom, or withdraw it if the channels that it `needs` (by default its own) are sound.

        Return whether anything changed.
        """
        known = self.symptoms.get(key)
        if symptom is not None:
            self.symptoms[key] = symptom
            return symptom is not known
        if known is None or not self.vouches_for(known.channels if needs is None else needs):
            return False
        del self.symptoms[key]
        return True

    def _follow_sensors(self, rules: Rules, verdict: Verdict, clock: float, time: float, gap: float) -> bool:
        """Give each sensor its value. Return whether that confirms a step up."""
        if (spacing := self.interval * self.cycle.readings) != self.spacing:
            self._change_spacing(spacing)
        unusual, values, sensors = [], self.values, self.sensors
        for name, steps in rules.steps.items():
            if name not in values:
                continue
            if name not in sensors:
                sensors[name] = Sensor(name, steps)
            sensor, value = sensors[name], values[name]
            if sensor.quiet_low <= value <= sensor.quiet_high and not gap:
                sensor.recent.append(value)
                sensor.time = clock
            else:
                unusual.append((sensor, value))
        stepped = self.may_be_stepping = False
        if unusual:
            stepped = self._examine(unusual, verdict, clock, time)
            self.may_be_stepping = any(sensor.unconfirmed for sensor, _ in unusual)
        if gap > _LEVEL_SPAN:
            for sensor in self.sensors.values():
                sensor.since_step = len(sensor.recent) - 1
        return stepped

    def _change_spacing(self, spacing: float) -> None:
        lag = max(_window(self.spacing) * self.spacing - _window(spacing) * spacing, 0) / 2
        for sensor in self.sensors.values():
            if spacing < self.spacing / 2:
                # A median lags behind a rise. When readings quicken it catches up, which is no sudden rise.
                for low in sensor.lows:
                    low.time -= lag
            elif self.cycle.readings > 1 and spacing >= 2 * self.spacing:
                sensor.restart(self.clock)
        self.spacing = spacing

    def _examine(
        self, unusual: list[tuple[Sensor, float]], verdict: Verdict, clock: float, time: float
    ) -> bool:
        if len(unusual) > 2 and any(sensor.steps.bursts for sensor, _ in unusual):
            follow_degassing(unusual, clock, self.interval)
        steps = []
        for sensor, value in unusual:
            burst_interval = self.spacing if open_bursts(self.symptoms, sensor.name) else 0
            peak = sensor.examine(value, clock, 2 if sensor.steps.bursts else _CONFIRMING, burst_interval)
            if peak is not None:
                steps.append((sensor, peak))
        for sensor, peak in steps:
            if is_recovery(sensor, peak, self.sensors.values(), clock, self.spacing):
                if sensor.lows and sensor.lows[-1].level < (sensor.base + sensor.before_fall) / 2:
                    sensor.lows.clear()
            elif sensor.steps.bursts:
                key, burst = describe_burst(self.symptoms, sensor, peak, time, self.spacing)
                self._update(key, _as_outvoted(burst) if verdict.outvoted else burst)
            self.until_review = min(self.until_review, _CONFIRMING + 1)
        return bool(steps)

    def _review(self, verdict: Verdict, clock: float, time: float) -> None:
        window = _window(self.spacing)
        self.until_review = window // 2
        for name, sensor in self.sensors.items():
            if len(sensor.recent) == sensor.reviewed:
                continue
            count = sensor.review(window)
            if count < window:
                self.until_review = min(self.until_review, max(count, 2))
            # The lowest level is remembered for months, so it must rest on enough readings.
            if count >= 5:
                known = self.symptoms.get(f"rise {name}")
                rise = judge_rise(sensor, count, self.spacing, clock, time, known)
                if rise and verdict.outvoted and rise is not known:
                    rise = _as_outvoted(rise)
                if rise is not known and self._update(f"rise {name}", rise) and rise is None:
                    del sensor.lows[:-1]
            if self.symptoms and count >= max(window // 2, _CONFIRMING):
                for key in open_bursts(self.symptoms, name):
                    if burst_is_over(self.symptoms[key], sensor, clock):
                        self._update(key, None)
        share_noise([sensor for name, sensor in self.sensors.items() if name in GASES])

    def _judge_condition(
        self, rules: Rules, observation: Observation, clock: float, stands_alone: bool, stepped: bool
    ) -> bool:
        condition, confirmation = observation.verdict.condition, self.confirmation
        known = self.symptoms.get("condition")
        if condition == UNKNOWN or not self.values:
            return False
        if known and condition <= known.condition:
            left_out = any(name in observation.verdict.unmeasured for name in known.channels)
            if left_out or not self.vouches_for(known.channels):  # no evidence that it has eased
                confirmation.add(known.condition)
                confirmation.last_reached = clock
                return False
        # With no earlier reading to doubt it by, the worst condition is believed at once. Two boards under
        # one name take turns, so the sound one would interrupt every run of the other's readings.
        at_once = stands_alone or "twins" in self.symptoms or (condition == ACT and not confirmation.recent)
        confirmation.add(condition)
        gassing = any(symptom.is_gassing for symptom in self.symptoms.values())
        readings = 1 if at_once else 2 if stepped else confirmation.readings_needed(gassing)
        symptom = confirmation.judge(rules, observation, self.values, known, readings, clock)
        if symptom and not known and readings == PLAIN and not gassing:
            # The limits of acetylene lie so close that a monitor's noise alone can cross two of them.
            sensor = self.sensors.get(symptom.channels[0])
            if (
                sensor
                and sensor.is_at_rest()
                and confirmation.confirmed(len(confirmation.recent)) < INVESTIGATE
            ):
                return False
        return self._update("condition", symptom)

    def _judge_agreement(self, disagrees: bool, time: float, stands_alone: bool) -> bool:
        step = _DISAGREEING if stands_alone else 1
        if not disagrees:
            self.disagreement = max(self.disagreement - step * (not self.undated), 0)
            return not self.disagreement and self._update("disagreeing", None)
        if any(symptom.kind in ("stuck", "blind", "twins") for symptom in self.symptoms.values()):
            return False  # that alarm already says why
        self.disagreement = min(self.disagreement + step, _AGREEING)
        if self.disagreement < _DISAGREEING or "disagreeing" in self.symptoms:
            return False
        self.disagreement = _AGREEING
        reason = "Its readings disagree with those of the asset's other nodes."
        return self._update("disagreeing", Symptom("disagreeing", (), time, reason))


def _as_outvoted(symptom: Symptom) -> Symptom:
    """What the other nodes contradict is a warning, however large."""
    return replace(symptom, condition=INVESTIGATE, outvoted=True)
