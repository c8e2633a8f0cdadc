"""Several nodes on one asset."""

import numpy as np
import pytest

from evinet.diagnosis import RULES, diagnose, reasons
from evinet.model import load_model
from tests.support.models import fitted

nan = np.nan
HEALTHY, ARCING, ABSENT = [8, 4, 3, 2, 0], [700, 200, 25, 380, 450], [nan] * 5


def record(*nodes, **options):
    return next(diagnose(load_model(), [nodes], **options).records())


def probabilities(found):
    return pytest.approx(found["probability"], abs=1e-6)


def test_copies_of_a_node_add_no_certainty_unless_they_are_taken_as_independent():
    alone = record(ARCING)
    assert record(*[ARCING] * 5)["probability"] == probabilities(alone)
    assert record(*[ARCING] * 5, rule="dempster")["probability"]["D2"] > alone["probability"]["D2"] + 0.05


@pytest.mark.parametrize("rule", RULES)
def test_absent_nodes_change_nothing(rule):
    assert record(ABSENT, ARCING, ABSENT, rule=rule)["probability"] == probabilities(record(ARCING))
    assert record(ARCING, ABSENT, HEALTHY, rule=rule)["probability"] == probabilities(
        record(ARCING, HEALTHY, rule=rule)
    )
    assert record(ABSENT, ABSENT, rule=rule)["diagnosis"] is None


def test_two_stuck_nodes_of_five_are_named_and_hardly_count():
    found = record(ARCING, HEALTHY, ARCING, HEALTHY, ARCING)
    assert (found["diagnosis"], found["distrusted"], found["disputed"]) == ("D2", ["node-2", "node-4"], False)
    assert found["risk"] == record(ARCING)["risk"]
    assert list(found["readings"].values()) == ARCING


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("faulty", [ARCING, [8, 4, 3, 2, 3], [60, 230, 190, 25, 0]])
def test_a_tie_is_shown_and_never_settles_on_normal(faulty, rule):
    found = record(HEALTHY, faulty, rule=rule)
    assert found["diagnosis"] not in ("Normal", None)
    assert found["condition"] in ("investigate", "act")
    assert found["disputed"] == (faulty[4] != 3)  # 3 ppm is within two monitors' accuracy of none
    assert not found["distrusted"]


def test_a_dispute_shows_readings_that_were_measured_and_takes_the_worse_side():
    assert list(record(HEALTHY, ARCING)["readings"].values()) == ARCING
    assert record(HEALTHY, ARCING)["condition"] == "act"
    # Two healthy readings that differ are a matter for the node alarms.
    low, high = [1, 0, 0, 0, 0], [5, 60, 100, 3, 0]
    assert (record(low, high)["disputed"], record(low, high)["condition"]) == (True, "normal")


def test_two_nodes_of_five_that_read_a_little_low_do_not_pull_the_condition_down():
    hot, low = [10, 30, 10, 70, 0], [7, 20, 7, 45, 0]
    found = record(hot, low, hot, low, hot)
    assert (found["condition"], found["distrusted"]) == ("investigate", [])


def test_health_breaks_a_tie():
    found = record(HEALTHY, ARCING, health=[[0.1, 1]])
    assert (found["diagnosis"], found["distrusted"], found["disputed"]) == ("D2", ["node-1"], False)


@pytest.mark.parametrize("faulty", [ARCING, [8, 4, 3, 2, 4]])
def test_with_two_of_three_stuck_the_fault_stays_in_the_answer(faulty):
    found = record(HEALTHY, faulty, HEALTHY)
    assert record(faulty)["diagnosis"] in found["answer"]
    assert found["condition"] == "watch" if found["outvoted_fault"] else found["condition"] == "investigate"


def test_nodes_cannot_outvote_a_gas_that_they_do_not_measure():
    hydrogen = [5, nan, nan, nan, nan]
    found = record(hydrogen, hydrogen, hydrogen, ARCING)
    assert found["diagnosis"] == "D2"
    assert "node-4" not in found["distrusted"]


def test_nodes_with_different_gases_complement_each_other():
    hydrogen, hydrocarbons = [900, nan, nan, nan, nan], [nan, 30, nan, 1, 0]
    together = record(hydrogen, hydrocarbons)
    assert together["diagnosis"] == "PD"
    assert together["risk"] > record(hydrocarbons)["risk"]
    assert record(hydrocarbons, hydrogen)["probability"] == probabilities(together)


def test_failed_sensors_alone_never_give_normal_but_may_give_a_fault():
    assert record(HEALTHY, health=[[0.1]])["diagnosis"] is None
    assert record(HEALTHY, HEALTHY, health=[[0, 0]])["diagnosis"] is None
    assert record(ARCING, ABSENT, health=[[0, 1]])["diagnosis"] == "D2"


def test_the_nodes_own_masses_are_what_is_fused():
    model = load_model()
    assert (
        next(diagnose(model, [[ARCING]], model.evidence([[[1500, 70, 8, 1, 0]]])).records())["diagnosis"]
        != "D2"
    )


def test_senseless_masses_give_finite_results():
    model = load_model()
    words = np.array([[[0] * model.mass_words, [65535] * model.mass_words]])
    found = diagnose(model, [[HEALTHY, ARCING]], model.decode(words, np.array([[0, 65535]])))
    assert np.isfinite([*found.probability[0], found.conflict[0], found.risk[0]]).all()


def test_a_node_of_another_kind_of_machine_is_distrusted_too():
    model, values = fitted("iris")
    assert diagnose(model, [[values[0], values[120], values[1]]]).distrusted.tolist() == [
        [False, True, False]
    ]


def test_reasons_name_the_distrusted_node():
    found = reasons(load_model(), [ARCING, HEALTHY, ARCING], ["a", "b", "c"])
    assert "b distrusted" in found.sentences[0]


def test_each_nodes_masses_are_shown_by_named_sets():
    first, absent = record(ARCING, ABSENT)["nodes"]
    assert sum(first["masses"].values()) == pytest.approx(1)
    assert max(first["masses"], key=first["masses"].get) == "D2"
    assert (first["condition"], absent["condition"], absent["masses"]) == ("act", None, None)
