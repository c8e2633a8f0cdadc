"""Each site's own row."""

import json
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select, update

from evinet.errors import EvinetError
from evinet.store import schema
from evinet.store.database import Store
from evinet.store.models import BUILT_IN
from evinet.store.rows import insert

_SITES = schema.sites.c
_REVISION = select(_SITES.revision).where(_SITES.id == bindparam("site"))


class SiteRow(NamedTuple):
    """See the table `sites`."""

    id: int
    name: str
    database_id: str
    model_id: bytes
    rule: str | None
    heartbeat_ms: int | None
    status: dict[str, Any]
    revision: int
    destinations: list[str]
    retention_ms: int | None


def read_sites(db: Connection, name: str | None = None) -> dict[int, SiteRow]:
    """Every site in order of name, or only the one of that `name`, by id."""
    return {
        row.id: SiteRow(
            id=row.id,
            name=row.name,
            database_id=row.database_id,
            model_id=row.model_id or BUILT_IN,
            rule=row.rule,
            heartbeat_ms=row.heartbeat_ms,
            status=json.loads(row.status or "{}"),
            revision=row.revision or 0,
            destinations=json.loads(row.destinations or "[]"),
            retention_ms=row.retention_ms,
        )
        for row in db.execute(select(schema.sites).order_by(_SITES.name))
        if name in (None, row.name)
    }


def update_site(db: Connection, name: str, **columns: Any) -> None:
    db.execute(update(schema.sites).where(_SITES.id == schema.id_of(name)).values(**columns))


def set_destinations(db: Connection, name: str, destinations: Sequence[str]) -> None:
    update_site(db, name, destinations=json.dumps(list(destinations)))


def revision_of(db: Connection, site_id: int) -> int:
    return db.scalar(_REVISION, {"site": site_id}) or 0


def next_revision(db: Connection, name: str) -> int:
    """Raise the site's revision. Call it first: it makes other changes to the register wait for this one."""
    update_site(db, name, revision=func.coalesce(_SITES.revision, 0) + 1)
    return revision_of(db, schema.id_of(name))


def enrol(store: Store, name: str, owner: str, expected_id: str | None) -> str:
    """Give a site its row, unless it should have one already, and return the row's `database_id`."""
    query = select(_SITES.owner, _SITES.database_id).where(_SITES.id == schema.id_of(name))
    with store.reading() as db:
        row = db.execute(query).first()
    if row is None and expected_id is None:
        with store.writing() as db:
            new = {
                "id": schema.id_of(name),
                "name": name,
                "owner": owner,
                "database_id": secrets.token_hex(8),
            }
            insert(db, schema.sites, [new], on_conflict="ignore")
            row = db.execute(query).one()
    if row and row.owner != owner:
        raise EvinetError(f"{store.name} already holds another site that is named {name}")
    if row is None or expected_id not in (None, row.database_id):
        raise EvinetError(
            f"{store.name} is not the database of site {name}, so nothing would be acknowledged;"
            " name the right one, or move the site here for good with --adopt-database"
        )
    return row.database_id


def copy_site(name: str, source: Store, target: Store) -> None:
    """Copy one site's rows, as of one moment and in one transaction."""
    site_id = schema.id_of(name)
    with source.reading() as old, target.writing() as new:
        if read_sites(new, name):
            raise EvinetError(f"{target.name} already holds site {name}; restore into another database")
        assets = select(schema.assets.c.id).where(schema.assets.c.site_id == site_id)
        for table in schema.metadata.sorted_tables:
            query = select(table).execution_options(yield_per=5000)
            if table is schema.readings:
                query = query.where(table.c.asset_id.in_(assets))
            elif table is not schema.models:
                query = query.where(table.c["id" if table is schema.sites else "site_id"] == site_id)
            for rows in old.execute(query).mappings().partitions():
                insert(new, table, rows, "ignore" if table is schema.models else "fail")  # type: ignore[arg-type]
