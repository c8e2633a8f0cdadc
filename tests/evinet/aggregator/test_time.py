"""Clocks that lie, backlogs that come late, and nodes that are not in step."""

import json
from math import nan

import numpy as np
import pytest

from evinet.cli.live import BatchPrinter
from evinet.cli.output import Format
from evinet.diagnosis import RULES, diagnose
from tests.support.reports import ARCING, HEALTHY, HOT, HOUR, gas_model

FAULTS = ("D1", "D2")


@pytest.mark.parametrize("rule", RULES)
def test_an_assets_nodes_are_fused_as_diagnose_fuses_them(rig, rule):
    rig.restart(rule=rule)
    samples = [HOT, (260.0, nan, nan, nan, nan), (nan, 880.0, nan, 2000.0, 10.0)]
    nodes = [rig.node(f"n{place}").measure(rig.now, values) for place, values in enumerate(samples)]
    lone = rig.node("lone", "T2").measure(rig.now, ARCING)
    rig.aggregator.handle([node.report() for node in (*nodes, lone)])
    (batch,) = rig.diagnosed()
    assert (batch.assets, batch.current) == (["T1", "T2"], [0, 1])
    for row, values in enumerate([samples, [ARCING]]):
        expected = diagnose(gas_model(), np.array([values]), rule=rule).probability[0]
        assert batch.diagnoses.probability[row] == pytest.approx(expected, abs=0.01)


def test_three_missed_intervals_give_unknown_with_no_aggregator_running(any_rig):
    any_rig.run(1, {any_rig.node(): None})
    any_rig.aggregator.close()
    any_rig.now += 3 * HOUR
    assert any_rig.state().diagnosis == "Normal"
    any_rig.now += 1
    summary = any_rig.state()
    assert (summary.diagnosis, summary.risk, summary.fresh_nodes) == (None, None, 0)
    assert summary.answer == list(gas_model().classes)


def test_a_reading_made_before_the_clock_was_set_is_dated_by_uptime(rig):
    node = rig.node().measure(0, uptime_ms=1000)
    node.uptime_ms = 600_999
    rig.send(node)
    assert rig.state().time == rig.now - 600


def test_a_message_that_was_held_back_does_not_make_its_reading_fresh(rig):
    node = rig.node()
    rig.send(node)
    held_back = node.measure(0, uptime_ms=1).report()
    rig.now += 10 * HOUR
    rig.send(node, held_back)
    assert rig.state().diagnosis is None


def undatable(node, now, values):
    node.measure(0, values)
    node.boot += 1


def from_the_future(node, now, values):
    node.measure(now + 400 * 86400, values)


@pytest.mark.parametrize("measure", [undatable, from_the_future])
def test_a_reading_without_a_true_date_raises_alarms_but_clears_none_and_is_not_fresh(rig, measure):
    node = rig.node()
    rig.run(30, {node: None})
    for values, hours in ((ARCING, 6), (HEALTHY, 200)):
        for _ in range(hours):
            rig.now += HOUR
            measure(node, rig.now, tuple(value * (1 + len(node.records) % 3 / 50) for value in values))
            rig.send(node)
        assert rig.state().diagnosis is None
        assert rig.state().severity
    rig.run(1, {node: None})
    assert (rig.state().fresh_nodes, rig.state().time) == (1, rig.now)


def test_a_clock_that_goes_back_does_not_reorder_readings(rig):
    node = rig.node().measure(rig.now, HEALTHY).measure(rig.now - HOUR, ARCING)
    rig.send(node)
    assert rig.state().diagnosis in FAULTS


def test_an_old_boards_backlog_never_overwrites_newer_evidence(any_rig):
    old, new = any_rig.node(epoch=1), any_rig.node(epoch=2)
    for age in (3, 2, 1):
        old.measure(any_rig.now - age * HOUR / 2)
    any_rig.send(new.measure(any_rig.now, ARCING))
    any_rig.send(old)
    assert any_rig.diagnosed()[-1].current == []
    assert any_rig.state().diagnosis in FAULTS
    any_rig.restart()
    any_rig.send(any_rig.node("n2").measure(any_rig.now, (nan,) * 5))
    assert any_rig.readings()[-1]["diagnosis"] in FAULTS


def test_a_late_backlog_is_fused_with_the_readings_of_its_own_time(any_rig):
    one, two, late = (any_rig.node(name) for name in ("n1", "n2", "late"))
    for values in (ARCING, HEALTHY):
        for _ in range(5):
            any_rig.run(1, {one: values, two: values})
            late.measure(any_rig.now - 5, (nan, nan, values[2], nan, nan))
    any_rig.send(late)
    backlog = any_rig.diagnosed()[-1]
    assert backlog.diagnoses.readings[:, 0] == pytest.approx([ARCING[0]] * 5 + [HEALTHY[0]] * 5, rel=0.2)
    assert any_rig.queries.asset("north", "T1").diagnoses.readings[0, 0] == pytest.approx(HEALTHY[0], rel=0.2)


def test_older_healthy_readings_do_not_outvote_a_new_fault(rig):
    rig.run(1, {rig.node("n1"): None, rig.node("n2"): None})
    rig.now += 2.5 * HOUR
    rig.send(rig.node("n3").measure(rig.now, ARCING))
    assert rig.state().diagnosis in FAULTS
    assert rig.state().distrusted == []


def test_a_quick_healthy_node_does_not_erase_a_slow_nodes_fault(rig):
    rig.send(rig.node("daily", interval=86400).measure(rig.now, ARCING))
    rig.run(5, {rig.node("hourly"): None})
    assert rig.state().diagnosis != "Normal"
    assert rig.state().disputed


def test_a_slow_node_still_gives_the_gases_that_a_quick_one_lacks(rig):
    rig.send(rig.node("daily", interval=86400).measure(rig.now, HOT))
    rig.now += 10 * HOUR
    rig.send(rig.node("hourly").measure(rig.now, (300.0, nan, nan, nan, nan)))
    assert rig.state().diagnosis == "T3"
    assert rig.queries.asset("north", "T1").diagnoses.readings[0, :2].tolist() == [300, HOT[1]]


def test_a_node_that_is_moved_takes_nothing_along(rig):
    node = rig.node()
    rig.run(2, {node: ARCING})
    node.measure(rig.now + 1, ARCING)
    moved = rig.node(asset="T2")
    moved.records, moved.uptime_ms = node.records[:], node.uptime_ms + 10
    rig.now += 2
    assert rig.send(moved, moved.seal(node.body())) == 3
    rig.run(5, {moved: None})
    assert [reading["asset"] for reading in rig.readings()] == ["T1"] * 3 + ["T2"] * 5
    assert (rig.state("T1").diagnosis, rig.state("T2").diagnosis) == (None, "Normal")
    assert [alarm for alarm in rig.alarms() if alarm["kind"] == "silent"] == []


def test_an_undated_reading_is_not_printed_as_the_present_state(rig, capsys):
    node = rig.node()
    rig.send(node.measure(rig.now).measure(rig.now + 1000 * HOUR))
    BatchPrinter("north", Format.table)(rig.diagnosed()[0])
    lines = capsys.readouterr().out.splitlines()
    assert sorted("undated" in line for line in lines) == [False, True]
    BatchPrinter("north", Format.json)(rig.diagnosed()[0])
    objects = map(json.loads, capsys.readouterr().out.splitlines())
    assert [found["dated"] for found in objects] == ["undated" not in line for line in lines]
