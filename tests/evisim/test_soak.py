from collections import Counter

import pytest

from evinet import readings
from evinet.aggregator.intake import Intake
from evinode.node import Node
from evisim.periods import HOUR_S
from evisim.scenarios import parse_scenario, varied
from tests.support.soak import random_scenario, reachable_bytes, run_schedule, soaking

FEW = range(12)


def test_a_few_schedules_keep_every_promise_and_meet_every_kind_of_trouble():
    seen = sum(map(run_schedule, FEW), Counter())
    troubles = "dropped", "repeats", "cuts_in_a_write", "aggregator restarts", "shown unknown", "shown normal"
    assert all(seen[trouble] for trouble in troubles), seen


@pytest.mark.soak
@pytest.mark.parametrize("first", range(0, 1000, 50))
def test_a_thousand_schedules(first):
    for seed in range(first, first + 50):
        print("seed", seed)
        run_schedule(seed)


def forget_once_sent(monkeypatch):
    outgoing = Node.outgoing

    def send_and_delete(node):
        message = outgoing(node)
        node.spool.acknowledge(node.spool.next - 1)
        return message

    monkeypatch.setattr(Node, "outgoing", send_and_delete)


def trust_stale_readings(monkeypatch):
    monkeypatch.setattr(readings, "STALE_INTERVALS", 30)


def hide_drops(monkeypatch):
    monkeypatch.setattr(Intake, "notify", lambda *_, **__: None)


def hoard_readings(monkeypatch):
    sample = Node.sample

    def sample_and_keep(node, *reading):
        sample(node, *reading)
        vars(node).setdefault("hoard", []).append(bytes(64))

    monkeypatch.setattr(Node, "sample", sample_and_keep)


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (forget_once_sent, "lost although"),
        (trust_stale_readings, "no fresh reading"),
        (hide_drops, "not reported"),
        (hoard_readings, "memory has grown"),
    ],
)
def test_the_soak_notices_a_broken_promise(sabotage, complaint, monkeypatch):
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        list(map(run_schedule, FEW))


def test_the_aggregators_memory_stays_flat_through_failures():
    scenario = varied(random_scenario(0, intervals=600), {"count": 2})
    with soaking(scenario, 0) as soak:
        sizes = []
        for share in (0.5, 1):
            soak.network.run_until(share * soak.world.end_s)
            sizes.append(reachable_bytes(soak.aggregator, beyond=[soak, soak.store.engine]))
        assert soak.aggregator.counters["readings"] > 500
    assert sizes[1] - sizes[0] < 4096


def test_a_first_report_that_is_held_up_for_hours_does_not_pass_for_fresh():
    """A node that has just booted has no clock, so the host can date its readings only by their arrival."""
    scenario = parse_scenario(
        """
        version = 1
        days = 1
        nodes = { count = 1, interval_hours = 1 }
        transformer = [{ name = "unit", age_years = 1, power_cuts = [{ day = 0.00001 }] }]
        """
    )
    with soaking(scenario, 0) as soak:
        soak.world.stations[0].link.arrivals = lambda sent_s: [sent_s + 5 * HOUR_S]
        soak.network.run_until(5.1 * HOUR_S)
        assert soak.aggregator.counters["messages"]
        assert soak.queries.fleet()[0].condition is None


def test_a_late_empty_reading_does_not_publish_another_nodes_stale_normal():
    scenario = parse_scenario(
        """
        version = 1
        days = 1
        nodes = { count = 2, interval_hours = 1, clock_drift_ppm = 0 }
        [[transformer]]
        name = "unit"
        usual_ppm = { h2 = 15, ch4 = 8, c2h6 = 6, c2h4 = 3, c2h2 = 0, co = 250, co2 = 2000 }
        outages = [{ day = 0.01, node = 1 }]
        sensor_failures = [{ day = 0, node = 2, kind = "silent" }]
        """
    )
    with soaking(scenario, 0) as soak:
        soak.network.run_until(1.5 * HOUR_S)
        assert soak.queries.fleet()[0].condition == "normal"
        soak.world.stations[1].link.arrivals = lambda sent_s: [max(sent_s, 3.5 * HOUR_S)]
        soak.network.run_until(3.6 * HOUR_S)  # the soak checks whatever is published
        assert soak.queries.fleet()[0].condition is None
