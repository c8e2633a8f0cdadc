"""The hardware around one node's firmware: flash, a tick counter and randomness. Runs in both runtimes."""

import struct
from collections import namedtuple
from hashlib import sha256

from evinode import wire_host
from evinode.node import Node
from evinode.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from evinode.kernel import Kernel

# What happens to one board at one moment, in this order: it boots; its link comes up; a message arrives; its
# sensors give `values`, packed as float32. With `cut`, the power fails at that edge of a flash write: 1 is
# just before the first write, 2 just after it, and so on. Only a board that is `online` sends.
Step = namedtuple("Step", ("board", "ticks_ms", "boot", "connect", "message", "values", "cut", "online"))
# What it sent, how long until it wants a reading and until it has other work, and its spool's numbers.
Reply = namedtuple("Reply", ("message", "sample_wait_ms", "wait_ms", "oldest", "next"))

_POWER_ON = wire_host.RESET_CAUSES.index("power on")


class PowerCut(BaseException):
    """Not an Exception, so that no handler in the firmware can outlive the power."""


class Flash:
    """`evinode.storage.Folder` in memory. As on littlefs, a power cut leaves all of a write or none of it."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.edges_left = 0

    def _edge(self) -> None:
        self.edges_left -= 1
        if self.edges_left == 0:
            raise PowerCut

    def names(self, folder: str) -> "list[str]":
        return [name[len(folder) + 1 :] for name in self.files if name.startswith(folder + "/")]

    def size(self, name: str) -> int:
        return len(self.files.get(name, b""))

    def read(self, name: str, offset: int = 0, size: int = -1) -> bytes:
        data = self.files.get(name, b"")
        return data[offset:] if size < 0 else data[offset : offset + size]

    def append(self, name: str, data: bytes) -> None:
        self.write(name, self.files.get(name, b"") + data)

    def write(self, name: str, data: bytes) -> None:
        self._edge()
        self.files[name] = bytes(data)
        self._edge()

    def remove(self, name: str) -> None:
        self._edge()
        self.files.pop(name, None)
        self._edge()


class SimulatedBoard:
    """Its random numbers follow from its key, so that a run can be repeated.

    Its `channels` are the model's features, then whatever else the settings' sensors measure. No driver runs:
    the caller gives the values. With a sensor whose driver is "demo", the readings are marked as made up.
    """

    def __init__(self, settings: "dict[str, Any]", key: bytes, kernel: "Kernel") -> None:
        self.settings = Settings(settings)
        self.key, self.kernel = key, kernel
        self.flash: Any = Flash()
        self.node: Any = None
        self._ticks_ms = 0
        self._entropy = key
        self.channels = self.settings.channels(kernel.features)
        self._made_up = any(entry["driver"] == "demo" for entry in self.settings.sensors)

    def _urandom(self, size: int) -> bytes:
        self._entropy = sha256(self._entropy).digest()
        return self._entropy[:size]

    def boot(self, ticks_ms: "Any") -> Node:
        """Start the firmware on this board's flash, with `ticks_ms()` for its tick counter."""
        self.node = Node(self.settings, self.key, self.flash, self.kernel, ticks_ms, self._urandom)
        self.node.reset_cause = _POWER_ON
        return self.node

    def sample(self, values: bytes, saturated: int = 0) -> None:
        """Take a reading of `values`, a float32 for each channel."""
        self.node.sample(struct.unpack(f"<{len(self.channels)}f", values), saturated, self._made_up)

    def step(self, step: Step) -> Reply:
        self._ticks_ms, self.flash.edges_left = step.ticks_ms, step.cut
        try:
            node = self.boot(lambda: self._ticks_ms) if step.boot else self.node
            if step.connect:
                node.connected()
            if step.message:
                node.receive(node.down_topic, step.message)
            if step.values:
                self.sample(step.values)
            if step.online:
                message = node.outgoing()
            else:
                node.tick()
                message = None
        except PowerCut:
            return Reply(None, 0, 0, 0, 0)
        return Reply(message, node.sample_wait_ms(), node.wait_ms(), node.spool.oldest, node.spool.next)
