"""The whole node, from main.py, as a process."""

import sys

import pytest

from evinet.boards.firmware import compile_firmware
from evinet.model import load_model
from evinode import wire, wire_host
from tests.support.node_endurance import endure
from tests.support.node_process import (
    GASES,
    BrokerHost,
    NodeProcess,
    package,
    settings_file,
    updated,
    write_board,
)
from tests.support.servers import Mosquitto, wait_until


@pytest.fixture
def broker():
    with Mosquitto() as server:
        yield server


@pytest.fixture
def host(broker):
    with BrokerHost(broker) as client:
        yield client


@pytest.fixture
def options(broker):
    return {"broker": {"host": broker.host, "port": broker.port}, "interval_s": 0.2}


def test_readings_go_on_while_the_link_is_down_and_all_arrive_over_tls(python, tmp_path):
    with Mosquitto(passwords={"n1": "one", "host": "two"}, tls=True) as broker:
        login = {"host": "localhost", "port": broker.port, "username": "n1", "password": "one", "tls": True}
        write_board(tmp_path, python != sys.executable, broker=login, interval_s=0.05)
        (tmp_path / "ca.pem").write_bytes(broker.ca.read_bytes())
        with BrokerHost(broker, "two", broker.ca) as host, NodeProcess(tmp_path, python, "main.py") as node:
            wait_until(lambda: "acknowledged" in node.log)
            broker.kill()
            goal = node.log.count("reading") + 20
            wait_until(lambda: node.log.count("reading") >= goal)
            broker.start()
            wait_until(lambda: len(host.readings) > goal + 5)
    readings = host.decoded()
    assert node.boots == 1
    assert [reading.number for reading in readings] == list(range(1, len(readings) + 1))
    assert readings[-1].values == pytest.approx(list(GASES.values()), rel=0.11)
    assert readings[-1].time_ms > 0
    assert any(readings[-1].masses)
    assert host.report.series.model_id == load_model().id


def test_firmware_is_updated_and_a_broken_release_is_rolled_back(micropython, tmp_path, host, options):
    write_board(tmp_path, **options)
    with NodeProcess(tmp_path, micropython, "main.py") as node:
        assert updated(host, 1, package()) == "kept"
        assert updated(host, 2, package() | {"evinode/node.mpy": b"M\x06 nonsense"}) == "rolled back"
        # Such a release would take readings well, but never another update.
        assert updated(host, 3, package() | {"evinode/wire_update.mpy": b"M\x06 nonsense"}) == "rolled back"
    assert node.log.count("started from slot a") == 3
    assert sorted(number for _, number in host.readings) == list(range(1, len(host.readings) + 1))


def test_settings_that_cut_the_node_off_are_rolled_back(python, tmp_path, host, options):
    write_board(tmp_path, python != sys.executable, **options)
    with NodeProcess(tmp_path, python, "main.py"):
        assert updated(host, 1, {"settings.json": settings_file(interval_s=1)}, trial_s=1) == "rolled back"
        wait_until(lambda: 1000 in {series.interval_ms for series, _ in list(host.readings.values())})


def test_repeated_crashes_lead_to_a_safe_mode_that_an_update_ends(python, tmp_path, host, options):
    write_board(tmp_path, python != sys.executable, **options)
    (tmp_path / "model.bin").write_bytes(b"damaged")
    with NodeProcess(tmp_path, python, "main.py") as node:
        health = wait_until(lambda: host.health)[0]
        assert (node.boots, health.flags, wire_host.RESET_CAUSES[health.reset_cause]) == (
            4,
            wire.SAFE_MODE,
            "crash",
        )
        assert updated(host, 1, {"model.bin": load_model().node_tables()}) == "kept"
        assert host.health[-1].flags == 0


def test_a_model_that_rots_under_a_running_node_makes_no_more_readings(python, tmp_path, host, options):
    write_board(tmp_path, python != sys.executable, **options)
    with NodeProcess(tmp_path, python, "main.py") as node:
        wait_until(lambda: host.readings)
        with (tmp_path / "model.bin").open("r+b") as tables:
            tables.seek(-2, 2)
            tables.write(b"??")
        wait_until(lambda: host.health[-1].flags == wire.SAFE_MODE)
    assert "model tables are damaged" in node.log


def test_the_flashed_files_take_over_from_a_kept_slot_that_rots(micropython, tmp_path, host, options):
    write_board(tmp_path, **options)
    with NodeProcess(tmp_path, micropython, "main.py"):
        assert updated(host, 1, package()) == "kept"
    (tmp_path / "a/evinode/spool.mpy").write_bytes(b"rot")
    with NodeProcess(tmp_path, micropython, "main.py") as node:
        assert updated(host, 2, package()) == "kept"
    assert "cannot start from a" in node.log
    assert "started from slot b" in node.log


def check_endurance(figures, failures):
    assert figures["boots"] == 1
    assert (figures["missing"], figures["in_order"], figures["short_of_memory"]) == (0, True, 0)
    assert figures["connections"] > failures
    assert 1 < figures["uptime_s"] < 3600
    assert figures["free_heap"][2] > figures["free_heap"][1] - 2048


def test_the_heap_stays_flat_through_link_failures_and_a_tick_wrap(tmp_path):
    check_endurance(endure(tmp_path, 1200, 2), 2)


@pytest.mark.soak
@pytest.mark.timeout(1800)
def test_the_heap_stays_flat_over_70000_messages(tmp_path):
    check_endurance(endure(tmp_path, 70_000, 9), 9)


@pytest.mark.parametrize("arch", ["xtensawin", "rv32imc"])
def test_all_of_the_firmware_compiles_for_the_boards(arch):
    files = compile_firmware(arch, {})
    assert {"evinode/runtime.mpy", "evinode/board.mpy", "evinode/kernel_math.mpy"} <= set(files)
    assert "evinode/wire_host.mpy" not in files
    assert files["evinode/kernel_math.mpy"][2] >> 2 == {"xtensawin": 10, "rv32imc": 11}[arch]
    assert sum(map(len, files.values())) < 64_000
