"""Channels that have failed, fallen to zero, saturated or frozen, and healthy ones that look like it."""

import numpy as np
import pytest

from evinet.alarms import AssetWatch
from evinet.alarms.blindness import measurements
from evinet.assets import ACT, WATCH, Asset
from evinet.channels import measured
from evinet.gas import GASES
from tests.support.monitors import HEALTHY, HOUR, calls, feed, quiet_log, raised

PARTIAL_DISCHARGE = (1500, 90, 10, 3, 0)
NINE = (*GASES, "co", "co2", "moisture", "load")
NINE_LEVELS = (*HEALTHY, 300, 2500, 12, 60)


@pytest.mark.parametrize("failure", [0, np.nan, -1])
def test_hydrogen_that_fails_under_an_alarm_clears_nothing(watch, fuse, failure):
    times, values = quiet_log(400, levels=PARTIAL_DISCHARGE)
    (alarm,) = raised(fuse(watch, times[:40], values[:40]))
    assert (alarm.severity, alarm.diagnosis) == ("critical", "PD")
    values[40:360, 0] = failure
    events = fuse(watch, times[40:360], values[40:360])
    assert calls(events) == [("blind", "raised")]
    assert (events[0].alarm.features, watch.blind("n0")) == (("h2",), ("h2",))
    assert (watch.alarms[0], watch.trend.least_condition) == (alarm, ACT)
    assert calls(fuse(watch, times[360:], values[360:])) == [("blind", "cleared")]
    assert watch.blind("n0") == ()


def test_hydrogen_that_drops_to_zero_just_after_its_burst_clears_nothing(watch):
    times, values = quiet_log(120, levels=(8, 3, 3, 2, 0))
    values[50:53, 0], values[53:, 0] = (900, 910, 905), 0
    assert calls(feed(watch, times, values)) == [("burst", "raised"), ("blind", "raised")]


def test_a_blind_gas_keeps_a_healthy_asset_from_looking_clean_unless_another_node_reads_it(watch):
    times, values = quiet_log(60)
    feed(watch, times, np.where((np.arange(60)[:, None] > 40) & [True, *[False] * 4], np.nan, values))
    assert watch.trend.least_condition == WATCH
    feed(watch, times, values, node="b")
    assert watch.trend is None


@pytest.mark.parametrize("top", [25, 2000])
def test_a_saturated_channel_alarms_and_counts_as_its_range(watch, fuse, top):
    times, values = quiet_log(200)
    values[40:, 0] = top
    fuse(watch, times[:40], values[:40])
    events = fuse(watch, times[40:], values[40:], saturated=("h2",))
    assert [(alarm.kind, alarm.features) for alarm in raised(events, "node")] == [("blind", ("h2",))]
    assert [alarm.severity for alarm in watch.alarms if alarm.node is None] == ["critical"] * (top > 25)
    assert watch.blind("n0") == ()
    assert watch.trend.least_condition >= WATCH


def test_a_hydrogen_monitor_that_saturates_from_its_first_reading_alarms(watch, fuse):
    times, _ = quiet_log(40)
    events = fuse(watch, times, np.tile([2000, *[np.nan] * 4], (40, 1)), saturated=("h2",))
    assert calls(events) == [("level", "raised"), ("blind", "raised")]


@pytest.mark.parametrize("start", [0, 100])
@pytest.mark.parametrize("name", ["h2", "c2h4", "co", "moisture"])
def test_one_frozen_channel_is_named_and_left_out(watch, name, start):
    times, values = quiet_log(200, levels=NINE_LEVELS)
    values[start:160, NINE.index(name)] = values[start, NINE.index(name)]
    events = feed(watch, times[:160], values[:160], channels=NINE)
    assert (watch.blind("a"), watch.health("a")) == ((name,), 1)
    events += feed(watch, times[160:], values[160:], channels=NINE)
    assert calls(events) == [("stuck", "raised"), ("stuck", "cleared")]
    assert events[0].alarm.features == (name,)


@pytest.mark.parametrize("levels", [HEALTHY, (8, 3, 3, 2, 0)])
def test_a_lone_stuck_node_is_one_alarm_and_loses_health(watch, fuse, levels):
    times, values = quiet_log(160, levels=levels)
    values[60:120] = values[60]
    events = fuse(watch, times[:120], values[:120])
    assert watch.health("n0") < 0.5
    events += fuse(watch, times[120:], values[120:])
    assert calls(events) == [("stuck", "raised"), ("stuck", "cleared")]
    assert watch.health("n0") == watch.health("unknown") == 1


def test_a_stuck_node_among_sound_ones_is_one_alarm(watch, fuse):
    times, _ = quiet_log(80)
    values = np.stack([quiet_log(80, seed=seed)[1] for seed in range(3)], axis=1)
    values[20:, 2] = values[20, 2]
    assert calls(fuse(watch, times, values)) == [("stuck", "raised")]


def test_all_gases_failing_while_the_other_channels_read_on_is_one_alarm(watch):
    times, values = quiet_log(60, levels=NINE_LEVELS)
    values[30:, :7] = 0
    (event,) = feed(watch, times, values, channels=NINE)
    assert (event.alarm.kind, event.alarm.features) == ("blind", NINE[:7])


def test_a_further_channel_going_blind_calls_again(watch):
    times, values = quiet_log(60)
    values[20:, 0], values[40:, 1] = np.nan, np.nan
    assert calls(feed(watch, times, values)) == [("blind", "raised"), ("blind", "escalated")]


@pytest.mark.parametrize("failed", [0, np.nan])
def test_a_node_whose_readings_were_never_usable_raises_an_alarm(watch, failed):
    times, _ = quiet_log(10)
    assert feed(watch, times, np.full((10, 5), failed)) == []
    assert watch.fresh_nodes(times[0]) == []
    assert watch.due == times[3]
    assert "no usable measurement" in watch.tick(times[-1])[0].reason


@pytest.mark.parametrize(
    ("level", "noise", "step"), [(0, 0, 1), (0.3, 1, 1), (1, 2, 0.1), (3, 0, 1), (4, 5, 1)]
)
def test_a_healthy_hydrogen_monitor_near_zero_raises_nothing(watch, fuse, level, noise, step):
    times, hydrogen = quiet_log(720, HOUR, levels=[level], noise=0, floor=noise, step=step)
    assert fuse(watch, times, np.column_stack([hydrogen, np.full((720, 4), np.nan)]), interval=HOUR) == []


def test_resting_gases_and_a_steady_or_idle_load_are_healthy(watch):
    times, values = quiet_log(1500, levels=(20, 12, 1, 10, 0, 300, 2500, 12, 60), floor=0, noise=0.03)
    values[:, 2], values[:500, 8], values[900:, 8] = 1, 60, 0
    assert feed(watch, times, values, channels=NINE) == []


def test_a_sensor_that_comes_back_while_the_clock_is_unset_is_cleared_later(watch):
    times, values = quiet_log(60)
    values[20:30, 0] = np.nan
    events = feed(watch, times[:30], values[:30]) + feed(watch, times[30:40], values[30:40], dated=False)
    assert calls(events) == [("blind", "raised")]
    assert calls(feed(watch, times[40:], values[40:])) == [("blind", "cleared")]


@pytest.mark.parametrize("every", [3, 12])
def test_a_channel_that_is_measured_less_often_has_not_failed(watch, every):
    times, values = quiet_log(200, levels=NINE_LEVELS)
    values[np.arange(200) % every > 0, 7] = np.nan
    assert feed(watch, times, values, channels=NINE) == []


@pytest.mark.parametrize(("others_fall", "recorded"), [(True, False), (False, True)])
def test_zero_after_degassing_is_believed(watch, others_fall, recorded):
    times, values = quiet_log(100, levels=(60, 40, 30, 20, 0))
    values[50:] *= [0, *[0.1 if others_fall else 1] * 4]
    feed(watch, times[:50], values[:50])
    if recorded:
        watch.degassed(times[49])
    assert feed(watch, times[50:], values[50:]) == []


def test_a_sound_node_clears_what_a_blind_one_found_once_it_is_acknowledged(watch, fuse):
    times, _ = quiet_log(120)
    values = np.stack([quiet_log(120, seed=seed)[1] for seed in range(3)], axis=1)
    values[20:40, 2, 0] *= 40
    values[40:, 2, 0] = np.nan
    (alarm,) = raised(fuse(watch, times[:80], values[:80]))
    assert alarm.id in [each.id for each in watch.alarms]
    watch.acknowledge(alarm.id, times[80])
    fuse(watch, times[80:], values[80:])
    assert [each.kind for each in watch.alarms] == ["blind"]


def test_one_reading_is_judged_as_a_table_is():
    channels = ("h2", "ch4", "co", "moisture", "oil_temperature", "bushing")
    rows = np.random.default_rng(0).choice([0, 0, 5, -1, -500, 2e6, np.nan, np.inf], (2000, len(channels)))
    rows = rows[(rows[:, :3] == 0).sum(axis=1) != 1]  # but for a monitor of one gas, which may read zero
    for row, kept in zip(rows.tolist(), ~np.isnan(measured(channels, rows)), strict=True):
        assert list(measurements(dict(zip(channels, row, strict=True)))) == list(np.compress(kept, channels))


def test_traces_that_dip_to_zero_together_are_not_stuck(watch):
    times, values = quiet_log(300, levels=(2.2, 1, 0, 0, 0, *NINE_LEVELS[5:]), floor=0, noise=0.1)
    values[[100, 200, 201], :2] = 0
    assert feed(watch, times, values, channels=NINE) == []


@pytest.mark.parametrize("traces", [[], [300, 900, 901, 2000, 5000]])
def test_a_new_unit_whose_fault_gases_rest_at_zero_for_years_is_one_alarm(watch, traces):
    times, values = quiet_log(6000, levels=(0, 0, 0, 0, 0, *NINE_LEVELS[5:]), floor=0)
    values[traces, 0] = 1.5
    told = calls(feed(watch, times, values, channels=NINE))
    assert told == [("stuck", "raised"), *[("stuck", "cleared")] * bool(traces)]


def test_low_gases_that_fail_to_zero_twice_are_stuck_twice(watch):
    times, values = quiet_log(900, levels=(1, 1, 1, 1, 0, *NINE_LEVELS[5:]), floor=0, noise=0.1)
    values[100:140, :5] = values[500:800, :5] = 0
    told = calls(feed(watch, times, values, channels=NINE))
    assert told == [("stuck", "raised"), ("stuck", "cleared")] * 2


def test_a_sensor_that_never_worked_is_blind_until_it_stops_failing(watch, gas_model):
    times, values = quiet_log(60)
    values[:40, 0] = np.nan
    assert feed(watch, times[:2], values[:2], sensor_failed=True) == []
    assert calls(feed(watch, times[2:20], values[2:20], sensor_failed=True)) == [("blind", "raised")]
    watch = AssetWatch.from_bytes(watch.to_bytes(), Asset("t1"), gas_model)
    assert feed(watch, times[20:40], values[20:40]) == []  # a backlog, which says nothing of the sensors
    assert watch.trend.least_condition == WATCH
    assert calls(feed(watch, times[40:], values[40:], sensor_failed=False)) == [("blind", "cleared")]
    assert watch.trend is None


def test_a_further_failure_does_not_hide_a_sensor_that_never_worked(watch):
    times, values = quiet_log(60, levels=NINE_LEVELS)
    values[:, 0], values[30:, NINE.index("moisture")] = np.nan, np.nan
    events = feed(watch, times, values, channels=NINE, sensor_failed=True)
    assert calls(events) == [("blind", "raised"), ("blind", "escalated")]
    assert watch.trend.least_condition == WATCH


def test_a_sound_node_makes_up_for_a_sensor_that_never_worked(watch):
    times, values = quiet_log(10)
    feed(watch, times, values, sensor_failed=True)
    assert watch.trend.sensor_failing
    feed(watch, times, values, node="b")
    assert watch.trend is None


@pytest.mark.parametrize(("start", "failure"), [(1, np.nan), (30, np.nan), (30, 0)])
def test_a_failing_sensor_and_its_blind_channel_are_one_alarm(watch, start, failure):
    times, values = quiet_log(100, levels=(60, 40, 30, 20, 0))
    values[start:70, 0] = failure
    events = []
    for rows, failed in ((slice(start), False), (slice(start, 70), True), (slice(70, None), False)):
        events += feed(watch, times[rows], values[rows], sensor_failed=failed)
    assert [alarm.kind for alarm in raised(events, "node")] == ["blind"]
    assert watch.alarms == []
