"""A site's earlier imports: listing them, and undoing one."""

import time
from typing import Any

from sqlalchemy import Connection

from evinet.alarms.alarm import utc_text
from evinet.errors import EvinetError
from evinet.fleet.queries import Queries
from evinet.site.register import Register, editing
from evinet.store import imports
from evinet.store.imports import ImportRow

# SQLite has one writer at a time, and the others give up after ten seconds. So a large import is written and
# deleted in several transactions, with a pause that is longer than the others' wait between two tries.
ROWS_A_TRANSACTION = 10_000
PAUSE_S = 0.15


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


def assets_of_import(queries: Queries, site: str, number: int) -> set[int]:
    """The `row_id` of each asset that has readings from that import."""
    with queries.store.reading() as db:
        found = [row.id for row in imports.read_imports(db, site) if row.number == number]
        return imports.assets_of(db, found[0]) if found else set()


def undo_import(queries: Queries, site: str, number: int, author: str) -> ImportRow:
    """Take an import's readings out, and bring back those that it replaced.

    An asset that it added is retired, unless it has other readings or a node.
    """
    while True:  # each asset's oldest readings go first, so that old history never stands for it
        with editing(queries.store, site, author, queries.clock) as register:
            db, row = register.db, _undoable(register.db, site, number)
            touched = imports.delete_imported(db, row.id, ROWS_A_TRANSACTION)
            for key in [key for key, entry in register.entries.items() if entry.row_id in touched]:
                register.touch(key)
            if not imports.has_readings_of_import(db, row.id):
                _undo_changes(register, row)
                row = row._replace(undone_ms=register.now_ms, undone_by=register.author)
                imports.write_import(db, site, row)
                return row
        time.sleep(PAUSE_S)


def _undoable(db: Connection, site: str, number: int) -> ImportRow:
    every = {each.id: each for each in imports.read_imports(db, site)}
    if not (row := next((each for each in every.values() if each.number == number), None)):
        raise EvinetError(f"site {site} has no import {number}")
    if row.undone_ms:
        raise EvinetError(f"import {number} was undone already")
    if later := imports.replacing_imports(db, row.id):
        latest = max(every[each].number for each in later)
        raise EvinetError(f"import {latest} has replaced samples of import {number}; undo that one first")
    return row


def _undo_changes(register: Register, row: ImportRow) -> None:
    for key, changed in row.changes.items():
        entry = register.entries[key]
        if changed is not None:
            untouched = {
                name: old for name, (old, new) in changed.items() if getattr(entry.asset, name) == new
            }
            register.change(key, untouched)
        elif entry.in_service and not (
            imports.has_readings(register.db, entry.row_id) or register.nodes_of(key)
        ):
            register.retire(key, f"Import {row.number}, which added it, was undone.")
