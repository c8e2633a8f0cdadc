"""How a command ends when it is told to stop, or when its standard output goes away."""

import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evinet.cli.output import remark
from evinet.cli.waiting import make_way
from evinet.errors import EvinetError


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let `kill` and a closed terminal end the block as Ctrl-C does: through every cleanup."""
    received: list[int] = []

    def leave(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a repeat must not cut the cleanup short
            raise SystemExit(128 + number)

    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # respect `nohup`
    for number in numbers:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            remark(f"Stopped by {signal.Signals(received[0]).name}.")


class _StandardOutput(io.FileIO):
    """Standard output, whose failure is told once and by name."""

    optional = False
    _failing = False

    def write(self, data: Any) -> int:
        if self.isatty():
            make_way()
        try:
            written = super().write(data)
        except OSError as error:
            if not self._failing:
                self._failing = True
                self._report(error)
            return len(data)
        self._failing = False
        return written

    def _report(self, error: OSError) -> None:
        cause = "it was closed" if error.errno == errno.EPIPE else error.strerror
        if not self.optional:
            raise EvinetError(f"stopped, since standard output cannot be written: {cause}") from None
        remark(f"warning: standard output cannot be written: {cause}. Monitoring goes on without it.")


def watch_standard_output() -> None:
    """Make a closed pipe or a full disk behind standard output end the command with a clear line."""
    stream = sys.stdout
    if stream is None:
        remark("warning: standard output is closed, so no results are printed")
        sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    elif isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
        if stream is sys.__stdout__ and not (os.name == "nt" and stream.isatty()):  # that console is no file
            sys.stdout = io.TextIOWrapper(
                io.BufferedWriter(_StandardOutput(stream.fileno(), "w", closefd=False)),
                stream.encoding,
                stream.errors,
                line_buffering=stream.line_buffering or stream.write_through,
            )


def outlive_standard_output() -> None:
    """For a command that monitors: from now on, losing standard output costs a warning, and no more."""
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if isinstance(raw, _StandardOutput):
        raw.optional = True
