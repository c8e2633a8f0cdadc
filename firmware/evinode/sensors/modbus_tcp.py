"""Modbus TCP. The entry has "host" and "tcp_port".

The connection lasts for one reading, so a device that takes one at a time is free for others in between.
"""

import asyncio
import struct

from evinode import net

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Line:
    _reader: "Any" = None
    _writer: "Any" = None
    _transaction = 0
    _connected = False  # under MicroPython, a refused connection shows only at the first write

    async def ask(self, entry: "dict[str, Any]", first: int, count: int) -> bytes:
        try:
            return await asyncio.wait_for(self._exchange(entry, first, count), entry["timeout_ms"] / 1000)
        except (OSError, EOFError, ValueError, asyncio.TimeoutError) as error:
            if not self._connected:
                problem = "cannot connect to %s:%d; check the address"
            elif isinstance(error, ValueError):
                problem = "%s:%d does not answer in Modbus TCP; check the address"
            else:
                problem = "no reply from unit %d" % entry["unit"] + " at %s:%d; check the unit"
            await self.release()  # the stream may have stopped in the middle of a reply
            raise OSError(problem % (entry["host"], entry["tcp_port"])) from None

    async def release(self) -> None:
        writer, self._reader, self._writer = self._writer, None, None
        self._connected = False
        if writer:
            await net.abort(writer)

    async def _connect(self, host: str, port: int) -> "tuple[Any, Any]":
        return await net.connect(host, port, None)

    async def _exchange(self, entry: "dict[str, Any]", first: int, count: int) -> bytes:
        if not self._writer:
            self._reader, self._writer = await self._connect(entry["host"], entry["tcp_port"])
        self._transaction = (self._transaction + 1) & 0xFFFF
        function = entry["function"]
        # transaction u16 | protocol u16 (0) | bytes that follow u16 | unit u8 | function u8 | first | count
        self._writer.write(
            struct.pack(">HHHBBHH", self._transaction, 0, 6, entry["unit"], function, first, count)
        )
        await self._writer.drain()
        self._connected = True
        while True:
            transaction, protocol, length = struct.unpack(">HHH", await self._reader.readexactly(6))
            if protocol or not 3 <= length <= 254:
                raise ValueError
            # unit u8 | function u8 | bytes u8 | registers     or     unit u8 | function + 0x80 | code u8
            reply = (await self._reader.readexactly(length))[1:]
            if transaction == self._transaction:  # any other answers a request that was given up
                break
        if reply[0] == function | 0x80 and reply[1]:
            return reply
        if reply[0] != function or not reply[1] == 2 * count == len(reply) - 2:
            raise ValueError
        return reply
