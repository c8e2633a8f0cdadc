"""A board that the release flashed, under MicroPython, on its way to this firmware and back."""

import json
import shutil

import pytest

from evinode import wire, wire_host
from tests.support.node_process import DEMO, BrokerHost, NodeProcess, package, settings_file, updated
from tests.support.node_rig import KEY
from tests.support.servers import Mosquitto, wait_until

ARCING = (600, 150, 20, 250, 400)
WITH_CO = DEMO | {"measures": [*DEMO["measures"], "co"], "values": DEMO["values"] | {"co": 300}}


@pytest.fixture
def broker():
    with Mosquitto() as server:
        yield server


@pytest.fixture
def board(released_node, tmp_path, broker):
    """The release's files, with only the key, the site's name and the broker changed to the test's."""
    folder = shutil.copytree(released_node / "board", tmp_path / "board")
    changes = {"site": "site", "broker": {"host": broker.host, "port": broker.port}, "update_counter": 0}
    settings = json.loads((folder / "settings.json").read_text())
    (folder / "settings.json").write_text(
        json.dumps(settings | changes | {"interval_s": 0.2, "write_gap_s": 0})
    )
    (folder / "key").write_bytes(KEY)
    return folder


def taken(node):
    return [int(line.split()[2]) for line in node.log.splitlines() if line.startswith("evinode: reading")]


def check_whole(host, node):
    """Every reading taken arrives, in one epoch. The host has refused any number used twice."""
    numbers = taken(node)
    wait_until(lambda: len(host.readings) >= numbers[-1])
    assert numbers == list(range(1, len(numbers) + 1))
    assert sorted(host.readings)[: len(numbers)] == [(host.report.envelope.epoch, n) for n in numbers]
    assert host.report.envelope.dropped == 0


def test_this_firmware_sends_the_releases_backlog_and_runs_its_settings_and_model(micropython, board, broker):
    with NodeProcess(board, micropython, "main.py") as node:
        wait_until(lambda: len(taken(node)) >= 3)
    backlog = len(taken(node))
    shutil.rmtree(board / "evinode")
    for name, content in package().items():
        (board / name).parent.mkdir(exist_ok=True)
        (board / name).write_bytes(content)
    with BrokerHost(broker) as host, NodeProcess(board, micropython, "main.py") as node:
        wait_until(lambda: len(host.readings) > backlog + 1)
    (old, _), *_, (new, _) = host.readings.values()
    first, *_, last = readings = host.decoded()
    assert [reading.number for reading in readings] == list(range(1, len(readings) + 1))
    assert (old.channels, first.values, first.masses) == ((), ARCING, b"")
    assert (new.channels, last.values, new.made_up) == (tuple(DEMO["measures"]), ARCING, True)
    assert new.model_id == old.model_id
    assert any(last.masses)


def test_after_a_rollback_the_release_sends_what_this_firmware_read_on_trial(micropython, board, broker):
    cut_off = {"settings.json": settings_file(interval_s=0.1, sensors=[WITH_CO])}
    with BrokerHost(broker) as host, NodeProcess(board, micropython, "main.py") as node:
        assert updated(host, 1, package() | cut_off, trial_s=1) == "rolled back"
        check_whole(host, node)
    assert host.report.envelope.version == 1
    on_trial = [stored for stored in host.readings.values() if stored[0].interval_ms == 100]
    assert len(on_trial) > 1
    for series, record in on_trial:
        assert series.made_up
        assert wire_host.decode_records(series, record)[0].values == pytest.approx(
            list(DEMO["values"].values()), rel=0.11
        )


def test_the_update_is_kept_and_the_release_reuses_no_number_if_it_must_stand_in(micropython, board, broker):
    address = {"host": broker.host, "port": broker.port}
    wider = {"settings.json": settings_file(interval_s=0.1, sensors=[WITH_CO], broker=address)}
    with BrokerHost(broker) as host:
        with NodeProcess(board, micropython, "main.py") as node:
            assert updated(host, 1, package() | wider) == "kept"
            wait_until(lambda: list(host.readings.values())[-1][0].channels[-1:] == ("co",))
            check_whole(host, node)
            assert host.report.envelope.version == wire.VERSION
            assert wire_host.RESET_CAUSES[host.report.health.reset_cause] == "planned restart"
        (board / "a/evinode/spool.mpy").write_bytes(b"rot")
        with NodeProcess(board, micropython, "main.py") as node:
            wait_until(lambda: host.report.envelope.version == 1 and host.report.envelope.count)
            assert updated(host, 2, package()) == "kept"
    assert len({epoch for epoch, _ in host.readings}) == 1
    assert taken(node) == sorted(set(taken(node)))
