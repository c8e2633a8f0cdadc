"""The credal classification rule, which gives every class and meta-class a centre."""

import numpy as np

from evinet.learn.base import CredalClassifier, in_blocks, with_ignorance
from evinet.learn.centres import equidistant_points
from evinet.learn.partition import normalise_logs, subsets
from evinet.learn.spread import class_deviations, class_means


def _centres(sets: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The centre of each set of a (sets, classes) mask. Sets of the same size are solved together."""
    centres, sizes = np.empty((len(sets), means.shape[1])), sets.sum(axis=1)
    for size in np.unique(sizes):
        members = sets[sizes == size].nonzero()[1].reshape(-1, size)
        centres[sizes == size] = in_blocks(
            lambda block: equidistant_points(means[block], deviations[block]), members, size * means.shape[1]
        )
    return centres


class CCR(CredalClassifier):
    """Masses proportional to exp(-distance) from the centres of classes and meta-classes.

    A reconstruction of Liu, Pan, Dezert and Mercier 2014, from an outline; it may differ from the paper.
    Distances are scaled by each class's deviations. A meta-class's centre is the nearest point equally
    far from all its classes; it is dropped if there is none, or if another class is nearer to that point.

    Parameters
    ----------
    eta, alpha : float
        The distance to a meta-class A is multiplied by eta * |A|**alpha: more gives less imprecision.
    outlier_distance : float
        The distance at which ignorance wins. It must grow with the number of features.
    max_set_size : int or None
        The most classes in a meta-class. Fitting solves one small optimisation for each candidate.

    Attributes
    ----------
    centers_, deviations_ : array (sets - 1, features)
        For each of `focal_sets_` but the last, which is ignorance.

    Examples
    --------
    >>> model = CCR().fit([[0], [1], [2], [4], [5], [6]], list("aaabbb"))
    >>> model.predict_set([[1.0], [3.0]])
    array([[ True, False],
           [ True,  True]])
    """

    _ends_in_ignorance = True

    def __init__(
        self,
        *,
        eta: float = 0.5,
        alpha: float = 1.0,
        outlier_distance: float = np.inf,
        max_set_size: int | None = None,
    ) -> None:
        self.eta = eta
        self.alpha = alpha
        self.outlier_distance = outlier_distance
        self.max_set_size = max_set_size

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self._check_number("eta", "(0, inf)")
        self._check_number("alpha", "[0, 10]")
        self._check_number("outlier_distance", "(0, inf]")
        self._check_max_set_size()
        means, deviations = class_means(X, y), class_deviations(X, y, ddof=1)
        varying = np.isfinite(deviations[0])
        # More than features + 1 classes have, in general, no point equally far from them all.
        candidates = subsets(len(means), min(self.max_set_size or len(means), varying.sum() + 1))
        sets, centres = list(candidates[: len(means)]), list(means)
        meta_classes = candidates[len(means) :]
        points = _centres(meta_classes, means[:, varying], deviations[:, varying])
        for members, point in zip(meta_classes, points, strict=True):
            centre = means[0].copy()
            centre[varying] = point
            distances = np.linalg.norm((centre - means) / deviations, axis=1)
            own = distances[members]
            if np.ptp(own) <= 1e-6 * (1 + own.max()) and (distances[~members] > own.max()).all():
                sets.append(members)
                centres.append(centre)
        self.centers_ = np.array(centres)
        self.deviations_ = np.array([deviations[members].mean(axis=0) for members in sets])
        self.focal_sets_ = with_ignorance(np.array(sets))

    def _masses(self, X: np.ndarray) -> np.ndarray:
        scores = np.full((len(self.focal_sets_), len(X)), float(self.outlier_distance))
        for row, (centre, deviation) in enumerate(zip(self.centers_, self.deviations_, strict=True)):
            scaled = (X - centre) / deviation
            scores[row] = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
        for row in range(len(self.classes_), len(self.centers_)):
            own = scores[np.flatnonzero(self.focal_sets_[row])]
            nearest = own.min(axis=0)
            # e(A) = eta |A|^alpha (max d_t / min d_t) d_A, infinite if the minimum is 0
            score = self.eta * len(own) ** self.alpha * own.max(axis=0) * scores[row]
            scores[row] = np.divide(score, nearest, out=np.full(len(X), np.inf), where=nearest > 0)
        return normalise_logs(-scores.T)
