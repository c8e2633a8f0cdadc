"""A small MQTT 3.1.1 client: clean sessions, publishes at QoS 1, subscribes at QoS 0.

Every request has a deadline. Any failure raises OSError, after which the client must be closed.
"""

import asyncio
import struct

from . import net

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

KEEPALIVE_S = 90
_REFUSALS = ("protocol", "client id", "unavailable", "wrong user or password", "not authorised")


class Parser:
    """Cuts a byte stream into packets. One longer than `limit` is skipped without being stored."""

    def __init__(self, limit: int, on_packet: "Callable[[int, bytes], None]") -> None:
        self._limit = limit
        self._on_packet = on_packet
        self.reset()

    def reset(self) -> None:
        self._kind = -1  # the packet's first byte
        self._shift = self._size = self._got = 0  # _shift is -1 once the size is known
        self._body = b""

    def feed(self, data: bytes) -> None:
        at = 0
        while at < len(data):
            take = 1
            if self._kind < 0:
                self._kind = data[at]
            elif self._shift >= 0:
                if self._shift > 21:
                    raise OSError("the peer does not speak MQTT")
                self._size |= (data[at] & 127) << self._shift
                self._shift = self._shift + 7 if data[at] & 128 else -1
            else:
                take = min(len(data) - at, self._size - self._got)
                if self._size <= self._limit:
                    self._body += data[at : at + take]
                self._got += take
            at += take
            if self._shift < 0 and self._got == self._size:
                kind, size, body = self._kind, self._size, self._body
                self.reset()
                if size <= self._limit:
                    self._on_packet(kind, body)


def decode_publish(kind: int, body: bytes) -> "tuple[str, bytes]":
    """Return (topic, payload)."""
    end = 2 + int.from_bytes(body[:2], "big")
    start = end + (2 if kind & 6 else 0)  # QoS 1 and 2 add a packet id
    try:
        if start <= len(body):
            return body[2:end].decode(), body[start:]
    except UnicodeError:
        pass
    raise OSError("malformed MQTT message")


def _text(text: str) -> bytes:
    data = text.encode()
    return struct.pack(">H", len(data)) + data


def _packet(kind: int, head: bytes, following: int = 0) -> bytes:
    size, start = len(head) + following, [kind]
    while size > 127:
        start.append(size & 127 | 128)
        size >>= 7
    return bytes(start + [size]) + head


class Client:
    """Make one request at a time, and at least one (`ping` will do) every KEEPALIVE_S.

    `on_message(topic, payload)` is called for packets of up to `limit` bytes; `on_lost()` when reading fails.
    """

    def __init__(
        self,
        on_message: "Callable[[str, bytes], None]",
        on_lost: "Callable[[], None]" = lambda: None,
        limit: int = 1280,
        timeout_s: float = 20,
    ) -> None:
        self.packet_id = 0
        self._on_message = on_message
        self._on_lost = on_lost
        self._timeout_s = timeout_s
        self._parser = Parser(limit, self._dispatch)
        self._answered = asyncio.Event()
        self._expected = self._answer = b""  # how the awaited packet starts, and the whole of it
        self._writer: "Any" = None
        self._reading: "Any" = None
        self._error: "Exception | None" = OSError("not connected")

    async def connect(
        self,
        host: str,
        port: int,
        client_id: str,
        username: "str | None" = None,
        password: "str | None" = None,
        tls: "Any" = None,
    ) -> None:
        """`tls` comes from net.tls_context."""
        reader, self._writer = await self._in_time(net.connect(host, port, tls))
        self._error = None
        self._parser.reset()
        flags, names = 2, _text(client_id)
        if username:
            flags, names = 0x82, names + _text(username)
            if password:
                flags, names = 0xC2, names + _text(password)
        head = _text("MQTT") + struct.pack(">BBH", 4, flags, KEEPALIVE_S)
        code = (await self._in_time(self._request(_packet(0x10, head + names), b"\x20", b"", reader)))[-1]
        if code:
            raise OSError("the broker refused: %s" % (_REFUSALS[code - 1] if code <= 5 else code))

    async def subscribe(self, topic: str) -> None:
        packet_id = self._next_id()
        packet = _packet(0x82, packet_id + _text(topic) + b"\0")
        if (await self._in_time(self._request(packet, b"\x90" + packet_id)))[-1] > 2:
            raise OSError("the broker refused the subscription to " + topic)

    async def publish(self, topic: str, payload: "bytes | memoryview") -> None:
        """The broker's answer shows that the link is alive, and nothing about the message's fate."""
        packet_id = self._next_id()
        packet = _packet(0x32, _text(topic) + packet_id, len(payload))
        await self._in_time(self._request(packet, b"\x40" + packet_id, payload))

    def post(self, topic: str, payload: bytes) -> None:
        """Publish at QoS 0, which is no request and so need not wait its turn. For computers."""
        self.check()
        self._writer.write(_packet(0x30, _text(topic) + payload))

    async def ping(self) -> None:
        await self._in_time(self._request(b"\xc0\0", b"\xd0"))

    def check(self) -> None:
        """Raise whatever ended the connection, if it has ended."""
        if self._error:
            raise self._error

    async def close(self) -> None:
        """Drop the connection. The client can then connect again."""
        reading, writer = self._reading, self._writer
        self._reading = self._writer = None
        self._error = OSError("not connected")
        if reading:
            reading.cancel()
            await asyncio.sleep(0)
        if writer:
            await net.abort(writer)

    def _next_id(self) -> bytes:
        self.packet_id = self.packet_id % 65535 + 1
        return struct.pack(">H", self.packet_id)

    async def _in_time(self, work: "Any") -> "Any":
        try:
            return await asyncio.wait_for(work, self._timeout_s)
        except asyncio.TimeoutError:
            raise OSError("no answer from the broker in %s s" % self._timeout_s) from None
        except ValueError as error:  # how MicroPython reports a certificate that it does not trust
            raise OSError(str(error).strip()) from None

    async def _request(
        self, packet: bytes, expected: bytes, payload: "Any" = b"", reader: "Any" = None
    ) -> bytes:
        self.check()
        self._expected = expected
        self._answered.clear()
        self._writer.write(packet)
        if payload:  # by itself, to save a copy
            self._writer.write(payload)
        await self._writer.drain()
        if reader:  # not before: reads and writes would both drive the TLS handshake
            self._reading = asyncio.create_task(self._read(reader))
        await self._answered.wait()
        if self._expected:
            self.check()
        return self._answer

    def _dispatch(self, kind: int, body: bytes) -> None:
        if kind >> 4 == 3:
            self._on_message(*decode_publish(kind, body))
        elif self._expected and (bytes((kind,)) + body).startswith(self._expected):
            self._expected, self._answer = b"", bytes((kind,)) + body
            self._answered.set()

    async def _read(self, reader: "Any") -> None:
        """A silent peer fails the next request's deadline, so the read needs none of its own."""
        try:
            while True:
                data = await reader.read(256)
                if not data:
                    raise OSError("the broker closed the connection")
                self._parser.feed(data)
        except Exception as error:
            self._error = error
            self._answered.set()
            self._on_lost()
