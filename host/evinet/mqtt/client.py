"""The host's connection to a broker, which moves messages in batches.

paho connects, logs in, subscribes, keeps the link alive and sends what needs QoS 1. It would spend several
system calls on each message, more than all the rest of a reading's way, so QoS 0 messages are cut from the
stream and joined into it here. Everything runs in the caller's thread: there is no callback whose exception
could end a loop unseen.
"""

import ipaddress
import os
import secrets
import select
import socket
import ssl
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from evinet.errors import EvinetError

Message = tuple[str, bytes]

_PUBLISH_QOS_0 = 0x30
_MAX_PACKET_BYTES = 1 << 16
_BATCH_BYTES = 1 << 19
_BATCH_S = 0.05
_KEEPALIVE_S = 20
_DEADLINE_S = 10


class BrokerError(EvinetError):
    """The broker cannot be reached, or the connection to it has ended."""


def split_address(address: str, default_port: int) -> tuple[str, int]:
    """Split HOST, HOST:PORT or [IPv6]:PORT."""
    with suppress(ValueError):
        return str(ipaddress.ip_address(address)), default_port
    with suppress(ValueError):
        parts = urlsplit("//" + address)
        if parts.hostname and parts.netloc == address and "@" not in address and not parts.hostname.isdigit():
            parts.hostname.encode("idna")
            return parts.hostname, default_port if parts.port is None else parts.port
    raise EvinetError("an address must be HOST or HOST:PORT, with a port up to 65535 and no password")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@dataclass(frozen=True)
class Endpoint:
    """Where a broker is and how to log in. `ca` is the authority's PEM file, if the system lacks it."""

    host: str
    port: int
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: bool = False
    ca: Path | None = None

    @classmethod
    def parse(
        cls, address: str, username: str | None = None, password: str | None = None, ca: Path | None = None
    ) -> Self:
        """Read HOST[:PORT], mqtt://HOST[:PORT] or mqtts://HOST[:PORT]. A `ca` implies TLS."""
        tls = address.startswith("mqtts://") or ca is not None
        bare = address.removeprefix("mqtts://").removeprefix("mqtt://").removesuffix("/")
        return cls(*split_address(bare, 8883 if tls else 1883), username, password, tls, ca)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def listen(host: str, port: int, purpose: str) -> socket.socket:
    """Open a listening socket, or say in one line why not."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise EvinetError(f"cannot listen on {Endpoint(host, port)} for {purpose}: {cause}") from None


class _Paho(Client):
    """A paho client that reads only the packets that the link leaves for it."""

    def __init__(self) -> None:
        super().__init__(CallbackAPIVersion.VERSION2, f"evinet-{secrets.token_hex(8)}")
        self.inbox = bytearray()

    def _sock_recv(self, bufsize: int) -> bytes:
        if not self.inbox:
            raise BlockingIOError
        taken = bytes(self.inbox[:bufsize])
        del self.inbox[:bufsize]
        return taken


class BrokerClient:
    """One connection, subscribed to `topics` once it is made. After a `BrokerError`, make another."""

    def __init__(self, broker: Endpoint, topics: Sequence[str] = ()) -> None:
        self.broker = broker
        self._partial = b""
        self._skip = 0
        self._early: list[Message] = []
        self._paho = _Paho()
        self._paho.connect_timeout = _DEADLINE_S
        if broker.username is not None:
            self._paho.username_pw_set(broker.username, broker.password)
        if broker.tls:
            try:
                self._paho.tls_set_context(ssl.create_default_context(cafile=broker.ca))
            except OSError as error:
                raise EvinetError(f"{broker.ca} cannot be read as a PEM certificate: {error}") from None
        try:
            self._paho.connect(broker.host, broker.port, _KEEPALIVE_S)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise BrokerError(f"cannot reach the broker at {broker}: {cause}") from None
        self._socket = cast(Any, self._paho.socket())
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._handshake(topics)
        except BaseException:
            self.close()
            raise

    def _handshake(self, topics: Sequence[str]) -> None:
        answers: list[Any] = []
        self._paho.on_connect = lambda _client, _data, _flags, code, _properties: answers.append(code)
        self._paho.on_subscribe = lambda _client, _data, _id, codes, _properties: answers.extend(codes)
        self._await(answers, f"the login of {self.broker.username or 'an anonymous client'}")
        if topics:
            answers.clear()
            self._paho.subscribe([(topic, 0) for topic in topics])
            self._await(answers, f"the subscription to {', '.join(topics)}")

    def _await(self, answers: list[Any], request: str) -> None:
        deadline = time.monotonic() + _DEADLINE_S
        try:
            while not answers:
                if time.monotonic() > deadline:
                    raise BrokerError(f"the broker at {self.broker} does not answer")
                self._early += self._receive(0.1)
        except BrokerError:
            if not answers:
                raise
        if refusals := [str(code) for code in answers if code.is_failure]:
            raise BrokerError(f"the broker at {self.broker} refused {request}: {refusals[0].lower()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._paho.disconnect()
        self._socket.close()

    def receive(self, timeout: float, idle: float = 0) -> list[Message]:
        """Wait up to `timeout` seconds, then return all that comes before the socket goes idle.

        It is idle once nothing has come for `idle` seconds. A flow that never stops is cut into batches.
        A message far beyond any limit of ours is skipped without being held, and shows as ("", b"").
        Call this at least every few seconds, for it also keeps the connection alive.
        """
        early, self._early = self._early, []
        return early or self._receive(timeout, idle)

    def _receive(self, timeout: float, idle: float = 0) -> list[Message]:
        messages: list[Message] = []
        try:
            if not (self.broker.tls and self._socket.pending()):
                select.select([self._socket], [], [], timeout)
            room, deadline = _BATCH_BYTES, time.monotonic() + _BATCH_S
            while taken := self._drain(messages, room):
                room -= taken
                if not idle or room <= 0 or time.monotonic() > deadline:
                    break
                time.sleep(idle)  # cheaper than waking for each message
        except (OSError, ValueError):
            self._serve_paho()
            raise self._lost() from None
        self._serve_paho()
        return messages

    def _drain(self, messages: list[Message], room: int) -> int:
        """Add what the socket holds now, up to about `room` bytes, and return how many it was."""
        taken = 0
        with suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            while taken < room:
                if not (chunk := self._socket.recv(1 << 16)):
                    raise ConnectionResetError
                taken += len(chunk)
                self._split(chunk, messages)
        return taken

    def _serve_paho(self) -> None:
        paho = self._paho
        while paho.inbox:
            if paho.loop_read():
                raise self._lost()
        if (paho.want_write() and paho.loop_write()) or paho.loop_misc():
            raise self._lost()

    def _lost(self) -> BrokerError:
        return BrokerError(f"lost the connection to the broker at {self.broker}")

    def _split(self, chunk: bytes, messages: list[Message]) -> None:
        """Cut whole packets off the stream (MQTT 3.1.1, 2.2 and 3.3), and keep the rest for the next call."""
        data = self._partial + chunk
        at, size = self._skip, len(data)
        while at + 2 <= size:
            length, body = data[at + 1], at + 2
            if length > 127:
                length, shift = length & 127, 7
                while body < size and data[body] > 127 and shift < 21:
                    length |= (data[body] & 127) << shift
                    body, shift = body + 1, shift + 7
                if body == size:
                    break
                length |= data[body] << shift
                body += 1
            end = body + length
            if length > _MAX_PACKET_BYTES:
                messages.append(("", b""))
            elif end > size:
                break
            elif data[at] & 0xF6 == _PUBLISH_QOS_0 and length >= 2:
                payload = body + 2 + (data[body] << 8 | data[body + 1])
                messages.append((data[body + 2 : payload].decode("utf-8", "replace"), data[payload:end]))
            else:
                self._paho.inbox += data[at:end]
            at = end
        self._partial, self._skip = data[at:], max(0, at - size)

    def send(self, messages: Iterable[Message]) -> None:
        """Publish at QoS 0, all in one write."""
        stream = bytearray()
        for topic, payload in messages:
            name = topic.encode()
            length = 2 + len(name) + len(payload)
            stream.append(_PUBLISH_QOS_0)
            while length > 127:
                stream.append(length & 127 | 128)
                length >>= 7
            stream += b"%c%c%c%b%b" % (length, len(name) >> 8, len(name) & 255, name, payload)
        if not stream:
            return
        try:
            self._socket.settimeout(_DEADLINE_S)
            if self._paho.want_write():  # never write into the middle of one of paho's packets
                self._paho.loop_write()
            self._socket.sendall(stream)
            self._socket.setblocking(False)
        except OSError:
            raise self._lost() from None

    def send_confirmed(self, topic: str, payload: bytes) -> MQTTMessageInfo:
        """Publish at QoS 1. The result's `is_published()` turns true once `receive` has seen the reply."""
        receipt = self._paho.publish(topic, payload, qos=1)
        if receipt.rc:
            raise self._lost()
        return receipt
