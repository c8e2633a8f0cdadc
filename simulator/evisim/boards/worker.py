"""The program of one MicroPython process: many boards that share one kernel and one broker connection.

Orders come on standard input as JSON after an eight-digit length, and each gets one line in answer. The
nodes' own messages travel only through the broker. The process ends when its input does.
"""

import asyncio
import json
import sys

from evinode import wire
from evinode.kernel import Kernel
from evinode.mqtt import Client
from evisim.boards.board import SimulatedBoard, Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PATIENCE_S = 60


class Worker:
    def __init__(self) -> None:
        self._boards: dict[int, SimulatedBoard] = {}
        self._inboxes: dict[str, list[bytes]] = {}
        self._delivered = asyncio.Event()
        self._client = Client(self._deliver, self._delivered.set, timeout_s=_PATIENCE_S)

    def _deliver(self, topic: str, payload: bytes) -> None:
        if topic in self._inboxes:
            self._inboxes[topic].append(payload)
            self._delivered.set()

    async def start(self, tables: str, site: str, *login: "Any") -> None:
        self._kernel = Kernel(bytes.fromhex(tables))
        await self._client.connect(*login)
        await self._client.subscribe(wire.topic(site, "+", "+", wire.DOWN))

    async def install(self, *boards: "Any") -> None:
        self._boards, self._inboxes = {}, {}
        for index, settings, key in boards:
            self._boards[index] = SimulatedBoard(settings, bytes.fromhex(key), self._kernel)
            self._inboxes[wire.topic(settings["site"], settings["asset"], settings["node"], wire.DOWN)] = []

    async def step(self, *steps: "Any") -> "list[Any]":
        replies = []
        for index, ticks_ms, boot, connect, awaited, values, cut, online in steps:
            board = self._boards[index]
            message = await self._take(board.node.down_topic) if awaited else None
            reply = board.step(
                Step(index, ticks_ms, boot, connect, message, bytes.fromhex(values), cut, online)
            )
            if reply.message:
                await self._client.publish(board.node.up_topic, reply.message)
            replies.append((bool(reply.message),) + tuple(reply)[1:])  # noqa: RUF005
        return replies

    async def _take(self, topic: str) -> bytes:
        while not self._inboxes[topic]:
            self._client.check()
            self._delivered.clear()
            await asyncio.wait_for(self._delivered.wait(), _PATIENCE_S)
        return self._inboxes[topic].pop(0)


async def serve() -> None:
    worker = Worker()
    orders: Any = asyncio.StreamReader(sys.stdin.buffer)  # type: ignore[arg-type]
    try:
        while True:
            name, arguments = json.loads(await orders.readexactly(int(await orders.readexactly(8))))
            print(json.dumps(await getattr(worker, name)(*arguments)))
    except EOFError:
        pass


if __name__ == "__main__":
    asyncio.run(serve())
