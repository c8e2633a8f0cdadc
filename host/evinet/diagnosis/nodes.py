"""The first two steps of a diagnosis: what each node says alone, and how much each one counts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.diagnosis.deciding import tempered
from evinet.diagnosis.trust import TRUSTED, Trust, judge_trust
from evinet.model.calibration import patterns
from evinet.model.evidence import Evidence, measured_masks
from evinet.model.model import Model
from evinet.model.views import Floats

SET_ASIDE = 0.05  # what is left of the weight of a node whose evidence another replaces


@dataclass(frozen=True)
class Nodes:
    """Arrays over (rows, nodes), unless a comment says otherwise."""

    masks: NDArray[np.int64]  # a bit for each feature that the node measured
    present: NDArray[np.bool_]
    evidence: Evidence  # flat: of the nodes that are present, row by row
    frame: NDArray[np.intp]  # the classes that the nodes' evidence decides between
    probability: Floats  # (rows, nodes, frame)
    novelty: Floats
    pattern: NDArray[np.int64]  # which calibration fits the features that it measured
    credit: Floats  # 1 for a healthy node that nobody outvotes, 0 for an absent one
    weight: Floats  # how much its features can tell
    trust: Trust | None  # None for lone nodes, or if all are believed alike

    @property
    def trusted(self) -> NDArray[np.bool_]:
        return self.credit >= TRUSTED


def hear_nodes(
    model: Model,
    readings: Floats,
    evidence: Evidence | None,
    frame: NDArray[np.intp],
    health: ArrayLike | None,
    trusting: bool,
) -> Nodes:
    """For `readings` (rows, nodes, features)."""
    masks = measured_masks(readings)
    present = masks > 0
    heard = readings[present]
    own = model.evidence(heard) if evidence is None else evidence[present.reshape(evidence.novelty.shape)]
    calibrated = model.probability(heard, own)
    probability, novelty = np.full((*present.shape, len(frame)), 1 / len(frame)), np.zeros(present.shape)
    probability[present], novelty[present] = tempered(model, heard, calibrated, own.novelty, frame)

    credit = present * (
        1.0 if health is None or trusting else np.clip(np.reshape(health, present.shape), 0, 1)
    )
    pattern = patterns(masks, len(model.features))
    weight = model.calibration.information[pattern]
    trust = judge_trust(model, readings, credit) if present.shape[1] > 1 and not trusting else None
    if trust:
        credit, weight = trust.credit, np.where(trust.superseded, weight * SET_ASIDE, weight)
    return Nodes(masks, present, own, frame, probability, novelty, pattern, credit, weight, trust)


def consensus(values: Floats, *preferences: NDArray[np.bool_]) -> Floats:
    """Each channel's median over the nodes that measured it, narrowed to each preferred group that has
    one."""
    if values.shape[1] == 1:
        return values[:, 0]
    used = np.isfinite(values)
    for group in preferences:
        chosen = used & group[..., None]
        used = np.where(chosen.any(axis=1, keepdims=True), chosen, used)
    in_order, count = np.sort(np.where(used, values, np.nan), axis=1), used.sum(axis=1, keepdims=True)
    middle = np.take_along_axis(in_order, np.hstack([(count - 1) // 2, count // 2]), axis=1)
    return 0.5 * (middle[:, 0] + middle[:, 1])
