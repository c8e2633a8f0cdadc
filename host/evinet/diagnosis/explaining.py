"""Why one diagnosis: the features, views and nodes that drove it, and the methods that differ."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evinet.assets import CONDITIONS, UNKNOWN
from evinet.channels import channel
from evinet.diagnosis.advising import advise
from evinet.diagnosis.context import Context
from evinet.diagnosis.diagnosing import diagnose
from evinet.diagnosis.results import Diagnoses, default_node_names
from evinet.diagnosis.wording import amount, listed
from evinet.gas import METHOD_TITLES, ZONE_CLASSES, is_transformer
from evinet.gas.advice import why_the_model_does_not_apply
from evinet.model.evidence import measured_masks
from evinet.model.fusing import active_views
from evinet.model.model import Model
from evinet.model.views import Floats

_TELLING_ODDS = 1.5


@dataclass(frozen=True)
class Reasons:
    """`features` holds each reading, and the factor by which it multiplies the odds of the diagnosis, against
    the same sample with that feature at a typical level (healthy, if there is a healthy class). `views` and
    `nodes` hold what each says alone. `differing_methods` maps classical methods to their zones."""

    features: list[dict[str, Any]]
    views: list[dict[str, Any]]
    nodes: list[dict[str, Any]]
    differing_methods: dict[str, str]
    sentences: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def _features(model: Model, sample: Floats, chosen: int) -> list[dict[str, Any]]:
    means = model.profile.class_means
    against_healthy = model.normal is not None and model.classes[chosen] != model.normal
    typical = (
        means[model.classes.index(model.normal or "")]
        if against_healthy
        else np.delete(means, chosen, 0).mean(0)
    )
    measured = np.flatnonzero(np.isfinite(sample))
    changed = np.tile(sample, (len(measured) + 1, 1))
    changed[np.arange(len(measured)), measured] = model.scales.values(typical)[measured]
    found = diagnose(model, changed)
    # Any raised gas adds to a transformer's risk, which says nothing of the type.
    shares = found.type_probability if is_transformer(model.features) else found.probability
    probability = np.clip(shares[:, chosen], 1e-6, 1 - 1e-6)
    odds = probability / (1 - probability)
    factors = [
        {
            "feature": model.features[f],
            "reading": float(sample[f]),
            "odds_factor": round(float(odds[-1] / other), 3),
        }
        for f, other in zip(measured, odds, strict=False)
    ]
    return sorted(factors, key=lambda item: -item["odds_factor"])


def _views(model: Model, sample: Floats, chosen: int) -> list[dict[str, Any]]:
    found = []
    for view in active_views(model.views, int(measured_masks(sample))):
        probability = view.pignistic(model.scales.levels(sample)[:, None])[0][:, 0]
        names = ", ".join(channel(model.features[f]).label for f in view.features)
        whole = is_transformer(model.features) and len(view.features) == len(model.features)
        found.append(
            {
                "view": f"{view.kind} of {'all gases' if whole else names}",
                "favours": model.frame[probability.argmax()],
                "support": round(float(probability[model.frame.index(model.classes[chosen])]), 3),
            }
        )
    return found


def reasons(
    model: Model,
    values: ArrayLike,
    node_names: Sequence[str] | None = None,
    health: ArrayLike | None = None,
    rule: str = "micer",
    zones: Mapping[str, str | None] | None = None,
    context: Context | None = None,
) -> Reasons:
    """Diagnose one sample (features,), or one asset (nodes, features), and explain the result."""
    result = diagnose(model, np.atleast_2d(values)[None], health=health, rule=rule, context=context)
    return explain(result, 0, node_names, zones)


def explain(
    diagnoses: Diagnoses,
    row: int,
    node_names: Sequence[str] | None = None,
    zones: Mapping[str, str | None] | None = None,
) -> Reasons:
    """Explain one row: its condition first, then its type.

    `zones` is what the classical methods say, where the caller knows the row's history.
    """
    found, model = diagnoses[[row]], diagnoses.model
    if found.condition[0] == UNKNOWN:
        return Reasons([], [], [], {}, ["There is no diagnosis, because no sound sensor measured anything."])
    advice = advise(found, 0, node_names)
    sentences = [f"{CONDITIONS[found.condition[0]].capitalize()}. {advice.reason}", advice.action]
    chosen, sample = int(found.diagnosis[0]), found.readings[0]
    nodes = _nodes(found, node_names or default_node_names(found))
    transformer = is_transformer(model.features)
    # A transformer's model speaks only of the type of a fault in a main tank of mineral oil.
    if chosen < 0 or (
        transformer and (chosen == found.normal or why_the_model_does_not_apply(found.assets[0]))
    ):
        return Reasons([], [], nodes, {}, sentences)

    name = model.classes[chosen]
    features, views = _features(model, sample, chosen), _views(model, sample, chosen)
    if zones is None:
        zones = {method: names[0] for method, names in found.zones().items()}
    differing = {m: zone for m, zone in zones.items() if zone and name not in ZONE_CLASSES.get(zone, (name,))}
    differing.pop("ieee_c57_104", None)  # it names no type
    telling = [item for item in features[:3] if item["odds_factor"] >= _TELLING_ODDS]
    levels = [
        f"{channel(item['feature']).label} at {amount(item['feature'], item['reading'])}" for item in telling
    ]
    sentences.append(
        f"{name} rests most on {listed(levels)}." if levels else f"No one reading decides {name}."
    )
    if transformer:
        for view in views:
            if len(views) > 1 and view["favours"] != name:
                looked_at = view["view"].replace("excesses", "amounts")
                sentences.append(f"Judged only by the {looked_at}, it would be {view['favours']}.")
    elif len(views) > 1:
        dissent = "".join(f"; the {v['view']} favour {v['favours']}" for v in views if v["favours"] != name)
        sentences.append(
            f"{sum(v['favours'] == name for v in views)} of {len(views)} views favour {name}{dissent}."
        )
    if len(nodes) > 1:
        agreeing = [node["node"] for node in nodes if node["diagnosis"] == name]
        sentences.append(
            f"{len(agreeing)} of {len(nodes)} nodes say {name} alone: {', '.join(agreeing) or 'none'}."
        )
    if differing:
        others = "; ".join(f"{METHOD_TITLES[method]} gives {zone}" for method, zone in differing.items())
        sentences.append(f"Classical methods that differ: {others}.")
    return Reasons(features, views, nodes, differing, sentences)


def _nodes(found: Diagnoses, names: Sequence[str]) -> list[dict[str, Any]]:
    """What each node of the first row says alone, and how far it supports the row's diagnosis."""
    chosen, nodes = found.diagnosis[0], []
    for slot in np.flatnonzero(found.node_condition[0] != UNKNOWN).tolist():
        own = found.node_diagnosis[0, slot]
        support = found.node_probability[0, slot, chosen] * (chosen >= 0)
        if is_transformer(found.features) and found.normal in (own, chosen):
            support = own == chosen  # health is a matter of levels, on which a node agrees or does not
        nodes.append(
            {
                "node": names[slot],
                "condition": CONDITIONS[found.node_condition[0, slot]],
                "diagnosis": found.classes[own] if own >= 0 else None,
                "support": round(float(support), 3),
                "reliability": round(float(found.reliability[0, slot]), 3),
                "distrusted": bool(found.distrusted[0, slot]),
            }
        )
    return nodes
