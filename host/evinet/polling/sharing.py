"""One connection to the broker for many nodes' links, where one login is good for all of them."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from evinode import mqtt, wire

_PING_S = 20  # a link publishes or pings each minute, so the broker is pinged within the keep-alive of 90 s


class SharedConnection:
    """Give its `client` to each `Link`. Whichever link finds the connection down makes it anew."""

    def __init__(self, site: str) -> None:
        self._topics = wire.topic(site, "+", "+", wire.DOWN)
        self._client = mqtt.Client(self._deliver, self._wake_all)
        self._turn = asyncio.Lock()  # the client takes one request at a time
        self._pinged_at = 0.0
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

    def post(self, topic: str, payload: bytes) -> None:
        self._client.post(topic, payload)

    async def keep_alive(self) -> None:
        """Ping the broker, unless another link has just done so."""
        if time.monotonic() - self._pinged_at >= _PING_S:
            self._pinged_at = time.monotonic()
            async with self._turn:
                try:
                    await self._client.ping()
                except Exception:
                    await self.close()
                    self._wake_all()
                    raise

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
        """Without the broker's receipt, for which the nodes would queue. A node repeats what is lost."""
        self._shared.post(topic, bytes(payload))
        await self._shared.keep_alive()

    async def ping(self) -> None:
        await self._shared.keep_alive()

    def check(self) -> None:
        self._shared.check(self._opening)

    async def close(self) -> None:
        """The others go on using the connection."""
