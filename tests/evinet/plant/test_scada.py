"""The Modbus server, read by mbpoll and by bare sockets."""

import csv
import json
import math
import socket
import struct
from contextlib import ExitStack, contextmanager

import pytest

from evinet.aggregator.service import Service
from evinet.assets import Asset
from evinet.errors import EvinetError
from evinet.fleet.queries import Queries
from evinet.scada.registers import Registers
from evinet.scada.server import COMPLAINT_S, MAX_CONNECTIONS, ModbusServer
from evinet.store.database import StoreError
from tests.support.plant import mbpoll, run_mbpoll
from tests.support.reports import ARCING, HEALTHY, HOUR

UNKNOWN = [0, 9, 9, 9]  # valid, condition, alarm, fault
NORMAL, ARC = [1, 1, 1, 1], [1, 4, 3, 4]


@contextmanager
def serving(rig, is_watched=lambda: True, clients=()):
    """`rig.steady` is the server's steady clock."""
    rig.steady = 1000.0
    rig.aggregator.beat("{}")
    registers = Registers(Queries(rig.store, "north", lambda: rig.now), is_watched, lambda: rig.steady)
    server = ModbusServer(registers, "0", clients, lambda: rig.steady)
    server.start()
    server.port, server.refresh = server.address.port, registers.refresh
    try:
        yield server
    finally:
        server.stop()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), 30)


def request(body, unit=1):
    return struct.pack(">HHHB", 7, 0, len(body) + 1, unit) + body


def reading(address, count, unit=1):
    return request(struct.pack(">BHH", 3, address, count), unit)


def exchange(server, data):
    """What follows the unit in the answer; nothing if the server hangs up."""
    with connect(server) as link:
        try:
            link.sendall(data)
            return link.recv(999)[7:]
        except ConnectionError:
            return b""


@pytest.fixture
def fleet(rig):
    """In order of number: healthy, arcing, silent, with hydrogen alone, and never heard."""
    names = "healthy", "arcing", "silent", "hydrogen", "new"
    with rig.editing() as register:
        for name in names:
            register.add(Asset(name, name))
    healthy, arcing, silent, hydrogen = (rig.node(f"n-{name}", name) for name in names[:4])
    rig.run(2, {silent: None})
    rig.run(4, {healthy: None, arcing: ARCING, hydrogen: (HEALTHY[0], *[math.nan] * 4)})
    return rig


def test_the_point_list_says_where_an_independent_client_finds_each_value(fleet, run):
    listed = run("scada", "--site", fleet.site.path, "--format", "json")[1].splitlines()
    points = {(row["asset"], row["point"]): row for row in map(json.loads, listed)}
    fleet.now += 90
    with serving(fleet) as server:

        def read(asset, point):
            row = points[asset, point]
            kind = {"uint16": "4", "uint32": "4:int", "float32": "4:float"}[row["type"]]
            return mbpoll(server.port, row["address"], 1, kind)[0]

        state = fleet.queries.asset("north", "arcing")
        assert read("arcing", "c2h2") == pytest.approx(state.line.diagnosis["readings"]["c2h2"], rel=1e-4)
        assert (read("arcing", "age"), read("", "word_order"), read("", "assets")) == (90, 1234567890, 5)
        assert (read("silent", "node_alarm"), read("silent", "age")) == (2, 4 * HOUR + 90)
        assert (read("hydrogen", "incomplete"), read("healthy", "incomplete")) == (2, 1)
        assert all(
            math.isnan(read(*point)) for point in [("arcing", "co"), ("silent", "h2"), ("new", "risk")]
        )
        found = [mbpoll(server.port, 50 * number, 4, "3") for number in (1, 2, 3, 5, 6)]
        assert found == [NORMAL, ARC, UNKNOWN, UNKNOWN, UNKNOWN]
        across = mbpoll(server.port, 49, 125)
        assert (across[1:5], across[51:55], server.problem) == (NORMAL, ARC, None)


def test_a_retired_asset_reads_as_unknown_and_no_address_moves(fleet, run, tmp_path):
    def exported():
        assert run("scada", "--site", fleet.site.path, "--export", tmp_path / "points.csv")[0] == 0
        with (tmp_path / "points.csv").open(encoding="utf-8-sig") as file:
            return {(row["asset"], row["point"]): row["address"] for row in csv.DictReader(file)}

    before = exported()
    fleet.site.revoke("n-healthy")
    fleet.aggregator.tick()
    with fleet.editing() as register:
        register.retire("healthy")
        register.add(Asset("A1", "=A1"))
    after = exported()
    assert all(after[point] == address for point, address in before.items() if point[0] != "healthy")
    assert (after["'=A1", "valid"], ("healthy", "valid") in after) == ("300", False)
    with serving(fleet) as server:
        assert [mbpoll(server.port, address, 4) for address in (50, 100)] == [UNKNOWN, ARC]


def test_an_open_alarm_still_shows_when_its_evidence_is_stale(fleet):
    fleet.run(4, {})
    with serving(fleet) as server:
        assert mbpoll(server.port, 100, 4) == [0, 9, 3, 9]


def test_the_thousand_and_first_asset_is_on_the_second_unit(rig):
    with rig.editing() as register:
        for number in range(1, 1002):
            register.add(Asset(f"T{number}", f"T{number}"))
    rig.run(1, {rig.node("n1", "T1000"): None, rig.node("n2", "T1001"): None})
    with serving(rig) as server:
        valid = [
            exchange(server, reading(at, 1, unit))[-1]
            for unit, at in [(1, 50), (1, 50000), (2, 50), (2, 100)]
        ]
    assert valid == [0, 1, 1, 0]


@pytest.mark.parametrize("failure", ["aggregator", "other aggregator", "database fails", "database hangs"])
def test_when_evinet_is_not_watching_all_is_unknown_and_the_heartbeat_stops(fleet, failure, monkeypatch):
    def fail(*_):
        raise StoreError("the database is gone")

    watching = [True]
    with serving(fleet, lambda: watching[0]) as server:
        first = mbpoll(server.port, 0, 2)
        fleet.steady += 3
        assert mbpoll(server.port, 0, 2) == [1, first[1] + 3]
        with monkeypatch.context() as patch:
            if failure == "aggregator":
                watching[0] = False
            elif failure == "other aggregator":
                fleet.now += 60
            elif failure == "database fails":
                patch.setattr(Queries, "states", fail)
            server.refresh()
            if failure == "database hangs":
                patch.setattr(Registers, "refresh", lambda _: None)
                fleet.steady += 60
            fleet.steady += 3
            found = mbpoll(server.port, 0, 54)
            assert (found[:2], found[50:]) == ([0, first[1] + 3], UNKNOWN)
            assert failure == "aggregator" or "unknown" in server.problem
        watching[0] = True
        fleet.aggregator.beat("{}")
        server.refresh()
        assert (mbpoll(server.port, 50, 4), server.problem) == (NORMAL, None)


def test_a_service_is_watching_only_while_its_aggregator_works(rig):
    with Service(rig.aggregator, "127.0.0.1:0") as service:
        assert service.is_watching
        rig.aggregator.problem = "the database failed"
        assert not service.is_watching
        rig.aggregator.problem = None
    assert not service.is_watching


def test_each_mistake_gets_one_line_shows_for_a_while_and_changes_nothing(fleet, caplog):
    mistakes = [
        (request(bytes.fromhex("06 0033 0004")), "8601", "tried to write"),
        (request(bytes.fromhex("01 0000 0001")), "8101", "other than 3 or 4"),
        (reading(0, 126), "8303", "faulty request"),
        (reading(65535, 2), "8302", "beyond the last address"),
        (reading(50, 1, unit=240), "830b", "unit that has no assets"),
        (b"GET / HTTP/1.1\r\n\r\n", "", "not Modbus TCP"),
    ]
    with serving(fleet) as server:
        for data, answer, words in mistakes:
            fleet.steady += 1
            assert [exchange(server, data).hex() for _ in range(3)] == [answer] * 3
            assert caplog.text.count(words) == 1
            assert words in server.problem
            assert "127.0.0.1" in server.problem
        assert "Illegal function" in run_mbpoll(server.port, "-r", 51, values=[4, 4]).stderr
        assert mbpoll(server.port, 50, 4) == NORMAL
        fleet.steady += COMPLAINT_S
        server.refresh()
        assert server.problem is None
    assert len(caplog.records) == len(mistakes)


def test_every_function_and_length_gets_an_answer(rig, caplog):
    with serving(rig) as server, connect(server) as link:
        for function in range(256):
            for length in (0, 3, 5, 252):
                link.sendall(request(bytes([function]) + b"\x01" * length))
                answer = link.recv(999)
                assert (answer[:2], answer[7]) == (b"\0\7", function | 0x80)
    assert {record.name for record in caplog.records} == {"evinet.scada.server"}


def test_requests_may_come_in_pieces_or_together_and_idle_clients_lock_nobody_out(fleet):
    with serving(fleet) as server, ExitStack() as idle:
        for _ in range(MAX_CONNECTIONS + 5):
            idle.enter_context(connect(server))
        with connect(server) as link, link.makefile("rb") as answers:
            both = reading(51, 1) + reading(101, 1, unit=255)
            link.sendall(both[:3])
            assert mbpoll(server.port, 50, 4) == NORMAL
            link.sendall(both[3:])
            assert [answers.read(11)[-1] for _ in range(2)] == [1, 4]
        assert server.problem is None


def test_it_listens_on_loopback_unless_told_and_admits_only_the_allowed(rig):
    with serving(rig, clients=["127.0.0.2", "127.0.1.0/24"]) as server:
        assert server.address.host == "127.0.0.1"
        assert exchange(server, reading(0, 1)) == b""
        assert "not among the allowed" in server.problem
        with pytest.raises(EvinetError, match="already in use"):
            ModbusServer(None, str(server.address)).start()
    with serving(rig, clients=["127.0.0.0/24"]) as server:
        assert mbpoll(server.port, 0) == [1]
