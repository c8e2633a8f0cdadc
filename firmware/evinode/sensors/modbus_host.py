"""Modbus lines on a computer, where many nodes run in one event loop. No board gets this module.

Devices behind one TCP address, or on one serial port, share one connection and take turns on it. It is open
only while one of them is being read.
"""

import asyncio
import errno
import os
from contextlib import suppress
from typing import Any

import serial

from evinode import net
from evinode.sensors import modbus_rtu, modbus_tcp

Entry = dict[str, Any]

_GIVE_WAY_S = 0.05
_PARITIES = {None: serial.PARITY_NONE, 0: serial.PARITY_EVEN, 1: serial.PARITY_ODD}


class _TcpLine(modbus_tcp.Line):
    async def _connect(self, host: str, port: int) -> tuple[Any, Any]:
        # asyncio looks names up in a small pool of threads, which a few dead names would fill.
        address = await net.find_address(host, port)
        return await net.connect(address[0], port, None)


class _SerialPort:
    """A serial port with the methods of MicroPython's UART, none of which waits."""

    def __init__(self) -> None:
        self._port = serial.Serial(timeout=0, write_timeout=0, exclusive=True)
        self._settings: tuple[Any, ...] | None = None

    async def open(self, entry: Entry) -> None:
        """Devices on one port may each have a speed and a parity of their own."""
        settings = entry["port"], entry["baud"], entry["parity"], entry["stop"]
        if settings != self._settings:
            await self.release()
            await asyncio.to_thread(self._open, *settings)
            self._settings = settings

    def _open(self, name: str, baud: int, parity: int | None, stop_bits: int) -> None:
        if os.path.realpath(name).startswith("/dev/pts/"):
            parity = None  # a virtual port has no parity bit, and Linux refuses to set one
        port = self._port
        port.close()
        port.port, port.baudrate, port.parity, port.stopbits = name, baud, _PARITIES[parity], stop_bits
        try:
            port.open()
        except Exception as error:  # pyserial also lets ValueError and termios.error through
            causes = {
                errno.ENOENT: "there is no such port",
                errno.EACCES: "no permission; add this user to the port's group",
                errno.EAGAIN: "another program has it",
                errno.EBUSY: "another program has it",
            }
            raise OSError(f"cannot open {name}: {causes.get(getattr(error, 'errno', 0), error)}") from None

    async def release(self) -> None:
        self._settings = None
        if self._port.is_open:
            with suppress(OSError):
                await asyncio.to_thread(self._port.close)

    def any(self) -> int:
        return self._port.in_waiting

    def read(self, count: int) -> bytes:
        return self._port.read(count)

    def write(self, frame: bytes) -> None:
        # With a full buffer pyserial would spin. A port that has not sent the last request is stuck.
        if self._port.out_waiting:
            raise OSError(f"{self._port.port} does not send; check the adapter")
        self._port.write(frame)

    def flush(self) -> None:
        """The adapter turns the line round by itself, so there is nothing to wait for."""


class _RtuLine(modbus_rtu.Line):
    def __init__(self, port: _SerialPort) -> None:
        self._unanswered = {}  # a computer has many buses
        self._port = port

    async def _open(self, entry: Entry) -> _SerialPort:
        await self._port.open(entry)
        return self._port


class _Shared:
    """What the devices on one address or port have in common."""

    def __init__(self, connection: _TcpLine | _SerialPort) -> None:
        self.connection = connection
        self.turn = asyncio.Lock()
        self.readers = 0  # devices in the middle of a reading
        self._units: dict[int, _RtuLine] = {}

    def line(self, unit: int) -> modbus_tcp.Line | modbus_rtu.Line:
        if isinstance(self.connection, _TcpLine):
            return self.connection
        if unit not in self._units:
            self._units[unit] = _RtuLine(self.connection)
        return self._units[unit]


_shared: dict[object, _Shared] = {}


def _shared_by(entry: Entry) -> _Shared:
    over_tcp = "host" in entry
    key = (entry["host"], entry["tcp_port"]) if over_tcp else os.path.realpath(entry["port"])
    if key not in _shared:
        _shared[key] = _Shared(_TcpLine() if over_tcp else _SerialPort())
    return _shared[key]


class Line:
    """One device's place on a shared line.

    A device keeps its turn for as long as it answers. One that does not goes after all the others, so it
    can hold them up only for the one request that it has already made.
    """

    _shared: _Shared | None = None  # during a reading
    _has_turn = False
    _answered = True

    async def ask(self, entry: Entry, first: int, count: int) -> bytes:
        if not self._shared:
            self._shared = _shared_by(entry)
            if not self._shared.readers:
                self._shared.turn = asyncio.Lock()  # a lock belongs to one event loop
            self._shared.readers += 1
        shared = self._shared
        if not self._has_turn:
            await self._wait_for_turn(shared)
        self._answered = False
        try:
            reply = await shared.line(entry["unit"]).ask(entry, first, count)
            self._answered = not (reply[0] & 0x80 and reply[1] in (10, 11))  # a gateway that heard nothing
            return reply
        except BaseException:
            # It may have been cancelled in mid-reply, or the adapter unplugged: so the next starts afresh.
            await shared.connection.release()
            raise
        finally:
            if not self._answered or entry.get("pause_ms"):
                self._end_turn(shared)

    async def release(self) -> None:
        shared, self._shared = self._shared, None
        if not shared:
            return
        try:
            if shared.readers == 1:
                if not self._has_turn:  # free, for there is no other reader
                    self._has_turn = await shared.turn.acquire()
                await shared.connection.release()
        finally:
            shared.readers -= 1
            self._end_turn(shared)

    async def _wait_for_turn(self, shared: _Shared) -> None:
        if not self._answered:
            await asyncio.sleep(_GIVE_WAY_S)
            while shared.turn.locked():
                await asyncio.sleep(_GIVE_WAY_S)
        self._has_turn = await shared.turn.acquire()

    def _end_turn(self, shared: _Shared) -> None:
        if self._has_turn:
            self._has_turn = False
            shared.turn.release()
