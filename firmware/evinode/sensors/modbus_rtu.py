"""Modbus RTU on RS-485. The entry has "baud", "parity" (null, 0 for even, 1 for odd) and "stop".

On a board it also has the pins "tx", "rx" and "de". On a computer it has "port": see modbus_host.
"""

import asyncio
import struct

from evinode import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_UART = const(1)  # on every chip, the one that neither the REPL nor the low-power core owns
_POLL_MS = const(10)
_MAX_IGNORED = const(3)

_uart: "Any" = None


def crc16(data: bytes) -> int:
    """CRC-16/MODBUS. A frame followed by its CRC, low byte first, gives 0."""
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ 0xA001 if crc & 1 else crc >> 1
    return crc


def request(unit: int, function: int, first: int, count: int) -> bytes:
    # unit u8 | function u8 | first register u16 | registers u16 | CRC u16 (low byte first)
    body = struct.pack(">BBHH", unit, function, first, count)
    return body + struct.pack("<H", crc16(body))


def find_reply(heard: bytes, unit: int, function: int, count: int) -> "bytes | None":
    """The reply in `heard` without its unit and CRC, past any noise or echo; None until one is whole."""
    # unit u8 | function u8 | bytes u8 | registers | CRC     or     unit u8 | function + 0x80 | code u8 | CRC
    for start in range(len(heard) - 4):
        if heard[start] != unit:
            continue
        if heard[start + 1] == function and heard[start + 2] == 2 * count:
            end = start + 5 + 2 * count
        elif heard[start + 1] == function | 0x80 and heard[start + 2]:
            end = start + 5
        else:
            continue
        if end <= len(heard) and crc16(heard[start:end]) == 0:
            return heard[start + 1 : end - 2]
    return None


class Line:
    """A reply does not say which registers it holds, so a late one could pass for the next gas.

    But a device answers in order. So before a request that a late reply would fit, this makes one of another
    length: once that is answered, nothing older is on its way.
    """

    _driver_enable: "Any" = None
    _ignored = 0  # such requests in a row that got no answer
    # For each unit, the first register of each request that may yet be answered, by the request's length.
    # A board has one bus, so its drivers share this.
    _unanswered: "dict[int, dict[int, int]]" = {}

    async def ask(self, entry: "dict[str, Any]", first: int, count: int) -> bytes:
        unanswered = self._unanswered.setdefault(entry["unit"], {})
        if unanswered.get(count, first) != first:
            other_count = 1
            while other_count in unanswered:
                other_count += 1
            try:
                await self._exchange(entry, first, other_count)
            except OSError:
                # A device may ignore a request for half a value, and must not be lost for good.
                self._ignored += 1
                if self._ignored < _MAX_IGNORED:
                    raise
            self._ignored = 0
            unanswered.clear()
        repeated = count in unanswered
        unanswered[count] = first
        reply = await self._exchange(entry, first, count)
        # A refusal fits any request, and after a repeated request its second reply may be still to come.
        if not repeated and (len(unanswered) == 1 or not reply[0] & 0x80):
            unanswered.clear()
        return reply

    async def release(self) -> None:
        """A board's UART stays open."""

    async def _open(self, entry: "dict[str, Any]") -> "Any":
        """All of a board's devices share one bus, and the host has checked that their settings agree."""
        global _uart
        from machine import UART, Pin

        if entry["de"] is not None and not self._driver_enable:
            self._driver_enable = Pin(entry["de"], Pin.OUT, value=0)
        if _uart is None:
            _uart = UART(
                _UART,
                entry["baud"],
                bits=8,
                parity=entry["parity"],
                stop=entry["stop"],
                tx=entry["tx"],
                rx=entry["rx"],
            )
        return _uart

    async def _exchange(self, entry: "dict[str, Any]", first: int, count: int) -> bytes:
        uart = await self._open(entry)
        # The line must rest for 3.5 characters of 11 bits between frames.
        await asyncio.sleep(max(0.002, 39 / entry["baud"]))
        if uart.any():
            uart.read(uart.any())
        frame = request(entry["unit"], entry["function"], first, count)
        if self._driver_enable:
            self._driver_enable.on()
        try:
            uart.write(frame)
            uart.flush()  # on the ESP32, returns once the last stop bit is out
        finally:
            if self._driver_enable:
                self._driver_enable.off()
        heard, reply_bytes = b"", 5 + 2 * count
        # Counting polls, not time: a TLS handshake that holds the processor must not use up the wait.
        for _ in range((entry["timeout_ms"] + 11000 * reply_bytes // entry["baud"]) // _POLL_MS):
            await asyncio.sleep(_POLL_MS / 1000)
            if uart.any():
                heard = heard[-reply_bytes:] + uart.read(uart.any())
                reply = find_reply(heard, entry["unit"], entry["function"], count)
                if reply:
                    return reply
        raise OSError(
            "%s reply from unit %d; check the unit, baud, parity and wiring"
            % ("a damaged" if heard else "no", entry["unit"])
        )
