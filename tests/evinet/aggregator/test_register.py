"""The register: adding, changing, merging, retiring and muting assets."""

import json

import pytest

from evinet.assets import Asset, Limit
from evinet.errors import EvinetError
from evinet.fleet.alarms import AlarmChangedError, acknowledge, add_note, get_alarm
from evinet.fleet.records import asset_log
from evinet.store.outbox import Outbox
from tests.support.reports import ARCING, HEALTHY, HOUR


def names(rig):
    return [asset.name for asset in rig.queries.fleet()]


def test_a_mistyped_asset_is_retired_once_its_node_has_moved(rig):
    rig.run(2, {rig.node(asset="T11"): None})
    with pytest.raises(EvinetError, match="n1 still watches T11"), rig.editing() as register:
        register.retire("T11")
    rig.run(2, {rig.node(epoch=8): None})
    assert names(rig) == ["T11", "T1"]
    with rig.editing() as register:
        register.retire("T11")
    rig.aggregator.tick()
    assert (names(rig), len(rig.readings())) == (["T1"], 4)
    rig.run(1, {rig.node("n2", "T11"): None})
    assert sorted(names(rig)) == ["T1", "T11"]


def test_a_merged_asset_hands_over_its_readings_its_nodes_and_its_name(any_rig):
    right, wrong = any_rig.node(), any_rig.node("n2", "T11")
    any_rig.run(2, {right: None, wrong: None})
    with any_rig.editing() as register:
        register.merge("T11", "T1")
    any_rig.aggregator.tick()
    for _ in range(2):
        any_rig.run(3, {right: ARCING, wrong: ARCING})
        assert (names(any_rig), any_rig.state().fresh_nodes) == (["T1"], 2)
        assert {each["asset"] for each in any_rig.readings()} == {"T1"}
        assert {alarm["asset"] for alarm in any_rig.alarms()} == {"T1"}
        any_rig.restart()
    assert any_rig.site.asset_id("t 11") == "T1"


def test_an_assets_own_limit_changes_its_condition_and_its_alarms_and_is_logged(any_rig):
    node = any_rig.node(others=["moisture"])
    any_rig.run(5, {node: (*HEALTHY, 30.0)})
    assert any_rig.state().condition == "normal"
    with any_rig.editing("lee") as register:
        register.change("T1", {"name": "Harbour nº 1", "limits": {"moisture": Limit(investigate=20)}})
    assert (any_rig.state().condition, any_rig.state().display_name) == ("investigate", "Harbour nº 1")
    any_rig.run(5, {node: (*HEALTHY, 30.0)})
    assert [(alarm["severity"], alarm["asset_name"]) for alarm in any_rig.alarms()] == [
        ("warning", "Harbour nº 1")
    ]
    last = asset_log(any_rig.queries, any_rig.queries.entries()[0])[-1]
    assert last["by"] == "lee"
    assert "Limits of Moisture: investigate 20" in last["text"]


@pytest.mark.parametrize(
    ("asset", "cause"),
    [
        (Asset("", "t 1"), "in the register already"),
        (Asset("", " "), "printable"),
        (Asset("a/b", "T2"), "must be 1 to 48"),
        (Asset("", "T2", year=1066), "1880"),
        (Asset("", "T2", fluid="water"), "mineral"),
        (Asset("", "T2", limits={"h2": Limit(200, 100)}), "must rise"),
        (Asset("", "T2", limits={"h2": Limit(float("nan"))}), "range"),
    ],
)
def test_a_bad_record_is_refused_and_changes_nothing(rig, asset, cause):
    with pytest.raises(EvinetError, match=cause), rig.editing() as register:  # noqa: PT012
        register.add(Asset("", "T1"))
        register.add(asset)
    assert rig.queries.entries() == []


def test_a_mute_holds_back_calls_ends_by_itself_and_then_sends_what_stands(any_rig):
    rig, outbox = any_rig, Outbox(any_rig.store, "north", "webhook")
    rig.aggregator.destinations = ["webhook"]
    steady, flaky = rig.node(), rig.node("n2")
    rig.run(30, {steady: None, flaky: None})
    with rig.editing() as register:
        register.mute("T1", round((rig.now + 12 * HOUR) * 1000), "bushing work")
    rig.run(5, {steady: None})
    rig.run(6, {steady: ARCING, flaky: ARCING})
    assert {alarm["kind"] == "silent" for alarm in rig.alarms()} == {True, False}
    assert (outbox.count(), rig.state().muted_until) == (0, rig.now + HOUR)
    rig.restart()
    rig.run(1, {steady: ARCING, flaky: ARCING})
    sent = [json.loads(letter.json) for letter in outbox.waiting()]
    assert {event["alarm"]["subject"] for event in sent} == {"asset"}
    assert (sent[0]["change"], rig.state().muted_until) == ("raised", None)
    assert any(batch.released for batch in rig.batches)


def test_every_note_is_kept_whatever_becomes_of_the_alarm(any_rig):
    node = any_rig.node()
    any_rig.run(2, {node: None})
    any_rig.run(5, {})
    (alarm,) = any_rig.alarms()
    for _ in range(2):
        any_rig.now += 1
        assert acknowledge(any_rig.queries, alarm["id"], "kim", "on my way")["acknowledged_by"] == "kim"
    with pytest.raises(AlarmChangedError, match="by kim; your note is kept"):
        acknowledge(any_rig.queries, alarm["id"], "lee", "fuse?")
    any_rig.run(1, {node: None})
    with pytest.raises(AlarmChangedError, match="has cleared; your note is kept"):
        acknowledge(any_rig.queries, alarm["id"], "ann", "too late")
    add_note(any_rig.queries, alarm["id"], "lee", "it was the fuse")
    thread = get_alarm(any_rig.queries, alarm["id"])["notes"]
    assert [note["text"] for note in thread] == ["on my way", "fuse?", "too late", "it was the fuse"]
