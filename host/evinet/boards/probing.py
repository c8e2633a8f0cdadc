"""Reading a Modbus device once from this computer, with the driver that a node uses."""

import struct
from array import array
from contextlib import suppress
from typing import NamedTuple

from evinet.boards.sections import Entry
from evinode.sensors import Saturated, modbus


class ProbedValue(NamedTuple):
    channel: str
    value: float | None
    saturated: bool
    problem: str | None  # why there is no value
    register: int
    words: list[int] | None  # the registers as they came, if they did


class Probe(NamedTuple):
    """What one device said."""

    values: list[ProbedValue]
    status: dict[int, list[int] | None]  # the status and test registers, by address
    low_word_first: bool | None
    problem: str | None


async def probe(entry: Entry) -> Probe:
    driver = modbus.Sensor(entry, entry["measures"])
    await driver.read(array("f", [0] * len(entry["measures"])))

    def words(address: int, count: int) -> list[int] | None:
        with suppress(OSError):
            return list(struct.unpack(f">{count}H", driver.raw(address, count)))
        return None

    values = []
    for name, register in entry["registers"].items():
        value, saturated, problem = None, False, None
        try:
            value = await driver.measure(name)  # from the replies that the driver already has
        except Saturated as beyond:
            value, saturated = beyond.args[0], True
        except (OSError, ValueError) as error:
            problem = str(error)
        raw = words(register["address"], modbus.register_count(register))
        values.append(ProbedValue(name, value, saturated, problem, register["address"], raw))
    status = {each["address"]: words(each["address"], 1) for each in entry.get("status", ())}
    if test := entry.get("test"):
        status[test["address"]] = words(test["address"], 2)
    low_word_first = None
    with suppress(OSError, ValueError):
        low_word_first = driver.low_word_first()
    return Probe(values, status, low_word_first, driver.problem)


def describe_device(entry: Entry) -> str:
    where = f"at {entry['host']}:{entry['tcp_port']}" if "host" in entry else f"on {entry['port']}"
    return f"unit {entry['unit']} {where}"
