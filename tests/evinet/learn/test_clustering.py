import numpy as np
import pytest
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from evinet.errors import EvinetError
from evinet.learn import BTCMV, CCM, ECM, decision_rates

X, y = load_iris(return_X_y=True)
NAN = np.nan


@pytest.mark.parametrize("kind", [ECM, CCM])
@pytest.mark.parametrize("beta", [1.05, 2, 3])
@pytest.mark.parametrize("delta", [1, np.inf])
def test_the_objective_never_rises(kind, beta, delta):
    start = np.random.default_rng(0).normal(X.mean(axis=0), size=(4, 4))
    history = kind(4, beta=beta, delta=delta, init=start, tol=1e-6).fit(X).objective_history_
    assert len(history) > 3
    assert (np.diff(history) <= 1e-9).all()


@pytest.mark.parametrize(
    ("model", "objective", "error", "imprecision"),
    [(ECM(alpha=2, tol=1e-10), 47.5170, 0.107, 0.047), (CCM(tol=1e-10), 39.9994, 0.067, 0.067)],
    ids=["ECM", "CCM"],
)
def test_iris_from_a_kmeans_start(model, objective, error, imprecision):
    rates = decision_rates(model.fit(X), X, y)
    assert (model.objective_, rates.error, rates.imprecision) == pytest.approx(
        (objective, error, imprecision), abs=1e-3
    )


def test_small_and_large_units_converge_alike():
    expected = ECM(tol=1e-8).fit(X).cluster_centers_
    for unit in (1e-6, 1e9):
        centres = ECM(delta=10 * unit, tol=1e-6).fit(X * unit).cluster_centers_
        np.testing.assert_allclose(centres / unit, expected, atol=0.02)


def test_a_long_table_gives_the_same_centres_in_blocks(monkeypatch):
    rows = np.tile(X, (5, 1))
    expected = CCM().fit(rows).cluster_centers_
    monkeypatch.setattr("evinet.learn.objective.BLOCK_NUMBERS", 1)
    np.testing.assert_allclose(CCM().fit(rows).cluster_centers_, expected)


@pytest.mark.parametrize("kind", [ECM, CCM])
def test_fifteen_clusters_in_pairs(kind):
    rows, labels = make_blobs(600, n_features=6, centers=15, cluster_std=0.3, random_state=0)
    model = kind(15, max_set_size=2).fit(rows)
    assert len(model.focal_sets_) == 15 + 105 + 1
    assert adjusted_rand_score(labels, model.labels_) == 1


def test_two_to_the_forty_sets_are_refused():
    with pytest.raises(EvinetError, match="max_set_size=2"):
        ECM(40).fit(X)


def test_stopping_early_is_announced():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        ECM(max_iter=2).fit(X)


def test_views_are_aligned_whatever_their_own_numbering():
    for seed in range(5):
        assert decision_rates(BTCMV(random_state=seed).fit(X), X, y).error == pytest.approx(0.1333, abs=1e-3)


def test_views_go_by_name_or_number():
    frame = load_iris(as_frame=True).data
    named = BTCMV(views=[frame.columns[:2], frame.columns[2:]]).fit(frame)
    np.testing.assert_array_equal(named.labels_, BTCMV(views=[[0, 1], [2, 3]]).fit(X).labels_)


@pytest.mark.parametrize("views", [[], [[]], [[0], [4]], [0, 1], [["petal"]], 0, 1.5])
def test_bad_views_are_refused(views):
    with pytest.raises(EvinetError, match="views must be"):
        BTCMV(views=views).fit(X)


@pytest.mark.filterwarnings("error")
def test_a_constant_view_gets_no_weight():
    model = BTCMV(views=[[0], [1, 2, 3, 4]]).fit(np.column_stack([np.ones(150), X]))
    np.testing.assert_allclose(model.view_weights_, [0, 1], atol=1e-12)


def test_with_no_complete_row_gaps_take_the_mean():
    rows = [[0, NAN], [2, NAN], [NAN, 1], [NAN, 5]]
    np.testing.assert_array_equal(BTCMV(2, views=1).fit(rows).impute(rows), [[0, 3], [2, 3], [1, 1], [1, 5]])
