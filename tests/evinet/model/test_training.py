from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine

from evinet.diagnosis import diagnose
from evinet.diagnosis.evaluation import fit_folds, held_out_predictions
from evinet.diagnosis.scoring import score
from evinet.errors import EvinetError
from evinet.model import Cases, train
from evinet.model.checking import TOLERANCE, check_tables
from tests.support.models import QUICK, blobs, cases_of, fitted


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_tables_of_other_fields_are_learnt_and_calibrated(load):
    cases = cases_of(*load(return_X_y=True))
    found = score(held_out_predictions(fit_folds(cases, cases.folds(3, 0), QUICK), cases.values), cases)
    assert found.right > 0.92
    assert found.calibration_error < 0.08


def collinear(values):
    values[:, 2] = 2 * values[:, 0] - values[:, 1]


def constant(values):
    values[:, 2] = 7


def all_zero(values):
    values[:, 2] = 0


def gaps(values):
    values[np.random.default_rng(0).random(values.shape) < 0.15] = np.nan


def never_together(values):
    values[::2, 2] = values[1::2, 3] = np.nan


def one_wild_value(values):
    values[5, 0] = 1e9


@pytest.mark.parametrize("spoil", [collinear, constant, all_zero, gaps, never_together, one_wild_value])
def test_awkward_features_give_a_sound_model_that_fits_a_node(spoil):
    values, labels = blobs(features=4, apart=8)
    spoil(values)
    model = train(cases_of(values, labels), QUICK)
    assert check_tables(model, values) < TOLERANCE
    assert np.mean(np.array(model.classes)[diagnose(model, values).diagnosis] == labels) > 0.9


def test_ten_classes_in_one_view_fit_a_node():
    values, labels = blobs(classes=10, features=3, rows=12, apart=1.5)
    assert check_tables(train(cases_of(values, labels), QUICK), values[::6]) < TOLERANCE


@pytest.mark.parametrize(
    "features", [("c2h2", "h2", "c2h4", "ch4"), ("h2", "ch4", "c2h4", "c2h2", "co", "load")]
)
def test_a_model_of_some_of_the_gases_is_a_transformers_model(features):
    typical = {
        "Normal": {"h2": 10, "ch4": 5, "c2h4": 3, "c2h2": 0},
        "D2": {"h2": 700, "ch4": 200, "c2h4": 380, "c2h2": 450},
        "T3": {"h2": 90, "ch4": 400, "c2h4": 900, "c2h2": 5},
    }
    centres = np.array([[gases.get(name, 100) for name in features] for gases in typical.values()], float)
    values = np.repeat(centres, 20, axis=0) * np.random.default_rng(0).lognormal(0, 0.3, (60, len(features)))
    model = train(Cases.of(values, np.repeat(list(typical), 20), features), QUICK)
    assert model.frame == ("D2", "T3")
    assert check_tables(model, centres) < TOLERANCE

    zeros, healthy, arcing, hot = diagnose(model, [centres[0] * 0, *centres]).records()
    assert zeros["condition"] is None
    assert healthy["diagnosis"] == "Normal"
    assert [(row["condition"], row["diagnosis"]) for row in (arcing, hot)] == [("act", "D2"), ("act", "T3")]
    assert arcing["methods"]["duval_triangle_1"] == "D2"


def test_a_class_of_three_rows_is_learnt_and_one_of_two_is_named():
    values, labels = blobs(apart=8)
    model = train(cases_of(values[:83], labels[:83]), QUICK)
    assert {model.classes[c] for c in diagnose(model, values[80:83]).diagnosis} == {"fault 2"}
    with pytest.raises(EvinetError, match="'fault 2' has 2"):
        cases_of(values[:82], labels[:82])


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"classes": 11}, "2 to 10 classes"),
        ({"classes": 1}, "2 to 10 classes"),
        ({"features": 17}, "1 to 16 features"),
    ],
)
def test_a_model_that_would_not_fit_a_node_is_refused(shape, cause):
    with pytest.raises(EvinetError, match=cause):
        cases_of(*blobs(**shape))


def test_the_export_check_refuses_what_integers_cannot_follow():
    values, labels = blobs(apart=1)
    model = train(cases_of(values, labels), QUICK)
    first, *others = model.views
    model = replace(
        model, views=(replace(first, whitening=3000 * first.whitening, radius=0 * first.radius), *others)
    )
    with pytest.raises(EvinetError, match="node's integers"):
        check_tables(model, values)


def test_identical_rows_stay_in_one_fold_and_every_row_is_held_out_once():
    values, labels = blobs()
    cases = cases_of(np.vstack([values, values]), [*labels, *labels])
    folds = np.array(list(cases.folds(5, 0)))
    assert (folds.sum(axis=0) == 1).all()
    assert np.array_equal(folds[:, :120], folds[:, 120:])
    assert (folds @ cases.labels.astype(int) == 16).all()


def test_training_is_repeatable():
    assert train(cases_of(*load_iris(return_X_y=True)), QUICK).id == fitted("iris")[0].id
