"""Carries a node's messages to and from the broker, and reconnects for ever."""

import asyncio
import gc
import os

from . import const, mqtt, wire
from .node import Node, jitter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FIRST_WAIT_MS = const(500)
_LAST_WAIT_MS = const(120000)
_STEADY_MS = const(60000)
_PING_MS = const(60000)
_ROOMY_BYTES = const(524288)  # free on a computer or with PSRAM; no chip has this much RAM of its own
_SMALL_REPORT_BYTES = const(1280)  # eight readings of nine channels
_TLS_BYTES = const(49152)  # of the system's heap; with less, a handshake may fail


def short_of_memory(error: Exception) -> bool:
    """Whether an error says, in any of the ESP32's ways, that memory ran out."""
    if isinstance(error, MemoryError):
        return True
    code = error.args[0] if error.args else ""
    if not isinstance(code, int):  # the Wi-Fi and Ethernet drivers use words, or ESP_ERR_NO_MEM's number
        return "memory" in str(code).lower() or "0x0101" in str(code)
    # ENOMEM, ENOBUFS and two failed allocations of mbedTLS. They are negative once the handshake is over.
    if code > -128:
        return abs(code) in (12, 105, 0x10, 0x6A)
    # An mbedTLS code is the sum of a high part and a low part, and either may be a failed allocation.
    return -code & 0x7F in (0x10, 0x6A) or -code & 0x7F80 in (0x2880, 0x3F80, 0x4D80, 0x5180, 0x6180, 0x7F00)


class Link:
    """No error ends it, so a failure costs only the link.

    `make_tls()` gives a `net.tls_context`. `board` is a `board.Board`, which brings the network up.
    On a computer, `make_client` may give a share of one connection in place of an `mqtt.Client`.
    """

    def __init__(
        self,
        node: Node,
        make_tls: "Callable[[], Any] | None" = None,
        board: "Any" = None,
        log: "Callable[[str], None]" = lambda _: None,
        make_client: "Any" = mqtt.Client,
    ) -> None:
        self._node = node
        self._make_tls = make_tls
        self._tls = None
        self._board = board
        self._log = log
        roomy = not hasattr(gc, "mem_free") or gc.mem_free() > _ROOMY_BYTES
        self._buffer = bytearray(wire.MAX_UP_BYTES if roomy else _SMALL_REPORT_BYTES)
        self._woken = asyncio.Event()
        self.client = make_client(self._receive, self.wake)
        # The link counts as working when readings are acknowledged, or a connection has lasted a minute.
        self.worked_ms = 0  # the uptime at which it last did
        self.memory_failures = 0  # since then
        self._failures = 0  # of any kind, since then

    def wake(self) -> None:
        """Call after anything that may have given the node something to send."""
        self._woken.set()

    def _receive(self, topic: str, payload: bytes) -> None:
        spool = self._node.spool
        oldest = spool.oldest
        self._node.receive(topic, payload)
        if spool.oldest != oldest:
            self._log("acknowledged %d" % (spool.oldest - 1))
            self._note_working()
        self.wake()

    async def run(self) -> None:
        while True:
            try:
                try:
                    await self._connect()
                    await self._carry()
                finally:
                    await self.client.close()
            except Exception as error:
                self._note_failure(error)
            wait_ms = min(_FIRST_WAIT_MS << min(self._failures, 10), _LAST_WAIT_MS)
            self._failures += 1
            await asyncio.sleep(jitter(wait_ms, os.urandom) / 1000)

    def _note_working(self) -> None:
        self.worked_ms = self._node.clock.uptime_ms()
        self._failures = self.memory_failures = 0

    def _note_failure(self, error: Exception) -> None:
        node, text = self._node, str(error) or repr(error)
        free, largest = self._board.system_free() if self._board else (_TLS_BYTES, 0)
        # Without the memory to check a certificate, mbedTLS may call it a bad one.
        if short_of_memory(error) or (free < _TLS_BYTES and "cert" in text):
            self.memory_failures += 1
            node.flags |= wire.SHORT_OF_MEMORY
            node.batch = max(1, node.batch // 2)
            text = "short of memory (%s; largest free block %d bytes)" % (text, largest)
        self._log("link down: " + text)

    async def _connect(self) -> None:
        settings = self._node.settings
        broker = settings.broker
        assert broker
        if self._board:
            await self._board.prepare(self._failures)
        if self._make_tls and not self._tls:
            try:
                self._tls = self._make_tls()
            except Exception as error:
                if short_of_memory(error):
                    raise
                raise OSError("cannot use ca.pem (%s)" % error) from None
        await self.client.connect(
            broker["host"],
            broker["port"],
            settings.site + ":" + settings.node,
            broker.get("username"),
            broker.get("password"),
            self._tls,
        )
        await self.client.subscribe(self._node.down_topic)
        self._node.connected()
        self._log("connected")

    async def _carry(self) -> None:
        node, client = self._node, self.client
        connected_ms = node.clock.uptime_ms()
        ping_at = connected_ms + _PING_MS
        while True:
            self._woken.clear()
            client.check()
            payload = node.outgoing_in(self._buffer)
            idle_ms = ping_at - node.clock.uptime_ms()
            if payload or idle_ms <= 0:
                await (client.publish(node.up_topic, payload) if payload else client.ping())
                now = node.clock.uptime_ms()
                ping_at = now + _PING_MS
                if now - connected_ms >= _STEADY_MS:
                    self._note_working()
                continue
            try:
                await asyncio.wait_for(self._woken.wait(), min(idle_ms, node.wait_ms()) / 1000)
            except asyncio.TimeoutError:
                pass
