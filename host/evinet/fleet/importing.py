"""Storing laboratory samples and monitors' histories in a site.

An import is worked out and judged before the database is locked, since an aggregator may be writing there.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import isnan
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from evinet import progress
from evinet.errors import EvinetError
from evinet.fleet import import_log
from evinet.fleet.import_rows import Addition, Portion, portions
from evinet.fleet.imported import Series, degassings
from evinet.fleet.matching import Changes, assets_of_rows
from evinet.fleet.queries import Queries
from evinet.fleet.repeats import new_and_replaced
from evinet.readings import Reading, SourceKind
from evinet.site.names import check_asset_name
from evinet.site.register import Register, drafting, editing, write_draft
from evinet.store import imports, schema
from evinet.store.imports import Imported, ImportRow
from evinet.store.readings import ReadingKey, Remarks, add_readings
from evinet.tables import Note, Table
from evinet.tables.notes import some_of

_SOURCES: dict[SourceKind, str] = {"laboratory": "laboratory", "monitor": "monitor's file"}
_DAY_S = 86400
_TRIES = 10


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
        if not self.added:
            return "nothing new" + f"; {_count(self.known, what)} stored already" * bool(self.known)
        parts = [f"{_count(self.added, what)} for {_count(len(self.assets), 'asset')}"]
        parts += [f"{len(self.new_assets):,} of them new"] * bool(self.new_assets)
        parts += [f"replacing {self.replaced:,}"] * bool(self.replaced)
        return ", ".join(parts) + f"; {_count(self.known, what)} stored already" * bool(self.known)


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


class _Plan(NamedTuple):
    draft: Register  # with the assets that are added or filled in
    row: ImportRow  # for the list of imports, with nothing counted yet
    additions: list[Addition]
    report: ImportReport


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
    """Store a table's rows. `asset` names the asset of rows that name none.

    New assets are added to the register, with the model `model_id` or else the site's. A large import that is
    cut short is listed with what it stored: it can be undone, or finished by importing the file again.
    """
    check_importable(table, asset)
    for _ in range(_TRIES):
        with drafting(queries.store, site, author, queries.clock) as draft:
            plan = _plan(queries, draft, table, asset, model_id)
        if preview or not plan.additions or _store(queries, plan):
            return plan.report
    raise table.error("the register kept changing meanwhile, so nothing was stored; try again")


def check_importable(table: Table, asset: str | None) -> None:
    table.require_rows()
    if table.kind == "monitor" or not table.has_no_date_column:
        table.require_times()
    if asset is not None:
        check_asset_name(asset)
    if asset is None and table.assets is None and table.kind == "laboratory":
        hint = "give --asset NAME, or --column asset=HEADING"
        raise table.error(Note("no column names the asset", serious=True, hint=hint))


def as_typed_in(table: Table, now: float) -> Table:
    """A sample from `read_sample`. Whoever typed it can correct it at once, so a slip is refused."""
    if table.require_times().seconds()[0] > now + _DAY_S:
        raise EvinetError("the sample's date is in the future")
    return replace(table, name="typed in")


def _plan(
    queries: Queries, draft: Register, table: Table, asset: str | None, model_id: bytes | None
) -> _Plan:
    db, changes, report = draft.db, Changes(), ImportReport(table.name, table.kind)
    queries.catalogue.refresh(db)
    asset_ids = assets_of_rows(draft, table, asset, model_id, changes)
    offered = _readings_by_asset(table, asset_ids, draft.now_ms, report)
    stored = imports.read_imported(db, [draft.entries[key].row_id for key in offered], table.kind)
    degassed, import_id, additions = degassings(db, draft.site), schema.random_id(), []
    for key, readings in progress.counted(offered.items(), "Looking for new readings"):
        entry = draft.entries[key]
        new, replaced = new_and_replaced(readings, stored[entry.row_id])
        report.known += len(readings) - len(new)
        if not new:
            continue
        numbered = enumerate(sorted(new, key=_time_of), report.added + 1)
        new = [each._replace(key=ReadingKey(import_id, number)) for number, each in numbered]
        kept = [each for each in stored[entry.row_id] if not each.replaced and each.key not in replaced]
        series = Series(entry.asset, sorted(kept + new, key=_time_of), degassed.get(entry.row_id, ()))
        additions.append(Addition(entry, queries.model_of(entry), series, replaced))
        report.added += len(new)
        report.replaced += len(replaced)
        report.assets.append(key)
        if entry.asset.retired:
            report.warnings.append(f"{entry.asset.display_name} is retired, so its readings raise no alarm")
    report.new_asset_ids = [key for key, changed in changes.items() if changed is None]
    report.new_assets = [draft.entries[key].asset.display_name for key in report.new_asset_ids]
    row = ImportRow(
        id=import_id,
        number=imports.next_import_number(db, draft.site),
        time_ms=draft.now_ms,
        author=draft.author,
        file=table.name,
        added=0,
        replaced=0,
        changes=changes,
    )
    return _Plan(draft, row, additions, report)


def _time_of(each: Imported) -> int:
    return each.reading.time_ms


def _readings_by_asset(
    table: Table, asset_ids: Sequence[str | None], now_ms: int, report: ImportReport
) -> dict[str, list[Imported]]:
    """A row that could not be read is kept too, so that an older sample does not stand for it."""
    problems = {problem.row: f"{table.name}, {problem}" for problem in reversed(table.problems)}
    found, nameless = defaultdict(list), []
    for row, (key, seconds) in enumerate(zip(asset_ids, table.seconds().tolist(), strict=True)):
        values, dated = table.measurements(row), not isnan(seconds)
        if key is None:
            nameless += [table.where(row)] * bool(values)
        elif values or table.kind == "laboratory":
            reading = Reading(
                _SOURCES[table.kind], round(seconds * 1000) if dated else now_ms, values, dated=dated
            )
            remarks = Remarks(problem=problems[row]) if row in problems else Remarks()
            if values and table.bad[row]:
                remarks["unreadable"] = True
            sample = (table.samples[row] or None) if table.samples else None
            found[key].append(Imported(reading, table.kind, sample, remarks))
    if nameless:
        where = some_of(nameless, 5)
        report.warnings.append(f"{_count(len(nameless), 'row')} without an asset's name not stored: {where}")
    if blank := len(table) - len(nameless) - sum(map(len, found.values())):
        report.warnings.append(f"{_count(blank, 'row')} without a measurement not stored")
    if table.has_no_date_column:
        report.warnings.append(
            "no column holds dates, so each sample counts as its asset's newest until a later one is taken;"
            " the same samples with dates would replace them"
        )
    if future := [table.where(int(row)) for row in np.flatnonzero(table.seconds() > now_ms / 1000 + _DAY_S)]:
        report.warnings.append(f"{_count(len(future), 'row')} dated in the future: {some_of(future, 5)}")
    return found


def _store(queries: Queries, plan: _Plan) -> bool:
    """Return False, with nothing stored, if the site has changed since the plan was made."""
    draft, site = plan.draft, plan.draft.site
    pending = portions(plan.additions, plan.row.id, import_log.ROWS_A_TRANSACTION)
    first = next(pending)
    for addition in first.additions:
        draft.touch(addition.entry.asset.id)
    with queries.store.writing() as db:
        if not write_draft(db, draft):
            return False
        for model in {addition.model for addition in plan.additions}:
            queries.catalogue.add(db, model)  # the readings name the model that judged them
        row = _write(db, site, plan.row, first)
    own_revisions = {draft.revision}
    for portion in pending:
        progress.report("Storing", row.added / plan.report.added)
        time.sleep(import_log.PAUSE_S)
        with editing(queries.store, site, draft.author, queries.clock) as register:
            _check_undisturbed(register, row, portion, own_revisions)
            own_revisions.add(register.revision)
            for addition in portion.additions:
                register.touch(addition.entry.asset.id)
            row = _write(register.db, site, row, portion)
    plan.report.number = row.number
    return True


def _check_undisturbed(register: Register, row: ImportRow, portion: Portion, own_revisions: set[int]) -> None:
    """Had another import of the same file begun meanwhile, going on would store its readings twice."""
    stopped = f"{row.file}: import {row.number} stopped after {_count(row.added, 'reading')}"
    if any(each.undone_ms for each in imports.read_imports(register.db, register.site) if each.id == row.id):
        raise EvinetError(f"{stopped}, since it was undone")
    for addition in portion.additions:
        entry = register.entries[addition.entry.asset.id]
        if entry.revision != addition.entry.revision and entry.revision not in own_revisions:
            name = entry.asset.display_name
            raise EvinetError(f"{stopped}, since {name} was changed meanwhile; import it again for the rest")


def _write(db: Connection, site: str, row: ImportRow, portion: Portion) -> ImportRow:
    """Store a portion, and return the import's row with that counted."""
    imports.mark_replaced(db, portion.replaced, row.id)
    add_readings(db, portion.rows)
    for row_id, trend in portion.final_trends.items():
        for last in imports.end_of_monitor_file(db, row_id):
            assert last.key
            imports.set_remarks(db, last.key, last.remarks | {"trend": trend})
    row = row._replace(added=row.added + len(portion.rows), replaced=row.replaced + len(portion.replaced))
    imports.write_import(db, site, row)
    return row
