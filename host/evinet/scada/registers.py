"""The registers' present content, kept ready so that no request waits for the database."""

import logging
import struct
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from evinet.errors import EvinetError
from evinet.fleet.queries import Queries
from evinet.scada import points
from evinet.scada.points import ASSET_POINTS, BLOCK, SITE_POINTS

log = logging.getLogger(__name__)

# Reading the fleet takes about a fiftieth of a core, whatever its size. An alarm does not wait for its turn.
_PAUSE_PER_CPU_SECOND = 50
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 20.0
_OUT_OF_DATE_S = 40.0
_UNKNOWN_ASSET = points.pack(ASSET_POINTS, {})


class _Snapshot(NamedTuple):
    taken: float  # on the steady clock
    highest_number: int
    blocks: dict[tuple[int, int], bytes]  # of the assets in service, by unit and first address


class Registers:
    """Every asset reads as unknown while the database fails or hangs, or unless `is_watched()`.

    `is_watched` says whether an aggregator is at work on the site, and must not wait.
    """

    def __init__(
        self,
        queries: Queries,
        is_watched: Callable[[], bool],
        steady: Callable[[], float] = time.monotonic,
    ) -> None:
        self._queries, self._is_watched, self._steady = queries, is_watched, steady
        self._snapshot: _Snapshot | None = None
        self._failure: str | None = None
        self._heartbeat = 0
        self._news, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="registers", daemon=True)

    def start(self) -> None:
        self.refresh()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()
        self._thread.join(2)

    def wake(self) -> None:
        """An alarm has changed."""
        self._news.set()

    @property
    def problem(self) -> str | None:
        snapshot = self._snapshot
        if snapshot and self._steady() - snapshot.taken > _OUT_OF_DATE_S:
            return "SCADA reads every asset as unknown: the database does not answer"
        return self._failure

    @property
    def units(self) -> int | None:
        """How many units the assets fill, if that is known."""
        snapshot = self._snapshot
        return snapshot and points.place_of(max(1, snapshot.highest_number))[0]

    def refresh(self) -> None:
        taken = self._steady()
        try:
            if any("aggregator" in site.problems for site in self._queries.sites()):
                raise EvinetError("no aggregator is writing this site")
            blocks = {
                points.place_of(state.entry.number): points.pack(ASSET_POINTS, points.asset_values(state))
                for state in self._queries.states()
            }
            highest = max((entry.number for entry in self._queries.entries()), default=0)
        except Exception as error:  # whatever it is, the old values must not stand
            cause = str(error) if isinstance(error, EvinetError) else repr(error)
            failure = f"SCADA reads every asset as unknown: {cause}"
            if failure != self._failure:
                log.error("%s", failure)
            self._snapshot, self._failure = None, failure
        else:
            self._snapshot, self._failure = _Snapshot(taken, highest, blocks), None

    def read(self, unit: int, address: int, count: int) -> list[int]:
        snapshot = self._snapshot if self._is_watched() and not self.problem else None
        first = address - address % BLOCK
        content = b"".join(
            self._block(snapshot, unit, start) for start in range(first, address + count, BLOCK)
        )
        return list(struct.unpack_from(f">{count}H", content, 2 * (address - first)))

    def _block(self, snapshot: _Snapshot | None, unit: int, start: int) -> bytes:
        if start:
            return snapshot.blocks.get((unit, start), _UNKNOWN_ASSET) if snapshot else _UNKNOWN_ASSET
        if snapshot:
            self._heartbeat = int(self._steady()) % 0x10000
        known = {"valid": 1, "assets": snapshot.highest_number} if snapshot else {}
        return points.pack(SITE_POINTS, {"heartbeat": self._heartbeat, **known})

    def _run(self) -> None:
        pause_s = 0.0
        while not self._stopping.wait(_SHORTEST_PAUSE_S):
            self._news.wait(max(0, pause_s - _SHORTEST_PAUSE_S))
            self._news.clear()
            if not self._stopping.is_set():
                began = time.thread_time()
                self.refresh()
                pause_s = min(_PAUSE_PER_CPU_SECOND * (time.thread_time() - began), _LONGEST_PAUSE_S)
