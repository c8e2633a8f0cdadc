"""Exactly once, and every kind of bad message."""

from dataclasses import replace
from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evinet.aggregator import processing
from evinet.fleet.nodes import list_nodes
from evinet.site.folder import Site
from evinet.store.database import Store
from evinode import wire, wire_host
from tests.support.node_rig import encode_report
from tests.support.reports import ARCING, HEALTHY, HOUR, gas_model
from tests.support.serving import Rig


def spooled(rig, count, **options):
    node = rig.node(**options)
    for age in range(count, 0, -1):
        node.measure(rig.now - age * 60)
    return node


def test_duplicates_are_acknowledged_and_stored_once(any_rig):
    node = spooled(any_rig, 5)
    first, overlapping = node.report(1, 3), node.report(2, 4)
    assert node.hear(any_rig.aggregator.handle([first, first, overlapping])) == 5
    any_rig.restart()
    assert any_rig.send(node, first) == 5
    assert any_rig.numbers() == [1, 2, 3, 4, 5]
    assert any_rig.notices() == []


def test_nothing_beyond_a_hole_is_acknowledged(rig):
    node = spooled(rig, 6)
    assert rig.send(node, node.report(4, 3)) == 0
    assert rig.send(node) == 6


def test_a_replacement_board_is_not_taken_for_duplicates(rig):
    old, new = spooled(rig, 3, epoch=1), spooled(rig, 2, epoch=-(2**63))
    assert (rig.send(old), rig.send(new)) == (3, 2)
    assert rig.numbers() == [1, 1, 2, 2, 3]


@pytest.mark.parametrize(("dropped", "kind"), [(4, "dropped"), (1, "gap")])
def test_a_gap_stalls_nobody_and_is_reported(any_rig, dropped, kind):
    node = spooled(any_rig, 9)
    any_rig.send(node, node.report(1, 2))
    node.oldest, node.dropped = 7, dropped
    assert any_rig.send(node) == 9
    (notice,) = any_rig.notices()
    assert notice["kind"] == kind
    assert "readings 3 to 6" in notice["text"]
    assert list_nodes(any_rig.queries)[0].missing == 4


def test_a_delayed_message_fills_a_gap(rig):
    node = spooled(rig, 6)
    delayed = node.report(1, 3)
    node.oldest, node.dropped = 4, 3
    rig.send(node)
    rig.aggregator.handle([delayed, delayed])
    assert rig.numbers() == [1, 2, 3, 4, 5, 6]
    assert list_nodes(rig.queries)[0].missing == 0
    assert rig.state().time == rig.now - 60


def test_what_fails_its_signature_changes_nothing(rig):
    node, other = spooled(rig, 2), spooled(rig, 1, name="n2")
    topic, payload = node.report()
    bad = [(topic, payload[:size]) for size in range(len(payload))]
    bad += [
        (topic, payload[:at] + bytes([payload[at] ^ 1]) + payload[at + 1 :]) for at in range(len(payload))
    ]
    bad += [
        (topic, payload + bytes(10_000_000)),
        (topic, other.signer.seal(wire.UP, topic, node.body())),
        (topic, node.signer.seal(wire.DOWN, topic, node.body())),
        node.seal(node.body() + bytes(wire.MAX_UP_BYTES)),
    ]
    for wrong in ("", "up", topic + "/x", node.down_topic, other.topic, topic.replace("T1", "T2")):
        bad.append((wrong, payload))
    bad += [(topic.replace("north", "south"), payload), (topic.replace("n1", "stranger"), payload)]
    assert rig.aggregator.handle(bad) == []
    assert rig.readings() == rig.notices() == []
    assert list_nodes(rig.queries)[0].state == "never heard"
    assert sum(count for name, count in rig.aggregator.counters.items() if "refused" in name) == len(bad)
    assert node.hear(rig.aggregator.handle([*bad, (topic, payload)])) == 2


def with_series(node, **changes):
    report = wire_host.decode_report(node.body())
    return encode_report(report._replace(series=report.series._replace(**changes)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda node: b"\x09" + node.body()[1:], "version 9"),
        (lambda node: node.body()[:-3], "not 2 readings"),
        (lambda node: with_series(node, channels=("h2",) * 5), "do not name its 5 values"),
        (lambda node: with_series(node, interval_ms=0), "interval"),
        (lambda node: with_series(node, asset="T9"), "never provisioned for asset T9"),
    ],
)
def test_a_signed_message_that_makes_no_sense_is_kept_raw_acknowledged_and_reported(
    rig, caplog, spoil, cause
):
    node = spooled(rig, 2)
    body = spoil(node)
    assert rig.send(node, node.seal(body)) == rig.send(node, node.seal(body)) == 2
    (notice,) = rig.notices()
    assert bytes.fromhex(notice["raw"]) == body
    assert cause in notice["text"]
    assert cause in caplog.text
    assert rig.send(node.measure(rig.now)) == 3
    assert rig.numbers() == [3]


def test_a_known_number_with_other_content_is_kept_beside_the_first(any_rig):
    node = spooled(any_rig, 1)
    any_rig.send(node)
    clone = any_rig.node().measure(any_rig.now, ARCING)
    assert any_rig.send(clone) == 1
    assert [reading["readings"]["h2"] for reading in any_rig.readings()] == [HEALTHY[0]]
    (notice,) = any_rig.notices()
    assert notice["kind"] == "conflict"
    assert clone.records[0].hex() in notice["raw"]


@pytest.mark.parametrize("value", [-5.0, inf, 3e9])
def test_an_impossible_value_is_not_measured_and_is_reported(rig, value):
    node = rig.node().measure(rig.now, (900.0, value, *ARCING[2:]), evidence_of=HEALTHY)
    assert rig.send(node) == 1
    assert rig.readings()[0]["readings"]["ch4"] is None
    assert rig.state().diagnosis in ("D1", "D2")
    assert [notice["kind"] for notice in rig.notices()] == ["value"]


@pytest.mark.parametrize("values", [(nan,) * 5, (0.0,) * 5])
def test_failed_sensors_give_no_diagnosis(rig, values):
    rig.send(rig.node().measure(rig.now, values))
    assert rig.readings()[0]["diagnosis"] is None
    assert rig.state().diagnosis is None


def test_the_nodes_own_masses_are_used_and_those_of_another_model_are_not(rig):
    retrained = replace(gas_model(), risk_limit=0.123)
    assert retrained.id != gas_model().id
    for asset, model in (("own", gas_model()), ("other", retrained), ("honest", gas_model())):
        node = rig.node(asset, asset, model=model)
        rig.send(node.measure(rig.now, ARCING, evidence_of=ARCING if asset == "honest" else HEALTHY))
    chance = {reading["asset"]: reading["probability"]["D2"] for reading in rig.readings()}
    assert chance["other"] == pytest.approx(chance["honest"], abs=0.01)
    assert chance["own"] < chance["honest"] - 0.05


def test_a_replay_is_no_sign_of_life(rig):
    node = rig.node().measure(0, uptime_ms=1)
    recording = node.report()
    rig.send(node, recording)
    heard = rig.now
    rig.now += 4 * HOUR
    assert rig.send(node, recording) == 1
    assert list_nodes(rig.queries)[0].heard == heard
    assert rig.state().diagnosis is None


def test_a_revoked_node_is_cut_off_at_once_and_the_others_are_not(any_rig):
    thief, honest = any_rig.node("n1"), any_rig.node("n2")
    any_rig.run(2, {thief: ARCING, honest: None})
    Site.open(any_rig.site.path).revoke("n1")
    assert any_rig.send(thief.measure(any_rig.now)) is None
    assert any_rig.send(honest.measure(any_rig.now)) == 3
    assert any_rig.state().nodes == 1
    successor = any_rig.node("n1", epoch=8)
    assert any_rig.send(thief) is None
    assert any_rig.send(successor.measure(any_rig.now)) == 1


def test_a_fault_of_ours_on_one_message_blocks_nobody(rig, monkeypatch):
    real = processing.judge

    def choking(rounds, *rest):
        assert all(each.asset.id != "T2" for each in rounds)
        return real(rounds, *rest)

    monkeypatch.setattr(processing, "judge", choking)
    nodes = [spooled(rig, 1, name=f"n{number}", asset=f"T{number}") for number in range(5)]
    answers = rig.aggregator.handle([node.report() for node in nodes])
    assert [node.hear(answers) for node in nodes] == [1] * 5
    assert len(rig.readings()) == 4
    assert [(notice["node"], notice["kind"]) for notice in rig.notices()] == [("n2", "raw")]
    assert rig.send(nodes[0].measure(rig.now)) == 2

    monkeypatch.undo()  # a release without that fault
    rig.restart()
    rig.aggregator.tick()
    assert len(rig.readings()) == 6
    assert [notice["kind"] for notice in rig.notices()] == ["recovered"]


def test_no_signed_bytes_cause_an_error(site):
    edits = st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from([0, 1, 0x7F, 0x80, 0xFF])), max_size=12)

    @given(st.lists(edits, min_size=5, max_size=10))
    def check(messages):
        with Store.in_memory() as store:
            rig = Rig(site, store)
            node = spooled(rig, 2)
            for changes in messages:
                body = bytearray(node.measure(rig.now, ARCING).body(count=3))
                for place, byte in changes:
                    body[place % len(body)] = byte
                rig.send(node, node.seal(bytes(body)))
                node.oldest = min(node.oldest, len(node.records))
                rig.now += HOUR
                rig.aggregator.tick()
            assert not rig.aggregator.counters["internal_errors"]
            assert rig.aggregator.problem is None
            assert len(rig.queries.fleet()) == len(list_nodes(rig.queries)) == 1
            assert len(rig.readings()) == rig.aggregator.counters["readings"]

    check()
