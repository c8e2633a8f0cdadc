"""Makes files.tar.xz: what release 0.1.0 (commit a29cef2) stored, for the tests of upgrades.

    python tests/released/make.py CHECKOUT

CHECKOUT is a checkout of that release, installed with its `test` extra in CHECKOUT/.venv. This script starts
itself again there, so the release's own code writes every file. PostgreSQL's pg_dump must be on PATH.
All the data is made up, and so are the secrets. `tests/released/__init__.py` lists the files.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

START = 1_748_736_000  # 2025-06-01 00:00 UTC
PUMP_FEATURES = ("vibration", "temperature", "current")
PUMP_STATES = {"normal": (2.0, 45.0, 11.0), "bearing": (9.0, 70.0, 12.0), "blocked": (3.0, 55.0, 19.0)}


def evinet(*arguments):
    command = [sys.executable, "-m", "evinet", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train_pump_model(out):
    draw = random.Random(1)
    rows = [
        ",".join([*(f"{value * draw.gauss(1, 0.08):.2f}" for value in values), label])
        for label, values in PUMP_STATES.items()
        for _ in range(30)
    ]
    (out / "pump.csv").write_text("\n".join([",".join([*PUMP_FEATURES, "label"]), *rows, ""]))
    evinet("train", out / "pump.csv", "--out", out / "pump.json")


def flash_pump_node(folder, pump_file):
    with tempfile.TemporaryDirectory() as board:
        node = ["--node", "p1", "--asset", "P1", "--sensor", "demo", "--chip", "esp32c3"]
        evinet("flash", "--site", folder, "--model", pump_file, "--out", board, *node)


def live_through_history(folder, pump_file, database=None):
    """Six days of a site, an hour at a time. Return the time at their end."""
    from evinet.service.alarm_log import acknowledge
    from evinet.service.site import Site
    from evinet.service.store import Store

    from evinet.model import load_model
    from tests.support.reports import ARCING, HEALTHY, HOT
    from tests.support.serving import Rig

    site, pump = Site.open(folder, name="north", secret=bytes(range(32))), load_model(pump_file)
    with Store.open(site, database) as store:
        rig = Rig(site, store)
        rig.now = START

        def restart(model=None):
            rig.restart(model)
            rig.aggregator.channels = ["mqtt", "webhook"]  # nothing delivers them, so the outbox fills

        def open_gas_alarm(asset):
            return next(a["id"] for a in rig.alarms(is_open=True) if a["asset"] == asset and not a["node"])

        restart()
        n1, n2, n3, n4 = (rig.node(name, "T1") for name in ("n1", "n2", "n3", "n4"))
        n5 = rig.node("n5", "T2")
        healthy = dict.fromkeys((n1, n2, n3, n4, n5), HEALTHY)
        rig.run(12, healthy)

        # The release serves one model at a time, and keeps raw what the other model's nodes send.
        flash_pump_node(folder, pump_file)
        p1 = rig.node("p1", "P1", model=pump)
        restart(pump)
        rig.run(3, healthy | {p1: PUMP_STATES["normal"]})
        restart()
        rig.run(3, healthy | {p1: PUMP_STATES["bearing"]})

        # n3 is revoked. n4 moves to T2, and its spool goes on counting. The pump's node falls silent.
        evinet("nodes", "revoke", "n3", "--site", folder)
        moved = rig.node("n4", "T2")
        moved.records, moved.oldest, moved.boot = n4.records, n4.oldest, 2
        rig.run(8, {n1: HEALTHY, n2: HEALTHY, moved: HOT, n5: HOT})
        healthy = dict.fromkeys((n1, n2, moved, n5), HEALTHY)
        rig.run(90, healthy)

        faulty = {n1: ARCING, n2: ARCING, moved: HOT, n5: HOT}
        rig.run(8, faulty)
        acknowledge(rig.queries, open_gas_alarm("T1"), "ann", "Load reduced; a sample is on its way – 3 °C")
        n2.measure(0, ARCING)
        n2.boot += 1  # it restarted before it was told the time, so that reading cannot be dated
        rig.send(n2)
        restart()
        rig.run(10, faulty)
        acknowledge(rig.queries, open_gas_alarm("T2"), "ann", "Not yet taken in by the aggregator")
        rig.aggregator.close()
    flash_pump_node(folder, pump_file)  # the folder's latest model is now not the one that was served
    site.close()
    return rig.now


def export(folder, out):
    out.mkdir()
    for what in ("readings", "alarms", "notices"):
        evinet("export", what, "--site", folder, "--out", out / f"{what}.jsonl")
    (out / "nodes.jsonl").write_text(evinet("nodes", "--site", folder, "--format", "json"))


def make(out):
    from tests.support.servers import Postgres

    train_pump_model(out)
    shutil.copy("simulator/evisim/scenarios/life-cycle.toml", out / "scenario.toml")
    site = out / "site"
    facts = {"now": live_through_history(site, out / "pump.json")}
    facts["passwords"] = {
        "ann": evinet("logins", "add", "ann", "--site", site).strip(),
        "wall": evinet("logins", "add", "wall", "--read-only", "--site", site).strip(),
    }
    evinet("nodes", "add-client", "scada", "--site", site, "--out", out / "scada.json")
    evinet("backup", out / "backup.zip", "--site", site)
    export(site, out / "expected")
    (out / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")

    with Postgres() as server:
        live_through_history(out / "postgresql-site", out / "pump.json", server.url)
        export(out / "postgresql-site", out / "postgresql-expected")
        command = ["pg_dump", "--no-owner", "--no-privileges", "--inserts", server.url]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines(True)
    # Without psql's own commands, any client can run it.
    (out / "postgresql.sql").write_text("".join(line for line in lines if not line.startswith("\\")))


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main(checkout):
    script, environment = Path(__file__).resolve(), checkout / ".venv"
    if Path(sys.prefix).resolve() != environment:
        os.chdir(checkout)
        python = environment / "bin" / "python"
        variables = os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": "1"}
        os.execve(python, [python, script, checkout], variables)
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder))
        with tarfile.open(script.with_name("files.tar.xz"), "w:xz", preset=9) as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.add(path, path.name, filter=without_owner)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
