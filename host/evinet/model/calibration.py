"""From a node's plausibilities to probabilities that can be taken at their word."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evinet.learn.optimising import minimise
from evinet.learn.partition import normalise_logs
from evinet.model.prototypes import set_log_loss
from evinet.model.views import Floats
from evinode.kernel_math import MAX_SETS

COVERAGE = 0.9  # the share of answers that hold the true class
MOST_FEATURES_BY_SUBSET = 5
_LEAST_PLAUSIBILITY = 1e-5  # the node's integers resolve nothing smaller
_MIXING_PENALTY = 0.01
_CAUTION = 0.9  # on the log odds of a type: a fleet's faults are never quite like the training cases


def pattern_count(features: int) -> int:
    return 2**features if features <= MOST_FEATURES_BY_SUBSET else features + 1


def patterns(masks: NDArray[np.int64], features: int) -> NDArray[np.int64]:
    """The calibration for each mask of measured features: its own or, with many features, its count's."""
    return masks if features <= MOST_FEATURES_BY_SUBSET else np.bitwise_count(masks).astype(np.int64)


def uncut_plausibility(plausibility: Floats, frame_mass: Floats) -> Floats:
    """An estimate of the plausibilities (rows, classes) before the smaller sets were moved to the frame.

    Version 1 models were calibrated on those. An unlikely class was in a little under half of the sets moved.
    """
    if 2 ** plausibility.shape[1] <= MAX_SETS:
        return plausibility
    return plausibility - 0.6 * frame_mass[:, None] * (1 - plausibility)


def regressors(plausibility: Floats, zones: Floats) -> Floats:
    """What the calibration weighs, for each row: the centred log plausibilities, the zones' shares, and 1."""
    logs = np.log(np.maximum(plausibility, _LEAST_PLAUSIBILITY))
    return np.hstack([logs - logs.mean(axis=1, keepdims=True), zones, np.ones((len(logs), 1))])


@dataclass(frozen=True)
class Calibration:
    """For each pattern of measured features, P(class) = softmax(regressors @ weights)."""

    weights: Floats  # (patterns, regressors, classes of the frame)
    threshold: Floats  # (patterns,): an answer holds the classes whose probability reaches this
    information: Floats  # (patterns,): the share of the doubt about the class that the pattern removes
    methods: tuple[str, ...] = ()  # the classical methods whose zones are among the regressors

    def probability(self, pattern: NDArray[np.int64], inputs: Floats) -> Floats:
        logits = np.empty((len(inputs), self.weights.shape[2]))
        for one in np.unique(pattern):
            rows = pattern == one
            logits[rows] = inputs[rows] @ self.weights[one]
        return normalise_logs(logits)


def _weights_of_masses(inputs: Floats, labels: NDArray[np.bool_], row_weights: Floats) -> Floats:
    """The weights of least log loss, for regressors without zones.

    In the main they are one power on all plausibilities, and a bias for each class. What one class's
    plausibility says about another class is held near zero.
    """
    (rows, count), classes = inputs.shape, labels.shape[1]
    truth, diagonal = np.ascontiguousarray(labels.T), np.eye(count, classes)
    slight = 0.1 / rows  # enough to keep the power and the biases finite when the classes separate perfectly
    mixing = _MIXING_PENALTY * max(1, 1000 / rows)
    penalty = np.array([slight] + [mixing] * classes**2 + [slight] * classes)

    def weights(x: Floats) -> Floats:
        return x[0] * diagonal + x[1:].reshape(count, classes)

    def objective(x: Floats) -> tuple[float, Floats]:
        loss, slope = set_log_loss(weights(x).T @ inputs.T, truth, row_weights)
        gradient = (slope @ inputs).T
        return loss + float(penalty @ x**2), np.append(np.trace(gradient), gradient) + 2 * penalty * x

    start = np.append(1.0, np.zeros(count * classes))
    return weights(minimise(objective, start, options={"ftol": 1e-7}))


def fit_weights(inputs: Floats, votes: Floats, labels: NDArray[np.bool_], row_weights: Floats) -> Floats:
    """Weights (regressors, classes): fitted for the masses alone, with the zones' fixed `votes` added.

    The masses and the zones rest on the same gases, so their sum is too sure. One factor tones it down.
    """
    from scipy.optimize import minimize_scalar

    classes = labels.shape[1]
    fitted = _weights_of_masses(inputs[:, [*range(classes), -1]], labels, row_weights)
    weights = np.vstack([fitted[:-1], votes, fitted[-1:]])
    logits = (inputs @ weights).T

    def loss(factor: float) -> float:
        return set_log_loss(factor * logits, labels.T, row_weights)[0]

    return weights * _CAUTION * minimize_scalar(loss, bounds=(0.1, 1)).x if len(votes) else weights


def answer_threshold(
    probability: Floats, labels: NDArray[np.bool_], groups: list[NDArray[np.bool_]], coverage: float
) -> float:
    """The highest threshold at which answers hold the truth in the share `coverage` of each group of rows."""
    truth = (probability * labels).max(axis=1)
    truth[truth == probability.max(axis=1)] = 0.5  # the likeliest class is in every answer
    return float(min(np.quantile(truth[rows], 1 - coverage, method="lower") for rows in groups))


def risk_limit(risk_of_faults: Floats, miss_rate: float) -> float:
    """The risk, from 0.05 to 0.5, below which `miss_rate` of faults lie.

    Few rows lie that far out, so the neighbouring quantiles are averaged in.
    """
    return float(
        np.clip(np.quantile(risk_of_faults, miss_rate * np.linspace(0.5, 1.5, 21)).mean(), 0.05, 0.5)
    )
