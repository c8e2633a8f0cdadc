"""Which channels of a monitor are blind: failed, fallen to zero alone, saturated or frozen."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from evinet.alarms.alarm import date_text
from evinet.alarms.rules import DAY
from evinet.alarms.sensor import Sensor
from evinet.alarms.symptom import Symptom
from evinet.channels import CHANNELS, Channel, channel
from evinet.gas import GASES

_CONFIRMING = 3  # blind readings that raise the alarm, and sound ones that end it
_ALL_FROZEN, _ONE_FROZEN, _COARSE_FROZEN = 12, 24, 96  # repeats
_COARSE_STEADY = 25.0  # under this many ppm, a sound monitor that shows whole numbers may never change
# A channel that is measured less often than the others shows that in its first few values.
_LONGEST_PAUSE, _LEARNING = 24, 10
_MOST_GASES = 3  # of the five fault gases
_DEGASSING = 3 * DAY
_ANY_CHANNEL = Channel("", "", "", low=-sys.float_info.max, high=sys.float_info.max)
_ALL_GASES = frozenset(name for name, known in CHANNELS.items() if known.is_gas)
CAUSES = {
    "failed": "The measurement of {} failed on {}.",
    "zeroed": "{} fell from a clear level to exactly zero on {}, with no sign of degassing.",
    "saturated": "{} went beyond the sensor's range on {}, and may be far higher than is shown.",
    "frozen": "The reading of {} has been exactly the same since {}.",
}


def measurements(values: Mapping[str, float]) -> dict[str, float]:
    """The values that are measurements, by the rule of `channels.measured`.

    The one exception is a monitor of a single gas. It may well read zero for years, and is not silent then.
    """
    valid = {
        name: value
        for name, value in values.items()
        if (known := CHANNELS.get(name, _ANY_CHANNEL)).low <= value <= known.high
    }
    for name, value in valid.items():
        if value > 0 and name in _ALL_GASES:
            return valid
    if len(_ALL_GASES & valid.keys()) < 2:
        return valid
    return {name: value for name, value in valid.items() if name not in _ALL_GASES}


@dataclass(slots=True)
class ChannelState:
    """How one channel has behaved. Counts are of readings."""

    last: float
    changed: float  # when it took that value
    changes: int = 0
    repeats: int = 0
    most_repeats: int = 0  # that it has come back from
    missed: int = 0
    most_missed: int = 0
    cause: str = ""  # why it is blind, or was until a few readings ago: a key of CAUSES
    blind: bool = False  # in the latest reading
    doubt: int = 0  # rises with blind readings and falls with sound ones, from 0 to _CONFIRMING

    def take(self, value: float, time: float) -> None:
        if self.missed <= _LONGEST_PAUSE and self.changes < _LEARNING:
            self.most_missed = max(self.most_missed, self.missed)
        self.missed = 0
        if value == self.last:
            self.repeats += 1
            return
        if self.repeats > self.most_repeats and self.cause != "saturated":
            # One long freeze is not yet a habit.
            self.most_repeats = min(self.repeats, 2 * max(_ALL_FROZEN, 4 * self.most_repeats))
        self.last, self.changed, self.repeats = value, time, 0
        self.changes += 1


@dataclass(slots=True)
class Blindness:
    """The channels that a monitor has ever measured."""

    channels: dict[str, ChannelState] = field(default_factory=dict)
    all_frozen: bool = False
    degassed: float | None = None  # when the oil last was
    all_zero: bool = False  # every fault gas has read zero for long
    rests_at_zero: bool = False  # it came back from that with only a trace, so its oil is simply that clean
    failing: int = 0  # rises while the node says that a sensor fails, and falls when not; 0 to _CONFIRMING

    def is_sound(self, name: str) -> bool:
        return name not in self.channels or not self.channels[name].cause

    def unusable(self) -> tuple[str, ...]:
        """The channels whose latest value says nothing. A saturated one still says "at least this much",
        and a monitor that is frozen as a whole is trusted less instead, so that a fault on it stays shown."""
        usable = ("saturated", "frozen") if self.all_frozen else ("saturated",)
        return tuple(name for name, each in self.channels.items() if each.blind and each.cause not in usable)

    def accept_zeros(self, degassed: float) -> None:
        """Believe a gas that falls to zero around the time of a degassing."""
        self.degassed = max(degassed, self.degassed or degassed)

    def _is_false_zero(self, name: str, values: dict[str, float], sensors: dict[str, Sensor]) -> bool:
        state = self.channels[name]
        if self.degassed is not None and state.changed < self.degassed + _DEGASSING:
            return False
        return state.cause == "zeroed" or self._fell_alone(name, values, sensors)

    def take(
        self, values: dict[str, float], saturated: tuple[str, ...], time: float, sensors: dict[str, Sensor]
    ) -> bool:
        """Take a reading's measurements, and delete the false ones. Return whether any are in doubt."""
        causes = dict.fromkeys(saturated, "saturated") if saturated else {}
        doubtful, repeating, missing = False, False, 0
        for name, state in self.channels.items():
            value = values.get(name)
            if value and value != state.last and not (state.repeats or state.missed or state.cause):
                state.last, state.changed = value, time  # nearly every reading
                state.changes += 1
                continue
            doubtful = doubtful or state.cause != ""
            if value is None:
                missing += 1
                state.missed += 1
                is_new = not (state.changes or state.repeats)
                if state.missed > (_LONGEST_PAUSE if is_new else 2 * state.most_missed):
                    causes[name] = "failed"
            elif value == 0 != state.last and self._is_false_zero(name, values, sensors):
                causes[name] = "zeroed"
            else:
                state.take(value, time)
                repeating = repeating or state.repeats >= _ALL_FROZEN
        if len(self.channels) - missing < len(values):
            for name, value in values.items():
                self.channels.setdefault(name, ChannelState(value, time))
        self.all_frozen = False
        if repeating or self.all_zero or self.rests_at_zero:
            self._follow_zeros(values)
        if repeating:
            causes = dict.fromkeys(self._frozen(values, sensors, causes), "frozen") | causes
        if not causes and not doubtful:
            return False

        for name, state in self.channels.items():
            state.blind = name in causes
            if state.blind:
                state.cause = causes[name]
                state.doubt = _CONFIRMING if state.cause == "frozen" else min(state.doubt + 1, _CONFIRMING)
                if state.cause != "saturated" and not self.all_frozen:
                    values.pop(name, None)
            elif state.doubt:
                state.doubt -= 1
                state.cause = state.cause if state.doubt else ""
        return True

    def take_health(self, sensor_failed: bool | None) -> None:
        """Take the node's own word on whether a sensor failed in this reading, if it gave one."""
        if sensor_failed is not None:
            self.failing = min(self.failing + 1, _CONFIRMING) if sensor_failed else max(self.failing - 1, 0)

    def _follow_zeros(self, values: dict[str, float]) -> None:
        """A long run of zeros in every fault gas may be a failure, even while the carbon oxides read on."""
        gases = [self.channels[gas] for gas in GASES if gas in values]
        above_zero = sum(state.last != 0 for state in gases)
        if above_zero >= _MOST_GASES:
            self.rests_at_zero = False
        elif above_zero and self.all_zero:
            self.rests_at_zero = True
        self.all_zero = (
            len(gases) >= _MOST_GASES
            and not (above_zero or self.rests_at_zero)
            and all(state.repeats >= _ONE_FROZEN for state in gases)
        )

    def _fell_alone(self, name: str, values: dict[str, float], sensors: dict[str, Sensor]) -> bool:
        """Whether a gas that now reads zero was clearly there, while most others have not fallen."""
        clear = {
            gas: sensor.level
            for gas, sensor in sensors.items()
            if sensor.level > max(channel(gas).accuracy, 4 * sensor.noise(sensor.level))
        }
        last, accuracy = self.channels[name].last, channel(name).accuracy
        # The level lags behind a burst, so the last three readings may show it instead.
        lately = min(sensors[name].recent[-3:]) if name in sensors else last
        was_clear = lately > 2 * accuracy or (name in clear and last > accuracy)
        fell = [values[gas] < level / 2 for gas, level in clear.items() if values.get(gas)]
        return name in _ALL_GASES and was_clear and (not any(fell) or 2 * sum(fell) < len(fell))

    def _frozen(
        self, values: dict[str, float], sensors: dict[str, Sensor], skip: dict[str, str]
    ) -> list[str]:
        """A coarse or slowly refreshed sensor repeats itself, and is frozen only well beyond its habit.

        A gas that rests near its detection limit is healthy, and so is a steady load.
        """
        main = {name: self.channels[name] for name in values if name in _ALL_GASES or name in sensors}
        main = {name: state for name, state in main.items() if name not in skip}
        clear = {name for name, value in values.items() if abs(value) > channel(name).accuracy}
        habit = min((state.most_repeats for state in main.values()), default=0)
        if all(state.repeats >= max(_ALL_FROZEN, 4 * habit) for state in main.values()) and (
            clear & main.keys() or sum(state.last != 0 for state in main.values()) >= 3
        ):
            self.all_frozen = True
            return list(main)

        def is_frozen(name: str, state: ChannelState) -> bool:
            if self.all_zero and name in GASES:
                return True
            if state.changes >= 2 * _ONE_FROZEN and state.most_repeats <= 3:  # it used to be lively
                return state.last != 0
            if name not in clear or not (name in main or channel(name).unit == "ppm"):
                return False
            if all(values[other] % 1 == 0 for other in (main if name in main else [name])):
                return abs(state.last) >= _COARSE_STEADY and state.repeats >= _COARSE_FROZEN
            return True

        return [
            name
            for name, state in self.channels.items()
            if name in values
            and state.repeats >= max(_ONE_FROZEN, 4 * state.most_repeats)
            and is_frozen(name, state)
        ]

    def symptoms(self, known: dict[str, Symptom], time: float) -> dict[str, Symptom | None]:
        """For each cause, the symptom that is open now. `known` has those that were, by the same keys."""
        found: dict[str, Symptom | None] = {}
        for cause, reason in CAUSES.items():
            before = known[cause].channels if cause in known else ()
            states = {
                name: state
                for name, state in self.channels.items()
                if state.cause == cause and (state.doubt == _CONFIRMING or name in before)
            }
            if not states or tuple(states) == before:
                found[cause] = known[cause] if states else None
                continue
            labels = ", ".join(channel(name).label for name in states)
            changed = max(state.changed for state in states.values())
            since = date_text(changed if cause == "frozen" else time)
            text = reason.format(labels, since)
            found[cause] = Symptom("stuck" if cause == "frozen" else "blind", tuple(states), time, text)
        if found["failed"] is None:
            is_told = any(symptom and symptom.kind == "blind" for symptom in found.values())
            found["failed"] = self._failing_sensor(known.get("failed"), is_told, time)
        return found

    def _failing_sensor(self, known: Symptom | None, is_told: bool, time: float) -> Symptom | None:
        """A sensor that never gave a value has no channel to name. It shares the key of the failed channels,
        so that a node has one alarm for both. `is_told` says that another channel is blind already."""
        if known and not known.channels:
            return known if self.failing else None
        if self.failing < _CONFIRMING or is_told:
            return None
        return Symptom(
            "blind", (), time, f"A sensor keeps failing, as the node reported on {date_text(time)}."
        )
