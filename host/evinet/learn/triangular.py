"""Classification by fusing one source for each feature, made from triangular fuzzy numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evinet.belief import RULES, combine, discount, singletons
from evinet.errors import EvinetError
from evinet.learn.base import CredalClassifier
from evinet.learn.partition import MAX_FOCAL_SETS, check_size, subsets
from evinet.learn.spread import class_means, varying_columns

_MAX_CLASSES = MAX_FOCAL_SETS.bit_length() - 1


def memberships(values: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """1 at a triangle's middle, falling to 0 at its ends: (...) and (3, ..., classes) -> (..., classes)."""
    low, middle, high = triangles
    x = values[..., None]
    with np.errstate(all="ignore"):
        slope = np.where(x < middle, (x - low) / (middle - low), (high - x) / (high - middle))
    return np.where(x == middle, 1.0, np.fmax(slope, 0))


def membership_masses(u: np.ndarray, kind: str) -> np.ndarray:
    """Mass functions from memberships: (..., classes) -> (..., 2**classes). All zeros give ignorance."""
    bits = singletons(u.shape[-1])
    masses = np.zeros((*u.shape[:-1], 2 * bits[-1]))
    if kind == "single":
        masses[..., bits] = u
    elif kind == "nested":
        # Each class gives its membership to the set of the classes that are at least as good. So classes
        # that tie share one set, and none of them is put first.
        at_least = u[..., None, :] >= u[..., None]
        np.put_along_axis(
            masses, at_least @ bits, u * (u[..., None, :] == u[..., None]).sum(axis=-1), axis=-1
        )
    else:
        masses[..., 0] = 1
        for t, bit in enumerate(bits):
            masses[..., bit : 2 * bit] = np.minimum(masses[..., :bit], u[..., t, None])
        masses[..., 0] = 0
    masses[..., -1] += ~u.any(axis=-1)
    masses /= masses.sum(axis=-1, keepdims=True)
    return masses


class CorrelationBeliefClassifier(CredalClassifier):
    """Each feature is a source, and a rule that copes with conflict fuses them (Tang et al. 2023).

    For each class and feature, the training minimum, mean and maximum make a triangular fuzzy number.
    The paper does not say how memberships become masses, so `masses` is a reconstruction. A missing value
    (NaN) is ignorance. The focal sets are all sets of classes, so there may be at most 14 classes; the
    last two are the empty set, which takes total conflict, and ignorance. Constant features are left out.

    Parameters
    ----------
    rule : one of `evinet.RULES` but "bold"
    masses : "nested", "single" or "allmin"
        "nested" gives the j-th largest membership to the set of the top j classes and any that tie with
        them. "single" gives each class its own, and "allmin" gives every set the least of its classes'.
    reliability : float
        Discount every source by this. The cautious rule needs less than 1.
    rule_options : dict or None
        Passed on to `evinet.combine`.

    Attributes
    ----------
    triangles_ : array (3, features, classes)

    Examples
    --------
    >>> model = CorrelationBeliefClassifier().fit([[0, 0], [2, 2], [3, 3], [5, 5]], list("aabb"))
    >>> model.predict_proba([[1, 1], [1, 4]]).round(2)
    array([[0.99, 0.01],
           [0.5 , 0.5 ]])
    """

    _ends_in_ignorance = True
    _takes_missing = True

    def __init__(
        self,
        rule: str = "cbf",
        *,
        masses: str = "nested",
        reliability: float = 1.0,
        rule_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.rule = rule
        self.masses = masses
        self.reliability = reliability
        self.rule_options = rule_options

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self._check_choice("rule", RULES)
        self._check_choice("masses", ("nested", "single", "allmin"))
        self._check_number("reliability", "(0, 1]")
        if self.rule == "cautious" and self.reliability == 1:
            raise EvinetError("the cautious rule needs mass on the frame; give a reliability below 1")
        if self.rule == "bold":
            raise EvinetError("the bold rule needs mass on the empty set, and no feature gives any")
        if not isinstance(self.rule_options, Mapping | None):
            raise EvinetError(f"rule_options must be a dict, not {self.rule_options!r}")
        n = len(self.classes_)
        if n > _MAX_CLASSES:
            raise EvinetError(
                f"{n} classes are past this method's limit of {_MAX_CLASSES}; use EKNN or MICER"
            )
        check_size(X.shape[1], 2**n)
        # A class that never had a feature measured takes that feature's overall range.
        low, high = np.empty((2, n, X.shape[1]))
        for ends, pick in ((low, np.fmin), (high, np.fmax)):
            own = np.array([pick.reduce(X[y == t]) for t in range(n)])
            ends[:] = np.where(np.isnan(own), pick.reduce(own), own)
        self.triangles_ = np.stack([low.T, np.clip(class_means(X, y), low, high).T, high.T])
        self._columns = varying_columns(X)
        self._options = self._options_for_columns(X.shape[1])
        self.focal_sets_ = np.insert(subsets(n), -1, False, axis=0)

    def _options_for_columns(self, n_features: int) -> dict[str, Any]:
        """The rule's options, without the entries of the features that are left out."""
        options = dict(self.rule_options or {})
        for name, count, kept in (
            ("weights", n_features, self._columns),
            ("reliabilities", n_features, self._columns),
            ("dependence", n_features - 1, self._columns[1:] - 1),
        ):
            if options.get(name) is not None:
                options[name] = self._numbers(name, count, options[name], 1)[kept]
        return options

    def _numbers_per_row(self) -> int:
        return len(self.focal_sets_) * self.n_features_in_

    def _masses(self, X: np.ndarray) -> np.ndarray:
        sources = membership_masses(memberships(X, self.triangles_)[:, self._columns], self.masses)
        vacuous = (sources[..., -1] == 1).all(axis=1)
        if self.reliability < 1:
            sources = discount(sources, self.reliability)
        fused = combine(sources, self.rule, on_conflict="nan", **self._options)
        fused[np.isnan(fused[:, -1])] = np.arange(fused.shape[1]) == 0
        # Some rules turn ignorance into equal masses on the classes, from which the first would be chosen.
        fused[vacuous] = sources[vacuous, 0]
        return fused[:, self.focal_sets_ @ singletons(len(self.classes_))]
