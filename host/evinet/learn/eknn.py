"""The evidential k-nearest-neighbour classifier."""

import numpy as np
from numpy.typing import ArrayLike

from evinet.learn.base import CredalClassifier, with_ignorance
from evinet.learn.neighbours import Neighbours, mean_distance
from evinet.learn.odds import log_odds, masses_from_odds
from evinet.learn.optimising import minimise
from evinet.learn.partition import check_size, subsets


def class_gammas(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """One over the mean distance within each class. A class with no spread takes that of the others."""
    spread = np.array([mean_distance(X[y == t]) for t in range(y.max() + 1)])
    pooled = spread[spread > 0].mean() if spread.any() else mean_distance(X) or 1.0
    return 1 / np.where(spread > 0, spread, pooled)


class EKNN(CredalClassifier):
    """Each neighbour is evidence for its class, and Dempster's rule combines them (Denoeux 1995).

    A neighbour of class t at distance d gives alpha * exp(-gamma_t * d**beta) to {t} and the rest to
    ignorance. The focal sets are the classes and then ignorance. Scale the features first.

    Parameters
    ----------
    n_neighbors : int
    alpha : float
        The mass that a neighbour at distance 0 gives to its class.
    beta : float
        The power of the distance. The paper takes 1; the evclass and evtools packages take 2.
    gamma : float, array (classes,) or None
        By default, one over the mean distance between two rows of the class.
    optimize : bool
        Tune gamma to the least leave-one-out squared error of the pignistic probabilities.

    Attributes
    ----------
    gamma_ : array (classes,)

    Examples
    --------
    >>> model = EKNN(n_neighbors=2).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
    >>> model.predict_partition([[0.5], [20]]).to_frame().round(2)
          a    b  ignorance
    0  0.82  0.0       0.18
    1  0.00  0.0       1.00
    """

    _ends_in_ignorance = True

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        alpha: float = 0.95,
        beta: float = 1.0,
        gamma: ArrayLike | None = None,
        optimize: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.optimize = optimize

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self._check_number("n_neighbors", "[1, inf)", whole=True)
        self._check_number("alpha", "(0, 1)")
        self._check_number("beta", "(0, 3]")
        n = len(self.classes_)
        self.gamma_ = (
            class_gammas(X, y) if self.gamma is None else self._numbers("gamma", n, self.gamma, 1e100)
        )
        self._neighbours, self._labels = Neighbours(X), y
        if self.optimize:
            self.gamma_ = self._tuned_gamma(X, y)
        self.focal_sets_ = with_ignorance(subsets(n, 1))

    def _numbers_per_row(self) -> int:
        return len(self.focal_sets_) + min(self.n_neighbors, len(self._labels))

    def _add_by_class(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        n = len(self.classes_)
        cells = labels + n * np.arange(len(labels))[:, None]
        return np.bincount(cells.ravel(), values.ravel(), n * len(labels)).reshape(-1, n)

    def _support(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """-ln of the product of 1 - s over each class's neighbours, and the nearest neighbour's class."""
        distances, indices = self._neighbours.query(X, self.n_neighbors)
        labels = self._labels[indices]
        s = self.alpha * np.exp(-self.gamma_[labels] * distances**self.beta)
        return self._add_by_class(-np.log1p(-s), labels), labels[:, 0]

    def _masses(self, X: np.ndarray) -> np.ndarray:
        return masses_from_odds(log_odds(self._support(X)[0]))

    def _best(self, X: np.ndarray) -> np.ndarray:
        support, nearest = self._support(X)
        return np.where(support.any(axis=1), support.argmax(axis=1), nearest)

    def _tuned_gamma(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        n = len(self.classes_)
        check_size(len(X), n + min(self.n_neighbors, len(X)))
        distances, indices = self._neighbours.query(X, self.n_neighbors + 1)
        # Leave each row out. Among more duplicates than neighbours it may be absent: then drop the last.
        others = indices != np.arange(len(X))[:, None]
        others[others.all(axis=1), -1] = False
        labels = y[indices[others].reshape(len(X), -1)]
        powers = distances[others].reshape(len(X), -1) ** self.beta

        def error_and_gradient(log_gamma: np.ndarray) -> tuple[float, np.ndarray]:
            exponent = np.exp(log_gamma)[labels] * powers
            s = self.alpha * np.exp(-exponent)
            masses = masses_from_odds(log_odds(self._add_by_class(-np.log1p(-s), labels)))
            p = masses[:, :-1] + masses[:, -1:] / n
            miss = p - (y[:, None] == np.arange(n))
            # dp(c) / dL(t) = Pl(t) ([c = t] - p(c))
            by_support = 2 * (masses[:, :-1] + masses[:, -1:]) * (miss - (miss * p).sum(axis=1)[:, None])
            by_gamma = self._add_by_class(-exponent * s / (1 - s), labels)
            return (miss**2).sum(), (by_support * by_gamma).sum(axis=0)

        start = np.log(np.maximum(self.gamma_, 1e-300))
        bounds = np.add.outer(start, (-7, 7))
        return np.exp(minimise(error_and_gradient, start, bounds=bounds))
