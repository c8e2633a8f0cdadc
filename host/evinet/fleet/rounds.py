"""Which readings are fused with which, and the one call that diagnoses them all.

A round is an asset at one moment: for each of its nodes, the latest reading up to then. Nodes that report
together share a round. A late backlog is set among the readings of its own time, never among newer ones.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.alarms.rules import STALE_INTERVALS
from evinet.diagnosis import Diagnoses, diagnose
from evinet.model import Evidence, Model
from evinet.store.decoding import Decoded, Decoder, Reading

# Nodes are not in step, so the latest readings of two may lie a whole interval apart.
_SAME_TIME_INTERVALS = 1.5


@dataclass
class Rounds:
    """Rounds of any number of assets. The first five lists have an item for each round."""

    assets: list[str] = field(default_factory=list)
    times_ms: list[int] = field(default_factory=list)
    nodes: list[list[str]] = field(default_factory=list)
    health: list[list[float]] = field(default_factory=list)
    sources: list[list[int]] = field(default_factory=list)  # for each node, a place in `readings` or -1
    readings: list[Reading] = field(default_factory=list)
    new: list[int] = field(default_factory=list)  # three for each new reading: its place, round and slot
    newest: list[int] = field(default_factory=list)  # rounds that no stored reading of their asset follows
    undated: set[int] = field(default_factory=set)  # rounds whose time is only that of their arrival

    def add_state(
        self, asset: str, time_ms: int, latest: Mapping[str, Reading], health: Callable[[str], float]
    ) -> None:
        """Add one round: the asset at `time_ms`, given each node's latest reading."""
        names, start = sorted(latest), len(self.readings)
        self.readings += [latest[name] for name in names]
        self._add(asset, time_ms, names, list(map(health, names)), list(range(start, len(self.readings))))

    def current(self, now_ms: int) -> list[int]:
        """The rounds that tell an asset's present state: whatever counted in them is still fresh."""
        readings, found = self.readings, []
        for row in self.newest:
            fresh = False
            for place in self.sources[row]:
                if place < 0:
                    continue
                if readings[place].is_fresh(now_ms):
                    fresh = True
                elif readings[place].is_fresh(self.times_ms[row]):
                    break
            else:
                if fresh:
                    found.append(row)
        return found

    def _add(self, asset: str, time: int, nodes: list[str], health: list[float], sources: list[int]) -> None:
        self.assets.append(asset)
        self.times_ms.append(time)
        self.nodes.append(nodes)
        self.health.append(health)
        self.sources.append(sources)

    def add_arrivals(
        self,
        asset: str,
        arrivals: Mapping[str, list[Reading]],
        latest: Mapping[str, Reading],
        health: Callable[[str], float],
        stored: Callable[[str, int, int], list[Reading]],
    ) -> None:
        """Add the rounds that an asset's new readings make. `stored` fetches its readings of a period."""
        names = sorted({**latest, **arrivals})
        trust, readings, new = list(map(health, names)), self.readings, self.new
        timeline = _merge(arrivals)
        start = min(timeline)[0]
        current, known = [-1] * len(names), None
        ahead = newest = 0
        for held in latest.values():
            if held[0] <= start + (held[1] >> 1):
                current[names.index(held[4])] = len(readings)
                readings.append(held)
            else:
                ahead, newest = max(ahead, held.interval_ms), max(newest, held.time_ms)
        if ahead and len(names) > 1:
            period = start - STALE_INTERVALS * ahead, max(timeline)[0] + ahead // 2
            past = [reading for reading in stored(asset, *period) if reading.node in latest]
            known, timeline = set(map(id, past)), _merge({"": past, **arrivals})

        members = began = reach = when = 0  # the open round: a bit for each node in it, and its times
        wanted = False
        for place, reading in enumerate(timeline, len(readings)):
            time_ms, interval_ms, _, _, node, dated, _, _, _ = reading
            slot = names.index(node)
            if members and (members >> slot & 1 or not dated or not -reach <= time_ms - began <= reach):
                if wanted:
                    self._add(asset, when, names, trust, current[:])
                members, wanted = 0, False
            if not known or id(reading) not in known:
                new += place, len(self.sources), slot
                if not dated:  # nothing is known to be of its time
                    self.undated.add(len(self.sources))
                    self._add(asset, time_ms, names, trust, [place if n == node else -1 for n in names])
                    continue
                wanted = True
            if not members:
                began = when = time_ms
                reach = interval_ms
            if time_ms > when:
                when = time_ms
            if interval_ms >> 1 < reach:
                reach = interval_ms >> 1
            members |= 1 << slot
            current[slot] = place
        readings += timeline
        if wanted:
            if when >= newest:
                self.newest.append(len(self.sources))
            self._add(asset, when, names, trust, current)


def _merge(by_node: Mapping[str, list[Reading]]) -> list[Reading]:
    """Interleave by time, but keep each node's own order, whatever its clock says."""
    if len(by_node) == 1:
        (only,) = by_node.values()
        return only
    keys = []
    for readings in by_node.values():
        highest = 0
        for reading in readings:
            if reading[5] and reading[0] > highest:
                highest = reading[0]
            keys.append(highest)
    flat = list(chain.from_iterable(by_node.values()))
    return [flat[place] for place in sorted(range(len(flat)), key=keys.__getitem__)]


@dataclass(frozen=True)
class Fused:
    """`diagnoses` has a row for each round; `values` (rounds, nodes, features) is what went into it."""

    diagnoses: Diagnoses
    values: NDArray[np.float64]
    decoded: Decoded  # over `Rounds.readings`


def fuse(rounds: Rounds, decoder: Decoder, rule: str) -> Fused:
    """Diagnose every round, leaving out the readings that were stale by then."""
    model = decoder.model
    readings = [*rounds.readings, decoder.blank]  # a source of -1 finds the blank
    columns = [list(map(itemgetter(column), readings)) for column in range(4)]
    decoded = decoder.decode(columns[2], columns[3])
    evidence = model.decode(decoded.masses, decoded.novelty)
    if not decoded.usable.all():
        evidence[~decoded.usable] = model.evidence(decoded.values[~decoded.usable])

    width = max(1, max(map(len, rounds.sources)))
    sources = _padded(rounds.sources, width, -1, np.intp)
    age = np.array(rounds.times_ms)[:, None] - np.array(columns[0])[sources]
    interval = np.array(columns[1])[sources]
    fresh = np.abs(age) <= STALE_INTERVALS * interval
    sources[~fresh] = -1
    values, evidence = decoded.values[sources], evidence[sources]
    if width > 1:
        _set_aside_older(model, values, evidence, np.where(fresh, age, np.nan), interval)
    health = _padded(rounds.health, width, 1.0, np.float64)
    return Fused(diagnose(model, values, evidence, health=health, rule=rule), values, decoded)


def _padded(rows: Sequence[list[int] | list[float]], width: int, filler: float, kind: type) -> NDArray[Any]:
    if min(map(len, rows)) < width:
        rows = [row + [filler] * (width - len(row)) for row in rows]
    return np.fromiter(chain.from_iterable(rows), kind, len(rows) * width).reshape(-1, width)


def _set_aside_older(
    model: Model,
    values: NDArray[np.float64],
    evidence: Evidence,
    age: NDArray[np.float64],
    interval: NDArray[np.int64],
) -> None:
    """Keep a node from outvoting another on a feature that the other has measured well after it.

    An older sight of a fault is not set aside for a newer healthy reading, though: that is a disagreement.
    """
    spread = np.fmax.reduce(age, axis=1) - np.fmin.reduce(age, axis=1)
    shortest = np.where(np.isnan(age), np.inf, interval).min(axis=1)
    (rows,) = np.nonzero(spread > _SAME_TIME_INTERVALS * shortest)
    if not len(rows):
        return
    part = model.usable(values[rows])
    ages = np.where(np.isnan(part), np.nan, age[rows, :, None])  # (rounds, nodes, features)
    newest = np.nan_to_num(ages, nan=np.inf).argmin(axis=1)
    pace = np.minimum(interval[rows, :, None], np.take_along_axis(interval[rows], newest, 1)[:, None])
    older = ages - np.take_along_axis(ages, newest[:, None], 1) > _SAME_TIME_INTERVALS * pace
    if model.normal and older.any():
        alone = diagnose(model, part.reshape(-1, part.shape[-1])).diagnosis.reshape(part.shape[:2])
        healthy = alone == model.classes.index(model.normal)
        older &= healthy[:, :, None] | ~np.take_along_axis(healthy, newest, 1)[:, None]
    row, slot = np.nonzero(older.any(axis=2))
    if len(row):
        part[older] = np.nan
        values[rows[row], slot] = part[row, slot]
        evidence[rows[row], slot] = model.evidence(part[row, slot])
