"""The one way from readings to diagnoses, for the aggregator, the commands and the simulator alike."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.diagnosis.deciding import answer_sets, best_class, settling_feature, tempered
from evinet.diagnosis.fusion import RULES, fuse_nodes
from evinet.diagnosis.results import NOVEL, Diagnoses
from evinet.diagnosis.trust import MOST_RELIABLE, TRUSTED, assess, count_votes
from evinet.errors import EvinetError
from evinet.model.calibration import patterns
from evinet.model.evidence import Evidence, measured_masks
from evinet.model.model import Model
from evinet.model.views import Floats

MAX_NODES = 64


def _consensus(values: Floats, *preferences: NDArray[np.bool_]) -> Floats:
    """Each feature's mean over the nodes that measured it, narrowed to each preferred group that has one."""
    if values.shape[1] == 1:
        return values[:, 0]
    used = np.isfinite(values)
    for group in preferences:
        chosen = used & group[..., None]
        used = np.where(chosen.any(axis=1, keepdims=True), chosen, used)
    with np.errstate(invalid="ignore"):
        return np.where(used, values, 0).sum(axis=1) / used.sum(axis=1)


def float32_digits(values: Floats) -> Floats:
    """Seven significant digits, so that 0.1 comes off the wire as 0.1."""
    scale = 10.0 ** np.clip(6 - np.floor(np.log10(np.abs(np.nan_to_num(values)) + 1e-30)), 0, 20)
    return np.rint(values * scale) / scale


def _conflict(own: Evidence, present: NDArray[np.bool_], probability: Floats) -> Floats:
    """Between the result and its most contrary node: 1 - the largest product of their contours, each scaled
    to peak at 1. Unlike Dempster's K, it is 0 between sources that agree, however unsure they are."""
    contours = np.ones((*present.shape, probability.shape[1]))
    contours[present] = own.plausibility / own.plausibility.max(axis=1, keepdims=True)
    result = probability / probability.max(axis=1, keepdims=True)
    return 1 - (contours * result[:, None]).max(axis=2).min(axis=1)


def diagnose(
    model: Model,
    values: ArrayLike,
    evidence: Evidence | None = None,
    *,
    health: ArrayLike | None = None,
    rule: str = "micer",
    trusting: bool = False,
) -> Diagnoses:
    """Diagnose a batch of samples or assets.

    `values` is (rows, features), or (rows, nodes, features) for assets with several nodes. NaN is not
    measured, and a node with nothing measured is absent. `evidence` holds the nodes' own masses, in the same
    layout, and is otherwise computed from the values. `health` (rows, nodes) is from 0 to 1. With `trusting`,
    every node is believed alike and the rule has the last word, as in the papers.
    """
    if rule not in RULES:
        raise EvinetError(f"the rule is one of {', '.join(RULES)}; got {rule!r}")
    readings = model.usable(values)
    if readings.ndim not in (2, 3) or (readings.ndim == 3 and not 0 < readings.shape[1] <= MAX_NODES):
        raise EvinetError(
            f"expected (rows, features) or (rows, 1 to {MAX_NODES} nodes, features); got {readings.shape}"
        )
    readings = readings if readings.ndim == 3 else readings[:, None]
    count, nodes, features = readings.shape
    classes, row = len(model.classes), np.arange(count)
    normal = model.classes.index(model.normal) if model.normal else None

    # Each node alone.
    masks = measured_masks(readings)
    present = masks > 0
    heard = readings[present]
    own = model.evidence(heard) if evidence is None else evidence[present.reshape(evidence.novelty.shape)]
    node_probability, novelty = np.full((count, nodes, classes), 1 / classes), np.zeros((count, nodes))
    calibrated = model.probability(heard, own)
    node_probability[present], novelty[present] = tempered(model, heard, calibrated, own.novelty)
    node_diagnosis = np.where(present, best_class(model, node_probability), -1)

    # The nodes together.
    standing = present * (
        1.0 if health is None or trusting else np.clip(np.reshape(health, present.shape), 0, 1)
    )
    trust = assess(model, readings, standing) if nodes > 1 and not trusting else None
    pattern = patterns(masks, features)
    weight = model.calibration.information[pattern]
    if trust:
        standing, weight = trust.standing, np.where(trust.superseded, weight / 20, weight)
    lead = row, (weight * (standing + 1e-6) * present).argmax(axis=1)
    weight = weight / weight[lead][:, None]
    belief, probability, plausibility = fuse_nodes(
        model, rule, node_probability, masks, np.maximum(standing, 1e-3 * present), np.minimum(weight, 1)
    )
    trusted = standing >= TRUSTED
    fused_novelty = (novelty * standing).sum(axis=1) / np.maximum(standing.sum(axis=1), 1e-9)
    diagnosis = best_class(model, probability)
    pieced = masks[lead] != np.bitwise_or.reduce(masks, axis=1)  # no one node measured it all
    answer = answer_sets(
        probability, model.calibration.threshold[pattern[lead]], pieced | (fused_novelty > NOVEL)
    )
    disputed = trust.disputed if trust else np.zeros(count, bool)
    outvoted, unknown = np.zeros(count, bool), ~present.any(axis=1)
    incomplete = ~np.any(np.isfinite(readings) & trusted[..., None], axis=1).all(axis=1)

    # A fault is never voted, averaged or assumed away.
    if normal is not None:
        likeliest_fault = best_class(model, probability, faults_only=True)
        if trust:
            votes = count_votes(trust, node_diagnosis, 1 - node_probability[..., normal], normal)
            disputed = disputed | votes.tied
            diagnosis = np.where(votes.fault_stands | disputed, likeliest_fault, diagnosis)
            overruled = votes.sees_fault & ((diagnosis == normal)[:, None] | ~trusted | disputed[:, None])
            answer[np.nonzero(overruled)[0], node_diagnosis[overruled]] = True
            outvoted = (diagnosis == normal) & votes.sure.any(axis=1)
        answer[row, likeliest_fault] |= (diagnosis == normal) & incomplete
        unknown |= (diagnosis == normal) & ~trusted.any(axis=1)
    answer[row, diagnosis] = True

    # The mean of two sides is what nobody measured, so a dispute shows the side that backs the diagnosis.
    backing = [disputed[:, None] & (node_diagnosis == diagnosis[:, None])] if disputed.any() else []
    consensus = _consensus(readings, trusted, *backing)
    settle = np.full(count, -1)
    unsettled = np.isnan(consensus).any(axis=1) & (answer.sum(axis=1) > 1) & ~unknown
    if unsettled.any():
        gaps = np.isnan(consensus[unsettled])
        settle[unsettled] = settling_feature(model, gaps, probability[unsettled], diagnosis[unsettled])

    conflict = _conflict(own, present, probability)
    diagnosis[unknown], answer[unknown] = -1, True
    belief[unknown], probability[unknown], plausibility[unknown] = 0, 1 / classes, 1
    return Diagnoses(
        classes=model.classes,
        features=model.features,
        diagnosis=diagnosis,
        answer=answer,
        probability=probability,
        belief=belief,
        plausibility=np.minimum(plausibility, 1),
        risk=np.where(unknown, np.nan, 1.0 if normal is None else 1 - probability[:, normal]),
        conflict=conflict,
        novelty=fused_novelty,
        readings=consensus if evidence is None and nodes == 1 else float32_digits(consensus),
        settle=settle,
        disputed=disputed,
        outvoted_fault=outvoted & ~unknown,
        reliability=MOST_RELIABLE * standing,
        distrusted=present & ~trusted,
        node_diagnosis=node_diagnosis,
        node_probability=node_probability,
    )
