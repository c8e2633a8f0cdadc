import json
from datetime import datetime

import plotly.graph_objects as go
import pytest

from tests.support.fleet import noisy
from tests.support.reports import ARCING, HEALTHY, HOUR
from tests.support.serving import START
from tests.support.web import flywheel_model, get, serving, store_samples, words

DAY = 24 * HOUR


@pytest.fixture
def dashboard(empty):
    with serving(empty.queries, empty.site.path) as client:
        yield client


def figures(client, **period):
    return client.get("/assets/north/T1/figures", params=period).json()["figures"]


def stretches(line):
    """From when to when a line is drawn, in hours from the start."""
    found = [[]]
    for stamp, value in zip(line["x"], line["y"], strict=True):
        if value is None:
            found.append([])
        else:
            found[-1].append(round((datetime.fromisoformat(stamp).timestamp() - START) / HOUR))
    return [(own[0], own[-1]) for own in found if own]


def report(rig, node, hours, values=HEALTHY):
    for hour in hours:
        rig.now = START + hour * HOUR
        node.measure(rig.now, noisy(values)[hour % 40])
    node.drain(rig.aggregator)


def test_every_channel_of_a_node_is_listed_and_charted(empty, dashboard):
    others = {"co": 310.0, "co2": 2900.0, "moisture": 7.5, "tank_pressure": -0.1}
    empty.send(empty.node(others=others).measure(empty.now, (*HEALTHY, *others.values())))
    assert "8 3 2 3 0 310 2900 7.5 -0.1" in words(dashboard, "/assets/north/T1", "readings")
    drawn = figures(dashboard)
    assert {name: drawn[f"trend-{name}"]["data"][0]["y"][0] for name in others} == others
    assert get(dashboard, "assets/north/T1")["nodes"][0]["readings"].items() >= others.items()


def test_only_a_unit_that_is_not_normal_has_a_duval_zone(client):
    assert "Duval" not in words(client, "/assets/north/quiet")
    assert "triangle" not in client.get("/assets/north/quiet/figures").json()["figures"]
    assert "Duval triangle 1 D2" in words(client, "/assets/north/arcing")
    drawn = client.get("/assets/north/arcing/figures").json()["figures"]
    assert {"triangle", "pentagon", "conditions", "beliefs", "reliability"} <= set(drawn)
    for figure in drawn.values():
        go.Figure(json.loads(json.dumps(figure)))  # raises at whatever plotly.js would ignore


def test_each_asset_is_shown_by_its_own_model(empty, dashboard):
    wheel = flywheel_model()
    key = empty.site.provision("w1", "wheel", wheel).key
    empty.run(3, {empty.node(): HEALTHY, empty.node("w1", "wheel", model=wheel, key=key): (1.0, -20.0)})
    assert "vibration" in words(dashboard, "/assets/north/wheel", "readings")
    assert "H2" not in words(dashboard, "/assets/north/wheel")
    assert "H2" in words(dashboard, "/assets/north/T1", "readings")


def test_gaps_lie_exactly_where_evidence_was_lacking_and_a_zoom_shows_every_reading(empty, dashboard):
    node = empty.node()
    report(empty, node, range(1, 1500))
    thinned = figures(dashboard, days=90)
    assert len(thinned["trend-h2"]["data"][0]["x"]) == 600
    assert [end for _, end in stretches(thinned["trend-h2"]["data"][0])] == [1499]
    assert len(stretches(thinned["conditions"]["data"][0])) == 1

    report(empty, node, [1620, *range(1740, 1760)])  # ten days with one reading
    zoom = {
        key: datetime.fromtimestamp(START + hour * HOUR).isoformat()
        for key, hour in (("start", 1400), ("end", 1759))
    }
    drawn = figures(dashboard, **zoom)
    line, lone = drawn["trend-h2"]["data"]
    assert stretches(line) == [(1397, 1499), (1620, 1620), (1740, 1759)]
    assert (sum(value is not None for value in line["y"]), len(lone["x"])) == (103 + 1 + 20, 1)
    assert stretches(drawn["conditions"]["data"][0]) == [(1397, 1502), (1620, 1623), (1740, 1759)]
    assert len({tuple(figure["layout"]["xaxis"]["range"]) for figure in drawn.values()}) == 1


def test_a_monitors_file_has_gaps_by_its_own_interval(empty, dashboard):
    days = [*range(1, 11), *range(20, 29)]
    store_samples(
        empty, *(f"T1,2026-12-{day:02} 08:00,{8 + day % 3},3,2,3,0" for day in days), kind="monitor"
    )
    hours = [(end - start) for start, end in stretches(figures(dashboard)["trend-h2"]["data"][0])]
    assert hours == [9 * 24, 8 * 24]
    assert "Monitor's file" in words(dashboard, "/assets/north/T1", "readings")


def test_samples_alarms_and_work_are_drawn_over_the_monitors_line(empty, dashboard):
    empty.run(48, {(node := empty.node()): HEALTHY})
    store_samples(empty, "T1,2027-01-16,9,3,2,3,0")
    assert "disagree" not in words(dashboard, "/assets/north/T1")
    with empty.editing() as register:
        register.record_event("T1", "repair", text="new gasket")
    empty.run(8, {node: ARCING})
    drawn = figures(dashboard)
    monitor, samples = drawn["trend-h2"]["data"]
    assert (monitor["name"], samples["x"], samples["y"]) == ("n1", ["2027-01-16 00:00:00"], [9])
    work, alarm = drawn["conditions"]["data"][-1]["hovertext"]
    assert (work, alarm[:12]) == ("Repair: new gasket", "Alarm raised")
    assert sum(shape.get("yref") == "paper" for shape in drawn["trend-h2"]["layout"]["shapes"]) == 2


def test_a_sample_that_contradicts_the_monitor_is_said_to_and_hides_no_node(empty, dashboard):
    empty.run(48, {empty.node(): HEALTHY})
    store_samples(empty, "T1,2027-01-16,9,3,2,3,40")
    asset = get(dashboard, "assets/north/T1")
    assert (asset["condition"], asset["source"], asset["sources_disagree"]) == ("act", "laboratory", True)
    assert [(each["channel"], each["laboratory"]) for each in asset["differences"]] == [("c2h2", 40)]
    assert [(node["node"], node["condition"]) for node in asset["nodes"]] == [("n1", "normal")]
    assert "against the laboratory's 40" in words(dashboard, "/assets/north/T1", "disagreement")
    assert get(dashboard, "assets/north/T1/history")["nodes"]["laboratory"]["readings"]["c2h2"] == [40]
