"""Any channel that a node measures, its mass function, and what a demo sensor makes up."""

import csv
import io
import json
from dataclasses import replace

import pytest
from sqlalchemy import text

from evinet.aggregator.publishing import messages_for
from evinet.fleet.exporting import write_readings_csv
from evinet.fleet.history import history
from evinet.fleet.stored import stored_channels
from tests.support.reports import ARCING, HEALTH, HEALTHY, HOUR, gas_model

OTHERS = {"co": 310.0, "co2": 2900.0, "o2": 9000.0, "moisture": 7.5, "tank_pressure": -0.1}
EVERY = dict(zip(gas_model().features, HEALTHY, strict=True)) | OTHERS


def test_every_channel_is_stored_exported_charted_and_readable_in_sql(any_rig):
    any_rig.send(any_rig.node(others=OTHERS).measure(any_rig.now, tuple(EVERY.values())))
    assert any_rig.readings()[0]["readings"] == EVERY
    past = history(any_rig.queries, "north", "T1")
    assert dict(zip(past.channels, past.sources["n1"].values[0], strict=True)) == EVERY

    file = io.StringIO()
    write_readings_csv(file, stored_channels(any_rig.queries), gas_model().classes, any_rig.readings())
    (row,) = csv.DictReader(io.StringIO(file.getvalue()))
    assert {name: float(row[name]) for name in EVERY} == EVERY

    query = (
        "SELECT time, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, moisture, other_channels FROM asset_readings"
    )
    with any_rig.store.reading() as db:
        time, *known, own = db.execute(text(query + " WHERE asset = 'T1'")).one()
    assert [*known, json.loads(own)["tank_pressure"]] == list(EVERY.values())
    assert str(time).startswith("2027-01-15")


def test_a_channel_that_is_declared_later_gets_its_column_and_its_place_in_the_view(any_rig):
    any_rig.run(1, {any_rig.node(): None})
    any_rig.aggregator.close()
    with any_rig.store.writing() as db:  # as a release that did not know `load` left it
        db.execute(text("DROP VIEW asset_readings"))
        db.execute(text("ALTER TABLE readings DROP COLUMN load"))
        db.execute(text("CREATE VIEW asset_readings AS SELECT name AS site FROM sites"))
    any_rig.site.open_store().close()
    any_rig.send(any_rig.node("n2", others=["load"]).measure(any_rig.now, (*HEALTHY, 64.0)))
    with any_rig.store.reading() as db:
        assert db.scalars(text("SELECT load FROM asset_readings ORDER BY source")).all() == [None, 64]


def test_the_mass_function_is_published_and_exported_as_the_node_sent_it(rig):
    rig.send(rig.node().measure(rig.now, HEALTHY, evidence_of=ARCING))
    (expected,) = gas_model().named_masses(gas_model().evidence([ARCING]))
    (batch,) = rig.diagnosed()
    published = json.loads(dict(messages_for("north", batch))["evinet/v1/north/T1/n1/masses"])["masses"]
    assert published == rig.readings()[0]["masses"] == next(batch.records())["nodes"][0]["masses"]
    assert sum(published.values()) == pytest.approx(1)
    assert published["D2"] == pytest.approx(expected["D2"], abs=0.005)


@pytest.mark.parametrize(
    ("real", "made_up", "condition"), [(ARCING, HEALTHY, "act"), (HEALTHY, ARCING, "normal")]
)
def test_made_up_readings_never_vote_against_real_ones(rig, real, made_up, condition):
    demos = {rig.node(name, made_up=True): made_up for name in ("d1", "d2")}
    rig.run(5, demos | {rig.node("real"): real})
    state = rig.state()
    assert (state.condition, state.made_up, state.nodes, state.disputed) == (condition, False, 1, False)
    assert [alarm["subject"] for alarm in rig.alarms()] == ["asset"] * (real == ARCING)
    assert {(each["node"], each["made_up"]) for each in rig.readings()} == {
        ("d1", True),
        ("d2", True),
        ("real", False),
    }
    rig.run(4, demos)
    assert rig.state().condition is None


def test_a_demo_node_alone_is_diagnosed_and_marked(rig):
    rig.run(1, {rig.node(made_up=True): None})
    assert (rig.state().condition, rig.state().made_up) == ("normal", True)


def test_a_real_sensor_is_not_held_against_what_a_demo_made_up_before_it(rig):
    demo = rig.node(made_up=True)
    rig.run(30, {demo: None})
    rig.run(30, {rig.node(epoch=8): (70.0, 20.0, 10.0, 5.0, 0.0)})
    assert rig.alarms() == []


@pytest.mark.parametrize(("flashed_again", "alarms"), [(True, []), (False, ["blind"])])
def test_a_channel_that_goes_missing_is_blind_unless_the_node_was_set_up_without_it(
    rig, flashed_again, alarms
):
    before = rig.node(others=["co"])
    rig.run(30, {before: (*HEALTHY, 300.0)})
    after = rig.node()
    after.records, after.oldest, after.uptime_ms = before.records, before.oldest, before.uptime_ms
    after.health = HEALTH._replace(update_counter=int(flashed_again))
    rig.run(30, {after: None})
    assert [alarm["kind"] for alarm in rig.alarms()] == alarms


def test_a_nodes_readings_are_diagnosed_whichever_model_of_the_gases_it_runs(rig):
    rig.send(rig.node(model=replace(gas_model(), risk_limit=0.123)).measure(rig.now - HOUR, ARCING))
    assert rig.state().diagnosis == "D2"


def test_a_sensor_that_is_miswired_from_the_start_raises_one_alarm_that_a_backlog_leaves_alone(rig):
    node, without_hydrogen = rig.node(), (float("nan"), *HEALTHY[1:])

    def send_backlog():
        for hour in range(6):
            rig.now += HOUR
            node.measure(rig.now, (*without_hydrogen[:-2], HEALTHY[-2] + hour / 10, HEALTHY[-1]))
        rig.send(node)

    node.health = HEALTH._replace(failing_sensors=1)
    send_backlog()
    assert rig.events() == []  # only the newest reading is known to have failed
    for _ in range(3):
        send_backlog()
    state = rig.state()
    assert (state.condition, state.diagnosis) == ("watch", None)
    assert state.reason.startswith("A sensor keeps failing")
    node.health = HEALTH
    send_backlog()
    assert [(event.alarm.kind, event.change) for event in rig.events()] == [("blind", "raised")]
    rig.run(3, {node: None})
    assert (rig.alarms(is_open=True), rig.state().condition) == ([], "normal")
