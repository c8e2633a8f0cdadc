"""Every page and endpoint over HTTP, with 1,000 assets and five million stored readings.

    python -m tests.benchmarks.bench_web [FOLDER]

The site is that of bench_queries: filling it takes some minutes, and a FOLDER keeps it for three hours.
The server is `evinet serve --web-only`, which caches no answer. A time runs from sending the request to
holding the whole answer. CPU is the mean that the server spent.
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
import psutil

from evinet.fleet.alarms import list_alarms
from evinet.fleet.queries import Queries
from evinet.store import schema
from tests.benchmarks.bench_queries import ASSETS, fill
from tests.support.fleet import noisy
from tests.support.reports import ARCING, HEALTHY, HOT
from tests.support.servers import free_port
from tests.support.serving import Serve

TARGET_MS, RUNS = 300, 9
_ASSET = "/assets/large/{asset}"
_READS = (
    *("/", _ASSET, f"{_ASSET}/figures", "/alarms", "/alarms/{id}", "/nodes", "/diagnose", "/api"),
    *("/api/v1/assets", f"/api/v1{_ASSET}", f"/api/v1{_ASSET}/history", "/api/v1/alarms"),
    *("/api/v1/alarms/{id}", "/api/v1/nodes?limit=3000", "/api/v1/notices", "/api/v1/health"),
    *("/api/openapi.json", "/metrics", "/health"),
)


def requests():
    rows = (",".join(f"{ppm:.1f}" for ppm in row) for oil in (HEALTHY, HOT, ARCING) for row in noisy(oil))
    upload = {"files": {"file": ("lab.csv", "\n".join(["H2,CH4,C2H6,C2H4,C2H2", *rows]))}}
    yield from (("GET", path, {}) for path in _READS)
    yield "POST", "/api/v1/alarms/{id}/acknowledge", {"json": {"note": "timed"}}
    yield from (("POST", path, upload) for path in ("/diagnose", "/api/v1/diagnose"))


def main(folder):
    site, address = fill(folder), f"127.0.0.1:{free_port()}"
    with (
        Serve(folder, "--web-only", "--web", address) as serve,
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client,
        site.open_store() as store,
    ):
        queries = Queries(store)
        if sum(asset.diagnosis is not None for asset in queries.fleet()) < ASSETS:
            sys.exit(f"the readings in {folder} have gone stale, which is less work; delete it")
        # Each run takes another asset, so that none finds its readings in SQLite's cache.
        alarms = list({alarm["asset"]: alarm for alarm in list_alarms(queries, is_open=True)}.values())
        client.get("/static/icon.svg")  # waits until the server is up
        print(f"{'ms':<46}{'first':>7}{'median':>8}{'slowest':>9}{'CPU':>6}{'KB':>7}")
        for request in requests():
            measure(client, psutil.Process(serve.process.pid), alarms[:RUNS], *request)
        with store.writing() as db:
            db.execute(schema.acknowledgements.delete())


def measure(client, server, alarms, method, path, options):
    walls, cpu_before = [], sum(server.cpu_times()[:2])
    for alarm in alarms:
        before = time.perf_counter()
        response = client.request(method, path.format(**alarm), **options).raise_for_status()
        walls.append(1000 * (time.perf_counter() - before))
    cpu = 1000 * (sum(server.cpu_times()[:2]) - cpu_before) / len(walls)
    print(
        f"{method:<5}{path:<41}{walls[0]:7.0f}{median(walls):8.0f}{max(walls):9.0f}{cpu:6.0f}"
        f"{len(response.content) / 1000:7.0f}" + f"  over {TARGET_MS} ms" * (max(walls) > TARGET_MS),
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
