"""The rows of users' tables, each ready to be judged with its asset's record and history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.alarms.replay import replay
from evinet.assets import Asset
from evinet.diagnosis import Context, Diagnoses, diagnose, look_back, with_trends
from evinet.diagnosis.advising import weigh_channels
from evinet.diagnosis.context import joined
from evinet.diagnosis.unreadable import never_normal
from evinet.model import Model
from evinet.model.views import Floats
from evinet.progress import counted
from evinet.reports.summary import Tally
from evinet.tables import Table, match_asset

Rows = NDArray[np.intp]

ROWS_AT_ONCE = 8192


class Overview(NamedTuple):
    """The few results that are kept for every row."""

    condition: NDArray[np.intp]
    urgency: Floats
    diagnosis: NDArray[np.intp]
    measured: NDArray[np.bool_]  # (rows, channels)
    matters: NDArray[np.bool_]  # (rows, channels)

    @staticmethod
    def of(found: Diagnoses) -> "Overview":
        _, matters = weigh_channels(found)
        return Overview(found.condition, found.urgency, found.diagnosis, np.isfinite(found.values), matters)


@dataclass(frozen=True)
class Samples:
    """Rows are diagnosed when they are asked for: the full results of a million would fill a gigabyte."""

    model: Model
    values: Floats  # (rows, features)
    context: Context
    series: Rows  # the rows of one asset share a number; -1 names no asset
    trends: NDArray[np.object_]  # a monitor's, or None
    unreadable: NDArray[np.bool_]  # the rows with a value that could not be read
    given: Diagnoses | None = None  # results that were made elsewhere, such as by simulated nodes

    def __len__(self) -> int:
        return len(self.values)

    @property
    def times(self) -> Floats:
        return np.asarray(self.context.times)

    def diagnoses_of(self, rows: Rows) -> Diagnoses:
        if self.given is not None:
            return never_normal(self.given[rows], self.unreadable[rows])
        return self._all[rows] if len(self) <= ROWS_AT_ONCE else self._diagnose(rows)

    def blocks(self) -> Iterator[tuple[Rows, Diagnoses]]:
        """All rows in order, a few thousand at a time."""
        for start in counted(range(0, max(len(self), 1), ROWS_AT_ONCE), "Diagnosing"):
            rows = np.arange(start, min(start + ROWS_AT_ONCE, len(self)))
            yield rows, self.diagnoses_of(rows)

    @property
    def overview(self) -> Overview:
        return self._survey[0]

    @property
    def tally(self) -> Tally:
        return self._survey[1]

    @cached_property
    def _survey(self) -> tuple[Overview, Tally]:
        parts, tally = [], Tally()
        for _, found in self.blocks():
            parts.append(Overview.of(found))
            tally.add(found)
        return Overview(*map(np.concatenate, zip(*parts, strict=True))), tally

    @cached_property
    def _all(self) -> Diagnoses:
        return self._diagnose(np.arange(len(self)))

    def _diagnose(self, rows: Rows) -> Diagnoses:
        found = diagnose(self.model, self.values[rows], context=self.context[rows])
        return never_normal(with_trends(found, self.trends[rows].tolist()), self.unreadable[rows])


def samples_of(model: Model, tables: Sequence[Table]) -> Samples:
    """The rows of these tables, one after another. An asset has one history, whichever tables it is in."""
    records, numbers = _number_assets(tables)
    places = joined([own[table.asset_index] for own, table in zip(numbers, tables, strict=True)])
    assets = np.array([*records, Asset("")], object)[places]
    series = np.where(np.array([*(bool(record.id) for record in records), False])[places], places, -1)
    values = joined([table.sound_values for table in tables])
    times = joined([table.seconds() for table in tables])
    laboratory = joined([np.full(len(table), table.kind == "laboratory") for table in tables])
    others = {
        name: joined([table.others.get(name, np.full(len(table), np.nan)) for table in tables])
        for name in dict.fromkeys(name for table in tables for name in table.others)
    }
    context = Context(others, assets, times, laboratory)
    if (with_history := laboratory & (series >= 0) & np.isfinite(times)).any():
        context = replace(context, past=look_back(model, values, context, np.where(with_history, series, -1)))
    trends = _monitors_trends(model, values, context, np.where(laboratory, -1, series))
    return Samples(model, values, context, series, trends, joined([table.bad for table in tables]))


def groups(series: Rows) -> list[Rows]:
    """The rows of each number from 0 up, in their order."""
    order = np.argsort(series, kind="stable")
    order = order[series[order] >= 0]
    return np.split(order, np.flatnonzero(np.diff(series[order])) + 1) if len(order) else []


def _number_assets(tables: Sequence[Table]) -> tuple[list[Asset], list[Rows]]:
    """One record for each asset, and for each table the numbers of its own records.

    A table's last number is for its rows without a record. Rows that name no asset are one asset in a
    monitor's file, named as the file. In a laboratory's they could be of any number of assets, and their id
    stays empty.
    """
    records: list[Asset] = []
    places: dict[str, int] = {}
    numbers = []
    for table in tables:
        stated = list(zip(table.asset_records, table.asset_fields, strict=True))
        if (table.asset_index < 0).any():
            stated.append((Asset(""), frozenset()))
        earlier, own = [record for record in records if record.id], []
        earlier_by_id = {record.id: record for record in earlier}
        for record, fields in stated:
            if not record.id and table.kind == "monitor":
                record = replace(record, id=PurePath(table.name).stem)
            known = earlier_by_id.get(record.id)
            if record.id and not (known and _same_names(known, record)):
                known = match_asset(record, earlier)
            if known:
                place = places[known.id]
                news = {name: getattr(record, name) for name in fields - {"id", "name"}}
                records[place] = replace(records[place], **news)
            else:
                place = len(records)
                if record.id and record.id in places:
                    record = replace(record, id=f"{record.id}-{place}", name=record.display_name)
                records.append(record)
                places[record.id] = place
            own.append(place)
        numbers.append(np.array(own))
    return records, numbers


def _same_names(one: Asset, other: Asset) -> bool:
    return (one.name, one.substation, one.compartment) == (other.name, other.substation, other.compartment)


def _monitors_trends(model: Model, values: Floats, context: Context, series: Rows) -> NDArray[np.object_]:
    """Each monitor's bursts and rises, from the same watch that a site keeps."""
    trends = np.full(len(values), None, object)
    for rows in groups(series):
        part = context if len(rows) == len(values) else context[rows]
        times = np.asarray(part.times)
        if np.isfinite(times).any():
            log = replay(model, times, values[rows], np.asarray(context.assets)[rows[0]], part.others)
            trends[rows] = np.fromiter(log.trends_at(times), object, len(rows))
    return trends
