"""500 OPT100s polled each minute, a tenth of them dead: by `serve --poll`, and by a gateway over TLS.

python -m tests.benchmarks.bench_gateway [MINUTES]

Each process may open 1,024 files. Its CPU time is taken over whole minutes, after the first round.
"""

import asyncio
import multiprocessing
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import psutil
from pymodbus.server import ModbusTcpServer

from evinet.site.folder import Site
from evinet.store.nodes import read_streams
from tests.support.polling import ChangingMonitor, Gateway, node_table, stored, write_plant
from tests.support.serving import Serve

MONITORS, INTERVAL_S, FIRST_ROUND_S, OPEN_FILES = 500, 60, 35, 1024


def play_monitors(pipe):
    """In another process, so that their work is not counted. A dead one connects and says nothing."""

    async def play():
        held = []
        for number in range(MONITORS):
            if number % 10:
                server = ModbusTcpServer([ChangingMonitor().device], address=("127.0.0.1", 0))
                await server.serve_forever(background=True)
                held.append(server.transport.sockets[0])
            else:
                held.append(socket.create_server(("127.0.0.1", 0)))
        pipe.send([f"127.0.0.1:{each.getsockname()[1]}" for each in held])
        await asyncio.Event().wait()

    asyncio.run(play())


def cpu_s(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def peak_mb(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def report_timing(title, folder):
    site, times = Site.open(folder), defaultdict(list)
    for reading in stored(site):
        if reading["readings"]["h2"] is not None:
            times[reading["node"]].append(datetime.fromisoformat(reading["time"]).timestamp())
    off_s = max(abs(b - a - INTERVAL_S) for own in times.values() for a, b in pairwise(own))
    with site.open_store() as store, store.reading() as db:
        waits = [each.heard_ms - each.latest.time_ms for each in read_streams(db, site.name) if each.latest]
    print(
        f"{title}: {len(times)} monitors gave {min(map(len, times.values()))} readings or more each, at most"
        f" {off_s:.2f} s off their interval; the last of each came within {max(waits) / 1000:.2f} s"
    )


def main(minutes=2):
    here, there = multiprocessing.Pipe()
    monitors = multiprocessing.Process(target=play_monitors, args=(there,), daemon=True)
    monitors.start()
    tables = [node_table(f"m{n}", f"Unit {n}", at, INTERVAL_S) for n, at in enumerate(here.recv())]
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        plant = write_plant(folder, *tables)
        hub = stack.enter_context(Serve(folder / "hub", "--tls", "--quiet"))
        keys = ["gateway", plant, "--write-keys", "--site", folder / "hub", "--broker", hub.address]
        subprocess.run([sys.executable, "-m", "evinet", *keys], check=True)
        processes = {
            "serve --poll, with its dashboard": stack.enter_context(
                Serve(folder / "alone", "--poll", plant, "--web", "127.0.0.1:0")
            ),
            "gateway": stack.enter_context(Gateway(plant)),
            "the gateway's aggregator": hub,
        }
        time.sleep(FIRST_ROUND_S)
        before = {name: cpu_s(server) for name, server in processes.items()}
        time.sleep(60 * minutes)
        for name, server in processes.items():
            share = (cpu_s(server) - before[name]) / (60 * minutes)
            print(f"{name}: {share:.1%} of a core, at most {peak_mb(server):.0f} MB")
        report_timing("serve --poll", folder / "alone")
        report_timing("gateway", folder / "hub")
    monitors.terminate()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
