"""One sample at a time. The samples are made up, in the patterns that textbooks give for each fault."""

import json
from itertools import product

import numpy as np
import pytest

from evinet.diagnosis import diagnose, reasons
from evinet.errors import EvinetError
from evinet.model import load_model, train
from tests.support.models import cases_of, fitted

nan = np.nan
HEALTHY = [8, 4, 3, 2, 0]
TYPICAL = {
    "Normal": HEALTHY,
    "PD": [1500, 70, 8, 1, 0],
    "D1": [120, 15, 3, 12, 90],
    "D2": [700, 200, 25, 380, 450],
    "T1": [60, 130, 90, 15, 0],
    "T2": [60, 400, 160, 330, 0],
    "T3": [200, 600, 150, 1500, 20],
}


def record(sample):
    return next(diagnose(load_model(), [sample]).records())


@pytest.mark.parametrize(("name", "sample"), TYPICAL.items())
def test_a_typical_sample_of_each_class_is_recognised(name, sample):
    found = record(sample)
    assert found["diagnosis"] == name
    assert name in found["answer"]
    assert not found["novel"]
    assert sum(found["probability"].values()) == pytest.approx(1)
    assert all(found["belief"][c] <= p <= found["plausibility"][c] for c, p in found["probability"].items())


@pytest.mark.parametrize("sample", [[nan] * 5, [0] * 5, [0, nan, 0, nan, 0], [-1, np.inf, nan, nan, nan]])
def test_with_nothing_measured_there_is_no_diagnosis_but_every_key(sample):
    found = record(sample)
    assert (found["diagnosis"], found["risk"], found["answer"]) == (None, None, list(load_model().classes))
    assert found.keys() == record(HEALTHY).keys()
    json.dumps(found, allow_nan=False)


def test_no_sample_with_a_gas_far_above_its_limit_is_called_normal():
    """Whatever the other gases are: zero, a trace, typical or not measured."""
    others = np.array(list(product([0, 1, 10, nan], repeat=4)))
    for gas, high in enumerate([500, 600, 1000, 300, 20]):
        for factor in (1, 10, 1000):
            found = diagnose(load_model(), np.insert(others, gas, high * factor, axis=1))
            assert (found.condition > 0).all(), found.readings[found.condition <= 0]


def test_a_missing_gas_keeps_a_fault_in_the_answer_and_is_named():
    for gas, name in enumerate(load_model().features):
        found = record(np.where(np.arange(5) == gas, nan, HEALTHY))
        assert set(found["answer"]) - {"Normal"}
        assert found["settle"] == name
    assert (record(HEALTHY)["answer"], record(HEALTHY)["settle"]) == (["Normal"], None)


def test_hydrogen_alone_asks_for_the_gas_that_shows_arcing_or_heat():
    assert record([300, nan, nan, nan, nan])["settle"] in ("c2h2", "c2h4")


def test_a_sample_unlike_any_case_is_novel_and_gets_a_wide_answer():
    found = record([0, 0, 500_000, 0, 500_000])
    assert found["novel"]
    assert found["diagnosis"] != "Normal"
    assert sum(found["probability"][name] for name in found["answer"]) >= 0.9 * found["risk"]
    model, values = fitted("iris")
    assert diagnose(model, values + [0, 6, -6, 3]).novel.all()  # noqa: RUF005
    assert diagnose(model, values).novel.mean() < 0.02


def test_reasons_name_the_gas_that_drove_the_diagnosis():
    found = reasons(load_model(), [8, 4, 3, 2, 40])
    assert found.features[0]["feature"] == "c2h2"
    assert found.sentences[0].startswith("Act. Acetylene is 40 ppm.")
    assert any(view["favours"] == "D1" for view in found.views)
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_reason_calls_no_gas_within_its_limit_that_is_over_the_level_to_watch():
    alone, together = (
        reasons(load_model(), [h2, ch4, 5, 2, 0]).sentences[0] for h2, ch4 in ((1, 111), (50, 60))
    )
    assert alone.startswith("Watch. Methane is 111 ppm.")
    assert ("together they are" in alone, "together they are" in together) == (False, True)


def test_reasons_say_plainly_where_the_model_is_of_two_minds():
    said = reasons(load_model(), [800, 130, 20, 220, 330]).sentences
    assert "Judged only by the amounts of all gases, it would be D1." in said


def test_reasons_name_the_classical_methods_that_differ_and_the_gas_to_measure():
    assert reasons(
        load_model(), TYPICAL["T3"], zones={"rogers": "T1", "iec_60599": "T3"}
    ).differing_methods == {"rogers": "T1"}
    assert "C2H2 not measured. Measure acetylene." in " ".join(
        reasons(load_model(), [8, 4, 3, 2, nan]).sentences
    )


def test_an_empty_batch_is_fine_and_a_wrong_shape_is_not():
    assert len(diagnose(load_model(), np.empty((0, 3, 5)))) == 0
    with pytest.raises(EvinetError, match=r"got shape \(1, 4\)"):
        diagnose(load_model(), [[1, 2, 3, 4]])


def test_a_reading_beyond_every_healthy_case_is_neither_healthy_nor_surely_a_distant_fault():
    noise = np.random.default_rng(0).normal(0, 0.5, (60, 2))
    model = train(cases_of(np.repeat([[1, -20], [9, 60]], 30, axis=0) + noise, ["ok"] * 30 + ["worn"] * 30))
    near, far = diagnose(model, [[1, -21.5], [1, -24]]).records()
    assert near["diagnosis"] == "ok"
    assert (far["diagnosis"], far["answer"], far["novel"]) == ("worn", ["ok", "worn"], True)
    assert far["risk"] < 0.8
