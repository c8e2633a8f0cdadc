"""Sensor drivers. Each is a module of this package with a class `Sensor`; only those in use are imported."""

from math import isfinite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

NOT_MEASURED = float("nan")
FLOAT32_MAX = 3.4e38


class Saturated(Exception):
    """Raise `Saturated(top)` at or beyond the top of a sensor's range: the true value is at least `top`."""


class Driver:
    """What every driver shares: a failed read becomes "not measured", and is counted and explained.

    A driver defines `measure`, and `start` if it has hardware to set up. `entry` is its part of the settings,
    and `channels` are all the node's channels, in the order of its values.
    """

    made_up = False  # true for a driver that measures nothing real

    def __init__(self, entry: "dict[str, Any]", channels: "Sequence[str]") -> None:
        self.entry = entry
        self.errors = 0  # values lost since the node started
        self.problem: "str | None" = None  # why the latest read lost a value
        self.saturated = 0  # from the latest read: a bit for each saturated slot of the values
        self._started = False
        for name in entry["measures"]:
            if name not in channels:
                raise ValueError("the node has no channel " + name)
        self._slots = [channels.index(name) for name in entry["measures"]]

    def start(self) -> None:
        """Set up the hardware. Called before the first measurement, and again for as long as it raises."""

    async def measure(self, channel: str) -> float:
        """Return one channel's value, or raise `Saturated`, or raise an exception that says what failed."""
        raise NotImplementedError

    async def read(self, values: "Any") -> None:
        """Write this sensor's channels into `values`, NaN for each that failed, and leave the others."""
        self.problem, self.saturated = None, 0
        for slot in self._slots:
            values[slot] = NOT_MEASURED  # stands even if the read is cancelled
        first_cause, alike = None, 0
        for name, slot in zip(self.entry["measures"], self._slots):
            try:
                if not self._started:
                    self.start()
                    self._started = True
                try:
                    value, bit = await self.measure(name), 0
                except Saturated as saturated:
                    value, bit = saturated.args[0], 1 << slot
                if not isfinite(value) or abs(value) > FLOAT32_MAX:
                    raise ValueError("no data")
                values[slot] = value
                self.saturated |= bit
            except Exception as error:  # whatever a driver does wrong costs one value, not the node
                self.errors += 1
                cause = str(error) or type(error).__name__
                if not first_cause:
                    first_cause, self.problem = cause, name + ": " + cause
                alike += cause == first_cause
        if 1 < alike == len(self._slots):
            self.problem = first_cause  # the whole sensor failed, so no one channel is to blame


def build(entries: "Sequence[dict[str, Any]]", channels: "Sequence[str]") -> "list[Driver]":
    """Make a driver for each entry of the settings' `sensors`. Touches no hardware."""
    return [
        __import__("evinode.sensors." + entry["driver"], None, None, ["Sensor"]).Sensor(entry, channels)
        for entry in entries
    ]
