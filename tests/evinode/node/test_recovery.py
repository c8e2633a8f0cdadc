"""A node always comes back, whatever cut its link, and its readings stay whole and dated."""

import asyncio
import socket
import sys
from types import SimpleNamespace

import pytest

from evinode import life, link, net, wire, wire_host
from evinode.life import Life
from tests.support.node_bench import Bench
from tests.support.node_process import BrokerHost, NodeProcess, write_board
from tests.support.node_rig import NOW_MS
from tests.support.servers import Mosquitto, wait_until

HOUR_MS = 3_600_000
# How an ESP32 says that memory ran out.
MEMORY_ERRORS = [
    "MemoryError()",
    "OSError(12)",
    "OSError(16)",
    "OSError(-17040, 'MBEDTLS_ERR_RSA_PUBLIC_FAILED+MBEDTLS_ERR_MPI_ALLOC_FAILED')",
    "OSError(-10368)",
    "OSError(-20864)",
    "OSError('WiFi Out of Memory')",
    "RuntimeError('Wifi Unknown Error 0x0101')",
]
BAD_CERTIFICATE = "ValueError('The certificate is not correctly signed by the trusted CA')"
OTHER_ERRORS = [BAD_CERTIFICATE, "OSError(113)", "OSError(-30592)", "KeyError('unforeseen')"]

# main.py, where nothing connects until the node has restarted. Each failure seems to take four minutes.
FAILING = """
import os, time, main
from evinode import link, net, runtime
if "restarted" not in os.listdir():
    open("restarted", "w").close()
    failures = []
    async def connect(*_):
        failures.append(1)
        raise %s
    net.connect = connect
    link.jitter = lambda *_: 50
    runtime.ticks_ms = lambda: time.ticks_ms() + 240000 * min(len(failures), %d)
main.main()
"""

# main.py, where each answer of the broker seems to take eight minutes.
HURRIED = """
import main
from evinode import mqtt, runtime
answers, ticks_ms, publish = [], runtime.ticks_ms, mqtt.Client.publish
async def slow_publish(*arguments):
    await publish(*arguments)
    await runtime.asyncio.sleep(0.06)
    answers.append(1)
    if len(answers) == 24:
        print("three hours")
mqtt.Client.publish = slow_publish
runtime.ticks_ms = lambda: ticks_ms() + 480000 * len(answers)
main.main()
"""


@pytest.fixture(scope="module")
def broker():
    with Mosquitto() as server:
        yield server


@pytest.mark.parametrize("error", MEMORY_ERRORS + OTHER_ERRORS)
def test_an_error_that_only_a_restart_cures_ends_online_with_every_reading(
    micropython, tmp_path, broker, error
):
    write_board(tmp_path, broker={"host": broker.host, "port": broker.port}, interval_s=0.1)
    (tmp_path / "update.json").write_text('{"version": 1, "counter": 1, "state": 1, "size": 9000}')
    (tmp_path / "update.bin").write_bytes(bytes(2048))
    # A shortage of memory must not need the half hour that any other error does.
    (tmp_path / "failing.py").write_text(FAILING % (error, 0 if error in MEMORY_ERRORS else 8))
    with BrokerHost(broker) as host, NodeProcess(tmp_path, micropython, "failing.py") as node:
        wait_until(lambda: "acknowledged" in node.log)
        taken = node.log.count("evinode: reading")
        wait_until(lambda: len(host.readings) >= taken)
    readings, report = host.decoded(), host.report
    assert [reading.number for reading in readings] == list(range(1, len(readings) + 1))
    assert (node.boots, report.envelope.dropped) == (2, 0)
    assert wire_host.RESET_CAUSES[report.health.reset_cause] == "restart after being offline"
    assert ("link down: short of memory" in node.log) == (error in MEMORY_ERRORS)
    assert not (tmp_path / "update.bin").exists()
    # The host dates a reading by its uptime, in the boot of the report that it came with.
    assert {reading.boot for reading in readings} == {report.envelope.boot}
    uptimes = [reading.uptime_ms for reading in readings]
    assert uptimes == sorted(uptimes)


@pytest.mark.parametrize(
    "ca", [b"", b"-----BEGIN CERTIFICATE-----\nbm90IG9uZQ==\n-----END CERTIFICATE-----\n"]
)
def test_an_authority_that_tls_refuses_costs_only_the_link(python, tmp_path, broker, ca):
    address = {"host": broker.host, "port": broker.port, "tls": True}
    write_board(tmp_path, python != sys.executable, broker=address, interval_s=0.05)
    (tmp_path / "ca.pem").write_bytes(ca)
    with BrokerHost(broker) as host, NodeProcess(tmp_path, python, "main.py") as node:
        wait_until(lambda: node.log.count("link down: cannot use ca.pem") > 1 and "reading 5 " in node.log)
    assert (node.boots, host.report) == (1, None)
    assert (tmp_path / "spool/1").exists()


@pytest.mark.parametrize(("code", "memory"), [(-12, True), (-105, True), (-104, False), (-128, False)])
def test_a_sockets_errors_are_negative_after_the_tls_handshake(code, memory):
    assert link.short_of_memory(OSError(code)) == memory


@pytest.mark.parametrize(("free", "blamed"), [(32_000, True), (75_000, False)])
def test_a_bad_certificate_is_blamed_on_memory_only_when_that_is_low(bench, monkeypatch, free, blamed):
    async def prepare(failures):
        raise ValueError("The certificate is not correctly signed") if failures < 2 else SystemExit

    monkeypatch.setattr(link, "jitter", lambda *_: 0)
    bench.node.settings.broker, lines = {"host": "unused"}, []
    board = SimpleNamespace(prepare=prepare, system_free=lambda: (free, 20_000))
    with pytest.raises(SystemExit):
        asyncio.run(link.Link(bench.node, None, board, lines.append).run())
    assert lines[0].startswith("link down: short of memory (The cert") == blamed
    bench.sample(16)
    assert bench.drain() == (2 if blamed else 1), "reports shrink while memory is short"
    assert bench.host.report.health.flags == wire.SHORT_OF_MEMORY * blamed


def test_a_node_whose_broker_answers_is_not_restarted_while_the_aggregator_is_away(python, tmp_path, broker):
    write_board(
        tmp_path, python != sys.executable, broker={"host": broker.host, "port": broker.port}, interval_s=0.1
    )
    (tmp_path / "hurried.py").write_text(HURRIED)
    with NodeProcess(tmp_path, python, "hurried.py") as node:
        wait_until(lambda: "three hours" in node.log)
    assert node.boots == 1


def restart(bench, monkeypatch, cause="hard reset", takes_ms=4000, offline=True):
    """End a boot as the runtime does, and begin the next."""
    monkeypatch.setattr(life.time, "time_ns", lambda: 10**15)
    before = Life(bench.storage, 100, 1)
    before.leave_handover(bench.node.handover())
    before.note(end="planned", offline=offline)
    bench.wait(takes_ms)
    monkeypatch.setattr(life.time, "time_ns", lambda: 10**15 + takes_ms * 10**6)
    after = Life(bench.storage, 100, wire_host.RESET_CAUSES.index(cause))
    bench.boot()
    if handover := after.take_handover():
        bench.node.take_over(*handover, offline)
    return wire_host.RESET_CAUSES[after.reset_cause]


def test_the_time_and_the_schedule_last_through_restarts_while_offline(bench, monkeypatch):
    bench.sample()
    bench.drain()
    for _ in range(3):
        bench.wait(HOUR_MS // 4)
        assert restart(bench, monkeypatch) == "restart after being offline"
    bench.wait(bench.node.sample_wait_ms())
    bench.sample()
    bench.drain()
    assert bench.host.decoded()[-1].time_ms == NOW_MS + HOUR_MS


def test_an_update_after_such_a_restart_does_not_wait_for_the_next_reading(bench, monkeypatch):
    bench.sample()
    restart(bench, monkeypatch)
    bench.send_update(1, wire_host.encode_bundle({"model.bin": b"a b"}))
    assert bench.node.restart


def test_a_restart_for_an_update_is_planned_keeps_the_time_and_reads_at_once(bench, monkeypatch):
    bench.sample()
    bench.drain()
    assert restart(bench, monkeypatch, offline=False) == "planned restart"
    assert (bench.node.clock.time_ms(0), bench.node.sample_wait_ms()) == (NOW_MS + 4000, 0)


@pytest.mark.parametrize("how", [{"cause": "power on"}, {"takes_ms": HOUR_MS}, {"takes_ms": -5000}])
def test_the_time_is_not_carried_over_a_gap_of_unknown_length(bench, monkeypatch, how):
    bench.sample()
    bench.drain()
    restart(bench, monkeypatch, **how)
    assert (bench.node.clock.time_ms(0), bench.node.spool.boot) == (0, 2)


def test_a_handover_is_used_once(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    restart(bench, monkeypatch)
    assert Life(bench.storage, 100, 2).take_handover() is None


@pytest.mark.parametrize("error", [MemoryError, UnicodeError, OSError])
def test_a_failed_look_up_does_not_disable_the_name(monkeypatch, error):
    name, answers = f"{error.__name__}.test", [error, "found", error]

    def getaddrinfo(*_):
        if (answer := answers.pop(0)) is error:
            raise error
        return [(answer,)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    with pytest.raises(OSError, match="cannot look up"):
        asyncio.run(net.find_address(name, 1))
    assert [asyncio.run(net.find_address(name, 1)) for _ in range(2)] == ["found", "found"]


def test_a_look_up_whose_thread_cannot_start_does_not_disable_the_name(monkeypatch):
    def no_thread(*_):
        raise MemoryError

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [("found",)])
    with monkeypatch.context() as patch:
        patch.setattr("_thread.start_new_thread", no_thread)
        with pytest.raises(MemoryError):
            asyncio.run(net.find_address("starved.test", 1))
    assert asyncio.run(net.find_address("starved.test", 1)) == "found"
