"""The objective that the c-means family minimises, and the two steps that lower it."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

BLOCK_NUMBERS = 2**16  # distances handled at once, so that they stay in the cache


def inverse_shares(costs: np.ndarray, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """Shares along the first axis proportional to cost**(-1 / (beta - 1)), and sum(share**beta * cost).

    Entries with no cost share everything. `costs` is overwritten.
    """
    np.maximum(costs, 1e-300, out=costs)
    least = costs.min(axis=0)
    shares = np.divide(least, costs, out=costs)
    if beta != 2:
        shares **= 1 / (beta - 1)
    scale = 1 / shares.sum(axis=0)
    shares *= scale
    return shares, least * scale ** (beta - 1)


@dataclass(frozen=True)
class Objective:
    """J = sum of m(A)**beta D(A), where D(A) = factor |x - v_A|^2 + scatter * sum of |v_k - v_A|^2 over A.

    v_A is the mean of the centres v_k in A, and D(empty set) = delta**2. ECM, CCM and fuzzy c-means differ
    only in `factor` and `scatter`, which have one entry for each of the non-empty `sets`.
    """

    sets: np.ndarray
    factor: np.ndarray
    scatter: np.ndarray
    beta: float
    delta: float

    def masses(self, X: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
        """The best masses for these centres, (sets + 1, rows) with the empty set last, and J."""
        middles = self.sets @ centres / self.sets.sum(axis=1, keepdims=True)
        costs = np.empty((len(self.sets) + 1, len(X)))
        cdist(middles, X, "sqeuclidean", out=costs[:-1])
        costs[:-1] *= self.factor[:, None]
        if self.scatter.any():
            costs[:-1] += (self.scatter * (cdist(middles, centres, "sqeuclidean") * self.sets).sum(1))[
                :, None
            ]
        costs[-1] = self.delta * self.delta
        masses, row_costs = inverse_shares(costs, self.beta)
        return masses, float(row_costs.sum())

    def step(self, X: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
        """Update the masses and then the centres. Return the new centres, and J between the two updates."""
        total, weight, pull = 0.0, np.zeros(len(self.sets)), np.zeros((len(self.sets), X.shape[1]))
        rows = max(BLOCK_NUMBERS // len(self.sets), 256)
        for start in range(0, len(X), rows):
            block = X[start : start + rows]
            masses, cost = self.masses(block, centres)
            z = masses[:-1]
            z **= self.beta
            total, weight, pull = total + cost, weight + z.sum(axis=1), pull + z @ block
        size = self.sets.sum(axis=1)
        shared = weight * (self.factor / size**2 - self.scatter / size)
        H = (self.sets.T * shared) @ self.sets + np.diag((weight * self.scatter) @ self.sets)
        B = (self.sets.T * (self.factor / size)) @ pull
        # Solve H V = B for the change in V, so that a centre which no row pulls on stays in place.
        return centres + np.linalg.lstsq(H, B - H @ centres)[0], total

    def minimise(
        self, X: np.ndarray, centres: np.ndarray, tol: float, max_iter: int
    ) -> tuple[np.ndarray, list]:
        """Step until J falls by no more than `tol`. Return the centres, and J at each step."""
        history = [np.inf]
        for _ in range(max_iter):
            centres, cost = self.step(X, centres)
            history.append(cost)
            # The objective of data in small units is small from the start, so the tolerance shrinks too.
            if history[-2] - cost <= tol * min(cost, 1):
                break
        else:
            message = f"the centres were still moving after max_iter={max_iter} steps"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return centres, history[1:]
