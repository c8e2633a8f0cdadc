"""Alarms from imported files: laboratory samples, and the end of a monitor's history."""

import numpy as np

from evinet.alarms import Observation, Verdict
from evinet.alarms.replay import replay
from evinet.alarms.rules import DAY, YEAR
from evinet.assets import ACT, INVESTIGATE
from evinet.gas import GASES
from tests.support.monitors import ARCING, HEALTHY, NORMAL, START, calls, feed, quiet_log, with_burst

NOW = START + 5 * YEAR
ARC, HOT = Verdict(ACT, "D2", 0.8), Verdict(INVESTIGATE, "T2", 0.5)


def sample(years, values, verdict):
    return Observation(
        "lab", "laboratory", START + years * YEAR, dict(zip(GASES, values, strict=True)), verdict
    )


def test_one_sample_raises_an_alarm_and_the_next_clears_it(watch):
    (event,) = watch.restate(sample(1, ARCING, ARC), NOW, before=sample(0, HEALTHY, NORMAL))
    assert (event.change, event.alarm.severity, event.alarm.raised) == ("raised", "critical", START + YEAR)
    assert (event.alarm.gases[0].before, event.alarm.gases[0].before_time) == (0.2, START)
    assert watch.restate(sample(1, ARCING, ARC), NOW + DAY) == []
    assert (watch.tick(NOW + YEAR), watch.due, watch.trend) == ([], np.inf, None)
    assert calls(watch.restate(sample(2, HEALTHY, NORMAL), NOW + DAY)) == [("diagnosis", "cleared")]


def test_old_history_calls_nobody(watch):
    assert watch.restate(sample(2, HEALTHY, NORMAL), NOW, before=sample(1, ARCING, ARC)) == []


def test_a_sample_without_the_gas_clears_nothing(watch):
    watch.restate(sample(1, (20, 12, 8, 10, 30), ARC), NOW)
    assert watch.restate(sample(2, (20, 12, 8, 10, np.nan), NORMAL), NOW) == []
    for _ in range(2):
        assert watch.restate(sample(3, (0, 0, 0, 0, 0), Verdict()), NOW) == []
    assert [alarm.severity for alarm in watch.alarms] == ["critical"]


def test_a_worse_sample_escalates_and_undoing_it_goes_back(watch):
    warm = sample(1, (20, 60, 8, 90, 0), HOT)
    (event,) = watch.restate(warm, NOW)
    watch.acknowledge(event.alarm.id, NOW)
    assert calls(watch.restate(sample(2, (20, 62, 8, 88, 0), HOT), NOW + 30 * DAY)) == []
    assert watch.alarms[0].gases[0].now == 88
    assert calls(watch.restate(sample(3, ARCING, ARC), NOW + 60 * DAY)) == [("diagnosis", "escalated")]
    assert calls(watch.restate(warm, NOW + 61 * DAY)) == []
    (alarm,) = watch.alarms
    assert (alarm.severity, alarm.diagnosis, alarm.worsened) == ("warning", "T2", None)
    assert [(gas.channel, gas.now) for gas in alarm.gases if gas.now > 100] == []
    assert calls(watch.restate(None, NOW + 62 * DAY)) == [("diagnosis", "cleared")]
    assert calls(watch.restate(warm, NOW + 63 * DAY)) == [("diagnosis", "raised")]


def test_a_healthy_monitor_does_not_clear_what_the_laboratory_found(watch):
    (event,) = watch.restate(sample(-0.01, ARCING, ARC), START)
    watch.acknowledge(event.alarm.id, START)
    assert feed(watch, *quiet_log(300)) == []


def test_a_burst_at_the_end_of_an_imported_history_alarms_until_a_node_finds_it_gone(watch, gas_model):
    times, values = quiet_log(200)
    history = replay(gas_model, times[:100], with_burst(values, 90, "h2", 35)[:100])
    verdict = Verdict(history.conditions[-1], rising=history.trends[-1].rising)
    reading = dict(zip(history.channels, history.values[-1].tolist(), strict=True))
    last = Observation("file", "monitor", times[99], reading, verdict, times[1] - times[0])
    (event,) = watch.restate(last, times[100])
    assert (event.alarm.severity, event.alarm.features) == ("warning", ("h2",))
    assert [event.change for event in feed(watch, times[100:], values[100:])] == ["cleared"]
