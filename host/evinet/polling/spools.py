"""The folder in which a computer's nodes keep their readings until the aggregator has them.

    NODE/spool/   as on a board
    .clock        what the aggregator's clock showed, and when
    .lock         one byte of it is locked for each node that a process runs

A backup leaves it out, so each node of a restored site starts a new spool, whose numbers are its own.
"""

import os
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evinet.errors import EvinetError
from evinode.storage import Folder, load_notes, save_notes

_CLOCK_FILE = ".clock"
_CLOCK_SLACK_MS = 1000


def ticks_ms() -> int:
    """A clock that nobody sets. Where it can, it also counts the time that the computer sleeps."""
    if sys.platform == "win32":
        return time.monotonic_ns() // 1_000_000
    return time.clock_gettime_ns(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)) // 1_000_000


class DurableFolder(Folder):
    """What is written is on the disk when the call returns, so that a power cut cannot reuse a number."""

    def __init__(self, root: Path) -> None:
        super().__init__(str(root))
        self._path = root

    def append(self, name: str, data: bytes | bytearray) -> None:
        path = self._path / name
        is_new = not path.exists()
        _put(path, "ab", data)
        if is_new:
            _sync_folder(path.parent)

    def write(self, name: str, data: bytes | bytearray) -> None:
        scratch = self._path / f"{name}.new"
        _put(scratch, "wb", data)
        scratch.replace(self._path / name)
        _sync_folder(scratch.parent)


def _put(path: Path, mode: str, data: bytes | bytearray) -> None:
    _make_folder(path.parent)
    with path.open(mode) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows, and some network disks, cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def locked(folder: Path, nodes: Iterable[str]) -> Iterator[None]:
    """Keep other processes from these nodes' spools, with one open file for all of them."""
    _make_folder(folder)
    with (folder / ".lock").open("ab") as file:
        for node in nodes:
            try:
                _lock_byte(file.fileno(), zlib.crc32(node.lower().encode()) >> 1)
            except (BlockingIOError, PermissionError):
                raise EvinetError(f"another evinet already polls node {node}, in {folder}") from None
        yield


def _lock_byte(descriptor: int, place: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        os.lseek(descriptor, place, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)


class RememberedTime:
    """The aggregator's time, kept across restarts of this process, so that readings stay dated without it.

    The computer's own date is never believed: a small one has no battery, and wakes with the date at which
    it stopped. It serves only to show whether the ticks have run on unbroken since the note was made.
    """

    def __init__(self, folder: Path) -> None:
        self._storage = DurableFolder(folder)
        self._notes = load_notes(self._storage, _CLOCK_FILE)

    def now_ms(self) -> int:
        """The Unix time, or 0 if it is not known."""
        is_unbroken = self._holds("own_ms", time.time_ns() // 1_000_000 - ticks_ms())
        return self._notes["aggregator_ms"] + ticks_ms() if is_unbroken else 0

    def keep(self, now_ms: int) -> None:
        """Note what each of the two clocks showed when the ticks were zero."""
        ticks = ticks_ms()
        notes = {"own_ms": time.time_ns() // 1_000_000 - ticks, "aggregator_ms": now_ms - ticks}
        if not all(self._holds(key, value) for key, value in notes.items()):
            with suppress(OSError):  # the spools will meet the same trouble, and tell of it
                save_notes(self._storage, _CLOCK_FILE, notes)
                self._notes = notes

    def _holds(self, key: str, value_ms: int) -> bool:
        return key in self._notes and abs(self._notes[key] - value_ms) <= _CLOCK_SLACK_MS
