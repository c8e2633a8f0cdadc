"""Runs under MicroPython: builds drivers over stand-ins for `machine`, and prints each reading as JSON.

Standard input is JSON: {"entries": [...], "channels": [...], "readings": N, "uart": file descriptor,
"microvolts": [...], "hum": [hertz, microvolts] or null}.
"""

import asyncio
import json
import math
import select
import sys
import time
from array import array

job = json.loads(sys.stdin.read())
events = []


class Pin:
    OUT = 3

    def __init__(self, number, mode=None, *, value=None):
        self.number = number

    def on(self):
        events.append("on")

    def off(self):
        events.append("off")


class UART:
    def __init__(self, number, baudrate, *, bits, parity, stop, tx, rx):
        events.append([number, baudrate, bits, parity, stop, tx, rx])
        self._line = open(job["uart"], "r+b")  # noqa: SIM115
        self._poll = select.poll()
        self._poll.register(self._line, select.POLLIN)
        self._buffer = b""

    def any(self):
        while self._poll.poll(0):
            self._buffer += self._line.read(1)
        return len(self._buffer)

    def read(self, count):
        data, self._buffer = self._buffer[:count], self._buffer[count:]
        return data

    def write(self, data):
        events.append("write")
        self._line.write(data)

    def flush(self):
        events.append("flush")


class ADC:
    ATTN_11DB = 3

    def __init__(self, pin, *, atten):
        events.append([pin.number, atten])
        self._samples = 0

    def read_uv(self):
        self._samples += 1
        hertz, size = job["hum"] or (0, 0)
        hum = size * math.sin(2 * math.pi * hertz * Time.now_us / 1e6)
        return job["microvolts"][self._samples % len(job["microvolts"])] + int(hum)


class Time:
    """A clock that moves on whenever it is read, and wraps during the first reading, as a board's does."""

    now_us = 2**30 - 40_000
    ticks_ms, sleep_ms = time.ticks_ms, time.sleep_ms

    @staticmethod
    def ticks_us():
        Time.now_us += 37
        return Time.now_us % 2**30

    @staticmethod
    def ticks_diff(later, earlier):
        return (later - earlier + 2**29) % 2**30 - 2**29


class machine:
    Pin, UART, ADC = Pin, UART, ADC


async def main():
    sys.modules["machine"] = machine
    if job["microvolts"]:
        sys.modules["time"] = Time
    from evinode.sensors import build

    channels = job["channels"]
    drivers = build(job["entries"], channels)
    for _ in range(job["readings"]):
        values = array("f", [-1] * len(channels))
        for driver in drivers:
            await driver.read(values)
        reading = {
            "values": {name: v if v == v else None for name, v in zip(channels, values) if v != -1},  # noqa: B905
            "saturated": [name for i, name in enumerate(channels) if drivers[0].saturated >> i & 1],
            "errors": sum([driver.errors for driver in drivers]),
            "problem": drivers[0].problem,
            "events": events,
            "modules": sorted([name for name in sys.modules if name.startswith("evinode.sensors.")]),
        }
        print(json.dumps(reading))


asyncio.run(main())
