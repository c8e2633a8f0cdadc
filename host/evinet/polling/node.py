"""The firmware's node, with the little that differs on a computer."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from evinet.polling.spools import DurableFolder, ticks_ms
from evinode import wire, wire_host
from evinode.kernel import Kernel
from evinode.node import Node
from evinode.settings import Settings
from evinode.spool import Spool

log = logging.getLogger(__name__)


class ComputerNode(Node):
    """It takes no updates, and it notices when its spool is an old copy, which a board's cannot be."""

    def __init__(self, settings: Settings, key: bytes, folder: Path, kernel: Kernel) -> None:
        self._folder = DurableFolder(folder)
        super().__init__(settings, key, self._folder, kernel, ticks_ms)
        self.on_reading: Callable[[], None] = lambda: None
        self.answered_ms: int | None = None  # the ticks when the aggregator last answered
        self.unanswered_ms: int | None = None  # the ticks at the first reading since then
        self._opener = wire.Signer(key)
        self._first_new_number = self.spool.next

    def begin(self, time_ms: int) -> None:
        """Count the schedule from now. `time_ms` is the Unix time, or 0 if it is not known."""
        handover = self.handover() | {"sample_wait_ms": 0, "time_ms": time_ms}
        self.take_over(handover, age_ms=0, was_offline=True)

    def sample(self, values: Sequence[float], saturated: int = 0, made_up: bool = False) -> None:
        super().sample(values, saturated, made_up)
        self.unanswered_ms = self.unanswered_ms or ticks_ms()
        self.on_reading()

    def receive(self, topic: str, payload: bytes) -> None:
        try:
            fields = wire.decode_ack(self._opener.open(wire.DOWN, topic, payload))
        except wire.WireError:
            return
        if not fields:
            log.warning("node %s runs on a computer, and ignores `evinet update`", self.settings.node)
            return
        ack = wire_host.Ack(*fields)
        if (ack.epoch, ack.boot) == (self.spool.epoch, self.spool.boot):
            # The first answer comes before any reading is sent, so it cannot rightly cover a new one.
            is_old_copy = self.answered_ms is None and ack.number >= self._first_new_number
            self.answered_ms, self.unanswered_ms = ticks_ms(), None
            if is_old_copy:
                self._start_new_spool()
                return
        super().receive(topic, payload)

    def _start_new_spool(self) -> None:
        """Give the new readings a new epoch, for the aggregator has others under their numbers."""
        old, records = self.spool, []
        buffer, number = memoryview(bytearray(wire.MAX_UP_BYTES)), self._first_new_number
        while number < old.next:
            first, count, filled = old.read(number, wire.MAX_READINGS, buffer)
            if count:
                series, start = wire.decode_series(bytes(buffer), 0)
                size = wire.record_size(series)
                records += [(series, bytes(buffer[at : at + size])) for at in range(start, filled, size)]
            number = first + count
        for name in list(self._folder.names("spool")):
            self._folder.remove(f"spool/{name}")
        self.spool = Spool(self._folder, self.settings.spool_bytes, os.urandom)
        self.spool.boot = old.boot  # by which the aggregator dates those readings
        self.spool.append(records)
        self.connected()
