"""What the estimators share: the answers that follow from masses."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from evinet.errors import EvinetError
from evinet.learn.checks import CheckedEstimator
from evinet.learn.partition import CredalPartition, check_focal_count, check_size, row_labels

BLOCK_NUMBERS = 2**19


class CredalEstimator(CheckedEstimator):
    """An estimator that gives each row a mass on each of its `focal_sets_`.

    A subclass sets `focal_sets_`, a (sets, classes) mask, in `fit`, and implements `_masses`.
    """

    focal_sets_: np.ndarray
    _ends_in_ignorance: ClassVar[bool] = False

    def _masses(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _frame(self) -> np.ndarray:
        return np.arange(self.focal_sets_.shape[1])

    def _numbers_per_row(self) -> int:
        """How much working memory a row takes, which decides how many are handled at once."""
        return len(self.focal_sets_)

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self._partition(self._masses(X)).pignistic()

    def predict_mass(self, X: ArrayLike) -> np.ndarray:
        """The mass of each row on each of `focal_sets_`: (rows, sets)."""
        rows = self._query(X)
        check_size(len(rows), len(self.focal_sets_))
        return self._by_blocks(self._masses, rows)

    def predict_partition(self, X: ArrayLike) -> CredalPartition:
        """The masses together with their focal sets, for beliefs, plausibilities, tables and plots."""
        return self._partition(self.predict_mass(X), row_labels(X))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each class, pignistic unless the estimator says otherwise: (rows, classes)."""
        return self._by_blocks(self._probabilities, self._query(X))

    def predict_set(self, X: ArrayLike) -> np.ndarray:
        """The set of largest mass, as a (rows, classes) mask. An outlier's row is all False."""
        return self._by_blocks(lambda rows: self._partition(self._masses(rows)).decide(), self._query(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class of each row. Of equals, the first wins."""
        best = self._by_blocks(self._best, self._query(X))
        return self._frame()[best]

    def _best(self, X: np.ndarray) -> np.ndarray:
        return self._probabilities(X).argmax(axis=1)

    def _partition(self, masses: np.ndarray, index: Any = None) -> CredalPartition:
        return CredalPartition(masses, self.focal_sets_, self._frame(), self._ends_in_ignorance, index)

    def _by_blocks(self, compute: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
        return in_blocks(compute, X, self._numbers_per_row())


class CredalClassifier(ClassifierMixin, CredalEstimator):
    """A credal estimator that learns from labels. A subclass implements `_fit`, on class indices."""

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from rows `X` (rows, features) with labels `y` (rows,)."""
        rows, labels = self._validate(X, y)
        check_classification_targets(labels)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise EvinetError(f"a classifier needs two classes or more, but y has one class: {labels[0]}")
        check_focal_count(len(self.classes_), len(self.classes_))
        self._fit(rows, indices)
        return self

    def _frame(self) -> np.ndarray:
        return self.classes_


def with_ignorance(sets: np.ndarray) -> np.ndarray:
    """Append the set of all classes to a (sets, classes) mask."""
    return np.vstack([sets, np.ones_like(sets[:1])])


def in_blocks(compute: Callable[[np.ndarray], np.ndarray], X: np.ndarray, numbers_per_row: int) -> np.ndarray:
    """`compute(X)`, a few rows at a time so that working memory stays bounded."""
    step = max(BLOCK_NUMBERS // numbers_per_row, 4)
    return np.concatenate([compute(X[start : start + step]) for start in range(0, len(X), step)])
