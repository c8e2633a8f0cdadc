"""Evidence from reference values: tables that turn a feature, or a pair of features, into beliefs."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from evinet.belief import beliefs_from_counts, mic, reference_beliefs

_MIC_ROWS = 5000


@dataclass(frozen=True)
class Source:
    """One feature's rising `references`, and the `beliefs` (references, states) that each stands for."""

    references: np.ndarray
    beliefs: np.ndarray

    @classmethod
    def from_counts(cls, references: np.ndarray, values: np.ndarray, states: np.ndarray) -> "Source":
        """Learn from training `values` and their (rows, states) memberships, by likelihood."""
        rising = np.unique(references)
        return cls(rising, beliefs_from_counts(_matching(values, rising).T @ states))

    @classmethod
    def direct(cls, references: np.ndarray) -> "Source":
        """The k-th reference value stands for the k-th state. States with equal values share."""
        rising = np.unique(references)
        return cls(rising, _scaled(rising[:, None] == references))

    def read(self, values: np.ndarray) -> np.ndarray:
        """Beliefs (rows, states); all zeros where a value is missing or was never seen."""
        return _scaled(_matching(values, self.references) @ self.beliefs)


@dataclass(frozen=True)
class Pair:
    """Two sources, and the beliefs (references, references, states) that their values give together."""

    sources: tuple[Source, ...]
    beliefs: np.ndarray

    @classmethod
    def from_counts(cls, sources: tuple[Source, ...], values: np.ndarray, states: np.ndarray) -> "Pair":
        first, second = _both_matchings(values, sources)
        return cls(sources, beliefs_from_counts([(second * each[:, None]).T @ states for each in first.T]))

    def read(self, values: np.ndarray) -> np.ndarray:
        first, second = _both_matchings(values, self.sources)
        return _scaled(np.einsum("ia,ais->is", first, second @ self.beliefs))


def dependence(x: np.ndarray, y: np.ndarray) -> float:
    """MIC, as a share of what the two columns score with themselves, so that a copy always gets 1.

    MIC alone cannot reach 1 if most values are tied: a 90/10 binary column scores 0.47 with itself. It is
    taken over the rows that have both values, or over a fixed sample of 5,000 of them.
    """
    rows = np.flatnonzero(~np.isnan(x + y))
    if len(rows) > _MIC_ROWS:
        rows = np.random.default_rng(0).choice(rows, _MIC_ROWS, replace=False)
    x, y = x[rows], y[rows]
    shared = mic(x, y) if len(rows) > 1 else 0.0
    # The larger of the two, since a column with one rare value would otherwise seem to depend on any other.
    return shared and min(shared / max(mic(x, x), mic(y, y)), 1.0)


def similar_order(X: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """An order of the columns that starts with the one of most merit, and goes on each time to the one that
    is most like the last, by rank correlation. It does not depend on the order that they came in."""
    ranks = rankdata(X, axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks - np.nanmean(ranks, axis=0))
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-300)
    # Rounded, so that what is equal in theory is equal here, and merit settles it.
    likeness = abs(ranks.T @ ranks).round(12)
    left = np.argsort(-merit, kind="stable").tolist()
    order = [left.pop(0)]
    while left:
        order.append(left.pop(int(likeness[order[-1], left].argmax())))
    return np.array(order)


def _matching(values: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """How far each value matches each reference. A constant feature has one reference, and matches none."""
    return reference_beliefs(values, rising) if len(rising) > 1 else np.zeros((len(values), 1))


def _both_matchings(values: np.ndarray, sources: tuple[Source, ...]) -> list[np.ndarray]:
    return [_matching(column, source.references) for column, source in zip(values.T, sources, strict=True)]


def _scaled(weights: np.ndarray) -> np.ndarray:
    total = weights.sum(axis=1, keepdims=True)
    return weights / np.where(total > 0, total, 1)
