"""Scoring set-valued decisions, of a bare estimator, a pipeline or a finished search.

Pass a scorer as `scoring=` to scikit-learn. There larger is always better, so the three rates are negated.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from evinet.errors import EvinetError
from evinet.learn.base import CredalEstimator
from evinet.learn.partition import CredalPartition, row_labels


class Rates(NamedTuple):
    """Shares of rows. Read them together: error alone falls to zero by abstaining.

    Attributes
    ----------
    error : the chosen set leaves out the true class
    imprecision : the chosen set has two classes or more
    outliers : the empty set or ignorance won, which counts as neither of the above
    utility : the mean of 1.6 / size - 0.6 / size**2 over sets that hold the truth, and 0 over others
        (the u65 measure: 1 for the right class, 0.65 for a right pair). An outlier counts as all classes.
    """

    error: float
    imprecision: float
    outliers: float
    utility: float


def set_rates(sets: np.ndarray, truth: np.ndarray) -> Rates:
    """Rate (rows, classes) masks of chosen sets against masks of the classes that count as right."""
    size = sets.sum(axis=1)
    outlier = size == 0
    holds = (sets & truth).any(axis=1) | outlier
    size_paid = np.where(outlier, sets.shape[1], size)
    utility = holds * (1.6 / size_paid - 0.6 / size_paid**2)
    return Rates(*(float(np.mean(each)) for each in (~holds, size > 1, outlier, utility)))


def match_clusters(labels: np.ndarray, y: ArrayLike, n_clusters: int) -> np.ndarray:
    """Pair clusters with classes so that most rows agree; return each row's true cluster as a mask."""
    classes, indices = np.unique(np.asarray(y), return_inverse=True)
    counts = np.zeros((len(classes), n_clusters))
    np.add.at(counts, (indices, labels), 1)
    paired = np.zeros(counts.shape, dtype=bool)
    paired[linear_sum_assignment(counts, maximize=True)] = True
    return paired[indices]


def _unwrap(estimator: Any, X: Any) -> tuple[CredalEstimator, Any]:
    if hasattr(estimator, "best_estimator_"):
        return _unwrap(estimator.best_estimator_, X)
    if isinstance(estimator, Pipeline):
        return _unwrap(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if not isinstance(estimator, CredalEstimator):
        raise EvinetError(f"{type(estimator).__name__} gives no masses; expected a fitted learner of evinet")
    return estimator, X


def predict_partition(estimator: Any, X: ArrayLike) -> CredalPartition:
    """The masses of a learner, also of one at the end of a pipeline or inside a search."""
    learner, rows = _unwrap(estimator, X)
    return replace(learner.predict_partition(rows), index=row_labels(X))


def decision_rates(estimator: Any, X: ArrayLike, y: ArrayLike) -> Rates:
    """Rate a fitted learner on labelled rows. Clusters are first paired with classes."""
    learner, rows = _unwrap(estimator, X)
    sets, labels = learner.predict_set(rows), np.ravel(y)
    if len(labels) != len(sets):
        raise EvinetError(f"X has {len(sets)} rows but y has {len(labels)} labels")
    if is_classifier(learner):
        return set_rates(sets, labels[:, None] == learner.classes_)
    return set_rates(sets, match_clusters(learner.predict(rows), labels, sets.shape[1]))


def error_scorer(estimator: Any, X: ArrayLike, y: ArrayLike) -> float:
    """Minus the share of rows whose chosen set leaves out the true class."""
    return -decision_rates(estimator, X, y).error


def imprecision_scorer(estimator: Any, X: ArrayLike, y: ArrayLike) -> float:
    """Minus the share of rows whose chosen set has two classes or more."""
    return -decision_rates(estimator, X, y).imprecision


def outlier_scorer(estimator: Any, X: ArrayLike, y: ArrayLike) -> float:
    """Minus the share of rows that are rejected as outliers."""
    return -decision_rates(estimator, X, y).outliers


def utility_scorer(estimator: Any, X: ArrayLike, y: ArrayLike) -> float:
    """The u65 utility, which weighs error against imprecision: the one to search on."""
    return decision_rates(estimator, X, y).utility
