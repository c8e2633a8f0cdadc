"""What the simulator's commands share while they run: a seed, and showing progress."""

import sys
import time
from typing import Annotated

import typer

from evinet.cli.output import remark

SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="One seed gives one result.")]

_PATIENCE_S = 2.0
_LOG_EVERY_S = 10.0


class Progress:
    """Call it with the share that is done. A short run shows nothing; a log gets a line every ten seconds."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._next = 0.0
        self._first: tuple[float, float] | None = None  # the pace is taken from here on, without start-up

    def __call__(self, share: float) -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        since, done_then = self._first = self._first or (now, share)
        if share >= 1 and terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        elif done_then < share < 1 and now >= max(self._next, since + _PATIENCE_S):
            self._next = now + (0.2 if terminal else _LOG_EVERY_S)
            left_s = (now - since) * (1 - share) / (share - done_then)
            line = f"{self._task}: {share:.0%}, about {left_s:.0f} s left"
            if terminal:
                print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
            else:
                remark(line)
