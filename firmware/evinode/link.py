"""Carries a node's messages to and from the broker, and reconnects for ever."""

import asyncio
import os

from . import const, mqtt
from .node import REPORT_BYTES, Node, jitter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

_FIRST_WAIT_MS = const(500)
_LAST_WAIT_MS = const(120000)
_STEADY_MS = const(60000)
_PING_MS = const(60000)
_ENOMEM = const(12)


class Link:
    """`prepare(failures)` is awaited before each attempt, to bring the network up; it may raise OSError."""

    def __init__(
        self,
        node: Node,
        tls: "Any" = None,
        prepare: "Callable[[int], Awaitable[None]] | None" = None,
        log: "Callable[[str], None]" = lambda _: None,
    ) -> None:
        self._node = node
        self._tls = tls
        self._prepare = prepare
        self._log = log
        self._buffer = memoryview(bytearray(REPORT_BYTES))
        self._woken = asyncio.Event()
        self.client = mqtt.Client(self._receive, self.wake)

    def wake(self) -> None:
        """Call after anything that may have given the node something to send."""
        self._woken.set()

    def _receive(self, topic: str, payload: bytes) -> None:
        spool = self._node.spool
        oldest = spool.oldest
        self._node.receive(topic, payload)
        if spool.oldest != oldest:
            self._log("acknowledged %d" % (spool.oldest - 1))
        self.wake()

    async def run(self) -> None:
        node, failures = self._node, 0
        while True:
            started_ms, oldest = 0, node.spool.oldest
            try:
                await self._connect(failures)
                started_ms = node.clock.uptime_ms() + 1
                await self._carry()
            except (OSError, MemoryError) as error:
                # TLS takes its memory from the system's heap, which only a restart puts back in one piece.
                if isinstance(error, OSError) and error.errno != _ENOMEM:
                    self._log("link down: %s" % error)
                elif node.batch == 1:
                    raise
                else:
                    node.batch //= 2
                    self._log("link down: short of memory, so now %d readings to a report" % node.batch)
            finally:
                await self.client.close()
            # A broker that accepts the node and drops it at once must not be hammered either.
            if started_ms and (
                node.spool.oldest != oldest or node.clock.uptime_ms() - started_ms > _STEADY_MS
            ):
                failures = 0
            wait_ms = min(_FIRST_WAIT_MS << min(failures, 10), _LAST_WAIT_MS)
            failures += 1
            await asyncio.sleep(jitter(wait_ms, os.urandom) / 1000)

    async def _connect(self, failures: int) -> None:
        settings = self._node.settings
        broker = settings.broker
        assert broker
        if self._prepare:
            await self._prepare(failures)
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
        ping_at = node.clock.uptime_ms() + _PING_MS
        while True:
            self._woken.clear()
            client.check()
            payload = node.outgoing_in(self._buffer)
            idle_ms = ping_at - node.clock.uptime_ms()
            if payload or idle_ms <= 0:
                await (client.publish(node.up_topic, payload) if payload else client.ping())
                ping_at = node.clock.uptime_ms() + _PING_MS
                continue
            try:
                await asyncio.wait_for(self._woken.wait(), min(idle_ms, node.wait_ms()) / 1000)
            except asyncio.TimeoutError:
                pass
