"""Cross-validating every classifier on one labelled table."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from evinet import learn
from evinet.errors import EvinetError
from evinet.learn.folds import assign_folds
from evinet.learn.scoring import Rates, set_rates
from evinet.progress import counted

MAX_CLASSES = 100
_ALL_SETS_UP_TO = 5  # classes; with more, meta-classes are pairs


class Outcome(NamedTuple):
    """How one classifier did on held-out rows.

    Attributes
    ----------
    right : the share of rows whose one best class is true
    rates : those of its set-valued decisions
    fills_gaps : whether gaps had to be filled with the training mean for it
    refusal : why it could not run, in which case `right` and `rates` are None
    """

    method: str
    right: float | None
    rates: Rates | None
    fills_gaps: bool
    refusal: str | None = None


def _classifiers(n_classes: int) -> dict[str, Any]:
    size = None if n_classes <= _ALL_SETS_UP_TO else 2
    return {
        "Mahalanobis masses": learn.MahalanobisClassifier(max_set_size=size),
        "Correlation belief": learn.CorrelationBeliefClassifier(),
        "MICER": learn.MICERClassifier(),
        "ER": learn.MICERClassifier("er"),
        "MLER": learn.MICERClassifier("mler"),
        "MAKER": learn.MICERClassifier("maker"),
        "EK-NN": learn.EKNN(),
        "BCKN": learn.BCKN(max_set_size=size),
        "CCR": learn.CCR(max_set_size=size),
        "PCC": learn.PCC(max_set_size=size),
        "Plain k-NN": KNeighborsClassifier(),
    }


def compare_classifiers(
    values: np.ndarray,
    labels: Sequence[Sequence[str]],
    *,
    folds: int = 5,
    missing: float = 0.0,
    seed: int = 0,
) -> Iterator[Outcome]:
    """Cross-validate each classifier with its defaults, on features standardised within each training fold.

    `values` is (rows, features) with NaN for gaps. Each row has one or more `labels`: a row with several is
    not trained on, and any of them is right. `missing` hides that share of the held-out values as well.
    """
    classes = sorted({name for names in labels for name in names})
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise EvinetError(f"comparing needs 2 to {MAX_CLASSES} classes, and the labels name {len(classes)}")
    truth = np.array([[name in names for name in classes] for names in labels])
    y, single = truth.argmax(axis=1), truth.sum(axis=1) == 1
    canonical = values[:, np.argsort(np.nansum(values, axis=0))]  # the columns' order does not move the folds
    fold_of = assign_folds(canonical, [np.where(single, y, -1)], folds, seed)
    hidden = np.where(np.random.default_rng([seed, 1]).random(values.shape) < missing, np.nan, values)
    splits = []
    for fold in range(folds):
        train, test = single & (fold_of != fold), fold_of == fold
        if train.sum() < 5 or len(set(y[train])) < 2 or not test.any():
            raise EvinetError(f"{len(values)} labelled rows are too few, or too alike, for {folds} folds")
        measured = ~np.isnan(values[train]).all(axis=0)
        scaler = StandardScaler().fit(values[train][:, measured])
        scaled = [scaler.transform(rows[:, measured]) for rows in (values[train], hidden[test])]
        splits.append((scaled[0], y[train], scaled[1], np.flatnonzero(test)))
    for method, model in counted(_classifiers(len(classes)).items(), "Comparing"):
        fills_gaps = bool(np.isnan(hidden).any()) and not get_tags(model).input_tags.allow_nan
        try:
            best, sets = _held_out_decisions(model, splits, truth.shape, fills_gaps)
        except EvinetError as error:
            yield Outcome(method, None, None, fills_gaps, str(error))
        else:
            yield Outcome(
                method, float(truth[np.arange(len(y)), best].mean()), set_rates(sets, truth), fills_gaps
            )


def _held_out_decisions(
    model: Any, splits: Sequence[tuple[np.ndarray, ...]], shape: tuple[int, ...], fill: bool
) -> tuple[np.ndarray, np.ndarray]:
    best, sets = np.zeros(shape[0], dtype=int), np.zeros(shape, dtype=bool)
    for training, y, queries, rows in splits:
        if fill:
            training, queries = map(SimpleImputer().fit(training).transform, (training, queries))
        best[rows] = model.fit(training, y).predict(queries)
        if hasattr(model, "predict_set"):
            sets[np.ix_(rows, model.classes_)] = model.predict_set(queries)
        else:
            sets[rows, best[rows]] = True
    return best, sets
