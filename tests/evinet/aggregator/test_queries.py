import numpy as np
import pytest

from evinet.fleet.history import history
from evinet.fleet.nodes import list_nodes
from evinet.fleet.queries import Queries
from evinet.site.folder import Site
from evinet.store.database import Store
from evinode import wire
from tests.support.fleet import noisy
from tests.support.reports import ARCING, HEALTH, HEALTHY, HOUR
from tests.support.serving import START, Rig


def test_the_fleet_is_ranked_with_unknown_above_the_healthy(any_rig):
    any_rig.node("idle", "A-unheard")
    any_rig.run(1, {any_rig.node("n1", "B-sound"): None, any_rig.node("n2", "C-arcing"): ARCING})
    fleet = any_rig.queries.fleet()
    assert [(asset.name, asset.diagnosis) for asset in fleet] == [
        ("C-arcing", "D2"),
        ("A-unheard", None),
        ("B-sound", "Normal"),
    ]
    assert [any_rig.state(asset.name).diagnosis for asset in fleet] == ["D2", None, "Normal"]
    assert any_rig.queries.asset("north", "nothing") is any_rig.queries.asset("nowhere", "B-sound") is None


def test_an_asset_shows_each_nodes_evidence_and_who_is_distrusted(rig):
    rig.run(1, {rig.node("a"): ARCING, rig.node("b"): None, rig.node("c"): ARCING})
    state = rig.queries.asset("north", "T1")
    assert state.nodes == ["a", "b", "c"]
    assert state.summary.distrusted == ["b"]
    assert [each.values["h2"] for each in state.round.readings.values()] == pytest.approx(
        [ARCING[0], HEALTHY[0], ARCING[0]], rel=0.3
    )
    assert state.diagnoses.reliability[0, 1] < 0.5 < state.diagnoses.reliability[0, 0]


def test_one_dashboard_sees_all_sites_and_each_aggregator_only_its_own(tmp_path, postgres):
    url, rigs = postgres.new_database(), []
    for name, values in (("east", HEALTHY), ("west", ARCING)):
        site = Site.open(tmp_path / name)
        rigs.append(Rig(site, site.open_store(url)))
        rigs[-1].run(1, {rigs[-1].node(): values})
    rigs[0].aggregator.beat('{"counters": {"readings": 1}}')
    with Store.at(url) as store:
        everything, east = (Queries(store, name, lambda: START + HOUR) for name in (None, "east"))
        assert [(asset.site, asset.diagnosis) for asset in everything.fleet()] == [
            ("west", "D2"),
            ("east", "Normal"),
        ]
        assert [(site.name, site.healthy) for site in everything.sites()] == [("east", True), ("west", False)]
        assert {row.site for row in east.fleet() + list_nodes(east)} == {"east"}
        assert east.asset("west", "T1") is history(east, "west", "T1") is None
    for rig in rigs:
        rig.store.close()


def test_thinning_keeps_a_short_fault(any_rig):
    node = any_rig.node()
    for hour in range(600):
        node.measure(START + hour * HOUR, ARCING if hour == 333 else noisy(HEALTHY)[hour % 40])
    any_rig.now += 600 * HOUR
    node.drain(any_rig.aggregator)
    past = history(any_rig.queries, "north", "T1", points=50)
    assert (past.readings, len(past.times), len(past.sources["n1"].times)) == (600, 50, 50)
    assert past.sources["n1"].values.max(axis=0).tolist() == list(ARCING)
    assert past.times[past.diagnosis != 0].tolist() == [START + 333 * HOUR]
    assert past.probability.sum(axis=1) == pytest.approx(1, abs=0.001)
    assert (past.belief <= past.plausibility).all()
    assert history(any_rig.queries, "north", "T1", START + HOUR, START + 4 * HOUR).readings == 3
    assert history(any_rig.queries, "north", "T1", end=START).readings == 0


def test_the_history_shows_the_diagnosis_that_had_all_the_nodes(rig):
    for name, values in (("a", HEALTHY), ("b", ARCING), ("c", ARCING)):
        rig.now += 1
        rig.send(rig.node(name).measure(rig.now, values))
    past = history(rig.queries, "north", "T1")
    assert np.take(past.model.classes, past.diagnosis).tolist() == ["D2"]


@pytest.mark.parametrize(
    ("health", "state"),
    [
        ({}, "ok"),
        ({"flags": wire.SAFE_MODE}, "safe mode"),
        ({"flags": wire.SPOOL_FAILING}, "spool failing"),
        ({"failing_sensors": 2}, "sensor failing"),
    ],
)
def test_a_nodes_health_is_that_of_its_latest_report(rig, health, state):
    node = rig.node()
    rig.run(2, {node: None})
    node.health = HEALTH._replace(free_heap=1234, reset_cause=3, **health)
    rig.send(node)
    (found,) = list_nodes(rig.queries)
    assert (found.state, found.free_heap, found.reset_cause, found.received) == (state, 1234, "watchdog", 2)
    rig.now += 4 * HOUR
    assert list_nodes(rig.queries)[0].state in ("stale", "safe mode")


def test_thinning_in_the_database_keeps_a_short_fault_and_a_gap(any_rig):
    node, hours = any_rig.node(), [*range(3000), *range(3400, 5500)]
    for hour in hours:
        node.measure(START + hour * HOUR, ARCING if hour == 333 else noisy(HEALTHY)[hour % 40])
    any_rig.now += 5500 * HOUR
    while node.oldest <= len(hours):
        node.hear(any_rig.aggregator.handle([node.report(n) for n in range(node.oldest, len(hours) + 1, 32)]))
    past = history(any_rig.queries, "north", "T1", points=50)
    trace = past.sources["n1"]
    assert (past.readings, past.thinned, len(trace.times) <= 50) == (len(hours), True, True)
    assert trace.values.max(axis=0).tolist() == list(ARCING)
    assert past.times[past.condition == past.condition.max()].tolist() == [START + 333 * HOUR]
    for series in (past, trace):
        (gap,) = np.flatnonzero(series.since[1:] > series.until[:-1])
        assert (series.until[gap], series.since[gap + 1]) == (START + 3002 * HOUR, START + 3400 * HOUR)
