"""Imports, and the readings that came from files."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, exists, func, select, update

from evinet.readings import Reading, SourceKind
from evinet.store import schema
from evinet.store.readings import READING_COLUMNS, ReadingKey, Remarks, reading_of, remarks_of
from evinet.store.rows import insert

_IMPORTS, _READINGS = schema.imports.c, schema.readings.c
_ASSETS_AT_ONCE = 500

_IMPORTED = select(
    *_READINGS["asset_id", "stream_id", "number", "kind", "sample", "replaced_by"], *READING_COLUMNS
)
_IMPORTED = _IMPORTED.where(schema.IS_IMPORTED)
_BY_KEY = update(schema.readings).where(
    _READINGS.stream_id == bindparam("stream"), _READINGS.number == bindparam("place")
)


class ImportRow(NamedTuple):
    """See the table `imports`. `changes` is described by `fleet.matching.Changes`."""

    id: int
    number: int
    time_ms: int
    author: str
    file: str
    added: int
    replaced: int
    changes: dict[str, dict[str, list[Any]] | None]
    undone_ms: int | None = None
    undone_by: str | None = None


class Imported(NamedTuple):
    """A reading from a file, or one that was typed in."""

    reading: Reading
    kind: SourceKind
    sample: str | None = None  # the laboratory's number
    remarks: Remarks = {}  # noqa: RUF012
    key: ReadingKey | None = None  # None until it is stored
    replaced: bool = False

    @property
    def is_partial(self) -> bool:
        """Whether its row had a value that could not be read, beside those that it holds."""
        return self.remarks.get("unreadable", False)


def _imported(row: Row[Any]) -> Imported:
    key = ReadingKey(row.stream_id, row.number)
    return Imported(reading_of(row), row.kind, row.sample, remarks_of(row), key, row.replaced_by is not None)


def with_imports(db: Connection, site: str | None, kind: SourceKind | None = None) -> set[int]:
    """The assets that have imported readings, or those of one kind."""
    assets = schema.assets.c
    own = [_READINGS.asset_id == assets.id, schema.IS_IMPORTED, *([_READINGS.kind == kind] if kind else [])]
    return set(
        db.scalars(select(assets.id).where(exists().where(*own), *schema.of_site(schema.assets, site)))
    )


def read_imported(db: Connection, asset_ids: Sequence[int], kind: SourceKind) -> dict[int, list[Imported]]:
    """By asset, its readings of one kind in order of time, the replaced ones included."""
    found = defaultdict(list)
    for start in range(0, len(asset_ids), _ASSETS_AT_ONCE):
        chosen = _READINGS.asset_id.in_(asset_ids[start : start + _ASSETS_AT_ONCE]), _READINGS.kind == kind
        for row in db.execute(_IMPORTED.where(*chosen).order_by(_READINGS.asset_id, _READINGS.time_ms)):
            found[row.asset_id].append(_imported(row))
    return found


def end_of_monitor_file(db: Connection, asset_id: int) -> list[Imported]:
    """Of an asset's readings from a monitor's files, the newest, and the newest that could be judged."""
    own = _IMPORTED.where(_READINGS.asset_id == asset_id, _READINGS.kind == "monitor")
    newest = own.where(_READINGS.replaced_by.is_(None)).order_by(_READINGS.time_ms.desc()).limit(1)
    sound = newest.where(_READINGS.condition.is_not(None))
    rows = {row for query in (sound.where(_READINGS.dated), sound, newest) for row in db.execute(query)}
    return sorted(map(_imported, rows), key=lambda each: each.reading.time_ms)


def mark_replaced(db: Connection, keys: Iterable[ReadingKey], import_id: int) -> None:
    if rows := [{"stream": key.stream_id, "place": key.number} for key in keys]:
        db.execute(_BY_KEY.values(replaced_by=import_id), rows)


def set_remarks(db: Connection, key: ReadingKey, remarks: Remarks) -> None:
    db.execute(_BY_KEY.values(remarks=json.dumps(remarks)), {"stream": key.stream_id, "place": key.number})


def next_import_number(db: Connection, site: str) -> int:
    return (
        db.scalar(select(func.max(_IMPORTS.number)).where(*schema.of_site(schema.imports, site))) or 0
    ) + 1


def write_import(db: Connection, site: str, row: ImportRow) -> None:
    columns = {"site_id": schema.id_of(site), **row._asdict(), "changes": json.dumps(row.changes)}
    insert(db, schema.imports, [columns], on_conflict="update")


def read_imports(db: Connection, site: str) -> list[ImportRow]:
    """The newest first."""
    query = select(*_IMPORTS[ImportRow._fields]).where(*schema.of_site(schema.imports, site))
    rows = map(ImportRow._make, db.execute(query.order_by(_IMPORTS.number.desc())))
    return [row._replace(changes=json.loads(str(row.changes))) for row in rows]


def replacing_imports(db: Connection, import_id: int) -> set[int]:
    """The ids of the later imports that have replaced readings of this one."""
    own = _READINGS.stream_id == import_id, _READINGS.replaced_by.is_not(None)
    return set(db.scalars(select(_READINGS.replaced_by).where(*own).distinct()))


def assets_of(db: Connection, import_id: int) -> set[int]:
    return set(db.scalars(select(_READINGS.asset_id).where(_READINGS.stream_id == import_id).distinct()))


def delete_imported(db: Connection, import_id: int, most: int) -> set[int]:
    """Delete an import's first readings, and bring back those that it replaced. Return their assets."""
    own = [_READINGS.stream_id == import_id]
    own.append(_READINGS.number < (db.scalar(select(func.min(_READINGS.number)).where(*own)) or 0) + most)
    asset_ids = set(db.scalars(select(_READINGS.asset_id).where(*own).distinct()))
    db.execute(delete(schema.readings).where(*own))
    for asset_id in asset_ids:
        replaced = _READINGS.asset_id == asset_id, schema.IS_IMPORTED, _READINGS.replaced_by == import_id
        db.execute(update(schema.readings).where(*replaced).values(replaced_by=None))
    return asset_ids


def has_readings_of_import(db: Connection, import_id: int) -> bool:
    return bool(db.scalar(select(exists().where(_READINGS.stream_id == import_id))))


def has_readings(db: Connection, asset_id: int) -> bool:
    return bool(db.scalar(select(exists().where(_READINGS.asset_id == asset_id))))
