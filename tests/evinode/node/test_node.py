import math
import struct

import pytest

from evinode import wire, wire_host
from evinode.settings import Settings
from tests.support.node_bench import NAN, Bench
from tests.support.node_rig import DOWN, NOW_MS, settings

HOUR_MS = 3_600_000
GASES = ("h2", "ch4", "c2h6", "c2h4", "c2h2")


def ack(bench, **changes):
    spool = bench.node.spool
    return wire_host.encode_ack(
        wire_host.Ack(spool.epoch, spool.next - 1, spool.boot, 0, NOW_MS)._replace(**changes)
    )


def test_a_reading_arrives_whole(bench):
    bench.wait(1234)
    bench.sample(values=(1.5, NAN, 3, 4, 5))
    assert bench.drain() == 1
    (reading,) = bench.host.decoded()
    assert reading[:5] == (1, 1, 1234, 0, 7)
    assert reading.values[0] == 1.5
    assert math.isnan(reading.values[1])
    assert reading.masses == struct.pack("<14H", *range(14))
    assert bench.host.report.series == (bench.node.kernel.model_id, HOUR_MS, 5, 14, "T1", GASES, False)


def test_channels_that_the_model_does_not_read_arrive_by_name(tmp_path):
    bench = Bench(tmp_path, sensors=[{"measures": ["co", "h2"]}, {"measures": ["moisture"]}])
    bench.sample(values=(1, 2, 3, 4, 5, 600, 7), saturated=0b100001)
    bench.drain()
    (reading,) = bench.host.decoded()
    assert bench.host.report.series.channels == (*GASES, "co", "moisture")
    assert (reading.values, reading.saturated) == ((1, 2, 3, 4, 5, 600, 7), 0b100001)
    assert list(bench.node.kernel.values) == [1, 2, 3, 4, 5]


def test_too_many_channels_are_refused(tmp_path):
    with pytest.raises(ValueError, match="at most 24 channels"):
        Bench(tmp_path, sensors=[{"measures": [f"c{i}" for i in range(20)]}])


def test_each_reading_keeps_its_own_mark_of_being_made_up(tmp_path):
    bench = Bench(tmp_path, write_gap_s=10)
    marks = [False, True, True, False]
    for made_up in marks:
        bench.sample(made_up=made_up)
    bench.node.flush()
    bench.boot()
    bench.drain()
    assert [series.made_up for series, _ in bench.host.readings.values()] == marks


def test_a_backlog_travels_several_readings_to_a_message(bench):
    bench.sample(110)
    assert bench.drain() == 5
    assert bench.numbers == list(range(1, 111))


def test_only_the_hosts_own_acknowledgement_of_what_was_sent_deletes(bench):
    bench.sample(40)
    bench.node.outgoing()
    right = ack(bench, number=32)
    host = bench.host
    for topic, payload in [
        (DOWN, right),
        (DOWN, wire.Signer(bytes(32)).seal(wire.DOWN, DOWN, right)),
        (DOWN, host.signer.seal(wire.UP, DOWN, right)),
        (DOWN + "x", host.signer.seal(wire.DOWN, DOWN + "x", right)),
        (DOWN, host.seal(ack(bench, number=32, epoch=5))),
        (DOWN, host.seal(ack(bench, number=33))),
        (DOWN, host.seal(b"\x02" + right[1:])),
        (DOWN, host.seal(right[:-1])),
        (DOWN, bytes(100_000)),
    ]:
        bench.node.receive(topic, payload)
        assert bench.node.spool.oldest == 1
    bench.node.receive(DOWN, host.seal(right))
    assert bench.node.spool.oldest == 33


def test_after_a_restart_the_node_catches_up_with_a_host_that_is_ahead(bench):
    bench.sample(50)
    bench.drain()
    bench.boot()
    bench.sample()
    bench.drain()
    assert bench.node.spool.oldest == 52
    assert bench.numbers == list(range(1, 52))


def test_an_unanswered_report_is_repeated_ever_more_slowly(bench):
    bench.sample()
    waits = []
    for _ in range(12):
        assert bench.node.outgoing()
        waits.append(bench.node.wait_ms())
        bench.wait(waits[-1] - 1)
        assert bench.node.outgoing() is None
        bench.wait(1)
    assert 2000 <= waits[0] <= 3000
    assert all(300_000 <= wait <= 450_000 for wait in waits[8:])
    assert len(set(waits[8:])) > 1


def test_fast_readings_are_written_in_batches_and_sent_only_once_written(tmp_path):
    bench = Bench(tmp_path, interval_s=1, write_gap_s=10)
    for _ in range(5):
        bench.sample()
        bench.wait(1000)
    bench.drain()
    assert bench.numbers == [1]
    bench.wait(bench.node.wait_ms())
    bench.drain()
    assert bench.numbers == [1, 2, 3, 4, 5]


def test_time_is_exact_to_the_millisecond_across_tick_wraps(bench):
    bench.ticks = 2**30 - 5
    bench.boot()
    for _ in range(30 * 24):
        bench.sample()
        bench.drain()
        bench.wait(bench.node.sample_wait_ms())
    readings = bench.host.decoded()
    assert [reading.uptime_ms for reading in readings] == [i * HOUR_MS for i in range(720)]
    assert [reading.time_ms for reading in readings] == [0] + [NOW_MS + i * HOUR_MS for i in range(1, 720)]


def test_the_schedule_does_not_drift_and_does_not_catch_up(bench):
    bench.wait(700)
    bench.sample()
    assert bench.node.sample_wait_ms() == HOUR_MS - 700
    bench.wait(5 * HOUR_MS)
    bench.sample()
    assert bench.node.sample_wait_ms() == HOUR_MS


@pytest.mark.parametrize("delay", ["restart", "wait"])
def test_an_old_acknowledgement_does_not_set_the_clock(bench, delay):
    bench.sample()
    answer = bench.host.answer(bench.node.outgoing())
    bench.boot() if delay == "restart" else bench.wait(HOUR_MS)
    bench.node.receive(DOWN, answer)
    assert bench.node.clock.time_ms(0) == 0


def test_a_replayed_acknowledgement_does_not_move_the_clock(bench):
    bench.sample()
    answer = bench.host.answer(bench.node.outgoing())
    bench.node.receive(DOWN, answer)
    bench.wait(20_000)
    bench.node.receive(DOWN, answer)
    assert bench.node.clock.time_ms(0) == NOW_MS


def test_readings_wait_until_the_host_has_promptly_answered_a_report_of_this_boot(bench):
    bench.sample()
    bench.node.connected()
    late = bench.host.answer(bench.node.outgoing())
    assert 2000 <= bench.node.wait_ms() <= 3000
    bench.wait(4 * HOUR_MS)
    bench.node.receive(DOWN, late)
    bench.node.receive(DOWN, bench.host.answer(bench.node.outgoing()))
    assert bench.numbers == []
    assert bench.drain() == 1
    assert bench.numbers == [1]
    bench.wait(HOUR_MS)
    assert bench.drain() == 0
    bench.sample()
    bench.node.connected()
    assert bench.drain() == 1, "a reconnection needs no second greeting"


def test_safe_mode_empties_the_spool_and_keeps_reporting(bench):
    bench.sample(3)
    bench.boot(safe=True)
    bench.drain()
    assert bench.numbers == [1, 2, 3]
    assert bench.node.wait_ms() == 300_000
    bench.wait(300_000)
    assert bench.drain() == 1
    assert bench.host.report.health.flags == wire.SAFE_MODE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"intervall_s": 5}, "unknown setting: intervall_s"),
        ({"interval_s": 0}, "interval_s must be from"),
        ({"interval_s": NAN}, "interval_s must be from"),
        ({"node": "a/b"}, "node 'a/b'"),
        ({"broker": {"host": "x"}}, "broker needs host and port"),
        ({"sensors": [{}] * 17}, "at most 16"),
    ],
)
def test_bad_settings_are_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        Settings(settings(**change))


def test_a_full_report_for_the_longest_name_fits_its_buffer(tmp_path):
    bench = Bench(tmp_path, asset="a" * wire.MAX_NAME)
    bench.sample(40)
    node = bench.node
    report = wire_host.decode_report(bench.host.signer.open(wire.UP, node.up_topic, node.outgoing()))
    assert report.envelope.count == wire.MAX_READINGS


def test_readings_with_very_long_names_get_through_a_small_buffer(bench):
    bench.storage.write("model.bin", " ".join(letter * 400 for letter in "abcde").encode())
    bench.boot()
    bench.sample(3)
    for safe in (False, True):
        bench.host.readings.clear()
        node = bench.boot(safe)
        node.connected()
        while payload := node.outgoing_in(bytearray(1280)):
            node.receive(DOWN, bench.host.answer(bytes(payload)))
        assert (bench.numbers, node.spool.dropped) == ([1, 2, 3], 0)
