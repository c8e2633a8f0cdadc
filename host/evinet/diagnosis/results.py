"""The diagnoses of a batch, as arrays and as the objects of the JSON output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.assets import CONDITIONS
from evinet.diagnosis.fusion import NOVEL
from evinet.gas import FINDINGS, is_transformer
from evinet.gas.methods import zones_of_assets
from evinet.model.evidence import Evidence
from evinet.model.model import Model
from evinet.model.views import Floats

_DIGITS = 6
_RECORDS_AT_ONCE = 4096

Zones = Mapping[str, NDArray[np.object_]]


@dataclass(frozen=True)
class Diagnoses:
    """All but the first two fields are arrays over rows. A condition, a class or a feature is an index,
    and -1 means none. A row without sound evidence is one whose `condition` is -1."""

    model: Model
    channels: tuple[str, ...]  # the model's features, then the other channels

    assets: NDArray[np.object_]
    times: Floats  # Unix seconds, or NaN
    laboratory: NDArray[np.bool_]
    values: Floats  # (rows, channels): the median of the trusted nodes

    condition: NDArray[np.intp]
    urgency: Floats  # orders rows within and across conditions; NaN where the condition is unknown
    risk: Floats  # the probability of a fault; NaN likewise
    score: Floats  # what the urgency and a transformer's risk are worked out from
    flat: NDArray[np.bool_]  # the levels have not risen for years
    findings: NDArray[np.bool_]  # (rows, findings), in the order of `gas.FINDINGS`
    rates: NDArray[np.float32]  # (rows, channels), in each channel's unit a year; NaN if not known
    rising: NDArray[np.bool_]  # (rows, channels)
    blind: NDArray[np.bool_]  # (rows, channels): a monitor's history shows that no sensor of it is sound
    sensor_failing: NDArray[np.bool_]  # a node's sensor keeps failing, and its channels are not known
    gains: NDArray[np.float32]  # (rows, channels): what a monitor's burst or short rise has added, or NaN,
    gain_days: NDArray[np.float32]  # and in how many days

    diagnosis: NDArray[np.intp]  # the healthy class if the condition is normal; else any fault that is seen
    fault: NDArray[np.intp]  # the likeliest fault, whatever the condition
    answer: NDArray[np.bool_]  # (rows, classes); every class where the condition is unknown
    fault_answer: NDArray[np.bool_]  # (rows, classes): the answer, given that there is a fault
    probability: Floats  # (rows, classes), like belief and plausibility
    belief: Floats
    plausibility: Floats
    conflict: Floats  # 0 if every node's masses favour the likeliest class, near 1 if one rules it out
    novelty: Floats
    settle: NDArray[np.intp]  # the unmeasured feature that would tell most

    disputed: NDArray[np.bool_]  # nodes disagree, and nothing breaks the tie
    outvoted_fault: NDArray[np.bool_]  # a node sees a fault, and the trusted ones do not
    reliability: Floats  # (rows, nodes); 0 for an absent node
    distrusted: NDArray[np.bool_]  # (rows, nodes)
    node_condition: NDArray[np.intp]  # (rows, nodes), by that node's levels alone; -1 for an absent node
    node_diagnosis: NDArray[np.intp]  # (rows, nodes)
    node_probability: Floats  # (rows, nodes, classes); for a transformer, given that there is a fault
    evidence: Evidence  # (rows, nodes): each node's mass function; all on the frame for an absent one

    def __len__(self) -> int:
        return len(self.condition)

    def __getitem__(self, rows: Any) -> "Diagnoses":
        """The rows that a slice, a mask or a list of indices picks."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    @property
    def features(self) -> tuple[str, ...]:
        return self.model.features

    @property
    def normal(self) -> int | None:
        """The index of the healthy class, if the model has one."""
        return None if self.model.normal is None else self.classes.index(self.model.normal)

    @property
    def readings(self) -> Floats:
        """(rows, features): the values of the model's own channels."""
        return self.values[:, : len(self.features)]

    @property
    def novel(self) -> NDArray[np.bool_]:
        """Whether each sample is unlike any training case."""
        return self.novelty > NOVEL

    @cached_property
    def type_probability(self) -> Floats:
        """(rows, classes): the probability of each fault, given that there is one."""
        faults = self.probability * [name != self.model.normal for name in self.classes]
        return faults / np.maximum(faults.sum(axis=1, keepdims=True), 1e-300)

    def zones(self) -> Zones:
        """What the classical methods make of each row alone. Empty unless the model is of a transformer."""
        if not is_transformer(self.features):
            return {}
        return zones_of_assets(self.channels, self.values, self.assets, self.times)

    def records(self, node_names: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        """One JSON object for each row. `nodes` is there for several nodes, or if they are named."""
        if len(self) <= _RECORDS_AT_ONCE:
            return iter(_records(self, node_names))
        starts = range(0, len(self), _RECORDS_AT_ONCE)
        return (one for at in starts for one in _records(self[at : at + _RECORDS_AT_ONCE], node_names))


_ARRAYS = [field.name for field in fields(Diagnoses)[2:]]

# The arrays that have an axis of nodes, and what they hold for a node that is absent.
_ABSENT = {
    "reliability": 0,
    "distrusted": False,
    "node_condition": -1,
    "node_diagnosis": -1,
    "node_probability": 0,
}
_NOT_MEASURED = {
    "values": np.nan,
    "rates": np.nan,
    "gains": np.nan,
    "gain_days": np.nan,
    "rising": False,
    "blind": False,
}


def stack(parts: Sequence[Diagnoses]) -> Diagnoses:
    """The rows of several diagnoses by one model, in order. Each gets the nodes and channels that it
    lacks."""
    nodes = max(part.reliability.shape[1] for part in parts)
    channels = tuple(dict.fromkeys(name for part in parts for name in part.channels))
    model, count = parts[0].model, sum(map(len, parts))
    joined: dict[str, Any] = {"evidence": Evidence.ignorant((count, nodes), model.in_frame)}
    for name in set(_ARRAYS) - set(joined):
        array = getattr(parts[0], name)
        width = (
            (nodes,) if name in _ABSENT else (len(channels),) if name in _NOT_MEASURED else array.shape[1:2]
        )
        filler = (_ABSENT | _NOT_MEASURED).get(name, 0)
        joined[name] = np.full((count, *width, *array.shape[2:]), filler, array.dtype)
    start = 0
    for part in parts:
        rows, start = slice(start, start + len(part)), start + len(part)
        for name, whole in joined.items():
            if name in _ABSENT or name == "evidence":
                whole[rows, : part.reliability.shape[1]] = getattr(part, name)
            elif name in _NOT_MEASURED:
                whole[rows, [channels.index(each) for each in part.channels]] = getattr(part, name)
            else:
                whole[rows] = getattr(part, name)
    return Diagnoses(model, channels, **joined)


def _nullable(array: Floats) -> list[Any]:
    return np.where(np.isnan(array), None, array).tolist()  # type: ignore[call-overload]


def _keyed(keys: Sequence[str], rows: Iterable[Iterable[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(keys, row, strict=False)) for row in rows]


def _named(names: Sequence[str], indices: NDArray[np.intp]) -> list[Any]:
    return np.array([*names, None], object)[indices].tolist()


def _chosen(names: Iterable[str], rows: NDArray[np.bool_]) -> list[list[str]]:
    return [list(compress(names, row)) for row in rows.tolist()]


def _records(found: Diagnoses, node_names: Sequence[str] | None) -> list[dict[str, Any]]:
    classes, features, zones = found.classes, found.features, found.zones()
    readings = _keyed(found.channels, _nullable(found.values))
    for row, place in np.argwhere(np.isnan(found.values[:, len(features) :])).tolist():
        del readings[row][found.channels[len(features) + place]]
    columns = {
        "condition": _named(CONDITIONS, found.condition),
        "urgency": _nullable(found.urgency.round(_DIGITS)),
        "findings": _chosen(FINDINGS, found.findings),
        "diagnosis": _named(classes, found.diagnosis),
        "answer": _chosen(classes, found.answer),
        "probability": _keyed(classes, found.probability.round(_DIGITS + 2).tolist()),
        "belief": _keyed(classes, found.belief.round(_DIGITS + 2).tolist()),
        "plausibility": _keyed(classes, found.plausibility.round(_DIGITS + 2).tolist()),
        "risk": _nullable(found.risk.round(_DIGITS)),
        "conflict": found.conflict.round(_DIGITS).tolist(),
        "novelty": found.novelty.round(_DIGITS).tolist(),
        "novel": found.novel.tolist(),
        "settle": _named(features, found.settle),
        "readings": readings,
        "methods": _keyed(list(zones), zip(*zones.values(), strict=True) if zones else [()] * len(found)),
    }
    if node_names is not None or found.reliability.shape[1] > 1:
        names = node_names or default_node_names(found)
        columns["nodes"] = _node_records(found, names)
        columns["distrusted"] = _chosen(names, found.distrusted)
        columns["disputed"] = found.disputed.tolist()
        columns["outvoted_fault"] = found.outvoted_fault.tolist()
    return _keyed(list(columns), zip(*columns.values(), strict=True))


def default_node_names(found: Diagnoses) -> list[str]:
    return [f"node-{number + 1}" for number in range(found.reliability.shape[1])]


def _node_records(found: Diagnoses, names: Sequence[str]) -> list[list[dict[str, Any]]]:
    present = np.logical_or(found.reliability > 0, found.distrusted)
    masses = np.full(present.shape, None, object)
    masses[present] = found.model.named_masses(found.evidence[present])
    rows = zip(
        _named(CONDITIONS, found.node_condition),
        _named(found.classes, found.node_diagnosis),
        found.reliability.round(_DIGITS).tolist(),
        masses.tolist(),
        strict=True,
    )
    return [
        [
            {
                "node": name,
                "condition": condition,
                "diagnosis": fault,
                "reliability": reliability,
                "masses": own,
            }
            for name, condition, fault, reliability, own in zip(names, *row, strict=False)
        ]
        for row in rows
    ]
