"""What the simulator's commands share while they run: a seed, and showing progress."""

import sys
import time
from typing import Annotated

import typer

from evinet.cli.output import remark

SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="One seed gives one result.")]

_QUIET_S = 2.0
_REDRAW_EVERY_S = 0.2
_LOG_EVERY_S = 10.0
_ENOUGH_FOR_A_PACE = 0.02  # a share of the whole


class Progress:
    """Call it with the share that is done. A short run shows nothing; a log gets a line every ten seconds."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._next_line: float | None = None
        # The pace is measured from the first work done, so that starting up does not count: (time, share).
        self._first_work: tuple[float, float] | None = None

    def __call__(self, share: float) -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        if self._next_line is None:
            self._next_line = now + _QUIET_S
        if share > 0 and self._first_work is None:
            self._first_work = now, share
        if share >= 1 and terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        elif share < 1 and now >= self._next_line:
            self._next_line = now + (_REDRAW_EVERY_S if terminal else _LOG_EVERY_S)
            line = f"{self._task}: {share:.0%}{self._time_left(now, share)}"
            if terminal:
                print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
            else:
                remark(line)

    def _time_left(self, now: float, share: float) -> str:
        since, done_then = self._first_work or (now, share)
        if share - done_then < _ENOUGH_FOR_A_PACE:
            return ""
        return f", about {(now - since) * (1 - share) / (share - done_then):.0f} s left"
