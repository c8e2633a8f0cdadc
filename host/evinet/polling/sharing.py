"""One connection to the broker for many nodes' links, where one login is good for all of them."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from evinode import mqtt, wire

_FRESH_S = 20  # a link pings each minute, so the connection is used within the keep-alive of 90 s


class SharedConnection:
    """Give its `client` to each `Link`. Whichever link finds the connection down makes it anew."""

    def __init__(self, site: str) -> None:
        self._topics = wire.topic(site, "+", "+", wire.DOWN)
        self._client = mqtt.Client(self._deliver, self._wake_all)
        self._turn = asyncio.Lock()  # the client takes one request at a time
        self._used_at = 0.0
        self.members: dict[str, _Member] = {}  # by the topic that each listens to
        self.openings = 0

    def client(self, on_message: Callable[[str, bytes], None], on_lost: Callable[[], None]) -> "_Member":
        return _Member(self, on_message, on_lost)

    async def open(self, host: str, port: int, client_id: str, *login_and_tls: Any) -> None:
        async with self._turn:
            try:
                self._client.check()
            except Exception:
                await self.close()
                self.openings += 1
                try:
                    await self._client.connect(host, port, client_id, *login_and_tls)
                    await self._client.subscribe(self._topics)
                except BaseException:
                    await self.close()
                    raise

    def check(self, opening: int) -> None:
        """Raise unless the connection is up, and is still the one of that `opening`."""
        self._client.check()
        if opening != self.openings:
            raise OSError("the connection was lost")

    async def send(self, message: tuple[str, memoryview] | None) -> None:
        """Publish a topic and its payload, or with None keep the connection alive."""
        async with self._turn:
            if message or time.monotonic() - self._used_at >= _FRESH_S:
                self._client.check()
                try:
                    await (self._client.publish(*message) if message else self._client.ping())
                except Exception:
                    await self.close()
                    self._wake_all()
                    raise
                self._used_at = time.monotonic()

    async def close(self) -> None:
        await self._client.close()

    def _deliver(self, topic: str, payload: bytes) -> None:
        if member := self.members.get(topic):
            member.on_message(topic, payload)

    def _wake_all(self) -> None:
        for member in self.members.values():
            member.on_lost()


class _Member:
    """One link's share, with the methods of the firmware's `mqtt.Client`."""

    def __init__(
        self, shared: SharedConnection, on_message: Callable[[str, bytes], None], on_lost: Callable[[], None]
    ) -> None:
        self._shared, self.on_message, self.on_lost = shared, on_message, on_lost
        self._opening = 0

    async def connect(self, *address_and_login: Any) -> None:
        await self._shared.open(*address_and_login)
        self._opening = self._shared.openings

    async def subscribe(self, topic: str) -> None:
        self._shared.members[topic] = self

    async def publish(self, topic: str, payload: memoryview) -> None:
        await self._shared.send((topic, payload))

    async def ping(self) -> None:
        await self._shared.send(None)

    def check(self) -> None:
        self._shared.check(self._opening)

    async def close(self) -> None:
        """The others go on using the connection."""
