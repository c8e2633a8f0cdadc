"""What must not change a learner's answer: the classes' names, and the order and padding of the columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris

import evinet
from evinet import learn

IRIS, LABELS = load_iris(return_X_y=True)
#: Whole numbers, so that memberships tie.
X, y, QUERIES = (IRIS * 2).round()[::2], LABELS[::2], (IRIS * 2).round()[1::4]

CLASSIFIERS = [
    learn.MahalanobisClassifier(),
    learn.EKNN(),
    learn.BCKN(),
    learn.CCR(),
    learn.PCC(),
    *(learn.MICERClassifier(rule) for rule in ("micer", "er", "mler", "maker")),
    *(learn.CorrelationBeliefClassifier(masses=kind) for kind in ("single", "allmin")),
    *(learn.CorrelationBeliefClassifier(rule, reliability=0.9) for rule in evinet.RULES if rule != "bold"),
]
CLUSTERERS = [learn.ECM(), learn.CCM(), learn.BTCMV(views=1)]


def answers(model, change=lambda table: table, labels=y):
    fitted = clone(model).fit(change(X), labels)
    if isinstance(model, learn.MICERRegressor):
        return fitted.predict(change(QUERIES))
    return fitted.predict_proba(change(QUERIES))


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_renaming_the_classes_changes_nothing(model):
    renamed = np.array([2, 0, 1])
    assert_allclose(answers(model, labels=renamed[y])[:, renamed], answers(model), atol=1e-7)


@pytest.mark.parametrize("model", [*CLASSIFIERS, *CLUSTERERS, learn.MICERRegressor()], ids=repr)
def test_reordering_the_columns_changes_nothing(model):
    assert_allclose(answers(model, lambda table: table[:, [2, 0, 3, 1]]), answers(model), atol=1e-7)


@pytest.mark.parametrize("model", [*CLASSIFIERS, *CLUSTERERS, learn.MICERRegressor()], ids=repr)
def test_constant_columns_change_nothing(model):
    padded = answers(model, lambda table: np.insert(table, [0, 1, 1, 3, 4] * 2, 7, axis=1))
    assert_allclose(padded, answers(model), atol=1e-7)


@pytest.mark.parametrize("model", [*CLASSIFIERS, *CLUSTERERS], ids=repr)
def test_a_duplicated_column_changes_few_decisions(model):
    doubled = answers(model, lambda table: table[:, [0, 1, 2, 3, 2]])
    assert evinet.credal_rand_index(doubled.argmax(axis=1), answers(model).argmax(axis=1)) > 0.85


@pytest.mark.parametrize(
    "model",
    [learn.MahalanobisClassifier(), learn.CorrelationBeliefClassifier("cautious", reliability=0.9)],
    ids=repr,
)
def test_some_learners_ignore_a_duplicated_column(model):
    assert_allclose(answers(model, lambda table: table[:, [0, 1, 2, 3, 2]]), answers(model), atol=1e-3)
