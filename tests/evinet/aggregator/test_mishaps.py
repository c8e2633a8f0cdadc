"""A clock that is set, two boards under one name, a restore, and a site with two kinds of machine."""

import pytest

from evinet.fleet.alarms import acknowledge
from evinet.site.backup import back_up, restore
from evinet.site.folder import Site
from tests.support.models import fitted
from tests.support.reports import ARCING, HEALTHY, HOUR, gas_model
from tests.support.serving import Rig

DAY = 24 * HOUR


def on_a_steady_clock(rig, **options):
    """Let the aggregator tell steps from the passing of time. Return the function that sets its clock."""
    error = [0]
    rig.restart(steady=lambda: rig.now - error[0], **options)

    def set_clock(by):
        error[0] += by
        rig.now += by
        rig.aggregator.tick()

    return set_clock


def open_kinds(rig):
    return sorted(alarm["kind"] for alarm in rig.alarms(is_open=True))


@pytest.mark.parametrize("step", [-2 * HOUR, -365 * DAY])
@pytest.mark.parametrize("restarted", [False, True])
def test_a_clock_that_is_set_back_is_reported_and_alarms_go_on(rig, step, restarted):
    set_clock = on_a_steady_clock(rig)
    quiet, failing, arcing = (rig.node(f"n{number}", f"T{number}") for number in (1, 2, 3))
    rig.run(30, {quiet: None, failing: None, arcing: None})
    if restarted:
        rig.restart()
    set_clock(step)
    assert [(notice["kind"], "set back" in notice["text"]) for notice in rig.notices()] == [("clock", True)]
    assert rig.state().condition == "normal"
    rig.run(5, {quiet: None, arcing: ARCING})
    assert {(alarm["asset"], alarm["subject"]) for alarm in rig.alarms(is_open=True)} == {
        ("T2", "node"),
        ("T3", "asset"),
    }
    assert [rig.state(name).condition for name in ("T1", "T2", "T3")] == ["normal", None, "act"]
    assert rig.diagnosed()[-1].current
    rig.run(1, {quiet: None, failing: None, arcing: ARCING})
    assert "silent" not in open_kinds(rig)


def test_a_clock_that_is_a_year_ahead_for_one_tick_deletes_nothing_and_alarms_nobody(any_rig):
    set_clock = on_a_steady_clock(any_rig, retention_days=30)
    node = any_rig.node()
    any_rig.run(10, {node: None})
    set_clock(365 * DAY)
    set_clock(-365 * DAY)
    any_rig.run(2, {node: None})
    assert (len(any_rig.readings()), any_rig.alarms(), any_rig.state().condition) == (12, [], "normal")
    assert [notice["kind"] for notice in any_rig.notices()] == ["clock", "clock"]


def test_a_clock_that_stays_ahead_deletes_nothing_before_its_time(rig):
    set_clock = on_a_steady_clock(rig, retention_days=2)
    node = rig.node()
    rig.run(10, {node: None})
    set_clock(365 * DAY)
    rig.run(5, {node: None})
    on_a_steady_clock(rig, retention_days=2)
    rig.run(5, {node: None})
    assert len(rig.readings()) == 20
    rig.run(25, {node: None})
    assert min(rig.numbers()) == 11


def test_two_boards_under_one_name_raise_a_node_alarm_and_the_fault_stands(rig):
    arcing, healthy = rig.node(epoch=1), rig.node(epoch=2)
    rig.run(30, {arcing: None})
    rig.run(5, {arcing: ARCING})
    (fault,) = rig.alarms()
    for hour in range(60):
        for node, values in ((healthy, HEALTHY), (arcing, ARCING)):
            rig.now += HOUR / 2
            node.uptime_ms += HOUR * 1000 - 1
            rig.send(node.measure(rig.now, tuple(value * (1 + hour % 5 / 100) for value in values)))
            assert hour < 2 or rig.state().condition == "act"
    assert "twins" in open_kinds(rig)
    assert fault["id"] in [alarm["id"] for alarm in rig.alarms(is_open=True)]
    rig.run(5, {arcing: ARCING})
    assert "twins" not in open_kinds(rig)


def test_a_replacement_board_is_no_twin_even_if_the_old_ones_last_message_is_late(rig):
    old, new = rig.node(epoch=1), rig.node(epoch=2)
    rig.run(3, {old: None})
    late = old.measure(rig.now).report()
    rig.run(1, {new: None})
    rig.send(old, late)
    rig.run(3, {new: None})
    assert rig.alarms() == []


def test_an_event_after_a_restore_never_gets_the_id_of_one_that_the_backup_lacks(rig, tmp_path):
    node = rig.node()
    rig.run(2, {node: None})
    rig.run(5, {})
    back_up(rig.site, tmp_path / "backup.zip")
    acknowledge(rig.queries, rig.alarms()[0]["id"], "kim")
    rig.aggregator.tick()
    restore(tmp_path / "backup.zip", tmp_path / "again")
    again = Site.open(tmp_path / "again")
    with again.open_store() as store:
        restored = Rig(again, store)
        restored.now = rig.now
        restored.run(1, {node: None})
    assert rig.events()[-1].change == "acknowledged"
    assert restored.events()[0].alarm.id == rig.events()[-1].alarm.id
    assert {event.id for event in rig.events()}.isdisjoint(event.id for event in restored.events())


@pytest.fixture
def machine():
    return fitted("odd units")[0]


def test_each_asset_keeps_its_model(rig, machine):
    transformer = rig.node()
    rig.run(3, {transformer: None})
    rig.site.provision("p1", "P1", machine)
    pump = rig.node("p1", "P1", model=machine)
    values = tuple(machine.scales.values(machine.profile.class_means[0]).tolist())
    for served in (rig.site.default_model(), machine):
        rig.restart(served)
        rig.run(3, {transformer: ARCING, pump: values})
        assert rig.state().diagnosis == "D2"
        assert rig.state("P1").diagnosis in machine.classes
    assert (rig.site.asset_model("T1").id, rig.site.asset_model("P1").id) == (gas_model().id, machine.id)
    assert rig.notices() == []


def test_raw_readings_are_taken_in_once_they_can_be_and_raise_their_alarm(any_rig):
    node = any_rig.node()
    node.series = node.series._replace(asset="T9")
    any_rig.run(6, {node: ARCING})
    assert (any_rig.readings(), any_rig.alarms()) == ([], [])
    any_rig.site.provision("n1", "T9")
    any_rig.aggregator.tick()
    assert any_rig.numbers() == [1, 2, 3, 4, 5, 6]
    assert {notice["kind"] for notice in any_rig.notices()} == {"recovered"}
    assert (any_rig.state("T9").condition, any_rig.state("T9").severity) == ("act", "critical")
    any_rig.restart()
    any_rig.aggregator.tick()
    assert len(any_rig.readings()) == 6
