import json
import random

import numpy as np
import pytest

from evinet.gas import GASES
from evisim.healthy_oil import NINE_GASES
from evisim.links import SimulatedLink
from evisim.periods import DAY_S, Periods
from evisim.scenarios import parse_scenario
from evisim.scenarios.schema import Links
from evisim.world import build_world

QUIET = "usual_ppm = { h2 = 15, ch4 = 8, c2h6 = 6, c2h4 = 3, c2h2 = 0, co = 250, co2 = 2000 }\n"
ROUGH = """
version = 1
days = 6
nodes = { count = 2, interval_hours = 6, clock_drift_ppm = 500, power_cuts_per_year = 200 }
links = { loss = 0.2, repeat = 0.2, late = 0.1, outages_per_year = 60 }

[[transformer]]
name = "a"
faults = [{ day = 3, class = "D2", ppm_per_day = 200 }]
"""


def one(keys, days=20, nodes="count = 1, interval_hours = 12"):
    return f'version = 1\ndays = {days}\nnodes = {{ {nodes} }}\n[[transformer]]\nname = "a"\n{keys}\n'


def as_text(outcomes):
    return json.dumps([outcome.to_dict() for outcome in outcomes.values()])


def test_one_seed_gives_one_output_byte_for_byte_and_another_seed_another(run_evinet, tmp_path):
    (tmp_path / "rough.toml").write_text(ROUGH)
    runs = [
        run_evinet("simulate", tmp_path / "rough.toml", "--seed", s, "--format", "json") for s in (7, 7, 8)
    ]
    assert json.loads(runs[0].stdout)["diagnosis"] in ("D1", "D2")
    assert runs[0].stdout == runs[1].stdout != runs[2].stdout


def test_micropython_behind_a_broker_gives_the_same_run_as_cpython(simulator):
    assert as_text(simulator.scenario(ROUGH, runtime="micropython")) == as_text(simulator.scenario(ROUGH))


def test_a_quiet_node_stores_one_reading_each_interval(simulator):
    outcome = simulator.scenario(one(QUIET))["a"]
    assert outcome.traffic[:3] == (41, 41, 0)
    assert (outcome.condition, outcome.alarms, outcome.healthy_days) == ("normal", [], 20)
    assert tuple(outcome.to_dict()["readings"]) == NINE_GASES


def test_a_paper_fault_is_a_finding_and_raises_an_alarm(simulator):
    paper = 'faults = [{ day = 10, class = "paper", ppm_per_day = 300 }]'
    outcome = simulator.scenario(one(QUIET + paper, 35))["a"]
    assert (outcome.truth, outcome.condition) == ("paper", "investigate")
    assert "paper" in outcome.findings
    assert outcome.is_named_rightly
    assert outcome.faults[0].days_to_detect < 20


def test_a_fault_in_an_outage_is_detected_only_when_the_link_returns(simulator):
    arc = 'faults = [{ day = 10, class = "D2", ppm_per_day = 100 }]\n'
    (at_once,) = simulator.scenario(one(arc))["a"].faults
    outcome = simulator.scenario(one(arc + "outages = [{ day = 9, days = 6 }]"))["a"]
    assert 0 < at_once.days_to_detect <= 1.5
    assert outcome.faults[0].days_to_detect == pytest.approx(5, abs=0.01)
    assert (outcome.traffic.stored, outcome.false_alarms, outcome.healthy_days) == (41, 0, 10)


def test_a_fault_that_no_node_can_see_is_missed_and_the_unit_unknown(simulator):
    keys = 'faults = [{ day = 10, class = "D2" }]\npower_cuts = [{ day = 5.2 }]'
    outcome = simulator.scenario(one(keys))["a"]
    assert (outcome.faults[0].days_to_detect, outcome.condition) == (None, None)
    assert [alarm.kind for alarm in outcome.alarms] == ["silent"]


def test_an_alarm_that_a_broken_sensor_raises_is_false(simulator):
    keys = 'usual_ppm = { h2 = 60, c2h4 = 30 }\nsensor_failures = [{ day = 10, kind = "noisy" }]'
    assert simulator.scenario(one(keys))["a"].false_alarms > 0


def test_a_full_spool_drops_readings_and_they_are_counted(simulator):
    nodes = "count = 1, interval_hours = 1, spool_kb = 8"
    traffic = simulator.scenario(one("outages = [{ day = 0.5, days = 7 }]", 8, nodes))["a"].traffic
    assert traffic.dropped > 0
    assert traffic.stored + traffic.dropped == traffic.readings == 8 * 24 + 1


def test_a_log_beside_the_scenario_stands_in_for_a_transformer(simulator, tmp_path):
    rows = [
        f"2021-03-{day:02} 08:00,{900 if day > 15 else 5},90,10,150,{200 * (day > 15)},300"
        for day in range(1, 29)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["Date,H2,CH4,C2H6,C2H4,C2H2,CO", *rows]))
    (tmp_path / "s.toml").write_text(
        one('log = "log.csv"', nodes="count = 1, noise = 0, interval_hours = 24")
    )
    record = simulator.scenario(tmp_path / "s.toml")["a"].to_dict()
    assert record["readings"] == {"h2": 900, "ch4": 90, "c2h6": 10, "c2h4": 150, "c2h2": 200, "co": 300}
    assert (record["truth"], record["false_alarms"], record["alarm"]) == (None, None, "critical")


def test_sensors_have_their_gases_detection_limits_and_failures():
    nodes = 'count = 2, gases = [["h2", "ch4"], ["c2h4"]], detection_limit_ppm = { ch4 = 1000 }, noise = 0'
    stuck, drift = '{ day = 5, days = 5, node = 1, kind = "stuck" }', '{ day = 0, node = 2, kind = "drift" }'
    keys = f"sensor_failures = [{stuck}, {drift}]"
    world = build_world(parse_scenario(one(keys, 400, nodes)), 0, GASES)
    (first, second), oil = (station.monitor for station in world.stations), world.oils["a"]
    np.testing.assert_array_equal(first.read(9 * DAY_S), [oil.at(5)[0], 0, np.nan, np.nan, np.nan])
    assert first.read(11 * DAY_S)[0] == oil.at(11)[0]
    assert second.read(0)[3] == oil.at(0)[3]
    assert 0.3 < second.read(365 * DAY_S)[3] / oil.at(365)[3] < 0.8


def test_a_link_loses_repeats_and_reorders_at_its_rates_and_is_dead_in_an_outage():
    link = SimulatedLink(
        Links(loss=0.2, repeat=0.1, late=0.3), Periods([(-50, -20), (-30, -10)]), random.Random(0)
    )
    fates = [link.arrivals(0) for _ in range(5000)]
    assert np.bincount([len(fate) for fate in fates]) / 5000 == pytest.approx([0.2, 0.72, 0.08], abs=0.02)
    assert np.mean([fate[0] > 5 for fate in fates if fate]) == pytest.approx(0.3, abs=0.02)
    assert not any(link.arrivals(time) for time in range(-50, -10))
