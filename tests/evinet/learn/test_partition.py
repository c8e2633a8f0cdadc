"""Reading a credal partition, and scoring its decisions."""

import sys

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evinet import belief, learn
from evinet.errors import EvinetError
from evinet.learn.partition import subsets
from evinet.learn.scoring import match_clusters, set_rates

SETS = np.array([[1, 0], [0, 1], [1, 1], [0, 0], [1, 1]], dtype=bool)
PARTITION = learn.CredalPartition(0.1 + 0.5 * np.eye(5), SETS, np.array(["walk", "run"]), ignorance=True)


def test_sets_are_named_after_whole_class_names():
    assert list(PARTITION.to_frame()) == ["walk", "run", "walk|run", "empty", "ignorance"]


def test_measures_agree_with_the_dense_form():
    dense = PARTITION.to_dense()
    np.testing.assert_allclose(dense[2], [0.1, 0.1, 0.1, 0.7])
    np.testing.assert_allclose(PARTITION.pignistic(), belief.pignistic(dense))
    np.testing.assert_allclose(PARTITION.belief(), dense[:, 1:3])
    np.testing.assert_allclose(PARTITION.plausibility(), dense[:, 1:3] + dense[:, 3:])


def test_the_empty_set_and_ignorance_are_outliers_but_the_meta_class_is_not():
    assert PARTITION.decide().sum(axis=1).tolist() == [1, 1, 2, 0, 0]


def test_a_dense_form_of_forty_classes_is_refused():
    with pytest.raises(EvinetError, match="limit"):
        learn.CredalPartition(np.eye(40), subsets(40, 1), np.arange(40)).to_dense()


def test_rates_count_each_row_once():
    truth = np.tile([True, False], (5, 1))
    assert set_rates(PARTITION.decide(), truth) == pytest.approx((0.2, 0.2, 0.4, (1 + 3 * 0.65) / 5))


def test_a_class_left_without_a_cluster_is_never_right():
    assert match_clusters(np.array([1, 1, 0, 0, 0]), list("aabbc"), 2).tolist() == [[0, 1]] * 2 + [
        [1, 0]
    ] * 2 + [[0, 0]]


def test_scorers_negate_the_rates():
    model = learn.CCR(outlier_distance=9).fit([[0], [1], [2], [4], [5], [6]], list("aaabbb"))
    rows, labels = [[1], [3], [3], [99], [99], [99]], ["unseen", *"aaaaa"]
    scorers = (learn.error_scorer, learn.imprecision_scorer, learn.outlier_scorer)
    assert [scorer(model, rows, labels) for scorer in scorers] == pytest.approx([-1 / 6, -2 / 6, -3 / 6])


def test_a_model_without_masses_is_refused():
    with pytest.raises(EvinetError, match="DummyClassifier gives no masses"):
        learn.decision_rates(DummyClassifier().fit([[0]], [0]), [[0]], [0])


def test_a_frame_keeps_its_index_also_through_a_pipeline():
    X, y = load_iris(return_X_y=True, as_frame=True)
    rows = X.iloc[[70, 3]].rename(index={70: "T1", 3: "T2"})
    partitions = [
        learn.CCR().fit(X, y).predict_partition(rows),
        learn.MICERRegressor().fit(X, y).predict_partition(rows),
        learn.predict_partition(make_pipeline(StandardScaler(), learn.CCR()).fit(X, y), rows),
    ]
    assert [partition.to_frame().index.tolist() for partition in partitions] == [["T1", "T2"]] * 3


def test_without_pandas_a_frame_names_the_extra(monkeypatch):
    partition = learn.CCR().fit([[0], [1], [4], [5]], list("aabb")).predict_partition([[2]])
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(EvinetError, match=r"\[pandas\]"):
        partition.to_frame()
