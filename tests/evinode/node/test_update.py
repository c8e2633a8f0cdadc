import json

import pytest

from evinode import wire_host
from evinode.wire_update import CHUNK_BYTES
from tests.support.node_bench import NAN, Bench
from tests.support.node_rig import DOWN, settings

MODEL = wire_host.encode_bundle({"model.bin": b"c2h2 c2h4 c2h6 ch4 h2" + b" " * 3000})


def state(bench):
    bench.node.connected()
    bench.drain()
    return wire_host.UPDATE_STATES[bench.host.report.health.update_state]


def start_trial(bench, bundle=MODEL, counter=1, values=(1, 2, 3, 4, 5)):
    bench.sample(values=values)
    bench.send_update(counter, bundle)
    assert bench.node.restart
    bench.boot()


def test_an_update_is_kept_once_the_host_acknowledges_a_reading(bench):
    start_trial(bench)
    assert state(bench) == "on trial"
    bench.sample()
    assert state(bench) == "kept"
    bench.wait(3_600_000)
    bench.node.tick()
    assert not bench.node.restart
    assert bench.boot().kernel.features[0] == "c2h2"
    assert state(bench) == "kept"


def test_a_reading_that_the_host_never_acknowledges_rolls_it_back(bench):
    start_trial(bench)
    bench.sample()
    bench.wait(899_999)
    bench.node.outgoing()
    assert not bench.node.restart
    bench.wait(bench.node.wait_ms())
    bench.node.tick()
    assert bench.node.restart
    assert bench.boot().kernel.features[0] == "h2"
    assert state(bench) == "rolled back"
    old, new = (series.model_id for series, _ in bench.host.readings.values())
    assert old == bench.node.kernel.model_id != new


def test_every_sensor_that_worked_must_work_again(bench):
    start_trial(bench, values=(1, 2, 3, 4, NAN))  # c2h2 was already failing
    bench.sample(values=(NAN, 4, 3, 2, NAN))  # and now h2 fails, in its new place
    assert state(bench) == "on trial"
    assert bench.node.sample_wait_ms() == 30_000
    bench.sample(values=(NAN, 4, 3, 2, 1))
    assert state(bench) == "kept"


def test_a_channel_that_the_update_takes_away_needs_no_proof(tmp_path):
    bench = Bench(tmp_path, sensors=[{"measures": ["co", "moisture"]}])
    files = {"settings.json": json.dumps(settings(sensors=[{"measures": ["co"]}])).encode()}
    start_trial(bench, wire_host.encode_bundle(files), values=range(7))
    bench.sample(values=(1, 2, 3, 4, 5, NAN))
    assert state(bench) == "on trial"
    bench.sample(values=range(6))
    assert state(bench) == "kept"


def test_a_model_of_other_things_is_kept_once_any_of_them_is_measured(bench):
    start_trial(bench, wire_host.encode_bundle({"model.bin": b"speed noise"}))
    bench.sample(values=(NAN, NAN))
    assert state(bench) == "on trial"
    bench.sample(values=(1, 2))
    assert state(bench) == "kept"


def test_a_partial_download_does_not_load_the_updater_at_boot_and_a_whole_one_is_installed(bench):
    bench.node.receive(DOWN, bench.host.offer(1, MODEL))
    bench.node.receive(DOWN, bench.host.chunk(1, MODEL, 0))
    assert bench.boot().updater is None
    bench.send_update(1, MODEL)
    bench.boot()
    bench.sample()
    bench.node.tick()
    assert bench.node.restart


def test_one_failed_read_just_before_the_update_does_not_excuse_a_sensor(bench):
    bench.sample()
    start_trial(bench, values=[NAN] * 5)
    bench.sample(values=[NAN] * 5)
    assert state(bench) == "on trial"


def test_nothing_is_installed_before_the_node_knows_which_sensors_work(bench):
    bench.send_update(1, MODEL)
    assert not bench.node.restart
    bench.sample()
    bench.node.tick()
    assert bench.node.restart


def test_the_counter_survives_a_rollback_and_stops_a_replay(bench):
    start_trial(bench, counter=5)
    bench.boot()
    for counter in (4, 5):
        bench.node.receive(DOWN, bench.host.offer(counter, MODEL))
        assert state(bench) == "rolled back"
    bench.node.receive(DOWN, bench.host.offer(6, MODEL))
    assert state(bench) == "receiving"


def test_a_new_board_refuses_updates_older_than_itself(tmp_path):
    bench = Bench(tmp_path, update_counter=9)
    bench.node.receive(DOWN, bench.host.offer(9, MODEL))
    assert state(bench) == "none"


def test_a_download_resumes_after_a_restart_and_under_a_new_counter(bench):
    host = bench.host
    bench.node.receive(DOWN, host.offer(1, MODEL))
    for offset in (0, 0, 2 * CHUNK_BYTES, CHUNK_BYTES):  # a repeat, and one out of order
        bench.node.receive(DOWN, host.chunk(1, MODEL, offset))
    bench.boot().receive(DOWN, host.offer(2, MODEL))
    bench.drain()
    assert host.report.health.update_offset == 2 * CHUNK_BYTES
    bench.node.receive(DOWN, host.offer(3, MODEL + b"x"))
    bench.drain()
    assert host.report.health.update_offset == 0


def test_a_download_damaged_on_flash_is_not_installed(bench):
    bench.send_update(1, MODEL)
    bench.storage.write("update.bin", MODEL[:-1] + b"!")
    bench.sample()
    assert state(bench) == "damaged"
    assert not bench.node.restart
    assert bench.boot().kernel.features[0] == "h2"


def test_an_offer_during_a_trial_waits(bench):
    start_trial(bench)
    bench.node.receive(DOWN, bench.host.offer(2, MODEL))
    assert state(bench) == "on trial"


def test_slots_alternate_and_carry_over_what_an_update_leaves_out(bench):
    changes = [
        {"evinode/old.mpy": b"1", "evinode/sensors/demo.mpy": b"2"},
        {"settings.json": json.dumps(settings(interval_s=60)).encode()},
        {"evinode/new.mpy": b"3"},
    ]
    seen = []
    for counter, files in enumerate(changes, 1):
        start_trial(bench, wire_host.encode_bundle(files), counter)
        bench.sample()
        assert state(bench) == "kept"
        seen.append((bench.slot, sorted(bench.storage.names(bench.slot + "/evinode"))))
    package = ["old.mpy", "sensors/demo.mpy"]
    assert seen == [("a", package), ("b", package), ("a", ["new.mpy"])]
    assert bench.node.settings.interval_ms == 60_000


def test_safe_mode_can_be_updated(bench):
    bench.boot(safe=True)
    bench.send_update(1, MODEL)
    assert bench.node.restart
    bench.boot()
    bench.sample()
    assert state(bench) == "kept"


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2, "good": "a"}', '{"version": 1, "good": "/"}'])
def test_a_damaged_slots_file_boots_the_flashed_files(bench, text):
    bench.storage.write("slots.json", text.encode())
    bench.boot()
    assert bench.slot == "."
