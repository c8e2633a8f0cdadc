"""The MICER diagnosis model, for classes and for grades."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from evinet.belief import er_classes, maker, mler, reference_beliefs
from evinet.belief.checks import as_numbers
from evinet.errors import EvinetError
from evinet.learn.base import CredalClassifier, in_blocks, with_ignorance
from evinet.learn.checks import CheckedEstimator
from evinet.learn.partition import CredalPartition, check_size, row_labels, subsets
from evinet.learn.references import Pair, Source, dependence, similar_order
from evinet.learn.spread import varying_columns


class _EvidentialReasoning(CheckedEstimator):
    """One source for each feature, fused into beliefs in states: classes or grades."""

    _takes_missing = True

    def __init__(
        self,
        rule: str = "micer",
        *,
        references: int | Sequence[ArrayLike] = 5,
        evidence: str = "likelihood",
        weights: ArrayLike | None = None,
        reliabilities: ArrayLike = 0.8,
        order: str = "auto",
    ) -> None:
        self.rule = rule
        self.references = references
        self.evidence = evidence
        self.weights = weights
        self.reliabilities = reliabilities
        self.order = order

    def _fit_sources(self, X: np.ndarray, states: np.ndarray) -> None:
        """Learn from rows and their (rows, states) memberships."""
        self._check_choice("rule", ("micer", "er", "mler", "maker"))
        self._check_choice("evidence", ("likelihood", "direct"))
        self._check_choice("order", ("auto", "similar", "columns"))
        count = X.shape[1]
        self.reliabilities_ = self._numbers("reliabilities", count, self.reliabilities, 1)
        if self.rule == "micer" and count > 1 and (self.reliabilities_ == 1).all():
            raise EvinetError(
                "MICER ignores dependence between fully reliable sources; give reliabilities below 1"
            )
        self.sources_ = [
            Source.direct(references)
            if self.evidence == "direct"
            else Source.from_counts(references, column, states)
            for column, references in zip(X.T, self._reference_values(X, states), strict=True)
        ]
        relevance = self._relevance(X, states)
        self.weights_ = (
            relevance if self.weights is None else self._numbers("weights", count, self.weights, 1)
        )
        self.order_ = self._fusion_order(X, relevance)
        neighbours = list(pairwise(self.order_))
        self.dependence_ = np.array(
            [dependence(*X.T[[i, j]]) if self.rule == "micer" else 0.0 for i, j in neighbours]
        )
        self._pairs = [
            Pair.from_counts((self.sources_[i], self.sources_[j]), X[:, [i, j]], states)
            for i, j in (neighbours[::2] if self.rule in ("mler", "maker") else ())
        ]
        self.focal_sets_ = with_ignorance(subsets(states.shape[1], 1))

    def _fusion_order(self, X: np.ndarray, relevance: np.ndarray) -> np.ndarray:
        direct = self.evidence == "direct"
        # An expert's references give evidence even for a feature that never varied in training.
        used = np.arange(X.shape[1]) if direct else varying_columns(X)
        if self.order == "columns" or (self.order == "auto" and direct):
            return used
        return used[similar_order(X[:, used], relevance[used].round(12))]

    def _reference_values(self, X: np.ndarray, states: np.ndarray) -> list[np.ndarray]:
        direct = self.evidence == "direct"
        if not np.iterable(self.references):
            if direct:
                raise EvinetError(
                    "direct evidence needs references: for each feature, a value for each state"
                )
            self._check_number("references", "[2, 50]", whole=True)
            return list(np.nanquantile(X, np.linspace(0, 1, self.references), axis=0).T)
        given = [as_numbers(values, "references") for values in self.references]
        least, most = (states.shape[1],) * 2 if direct else (2, 50)
        sound = all(r.ndim == 1 and least <= len(r) <= most and np.isfinite(r).all() for r in given)
        if len(given) != X.shape[1] or not sound:
            size = least if direct else f"{least} to {most}"
            raise EvinetError(f"references must hold {size} finite values for each of {X.shape[1]} features")
        return given

    def _relevance(self, X: np.ndarray, states: np.ndarray) -> np.ndarray:
        """How well each source's beliefs tell the training rows' states apart, as a share of the best."""
        share = states.sum(axis=0)
        balanced = states / np.where(share > 0, share, np.inf)
        gains = np.zeros(X.shape[1])
        for j, source in enumerate(self.sources_):
            beliefs = source.read(X[:, j])
            seen = beliefs.any(axis=1)
            gains[j] = (
                ((beliefs[seen] - beliefs[seen].mean(axis=0)) * balanced[seen]).sum() if seen.any() else 0
            )
        return np.maximum(gains / gains.max(), 1e-6) if gains.max() > 0 else np.ones(len(gains))

    def _masses(self, X: np.ndarray) -> np.ndarray:
        beliefs = np.stack([self.sources_[j].read(X[:, j]) for j in self.order_], axis=1)
        X, own_weights = X[:, self.order_], self.weights_[self.order_]
        present = beliefs.sum(axis=2) > 0
        weights, reliabilities = present * own_weights, present * self.reliabilities_[self.order_]
        for j, pair in zip(range(0, X.shape[1], 2), self._pairs, strict=False):
            both = present[:, j] & present[:, j + 1] & own_weights[j : j + 2].all()
            if both.any():
                # The pair takes its first source's place, as one source.
                beliefs[both, j] = self._fuse_pair(j, beliefs[both, j : j + 2], pair.read(X[both, j : j + 2]))
                for terms in (weights, reliabilities):
                    terms[both, j], terms[both, j + 1] = terms[both, j : j + 2].max(axis=1), 0
        ignorance = ~beliefs.any(axis=2)
        shared = self._dependence(present)
        p, rest = er_classes(beliefs, ignorance, weights, reliabilities, shared, on_conflict="nan")
        return np.column_stack([np.nan_to_num(p), np.nan_to_num(rest, nan=1)])

    def _fuse_pair(self, j: int, beliefs: np.ndarray, joint: np.ndarray) -> np.ndarray:
        columns = self.order_[j : j + 2]
        w, r = self.weights_[columns].tolist(), self.reliabilities_[columns].tolist()
        given = (beliefs[:, 0], beliefs[:, 1], joint)
        if self.rule == "mler":
            return np.nan_to_num(mler(*given, weights=w, reliabilities=r, on_conflict="nan"))
        fused, _ = maker(
            *given, weights=[*w, w[0] * w[1]], reliabilities=[*r, r[0] * r[1]], on_conflict="nan"
        )
        return np.nan_to_num(fused)

    def _dependence(self, present: np.ndarray) -> np.ndarray:
        """Each source's MIC with the one before it. Across missing sources, the weakest link counts."""
        shared = np.tile(self.dependence_, (len(present), 1))
        for j in range(1, shared.shape[1]):
            gap = ~present[:, j]
            shared[gap, j] = np.minimum(shared[gap, j], shared[gap, j - 1])
        return shared

    def _numbers_per_row(self) -> int:
        return len(self.focal_sets_) * self.n_features_in_


class MICERClassifier(_EvidentialReasoning, CredalClassifier):
    """Evidential reasoning that discounts the joint support of dependent features by their MIC.

    A value is shared between the two reference values that enclose it, and each reference value stands for
    beliefs in the classes. The rule compares each feature only with the one before it, so similar features
    are fused one after another. A missing value (NaN) is left out.

    Parameters
    ----------
    rule : "micer", "er", "mler" or "maker"
        MLER and MAKER are defined for two sources. With more, columns are fused in pairs and the pairs
        by the ER rule, which is our extension.
    references : int, or a list of values for each feature
        A number takes so many quantiles of the training values.
    evidence : "likelihood" or "direct"
        "likelihood" learns each reference value's beliefs from training counts. With "direct", as in the
        paper's case studies, an expert gives `references`, and the k-th stands for the k-th class.
    weights : float, array (features,) or None
        Importance, from 0 to 1. By default, how well each feature alone separates the training rows.
    reliabilities : float or array (features,)
        From 0 to 1. Keep them below 1.
    order : "similar", "columns" or "auto"
        The order of fusion. "similar" starts with the feature that best separates the training rows, and goes
        on each time to the one most like the last. "auto" is that, but "columns" for direct evidence.

    Attributes
    ----------
    sources_ : list of evinet.learn.references.Source
    weights_, reliabilities_ : array (features,)
    order_ : array (used features,)
        The columns in the order of fusion. Constant ones are left out, unless the evidence is direct.
    dependence_ : array (used features - 1,)
        The MIC of each of those with the one before it, scaled to be 1 for a copy; zeros for the other rules.

    Examples
    --------
    >>> model = MICERClassifier(references=[[0, 10], [0, 10]], evidence="direct")
    >>> model.fit([[0, 0], [1, 1], [9, 9], [10, 10]], list("aabb")).predict_proba([[3, 3]])
    array([[0.7, 0.3]])
    """

    _ends_in_ignorance = True

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        check_size(len(y), len(self.classes_))
        self._fit_sources(X, (y[:, None] == np.arange(len(self.classes_))).astype(float))


class MICERRegressor(RegressorMixin, _EvidentialReasoning):
    """`MICERClassifier` for a quantity that is judged in grades. It predicts the expected utility.

    Parameters
    ----------
    grades : int, or rising values
        The value, or utility, of each grade. A number spaces them evenly over the training targets.

    The other parameters and the attributes are those of `MICERClassifier`, with grades for classes.

    Examples
    --------
    >>> model = MICERRegressor(grades=[0, 50, 100], references=[[1, 2, 4]], evidence="direct")
    >>> model.fit([[1], [2], [4]], [0, 50, 100]).predict([[3]])
    array([75.])
    """

    def __init__(
        self,
        rule: str = "micer",
        *,
        grades: int | ArrayLike = 5,
        references: int | Sequence[ArrayLike] = 5,
        evidence: str = "likelihood",
        weights: ArrayLike | None = None,
        reliabilities: ArrayLike = 0.8,
        order: str = "auto",
    ) -> None:
        super().__init__(
            rule,
            references=references,
            evidence=evidence,
            weights=weights,
            reliabilities=reliabilities,
            order=order,
        )
        self.grades = grades

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from rows `X` (rows, features) with numeric targets `y` (rows,)."""
        rows, targets = self._validate(X, y)
        targets = as_numbers(targets, "y")
        grades: Any = self.grades
        if not np.iterable(grades):
            self._check_number("grades", "[2, 50]", whole=True)
            grades = np.linspace(targets.min(), targets.max(), grades)
        self.grades_ = as_numbers(grades, "grades")
        if self.grades_.ndim != 1 or len(self.grades_) < 2 or not (np.diff(self.grades_) > 0).all():
            raise EvinetError(f"grades must rise, which needs more than 1 sample value of y; got {grades}")
        self._fit_sources(rows, reference_beliefs(targets, self.grades_))
        return self

    def predict_mass(self, X: ArrayLike) -> np.ndarray:
        """The belief in each grade, and last ignorance: (rows, grades + 1)."""
        return in_blocks(self._masses, self._query(X), self._numbers_per_row())

    def predict_partition(self, X: ArrayLike) -> CredalPartition:
        """The masses together with their grades."""
        return CredalPartition(
            self.predict_mass(X), self.focal_sets_, self.grades_, ignorance=True, index=row_labels(X)
        )

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The expected utility of each row."""
        return self.predict_partition(X).pignistic() @ self.grades_
