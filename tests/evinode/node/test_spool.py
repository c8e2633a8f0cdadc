import errno
import os
import struct
from binascii import crc32

import pytest

from evinode import wire
from evinode.spool import SEGMENT_BYTES
from evinode.storage import Folder
from tests.support.node_bench import Bench


def segments(bench):
    return sorted((path for path in (bench.folder / "spool").glob("[0-9]*")), key=lambda path: int(path.name))


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def test_the_epoch_and_next_number_survive_an_empty_spool(bench):
    bench.sample(120)
    bench.drain()
    epoch = bench.node.spool.epoch
    assert len(segments(bench)) == 1
    spool = bench.boot().spool
    assert (spool.epoch, spool.next, spool.boot) == (epoch, 121, 2)


def test_a_replacement_board_has_another_epoch(bench):
    bench.sample()
    epoch = bench.node.spool.epoch
    segments(bench)[0].unlink()
    assert bench.boot().spool.epoch != epoch


def test_the_default_spool_holds_over_100_days_of_24_channel_readings(bench):
    names = [f"f{i}" for i in range(wire.MAX_VALUES)]
    bench.storage.write("model.bin", " ".join(names).encode())
    bench.boot()
    bench.sample(100 * 24, values=range(wire.MAX_VALUES))
    assert bench.node.spool.dropped == 0


def test_a_full_spool_drops_the_oldest_and_says_how_many(tmp_path):
    bench = Bench(tmp_path, spool_bytes=3 * SEGMENT_BYTES)
    bench.sample(500)
    bench.boot()
    bench.drain()
    dropped = bench.host.report.envelope.dropped
    assert 300 < dropped < 400
    assert bench.numbers == list(range(dropped + 1, 501))


def test_an_overflow_does_not_stall_a_report_in_flight(tmp_path):
    bench = Bench(tmp_path, spool_bytes=2 * SEGMENT_BYTES)
    bench.sample()
    bench.node.outgoing()
    bench.sample(300)
    bench.wait(bench.node.wait_ms())
    bench.drain()
    assert bench.numbers == list(range(bench.node.spool.dropped + 1, 302))


@pytest.mark.parametrize(("offset", "lost"), [(1000, 1), (5, 51)], ids=["record", "heading"])
def test_damage_costs_only_what_it_hit_and_is_counted(bench, offset, lost):
    bench.sample(120)
    flip(segments(bench)[0], offset)
    bench.boot()
    bench.drain()
    assert bench.host.report.envelope.dropped == lost
    assert len(bench.numbers) == 120 - lost


def test_no_truncation_of_the_last_write_reuses_a_number_that_could_have_been_sent(bench):
    bench.sample(2)
    path = segments(bench)[0]
    whole, state = path.read_bytes(), bench.storage.read("spool/state")
    for missing in range(1, 78):
        for other in segments(bench):
            other.unlink()
        path.write_bytes(whole[:-missing])
        bench.storage.write("spool/state", state)
        bench.host.readings.clear()
        bench.host.contiguous.clear()
        bench.boot()
        bench.sample()
        bench.drain()
        assert (bench.numbers, bench.node.spool.dropped) == ([1, 3], 1)


def test_a_segment_cut_off_after_its_heading_can_take_another_model(bench):
    bench.sample()
    path = segments(bench)[0]
    path.write_bytes(path.read_bytes()[:-78])
    bench.storage.write("model.bin", b"a b c d e")
    bench.boot()
    bench.sample()
    bench.drain()
    assert (bench.numbers, bench.host.report.series.model_id) == ([1], bench.node.kernel.model_id)


def test_a_damaged_last_heading_reuses_no_number(bench):
    bench.sample(20)
    flip(segments(bench)[0], 3)
    assert bench.boot().spool.next > 20


def test_a_damaged_state_keeps_the_readings_under_a_new_epoch(bench):
    bench.sample(3)
    epoch = bench.node.spool.epoch
    flip(bench.folder / "spool/state", 3)
    assert bench.boot().spool.epoch != epoch
    bench.drain()
    assert bench.numbers == [1, 2, 3]


def test_an_unknown_version_is_refused_and_left_alone(bench):
    bench.sample()
    state = b"\x02" + bytes(30)
    state += struct.pack("<I", crc32(bytes(4) + state))
    bench.storage.write("spool/state", state)
    with pytest.raises(ValueError, match="version 2"):
        bench.boot()
    assert bench.storage.read("spool/state") == state


class SmallFlash(Folder):
    room = 0

    def _put(self, name, mode, data):
        # littlefs keeps a small file in its folder's own blocks.
        if (
            len(data) > 64
            and sum(self.size("spool/" + other) for other in self.names("spool")) + len(data) > self.room
        ):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        super()._put(name, mode, data)


def test_a_full_flash_drops_the_oldest_too(bench):
    bench.storage = SmallFlash(bench.folder)
    bench.storage.room = 4 * SEGMENT_BYTES
    bench.boot()
    bench.sample(500)
    bench.drain()
    assert bench.numbers == list(range(bench.node.spool.dropped + 1, 501))
    assert len(bench.numbers) > 150


def test_a_flash_that_takes_nothing_is_reported_and_the_latest_readings_wait(bench):
    bench.storage = SmallFlash(bench.folder)
    bench.boot()
    bench.sample(3)
    bench.drain()
    assert (bench.numbers, bench.host.report.health.flags) == ([], wire.SPOOL_FAILING)
    bench.storage.room = SEGMENT_BYTES
    bench.wait(bench.node.wait_ms())
    bench.drain()
    assert (bench.numbers, bench.host.report.health.flags) == ([1, 2, 3], 0)


def test_readings_lost_to_a_flash_that_takes_nothing_are_counted(bench):
    bench.storage = SmallFlash(bench.folder)
    bench.boot()
    bench.sample(40)
    bench.storage.room = SEGMENT_BYTES
    bench.node.flush()
    bench.drain()
    assert len(bench.numbers) + bench.host.report.envelope.dropped == 40


def test_memory_running_short_as_a_segment_begins_loses_nothing(bench, monkeypatch):
    append = bench.storage.append

    def short_once(name, data):
        if name != "spool/1":
            monkeypatch.undo()
            raise MemoryError
        append(name, data)

    monkeypatch.setattr(bench.storage, "append", short_once)
    with pytest.raises(MemoryError):
        bench.sample(100)
    taken = bench.node.last_number() + 3
    bench.sample(3)
    bench.drain()
    assert (bench.numbers, bench.node.spool.dropped) == (list(range(1, taken + 1)), 0)


def test_large_readings_of_an_earlier_model_fit_the_buffer_of_safe_mode(bench):
    bench.storage.write("model.bin", " ".join(f"f{i}" for i in range(wire.MAX_VALUES)).encode())
    bench.boot()
    bench.sample(40, values=range(wire.MAX_VALUES))
    bench.boot(safe=True)
    bench.drain()
    assert bench.numbers == list(range(1, 41))
