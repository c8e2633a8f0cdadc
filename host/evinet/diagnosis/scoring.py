"""Scoring diagnoses against labels. A label that is a set accepts any of its members.

Every measure is a share from 0 to 1 unless it says otherwise, and None where it does not apply.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.assets import ACT, INVESTIGATE, NORMAL, UNKNOWN, WATCH
from evinet.model.cases import Cases
from evinet.model.views import Floats

_BINS = 10
_FAMILIES = {"D1": "D", "D2": "D", "T1": "T", "T2": "T", "T3": "T"}  # any other class is a family of its own


@dataclass(frozen=True)
class Predictions:
    """What a method said of each row. Most methods give only some of this."""

    diagnosis: NDArray[np.intp]  # -1 where it names no single class
    answer: NDArray[np.bool_] | None = None
    probability: Floats | None = None
    fault: NDArray[np.intp] | None = None  # the likeliest fault, even where the diagnosis is healthy
    type_probability: Floats | None = None  # given that there is a fault
    condition: NDArray[np.intp] | None = None

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Predictions":
        return Predictions(**{name: array[rows] for name, array in vars(self).items() if array is not None})

    def right(self, cases: Cases) -> NDArray[np.bool_]:
        return _is_among(self.diagnosis, cases.labels)

    def of_types(self, cases: Cases) -> tuple["Predictions", Cases]:
        """The fault rows that are labelled with one type or two, with the likeliest fault as diagnosis."""
        typed = cases.faulty & (cases.labels.sum(axis=1) <= 2)
        fault = self.diagnosis if self.fault is None else self.fault
        is_fault = np.array([name != cases.normal for name in cases.classes])
        answer = None if self.answer is None else self.answer & is_fault
        return Predictions(fault, answer, self.type_probability)[typed], cases[typed]


@dataclass(frozen=True)
class Score:
    """The diagnosis as a whole: healthy or not, and which fault."""

    rows: int
    right: float | None
    missed: float | None  # of the faulty rows, those called healthy
    false_alarms: float | None  # of the healthy rows, those not called healthy
    coverage: float | None  # the answer holds the truth
    answer_size: float | None  # in classes
    calibration_error: float | None


@dataclass(frozen=True)
class TypeScore:
    """Which fault, on the rows that have one."""

    rows: int
    exact: float | None  # the likeliest fault is in the label
    family: float | None  # or is of the label's family: PD, D or T
    coverage: float | None
    answer_size: float | None  # in types
    calibration_error: float | None


@dataclass(frozen=True)
class ConditionScore:
    """How urgent. Rows with no condition are left out."""

    healthy_rows: int
    healthy_watch: float | None  # or worse
    healthy_investigate: float | None  # or worse
    healthy_act: float | None
    faulty_rows: int
    faulty_normal: float | None
    faulty_under_investigate: float | None


class CalibrationBins(NamedTuple):
    """Those of ten equal bins of the diagnosis's probability that have rows."""

    rows: NDArray[np.number]
    stated: NDArray[np.number]  # their mean probability
    right: NDArray[np.number]  # the share of them that is right


def _mean(values: NDArray[np.generic]) -> float | None:
    return float(np.mean(values.astype(float))) if len(values) else None


def _is_among(named: NDArray[np.intp], accepted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return accepted[np.arange(len(named)), named] & (named >= 0)


def calibration_bins(predictions: Predictions, cases: Cases) -> CalibrationBins:
    assert predictions.probability is not None
    named = predictions.diagnosis >= 0
    stated = predictions.probability[named, predictions.diagnosis[named]]
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(int)
    rows, total, right = (np.bincount(bins, each) for each in (None, stated, predictions.right(cases)[named]))
    used = rows > 0
    return CalibrationBins(rows[used], total[used] / rows[used], right[used] / rows[used])


def score(predictions: Predictions, cases: Cases) -> Score:
    missed = false_alarms = coverage = size = error = None
    if cases.normal:
        called_healthy = predictions.diagnosis == cases.classes.index(cases.normal)
        missed, false_alarms = _mean(called_healthy[cases.faulty]), _mean(~called_healthy[~cases.faulty])
    if predictions.answer is not None:
        coverage = _mean(np.any(predictions.answer & cases.labels, axis=1))
        size = _mean(predictions.answer.sum(axis=1))
    if predictions.probability is not None and (predictions.diagnosis >= 0).any():
        bins = calibration_bins(predictions, cases)
        error = float(np.average(np.abs(bins.stated - bins.right), weights=bins.rows))
    return Score(len(cases), _mean(predictions.right(cases)), missed, false_alarms, coverage, size, error)


def type_score(predictions: Predictions, cases: Cases) -> TypeScore:
    predictions, cases = predictions.of_types(cases)
    families = np.array([_FAMILIES.get(name, name) for name in cases.classes])
    family = _mean(_is_among(predictions.diagnosis, cases.labels @ (families[:, None] == families)))
    found = score(predictions, cases)
    return TypeScore(
        found.rows, found.right, family, found.coverage, found.answer_size, found.calibration_error
    )


def condition_score(predictions: Predictions, cases: Cases) -> ConditionScore:
    condition = np.full(len(cases), UNKNOWN) if predictions.condition is None else predictions.condition
    known = condition != UNKNOWN
    healthy, faulty = condition[known & ~cases.faulty], condition[known & cases.faulty]
    return ConditionScore(
        healthy_rows=len(healthy),
        healthy_watch=_mean(healthy >= WATCH),
        healthy_investigate=_mean(healthy >= INVESTIGATE),
        healthy_act=_mean(healthy == ACT),
        faulty_rows=len(faulty),
        faulty_normal=_mean(faulty == NORMAL),
        faulty_under_investigate=_mean(faulty < INVESTIGATE),
    )


def confusion(predictions: Predictions, cases: Cases) -> dict[str, list[int]]:
    """For each label, sets included, how many of its rows got each class, and then how many got none."""
    # Sorting the complements puts the labels in the order of the classes.
    complements, which = np.unique(~cases.labels, axis=0, return_inverse=True)
    counts = np.zeros((len(complements), len(cases.classes) + 1), int)
    np.add.at(counts, (which.ravel(), predictions.diagnosis), 1)
    order = np.argsort(-complements.sum(axis=1), kind="stable")
    return {"|".join(np.array(cases.classes)[~complements[row]]): counts[row].tolist() for row in order}
