"""Means and deviations by class that stay usable for tiny classes and constant features.

`y` holds class indices, each at least once.
"""

import numpy as np


def varying_columns(X: np.ndarray) -> np.ndarray:
    """The indices of the columns that are not constant. If all are, the first stands in for them."""
    varying = np.flatnonzero(np.nanmax(X, axis=0) > np.nanmin(X, axis=0))
    return varying if len(varying) else np.array([0])


def class_means(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each class's mean of its observed values, or the overall mean if it has none: (classes, features)."""
    overall = np.nanmean(X, axis=0)
    rows = (X[y == t] for t in range(y.max() + 1))
    return np.array([np.nanmean(np.where(np.isnan(own).all(axis=0), overall, own), axis=0) for own in rows])


def typical_variance(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each feature's variance within classes, or its overall variance where that is zero."""
    within, overall = (X - class_means(X, y)[y]).var(axis=0), X.var(axis=0)
    return np.where(within > 1e-18 * overall, within, overall)


def class_deviations(X: np.ndarray, y: np.ndarray, ddof: int) -> np.ndarray:
    """The standard deviation of each class and feature, never zero: (classes, features).

    A class with no spread in a feature takes the typical one. A constant feature gets infinity, so that
    it adds nothing to a scaled distance.
    """
    rows = (X[y == t] for t in range(y.max() + 1))
    own = np.array([each.var(axis=0, ddof=min(ddof, len(each) - 1)) for each in rows])
    typical = typical_variance(X, y)
    return np.where(np.ptp(X, axis=0) > 0, np.sqrt(np.where(own > 1e-18 * typical, own, typical)), np.inf)
