"""Nodes on a computer, against pymodbus's monitors and the real broker and aggregator."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from evinet.fleet.nodes import list_notices
from evinet.fleet.queries import Queries
from evinet.polling import poller as polling
from evinet.polling.admitting import admit
from evinet.polling.finding import broker_from_afar, broker_from_here
from evinet.polling.part import Polling
from evinet.polling.plant import read_plant
from evinet.polling.poller import Poller
from evinet.polling.spools import DurableFolder, RememberedTime, locked
from evinet.site.backup import back_up, restore
from evinet.site.certificates import own_certificate
from evinet.site.folder import Site
from tests.support.modbus_devices import dead_address, opt100, serial_port, tcp_monitor
from tests.support.polling import ChangingMonitor, counts_in, node_table, serving, stored, write_plant
from tests.support.servers import Mosquitto, free_port, wait_until


def serving_with(site, plant, **options):
    return serving(site, parts=lambda service: [Polling(service, plant)], **options)


@contextmanager
def running(site, plant, broker, spools, **options):
    plant = read_plant(plant)
    poller = Poller(plant, admit(site, plant, broker), spools, **options)
    poller.start()
    try:
        yield poller
    finally:
        poller.stop()


def notices(site):
    with site.open_store() as store:
        return [notice["text"] for notice in list_notices(Queries(store))]


def test_polling_needs_no_set_up_and_stores_the_nodes_own_masses(site, tmp_path):
    with tcp_monitor(opt100()) as address, serial_port(opt100(h2=77)) as port:
        wired = node_table("m2", "T2", port).replace("address", "port")
        plant = write_plant(tmp_path, node_table("m1", "Harbour T1", address), wired)
        with serving_with(site, plant) as service:
            first, second = (wait_until(lambda: stored(site, node))[0] for node in ("m1", "m2"))  # noqa: B023
            assert service.status()["healthy"]
    assert (first["display_name"], first["dated"], first["made_up"]) == ("Harbour T1", True, False)
    assert (first["readings"]["h2"], first["readings"]["co2"], second["readings"]["h2"]) == (230.75, 2800, 77)
    model = site.default_model()
    (masses,) = model.named_masses(model.evidence(np.array([[first["readings"][f] for f in model.features]])))
    assert first["masses"] == pytest.approx(masses, abs=0.01)


def test_each_bad_monitor_gets_one_line_fails_the_health_check_and_delays_no_other(site, tmp_path, caplog):
    with (
        tcp_monitor(opt100(), opt100(unit=2, test=5)) as address,
        dead_address() as refusing,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        plant = write_plant(
            tmp_path,
            node_table("hangs", "T1", f"127.0.0.1:{silent.getsockname()[1]}", timeout_ms=8000),
            node_table("address", "T2", refusing),
            node_table("unit", "T3", address, unit=9),
            node_table("map", "T4", address, unit=2),
            node_table("good", "T5", address),
        )
        with serving_with(site, plant) as service:
            wait_until(lambda: all(len(stored(site, node)) >= 2 for node in ("good", "unit", "map")))
            assert not stored(site, "hangs")
            status = service.status()
    assert re.fullmatch(r"node \w+: .*; check the .* \(and 2 more nodes\)", status["problems"]["monitors"])
    lines = [record.message for record in caplog.records if record.name.startswith("evinet.polling")]
    assert len(lines) == 3
    for line, advice in zip(sorted(lines), ["the address", "the profile", "the unit"], strict=True):
        assert advice in line


def test_a_gateways_bad_monitor_fails_the_sites_health_check_until_it_is_mended(site, tmp_path, monkeypatch):
    monkeypatch.setattr("evinet.aggregator.service.HEARTBEAT_S", 0.1)
    with tcp_monitor(opt100()) as address, serving(site) as service:
        broker = broker_from_afar(site, str(service.address), None, None)

        def gateway(unit):
            plant = write_plant(tmp_path, node_table("m1", "T1", address, unit=unit))
            return running(site, plant, broker, tmp_path / "spools", on_gateway=True)

        with gateway(unit=9):
            assert "node m1 cannot read" in wait_until(lambda: service.status()["problems"])["gateways"]
        with gateway(unit=240):
            wait_until(lambda: stored(site)[-1]["readings"]["h2"] and service.status()["healthy"])


def test_a_restored_site_starts_a_new_epoch_and_confuses_no_numbers(site, tmp_path):
    monitor = ChangingMonitor()
    with tcp_monitor(monitor.device) as address:
        plant = write_plant(tmp_path, node_table("m1", "T1", address))
        with serving_with(site, plant):
            wait_until(lambda: stored(site))
            back_up(site, tmp_path / "backup.zip")
        restore(tmp_path / "backup.zip", tmp_path / "restored")
        restored = Site.open(tmp_path / "restored")
        before = len(stored(restored))
        with serving_with(restored, plant):
            wait_until(lambda: len(stored(restored)) > before)
    old, new = stored(restored)[before - 1 : before + 1]
    assert (new["number"], new["epoch"] != old["epoch"], notices(restored)) == (1, True, [])


def test_an_old_copy_of_a_spool_hides_no_new_reading(site, tmp_path):
    monitor, spools, port = ChangingMonitor(), tmp_path / "spools", free_port()
    broker = broker_from_afar(site, f"127.0.0.1:{port}", None, None)
    with tcp_monitor(monitor.device) as address:
        plant = write_plant(tmp_path, node_table("m1", "T1", address, interval_s=3600))
        with serving(site, f"127.0.0.1:{port}"):
            for count in 1, 2:
                with running(site, plant, broker, spools):
                    wait_until(lambda: len(stored(site)) == count)  # noqa: B023
                if count == 1:
                    shutil.copytree(spools, tmp_path / "copy")
        with running(site, plant, broker, tmp_path / "copy") as poller:
            wait_until(lambda: poller.counters["polls"])  # under number 2, which the site has already
            with serving(site, f"127.0.0.1:{port}"):
                wait_until(lambda: len(stored(site)) == 3 or notices(site))
    assert (counts_in(stored(site)), notices(site)) == ([1, 2, 3], [])
    assert all(each["dated"] for each in stored(site))


@pytest.mark.parametrize("find", [broker_from_here, broker_from_afar], ids=["one login", "own logins"])
def test_readings_outlast_the_aggregator_over_tls(site, tmp_path, caplog, find):
    _, certificate, key = own_certificate(site)
    monitors, listen = [ChangingMonitor(1), ChangingMonitor(2)], f"127.0.0.1:{free_port()}"
    with tcp_monitor(*(monitor.device for monitor in monitors)) as address:
        plant = write_plant(tmp_path, *(node_table(f"m{n}", f"T{n}", address, unit=n) for n in (1, 2)))
        with running(site, plant, find(site, listen, None, None), tmp_path / "spools") as poller:
            for _ in range(2):
                assert "no link to the broker" in wait_until(lambda: poller.problem)
                wanted = monitors[1].readings + 2
                with serving(site, listen, certificate=certificate, key=key):
                    wait_until(lambda: all(len(stored(site, n)) >= wanted for n in ("m1", "m2")))  # noqa: B023
                    wait_until(lambda: poller.problem is None)
    for node in "m1", "m2":
        counts = counts_in(stored(site, node))
        assert counts == list(range(1, len(counts) + 1))
    assert caplog.text.count("connected to the broker again") == 2


def test_the_sites_own_computer_finds_the_broker_that_serve_uses(site):
    with serving(site) as service:
        broker = broker_from_here(site, None, None, None)
    assert (broker.host, broker.port, broker.tls) == ("127.0.0.1", service.port, False)


def test_a_broker_with_no_aggregator_behind_it_is_noticed(site, tmp_path, monkeypatch):
    monkeypatch.setattr(polling, "UNANSWERED_S", 0.1)
    with Mosquitto() as mosquitto, tcp_monitor(opt100()) as address:
        plant = write_plant(tmp_path, node_table("m1", "T1", address))
        with running(site, plant, broker_from_afar(site, mosquitto.address, None, None), tmp_path) as poller:
            assert "the aggregator does not answer" in wait_until(lambda: poller.problem)


def test_a_name_server_that_hangs_delays_no_reading(site, tmp_path, monkeypatch):
    look_up, released = socket.getaddrinfo, threading.Event()

    def hang(host, *rest):
        if host == "broker.invalid":
            released.wait()
            raise socket.gaierror("no answer")
        return look_up(host, *rest)

    with serial_port(opt100()) as port, dead_address() as refusing:
        tables = [node_table(f"m{n}", f"T{n}", refusing, interval_s=3600, unit=n) for n in range(40)]
        plant = write_plant(tmp_path, *tables, node_table("wired", "T", port).replace("address", "port"))
        monkeypatch.setattr(socket, "getaddrinfo", hang)
        with running(site, plant, broker_from_afar(site, "broker.invalid", None, None), tmp_path) as poller:
            try:
                wait_until(lambda: poller.counters["polls"] > poller.counters["failed_polls"], timeout=15)
            finally:
                released.set()


def test_a_node_is_polled_by_one_process_at_a_time(tmp_path):
    script = (
        "import sys, pathlib; from evinet.polling.spools import locked\n"
        "for node in 'm2', 'm1':\n"
        "    with locked(pathlib.Path(sys.argv[1]), [node]): print(node)"
    )
    with locked(tmp_path, ["m1"]):
        other = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert other.stdout == "m2\n"
    assert "another evinet already polls node m1" in other.stderr


def test_a_spools_files_and_their_names_reach_the_disk(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    folder = DurableFolder(tmp_path / "m1")
    for put, name in (folder.append, "spool/1"), (folder.write, "spool/state"):
        put(name, b"data")
        path = tmp_path / "m1" / name
        assert synced[-2:] == [path.stat().st_ino, path.parent.stat().st_ino]
        assert folder.read(name) == b"data"


def test_the_aggregators_time_is_remembered_only_while_the_computers_clock_runs_on(tmp_path, monkeypatch):
    assert RememberedTime(tmp_path).now_ms() == 0
    RememberedTime(tmp_path).keep(1_000_000_000)
    assert RememberedTime(tmp_path).now_ms() == pytest.approx(1_000_000_000, abs=60_000)
    an_hour_behind = time.time_ns() - 3600 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: an_hour_behind)
    assert RememberedTime(tmp_path).now_ms() == 0
