"""Why one diagnosis: the features, views and nodes that drove it, and the methods that differ."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evinet.diagnosis.diagnosing import diagnose
from evinet.diagnosis.results import Diagnoses
from evinet.diagnosis.wording import number, percent
from evinet.gas import METHOD_TITLES, ZONE_CLASSES, classical, display_name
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
    probability = np.clip(diagnose(model, changed).probability[:, chosen], 1e-4, 1 - 1e-4)
    odds = probability / (1 - probability)
    found = [
        {
            "feature": model.features[f],
            "reading": float(sample[f]),
            "odds_factor": round(float(odds[-1] / other), 3),
        }
        for f, other in zip(measured, odds, strict=False)
    ]
    return sorted(found, key=lambda item: -item["odds_factor"])


def _views(model: Model, sample: Floats, chosen: int) -> list[dict[str, Any]]:
    found = []
    for view in active_views(model.views, int(measured_masks(sample))):
        probability = view.pignistic(model.scales.levels(sample)[:, None])[0][:, 0]
        names = ", ".join(display_name(model.features[f]) for f in view.features)
        whole = model.is_gas and len(view.features) == len(model.features)
        found.append(
            {
                "view": f"{view.kind} of {'all gases' if whole else names}",
                "favours": model.classes[probability.argmax()],
                "support": round(float(probability[chosen]), 3),
            }
        )
    return found


def _cautions(model: Model, result: Diagnoses, nodes: list[dict[str, Any]]) -> list[str]:
    likeliest = model.classes[result.probability[0].argmax()]
    said = []
    if likeliest != model.classes[result.diagnosis[0]]:
        said.append(f"{likeliest} is likelier, but a missed fault costs more than a false alarm.")
    if result.novel[0]:
        said.append("The sample is unlike any training case, so the answer is wider.")
    if result.settle[0] >= 0:
        may_be_healthy = model.normal and result.answer[0, model.classes.index(model.normal)]
        doubt = "cannot rule out a fault" if may_be_healthy else "leave the answer open"
        said.append(
            f"The readings {doubt}: measure {display_name(model.features[result.settle[0]])} to settle it."
        )
    if result.disputed[0]:
        sides = ", ".join(
            f"{node['node']} says {node['diagnosis']}" for node in nodes if not node["distrusted"]
        )
        said.append(f"The nodes disagree and nothing breaks the tie: {sides}.")
    for node in nodes:
        if node["distrusted"]:
            said.append(
                "{node} is distrusted (reliability {reliability:.2f}); it says {diagnosis}.".format(**node)
            )
    if result.outvoted_fault[0]:
        said.append("An outvoted node sees a fault, which stays in the answer.")
    return said


def reasons(
    model: Model,
    values: ArrayLike,
    node_names: Sequence[str] | None = None,
    health: ArrayLike | None = None,
    rule: str = "micer",
    zones: Mapping[str, str | None] | None = None,
) -> Reasons:
    """Explain the diagnosis of one sample (features,), or of one asset (nodes, features).

    `zones` is what the classical methods say, where the caller knows more than the five gases.
    """
    result = diagnose(model, np.atleast_2d(values)[None], health=health, rule=rule)
    chosen, sample = int(result.diagnosis[0]), result.readings[0]
    if chosen < 0:
        return Reasons([], [], [], {}, ["There is no diagnosis, because no sound sensor measured anything."])
    name = model.classes[chosen]
    nodes = [
        {
            "node": node_names[s] if node_names else f"node-{s + 1}",
            "diagnosis": model.classes[own],
            "support": round(float(result.node_probability[0, s, chosen]), 3),
            "reliability": round(float(result.reliability[0, s]), 3),
            "distrusted": bool(result.distrusted[0, s]),
        }
        for s, own in enumerate(result.node_diagnosis[0])
        if own >= 0
    ]
    features, views = _features(model, sample, chosen), _views(model, sample, chosen)
    if zones is None:
        zones = {method: zone[0] for method, zone in classical(sample[None]).items()} if model.is_gas else {}
    differing = {m: zone for m, zone in zones.items() if zone and name not in ZONE_CLASSES.get(zone, (name,))}

    unit = " ppm" if model.is_gas else ""
    telling = [item for item in features[:3] if item["odds_factor"] >= _TELLING_ODDS] or features[:1]
    listed = ", ".join(
        f"{display_name(item['feature'])} at {number(item['reading'])}{unit}" for item in telling
    )
    sentences = [f"{name} ({percent(result.probability[0, chosen])}) rests most on {listed}."]
    if len(views) > 1:
        dissent = "".join(f"; the {v['view']} favour {v['favours']}" for v in views if v["favours"] != name)
        sentences.append(
            f"{sum(v['favours'] == name for v in views)} of {len(views)} views favour {name}{dissent}."
        )
    if len(nodes) > 1:
        agreeing = [node["node"] for node in nodes if node["diagnosis"] == name]
        sentences.append(
            f"{len(agreeing)} of {len(nodes)} nodes say {name} alone: {', '.join(agreeing) or 'none'}."
        )
    sentences += _cautions(model, result, nodes)
    if differing:
        others = "; ".join(f"{METHOD_TITLES[method]} gives {zone}" for method, zone in differing.items())
        sentences.append(f"Classical methods that differ: {others}.")
    return Reasons(features, views, nodes, differing, sentences)
