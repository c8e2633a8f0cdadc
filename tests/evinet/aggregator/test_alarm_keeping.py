from dataclasses import replace

import pytest

from evinet.errors import EvinetError
from evinet.fleet.alarms import acknowledge, count_alarms, get_alarm
from evinet.site.folder import Site
from evinet.store.database import Store
from tests.support.reports import ARCING, HEALTHY, HOUR, gas_model
from tests.support.serving import Rig


def test_restarts_change_no_alarm(tmp_path):
    def story(folder, restart_every):
        rig = Rig(Site.open(tmp_path / folder, name="north"), Store.in_memory())
        one, two = rig.node("n1"), rig.node("n2")
        for hour in range(150):
            if hour % restart_every == 0:
                rig.restart()
            values = ARCING if 80 <= hour < 100 else HEALTHY
            rig.run(1, {one: values, two: values})
        rig.aggregator.tick()
        return rig.events(), rig.readings()

    steady = story("a", 1000)
    assert "raised" in {event.change for event in steady[0]}
    assert story("b", 17) == steady


def test_a_new_model_keeps_the_alarms_and_the_history(any_rig):
    node = any_rig.node()
    any_rig.run(30, {node: None})
    any_rig.run(12, {node: ARCING})
    before = [alarm["id"] for alarm in any_rig.alarms()]
    any_rig.restart(replace(gas_model(), risk_limit=0.123))
    any_rig.run(2, {node: ARCING})
    any_rig.restart()
    any_rig.run(2, {node: ARCING})
    assert [alarm["id"] for alarm in any_rig.alarms(is_open=True)] == before != []
    assert {reading["diagnosis"] for reading in any_rig.readings()[30:]} <= {"D1", "D2"}


def test_a_silent_node_raises_an_alarm_and_its_asset_is_told_as_unknown(any_rig):
    node = any_rig.node()
    any_rig.run(2, {node: None})
    any_rig.now += 4 * HOUR
    any_rig.aggregator.tick()
    assert [(alarm["node"], alarm["kind"]) for alarm in any_rig.alarms(is_open=True)] == [("n1", "silent")]
    assert any_rig.diagnosed()[-1].diagnoses.condition.tolist() == [-1]
    any_rig.run(1, {node: None})
    assert (count_alarms(any_rig.queries), count_alarms(any_rig.queries, is_open=True)) == (1, 0)


def test_an_outage_of_the_aggregator_is_not_blamed_on_the_nodes(rig):
    back, gone = rig.node("back"), rig.node("gone")
    rig.run(2, {back: None, gone: None})
    rig.restart()
    for _ in range(10):
        rig.now += HOUR
        back.measure(rig.now)
    rig.aggregator.tick()
    rig.now += 300
    rig.aggregator.tick()
    rig.send(back)
    rig.now += 300
    rig.aggregator.tick()
    assert [alarm["node"] for alarm in rig.alarms() if alarm["kind"] == "silent"] == ["gone"]


def alarmed(rig, hours):
    node = rig.node()
    rig.run(30, {node: None})
    rig.run(hours, {node: ARCING})
    (alarm,) = rig.alarms()
    return rig, node, alarm


def test_an_acknowledgement_shows_at_once_and_reaches_the_aggregator(any_rig):
    rig, node, alarm = alarmed(any_rig, 30)
    note = "'; DROP TABLE alarms; -- <b>é"
    assert acknowledge(rig.queries, alarm["id"], "kim", note)["note"] == note
    with pytest.raises(EvinetError, match="already, by kim"):
        acknowledge(rig.queries, alarm["id"], "lee")
    rig.restart()
    rig.run(2, {node: ARCING})
    stored = get_alarm(rig.queries, alarm["id"])
    assert (stored["acknowledged_by"], stored["note"]) == ("kim", note)
    assert [event["change"] for event in stored["events"]].count("acknowledged") == 1


def test_an_acknowledgement_does_not_cover_what_came_after_it(any_rig):
    rig, node, alarm = alarmed(any_rig, 2)
    acknowledge(rig.queries, alarm["id"], "kim")
    for step in range(30):  # the aggregator has not looked yet
        rig.now += HOUR
        rig.send(node.measure(rig.now, tuple(value * 1.2**step for value in ARCING)))
    assert get_alarm(rig.queries, alarm["id"])["acknowledged"] is None
    rig.aggregator.tick()
    assert get_alarm(rig.queries, alarm["id"])["acknowledged"] is None
    with pytest.raises(EvinetError, match="got worse"):
        acknowledge(rig.queries, alarm["id"], "kim", seen=alarm["updated"])
    assert acknowledge(rig.queries, alarm["id"], "lee")["acknowledged_by"] == "lee"


@pytest.mark.parametrize("alarm_id", ["0123456789abcdef", "", "a\0b"])
def test_only_an_open_alarm_can_be_acknowledged(any_rig, alarm_id):
    with pytest.raises(EvinetError, match="no open alarm"):
        acknowledge(any_rig.queries, alarm_id)
