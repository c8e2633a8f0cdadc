"""Cross-validation of the whole fit, beside the classical methods and the paper's method as printed."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from evinet.assets import INVESTIGATE, NORMAL, UNKNOWN
from evinet.channels import channel
from evinet.diagnosis.diagnosing import diagnose
from evinet.diagnosis.scoring import Predictions
from evinet.gas import GASES, METHOD_TITLES, NORMAL_LIMITS_PPM, ZONE_CLASSES, is_transformer, zone_names
from evinet.gas.limits import pick
from evinet.model import Cases, Model, Recipe, train
from evinet.model.views import Floats
from evinet.progress import counted

OURS = "evinet"
PAPER = "Mahalanobis masses as printed"
LIMITS = "Any gas above its limit"
_CLASSICAL = ("duval_triangle_1", "duval_pentagon_1", "iec_60599", "rogers")

Fits = list[tuple[NDArray[np.bool_], Model]]


def fit_folds(cases: Cases, folds: Iterable[NDArray[np.bool_]], recipe: Recipe) -> Fits:
    """For each mask of held-out rows, a model that was tuned and calibrated without them."""
    return [(held, train(cases[~held], recipe)) for held in counted(list(folds), "Fitting")]


def held_out_predictions(
    fits: Fits, values: Floats, rule: str = "micer", trusting: bool = False
) -> Predictions:
    """Diagnose each row of `values`, which may have several nodes, with the model that did not see it.

    A row that no fold holds out gets no diagnosis.
    """
    nothing = diagnose(fits[0][1], np.full(values.shape, np.nan))
    predictions = {field.name: getattr(nothing, field.name).copy() for field in fields(Predictions)}
    for held, model in fits:
        found = diagnose(model, values[held], rule=rule, trusting=trusting)
        for name, array in predictions.items():
            array[held] = getattr(found, name)
    return Predictions(**predictions)


def _in_whole_ppm(cases: Cases) -> Floats:
    """Published faults come with decimals and routine samples without, which must not help a method."""
    return np.where([channel(name).is_gas for name in cases.features], np.rint(cases.values), cases.values)


def our_predictions(fits: Fits, cases: Cases) -> Predictions:
    """evinet's predictions on the held-out rows. The condition is judged on gases in whole ppm."""
    condition = held_out_predictions(fits, _in_whole_ppm(cases)).condition
    return replace(held_out_predictions(fits, cases.values), condition=condition)


def _paper_predictions(cases: Cases, folds: Iterable[NDArray[np.bool_]]) -> Predictions:
    """The paper reads gases as percentages. It cannot use gaps, or labels that are sets."""
    from evinet.learn import MahalanobisClassifier

    points = cases.values
    if set(cases.features) <= set(GASES):
        points = points / points.sum(axis=1, keepdims=True) * 100
    complete, certain = np.isfinite(points).all(axis=1), cases.labels.sum(axis=1) == 1

    def predicted(learnt: NDArray[np.bool_], asked: NDArray[np.bool_]) -> NDArray[np.intp] | int:
        try:
            classifier = MahalanobisClassifier().fit(points[learnt], cases.labels[learnt].argmax(axis=1))
            return np.asarray(classifier.predict(points[asked]))
        except ValueError:  # too few complete rows for a covariance: the method has no answer in this fold
            return -1

    diagnosis, fault = np.full((2, len(cases)), -1)
    for held in folds:
        known, asked = ~held & complete & certain, held & complete
        diagnosis[asked], fault[asked] = predicted(known, asked), predicted(known & cases.faulty, asked)
    return Predictions(diagnosis, fault=fault)


def _classical_predictions(cases: Cases) -> Iterator[tuple[str, Predictions]]:
    """Each method as it is used in practice: healthy while no gas is above its limit."""
    gases, rounded = (pick(cases.features, values, GASES) for values in (cases.values, _in_whole_ppm(cases)))
    index = {name: c for c, name in enumerate(cases.classes)}
    healthy = index.get(cases.normal or "", -1)
    above = (gases > NORMAL_LIMITS_PPM).any(axis=1)
    for method in _CLASSICAL:
        named = [set(ZONE_CLASSES.get(zone, ())) - {"Normal"} for zone in zone_names(method, gases)]
        fault = np.array([index.get(types.pop(), -1) if len(types) == 1 else -1 for types in named])
        yield METHOD_TITLES[method], Predictions(np.where(above, fault, healthy), fault=fault)
    condition = np.where((rounded > NORMAL_LIMITS_PPM).any(axis=1), INVESTIGATE, NORMAL)
    condition[~(rounded > 0).any(axis=1)] = UNKNOWN
    yield LIMITS, Predictions(np.where(above, -1, healthy), condition=condition)


def compare_methods(cases: Cases, fits: Fits) -> dict[str, Predictions]:
    """Every method's predictions on the held-out rows."""
    predictions = {
        OURS: our_predictions(fits, cases),
        PAPER: _paper_predictions(cases, (held for held, _ in fits)),
    }
    return predictions | (dict(_classical_predictions(cases)) if is_transformer(cases.features) else {})
