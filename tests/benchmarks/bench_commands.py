"""Time each command from start to exit, at a usual size and at ten times that.

    python -m tests.benchmarks.bench_commands [WORD...]

With words, only the commands that begin with one of them are timed. The inputs are seeded and made up: a
fleet of 300 transformers with 10 samples of nine gases each, a monitor's hourly year, and 500 labelled cases.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

GASES = "H2,CH4,C2H6,C2H4,C2H2,CO,CO2,O2,N2"
HEALTHY = np.array([12, 9, 8, 4, 0.05, 300, 2500, 9000, 55000])
FAULTS = {
    "Normal": [12, 9, 8, 4, 0.05],
    "PD": [900, 60, 15, 2, 0.05],
    "D1": [200, 30, 8, 25, 90],
    "D2": [600, 200, 30, 300, 350],
    "T1": [60, 150, 120, 25, 0.05],
    "T2": [120, 400, 150, 350, 1],
    "T3": [250, 700, 250, 1800, 15],
}

# In order: the later ones use what the earlier ones made.
COMMANDS = (
    "diagnose h2=230 ch4=41 c2h6=5 c2h4=60 c2h2=110",
    "diagnose fleet.csv",
    "diagnose fleet.csv --format json",
    "diagnose fleet.csv --export out.xlsx",
    "diagnose fleet.csv --report out.html",
    "triage fleet.csv",
    "triage fleet.csv --report list.html --export list.xlsx",
    "replay log.csv",
    "replay log.csv --plot log.html",
    "import fleet.csv",
    "import fleet.csv --preview",
    "import log.csv --asset monitored",
    "import asset=T-7 h2=40 ch4=12 c2h6=9 c2h4=5 c2h2=0",
    "triage",
    "assets",
    "assets change T-7 --year 1990",
    "assets import register.csv",
    "export --out readings.csv",
    "export alarms",
    "scada",
    "notify",
    "flash --node n1 --asset T-7 --chip esp32 --out board",
    "nodes",
    "logins",
    "backup site.zip",
    "restore site.zip --site restored",
    "import --undo 1",
    "train cases.csv --out model.json",
    "evaluate cases.csv",
    "compare cases.csv",
    "cluster fleet.csv",
    "simulate --cases cases.csv",
)


def write_rows(path, header, *columns):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))]))


def write_inputs(folder, factor):
    chance, assets, hours, cases = np.random.default_rng(2027), 300 * factor, 8760 * factor, 500 * factor
    names = [f"T-{number}" for number in range(assets)]
    levels = np.repeat(HEALTHY * chance.lognormal(0, [0.9] * 5 + [0.4] * 4, (assets, 9)), 10, axis=0)
    gases = (levels * chance.lognormal(0, 0.12, levels.shape)).round(1)
    days = (
        np.datetime64("2016-06-01")
        + 365 * np.tile(np.arange(10), assets)
        + chance.integers(0, 60, len(gases))
    )
    write_rows(folder / "fleet.csv", f"Transformer,Date,{GASES}", np.repeat(names, 10), days, *gases.T)
    write_rows(
        folder / "register.csv", "Name,Year,MVA", names, chance.integers(1965, 2015, assets), [40] * assets
    )

    gases = (HEALTHY * chance.lognormal(0, 0.04, (hours, 9)) * np.linspace(1, 2, hours)[:, None]).round(1)
    times = np.datetime64("2026-12-01T00:00") - 60 * np.arange(hours)[::-1]
    write_rows(folder / "log.csv", f"Time,{GASES}", times, *gases.T)

    labels = chance.choice(list(FAULTS), cases)
    gases = (np.array([FAULTS[label] for label in labels]) * chance.lognormal(0, 0.6, (cases, 5))).round(1)
    write_rows(folder / "cases.csv", "H2,CH4,C2H6,C2H4,C2H2,Fault", *gases.T, labels)


def run(command, folder):
    """Seconds on the clock, and the most memory in MB."""
    with (folder / "printed").open("w") as printed, (folder / "remarks").open("w") as remarks:
        start = time.perf_counter()
        arguments = [sys.executable, "-m", "evinet", *command.split()]
        process = subprocess.Popen(arguments, cwd=folder, stdout=printed, stderr=remarks)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command}: {(folder / 'remarks').read_text()[-500:]}"
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(*words):
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as tenfold:
        write_inputs(Path(usual), 1)
        write_inputs(Path(tenfold), 10)
        print("| `evinet` | Usual, s | Ten times, s | Ten times, MB |\n|---|--:|--:|--:|")
        for command in COMMANDS:
            if not words or command.split()[0] in words:
                (small_s, _), (large_s, large_mb) = run(command, Path(usual)), run(command, Path(tenfold))
                print(f"| `{command}` | {small_s:.1f} | {large_s:.1f} | {large_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
