"""Time our code beside other packages, in an environment that holds them both.

The peers are no dependencies of the project. They are installed on first use into build/peers, or into the
folder that EVINET_PEERS names, and the benchmark then runs there on this checkout's source.
"""

import os
import subprocess
import sys
import time
import venv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[2]
REQUIREMENTS = Path(__file__).with_name("peers.txt")
ROUNDS = 7
ROUND_S = 0.05
#: Work that has used this much time is not repeated.
PATIENCE_S = 4.0


def enter_peers_environment(module):
    """Return if this process runs in the peers' environment. Otherwise run `module` there, and exit."""
    folder = Path(os.environ.get("EVINET_PEERS", ROOT / "build" / "peers")).resolve()
    if Path(sys.prefix).resolve() == folder:
        return
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed = folder / REQUIREMENTS.name
    if not python.exists():
        venv.create(folder, with_pip=True)
    if not installed.exists() or installed.read_bytes() != REQUIREMENTS.read_bytes():
        print(f"Installing the peers into {folder}", file=sys.stderr)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS], check=True)
        installed.write_bytes(REQUIREMENTS.read_bytes())
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(ROOT / part) for part in ("", "firmware", "host")),
        "NUMBA_CACHE_DIR": str(folder / "numba-cache"),
        "MPLBACKEND": "Agg",
    }
    environment |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    sys.exit(subprocess.run([python, "-m", module, *sys.argv[1:]], env=environment).returncode)


def _seconds(work, calls):
    start = time.process_time()
    for _ in range(calls):
        work()
    return (time.process_time() - start) / calls


def best_seconds(*works, rounds=ROUNDS):
    """The CPU time of one call of each work, in its best round. They take turns, so they share any noise."""
    best = [_seconds(work, 1) for work in works]
    spent = list(best)
    for _ in range(rounds):
        for i, work in enumerate(works):
            if spent[i] < PATIENCE_S:
                calls = max(int(ROUND_S / max(best[i], 1e-6)), 1)
                seconds = _seconds(work, calls)
                best[i], spent[i] = min(best[i], seconds), spent[i] + seconds * calls
    return best


def compile_loops():
    """Time the steady state. A process's first small fusions run as plain Python; bench_rules times those."""
    from evinet import combine

    combine(np.full((1000, 2, 8), 1 / 8), "pcr6")


def duration(seconds):
    scale, unit = next((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= s or s == 1e-6)
    return f"{seconds / scale:.3g} {unit}" if seconds / scale < 999.5 else f"{seconds / scale:.0f} {unit}"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*titles):
    print_row(*titles)
    print(f"|{'---|' * len(titles)}")


@dataclass
class Race:
    """One piece of work, done by us and by a peer. Inputs are made beforehand, in each side's own types."""

    work: str
    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    #: How many times faster we mean to be, or None if only the answers count.
    target: float | None
    #: Takes our result and theirs, and returns them as two arrays that must agree.
    compare: Callable[[Any, Any], tuple[Any, Any]] = lambda ours, theirs: (ours, theirs)
    tolerance: float = 1e-9
    #: The pieces of work in one call, for a batch. Times are given for one piece.
    count: int = 1


def run_races(races):
    """Print a Markdown table. Answers that disagree stop it."""
    print_header("Work", "Peer", "Peer's time", "Our time", "Faster by", "Target", "Answers differ by")
    for race in races:
        ours, theirs = (np.asarray(x, dtype=float) for x in race.compare(race.ours(), race.theirs()))
        difference = abs(ours - theirs).max() if ours.shape == theirs.shape else np.inf
        if not difference <= race.tolerance:
            sys.exit(f"{race.work}: our answer and {race.peer}'s differ by {difference:g}")
        our_time, their_time = (seconds / race.count for seconds in best_seconds(race.ours, race.theirs))
        ratio = their_time / our_time
        print_row(
            race.work,
            race.peer,
            duration(their_time),
            duration(our_time),
            f"{ratio:,.{0 if ratio >= 100 else 1}f}x",
            f"{race.target:,g}x" + ("" if ratio >= race.target else ", **missed**") if race.target else "",
            f"{difference:.0e}" if difference else "0",
        )
