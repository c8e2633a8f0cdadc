"""Showing that a command is still at work, once it has been silent for two seconds."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evinet import progress

PATIENCE_S = 2.0
_LOG_EVERY_S = 10.0
_REDRAW_S = 0.25
_ERASE = "\r\x1b[K"


class _Line:
    """On a terminal, one line that is redrawn. A log gets a line now and then, if the share is known."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_drawn = False
        self.silent_since = self._task_since = time.monotonic()
        self._task = "Working"
        self._share: float | None = None
        self._share_since = self._task_since

    def hear(self, task: str, share: float | None) -> None:
        if task != self._task:
            self._task_since = time.monotonic()
        self._share_since = time.monotonic()
        self._task, self._share = ("Working", None) if share == 1 else (task, share)

    def show(self) -> None:
        now, task, share = time.monotonic(), self._task, self._share
        spent_s = now - self._task_since
        if share:
            # By the pace of the finished steps, so that one slow step does not multiply the estimate.
            left_s = (self._share_since - self._task_since) / share - spent_s
            text = f"{task}: {share:.0%}" + f", about {left_s:.0f} s left" * (left_s >= 1)
        else:
            text = f"{task}: {spent_s:.0f} s"
        with self.lock, suppress(OSError):
            if sys.stderr.isatty() and now > self.silent_since + PATIENCE_S:
                print(_ERASE + text, end="", file=sys.stderr, flush=True)
                self.is_drawn = True
            elif share and now > self.silent_since + _LOG_EVERY_S:
                print(text, file=sys.stderr, flush=True)
                self.silent_since = now

    def erase(self) -> None:
        with self.lock, suppress(OSError):
            self.silent_since = time.monotonic()
            if self.is_drawn:
                self.is_drawn = False
                print(_ERASE, end="", file=sys.stderr, flush=True)


_shown: list[tuple[_Line, threading.Event]] = []


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show what the block reports through `evinet.progress`, or else just how long it has taken."""
    line, done = _Line(), threading.Event()

    def redraw() -> None:
        while sys.stderr is not None and not done.wait(_REDRAW_S):
            with line.lock:
                if not done.is_set():
                    line.show()

    token = progress.listener.set(line.hear)
    _shown.append((line, done))
    threading.Thread(target=redraw, name="progress", daemon=True).start()
    try:
        yield
    finally:
        stop_showing_progress()
        progress.listener.reset(token)


def stop_showing_progress() -> None:
    """For a command that from now on waits for the user, or runs until it is stopped."""
    while _shown:
        line, done = _shown.pop()
        done.set()
        line.erase()


def make_way() -> None:
    """Call before printing to the terminal."""
    for line, _ in _shown:
        line.erase()
