"""A Modbus device: which registers to ask for, and what they mean. The host has worked out the requests.

{"driver": "modbus", "measures": ["h2"], "unit": 240, "function": 3, "timeout_ms": 1000,
 "requests": [[0, 1], [34, 2], [201, 2]],    each is [first register, how many]
 "registers": {"h2": {"address": 34}},    also format, valid, scale, no_data and top, unless they are usual
 "status": [{"address": 0, "mask": 1, "good": 0, "meaning": "stopped"}],    also the channels that it spoils
 "low_word_first": null, "test": {"address": 201, "value": 1234567890}, "tries": 3, "pause_ms": 0}

The entry's other keys are those of its line: see modbus_tcp and modbus_rtu. A line has two methods.
`ask(entry, first, count)` returns the reply from its function code on, or raises OSError, and `release()`
ends a reading.
"""

import asyncio
import struct
import sys

from evinode.sensors import Driver, Saturated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LEAST_FLOAT = 1e-9


def register_count(register: "dict[str, Any]") -> int:
    return 1 if register.get("format", "f") in "hH" else 2


class Sensor(Driver):
    _replies: "Any" = None  # for each request of this reading: its registers, or a str that says why not
    _answering = True  # in the latest reading

    def start(self) -> None:
        entry = self.entry
        if "requests" not in entry:  # version 1 settings
            entry["requests"] = [
                (each["address"], register_count(each)) for each in entry["registers"].values()
            ]
        name = "modbus_tcp" if "host" in entry else "modbus_rtu"
        if sys.implementation.name != "micropython" and "tx" not in entry:
            name = "modbus_host"
        self._line = __import__("evinode.sensors." + name, None, None, ["Line"]).Line()

    async def read(self, values: "Any") -> None:
        self._replies = None
        await super().read(values)

    async def measure(self, channel: str) -> float:
        if self._replies is None:
            await self._fetch()
        for status in self.entry.get("status", ()):
            if channel in status.get("channels", (channel,)):
                bits = struct.unpack(">H", self.raw(status["address"], 1))[0] & status["mask"]
                if bits != status["good"]:
                    raise ValueError("the device reports: " + status["meaning"])
        register = self.entry["registers"][channel]
        data = self.raw(register["address"], register_count(register))
        if len(data) == 4 and self.low_word_first():
            data = data[2:] + data[:2]
        number = struct.unpack(">" + register.get("format", "f"), data)[0]
        if number != number or number == register.get("no_data"):
            raise ValueError("the device has no data")
        value = number * register.get("scale", 1)
        low, high = register.get("valid", (0, 1000000))
        # With its words swapped, a round number becomes a minute one, which would pass for clean oil.
        if not low <= value <= high or 0 < abs(number) < _LEAST_FLOAT:
            raise ValueError("%g is not a valid value; check the register and word_order" % value)
        if "top" in register and value >= register["top"]:
            raise Saturated(value)
        return value

    def raw(self, address: int, count: int) -> bytes:
        """The registers as the latest reading got them. Raises OSError if it did not."""
        for (first, length), reply in zip(self.entry["requests"], self._replies):
            if first <= address <= first + length - count:
                if isinstance(reply, str):
                    raise OSError(reply)
                return reply[2 * (address - first) : 2 * (address - first + count)]
        raise OSError("not asked for")

    def low_word_first(self) -> bool:
        """As the test register shows it. The settings decide only where there is none to read."""
        given, test = self.entry["low_word_first"], self.entry.get("test")
        if not test:
            return given
        try:
            data = self.raw(test["address"], 2)
        except OSError:
            if given is None:
                raise
            return given
        expected = struct.pack(">I", test["value"])
        if data not in (expected, expected[2:] + expected[:2]):
            raise ValueError("test register %d is wrong; check the unit and the profile" % test["address"])
        return data != expected

    async def _fetch(self) -> None:
        """Make every request. A device that stops answering is not asked for the rest."""
        replies: "list[bytes | str]" = []
        try:
            for first, count in self.entry["requests"]:
                replies.append(await self._ask(first, count))
        except OSError as error:
            self._answering = False
            replies += [str(error)] * (len(self.entry["requests"]) - len(replies))
        finally:
            await self._line.release()
        self._replies = replies

    async def _ask(self, first: int, count: int) -> "bytes | str":
        entry = self.entry
        # A dead device is asked once in each reading, so that it takes little from others on its line.
        tries = entry.get("tries", 3)
        for left in range(tries - 1 if self._answering else 0, -1, -1):
            if entry.get("pause_ms"):
                await asyncio.sleep(entry["pause_ms"] / 1000)
            try:
                reply = await self._line.ask(entry, first, count)
                code = reply[1] if reply[0] & 0x80 else 0
                if code in (10, 11):  # how a gateway says that it heard nothing
                    raise OSError("the gateway gets no reply from unit %d; check the unit" % entry["unit"])
            except OSError:
                if not left:
                    raise
                continue
            self._answering = True
            if not code:
                return reply[2:]
            if code < 4:  # 1 to 3 blame the request, so it would be refused again; the rest may pass
                break
        return "unit %d refuses registers %d to %d (Modbus exception %d); check the unit and the map" % (
            entry["unit"],
            first,
            first + count - 1,
            code,
        )
