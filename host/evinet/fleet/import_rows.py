"""Judging an import's readings, and making rows of them in portions that each fit a short transaction."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from evinet.alarms.replay import replay
from evinet.diagnosis import Context, Trend, diagnose, with_trends
from evinet.diagnosis.unreadable import never_normal
from evinet.fleet.imported import Series, as_arrays
from evinet.fleet.trends import trend_to_json
from evinet.model import Model
from evinet.store.assets import RegisterEntry
from evinet.store.imports import Imported
from evinet.store.outcomes import outcome_columns
from evinet.store.readings import ReadingKey, reading_row


class Addition(NamedTuple):
    """What an import brings for one asset."""

    entry: RegisterEntry
    model: Model
    series: Series  # the new readings among the stored ones that stay
    replaced: set[ReadingKey]


class Portion(NamedTuple):
    additions: Sequence[Addition]
    rows: list[dict[str, Any]]  # for the table `readings`
    replaced: list[ReadingKey]
    final_trends: dict[int, str | None]  # by asset, the JSON of a monitor's trend at its newest reading


def portions(additions: Sequence[Addition], import_id: int, size: int) -> Iterator[Portion]:
    """Each has at most `size` rows. Only an asset with more than that is split, and then its newest readings
    come first, so that old history never stands for it."""
    by_model = defaultdict(list)
    for addition in additions:
        by_model[addition.model].append(addition)
    for model, same_model in by_model.items():
        group: list[Addition] = []
        count = 0
        for addition in same_model:
            if group and count + len(addition.series.readings) > size:
                yield from _judge(model, group, import_id, size)
                group, count = [], 0
            group.append(addition)
            count += len(addition.series.readings)
        yield from _judge(model, group, import_id, size)


def _judge(model: Model, group: Sequence[Addition], import_id: int, size: int) -> Iterator[Portion]:
    """Give each new reading the diagnosis that it gets among its asset's others."""
    values, context = as_arrays(model, [addition.series for addition in group])
    readings = [(addition.entry.row_id, each) for addition in group for each in addition.series.readings]
    trends: list[Trend | None] = []
    final_trends = {}
    for addition in group:
        own = slice(len(trends), len(trends) + len(addition.series.readings))
        if addition.series.readings[0].kind == "monitor":
            trends += _trends(model, addition.series, values[own], context[own])
            final_trends[addition.entry.row_id] = trend_to_json(trends[-1])
        else:
            trends += [None] * len(addition.series.readings)
    new = np.flatnonzero([each.key is not None and each.key.stream_id == import_id for _, each in readings])
    replaced = [key for addition in group for key in addition.replaced]
    for end in range(len(new), 0, -size):
        part = new[max(end - size, 0) : end]
        found = diagnose(model, values[part], context=context[part])
        found = with_trends(found, [trends[at] for at in part])
        outcomes = outcome_columns(never_normal(found, [readings[at][1].is_partial for at in part]))
        rows = [_row(*readings[at]) | outcome for at, outcome in zip(part, outcomes, strict=True)]
        yield Portion(group, rows, replaced, final_trends)
        replaced = []


def _trends(model: Model, series: Series, values: np.ndarray, context: Context) -> list[Trend | None]:
    """A monitor's bursts and rises at each of its readings."""
    if not any(each.reading.dated for each in series.readings):
        return [None] * len(values)
    times = np.asarray(context.times)
    replayed = replay(model, times, values, series.asset, context.others, degassed=series.degassed)
    return replayed.trends_at(times)


def _row(row_id: int, each: Imported) -> dict[str, Any]:
    assert each.key
    remarks = json.dumps(each.remarks) if each.remarks else None
    own = {"kind": each.kind, "sample": each.sample, "remarks": remarks}
    return reading_row(row_id, each.key, each.reading) | own
