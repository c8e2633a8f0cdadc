"""The read side over 1,000 assets and five million readings, all taken in by the real aggregator.

    python -m tests.benchmarks.bench_queries [FOLDER]

Filling the site takes some minutes. With a FOLDER it is kept there, and used again by the next run.
"""

import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from evinet.aggregator.aggregator import Aggregator
from evinet.fleet.alarms import list_alarms
from evinet.fleet.history import history, stored_readings
from evinet.fleet.nodes import list_nodes
from evinet.fleet.queries import Queries
from evinet.site.folder import Site
from tests.support.fleet import NODES_AN_ASSET, make_fleet
from tests.support.reports import HOUR, gas_model

ASSETS, HOURS = 1000, 1667


def fill(folder):
    """Make the site unless it is there, and return it. Its last readings are as old as the site."""
    site = Site.open(folder, name="large")
    if (folder / "filled").exists():
        return site
    fleet, end = make_fleet(site, ASSETS * NODES_AN_ASSET), time.time()
    with site.open_store() as store, Aggregator(site, store, gas_model()) as aggregator:
        for start in range(0, len(fleet), 150):
            group = fleet[start : start + 150]
            for place, (node, pool) in enumerate(group):
                for hour in range(HOURS):
                    node.measure(end - (HOURS - 1 - hour) * HOUR, pool[(hour * 7 + place) % len(pool)])
            for first in range(1, HOURS + 1, 32):
                aggregator.handle([node.report(first) for node, _ in group])
            for node, _ in group:
                node.records.clear()
        assert aggregator.counters["readings"] == len(fleet) * HOURS
    (folder / "filled").touch()
    return site


def main(folder):
    site = fill(folder)
    made = (folder / "filled").stat().st_mtime
    with site.open_store() as store:
        queries = Queries(store, clock=lambda: made)
        print(f"{store.path.stat().st_size / (ASSETS * NODES_AN_ASSET * HOURS):.0f} bytes a reading")
        for name, query in {
            "the fleet": queries.fleet,
            "one asset": lambda: queries.asset("large", "T500"),
            "its whole history": lambda: history(queries, "large", "T500"),
            "all nodes": lambda: list_nodes(queries),
            "alarms": lambda: list_alarms(queries),
            "exporting 20,000 readings": lambda: sum(1 for _ in islice(stored_readings(queries), 20_000)),
            "starting an aggregator": lambda: start(site, store),
        }.items():
            times = []
            for _ in range(5):
                before = time.perf_counter(), time.process_time()
                query()
                times.append((time.perf_counter() - before[0], time.process_time() - before[1]))
            wall, cpu = sorted(times)[2]
            print(f"{name:<28}{wall * 1000:7.0f} ms{cpu * 1000:7.0f} ms of CPU", flush=True)


def start(site, store):
    with Aggregator(site, store, gas_model()) as aggregator:
        aggregator.handle([("", b"")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
