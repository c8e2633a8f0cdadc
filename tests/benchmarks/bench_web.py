"""Every page over HTTP, and an asset's charts in a browser, for a large fleet.

    python -m tests.benchmarks.bench_web [FOLDER]

The fleet has 1,000 assets of 20 samples, and 100 of them have been monitored hourly for five years. A FOLDER
keeps it, and it serves for three hours, until its readings go stale. The server is `evinet serve --web-only`.
A time runs from sending the request to holding the whole answer. CPU is the mean that the server spent.
"""

import sys
import tempfile
import time
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import psutil
from sqlalchemy import insert, literal, select

from evinet.aggregator.aggregator import Aggregator
from evinet.diagnosis import diagnose
from evinet.fleet.alarms import list_alarms
from evinet.fleet.importing import import_table
from evinet.fleet.queries import Queries
from evinet.readings import Reading
from evinet.site.folder import Site
from evinet.store import schema
from evinet.store.outcomes import outcome_columns
from evinet.store.readings import ReadingKey, add_readings, reading_row
from evinet.tables import read_table
from tests.support.browser import chromium
from tests.support.pages import DRAWN
from tests.support.reports import HEALTHY, HOT, HOUR, Reporter, gas_model, node_evidence
from tests.support.servers import free_port
from tests.support.serving import Serve

ASSETS, SAMPLES, MONITORED, HOURS = 1000, 20, 100, 5 * 8766
RECENT_HOURS, RUNS = 6, 5
PAGE_MS, CHARTS_MS = 300, 1500
OTHERS = {"co": 300.0, "co2": 2900.0, "o2": 9000.0, "n2": 60000.0}
CHANNELS = (*gas_model().features, *OTHERS)

_ASSET = "/assets/large/{asset}"
_PATHS = (
    *("/", "/?search=T1", "/?rows=all", _ASSET, f"{_ASSET}/figures", f"{_ASSET}/figures?days=36500"),
    *("/alarms", "/alarms/{id}", "/nodes", "/register", "/register/large/{asset}", "/import", "/diagnose"),
    *("/api", "/api/v1/assets", f"/api/v1{_ASSET}", f"/api/v1{_ASSET}/history", "/api/v1/triage.csv"),
    *("/api/v1/register", "/api/v1/alarms", "/api/v1/nodes", "/metrics"),
)


def gases(asset, count):
    """(count, channels). One asset in ten is overheating."""
    usual = [*(HOT if asset % 10 == 0 else HEALTHY), *OTHERS.values()]
    return (usual * np.random.default_rng(asset).normal(1, 0.03, (count, len(usual)))).round(1)


def fill(folder):
    site, now = Site.open(folder, name="large"), time.time()
    if (folder / "filled").exists():
        return site
    with site.open_store() as store:
        import_table(
            Queries(store), site.name, read_table(samples(), "lab.csv", features=CHANNELS[:5]), "kim"
        )
        nodes = [Reporter(site, f"n{asset}", f"T{asset}", others=OTHERS) for asset in range(MONITORED)]
        for asset, node in enumerate(nodes):
            for hours_ago, values in zip(range(RECENT_HOURS)[::-1], gases(asset, RECENT_HOURS), strict=True):
                node.measure(now - hours_ago * HOUR, tuple(values))
        with Aggregator(site, store, gas_model()) as aggregator:
            aggregator.handle([node.report() for node in nodes])
            aggregator.tick()
        add_history(store, now - RECENT_HOURS * HOUR)
    (folder / "filled").touch()
    return site


def samples():
    days = [date.today() - timedelta(30 + 182 * number) for number in range(SAMPLES)]
    rows = (
        f"T{asset},{day},{','.join(map(str, values))}"
        for asset in range(ASSETS)
        for day, values in zip(days, gases(asset, SAMPLES).tolist(), strict=True)
    )
    return "\n".join([f"Asset,Date,{','.join(CHANNELS)}", *rows]).encode()


def add_history(store, end):
    """Store five years of T0's readings, and let the database copy them to the other monitored assets."""
    model, values = gas_model(), gases(0, HOURS)
    novelty, masses = node_evidence(model, HOT)
    first, *others = (schema.id_of("large", "asset", f"T{asset}") for asset in range(MONITORED))
    rows = []
    outcomes = outcome_columns(diagnose(model, values[:, :5]))
    for number, (own, outcome) in enumerate(zip(values.tolist(), outcomes, strict=True)):
        time_ms, named = round((end - number * HOUR) * 1000), dict(zip(CHANNELS, own, strict=True))
        reading = Reading(
            "n0", time_ms, named, HOUR * 1000, model_id=model.id, masses=masses, novelty=novelty
        )
        row = reading_row(first, ReadingKey(0, HOURS - number), reading)
        rows.append(row | outcome | {"kind": "node", "reliability": 1.0, "digest": bytes(8)})
    with store.writing() as db:
        add_readings(db, rows[::-1])
    table = schema.readings
    for number, asset_id in enumerate(others, 1):
        own = {"asset_id": literal(asset_id), "stream_id": literal(number), "source": literal(f"n{number}")}
        copy = select(*(own.get(column.name, column) for column in table.c))
        with store.writing() as db:
            db.execute(insert(table).from_select(table.c.keys(), copy.where(table.c.stream_id == 0)))


def main(folder):
    site, url = fill(folder), f"http://127.0.0.1:{free_port()}"
    with site.open_store() as store:
        # Each run takes another monitored asset, so that none finds its readings in SQLite's cache.
        found = {alarm["asset"]: alarm for alarm in list_alarms(Queries(store), is_open=True)}
        alarms = [found[f"T{asset}"] for asset in range(0, 10 * RUNS, 10)]
    with (
        Serve(folder, "--web-only", "--web", url.removeprefix("http://")) as serve,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        server = psutil.Process(serve.process.pid)
        print(f"{'ms':<46}{'first':>7}{'median':>8}{'slowest':>9}{'CPU':>6}")
        for path in _PATHS:
            runs = (partial(fetch, client, path.format(**alarm)) for alarm in alarms)
            # The charts' data counts towards the time of the charts.
            measure(path, runs, lambda: [server], CHARTS_MS if "/figures" in path else PAGE_MS)
        if sum(asset["fresh_nodes"] for asset in client.get("/api/v1/assets").json()["items"]) < MONITORED:
            sys.exit(f"the readings in {folder} have gone stale, which is less work; delete it")
        print(
            "From asking for the page until all its charts are drawn. CPU is the server's and the browser's."
        )
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.goto(url)
            for path in (_ASSET, f"{_ASSET}?days=36500"):
                runs = (partial(draw, page, url + path.format(**alarm)) for alarm in alarms[:3])
                measure(path, runs, lambda: psutil.Process().children(recursive=True), CHARTS_MS)


def fetch(client, path):
    client.get(path).raise_for_status()


def draw(page, url):
    page.goto(url)
    page.wait_for_function(DRAWN)


def measure(name, runs, processes, target_ms):
    def cpu_ms():
        return 1000 * sum(sum(process.cpu_times()[:4]) for process in processes())

    walls, cpu_before = [], cpu_ms()
    for run in runs:
        before = time.perf_counter()
        run()
        walls.append(1000 * (time.perf_counter() - before))
    cpu, late = (cpu_ms() - cpu_before) / len(walls), f"  over {target_ms} ms" * (max(walls) > target_ms)
    print(f"{name:<46}{walls[0]:7.0f}{median(walls):8.0f}{max(walls):9.0f}{cpu:6.0f}{late}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
