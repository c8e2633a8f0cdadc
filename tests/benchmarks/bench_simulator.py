"""Time the simulator's commands, each in a process of its own.

python -m tests.benchmarks.bench_simulator [demo] [cases] [cases-10x] [year] [year-10x] [plan]

The cases are $DGA/cases.csv. Memory is the peak of the largest process.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from evisim.scenarios import built_in


def timed(title, *arguments):
    command = [sys.executable, "-m", "evinet", *map(str, arguments), "--format", "json"]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    rows = [json.loads(line) for line in process.stdout]
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{' '.join(command)} failed"
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{title}: {wall:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB", flush=True)
    return rows


def cases(folder, times):
    header, *rows = (Path(os.environ["DGA"]) / "cases.csv").read_text(encoding="utf-8").splitlines()
    path = folder / "cases.csv"
    path.write_text("\n".join([header, *rows * times]), encoding="utf-8")
    direct = timed("diagnose", "diagnose", path)
    for runtime in ("micropython", "cpython"):
        options = "--nodes", 3, "--noise", 0, "--runtime", runtime
        found = timed(f"{len(direct):,} cases under {runtime}", "simulate", "--cases", path, *options)
        for key in ("condition", "diagnosis"):
            equal = sum(a[key] == b[key] for a, b in zip(found, direct, strict=True))
            print(f"  in {equal:,} the {key} equals that of diagnose")


def year(folder, times):
    text = built_in()["fleet-year"].read_text()
    text = text.replace("count = 7\nage", f"count = {7 * times}\nage")
    (folder / "year.toml").write_text(text.replace("count = 3\nage", f"count = {3 * times}\nage"))
    rows = timed(f"{10 * times} transformers for a year", "simulate", folder / "year.toml")
    print(f"  {len(rows)} transformers, {sum(row['traffic']['stored'] for row in rows):,} readings stored")


JOBS = {
    "demo": lambda _: timed("demo --once", "demo", "--once"),
    "cases": lambda folder: cases(folder, 1),
    "cases-10x": lambda folder: cases(folder, 10),
    "year": lambda folder: year(folder, 1),
    "year-10x": lambda folder: year(folder, 10),
    "plan": lambda folder: timed("plan", "plan", "--report", folder / "plan.html"),
}

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or JOBS:
            JOBS[name](Path(scratch))
