"""Judging the readings that came from files, just as `evinet triage` judges the files themselves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from datetime import date
from math import nan
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from evinet.assets import Asset
from evinet.channels import in_usual_order
from evinet.diagnosis import Context, Diagnoses, diagnose, look_back, with_trends
from evinet.diagnosis.unreadable import never_normal
from evinet.fleet.trends import trend_from_json
from evinet.model import Model
from evinet.reports.triage import TriageEntry, triage
from evinet.site.register import GAS_REMOVING_EVENTS
from evinet.store.assets import RegisterEntry, read_log
from evinet.store.catalogue import Catalogue
from evinet.store.imports import Imported, end_of_monitor_file, read_imported, with_imports

_DAY_MS = 86_400_000


class Assessment(NamedTuple):
    """An asset's line of the triage list, and the diagnoses whose `line.row` it rests on."""

    line: TriageEntry
    diagnoses: Diagnoses
    imported: Imported | None = None  # that row's reading, if it came from a file
    before: Imported | None = None  # the sample before it

    @property
    def urgency(self) -> tuple[int, float]:
        """Compares as greater the more urgent it is. Unknown is the least."""
        return self.line.condition, self.line.diagnosis["urgency"] or 0


class Series(NamedTuple):
    """One asset's imported readings, oldest first."""

    asset: Asset
    readings: Sequence[Imported]
    degassed: Sequence[float] = ()  # Unix seconds


def degassings(db: Connection, site: str | None) -> dict[int, list[float]]:
    """By asset, the Unix times at which its gas was taken out."""
    found = defaultdict(list)
    for line in read_log(db, site, kinds=GAS_REMOVING_EVENTS):
        found[line.asset_id].append(line.time_ms / 1000)
    return found


def as_arrays(model: Model, series: Sequence[Series]) -> tuple[np.ndarray, Context]:
    """The features (rows, features) of all the readings, and their context with each sample's past."""
    rows = [each for one in series for each in one.readings]
    numbers = np.repeat(np.arange(len(series)), [len(one.readings) for one in series])
    others = in_usual_order(set().union(*(each.reading.values for each in rows)) - set(model.features))
    channels, width = [*model.features, *others], len(model.features)
    table = np.array([[each.reading.values.get(name, nan) for name in channels] for each in rows])
    table = table.reshape(len(rows), len(channels))
    times = np.array([each.reading.time_ms / 1000 if each.reading.dated else nan for each in rows])
    laboratory = np.array([each.kind == "laboratory" for each in rows], bool)
    assets = np.array([replace(one.asset, retired=False) for one in series], object)[numbers]
    context = Context(dict(zip(others, table.T[width:], strict=True)), assets, times, laboratory)
    if (has_history := laboratory & np.isfinite(times)).any():
        degassed = {number: one.degassed for number, one in enumerate(series) if one.degassed}
        past = look_back(model, table[:, :width], context, np.where(has_history, numbers, -1), degassed)
        context = replace(context, past=past)
    return table[:, :width], context


def assess_imported(
    db: Connection, catalogue: Catalogue, entries: Sequence[RegisterEntry], with_nodes: Set[int], today: date
) -> dict[int, Assessment]:
    """By asset, how it stands by its imported readings, for those of the `entries` that have any.

    A monitor's file no longer counts for an asset that is `with_nodes`: the node is newer.
    """
    if not entries:
        return {}
    samples = read_imported(db, [entry.row_id for entry in entries], "laboratory")
    with_files, degassed = with_imports(db, None, "monitor") - with_nodes, degassings(db, None)
    groups: dict[tuple[str, Model], dict[int, Series]] = defaultdict(dict)
    for entry in entries:
        row_id = entry.row_id
        own = samples.get(row_id, []) + (end_of_monitor_file(db, row_id) if row_id in with_files else [])
        if own := _still_telling(own):
            model = catalogue[entry.asset.model_id or b""]
            groups[entry.site, model][row_id] = Series(entry.asset, own, degassed.get(row_id, ()))
    found = {}
    for (_, model), group in groups.items():
        row_ids = {one.asset.id: row_id for row_id, one in group.items()}
        for assessment in _assess(model, list(group.values()), today):
            found[row_ids[assessment.line.asset.id]] = assessment
    return found


def _still_telling(readings: Iterable[Imported]) -> list[Imported]:
    """Without the replaced ones. An undated one may be the newest only until one is taken after it came."""
    kept = [each for each in readings if not each.replaced]
    whole = (each.reading for each in kept if each.reading.values and not each.is_partial)
    taken = max((reading.time_ms for reading in whole if reading.dated), default=0)
    return [each for each in kept if each.reading.dated or each.reading.time_ms > taken]


def _assess(model: Model, series: Sequence[Series], today: date) -> Iterator[Assessment]:
    values, context = as_arrays(model, series)
    rows = [each for one in series for each in one.readings]
    chosen = _deciding_rows(model, series, today)
    trends = [trend_from_json(rows[row].remarks.get("trend")) for row in chosen]
    found = with_trends(diagnose(model, values[chosen], context=context[chosen]), trends)
    found = never_normal(found, [rows[row].is_partial for row in chosen])
    problems = {place: why for place, row in enumerate(chosen) if (why := rows[row].remarks.get("problem"))}
    by_id = {one.asset.id: one for one in series}
    for line in triage(found, today, problems):
        own = rows[chosen[line.row]]
        earlier = (each for each in reversed(by_id[line.asset.id].readings) if _precedes(each, own))
        yield Assessment(line, found, own, next(earlier, None))


def _precedes(one: Imported, other: Imported) -> bool:
    reading = one.reading
    return bool(reading.dated and reading.values and reading.time_ms < other.reading.time_ms)


def _deciding_rows(model: Model, series: Sequence[Series], today: date) -> list[int]:
    """The rows that triage could choose. It never goes back beyond the last sample of every channel."""
    today_number = (today - date(1970, 1, 1)).days
    chosen, start = [], 0
    for one in series:
        days = [each.reading.time_ms // _DAY_MS for each in one.readings]
        is_sample = [each.kind == "laboratory" and each.reading.dated for each in one.readings]
        last_days: dict[str, int] = {}
        for each, day, sample in zip(one.readings, days, is_sample, strict=True):
            is_sound = not each.is_partial and any(map(each.reading.values.get, model.features))
            if sample and day <= today_number and is_sound:
                last_days.update(dict.fromkeys(each.reading.values, day))
        first = min(last_days.values(), default=min(days))
        chosen += [start + row for row, day in enumerate(days) if day >= first or not is_sample[row]]
        start += len(one.readings)
    return chosen
