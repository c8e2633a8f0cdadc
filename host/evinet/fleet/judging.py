"""Diagnosing assets from their nodes' readings, for the aggregator and the pages alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.assets import NORMAL, Asset
from evinet.channels import in_usual_order, measured
from evinet.diagnosis import Context, Diagnoses, diagnose
from evinet.model import Evidence, Model
from evinet.readings import Reading

Floats = NDArray[np.float64]

# Nodes are not in step, so the latest readings of two may lie a whole interval apart.
_SAME_TIME_INTERVALS = 1.5


class Track(NamedTuple):
    """What a node's own history says of it."""

    health: float = 1.0  # how far it can be believed, from 0 to 1
    blind: Sequence[str] = ()  # the channels whose sensors have failed


_NO_TRACK = Track()


@dataclass(slots=True, eq=False)
class Round:
    """An asset at one moment, with the latest reading of each of its nodes up to then."""

    asset: Asset
    time_ms: int
    readings: dict[str, Reading]  # by node, in order of name. The stale ones will not count
    tracks: Mapping[str, Track] = field(default_factory=dict)
    dated: bool = True  # if not, `time_ms` is only when its one reading arrived

    @property
    def nodes(self) -> list[str]:
        return list(self.readings)

    @property
    def made_up(self) -> bool:
        return any(reading.made_up for reading in self.readings.values())

    def counts(self, reading: Reading) -> bool:
        return reading.is_fresh(self.time_ms) or not self.dated

    def is_current(self, now_ms: int) -> bool:
        """Whether some readings count in it, and all of those are still fresh."""
        counted = [reading for reading in self.readings.values() if self.counts(reading)]
        return bool(counted) and all(reading.is_fresh(now_ms) for reading in counted)


def voting(latest: Mapping[str, Reading], has_imports: bool) -> dict[str, Reading]:
    """The readings that have a say, by node in order: made-up ones have none beside real ones."""
    is_real = has_imports or not all(reading.made_up for reading in latest.values())
    return {node: latest[node] for node in sorted(latest) if not (is_real and latest[node].made_up)}


def twin_label(node: str) -> str:
    """What a second board that runs under a node's name is called, so that both have a say."""
    return f"{node} (other board)"


class Judged(NamedTuple):
    """`diagnoses` has a row for each round. `values` (rounds, nodes, features) is what went into it."""

    diagnoses: Diagnoses
    values: Floats


def judge(rounds: Sequence[Round], model: Model, rule: str) -> Judged:
    """Diagnose rounds of assets that share a model. A node's slot is its place in `Round.readings`."""
    width = max(1, *(len(each.readings) for each in rounds))
    shape = len(rounds), width
    readings: list[Reading] = []
    tracks: list[Track] = []
    cells: list[int] = []  # of each reading, in the flattened (rounds, nodes)
    for row, each in enumerate(rounds):
        for cell, (node, reading) in enumerate(each.readings.items(), row * width):
            if each.counts(reading):
                readings.append(reading)
                tracks.append(each.tracks.get(node, _NO_TRACK))
                cells.append(cell)

    def spread(column: Floats | Sequence[float], filler: float) -> Floats:
        """From one item for each reading to (rounds, nodes, ...)."""
        column = np.asarray(column, np.float64)
        table = np.full((shape[0] * width, *column.shape[1:]), filler)
        table[cells] = column
        return table.reshape(*shape, *column.shape[1:])

    features = len(model.features)
    others = in_usual_order(_channels_of(readings) - set(model.features))
    table = _values(readings, tracks, [*model.features, *others])
    slots = np.full(shape[0] * width, len(readings))  # an empty slot gets the evidence of nothing measured
    slots[cells] = np.arange(len(readings))
    evidence = _evidence(model, readings, tracks, table[:, :features])[slots.reshape(shape)]
    values = spread(table, nan)
    times_ms = np.array([each.time_ms for each in rounds], np.float64)
    if width > 1:
        age = times_ms[:, None] - spread([reading.time_ms for reading in readings], nan)
        interval = spread([reading.interval_ms for reading in readings], np.inf)
        _set_aside_older(model, values[..., :features], evidence, age, interval)
    context = Context(
        others={name: values[..., column] for column, name in enumerate(others, features)},
        assets=[each.asset for each in rounds],
        times=times_ms / 1000,
    )
    health = spread([track.health for track in tracks], 1.0)
    own = values[..., :features]
    return Judged(diagnose(model, own, evidence, health=health, rule=rule, context=context), own)


def _channels_of(readings: Iterable[Reading]) -> set[str]:
    return set().union(*(reading.values for reading in readings))


def _values(readings: Sequence[Reading], tracks: Sequence[Track], channels: Sequence[str]) -> Floats:
    """(readings, channels), with NaN for what was not measured and for what a failed sensor gave."""
    table = np.array([[reading.values.get(name, nan) for name in channels] for reading in readings])
    table = table.reshape(len(readings), len(channels))
    for row, track in enumerate(tracks):
        if track.blind:
            table[row, [name in track.blind for name in channels]] = nan
    return table


def _evidence(model: Model, readings: Sequence[Reading], tracks: Sequence[Track], values: Floats) -> Evidence:
    """The mass function that each node sent, and one more row for nothing measured.

    It is worked out here where the node sent none, ran another model, or used a sensor that has failed.
    """
    size = 2 * model.mass_words
    sent = [
        reading.model_id == model.id and len(reading.masses) == size and not track.blind
        for reading, track in zip(readings, tracks, strict=True)
    ]
    packed = [
        reading.masses if usable else bytes(size) for reading, usable in zip(readings, sent, strict=True)
    ]
    words = np.frombuffer(b"".join(packed) + bytes(size), "<u2").reshape(-1, model.mass_words)
    evidence = model.decode(words, np.array([*(reading.novelty for reading in readings), 0]))
    if not all(sent):
        (rows,) = np.nonzero(np.logical_not(sent))
        evidence[rows] = model.evidence(measured(model.features, values[rows]))
    return evidence


def _set_aside_older(model: Model, values: Floats, evidence: Evidence, age: Floats, interval: Floats) -> None:
    """Keep a node from outvoting another on a feature that the other has measured well after it.

    An older sight of a fault is not set aside for a newer healthy reading, though: that is a disagreement.
    `values` (rounds, nodes, features) and `evidence` are changed in place.
    """
    age_range = np.fmax.reduce(age, axis=1) - np.fmin.reduce(age, axis=1)
    (rows,) = np.nonzero(age_range > _SAME_TIME_INTERVALS * interval.min(axis=1))
    if not len(rows):
        return
    part = measured(model.features, values[rows])
    ages = np.where(np.isnan(part), nan, age[rows, :, None])  # (rounds, nodes, features)
    newest = np.nan_to_num(ages, nan=np.inf).argmin(axis=1)  # (rounds, features): the node that measured last
    shorter = np.minimum(interval[rows, :, None], np.take_along_axis(interval[rows], newest, 1)[:, None])
    older = ages - np.take_along_axis(ages, newest[:, None], 1) > _SAME_TIME_INTERVALS * shorter
    if older.any():
        alone = diagnose(model, part.reshape(-1, part.shape[-1])).condition.reshape(part.shape[:2])
        healthy = alone == NORMAL
        older &= healthy[:, :, None] | ~np.take_along_axis(healthy, newest, 1)[:, None]
    row, slot = np.nonzero(older.any(axis=2))
    if len(row):
        part[older] = nan
        values[rows[row], slot] = part[row, slot]
        evidence[rows[row], slot] = model.evidence(part[row, slot])


def named_records(diagnoses: Diagnoses, nodes: Sequence[Sequence[str]]) -> Iterator[dict[str, Any]]:
    """`Diagnoses.records` for rows that each have their own nodes."""
    slots = [str(slot) for slot in range(diagnoses.reliability.shape[1])]
    for record, names in zip(diagnoses.records(slots), nodes, strict=True):
        record["nodes"] = [
            entry | {"node": name} for entry, name in zip(record["nodes"], names, strict=False)
        ]
        record["distrusted"] = [names[int(slot)] for slot in record["distrusted"]]
        yield record
