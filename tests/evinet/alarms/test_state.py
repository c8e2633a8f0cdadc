"""Stored state, its migration, and a host's clock that jumps."""

import json
from pathlib import Path

import numpy as np
import pytest

from evinet.alarms import AssetWatch, Observation, Verdict
from evinet.alarms.rules import DAY, YEAR
from evinet.assets import ACT, Asset
from evinet.errors import EvinetError
from tests.support.monitors import ARCING, HOUR, NORMAL, calls, feed, quiet_log, raised, with_burst, with_rise

ARC = Verdict(ACT, "D2", 0.8)


@pytest.fixture
def restore(gas_model):
    return lambda blob: AssetWatch.from_bytes(blob, Asset("t1"), gas_model)


@pytest.fixture
def released(restore):
    """What release 0.1.0 stored after the readings of `quiet_log`, changed as each test says."""
    return lambda name: restore((Path(__file__).parent / "version_1" / f"{name}.json").read_bytes())


def test_a_restart_after_every_reading_changes_no_event(new_watch, restore):
    times, values = quiet_log(900, glitches=0.02)
    values = with_rise(times, with_burst(values, 100, "c2h2", 7, 3), 300, "c2h4", 3, days=50)
    values[700:] *= 0.1
    values[760:780, 1] = np.nan
    values[800:] = values[800]

    def events(restart):
        watch, found = new_watch(), []
        for i in [*range(200), *range(220, 900)]:
            found += watch.tick(times[i])
            found += feed(watch, times[i : i + 1], values[i : i + 1], ARC if 500 < i < 700 else NORMAL)
            watch = restore(watch.to_bytes()) if restart else watch
        return found

    unbroken = events(False)
    assert events(True) == unbroken
    assert {event.alarm.kind for event in unbroken} == {"burst", "silent", "rise", "blind", "stuck"}
    assert len({event.id for event in unbroken}) == len(unbroken)
    json.dumps([event.to_dict() for event in unbroken], allow_nan=False)


def test_the_state_stays_small_under_a_wild_sensor(watch):
    times, _ = quiet_log(10_000, 60)
    feed(watch, times, np.random.default_rng(0).lognormal(3, 2, (2000, 5)).repeat(5, axis=0), interval=60)
    assert len(watch.to_bytes()) < 100_000


@pytest.mark.parametrize(
    ("blob", "message"),
    [
        (b'{"version":9}', "version 9"),
        (b"[1,", "damaged"),
        (b"[1,2]", "damaged"),
        (b'{"version":2}', "damaged"),
    ],
)
def test_unreadable_state_is_refused(restore, blob, message):
    with pytest.raises(EvinetError, match=message):
        restore(blob)


def test_an_observation_comes_back_from_json():
    verdict = Verdict(ACT, "D2", 0.8, ("h2",), outvoted=True)
    observation = Observation("a", "node", 5.0, {"h2": 0.0, "co": np.nan}, verdict, 60.0, False, 7.0, ("h2",))
    assert Observation.from_json(observation.to_json()) == observation._replace(values={"h2": 0.0})


def test_a_released_state_keeps_its_acknowledged_alarm_until_the_arc_is_gone(released, fuse):
    watch = released("arc")  # arcing from reading 60 to 100
    (alarm,) = watch.alarms
    assert (alarm.id, alarm.acknowledged_by, alarm.note) == ("9225677f8352ccec", "ana", "sample ordered")
    assert (alarm.severity, alarm.condition, alarm.diagnosis) == ("critical", "act", "D2")
    assert "out of service" in alarm.action
    times, values = quiet_log(500)
    assert calls(feed(watch, times[100:400], quiet_log(300, levels=ARCING)[1], ARC)) == []
    assert [(each.id, each.acknowledged) for each in watch.alarms] == [(alarm.id, alarm.acknowledged)]
    assert calls(feed(watch, times[400:], values[400:])) == [("burst", "cleared")]


def test_a_released_state_keeps_its_rise(released):
    watch = released("rise")  # ethylene has gained 2 ppm a day from reading 50 to 200
    times, values = quiet_log(400)
    assert (watch.alarms[0].note, watch.trend.rising) == ("load reduced", ("c2h4",))
    events = feed(watch, times[200:], with_rise(times, values, 50, "c2h4", 2)[200:])
    assert {(event.alarm.id, event.change) for event in events} - {("c308839e2db7b8c1", "amended")} == {
        ("c308839e2db7b8c1", "escalated")
    }


def test_a_released_state_keeps_its_node_alarms(released):
    watch = released("stuck-and-silent")  # node a repeats reading 60; b ended at 50
    times, values = quiet_log(130)
    assert [(alarm.id, alarm.kind) for alarm in watch.alarms] == [
        ("f15e13e6aab1f8c2", "stuck"),
        ("89bc9f57f9ceab31", "silent"),
    ]
    assert watch.health("a") < 0.5
    assert feed(watch, times[100:110], [values[60]] * 10) == []
    events = feed(watch, times[110:], values[110:]) + feed(watch, times[110:], values[110:], node="b")
    assert calls(events) == [("stuck", "cleared"), ("silent", "cleared")]


def test_a_released_state_keeps_what_its_sensors_learnt(released):
    times, values = quiet_log(102)
    (alarm,) = raised(feed(released("quiet"), times[100:], with_burst(values, 100, "h2", 25)[100:]))
    assert (alarm.kind, alarm.raised) == ("burst", times[101])


@pytest.mark.parametrize("step", [-2 * HOUR, -YEAR])
def test_after_the_clock_steps_back_alarms_clear_and_come_as_before(watch, step):
    times, values = quiet_log(400, 60)
    values = with_burst(with_burst(values, 195, "c2h2", 9, half_life=3), 300, "c2h2", 9)
    events = feed(watch, times[:200], values[:200], interval=60)
    watch.clock_stepped(times[199], times[199] + step)
    times[200:] += step
    assert watch.due == times[202]
    events += feed(watch, times[200:], values[200:], interval=60)
    events += watch.tick(times[-1] + 200)
    assert calls(events) == [
        ("burst", "raised"),
        ("burst", "cleared"),
        ("burst", "raised"),
        ("silent", "raised"),
    ]
    assert events[-1].alarm.raised == times[-1] + 180


def test_a_clock_that_ran_ahead_for_a_while_ends_no_alarm_and_silences_no_node(watch):
    times, values = quiet_log(200, HOUR)
    values = with_burst(values, 50, "c2h2", 9)
    (alarm,) = raised(feed(watch, times[:100], values[:100], interval=HOUR))
    watch.clock_stepped(times[99], times[99] + YEAR)
    events = watch.tick(times[100] + YEAR) + feed(
        watch, times[100:150] + YEAR, values[100:150], interval=HOUR
    )
    watch.clock_stepped(times[149] + YEAR, times[149])
    events += watch.tick(times[150]) + feed(watch, times[150:], values[150:], interval=HOUR)
    assert (calls(events), [each.id for each in watch.alarms]) == ([], [alarm.id])
    assert calls(watch.tick(times[-1] + DAY)) == [("silent", "raised")]


def test_silence_counts_from_when_the_host_listens_again(watch):
    times, values = quiet_log(30)
    feed(watch, times[:10], values[:10])
    watch.excuse_silence(times[20])
    assert watch.tick(times[23]) == []
    assert calls(watch.tick(times[24])) == [("silent", "raised")]
