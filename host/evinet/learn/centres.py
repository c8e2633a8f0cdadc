"""The centre of a meta-class: the nearest point that is equally far from each of its classes."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

_MAX_STEPS = 60
#: Squared distances count as equal if they differ by less than this share.
_EQUAL = 1e-11


class _Blend(NamedTuple):
    """The point that minimises a blend of the squared distances to the classes, for each of many sets."""

    #: (sets, features): the point, and the blend's curvature along each feature.
    point: np.ndarray
    curvature: np.ndarray
    #: (sets, classes): the squared distance from the point to each class.
    squares: np.ndarray
    #: (sets,): the blend at that point, or minus infinity if it has no minimum.
    least: np.ndarray

    @classmethod
    def of(cls, shares: np.ndarray, means: np.ndarray, weights: np.ndarray) -> "_Blend":
        curvature = np.einsum("sc,scf->sf", shares, weights)
        point = np.einsum("sc,scf->sf", shares, weights * means) / np.where(curvature > 0, curvature, 1)
        squares = (weights * (point[:, None] - means) ** 2).sum(axis=2)
        least = np.where((curvature > 0).all(axis=1), (shares * squares).sum(axis=1), -np.inf)
        return cls(point, curvature, squares, least)

    def unequal(self) -> np.ndarray:
        return np.ptp(self.squares, axis=1) > _EQUAL * self.squares.max(axis=1)


def equidistant_points(means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The centre of each of many sets of one size: (sets, classes, features) -> (sets, features).

    Where a set has no such point, the caller will find that the distances from the result are not equal.
    """
    # Blend the squared distances with shares that sum to one. The blend's minimum is a lower bound on the
    # answer, so a minimum at which the distances are equal is the answer. Newton's method finds those shares
    # by raising the bound, which is concave in them.
    origin = means.mean(axis=1, keepdims=True)
    offsets, weights = means - origin, deviations**-2.0
    shares, step_size = np.full(means.shape[:2], 1 / means.shape[1]), np.ones((len(means), 1))
    for _ in range(_MAX_STEPS):
        now = _Blend.of(shares, offsets, weights)
        if not now.unequal().any():
            break
        slopes = weights * (now.point[:, None] - offsets)
        slopes = slopes[:, 1:] - slopes[:, :1]
        hessian = 2 * (slopes / now.curvature[:, None]) @ slopes.swapaxes(1, 2)
        gaps = now.squares[:, 1:] - now.squares[:, :1]
        step = np.einsum("sij,sj->si", np.linalg.pinv(hessian, hermitian=True), gaps)
        trial = shares + step_size * np.column_stack([-step.sum(axis=1), step])
        better = (_Blend.of(trial, offsets, weights).least >= now.least * (1 - 1e-13))[:, None]
        shares = np.where(better, trial, shares)
        step_size = np.where(better, np.minimum(2 * step_size, 1), step_size / 4)
    points = origin[:, 0] + now.point
    # With few features, the bound may never reach the answer. A slower, local search takes those sets.
    for place in np.flatnonzero(now.unequal()):
        points[place] = _search(means[place], deviations[place])
    return points


def _search(means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Search for the point whose scaled distances to all `means` are equal and least."""
    origin = means.mean(axis=0)
    # Search in units in which the objective is round and about 1, whatever the units of the features.
    unit = (deviations**-2.0).mean(axis=0) ** -0.5
    offsets, weights = (means - origin) / unit, (unit / deviations) ** 2
    reach = np.abs(offsets).max() or 1.0
    offsets /= reach

    def squares(point: np.ndarray) -> np.ndarray:
        return (weights * (point - offsets) ** 2).sum(axis=1) / 2

    def slopes(point: np.ndarray) -> np.ndarray:
        return weights * (point - offsets)

    result = minimize(
        lambda point: (squares(point).mean(), slopes(point).mean(axis=0)),
        np.zeros_like(origin),
        jac=True,
        method="SLSQP",
        constraints={
            "type": "eq",
            "fun": lambda point: np.diff(squares(point)),
            "jac": lambda point: np.diff(slopes(point), axis=0),
        },
        options={"ftol": 1e-13, "maxiter": 50},
    )
    return origin + result.x * reach * unit
