"""The one way from readings to diagnoses, for the aggregator, the commands and the simulator alike."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.assets import ACT, NORMAL, UNKNOWN
from evinet.diagnosis.context import Context, Inputs, checked_inputs
from evinet.diagnosis.deciding import settling_feature, with_risk
from evinet.diagnosis.fusion import RULES
from evinet.diagnosis.judging import Judgement, judge_other_machines, judge_transformers, urgency_of
from evinet.diagnosis.nodes import Nodes, hear_nodes
from evinet.diagnosis.results import Diagnoses
from evinet.diagnosis.trust import MOST_RELIABLE
from evinet.errors import EvinetError
from evinet.gas import GASES, is_transformer
from evinet.gas.history import Past
from evinet.gas.limits import pick, row_limits
from evinet.model.evidence import Evidence
from evinet.model.model import Model
from evinet.model.views import Floats


def diagnose(
    model: Model,
    values: ArrayLike,
    evidence: Evidence | None = None,
    *,
    health: ArrayLike | None = None,
    rule: str = "micer",
    trusting: bool = False,
    context: Context | None = None,
) -> Diagnoses:
    """Give the condition and the diagnosis of a batch of samples or assets.

    `values` is (rows, features), or (rows, nodes, features) for assets with several nodes. NaN is not
    measured, and a node with nothing measured is absent. `evidence` holds the nodes' own masses, in the same
    layout, and is otherwise computed from the values. `health` (rows, nodes) is from 0 to 1. With `trusting`,
    every node is believed alike and the rule has the last word, as in the papers. `context` adds other
    channels, and each row's asset, time and history.
    """
    if rule not in RULES:
        raise EvinetError(f"the rule is one of {', '.join(RULES)}; got {rule!r}")
    context = context or Context()
    inputs = checked_inputs(model, values, context)
    past = context.past or Past.nothing(len(inputs.values), len(inputs.channels))
    if past.rates.shape != (len(inputs.values), len(inputs.channels)):
        raise EvinetError("the context's past is of other rows or channels than the values")
    limits = row_limits(inputs.assets, inputs.times, inputs.channels)
    readings = inputs.values[..., : len(model.features)]

    # Whether a transformer is healthy is for its gas levels to say, so its nodes decide only between faults.
    transformer = is_transformer(model.features)
    frame = np.array([c for c, name in enumerate(model.classes) if not transformer or name != model.normal])
    nodes = hear_nodes(model, readings, evidence, frame, health, trusting)
    if transformer:
        judged = judge_transformers(model, inputs, nodes, limits, past, rule)
    else:
        judged = judge_other_machines(model, inputs, nodes, limits, rule)
    return _conclude(model, inputs, nodes, judged, past, from_wire=evidence is not None)


def float32_digits(values: Floats) -> Floats:
    """Seven significant digits, so that 0.1 comes off the wire as 0.1."""
    scale = 10.0 ** np.minimum(np.maximum(6 - np.floor(np.log10(np.fmax(np.abs(values), 1e-30))), 0), 20)
    return np.rint(values * scale) / scale


def _conclude(
    model: Model, inputs: Inputs, nodes: Nodes, judged: Judgement, past: Past, from_wire: bool
) -> Diagnoses:
    """Join the condition and the type into one result."""
    fused, condition, transformer = judged.fused, judged.condition, is_transformer(model.features)
    normal = None if model.normal is None else model.classes.index(model.normal)
    unknown = condition == UNKNOWN
    diagnosis = judged.fault if normal is None else np.where(judged.fault_is_seen, judged.fault, -1)
    diagnosis = np.where(
        unknown, -1, diagnosis if normal is None else np.where(condition == NORMAL, normal, diagnosis)
    )
    fault_answer = _fault_answer(judged, nodes, normal)
    answer = _answer(model, inputs, nodes, judged, fault_answer, normal) | unknown[:, None]

    belief, probability, plausibility = fused.belief, fused.probability, fused.plausibility
    evidence = Evidence.ignorant(nodes.present.shape, model.in_frame)
    evidence[nodes.present] = nodes.evidence
    node_probability = np.zeros((*nodes.present.shape, len(model.classes)))
    node_probability[..., nodes.frame] = nodes.probability
    if transformer and normal is not None:
        belief, probability, plausibility = (
            with_risk(shares, judged.risk, normal) for shares in (belief, probability, plausibility)
        )
    if unknown.any():
        belief[unknown], probability[unknown], plausibility[unknown] = 0, 1 / len(model.classes), 1

    missing = np.isnan(judged.values[:, : len(model.features)])
    settle = np.full(len(condition), -1)
    if (rows := missing.any(axis=1) & (answer.sum(axis=1) > 1) & ~unknown).any():
        likeliest = fused.probability[rows].argmax(axis=1)
        settle[rows] = settling_feature(model, missing[rows], fused.probability[rows], likeliest)

    return Diagnoses(
        model=model,
        channels=inputs.channels,
        evidence=evidence,
        assets=inputs.assets,
        times=inputs.times,
        laboratory=inputs.laboratory,
        values=float32_digits(judged.values) if from_wire or nodes.present.shape[1] > 1 else judged.values,
        condition=condition,
        urgency=urgency_of(condition, judged.score, judged.flat),
        risk=np.where(unknown, np.nan, judged.risk),
        score=judged.score,
        flat=judged.flat,
        findings=judged.findings,
        rates=past.rates,
        rising=judged.rising,
        blind=np.zeros(judged.rising.shape, bool),
        sensor_failing=np.zeros(len(condition), bool),
        gains=np.full(judged.rising.shape, np.nan, np.float32),
        gain_days=np.full(judged.rising.shape, np.nan, np.float32),
        diagnosis=diagnosis,
        fault=judged.fault,
        answer=answer,
        fault_answer=fault_answer,
        probability=probability,
        belief=belief,
        plausibility=plausibility,
        conflict=fused.conflict,
        novelty=fused.novelty,
        settle=settle,
        disputed=judged.disputed,
        outvoted_fault=judged.outvoted,
        reliability=MOST_RELIABLE * nodes.credit,
        distrusted=nodes.present & ~nodes.trusted,
        node_condition=judged.node_condition,
        node_diagnosis=judged.node_diagnosis,
        node_probability=node_probability,
    )


def _fault_answer(judged: Judgement, nodes: Nodes, normal: int | None) -> NDArray[np.bool_]:
    """The faults that hold the truth nine times in ten, and any fault that an overruled node sees."""
    answer = judged.fused.answer.copy()
    (named,) = np.nonzero(judged.fault >= 0)
    answer[named, judged.fault[named]] = True
    if normal is not None:
        answer[:, normal] = False
    rows, slots = np.nonzero(_overruled(judged, nodes, normal))
    answer[rows, judged.node_diagnosis[rows, slots]] = True
    return answer


def _overruled(judged: Judgement, nodes: Nodes, normal: int | None) -> NDArray[np.bool_]:
    """(rows, nodes): the nodes that see a fault which the fused result may not show."""
    if not nodes.trust or normal is None:
        return np.zeros(nodes.present.shape, bool)
    sees_fault = (judged.node_diagnosis >= 0) & (judged.node_diagnosis != normal) & ~nodes.trust.superseded
    return sees_fault & (~nodes.trusted | (judged.disputed | judged.outvoted)[:, None])


def _answer(
    model: Model,
    inputs: Inputs,
    nodes: Nodes,
    judged: Judgement,
    fault_answer: NDArray[np.bool_],
    normal: int | None,
) -> NDArray[np.bool_]:
    """The healthy class unless a fault is plain, and the faults unless complete readings show none."""
    if normal is None:
        return fault_answer
    by_trusted = (np.isfinite(inputs.values) & nodes.trusted[..., None]).sum(axis=1) > 0
    complete = by_trusted[:, : len(model.features)].all(axis=1) & ~_overruled(judged, nodes, normal).any(
        axis=1
    )
    if is_transformer(model.features):
        complete &= np.isfinite(pick(inputs.channels, judged.values, GASES)).all(axis=1)
        answer = fault_answer & ~(complete & (judged.condition == NORMAL))[:, None]
        answer[:, normal] = (judged.condition < ACT) | ~judged.fault_is_seen
    else:
        answer = np.where(
            (complete & (judged.condition == NORMAL))[:, None], judged.fused.answer, fault_answer
        )
        answer[:, normal] = judged.fused.answer[:, normal] | ~judged.fault_is_seen
    return answer
