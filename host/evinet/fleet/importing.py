"""Storing laboratory samples and monitors' histories in a site, and undoing that."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evinet.alarms.alarm import utc_text
from evinet.alarms.replay import replay
from evinet.diagnosis import Context, Trend, diagnose, with_trends
from evinet.errors import EvinetError
from evinet.fleet.imported import Series, as_arrays, degassings
from evinet.fleet.matching import Changes, assets_of_rows
from evinet.fleet.queries import Queries
from evinet.fleet.trends import trend_to_json
from evinet.model import Model
from evinet.readings import Reading, SourceKind
from evinet.site.register import Register, editing
from evinet.store import imports, schema
from evinet.store.imports import Imported, ImportRow
from evinet.store.outcomes import outcome_columns
from evinet.store.readings import ReadingKey, Remarks, add_readings, reading_row
from evinet.tables import Table

_SOURCES: dict[SourceKind, str] = {"laboratory": "laboratory", "monitor": "monitor's file"}
_DAY_MS = 86_400_000
_ROWS_AT_ONCE = 8192


@dataclass
class ImportReport:
    """What an import did or, in a preview, would do."""

    file: str
    kind: str
    number: int | None = None  # to undo it by; None for a preview, or if nothing was new
    added: int = 0  # readings, those that replace others included
    replaced: int = 0
    known: int = 0  # were stored already
    assets: list[str] = field(default_factory=list)  # the ids of those that got readings
    new_assets: list[str] = field(default_factory=list)  # display names
    new_asset_ids: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def summary(self) -> str:
        what = "sample" if self.kind == "laboratory" else "reading"
        parts = [f"{_count(self.added, what)} for {_count(len(self.assets), 'asset')}"]
        parts += [f"{len(self.new_assets):,} of them new"] * bool(self.new_assets)
        parts += [f"replacing {self.replaced:,}"] * bool(self.replaced)
        return ", ".join(parts) + f"; {_count(self.known, what)} stored already" * bool(self.known)


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


class _PreviewOnlyError(Exception):
    """Rolls the transaction back."""


def import_table(
    queries: Queries,
    site: str,
    table: Table,
    author: str,
    *,
    asset: str | None = None,
    preview: bool = False,
    model_id: bytes | None = None,
) -> ImportReport:
    """Store a table's rows, all or none. `asset` names the asset of rows that name none.

    New assets are added to the register, with the model `model_id` or else the site's.
    """
    table.require_rows()
    table.require_times()
    report = ImportReport(table.name, table.kind)
    try:
        with editing(queries.store, site, author, queries.clock) as register:
            queries.catalogue.refresh(register.db)
            _import(queries, register, table, asset, model_id, report)
            if preview or not report.added:
                raise _PreviewOnlyError
    except _PreviewOnlyError:
        report.number = None
    return report


def _import(
    queries: Queries,
    register: Register,
    table: Table,
    asset: str | None,
    model_id: bytes | None,
    report: ImportReport,
) -> None:
    db, changes = register.db, Changes()
    asset_ids = assets_of_rows(register, table, asset, model_id, changes)
    offered = _readings_by_asset(table, asset_ids, register.now_ms, report)
    row_ids = {key: register.entries[key].row_id for key in offered}
    stored = imports.read_imported(db, list(row_ids.values()), table.kind)
    degassed, import_id = degassings(db, register.site), schema.random_id()

    groups: dict[Model, dict[int, Series]] = defaultdict(dict)
    for key, row_id in row_ids.items():
        new, replaced = _sort_out(offered[key], stored[row_id])
        report.known += len(offered[key]) - len(new)
        report.replaced += len(replaced)
        if not new:
            continue
        new = [each._replace(key=ReadingKey(import_id, at)) for at, each in enumerate(new, report.added + 1)]
        report.added += len(new)
        report.assets.append(key)
        imports.mark_replaced(db, replaced, import_id)
        kept = [each for each in stored[row_id] if not each.replaced and each.key not in replaced]
        entry = register.entries[key]
        if entry.asset.retired:
            report.warnings.append(f"{entry.asset.display_name} is retired, so its readings raise no alarm")
        register.touch(key)
        history = sorted(kept + new, key=lambda each: each.reading.time_ms)
        groups[queries.model_of(entry)][row_id] = Series(entry.asset, history, degassed.get(row_id, ()))
    for model, group in groups.items():
        _judge_and_store(register, model, group, import_id)

    report.number = imports.next_import_number(db, register.site)
    report.new_asset_ids = [key for key, changed in changes.items() if changed is None]
    report.new_assets = [register.entries[key].asset.display_name for key in report.new_asset_ids]
    facts = register.now_ms, register.author, table.name, report.added, report.replaced
    imports.write_import(db, register.site, ImportRow(import_id, report.number, *facts, changes))


def _readings_by_asset(
    table: Table, asset_ids: Sequence[str | None], now_ms: int, report: ImportReport
) -> dict[str, list[Imported]]:
    """A row that could not be read is kept too, so that an older sample does not stand for it."""
    problems = {problem.row: f"{table.name}, {problem}" for problem in reversed(table.problems)}
    found, nameless = defaultdict(list), []
    for row, (key, time) in enumerate(zip(asset_ids, table.seconds().tolist(), strict=True)):
        values, dated = table.measurements(row), time == time
        if key is None:
            nameless += [table.where(row)] * bool(values)
        elif values or (table.kind == "laboratory" and (dated or row in problems)):
            reading = Reading(
                _SOURCES[table.kind], round(time * 1000) if dated else now_ms, values, dated=dated
            )
            remarks = Remarks(problem=problems[row]) if row in problems else Remarks()
            sample = (table.samples[row] or None) if table.samples else None
            found[key].append(Imported(reading, table.kind, sample, remarks))
    if nameless:
        where = ", ".join(nameless[:5]) + ", ..." * (len(nameless) > 5)
        report.warnings.append(f"{_count(len(nameless), 'row')} without an asset's name not stored: {where}")
    return found


def _sort_out(
    offered: Sequence[Imported], stored: Sequence[Imported]
) -> tuple[list[Imported], set[ReadingKey]]:
    """Those of one asset's readings that are new, and the stored ones that they replace."""
    unmatched = Counter(map(_content, stored))
    new = []
    for each in offered:
        unmatched[content := _content(each)] -= 1
        if unmatched[content] < 0:
            new.append(each)
    repeated = set(map(_content, offered))
    corrections = {mark for each in new for mark in _corrects(each)}
    replaceable = (each for each in stored if not each.replaced and _content(each) not in repeated)
    return new, {each.key for each in replaceable if each.key and _mark(each) in corrections}


def _content(each: Imported) -> tuple[object, ...]:
    reading = each.reading
    return reading.dated and reading.time_ms, each.sample, frozenset(reading.values.items())


def _mark(stored: Imported) -> tuple[object, ...] | None:
    """What a later reading must share with a stored one to replace it."""
    reading, day = stored.reading, stored.reading.time_ms // _DAY_MS
    if not reading.dated:
        return "undated", stored.sample or frozenset(reading.values.items())
    if stored.sample:
        return "numbered", day, stored.sample
    return None if reading.values else ("unreadable", day)


def _corrects(new: Imported) -> Iterator[tuple[object, ...]]:
    reading, day = new.reading, new.reading.time_ms // _DAY_MS
    if reading.dated and reading.values:
        yield "undated", new.sample or frozenset(reading.values.items())
        yield "unreadable", day
        yield "numbered", day, new.sample


def _judge_and_store(register: Register, model: Model, group: Mapping[int, Series], import_id: int) -> None:
    """Store the new readings, each with the diagnosis that it gets among its asset's others."""
    values, context = as_arrays(model, list(group.values()))
    rows = [(row_id, each) for row_id, one in group.items() for each in one.readings]
    trends: list[Trend | None] = []
    for one in group.values():
        trends += _trends(model, one, values[len(trends) :], context, len(trends))
    new = np.array([at for at, (_, each) in enumerate(rows) if each.key and each.key.stream_id == import_id])
    for part in np.split(new, range(_ROWS_AT_ONCE, len(new), _ROWS_AT_ONCE)):
        found = diagnose(model, values[part], context=context[part])
        outcomes = outcome_columns(with_trends(found, [trends[at] for at in part]))
        add_readings(
            register.db, (_row(*rows[at]) | outcome for at, outcome in zip(part, outcomes, strict=True))
        )
    end = 0
    for row_id, one in group.items():
        end += len(one.readings)
        for last in (
            imports.end_of_monitor_file(register.db, row_id) if one.readings[0].kind == "monitor" else ()
        ):
            assert last.key
            imports.set_remarks(
                register.db, last.key, last.remarks | {"trend": trend_to_json(trends[end - 1])}
            )


def _trends(
    model: Model, one: Series, values: np.ndarray, context: Context, start: int
) -> list[Trend | None]:
    """A monitor's bursts and rises at each of its readings, which begin at row `start` of the context."""
    count = len(one.readings)
    if one.readings[0].kind != "monitor" or not any(each.reading.dated for each in one.readings):
        return [None] * count
    own = context[start : start + count]
    return replay(model, own.times, values[:count], one.asset, own.others, degassed=one.degassed).trends_at(
        own.times
    )


def _row(row_id: int, each: Imported) -> dict[str, Any]:
    assert each.key
    remarks = json.dumps(each.remarks) if each.remarks else None
    return reading_row(row_id, each.key, each.reading) | {
        "kind": each.kind,
        "sample": each.sample,
        "remarks": remarks,
    }


def list_imports(queries: Queries, site: str) -> list[dict[str, Any]]:
    """As JSON objects, the newest first."""
    with queries.store.reading() as db:
        rows = imports.read_imports(db, site)
    return [
        {
            "number": row.number,
            "time": utc_text(row.time_ms / 1000),
            "by": row.author,
            "file": row.file,
            "added": row.added,
            "replaced": row.replaced,
            "undone": row.undone_ms and utc_text(row.undone_ms / 1000),
            "undone_by": row.undone_by,
        }
        for row in rows
    ]


def undo_import(queries: Queries, site: str, number: int, author: str) -> ImportRow:
    """Take an import's readings out, and bring back those that it replaced.

    An asset that it added is retired, unless it has other readings or a node.
    """
    with editing(queries.store, site, author, queries.clock) as register:
        db = register.db
        every = {each.id: each for each in imports.read_imports(db, site)}
        if not (row := next((each for each in every.values() if each.number == number), None)):
            raise EvinetError(f"site {site} has no import {number}; `evinet import --list` lists them")
        if row.undone_ms:
            raise EvinetError(f"import {number} was undone already")
        if later := imports.replacing_imports(db, row.id):
            first = max(every[each].number for each in later)
            raise EvinetError(f"import {first} has replaced samples of import {number}; undo that one first")
        touched = imports.delete_imported(db, row.id)
        for key, entry in list(register.entries.items()):
            if entry.row_id in touched:
                register.touch(key)
        _undo_changes(register, row)
        row = row._replace(undone_ms=register.now_ms, undone_by=register.author)
        imports.write_import(db, site, row)
    return row


def _undo_changes(register: Register, row: ImportRow) -> None:
    for key, changed in row.changes.items():
        entry = register.entries[key]
        if changed is not None:
            register.change(
                key, {n: old for n, (old, new) in changed.items() if getattr(entry.asset, n) == new}
            )
        elif entry.in_service and not (
            imports.has_readings(register.db, entry.row_id) or register.nodes_of(key)
        ):
            register.retire(key, f"Import {row.number}, which added it, was undone.")
