import csv
import json
import resource
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evinet.cli import main
from evinet.fleet.alarms import acknowledge
from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient
from evinet.site.folder import Site
from evinet.tables import read_table
from tests.support.reports import ARCING, HOUR, Reporter
from tests.support.servers import free_port, is_listening, wait_until
from tests.support.serving import Serve


@pytest.fixture
def run(capsys):
    """Run a command in this process; return its exit status, output and remarks."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        return end.value.code, *capsys.readouterr()

    return run


def answer(link, node):
    link.send([node.report()])
    return node.hear(link.receive(0.3))


@pytest.mark.parametrize("form", ["table", "json"])
def test_serve_makes_a_site_prints_diagnoses_and_stops_cleanly(tmp_path, form):
    with Serve(tmp_path / "new", "--format", form) as server:
        node = Reporter(Site.open(tmp_path / "new", create=False), "n1", "T1").measure(time.time(), ARCING)
        with BrokerClient(Endpoint(server.host, server.port), [node.down_topic]) as link:
            link.send([(node.topic, b"rubbish")])
            wait_until(lambda: answer(link, node))
        server.stop()
        assert server.process.returncode == 0
        assert "Traceback" not in server.log
        assert "warning: ignored a message" in server.log
        line = next(line for line in server.log.splitlines() if "D2" in line)
    if form == "json":
        assert json.loads(line)["nodes"][0]["node"] == "n1"
    else:
        assert line.split()[1:4] == ["T1", "act", "D2"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit another process's files")
def test_serve_rides_out_a_disk_that_takes_no_more(site):
    node = Reporter(site, "n1", "T1").measure(time.time() - HOUR)
    with (
        Serve(site.path, "--quiet") as server,
        BrokerClient(Endpoint(server.host, server.port), [node.down_topic]) as link,
    ):
        wait_until(lambda: answer(link, node))
        usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4000, usual[1]))
        link.receive(0.3)
        node.measure(time.time())
        wait_until(lambda: answer(link, node) == 2 or "acknowledging nothing" in server.log)
        assert 2 not in [answer(link, node) for _ in range(5)]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        wait_until(lambda: answer(link, node) == 2)
        assert "serving site north again" in server.log


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a file that is always full")
def test_serve_goes_on_when_its_log_is_full(site):
    node, port = Reporter(site, "n1", "T1").measure(time.time()), free_port()
    command = [sys.executable, "-m", "evinet", "serve", "--no-web", "--site", site.path]
    with (
        open("/dev/full", "w") as full,
        subprocess.Popen([*command, "--listen", f"127.0.0.1:{port}"], stdout=full) as server,
    ):
        try:
            wait_until(lambda: is_listening(port))
            with BrokerClient(Endpoint("127.0.0.1", port), [node.down_topic]) as link:
                wait_until(lambda: answer(link, node) == 1)
                node.measure(time.time())
                wait_until(lambda: answer(link, node) == 2)
        finally:
            server.kill()


def test_serve_gives_one_line_for_each_mistake(run, site, tmp_path):
    (tmp_path / "model.json").write_text('{"classes": [')
    with socket.create_server(("127.0.0.1", 0)) as taken:
        free = "--listen", "127.0.0.1:0"
        for options, cause in [
            (["--listen", f"127.0.0.1:{taken.getsockname()[1]}"], "already in use"),
            (["--broker", f"127.0.0.1:{free_port()}"], "cannot reach the broker"),
            ([*free, "--model", tmp_path / "model.json"], "model.json"),
            ([*free, "--rule", "best"], "micer"),
            ([*free, "--retention-days", "0"], "retention"),
            ([*free, "--certificate", tmp_path / "model.json"], "certificate"),
            ([*free, "--name", "south"], "is named north"),
            ([*free, "--broker", "127.0.0.1"], "embedded broker"),
        ]:
            status, _, remarks = run("serve", "--site", site.path, *options)
            assert (status, remarks.count("\n")) == (1, 1)
            assert cause in remarks


def test_nodes_lists_health_and_revokes_one(run, rig):
    rig.now = time.time() - HOUR
    rig.run(1, {rig.node("n1"): None, rig.node("n2"): None})
    rig.node("n3")
    assert run("nodes", "revoke", "n2", "--site", rig.site.path)[0] == 0
    assert "no node named 'n9'" in run("nodes", "--site", rig.site.path, "revoke", "n9")[2]
    listed = [
        json.loads(line) for line in run("nodes", "--site", rig.site.path, "--format", "json")[1].splitlines()
    ]
    assert [node["state"] for node in listed] == ["ok", "revoked", "never heard"]
    assert "90000" in run("nodes", "--site", rig.site.path)[1]


def test_a_clients_password_goes_to_a_private_file_only(run, site, tmp_path):
    _, *printed = run("nodes", "add-client", "scada", "--out", tmp_path / "login.json", "--site", site.path)
    assert json.loads((tmp_path / "login.json").read_text())["password"] == site.clients()["scada"].password
    assert site.clients()["scada"].password not in "".join(printed)
    assert (tmp_path / "login.json").stat().st_mode & 0o077 == 0
    run("nodes", "revoke-client", "scada", "--site", site.path)
    assert site.clients() == {}


@pytest.mark.parametrize("command", [["nodes"], ["export"], ["backup", "x.zip"]])
def test_only_serve_makes_a_site(run, tmp_path, command):
    status, _, remarks = run(*command, "--site", tmp_path / "typo")
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert "is not a site" in remarks


def test_exported_readings_can_be_read_back(run, any_rig, tmp_path):
    any_rig.run(4, {any_rig.node(): ARCING, any_rig.node("n2", "T2"): None})
    site = "--site", any_rig.site.path
    assert run("export", *site, "--out", tmp_path / "all.csv")[0] == 0
    stored = [list(reading["readings"].values()) for reading in any_rig.readings()]
    assert read_table(tmp_path / "all.csv").values.tolist() == stored
    period = "--since", "2027-01-15T11:00+01:00", "--until", "2027-01-15T12:00"
    lines = run("export", *site, "--format", "json", "--asset", "T2", *period)[1].splitlines()
    assert [(row["asset"], row["number"]) for row in map(json.loads, lines)] == [("T2", 2), ("T2", 3)]
    assert "not a time" in run("export", *site, "--since", "01/02/2027")[2]
    assert "no asset named" in run("export", *site, "--asset", "T9")[2]


def test_an_exported_note_is_no_formula(run, rig):
    node = rig.node()
    rig.run(20, {node: ARCING})
    acknowledge(rig.queries, rig.alarms()[0]["id"], "@kim", '=SUM(1,"2")\nmore')
    (row,) = csv.DictReader(run("export", "alarms", "--site", rig.site.path)[1].splitlines(keepends=True))
    assert (row["acknowledged_by"], row["note"]) == ("'@kim", '\'=SUM(1,"2")\nmore')
    rig.send(node, node.seal(b"short"))
    assert b"short".hex() in run("export", "notices", "--site", rig.site.path)[1]


def test_backup_and_restore_from_the_command_line(run, rig, tmp_path):
    rig.run(2, {rig.node(): None})
    assert run("backup", tmp_path / "b.zip", "--site", rig.site.path)[0] == 0
    assert run("restore", tmp_path / "b.zip", "--site", tmp_path / "again")[0] == 0
    assert run("export", "--site", tmp_path / "again") == run("export", "--site", rig.site.path)
