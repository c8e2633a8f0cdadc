"""What every learner promises, whatever its method."""

import doctest
import pickle
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from evinet import learn
from evinet.errors import EvinetError

CLASSIFIERS = [
    learn.MahalanobisClassifier(),
    learn.MahalanobisClassifier(world="open", statistics="set", shift=3, trim=0.1, decision="pignistic"),
    learn.MahalanobisClassifier(statistics="object"),
    learn.CorrelationBeliefClassifier(),
    learn.CorrelationBeliefClassifier(rule="murphy", masses="allmin"),
    learn.MICERClassifier(),
    learn.MICERClassifier(rule="er", weights=0.8),
    learn.MICERClassifier(rule="mler"),
    learn.MICERClassifier(rule="maker"),
    learn.EKNN(),
    learn.EKNN(optimize=True),
    learn.BCKN(),
    learn.CCR(),
    learn.PCC(),
]
CLUSTERERS = [learn.ECM(), learn.CCM(), learn.BTCMV()]
LEARNERS = [*CLASSIFIERS, *CLUSTERERS]
X, y = load_iris(return_X_y=True)


def each(learners):
    return pytest.mark.parametrize("learner", learners, ids=lambda learner: " ".join(repr(learner).split()))


def assert_valid_masses(learner, rows):
    masses = learner.predict_mass(rows)
    assert masses.shape == (len(rows), len(learner.focal_sets_))
    assert (masses >= 0).all()
    np.testing.assert_allclose(masses.sum(axis=1), 1)
    np.testing.assert_allclose(learner.predict_proba(rows).sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore")
@each([*LEARNERS, learn.MICERRegressor(), learn.MICERRegressor(rule="maker")])
def test_passes_scikit_learns_checks(learner):
    check_estimator(learner)


@pytest.mark.filterwarnings("error")
@each(LEARNERS)
def test_masses_are_valid_near_and_far(learner):
    fitted = clone(learner).fit(X, y)
    assert_valid_masses(fitted, np.vstack([X, X + 1e4, -1e90 * X]))


@each(LEARNERS)
def test_a_data_frame_gives_what_an_array_gives(learner):
    frame = load_iris(as_frame=True).data
    from_frame = pickle.loads(pickle.dumps(clone(learner).fit(frame, y)))
    np.testing.assert_allclose(from_frame.predict_mass(frame), clone(learner).fit(X, y).predict_mass(X))
    with pytest.raises(ValueError, match="feature names"):
        from_frame.predict(frame[frame.columns[::-1]])


@each(LEARNERS)
def test_long_inputs_give_the_same_in_blocks(learner, monkeypatch):
    fitted = clone(learner).fit(X, y)
    whole = fitted.predict_mass(X)
    monkeypatch.setattr("evinet.learn.base.BLOCK_NUMBERS", 1)
    np.testing.assert_allclose(fitted.predict_mass(X), whole, atol=1e-12)


@pytest.mark.filterwarnings("error")
@each(LEARNERS)
@pytest.mark.parametrize("extra", [np.full(150, 0.1), 2 * X[:, 2] - X[:, 3]], ids=["constant", "collinear"])
def test_a_constant_or_collinear_feature_does_no_harm(learner, extra):
    wider = np.column_stack([extra, X])
    fitted = clone(learner).fit(wider, y)
    assert_valid_masses(fitted, wider)
    assert learn.decision_rates(fitted, wider, y).error < 0.25


@pytest.mark.filterwarnings("error")
@each(CLASSIFIERS)
@pytest.mark.parametrize("size", [1, 3])
def test_a_tiny_class_is_still_recognised(learner, size):
    kept = np.r_[:size, 50:150]
    fitted = clone(learner).fit(X[kept], y[kept])
    assert_valid_masses(fitted, X)
    assert fitted.score(X[50:], y[50:]) > 0.8
    if size > 1 or not isinstance(learner, learn.EKNN | learn.PCC):  # four neighbours outvote one
        assert fitted.predict([X[:size].mean(axis=0)]) == [0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each(LEARNERS)
def test_identical_rows_give_valid_masses(learner):
    rows = np.ones((12, 2))
    assert_valid_masses(clone(learner).fit(rows, np.arange(12) % 3), np.array([[1.0, 1], [2, 0]]))


@each([learner for learner in LEARNERS if get_tags(learner).input_tags.allow_nan])
def test_gaps_are_taken_but_an_empty_column_is_named(learner):
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    fitted = clone(learner).fit(gappy, y)
    assert learn.decision_rates(fitted, gappy, y).error < 0.25
    nothing = np.full((1, 4), np.nan)
    np.testing.assert_allclose(fitted.predict_proba(nothing), 1 / 3)
    assert not fitted.predict_set(nothing).any()
    with pytest.raises(EvinetError, match="column petal has no values"):
        clone(learner).fit(load_iris(as_frame=True).data.assign(petal=np.nan), y)


@each(LEARNERS)
def test_every_parameter_refuses_nonsense_by_name(learner):
    for name in learner.get_params().keys() - {"random_state", "optimize"}:
        with pytest.raises(EvinetError, match=name):
            clone(learner).set_params(**{name: "nonsense"}).fit(X, y)


@each([learn.EKNN(), learn.BCKN(), learn.PCC(), learn.BTCMV()])
def test_works_in_a_pipeline_inside_a_search(learner):
    pipeline = make_pipeline(StandardScaler(), learner)
    scoring = {"error": learn.error_scorer, "utility": learn.utility_scorer}
    grid = {f"{pipeline.steps[-1][0]}__n_neighbors": [3, 7]}
    order = np.random.default_rng(0).permutation(150)
    search = GridSearchCV(pipeline, grid, scoring=scoring, refit="utility", cv=3).fit(X[order], y[order])
    assert search.best_score_ > (0.85 if is_classifier(learner) else 0.7)
    scaler, best = search.best_estimator_
    expected = best.predict_mass(scaler.transform(X))
    np.testing.assert_array_equal(learn.predict_partition(search, X).masses, expected)


@each([learn.MahalanobisClassifier(), learn.CorrelationBeliefClassifier(), learn.BCKN(), learn.PCC()])
def test_forty_overlapping_classes_are_refused(learner):
    rows = np.random.default_rng(0).normal(size=(800, 2))
    with pytest.raises(EvinetError, match=r"40 classes .* limit"):
        clone(learner).fit(rows, np.arange(800) % 40)


@pytest.mark.parametrize("module", sorted({getattr(learn, name).__module__ for name in learn.__all__}))
def test_docstring_examples_hold(module):
    assert not doctest.testmod(import_module(module)).failed


def test_the_numeric_core_loads_without_scikit_learn():
    code = (
        "import sys, evinet.learn.regions; sys.exit(bool({'sklearn', 'numba', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
