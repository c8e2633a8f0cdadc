"""Belief two-level weighted clustering of incomplete rows in several views."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from evinet.errors import EvinetError
from evinet.learn.base import with_ignorance
from evinet.learn.cmeans import CredalClusterer
from evinet.learn.imputation import impute
from evinet.learn.objective import Objective, inverse_shares
from evinet.learn.odds import log_odds, masses_from_odds
from evinet.learn.partition import subsets


def fuse_views(memberships: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Discount (views, rows, clusters) memberships by the views' weights and combine them by Dempster."""
    # Eq. 13: m({k}) = w u_k, m(W) = 1 - w
    odds = (weights / np.maximum(1 - weights, 1e-300))[:, None, None]
    return masses_from_odds(log_odds(np.log1p(odds * memberships).sum(axis=0)))


class BTCMV(CredalClusterer):
    """Fill the gaps (NaN) from neighbours, run fuzzy c-means in each view, and fuse the views.

    Ma, Zhao, Li and Song 2022. The steps are the paper's; the formulas are a reconstruction from its prose,
    and matching the views' clusters before fusing is our addition. A view in which the clusters are
    tight weighs more, which depends on units: scale the features first.

    Parameters
    ----------
    n_clusters : int
    views : int, or a list of lists of columns
        Columns go by index, or by name in a data frame. A number splits them in order into so many views.
    n_neighbors : int
        How many rows a gap is filled from.
    beta, tol, max_iter, random_state
        As in `ECM`.

    Attributes
    ----------
    views_ : list of index arrays
    view_weights_ : array (views,)
    view_centers_ : list of arrays (n_clusters, the view's features)
    labels_ : array (rows,)

    Examples
    --------
    >>> X = [[0, 0], [0.1, np.nan], [0.2, 0.1], [5, 5], [np.nan, 5.1], [5.2, 5]]
    >>> labels = BTCMV(2, views=[[0], [1]], n_neighbors=2).fit_predict(X)
    >>> (labels == labels[0]).tolist()
    [True, True, True, False, False, False]
    """

    _ends_in_ignorance = True
    _takes_missing = True

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        views: int | Sequence[Sequence[int | str]] = 2,
        n_neighbors: int = 5,
        beta: float = 2.0,
        tol: float = 1e-3,
        max_iter: int = 1000,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.views = views
        self.n_neighbors = n_neighbors
        self.beta = beta
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def impute(self, X: ArrayLike) -> np.ndarray:
        """`X` with its gaps filled from the training rows."""
        return self._impute(self._query(X))

    def _impute(self, X: np.ndarray) -> np.ndarray:
        return impute(X, self._donors, self.views_, self.n_neighbors)

    def _view_columns(self) -> list[np.ndarray]:
        count = self.n_features_in_
        if isinstance(self.views, Integral) or not np.iterable(self.views):
            self._check_number("views", "[1, inf)", whole=True)
            return np.array_split(np.arange(count), min(self.views, count))
        known: dict[object, int] = {key: i for i in range(count) for key in (i, self._column_name(i))}
        views = [list(view) if np.ndim(view) == 1 else [] for view in self.views]
        if not views or not all(views) or any(column not in known for view in views for column in view):
            raise EvinetError(f"views must be lists of the {count} columns of X, not {self.views!r}")
        return [np.array([known[column] for column in view]) for view in views]

    def _fit(self, X: np.ndarray) -> None:
        self._check_number("n_neighbors", "[1, inf)", whole=True)
        self.views_, self._donors = self._view_columns(), X.copy()
        n, sets = self.n_clusters, subsets(self.n_clusters, 1)
        self._objective = Objective(sets.astype(float), np.ones(n), np.zeros(n), self.beta, np.inf)
        filled = self._impute(X)
        self.view_centers_, costs, self.n_iter_ = [], [], 1
        for view in self.views_:
            rows = np.ascontiguousarray(filled[:, view])
            if np.allclose(rows, rows[0], rtol=1e-12, atol=0):
                # A constant view fits perfectly but tells nothing, so a huge cost takes its weight away.
                centres, history = rows[:n], [1e300]
            else:
                centres, history = self._objective.minimise(
                    rows, self._kmeans_start(rows), self.tol, self.max_iter
                )
            self.view_centers_.append(centres)
            costs.append(history[-1])
            self.n_iter_ = max(self.n_iter_, len(history))
        self.view_weights_ = inverse_shares(np.array(costs), self.beta)[0]
        # Each view numbers its clusters in its own way: match them to those of the heaviest view.
        memberships = self._memberships(filled)
        reference = memberships[self.view_weights_.argmax()]
        orders = [linear_sum_assignment(reference.T @ each, maximize=True)[1] for each in memberships]
        self.view_centers_ = [
            centres[order] for centres, order in zip(self.view_centers_, orders, strict=True)
        ]
        self.focal_sets_ = with_ignorance(sets)

    def _memberships(self, filled: np.ndarray) -> np.ndarray:
        pairs = zip(self.views_, self.view_centers_, strict=True)
        return np.array(
            [self._objective.masses(filled[:, view], centres)[0][:-1].T for view, centres in pairs]
        )

    def _masses(self, X: np.ndarray) -> np.ndarray:
        masses = fuse_views(self._memberships(self._impute(X)), self.view_weights_)
        masses[np.isnan(X).all(axis=1)] = np.arange(self.n_clusters + 1) == self.n_clusters
        return masses
