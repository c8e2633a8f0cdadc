"""From probabilities to a diagnosis, an answer, and the measurement that would settle it."""

import numpy as np
from numpy.typing import NDArray

from evinet.model.calibration import COVERAGE
from evinet.model.model import Model
from evinet.model.views import Floats

_NOVELTY_DISCOUNT = 0.5
_BEYOND_HEALTHY_DISCOUNT = 0.6  # more than any limit on the risk, and far from certainty


def tempered(
    model: Model, values: Floats, probability: Floats, novelty: Floats, frame: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """One source's probabilities over the classes in `frame`, and its novelty, made safe where the training
    cases have little to say.

    A novel sample loses part of its certainty. If the frame has the healthy class, a sample that looks
    healthy but lies outside the range of healthy cases is novel too, and gives part of that probability to
    the faults.
    """
    classes, doubt = len(frame), _NOVELTY_DISCOUNT * novelty[:, None]
    probability = probability[:, frame] + 1e-300
    probability = (1 - doubt) * probability / probability.sum(axis=1, keepdims=True) + doubt / classes
    if model.normal and classes == len(model.classes):
        normal, levels = model.classes.index(model.normal), model.scales.levels(values)
        (low, high), spread = model.profile.normal_range, model.profile.spread
        beyond = np.fmax.reduce(np.maximum(levels - high, low - levels) / spread, axis=1, initial=0)
        suspect = np.minimum(2 * beyond, 1) * probability[:, normal]
        moved = _BEYOND_HEALTHY_DISCOUNT * suspect[:, None] / (classes - 1)
        probability += moved * (1 - classes * (np.arange(classes) == normal))
        novelty = np.maximum(novelty, suspect)
    return probability, novelty


def with_risk(given_a_fault: Floats, risk: Floats, normal: int) -> Floats:
    """Share each row's risk among the faults (rows, classes), and give the rest to the healthy class."""
    shares = given_a_fault * risk[:, None]
    shares[:, normal] = 1 - risk
    return shares


def best_class(model: Model, probability: Floats, *, faults_only: bool = False) -> NDArray[np.intp]:
    """For probabilities (..., classes): the healthy class at a low risk, or else the likeliest fault."""
    fault = (probability * [name != model.normal for name in model.classes]).argmax(axis=-1)
    if faults_only or not model.normal:
        return fault
    normal = model.classes.index(model.normal)
    return np.where(1 - probability[..., normal] < model.risk_limit, normal, fault)


def answer_sets(probability: Floats, threshold: Floats, unfamiliar: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The classes that reach the threshold. It was fitted on single, familiar samples, so for others the
    answer also takes the likeliest classes until their probabilities reach the coverage."""
    answer = probability >= np.minimum(threshold, probability.max(axis=1))[:, None]
    if unfamiliar.any():
        strange = probability[unfamiliar]
        ahead = ((strange[:, None, :] > strange[:, :, None]) * strange[:, None, :]).sum(axis=2)
        answer[unfamiliar] |= ahead < COVERAGE
    return answer


def settling_feature(
    model: Model, missing: NDArray[np.bool_], probability: Floats, diagnosis: NDArray[np.intp]
) -> NDArray[np.intp]:
    """The missing feature that best parts the diagnosis from the other classes, given those measured."""
    profile = model.profile
    position = profile.class_means / profile.spread
    parting = np.einsum("nc,ncf->nf", probability, (position - position[diagnosis, None]) ** 2)
    known = (profile.dependence * ~missing[:, None, :]).max(axis=2)
    return np.where(missing, parting * (1 - known), -1).argmax(axis=1)
