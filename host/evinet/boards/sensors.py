"""Sensors as users describe them, checked against each other and the chip, and made a node's entries."""

import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Discriminator, Field, JsonValue, Tag, model_validator

from evinet.boards import profiles
from evinet.boards.chips import Chip, Use
from evinet.boards.modbus import Modbus
from evinet.boards.sections import Entry, Names, Pair, Pin, SensorSection, channel_name, channel_names
from evinet.channels import channel
from evinet.errors import EvinetError
from evinode import wire
from evinode.sensors.analog import interpolate

_HEALTHY_PPM = {"h2": 12.0, "ch4": 6.0, "c2h6": 5.0, "c2h4": 2.0, "c2h2": 0.0}


class _Analog(SensorSection):
    unit: ClassVar[str]  # of the signal
    remedy: ClassVar[str]  # the key that brings the signal into the converter's range

    measures: str = Field(description="The channel.")
    pin: Pin = Field(description="The analog pin's GPIO number.")
    calibration: list[Pair] = Field(
        min_length=2, max_length=16, description="Points of [signal, value], joined by straight lines."
    )
    fail_below: float = Field(description="A signal at or under this is a failure.")
    fail_above: float = Field(description="A signal at or over this is a failure.")
    top: float | None = Field(
        default=None,
        description="From here up it is saturated. By default, the value at 20 mA or the highest point.",
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        signals = [signal for signal, _ in self.calibration]
        if any(first >= second for first, second in pairwise(signals)):
            raise ValueError(
                f"the signals in calibration must rise, as in [[signal in {self.unit}, value], ...]"
            )
        if not self.fail_below < self.fail_above:
            raise ValueError("fail_below must be under fail_above")
        if signals[0] >= self.fail_above or signals[-1] <= self.fail_below:
            raise ValueError(f"calibration lies outside the failure limits; its signals are in {self.unit}")
        if len({value for _, value in self.calibration}) == 1:
            raise ValueError("calibration gives the same value for every signal")
        return self

    def millivolts(self, signal: float) -> float:
        raise NotImplementedError

    def usual_top(self) -> float:
        return max(value for _, value in self.calibration)

    def pins(self) -> dict[str, tuple[int, Use]]:
        return {"pin": (self.pin, Use.ANALOG)}

    @property
    def fail_mv(self) -> list[float]:
        return [self.millivolts(self.fail_below), self.millivolts(self.fail_above)]

    def check(self, chip: Chip) -> None:
        super().check(chip)
        limits = self.fail_mv
        # The converter sticks at the ends of its range, so a limit out there would never be reached.
        low, high = max(chip.adc_mv[0], 50), chip.adc_mv[1]
        if limits[0] < low or limits[1] > high:
            raise EvinetError(
                f"the failure limits put {limits[0]:.0f} to {limits[1]:.0f} mV on the pin, and the "
                f"{chip.title} measures {low} to {high} mV; change {self.remedy} or the limits"
            )

    def entry(self, features: Sequence[str]) -> Entry:
        name = channel_name(self.measures, features)
        return {
            "driver": "analog",
            "measures": [name],
            "pin": self.pin,
            "fail_mv": self.fail_mv,
            "points": [[self.millivolts(signal), value] for signal, value in self.calibration],
            "floor": 0 if channel(name).low == 0 else None,
            "top": self.usual_top() if self.top is None else self.top,
        }


class Current(_Analog):
    """A 4-20 mA loop across a shunt resistor. The failure limits are those of NAMUR NE43."""

    unit = "mA"
    remedy = "shunt_ohms (100 suits every chip)"

    type: Literal["current"]
    shunt_ohms: float = Field(gt=0, description="The resistor across which the pin measures.")
    fail_below: float = Field(default=3.6, description="This many mA or fewer is a failure.")
    fail_above: float = Field(default=21.0, description="This many mA or more is a failure.")

    def millivolts(self, signal: float) -> float:
        return round(signal * self.shunt_ohms, 3)

    def usual_top(self) -> float:
        """A loop's range is 4 to 20 mA, even where the calibration's points cover only a part of it."""
        points = [list(point) for point in self.calibration]
        return max(interpolate(points, 4), interpolate(points, 20))


class Voltage(_Analog):
    """A voltage behind a divider. No standard gives its failure limits, so the user does."""

    unit = "V"
    remedy = "divider"

    type: Literal["voltage"]
    divider: float = Field(
        1, ge=1, description="(R1 + R2) / R2. Signals and limits are in volts, before the divider."
    )

    def millivolts(self, signal: float) -> float:
        return round(signal * 1000 / self.divider, 3)


class Demo(SensorSection):
    type: Literal["demo"]
    values: dict[str, float] | None = Field(
        None, min_length=1, description="By channel. By default, those of a healthy transformer."
    )
    noise: float = Field(0.05, ge=0, le=1, description="How far the values vary, as a share.")

    def entry(self, features: Sequence[str]) -> Entry:
        given = self.values or {name: _HEALTHY_PPM.get(name, 1.0) for name in features}
        names = channel_names(given, features)
        values = dict(zip(names, given.values(), strict=True))
        return {"driver": "demo", "measures": names, "values": values, "noise": self.noise}


class Custom(SensorSection):
    """The user's own driver, which is compiled and copied beside the built-in ones."""

    type: Literal["custom"]
    file: Path = Field(description="A MicroPython file with a class `Sensor`.")
    measures: Names = Field(description="The channels.")
    options: dict[str, JsonValue] = Field({}, description="Given to the driver as `self.entry`.")

    @property
    def module(self) -> str:
        return "user_" + re.sub(r"[^a-z0-9]", "_", self.file.stem.lower())

    def entry(self, features: Sequence[str]) -> Entry:
        return self.options | {"driver": self.module, "measures": channel_names(self.measures, features)}


TYPES: dict[str, type[SensorSection]] = {
    **dict.fromkeys(["modbus", *profiles.BUILT_IN], Modbus),
    "current": Current,
    "voltage": Voltage,
    "demo": Demo,
    "custom": Custom,
}


def _class_name(table: Any) -> str | None:
    written = table.get("type") if isinstance(table, dict) else getattr(table, "type", None)
    return TYPES[written].__name__ if isinstance(written, str) and written in TYPES else None


Sensor = Annotated[
    Annotated[Modbus, Tag("Modbus")]
    | Annotated[Current, Tag("Current")]
    | Annotated[Voltage, Tag("Voltage")]
    | Annotated[Demo, Tag("Demo")]
    | Annotated[Custom, Tag("Custom")],
    Discriminator(_class_name),
]


def parse_sensor(text: str) -> dict[str, Any]:
    """Read `TYPE key=value ...`, the option's form of a [[sensors]] table. Keys may be dotted, as in TOML."""
    try:
        sensor_type, *pairs = shlex.split(text)
        values = dict(pair.split("=", 1) for pair in pairs)
    except ValueError:
        raise EvinetError(
            f"the sensor {text!r} must be like 'opt100 tx=25 rx=26', with no space in a value"
        ) from None
    sensor: dict[str, Any] = {"type": sensor_type}
    for key, value in values.items():
        *parents, last = key.split(".")
        table = sensor
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise EvinetError(f"{key} clashes with {parent}=; write each as a key of its own, like {key}")
        if isinstance(table.get(last), dict):
            raise EvinetError(f"{key}= would replace the keys under it; write each as a key of its own")
        try:
            table[last] = tomllib.loads(f"value = {value}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            table[last] = value
    return sensor


def node_entries(
    sensors: Sequence[Sensor],
    chip: Chip | None,
    features: Sequence[str],
    *,
    on_computer: bool = False,
    other_pins: Mapping[int, str] | None = None,
) -> list[Entry]:
    """Check the sensors, alone and against each other, and return the node's `sensors` setting.

    Without a chip, whatever depends on it goes unchecked. `other_pins` says what else has which pin.
    """
    entries = []
    owners = {f"GPIO {pin}": owner for pin, owner in (other_pins or {}).items()}
    on_bus = [sensor for sensor in sensors if isinstance(sensor, Modbus) and sensor.pins()]

    def take(what: str, owner: str, advice: str) -> None:
        if what in owners:
            raise EvinetError(f"{what} is already taken by {owners[what]}; {advice}")
        owners[what] = owner

    for number, sensor in enumerate(sensors, 1):
        try:
            _check_place(sensor, on_computer)
            if isinstance(sensor, Modbus) and sensor.pins() and sensor is not on_bus[0]:
                if sensor.line() != on_bus[0].line():
                    raise EvinetError(
                        "a node has one Modbus line; give all the same pins, baud, parity and stop_bits"
                    )
            else:
                for key, (pin, _) in sensor.pins().items():
                    take(f"GPIO {pin}", f"{key} of sensor {number}", "give each wire a pin of its own")
            if chip:
                sensor.check(chip)
            entries.append(sensor.entry(features))
            for name in entries[-1]["measures"]:
                take(name, f"sensor {number}", "leave it out of one's measures, or use a second node")
        except EvinetError as error:
            raise EvinetError(f"sensor {number} ({sensor.type}): {error}") from None
    channels = node_channels(entries, features)
    if len(channels) > wire.MAX_VALUES:
        raise EvinetError(
            f"a node has at most {wire.MAX_VALUES} channels, its model's included, not {len(channels)}"
        )
    if len("\n".join(channels).encode()) > wire.MAX_CHANNEL_NAMES:
        raise EvinetError(f"the channels' names take over {wire.MAX_CHANNEL_NAMES} bytes; shorten them")
    return entries


def node_channels(entries: Sequence[Entry], features: Sequence[str]) -> list[str]:
    """A node's channels in the order of its values: the model's, then the others that it measures."""
    return list(dict.fromkeys([*features, *(name for entry in entries for name in entry["measures"])]))


def _check_place(sensor: Sensor, on_computer: bool) -> None:
    if on_computer and isinstance(sensor, Modbus) and sensor.pins():
        raise EvinetError("a computer has no pins; give address for Modbus TCP, or port for a serial port")
    if on_computer and (sensor.pins() or isinstance(sensor, Custom)):
        raise EvinetError("this type needs a board; a computer reads Modbus devices")
    if not on_computer and isinstance(sensor, Modbus) and sensor.port:
        raise EvinetError("port is a computer's; on a board give the pins tx and rx, or an address")
