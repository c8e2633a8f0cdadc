"""Fusing the nodes of each asset, by MICER or by another rule."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evinet import belief
from evinet.diagnosis.deciding import answer_sets
from evinet.diagnosis.nodes import Nodes
from evinet.diagnosis.trust import MOST_RELIABLE
from evinet.model.model import Model
from evinet.model.views import Floats

# The rules whose result is a normalised mass function that can name a single class.
RULES = (
    "micer",
    "er",
    "dempster",
    "cbf",
    "yager",
    "dubois_prade",
    "pcr6",
    "murphy",
    "deng",
    "wang",
    "jing_tang",
)

NOVEL = 0.5  # the novelty above which a sample is unlike any training case


@dataclass(frozen=True)
class Fused:
    """What the nodes say together. A class outside their frame has nothing."""

    belief: Floats  # (rows, classes), like the next three
    probability: Floats
    plausibility: Floats
    answer: NDArray[np.bool_]
    threshold: Floats  # the probability that puts a class in the answer
    unfamiliar: NDArray[np.bool_]  # the threshold was not fitted on rows like this
    conflict: Floats
    novelty: Floats


def fuse(model: Model, nodes: Nodes, weight: Floats, rule: str) -> Fused:
    """Fuse each row's nodes by `rule`. Weights are taken relative to the node that can tell most."""
    lead = np.arange(len(weight)), (weight * (nodes.credit + 1e-6) * nodes.present).argmax(axis=1)
    weight = np.minimum(weight / weight[lead][:, None], 1)
    credit = np.maximum(nodes.credit, 1e-3 * nodes.present)
    shares = np.zeros((3, len(weight), len(model.classes)))
    if len(nodes.frame) > 1:
        shares[..., nodes.frame] = _combine(model, rule, nodes.probability, nodes.masks, credit, weight)
    else:
        shares[..., nodes.frame] = 1
    fused_belief, probability, plausibility = shares

    novelty = (nodes.novelty * nodes.credit).sum(axis=1) / np.maximum(nodes.credit.sum(axis=1), 1e-9)
    pieced = nodes.masks[lead] != np.bitwise_or.reduce(nodes.masks, axis=1)  # no one node measured it all
    threshold, unfamiliar = model.calibration.threshold[nodes.pattern[lead]], pieced | (novelty > NOVEL)
    return Fused(
        belief=fused_belief,
        probability=probability,
        plausibility=np.minimum(plausibility, 1),
        answer=answer_sets(probability, threshold, unfamiliar),
        threshold=threshold,
        unfamiliar=unfamiliar,
        conflict=_conflict(nodes, probability[:, nodes.frame]),
        novelty=novelty,
    )


def _conflict(nodes: Nodes, probability: Floats) -> Floats:
    """Between the result and its most contrary node: 1 - the largest product of their contours, each scaled
    to peak at 1. Unlike Dempster's K, it is 0 between sources that agree, however unsure they are."""
    own = nodes.evidence.plausibility[:, nodes.frame] + 1e-300
    contours = np.ones(nodes.probability.shape)
    contours[nodes.present] = own / own.max(axis=1, keepdims=True)
    result = probability / probability.max(axis=1, keepdims=True)
    return 1 - (contours * result[:, None]).max(axis=2).min(axis=1)


def _dependence(model: Model, masks: NDArray[np.int64]) -> Floats:
    """Of each node on the one before: the mean, over its features, of the largest MIC with one of those."""
    pairs, which = np.unique(masks[:, :-1] << 16 | masks[:, 1:], return_inverse=True)
    bits = np.arange(len(model.features))
    before, own = (pairs[:, None] >> 16 + bits) & 1, (pairs[:, None] >> bits) & 1
    nearest = (model.profile.dependence * before[:, None, :]).max(axis=2)
    return ((nearest * own).sum(axis=1) / np.maximum(own.sum(axis=1), 1))[which].reshape(masks[:, 1:].shape)


def _by_sets(rule: str, singles: Floats, ignorance: Floats, present: NDArray[np.bool_]) -> tuple[Floats, ...]:
    """Rules that need whole mass functions. The nodes that are present come first in each row."""
    results = np.zeros((3, len(singles), singles.shape[2]))
    own = belief.singletons(singles.shape[2])
    counts = np.maximum(present.sum(axis=1), 1)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, -(-len(alike) // 1024)):
            masses = belief.from_classes(singles[rows, :count], ignorance[rows, :count])
            fused = belief.combine(masses, rule=rule) if count > 1 else masses[:, 0]
            results[:, rows] = fused[:, own], belief.pignistic(fused), belief.contour(fused)
    return tuple(results)


def _combine(
    model: Model, rule: str, probability: Floats, masks: NDArray[np.int64], credit: Floats, weight: Floats
) -> tuple[Floats, ...]:
    """Belief, probability and plausibility, from each node's probabilities (assets, nodes, classes).

    What a node's probabilities give to every class alike is its ignorance, a mass on the whole frame.
    """
    classes = probability.shape[2]
    even = probability.min(axis=2)
    singles, ignorance = probability - even[..., None], even * classes
    if probability.shape[1] == 1:
        singles, ignorance = singles[:, 0], ignorance[:, 0]
    else:
        # Nodes with more features come first, and nodes with equal features side by side.
        order = np.argsort(-(np.bitwise_count(masks).astype(np.int64) << 16 | masks), axis=1, kind="stable")
        at = np.arange(len(order))[:, None], order
        singles, ignorance, masks, credit, weight = (
            singles[at],
            ignorance[at],
            masks[at],
            credit[at],
            weight[at],
        )
        if rule not in ("micer", "er"):
            # A trace of doubt rules out total conflict. A lone node stands as it is, under every rule.
            kept = np.where(masks[:, 1:2] > 0, credit * (1 - 1e-6), 1.0)
            return _by_sets(rule, singles * kept[..., None], ignorance * kept + 1 - kept, masks > 0)
        reliability = MOST_RELIABLE * credit
        weight = reliability * weight
        weight[:, 0] += 1e-12  # an asset with no evidence comes out ignorant
        dependence = _dependence(model, masks) if rule == "micer" else 0.0
        singles, ignorance = belief.er_classes(singles, ignorance, weight, reliability, dependence)
    return singles, singles + ignorance[:, None] / classes, singles + ignorance[:, None]
