"""A Modbus device as users describe it, and the requests that read it."""

import re
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from evinet.boards import profiles
from evinet.boards.chips import Use
from evinet.boards.sections import (
    Entry,
    Lower,
    Names,
    Pair,
    Pin,
    Section,
    SensorSection,
    channel_name,
    channel_names,
)
from evinet.channels import channel
from evinet.errors import EvinetError
from evinode.sensors import FLOAT32_MAX

TCP_PORT = 502
_DRIVERS_RANGE = (0, 1_000_000)  # what the driver takes as valid unless its entry says otherwise
_FORMATS = {"float32": "f", "int32": "i", "uint32": "I", "int16": "h", "uint16": "H"}  # as `struct` has them
_MAX_REQUEST = 60  # registers. Their reply fits an ESP32's receive buffer of 256 bytes, with room for an echo
_MAX_PAUSES_S = 20  # of the 30 s that a node gives a sensor
_NOT_IN_A_PROFILE = ("type", "profile", "address", "port", "tx", "rx", "de")

Address = Annotated[int, Field(strict=True, ge=0, le=0xFFFE)]
Bit = Annotated[int, Field(strict=True, ge=0, le=15)]


class Register(Section):
    """Where one channel's value is, and how to read it."""

    address: Address = Field(
        description="From zero: a manual's 40001 is 0. A bare number stands for a table with only this key."
    )
    type: Annotated[Literal["float32", "int32", "uint32", "int16", "uint16"], Lower] = Field(
        default="float32", description="How the value is coded."
    )
    scale: float = Field(default=1, gt=0, description="Multiplies the raw value.")
    valid: Pair | None = Field(
        default=None,
        description="[least, most]. Any other value is not measured. By default, the channel's range.",
    )
    no_data: int | float | None = Field(
        default=None, description='A raw value that means "not measured". NaN always does.'
    )
    top: float | None = Field(
        default=None, description="The top of the device's range, from which a value is saturated."
    )

    @model_validator(mode="before")
    @classmethod
    def _address_alone(cls, value: object) -> object:
        return value if isinstance(value, dict | Register) else {"address": value}

    @property
    def count(self) -> int:
        return 1 if self.type.endswith("16") else 2

    def entry(self, name: str) -> Entry:
        """Leaves out the defaults, which would take a board's memory."""
        low, high = self.valid or (max(channel(name).low, -FLOAT32_MAX), min(channel(name).high, FLOAT32_MAX))
        if low >= high:
            raise EvinetError(f"valid = [{low:g}, {high:g}] must rise")
        entry: Entry = {"address": self.address}
        if self.type != "float32":
            entry["format"] = _FORMATS[self.type]
        if (low, high) != _DRIVERS_RANGE:
            entry["valid"] = [low, high]
        return entry | self.model_dump(include={"scale", "no_data", "top"}, exclude_defaults=True)


class Status(Section):
    """Bits of a register by which the device says that its values are not to be trusted."""

    address: Address = Field(description="The register, from zero.")
    bit: Annotated[
        list[Bit], BeforeValidator(lambda bit: bit if isinstance(bit, list) else [bit]), Field(min_length=1)
    ] = Field(description="One bit's number, or a list of them.")
    bad_when: Literal[0, 1] = Field(
        description="While any of the bits has this value, the channels are not measured."
    )
    meaning: str = Field(
        "a fault", pattern=r"^[^\x00-\x1f\x7f]{1,60}$", description="What the node then says is wrong."
    )
    channels: Names | None = Field(default=None, description="The channels concerned. By default, all.")

    def entry(self) -> Entry:
        mask = sum(1 << bit for bit in set(self.bit))
        return {
            "address": self.address,
            "mask": mask,
            "good": 0 if self.bad_when else mask,
            "meaning": self.meaning,
        }


class WordOrderTest(Section):
    """A register pair that always holds the same unsigned number."""

    address: Address = Field(description="The first of two registers, from zero.")
    value: int = Field(ge=0, le=0xFFFFFFFF, description="The number that they always hold.")

    @field_validator("value")
    @classmethod
    def _shows_the_order(cls, value: int) -> int:
        if value >> 16 == value & 0xFFFF:
            raise ValueError("its two words are the same, so it cannot show their order")
        return value


class Modbus(SensorSection):
    """`type` is "modbus" or a built-in profile. The table's own keys override its profile's."""

    type: str = Field(description=f"modbus, or a known monitor: {', '.join(profiles.BUILT_IN)}.")
    tx: Pin | None = Field(default=None, description="A board's pin to the RS-485 transceiver's DI.")
    rx: Pin | None = Field(default=None, description="A board's pin from its RO.")
    de: Pin | None = Field(
        default=None, description="A board's pin to its DE, unless it switches direction by itself."
    )
    address: str | None = Field(
        default=None, description="HOST or HOST:PORT, for Modbus TCP. The port is 502 unless given."
    )
    port: str | None = Field(
        None, min_length=1, description="A computer's serial port, such as /dev/ttyUSB0."
    )
    profile: Path | None = Field(
        default=None, description="A TOML file that holds these keys for one kind of device."
    )
    unit: int | None = Field(
        None,
        strict=True,
        ge=0,
        le=255,
        description="The device's number: 1 to 247 on a serial line. Over TCP it is 1 unless given.",
    )
    registers: dict[str, Register] = Field(
        min_length=1, description="Where each channel is, unless a profile says so."
    )
    measures: Names | None = Field(default=None, description="The channels to take. By default, all.")
    baud: int = Field(
        19200,
        ge=1200,
        le=921600,
        description="The serial line's speed. A board has one line, which all its devices share.",
    )
    parity: Annotated[Literal["none", "even", "odd"], Lower] = Field(
        default="even", description="Of the serial line."
    )
    stop_bits: Literal[1, 2] = Field(default=1, description="Of the serial line.")
    function: Literal[3, 4] = Field(
        default=3, description="3 reads holding registers, and 4 input registers."
    )
    word_order: Annotated[Literal["high_first", "low_first"] | None, Lower] = Field(
        default=None, description="Of 32-bit values. By default, high first."
    )
    word_order_test: WordOrderTest | None = Field(
        default=None,
        description="A constant that shows the order. `word_order` then counts only if it is unreadable.",
    )
    status: list[Status] = Field(
        [], max_length=24, description="Bits by which the device says that it cannot be trusted."
    )
    timeout_ms: int | None = Field(
        None, ge=50, le=8000, description="How long to wait for a reply: by default 1,000, or 3,000 over TCP."
    )
    tries: int = Field(
        3, ge=1, le=5, description="How often to ask. A device that did not answer last time is asked once."
    )
    pause_ms: int = Field(0, ge=0, le=5000, description="A wait before each request.")
    max_gap: int = Field(
        0, ge=0, le=_MAX_REQUEST, description="How many unused registers one request may span."
    )

    @model_validator(mode="before")
    @classmethod
    def _over_its_profile(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        if type(table.get("port")) is int:
            raise ValueError('port is a serial port; for Modbus TCP write address = "HOST:PORT"')
        source = table.get("profile", table["type"])
        if "profile" in table and table["type"] != "modbus":
            raise ValueError('profile goes with type = "modbus"')
        if source == "modbus" or not isinstance(source, str | Path):
            return table
        try:
            given = profiles.profile(source)
        except OSError as error:
            raise ValueError(f"cannot read the profile {source}: {error.strerror}") from None
        if misplaced := [key for key in _NOT_IN_A_PROFILE if key in given]:
            raise ValueError(
                f"{source} describes a kind of device, so {misplaced[0]} belongs in the settings"
            )
        if isinstance(given.get("registers"), dict) and isinstance(own := table.get("registers"), dict):
            replaced = {name.casefold() for name in own}
            kept = {name: at for name, at in given["registers"].items() if name.casefold() not in replaced}
            table = table | {"registers": kept | own}
        return given | table

    @model_validator(mode="after")
    def _on_one_line(self) -> Self:
        wired = any(pin is not None for pin in (self.tx, self.rx, self.de))
        if wired + (self.address is not None) + (self.port is not None) != 1:
            raise ValueError(
                "give one of: address (Modbus TCP), tx and rx (a board's pins), port (a serial port)"
            )
        if wired and None in (self.tx, self.rx):
            raise ValueError(f"{'tx' if self.tx is None else 'rx'} is missing")
        if self.address is None and self.unit is None:
            raise ValueError("unit is missing")
        if self.address is None and not 1 <= (self.unit or 0) <= 247:
            raise ValueError("on a serial line, unit is from 1 to 247")
        self.line()
        return self

    def pins(self) -> dict[str, tuple[int, Use]]:
        wires = {"tx": (self.tx, Use.OUTPUT), "rx": (self.rx, Use.INPUT), "de": (self.de, Use.OUTPUT)}
        return {key: (pin, use) for key, (pin, use) in wires.items() if pin is not None}

    def line(self) -> Entry:
        """How the device is reached, as the driver's entry has it."""
        if self.address is not None:
            return _tcp_line(self.address)
        where = {"port": self.port} if self.port else {"tx": self.tx, "rx": self.rx, "de": self.de}
        parity = {"none": None, "even": 0, "odd": 1}[self.parity]
        return where | {"baud": self.baud, "parity": parity, "stop": self.stop_bits}

    def entry(self, features: Sequence[str]) -> Entry:
        mapped = dict(zip(channel_names(self.registers, features), self.registers.values(), strict=True))
        _refuse_overlaps(mapped)

        def among_registers(key: str, written: Sequence[str]) -> list[str]:
            names = [channel_name(name, features) for name in written]
            if unknown := [name for name in names if name not in mapped]:
                raise EvinetError(f"{key}: {unknown[0]} has no register; there are {', '.join(mapped)}")
            return names

        registers = {
            name: mapped[name] for name in among_registers("measures", self.measures or list(mapped))
        }
        status = []
        for each in self.status:
            if each.channels is None:
                status.append(each.entry())
            elif spoilt := [name for name in among_registers("status", each.channels) if name in registers]:
                status.append(each.entry() | {"channels": spoilt})
        test = self.word_order_test
        spans = [(each.address, each.count) for each in registers.values()]
        spans += [(each["address"], 1) for each in status] + ([(test.address, 2)] if test else [])
        requests = plan_requests(spans, self.max_gap)
        if len(requests) * self.pause_ms > 1000 * _MAX_PAUSES_S:
            raise EvinetError(
                f"{len(requests)} requests with this pause_ms take over {_MAX_PAUSES_S} s; "
                "lower it, or raise max_gap so that one request reads more"
            )
        return {
            "driver": "modbus",
            "measures": list(registers),
            **self.line(),
            "unit": 1 if self.unit is None else self.unit,
            "function": self.function,
            "timeout_ms": self.timeout_ms or (3000 if self.address else 1000),
            **self.model_dump(include={"tries", "pause_ms"}, exclude_defaults=True),
            "requests": requests,
            "registers": {name: register.entry(name) for name, register in registers.items()},
            "low_word_first": None if test and not self.word_order else self.word_order == "low_first",
            **({"status": status} if status else {}),
            **({"test": test.model_dump()} if test else {}),
        }


def plan_requests(spans: Iterable[tuple[int, int]], max_gap: int) -> list[list[int]]:
    """Join (first register, count) spans into few requests, across gaps of up to `max_gap` registers."""
    requests: list[list[int]] = []
    for first, count in sorted(spans):
        if requests:
            start, length = requests[-1]
            if first <= start + length + max_gap and first + count - start <= _MAX_REQUEST:
                requests[-1] = [start, max(length, first + count - start)]
                continue
        requests.append([first, count])
    return requests


def _refuse_overlaps(registers: dict[str, Register]) -> None:
    owners: dict[int, str] = {}
    for name, register in registers.items():
        for address in range(register.address, register.address + register.count):
            if owners.setdefault(address, name) != name:
                raise EvinetError(
                    f"{owners[address]} and {name} both use register {address}; a 32-bit value takes two"
                )


def _tcp_line(address: str) -> Entry:
    parts = re.fullmatch(r"([\w-]{1,63}(?:\.[\w-]{1,63})*)(?::(\d{1,5}))?", address.strip().lower(), re.ASCII)
    try:
        if not parts or not 0 < (port := int(parts[2] or TCP_PORT)) <= 0xFFFF:
            raise ValueError
        if parts[1].replace(".", "").isdigit():
            IPv4Address(parts[1])
    except ValueError:
        raise ValueError('address must be a name or an IPv4 address, like "192.168.1.50:502"') from None
    return {"host": parts[1], "tcp_port": port}
