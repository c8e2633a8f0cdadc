"""Conditions, several nodes, and what an alarm tells the operator."""

from types import SimpleNamespace

import numpy as np
import pytest

from evinet.alarms import AssetWatch, Verdict
from evinet.alarms.rules import DAY
from evinet.assets import ACT, INVESTIGATE, WATCH, Asset, Limit
from evinet.errors import EvinetError
from tests.support.monitors import (
    ARCING,
    HEALTHY,
    HOUR,
    NORMAL,
    START,
    calls,
    feed,
    quiet_log,
    raised,
    with_burst,
    with_rise,
)

INTERVAL = 4 * HOUR
RAISED_LEVELS = (110, 60, 40, 45, 0.4)
ARC = Verdict(ACT, "D2", 0.8)


def changes(events):
    return [(event.alarm.kind, event.change) for event in events if event.change in ("raised", "cleared")]


def nodes(count, *levels):
    logs = [quiet_log(count, levels=own, seed=seed) for seed, own in enumerate(levels)]
    return logs[0][0], np.stack([values for _, values in logs], axis=1)


def test_a_plain_fault_is_one_alarm_from_the_first_reading(watch, fuse):
    (alarm,) = raised(fuse(watch, *nodes(40, ARCING, ARCING, ARCING)))
    assert (alarm.kind, alarm.raised, alarm.severity) == ("diagnosis", START, "critical")


@pytest.mark.parametrize("healthy_readings", [0, 30])
def test_an_outvoted_fault_is_a_warning_that_names_the_node(watch, fuse, healthy_readings):
    times, values = nodes(60, HEALTHY, HEALTHY, ARCING)
    values[:healthy_readings] = nodes(healthy_readings, HEALTHY, HEALTHY, HEALTHY)[1]
    events = fuse(watch, times, values)
    (alarm,) = raised(events)
    assert "outvoted" in alarm.reasons[0]
    assert "n2" in alarm.reasons[0]
    assert {event.alarm.severity for event in events} == {"warning"}
    assert [(alarm.node, alarm.kind) for alarm in raised(events, "node")] == [("n2", "disagreeing")]
    assert not watch.trend or watch.trend.least_condition == WATCH


def test_two_nodes_disagree_by_their_readings_and_not_by_a_limit_between_them(new_watch, fuse):
    near = (80, 12, 8, 30, 0.2), (95, 14, 9, 35, 0.2)
    for levels, named in [(near, []), ((HEALTHY, ARCING), ["n0", "n1"])]:
        events = fuse(new_watch(), *nodes(30, *levels))
        assert sorted(alarm.node for alarm in raised(events, "node")) == named


@pytest.mark.parametrize("per_day", [5, 15, 45, 200])
@pytest.mark.parametrize("interval", [HOUR, 4 * HOUR])
def test_a_steady_arc_seen_by_three_nodes_is_one_alarm(watch, per_day, interval):
    times, values = quiet_log(500, interval, noise=0, floor=0)
    for gas, share in {"h2": 0.4, "ch4": 0.1, "c2h4": 0.2, "c2h2": 0.3}.items():
        values = with_rise(times, values, 200, gas, share * per_day)
    read = values * np.random.default_rng(0).lognormal(0, 0.05, (3, *values.shape))
    for i in range(500):
        for node, own in zip("abc", read, strict=True):
            feed(watch, times[i : i + 1], own[i : i + 1], node=node, interval=interval)
    assert len(watch.alarms) == 1


@pytest.mark.parametrize(
    ("before", "after", "readings", "severity"),
    [
        (NORMAL, INVESTIGATE, 3, "warning"),
        (Verdict(WATCH), INVESTIGATE, 6, "warning"),
        (Verdict(WATCH), ACT, 3, "critical"),
    ],
)
def test_investigate_is_a_warning_and_act_is_critical_once_confirmed(
    watch, before, after, readings, severity
):
    times, values = quiet_log(80, levels=RAISED_LEVELS, noise=0.01)
    values[50:, 0] += 18  # clear of the noise, and too little for a burst
    assert feed(watch, times[:50], values[:50], before) == []
    (alarm,) = raised(feed(watch, times[50:], values[50:], Verdict(after, "T2", 0.6)))
    assert (alarm.raised, alarm.severity, alarm.diagnosis) == (times[49 + readings], severity, "T2")


def test_a_flickering_condition_is_one_alarm(watch, fuse):
    times, values = quiet_log(1500, levels=(135, 12, 8, 10, 0.2), noise=0.08)
    values[:, 0] *= 1 + 0.05 * np.sin(np.arange(1500) / 20)
    assert calls(fuse(watch, times, values)) == [("diagnosis", "raised")]


def test_noise_on_a_trace_of_acetylene_raises_nothing(watch, fuse):
    times, values = quiet_log(120, floor=0.5)
    values[97:105, 4] = 0.1, 0, 0.2, 1.2, 1.3, 1.2, 0.3, 0
    assert fuse(watch, times[:110], values[:110]) == []


def test_one_wild_reading_changes_nothing(new_watch, fuse):
    times, values = quiet_log(60, levels=RAISED_LEVELS)
    plain = fuse(new_watch(), times, values)
    for gas in range(5):
        for factor in (0, 0.3, 30):
            wild = values.copy()
            wild[30, gas] *= factor
            assert fuse(new_watch(), times, wild) == plain


def test_any_channel_alarms_against_the_users_limits(new_watch, fuse):
    limits = {"moisture": Limit(investigate=25, act=40), "bushing": Limit(investigate=1)}
    times, values = quiet_log(80, levels=(*HEALTHY, 12, 0.5), step=0.001, floor=0.01)
    values[20:, 5] += np.repeat([18, 35, 0], 20)
    events = fuse(
        new_watch(limits=limits), times, values, ("moisture", "bushing"), Asset("t1", limits=limits)
    )
    assert calls(events) == [("level", "raised"), ("level", "escalated"), ("level", "cleared")]
    assert [(e.alarm.features, e.alarm.diagnosis, e.alarm.severity) for e in events[:2]] == [
        (("moisture",), None, "warning"),
        (("moisture",), None, "critical"),
    ]


def test_an_alarm_clears_soon_after_the_user_raises_its_limit(watch, fuse, gas_model):
    times, values = quiet_log(40, levels=(200, 12, 8, 10, 0.2))
    assert raised(fuse(watch, times[:20], values[:20]))
    asset = Asset("t1", limits={"h2": Limit(300, 500, 900)})
    watch.reconfigure(asset, gas_model)
    assert calls(fuse(watch, times[20:], values[20:], asset=asset)) == [("diagnosis", "cleared")]


@pytest.mark.parametrize("evidence", ["no acetylene", "zeros", "undated", "older", "stuck"])
def test_only_fresh_readings_of_its_gases_clear_an_alarm(watch, evidence):
    times, values = quiet_log(700)
    feed(watch, times[:50], quiet_log(50, levels=(20, 12, 8, 10, 30))[1], ARC)
    when, doubtful = times[50:400], values[50:400].copy()
    if evidence == "no acetylene":
        doubtful[:, 4] = np.nan
    elif evidence == "zeros":
        doubtful[:] = 0
    elif evidence == "older":
        when = when - 400 * INTERVAL
    elif evidence == "stuck":
        doubtful[:] = 20, 12, 8, 10, 30
    feed(watch, when, doubtful, dated=evidence != "undated")
    (alarm,) = (alarm for alarm in watch.alarms if alarm.subject == "asset")
    assert alarm.raised <= times[2]
    feed(watch, times[400:], values[400:])
    assert watch.alarms == []


def test_an_undated_reading_raises_but_is_not_fresh_and_leaves_the_clock_alone(watch):
    times, values = quiet_log(60)
    feed(watch, times[:50], values[:50])
    arrived = times[49] + 10 * DAY
    events = feed(watch, [arrived] * 3, with_burst(values, 50, "c2h2", 9)[50:53], dated=False)
    assert [alarm.raised for alarm in raised(events)] == [arrived]
    assert watch.fresh_nodes(arrived) == []
    feed(watch, times[53:], values[53:])
    assert watch.fresh_nodes(times[-1]) == ["a"]


def test_three_missed_intervals_are_one_silence_however_long_the_backlog(watch):
    times, values = quiet_log(100)
    feed(watch, times[:10], values[:10])
    assert watch.due == times[12]
    assert not watch.tick(times[12])
    events = list(watch.tick(times[13]))
    assert watch.fresh_nodes(times[13]) == []
    for first in range(10, 100, 10):
        events += watch.tick(times[-1])
        events += feed(watch, times[first : first + 10], values[first : first + 10], arrived=times[-1])
    assert changes(events) == [("silent", "raised"), ("silent", "cleared")]
    assert (events[-1].alarm.node, events[-1].alarm.raised) == ("a", times[12])


def test_a_backlog_is_judged_by_its_own_times_and_repeats_no_alarm(watch):
    times, values = nodes(400, HEALTHY, HEALTHY)
    live, late = (with_burst(values[:, i], 100, "c2h2", 8, half_life=2) for i in (0, 1))
    assert changes(feed(watch, times, with_burst(live, 380, "h2", 90)))[-1] == ("burst", "raised")
    standing = watch.alarms
    events = feed(watch, times[:370], with_burst(late, 250, "h2", 90, half_life=2)[:370], node="b")
    assert changes(events) == [("burst", "raised"), ("burst", "cleared")]
    assert times[251] == events[-1].alarm.raised < events[-1].alarm.cleared < times[300]
    assert watch.alarms == standing


def test_nodes_that_missed_a_fault_clear_it_only_once_it_is_acknowledged(watch):
    times, values = quiet_log(200)
    feed(watch, times[:50], values[:50], node="blind")
    (alarm,) = raised(feed(watch, times[:50], with_burst(values, 40, "c2h2", 9)[:50]))
    assert feed(watch, times[50:150], values[50:150], node="blind") == []
    watch.acknowledge(alarm.id, times[150])
    assert changes(feed(watch, times[150:], values[150:], node="blind")) == [("burst", "cleared")]


def test_a_replacement_node_clears_what_its_predecessor_found(watch):
    times, values = quiet_log(100)
    feed(watch, times[:20], quiet_log(20, levels=ARCING)[1], ARC)
    watch.tick(times[30])
    assert changes(watch.forget("a", times[30])) == [("silent", "cleared")]
    assert changes(feed(watch, times[31:], values[31:], node="new")) == [("diagnosis", "cleared")]


def test_an_escalation_asks_for_a_new_acknowledgement(watch):
    times, values = quiet_log(600)
    values = with_rise(times, values, 50, "c2h4", 2)
    (alarm,) = raised(feed(watch, times[:150], values[:150]))
    (event,) = watch.acknowledge(alarm.id, times[150], by="ana", note="sample ordered")
    assert (event.alarm.acknowledged, event.alarm.acknowledged_by) == (times[150], "ana")
    assert not watch.acknowledge(alarm.id, times[151])
    assert feed(watch, times[150:], values[150:])[0].alarm.acknowledged is None
    with pytest.raises(EvinetError, match="no open alarm 'x'"):
        watch.acknowledge("x", times[-1])


@pytest.mark.parametrize("count", [1, 3])
def test_one_step_to_arcing_calls_the_operator_once_and_a_doubling_again(watch, fuse, count):
    times, values = nodes(140, *[HEALTHY] * count)
    values[40:] = nodes(100, *[ARCING] * count)[1]
    values[100:, :, 3] *= 2.5
    events = fuse(watch, times[:42], values[:42])
    watch.acknowledge(watch.alarms[0].id, times[42])
    events += fuse(watch, times[42:100], values[42:100])
    (alarm,) = watch.alarms
    assert [event.change for event in events if event.change != "amended"] == ["raised"]
    assert (alarm.acknowledged, alarm.diagnosis, events[-1].alarm) == (times[42], "D2", alarm)
    worse = fuse(watch, times[100:], values[100:])
    assert [event.change for event in worse if event.change != "amended"] == ["escalated"]
    assert watch.alarms[0].acknowledged is None


def test_the_first_call_of_an_arc_says_all_that_is_needed_to_act(watch, fuse):
    times, values = quiet_log(50)
    values[40:] = quiet_log(10, levels=ARCING)[1]
    first = fuse(watch, times, values)[0]
    alarm = first.alarm
    assert (first.time, alarm.condition, alarm.diagnosis) == (times[41], "act", "D2")
    gases = {gas.channel: gas for gas in alarm.gases}
    assert alarm.gases[0].channel == "c2h2"
    for name, place in [("h2", 0), ("ch4", 1), ("c2h4", 3), ("c2h2", 4)]:
        assert (gases[name].now, gases[name].now_time) == (values[41, place], times[41])
        assert gases[name].before == pytest.approx(HEALTHY[place], abs=2)
        assert gases[name].before_time == times[39]
    assert alarm.summary.startswith("On 2020-09-20: C2H2")
    assert "D2 (high-energy discharge" in alarm.summary
    assert "Buchholz" in alarm.action


def test_an_escalation_says_what_got_worse_and_names_the_present_gases(watch, fuse):
    times, values = quiet_log(220)
    values = with_rise(times, with_burst(values, 60, "h2", 35), 70, "c2h4", 20)
    events = fuse(watch, times, values)
    last = [event for event in events if event.change == "escalated"][-1]
    assert last.alarm.worsened == last.time
    assert "C2H4" in last.alarm.worsening
    assert last.alarm.gases[0].channel == "c2h4"
    assert last.alarm.gases[0].now == values[np.searchsorted(times, last.time), 3]
    assert all("2020-" in reason for reason in last.alarm.reasons)


@pytest.mark.parametrize("half_life", [1, 6, 60, np.inf])
@pytest.mark.parametrize(
    "sizes", [{"h2": 35}, {"h2": 500}, {"c2h2": 3}, {"h2": 40, "ch4": 60, "c2h4": 50}, {"c2h4": 90}]
)
def test_one_step_and_then_no_more_gas_never_gets_worse(watch, fuse, half_life, sizes):
    times, values = quiet_log(160)
    for gas, size in sizes.items():
        values = with_burst(values, 60, gas, size, half_life)
    events = fuse(watch, times, values)
    assert [event.change for event in events if event.change in ("raised", "escalated")] in ([], ["raised"])
    assert all(event.alarm.worsened is None for event in events)


def test_two_boards_under_one_name_clear_nothing(watch, fuse):
    times, healthy = quiet_log(400)
    arcing = quiet_log(400, levels=ARCING)[1]
    assert calls(watch.report_twins("n0", times[0], True)) == [("twins", "raised")]
    assert watch.report_twins("n0", times[0], True) == []
    mixed = np.where(np.arange(400)[:, None] % 40 == 5, arcing, healthy)
    assert changes(fuse(watch, times[:300], mixed[:300])) == [("diagnosis", "raised")]
    assert watch.trend.least_condition == ACT
    assert calls(watch.report_twins("n0", times[300], False)) == [("twins", "cleared")]
    assert changes(fuse(watch, times[300:], healthy[300:])) == [("diagnosis", "cleared")]


def test_retiring_clears_every_alarm(watch):
    times, values = quiet_log(5, levels=ARCING)
    feed(watch, times, values, ARC)
    watch.tick(times[-1] + DAY)
    assert calls(watch.retire(times[-1] + DAY)) == [("diagnosis", "cleared"), ("silent", "cleared")]
    assert (watch.alarms, watch.due, watch.trend) == ([], np.inf, None)


def test_another_machine_is_watched_without_gas_limits():
    channels = ("tilt", "current")
    watch = AssetWatch(Asset("wheel"), SimpleNamespace(features=channels))
    times, _ = quiet_log(620, 60)
    values = np.random.default_rng(0).normal((-0.002, 5000), (0.001, 40), (620, 2))

    def run(rows, verdict):
        return feed(watch, times[rows], values[rows], verdict, interval=60, channels=channels)

    assert run(slice(300), NORMAL) == []
    values[300:, 0] += np.linspace(0, 0.02, 320)
    (alarm,) = raised(run(slice(300, 590), NORMAL))
    assert (alarm.kind, alarm.features) == ("rise", ("tilt",))
    run(slice(590, 600), Verdict(ACT, "worn", 1.0))
    assert [(alarm.diagnosis, alarm.severity) for alarm in watch.alarms] == [("worn", "critical")]
    assert "oil" not in watch.alarms[0].action
    run(slice(600, 620), NORMAL)
    assert [alarm.severity for alarm in watch.alarms] == ["warning"]
