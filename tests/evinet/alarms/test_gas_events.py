"""Bursts and rises in one node's readings, with the verdict held at normal."""

import numpy as np
import pytest

from evinet.alarms.rules import DAY
from evinet.assets import ACT, INVESTIGATE
from evinet.gas import GASES
from tests.support.monitors import HEALTHY, HOUR, START, feed, quiet_log, raised, with_burst, with_rise

SENSORS = {
    "precise": {},
    "noisy": {"noise": 0.15},
    "coarse": {"step": 1, "floor": 0.3},
    "glitching": {"glitches": 0.02},
    "high levels": {"levels": (120, 90, 80, 60, 0.4), "noise": 0.05},
}
every_sensor = pytest.mark.parametrize("sensor", SENSORS.values(), ids=SENSORS)
every_interval = pytest.mark.parametrize("interval", [HOUR, 8 * HOUR, DAY])
GASSY = (90, 60, 40, 45, 0.4)


@pytest.fixture
def run(new_watch):
    return lambda times, values, interval=4 * HOUR: feed(new_watch(), times, values, interval=interval)


def bursts_at(events, times):
    return [int(np.searchsorted(times, alarm.raised)) for alarm in raised(events) if alarm.kind == "burst"]


@every_sensor
@every_interval
def test_a_healthy_unit_raises_nothing(run, sensor, interval):
    assert run(*quiet_log(3000, interval, **sensor), interval) == []


@every_sensor
@every_interval
@pytest.mark.parametrize(("gas", "size"), [("h2", 120), ("c2h2", 8)])
@pytest.mark.parametrize("half_life", [np.inf, 2])
def test_a_burst_is_one_alarm_within_three_readings(run, sensor, interval, gas, size, half_life):
    times, values = quiet_log(500, interval, **sensor)
    (alarm,) = raised(run(times, with_burst(values, 300, gas, size, half_life), interval))
    assert (alarm.kind, alarm.features, alarm.severity) == ("burst", (gas,), "critical")
    assert times[300] <= alarm.raised <= times[302]


def test_a_faded_burst_clears_and_the_next_is_a_new_alarm(run):
    times, values = quiet_log(400)
    for at in (100, 115, 250):
        values = with_burst(values, at, "c2h2", 6, half_life=2)
    events = run(times, values)
    assert bursts_at(events, times) == [101, 116, 251]
    assert sum(event.change == "cleared" for event in events) == 3


def test_hydrogen_and_acetylene_of_one_arc_are_one_alarm(run):
    times, values = quiet_log(200)
    events = run(times, with_burst(with_burst(values, 100, "h2", 80), 102, "c2h2", 20))
    assert len(raised(events)) == 1
    assert set(events[-1].alarm.features) == {"h2", "c2h2"}


def test_a_burst_during_an_open_alarm_is_its_own(watch, fuse):
    times, values = quiet_log(600, levels=(20, 300, 8, 400, 0.2))
    events = fuse(watch, times, with_burst(with_burst(values, 200, "c2h2", 5), 230, "c2h2", 5))
    assert [alarm.kind for alarm in raised(events)] == ["diagnosis", "burst", "burst"]


@pytest.mark.parametrize("at", range(500, 512))
def test_a_burst_during_a_rise_of_the_same_gas_is_its_own(run, at):
    times, values = quiet_log(600)
    values = with_burst(with_rise(times, values, 100, "h2", 2), at, "h2", 60, half_life=6)
    assert bursts_at(run(times, values), times) == [at + 1]


@pytest.mark.parametrize("gap", [0, 54 * DAY])
@pytest.mark.parametrize("after", [0, 1, 2, 3, 6])
@pytest.mark.parametrize("size", [40, 80, 200])  # 80 brings hydrogen back to where it was
def test_a_burst_just_after_degassing_is_caught(run, gap, after, size):
    times, values = quiet_log(200, levels=GASSY)
    values[100:] *= 0.1
    times[100:] += gap
    assert run(times, values) == []
    size += 20 * (not after)  # in the reading of the fall, hydrogen that stays put is taken for sound
    assert bursts_at(run(times, with_burst(values, 100 + after, "h2", size)), times) == [101 + after]


@pytest.mark.parametrize("share", [1, 0.05])
def test_a_burst_in_the_first_reading_after_a_gap_is_caught(run, share):
    times, values = quiet_log(200, levels=GASSY)
    values[100:] *= share
    times[100:] += 30 * DAY
    assert bursts_at(run(times, with_burst(values, 100, "h2", 60)), times) == [101]


@pytest.mark.parametrize("after", range(8))
@pytest.mark.parametrize(("gas", "size"), [("h2", 60), ("c2h2", 6)])
def test_a_burst_during_slow_degassing_is_caught(run, after, gas, size):
    times, values = quiet_log(140, levels=GASSY, seed=after)
    values *= 0.1 ** ((np.arange(140) - 99) / 6).clip(0, 1)[:, None]
    assert run(times, values) == []
    (at,) = bursts_at(run(times, with_burst(values, 100 + after, gas, size)), times)
    assert 0 <= at - 100 - after < 3


@pytest.mark.parametrize(("gas", "size"), [("h2", 100), ("c2h2", 6)])
def test_the_noise_of_a_high_level_hides_no_burst_after_degassing(run, gas, size):
    times, values = quiet_log(140, levels=(900, 600, 200, 450, 20), noise=0.05)
    values[100:] *= 0.1
    assert bursts_at(run(times, with_burst(values, 102, gas, size)), times) == [103]


@pytest.mark.parametrize("seed", range(10))
def test_gases_that_leave_the_oil_at_different_rates_are_no_burst(run, seed):
    times, values = quiet_log(140, levels=(900, 600, 200, 450, 30), seed=seed)
    values[100:] *= np.random.default_rng(seed).uniform(0.05, 0.5, 5)
    assert run(times, values) == []


@every_interval
@pytest.mark.parametrize("later", [4, 6, 10, 20])
@pytest.mark.parametrize("half_life", [np.inf, 6, 1.5])
@pytest.mark.parametrize(("gas", "size"), [("h2", 100), ("c2h2", 6)])
def test_a_second_burst_is_a_second_alarm(run, interval, later, half_life, gas, size):
    times, values = quiet_log(150, interval, seed=later)
    for at in (100, 100 + later):
        values = with_burst(values, at, gas, size, half_life)
    assert bursts_at(run(times, values, interval), times) == [101, 101 + later]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rates", [{"h2": 10}, {"h2": 1, "ch4": 1, "c2h4": 1.5}, {"h2": 18, "c2h2": 13}])
def test_a_noisy_climb_is_one_alarm(run, rates, seed):
    times, values = quiet_log(1200, noise=0, floor=0)
    for gas, per_day in rates.items():
        values = with_rise(times, values, 300, gas, per_day)
    assert len(raised(run(times, values * np.random.default_rng(seed).lognormal(0, 0.15, values.shape)))) == 1


@pytest.mark.parametrize("seed", range(1, 3))
def test_quicker_readings_do_not_make_a_slow_rise_sudden(watch, seed):
    times = START + np.cumsum([12 * HOUR] * 120 + [10] * 3000)
    values = quiet_log(len(times), levels=(20, 12, 14, 10, 0.2), noise=0.05, seed=seed)[1]
    values = with_rise(times, values, 60, "c2h6", 0.22)
    events = feed(watch, times[:120], values[:120], interval=12 * HOUR)
    (alarm,) = raised(events + feed(watch, times[120:], values[120:], interval=10))
    assert 20 < int(alarm.reasons[0].split(" days")[0].split()[-1]) < 45


@pytest.mark.parametrize("hold", [2, 4, 12])
def test_a_monitor_that_is_read_more_often_than_it_measures(run, hold):
    interval = 4 * HOUR / hold
    _, values = quiet_log(400, levels=GASSY, noise=0.1, glitches=0.01)
    times = START + interval * np.arange(400 * hold)
    assert run(times, values.repeat(hold, axis=0), interval) == []
    values = with_burst(values, 300, "c2h2", 6)
    values[350:] = values[350]
    events = run(times, values.repeat(hold, axis=0), interval)
    assert bursts_at(events, times) == [301 * hold]
    assert [alarm.kind for alarm in raised(events, "node")] == ["stuck"]


def test_healthy_gassing_across_a_gap_is_no_alarm(run):
    times, values = quiet_log(200)
    times[100:] += 90 * DAY
    assert run(times, with_burst(values, 100, "h2", 28)) == []


@pytest.mark.parametrize("length", [1, 2, 5, 60])
@pytest.mark.parametrize("gases", [[0], [3], [1, 2, 3], [0, 1, 2, 3, 4]])
@pytest.mark.parametrize("factor", [0, 0.2, np.nan])
def test_coming_back_from_failed_readings_is_no_asset_alarm(run, length, gases, factor):
    times, values = quiet_log(400, levels=GASSY)
    values[200 : 200 + length, gases] *= factor
    assert raised(run(times, values)) == []


def test_a_glitch_of_the_other_gases_does_not_excuse_a_burst_after_degassing(run):
    times, values = quiet_log(140, levels=GASSY)
    values[100:] *= 0.1
    values[104, 1:] *= 8
    assert bursts_at(run(times, with_burst(values, 103, "h2", 70)), times) == [104]


def test_a_burst_is_caught_when_degassing_took_other_gases_to_zero(run):
    times, values = quiet_log(140, levels=GASSY)
    values[100:] *= 0.05, 0.05, 0, 0, 0
    times[100:] += 20 * DAY
    assert bursts_at(run(times, with_burst(values, 100, "h2", 60)), times) == [101]


def test_glitches_around_a_dropout_are_no_degassing(run):
    times, values = quiet_log(140, levels=GASSY)
    values[100, 0], values[[99, 101], 1] = 0, 15
    assert run(times, values) == []


def test_a_glitch_after_degassing_is_no_burst(run):
    times, values = quiet_log(200, levels=(180, 60, 40, 45, 0.4))
    values[100:] *= 0.3
    values[130, 0] = 0
    assert raised(run(times, values)) == []


def test_a_hydrogen_monitor_that_read_zero_sees_a_burst(run):
    times, values = quiet_log(100)
    values[:], values[:50, 0], values[50:, 0] = np.nan, 0, 60 + np.arange(50) % 2
    assert bursts_at(run(times, values), times) == [51]


@every_sensor
@every_interval
@pytest.mark.parametrize(("gas", "per_day"), [("h2", 1), ("c2h4", 0.5), ("c2h2", 0.05)])
def test_a_slow_rise_is_one_alarm(run, sensor, interval, gas, per_day):
    times, values = quiet_log(int(300 * DAY / interval), interval, **sensor)
    at = len(times) // 3
    (alarm,) = raised(run(times, with_rise(times, values, at, gas, per_day), interval))
    assert alarm.features == (gas,)
    assert 0 < alarm.raised - times[at] < 90 * DAY


@pytest.mark.parametrize("per_reading", [2, 4, 6, 10, 40])
def test_a_steep_rise_is_not_a_string_of_bursts(run, per_reading):
    times, values = quiet_log(300, DAY, noise=0.01)
    assert len(raised(run(times, with_rise(times, values, 150, "h2", per_reading), DAY))) == 1


def test_an_alarm_is_raised_escalated_and_cleared_by_degassing(run):
    times, values = quiet_log(1500)
    for gas in ("ch4", "c2h4"):
        values = with_rise(times, values, 200, gas, 3)
    values[1200:] = quiet_log(300, seed=1)[1]
    events = run(times, values)
    assert len({event.alarm.id for event in events}) == 1
    assert [e.change for e in events if e.change != "amended"][-2:] == ["escalated", "cleared"]
    assert events[0].alarm.severity == "warning"
    assert "critical" in {event.alarm.severity for event in events}
    assert times[1200] < events[-1].alarm.cleared < times[1230]


def test_a_burst_ends_though_its_node_is_then_read_only_monthly(watch):
    times, values = quiet_log(110)
    assert raised(feed(watch, times[:105], with_burst(values, 100, "h2", 30)[:105]))
    feed(watch, [times[105] + 30 * DAY], values[105:106], interval=30 * DAY)
    assert watch.alarms == []


def test_a_small_burst_of_hydrogen_is_a_warning(run):
    times, values = quiet_log(120)
    (alarm,) = raised(run(times, with_burst(values, 100, "h2", 30)))
    assert (alarm.kind, alarm.severity, alarm.condition) == ("burst", "warning", "investigate")


def test_bursts_and_rises_raise_the_condition_while_they_last(watch):
    times, values = quiet_log(1200)
    values = with_burst(with_rise(times, values, 100, "c2h4", 1, days=40), 400, "c2h2", 6, half_life=2)
    trends = []
    for start, stop in [(0, 100), (100, 330), (330, 402), (402, 1200)]:
        feed(watch, times[start:stop], values[start:stop])
        trends.append(watch.trend)
    before, rising, bursting, after = trends
    assert before is after is None
    assert (rising.least_condition, rising.rising) == (INVESTIGATE, ("c2h4",))
    assert rising.rates["c2h4"] == pytest.approx(365, rel=0.3)
    assert (bursting.least_condition, bursting.rising) == (ACT, ("c2h4", "c2h2"))


@pytest.mark.parametrize(
    ("record", "gas"), [({"compartment": "tap_changer"}, "c2h2"), ({"fluid": "natural_ester"}, "c2h6")]
)
def test_gas_that_a_sound_unit_of_its_kind_makes_is_no_alarm(new_watch, record, gas):
    times, values = quiet_log(300)
    values = with_burst(values, 100, gas, 60)
    assert raised(feed(new_watch(), times, values))
    assert feed(new_watch(**record), times, values) == []


@pytest.mark.parametrize(("start", "per_year", "alarms"), [(100, 600, 0), (1100, 100, 0), (900, 900, 1)])
def test_carbon_monoxide_alarms_only_when_it_climbs_fast_beyond_its_limit(watch, start, per_year, alarms):
    times, values = quiet_log(400, DAY, levels=(*HEALTHY, start), noise=0.02)
    values[:, 5] += per_year * np.arange(400) / 365
    found = raised(feed(watch, times, values, interval=DAY, channels=(*GASES, "co")))
    assert [(alarm.features, "furans" in alarm.action) for alarm in found] == [(("co",), True)] * alarms


def test_after_a_recorded_degassing_a_return_to_the_old_level_is_a_burst(new_watch):
    times, values = quiet_log(140, levels=GASSY)
    values[100:120] *= 0.1
    found = []
    for recorded in (False, True):
        watch = new_watch()
        feed(watch, times[:110], values[:110])
        if recorded:
            watch.degassed(times[100])
        found.append([alarm.kind for alarm in raised(feed(watch, times[110:], values[110:]))])
    assert found == [[], ["burst"]]
