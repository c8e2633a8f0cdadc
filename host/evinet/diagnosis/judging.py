"""How urgent each row is: by its gases for a transformer, and by the model's risk for other machines."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evinet.assets import ACT, INVESTIGATE, NORMAL, UNKNOWN, WATCH
from evinet.diagnosis.context import Inputs
from evinet.diagnosis.deciding import answer_sets, best_class
from evinet.diagnosis.fusion import Fused, fuse
from evinet.diagnosis.nodes import SET_ASIDE, Nodes, consensus
from evinet.diagnosis.trust import count_votes
from evinet.gas import FINDINGS, GASES
from evinet.gas.condition import Conditions, judge_gases, judge_levels, risk_of
from evinet.gas.history import Past
from evinet.gas.limits import RowLimits, pick
from evinet.gas.types import can_name_a_type, supported_types, types_by_triangle
from evinet.model.calibration import COVERAGE
from evinet.model.model import Model
from evinet.model.views import Floats

# For a machine that is no transformer: the risks above which it is to investigate, and to act on.
RISK_LIMITS = (0.5, 0.9)


@dataclass(frozen=True)
class Judgement:
    """Arrays over rows. Those over classes have all of the model's."""

    values: Floats  # (rows, channels): what the trusted nodes read
    condition: Conditions
    score: Floats  # orders the rows of one condition
    flat: NDArray[np.bool_]
    risk: Floats
    findings: NDArray[np.bool_]
    rising: NDArray[np.bool_]
    fused: Fused
    fault: NDArray[np.intp]  # the likeliest, or -1 if none can be named
    fault_is_seen: NDArray[np.bool_]  # the model's own features raised the condition, and not another channel
    disputed: NDArray[np.bool_]
    outvoted: NDArray[np.bool_]
    node_condition: Conditions  # (rows, nodes)
    node_diagnosis: NDArray[np.intp]


def _at_least(condition: Conditions, least: Conditions) -> Conditions:
    """A reason for concern raises even an unknown condition; the lack of one does not make it normal."""
    return np.where(least > NORMAL, np.maximum(condition, least), condition)


def judge_transformers(
    model: Model, inputs: Inputs, nodes: Nodes, limits: RowLimits, past: Past, rule: str
) -> Judgement:
    alone = judge_levels(inputs.channels, inputs.values.swapaxes(0, 1), limits)
    node_condition, node_level, trusted = alone.condition.T, alone.of_gases.T, nodes.trusted
    disputed = nodes.trust.disputed if nodes.trust else np.zeros(len(trusted), bool)

    # The middle of two sides is what nobody measured, so a dispute is judged by its worse side.
    groups, weight = [trusted], nodes.weight
    if disputed.any():
        worst = np.where(trusted, node_level, UNKNOWN).max(axis=1, keepdims=True)
        groups.append(~disputed[:, None] | (node_level == worst))
        weight = np.where(groups[-1], weight, weight * SET_ASIDE)
    values = consensus(inputs.values, *groups)
    found = judge_gases(inputs.channels, values, limits, past)

    outvoted = np.zeros(len(values), bool)
    if nodes.trust:
        # A trusted node is within its sensors' accuracy of the others, so it must see more to count.
        sees_fault = node_level >= np.where(trusted, ACT, INVESTIGATE)
        outvoted = sees_fault.any(axis=1) & (found.of_gases < INVESTIGATE)
    condition = _at_least(found.condition, WATCH * outvoted)
    condition[(condition == NORMAL) & ~trusted.any(axis=1)] = UNKNOWN

    fused, fault = _name_types(
        model, fuse(model, nodes, weight, rule), nodes, pick(inputs.channels, values, GASES), limits
    )
    node_gases = pick(inputs.channels, inputs.values, GASES)
    possible = supported_types(model.classes, node_gases)[..., nodes.frame]
    node_fault = np.where(
        can_name_a_type(node_gases), nodes.frame[(nodes.probability * possible).argmax(axis=2)], -1
    )
    node_fault = np.where(limits.is_mineral_main_tank[:, None], node_fault, fault[:, None])
    node_diagnosis = np.where(node_level > NORMAL, node_fault, -1)
    if len(model.classes) > len(nodes.frame):
        node_diagnosis[node_level == NORMAL] = model.classes.index(model.normal or "")
    return Judgement(
        values=values,
        condition=condition,
        score=found.score,
        flat=found.flat & ~outvoted,
        risk=risk_of(condition, found.score),
        findings=found.findings,
        rising=found.rising,
        fused=fused,
        fault=fault,
        fault_is_seen=found.of_gases > NORMAL,
        disputed=disputed,
        outvoted=outvoted,
        node_condition=node_condition,
        node_diagnosis=node_diagnosis,
    )


def _name_types(
    model: Model, fused: Fused, nodes: Nodes, gases: Floats, limits: RowLimits
) -> tuple[Fused, NDArray[np.intp]]:
    """Keep the types that the gases can support. Where the model does not apply, a triangle takes its
    place."""
    is_fault = np.zeros(len(model.classes), bool)
    is_fault[nodes.frame] = True
    possible = supported_types(model.classes, gases) & is_fault
    possible = np.where(possible.any(axis=1, keepdims=True), possible, is_fault)
    probability, belief, plausibility = fused.probability, fused.belief, fused.plausibility
    named, threshold = can_name_a_type(gases) & nodes.present.any(axis=1), fused.threshold
    if not (applies := limits.is_mineral_main_tank).all():
        by_triangle = types_by_triangle(model.classes, gases, limits)
        named &= applies | (by_triangle * possible).any(axis=1)
        probability = np.where(applies[:, None], probability, by_triangle)
        belief, plausibility = belief * applies[:, None], np.where(applies[:, None], plausibility, 1.0)
        threshold = np.where(applies, threshold, 1 - COVERAGE)

    # Without a type, each one that is possible is as likely as the next.
    probability = np.where(named[:, None], probability + 1e-12, 1.0) * possible
    kept = probability.sum(axis=1, keepdims=True)
    probability /= kept
    belief = np.minimum(belief * named[:, None] / kept, probability)
    plausibility = np.maximum(
        np.where(named[:, None], np.minimum(plausibility / kept, 1), 1.0) * possible, probability
    )
    answer = answer_sets(probability, threshold, fused.unfamiliar) & possible
    fused = replace(fused, probability=probability, belief=belief, plausibility=plausibility, answer=answer)
    if not applies.all():  # a zone that spans arcs and heat favours several types alike, and so names none
        named &= applies | ((probability == probability.max(axis=1, keepdims=True)).sum(axis=1) == 1)
    return fused, np.where(named, probability.argmax(axis=1), -1)


def judge_other_machines(
    model: Model, inputs: Inputs, nodes: Nodes, limits: RowLimits, rule: str
) -> Judgement:
    fused = fuse(model, nodes, nodes.weight, rule)
    count, trusted = len(fused.probability), nodes.trusted
    node_diagnosis = np.where(nodes.present, best_class(model, nodes.probability), -1)
    disputed = nodes.trust.disputed if nodes.trust else np.zeros(count, bool)
    outvoted, seen = np.zeros(count, bool), np.ones(count, bool)
    if model.normal is None:  # every class is a fault, and nothing says that one is more urgent
        risk, condition, node_condition = np.ones(count), np.full(count, WATCH), np.full(trusted.shape, WATCH)
    else:
        normal = model.classes.index(model.normal)
        risk, node_risk = 1 - fused.probability[:, normal], 1 - nodes.probability[..., normal]
        seen = best_class(model, fused.probability) != normal
        if nodes.trust:  # a fault is never voted or averaged away
            votes = count_votes(nodes.trust, node_diagnosis, node_risk, normal)
            disputed = disputed | votes.tied
            seen |= votes.fault_stands | disputed
            outvoted = ~seen & votes.sure.any(axis=1)
        condition = np.where(seen, WATCH + np.searchsorted(RISK_LIMITS, risk), WATCH * outvoted)
        node_condition = np.where(
            node_diagnosis == normal, NORMAL, WATCH + np.searchsorted(RISK_LIMITS, node_risk)
        )
        condition[(condition == NORMAL) & ~trusted.any(axis=1)] = UNKNOWN
    fault = np.where(nodes.present.any(axis=1), best_class(model, fused.probability, faults_only=True), -1)
    condition[fault < 0] = UNKNOWN

    values = consensus(inputs.values, trusted, disputed[:, None] & (node_diagnosis == fault[:, None]))
    return Judgement(
        values=values,
        condition=_at_least(condition, limits.firm_condition(values)),
        score=-np.log(np.maximum(1 - risk, 1e-300)) * (model.normal is not None),
        flat=np.zeros(count, bool),
        risk=risk,
        findings=np.zeros((count, len(FINDINGS)), bool),
        rising=np.zeros(values.shape, bool),
        fused=fused,
        fault=fault,
        fault_is_seen=seen,
        disputed=disputed,
        outvoted=outvoted,
        node_condition=np.where(nodes.present, node_condition, UNKNOWN),
        node_diagnosis=node_diagnosis,
    )


def urgency_of(condition: Conditions, score: Floats, flat: NDArray[np.bool_]) -> Floats:
    """The condition's index, plus a part that grows with the score; NaN where the condition is unknown.

    That part is under a half for a level that has stood flat for years, and over a half for any other. Only
    "act" lets it pass one, and there it has no top.
    """
    size = np.log10(1 + score)
    part = np.where((condition == ACT) & ~flat, size, 0.5 * size / (1 + size))
    return np.where(condition == UNKNOWN, np.nan, condition + 0.5 * ~flat + part)
