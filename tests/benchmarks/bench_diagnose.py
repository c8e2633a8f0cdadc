"""Time `evinet diagnose` and `triage` from start to exit: one sample, and a table in every output format.

python -m tests.benchmarks.bench_diagnose [ROWS]

The table has 1,000 assets. With over 100,000 rows, the runs that read or write Excel are left out.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from evinet.reports.workbook import write_workbook

MOST_EXCEL_ROWS = 100_000
HEADER = ["Transformer", "Sampled", "Hydrogen", "Methane", "Ethane", "Ethylene", "Acetylene"]


def write_tables(folder, rows):
    """Seeded samples of 1,000 transformers, every one with its own time, as CSV and as Excel."""
    gases = np.random.default_rng(0).lognormal([3.5, 3, 2.5, 2.5, 0], 1.5, (rows, 5)).round(1)
    times = (np.datetime64("2001-01-01T00:00") + 97 * np.arange(rows)).tolist()
    assets = [f"T-{row % 1000}" for row in range(rows)]
    if rows <= MOST_EXCEL_ROWS:
        cells = zip(assets, times, *gases.T.tolist(), strict=True)
        write_workbook(folder / "table.xlsx", "Results", HEADER, cells, rows)
    lines = [",".join(HEADER)]
    for asset, moment, values in zip(assets, times, gases.tolist(), strict=True):
        lines.append(",".join([asset, f"{moment:%d/%m/%Y %H:%M}", *map(str, values)]))
    (folder / "table.csv").write_text("\n".join(lines))
    (folder / "one.csv").write_text("\n".join(lines[:2]))


def main(rows=100_000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, for a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_tables, folder, rows).result()
        print(f"{rows:,} rows\n{'evinet':50}  wall s   CPU s   peak MB")
        for arguments in (
            "diagnose h2=230 ch4=41 c2h6=5 c2h4=60 c2h2=110",
            "diagnose one.csv --format json",
            "diagnose table.csv",
            "diagnose table.csv --format json",
            "diagnose table.xlsx --format json",
            "diagnose table.csv --report out.html",
            "diagnose table.csv --export out.csv",
            "diagnose table.csv --export out.xlsx",
            "triage table.csv",
        ):
            if "xlsx" in arguments and rows > MOST_EXCEL_ROWS:
                continue
            command = [sys.executable, "-m", "evinet", *arguments.split()]
            with (folder / "printed").open("w") as printed:
                start = time.perf_counter()
                process = subprocess.Popen(command, cwd=folder, stdout=printed, stderr=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
            wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
            assert status == 0, arguments
            print(f"{arguments:50}  {wall:6.2f}  {cpu:6.2f}  {usage.ru_maxrss / 1024:8.0f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
