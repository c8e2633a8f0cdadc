"""Reading a table: CPU time and peak memory. Run as `python -m tests.benchmarks.bench_tables [ROWS]`."""

import argparse
import resource
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from evinet.tables import read_table

LEVELS = {
    "H2": 20,
    "CH4": 10,
    "C2H6": 8,
    "C2H4": 5,
    "C2H2": 0.1,
    "CO": 400,
    "CO2": 3000,
    "O2": 9e3,
    "N2": 6e4,
}


def write_log(path, rows, assets=100):
    """Hourly readings of nine gases."""
    random, start = np.random.default_rng(0), datetime(2020, 1, 1)
    with open(path, "w") as file:
        print("Transformer,Time", *LEVELS, sep=",", file=file)
        for first in range(0, rows, 10_000):
            noise = random.normal(1, 0.03, (min(10_000, rows - first), len(LEVELS)))
            for row, values in enumerate((noise * list(LEVELS.values())).round(1).tolist(), first):
                when = start + timedelta(hours=row // assets, seconds=row % assets)
                file.write(f"T{row % assets},{when},{','.join(map(str, values))}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=20_000)
    parser.add_argument("--keep", type=Path, help="write the table here, to run a command on it afterwards")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.keep or Path(folder, "log.csv")
        write_log(path, arguments.rows)
        started = time.process_time()
        table = read_table(path)
        seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{len(table):,} rows of {len(table.channels)} gases: {seconds:.2f} s of CPU, {peak:.0f} MB at most"
    )


if __name__ == "__main__":
    main()
