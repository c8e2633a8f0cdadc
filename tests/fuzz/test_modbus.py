"""The Modbus driver on a line that says anything: it invents no value, and the next reading is right.

An input is the device's answers to successive requests, joined by a marker. SEAL stands for the right CRC
of the answer so far, which lets a mutation get past the check.
"""

import math
import re
import struct
import sys
from array import array
from types import SimpleNamespace
from unittest.mock import patch

from pymodbus.framer import FramerRTU

from evinet.boards.settings import Settings
from evinode.sensors import modbus, modbus_rtu
from tests.fuzz.harness import Target

MARKER, SEAL = b"<next>", b"<crc>"
LAYOUTS = {"h2": ">f", "ch4": ">h", "c2h2": ">I"}  # at addresses 0, 10 and 20
REGISTERS = {"h2": 0, "ch4": {"address": 10, "type": "int16"}, "c2h2": {"address": 20, "type": "uint32"}}
DEVICE = {"type": "modbus", "tx": 25, "rx": 26, "unit": 9, "registers": REGISTERS, "timeout_ms": 300}
[ENTRY] = Settings(sensors=[DEVICE]).entries(list(LAYOUTS))


class NotMeasuredError(Exception):
    """The driver rightly refused an answer."""


def sealed(answer):
    done, *rest = answer.split(SEAL)
    for part in rest[:4]:
        done += struct.pack(">H", FramerRTU.compute_CRC(done)) + part
    return done


def reply(layout, value):
    return bytes([9, 3, struct.calcsize(layout)]) + struct.pack(layout, value) + SEAL


def values_in(answers, layout):
    """Every value that a whole frame with a right CRC holds, by pymodbus's CRC."""
    size = struct.calcsize(layout)
    pattern = b"(?s)(?=(\\x09\\x03\\x%02x.{%d}))" % (size, size + 2)
    frames = [frame for answer in answers for frame in re.findall(pattern, answer)]
    return [struct.unpack(layout, frame[3:-2])[0] for frame in frames if sealed(frame[:-2] + SEAL) == frame]


class Uart:
    """Hands out each answer in pieces of `piece` bytes. `heard` has the answers for each value."""

    def __init__(self, answers, piece):
        self.answers, self.piece, self.pending, self.heard = answers, piece, b"", {0: [], 1: [], 2: []}

    def write(self, request):
        address, count = struct.unpack(">HH", request[2:6])
        self.pending = sealed(self.answers(address, count))
        self.heard[address // 10].append(self.pending)

    def any(self):
        return min(len(self.pending), self.piece)

    def read(self, count):
        data, self.pending = self.pending[:count], self.pending[count:]
        return data

    def flush(self):
        pass


async def no_wait(_):
    pass


def read(sensor, uart):
    values = array("f", [0, 0, 0])
    with patch.multiple(modbus_rtu, _uart=uart, asyncio=SimpleNamespace(sleep=no_wait)):
        assert list(sensor.read(values).__await__()) == []
    return list(values)


def sound_device(address, count):
    layout = list(LAYOUTS.values())[address // 10]
    return reply(layout, address + 1) if 2 * count == struct.calcsize(layout) else b"\x09\x83\x02" + SEAL


def check(data):
    with patch.object(modbus_rtu.Line, "_unanswered", {}):  # as after a restart
        check_two_readings(data)


def check_two_readings(data):
    sensor = modbus.Sensor(ENTRY, list(LAYOUTS))
    answers = iter(data[:2000].split(MARKER))
    uart = Uart(lambda *_: next(answers, b""), 1 + len(data) % 40)
    values = read(sensor, uart)
    for slot, (value, layout) in enumerate(zip(values, LAYOUTS.values(), strict=True)):
        assert math.isnan(value) or (0 <= value <= 1e6 and value in values_in(uart.heard[slot], layout))
    assert sensor.errors == sum(map(math.isnan, values))
    # A stray exception in the driver would be counted as a failed read, and so go unseen.
    assert not sensor.problem or re.search("reply|Modbus exception|no data|not a valid value", sensor.problem)
    assert read(sensor, Uart(sound_device, 64)) == [1, 11, 21]
    if sensor.errors:
        raise NotMeasuredError


def seeds():
    answers = [reply(">f", 12.5), reply(">h", 300), reply(">I", 70000)]
    noisy = [b"\0\x09" + sealed(answer) + b"\xff" for answer in answers]
    return [MARKER.join(answers), MARKER.join(noisy)]


WORDS = (
    MARKER,
    SEAL,
    b"\x09\x83\x02" + SEAL + MARKER,
    b"\x09\x03\x06" + bytes(6) + SEAL + MARKER,
    b"\x7f\xc0",
)
TARGET = Target(check, seeds, allowed=(NotMeasuredError,), words=WORDS)
MACHINE = {"machine": SimpleNamespace(UART=None, Pin=None)}


def test_no_answer_becomes_a_value_unless_it_is_whole():
    with patch.dict(sys.modules, MACHINE):
        tried, accepted = TARGET.run(3000)
    assert 0 < accepted < tried


if __name__ == "__main__":
    sys.modules.update(MACHINE)
    TARGET.main()
