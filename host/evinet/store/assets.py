"""The register's rows: each asset's record, and the log of what was done to it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, func, select, update

from evinet.assets import Asset, Limit
from evinet.store import schema
from evinet.store.rows import insert

_ASSETS, _LOG = schema.assets.c, schema.asset_log.c


class Mute(NamedTuple):
    """Until then, the asset's alarms call nobody."""

    until_ms: int
    by: str
    reason: str


@dataclass(frozen=True)
class RegisterEntry:
    """One asset in a site's register. Its `asset.model_id` is never None: see models.py."""

    site: str
    asset: Asset
    number: int = 0  # counts the site's assets from 1; 0 until it is stored
    revision: int = 0
    merged_into: str | None = None
    mute: Mute | None = None

    @cached_property
    def row_id(self) -> int:
        """The id by which other tables refer to it."""
        return schema.id_of(self.site, "asset", self.asset.id)

    @property
    def in_service(self) -> bool:
        return not (self.asset.retired or self.merged_into)


class LogLine(NamedTuple):
    """See the table `asset_log`."""

    asset_id: int
    kind: str
    time_ms: int
    logged_ms: int
    revision: int
    author: str
    text: str


def read_assets(
    db: Connection, site: str | None, key: str | None = None, changed_after: int | None = None
) -> list[RegisterEntry]:
    """The assets of one site or of all, or only the one with this id, or those changed after a revision."""
    query = _entries_of(site).order_by(schema.sites.c.name, _ASSETS.number)
    if key is not None:
        query = query.where(_ASSETS.id == schema.id_of(site, "asset", key))
    if changed_after is not None:
        query = query.where(_ASSETS.revision > changed_after)
    return list(map(_entry, db.execute(query)))


def read_muted(db: Connection, site: str | None, now_ms: int) -> list[RegisterEntry]:
    """The assets whose mute holds now, the first to end first."""
    query = _entries_of(site).where(_ASSETS.muted_until_ms > now_ms).order_by(_ASSETS.muted_until_ms)
    return list(map(_entry, db.execute(query)))


def asset_names(db: Connection, site: str | None) -> dict[tuple[str, str], str]:
    """Each asset's display name, by its site and id."""
    query = _entries_of(site).with_only_columns(schema.sites.c.name, _ASSETS.key, _ASSETS.name)
    return {(site_name, key): name for site_name, key, name in db.execute(query)}


def _entries_of(site: str | None) -> Select[Any]:
    query = select(schema.assets, schema.sites.c.name.label("site"))
    return query.where(_ASSETS.site_id == schema.sites.c.id, *schema.of_site(schema.assets, site))


def _entry(row: Row[Any]) -> RegisterEntry:
    asset = Asset(
        id=row.key,
        name=row.name,
        substation=row.substation,
        compartment=row.compartment,
        fluid=row.fluid,
        sealed=row.sealed,
        year=row.year,
        rating_mva=row.rating_mva,
        model_id=row.model_id,
        limits={name: Limit(**levels) for name, levels in json.loads(row.limits).items()},
        retired=row.retired,
    )
    mute = Mute(row.muted_until_ms, row.muted_by, row.muted_because) if row.muted_until_ms else None
    return RegisterEntry(row.site, asset, row.number, row.revision, row.merged_into, mute)


def write_assets(db: Connection, site: str, entries: Iterable[RegisterEntry], revision: int) -> None:
    """Add or change assets. `revision` comes from `sites.next_revision`, earlier in this transaction."""
    last = db.scalar(select(func.max(_ASSETS.number)).where(*schema.of_site(schema.assets, site))) or 0
    rows = []
    for entry in entries:
        asset, mute = entry.asset, entry.mute
        last += not entry.number
        rows.append(
            {
                "id": entry.row_id,
                "site_id": schema.id_of(site),
                "key": asset.id,
                "number": entry.number or last,
                "revision": revision,
                "name": asset.display_name,
                "substation": asset.substation,
                "compartment": asset.compartment,
                "fluid": asset.fluid,
                "sealed": asset.sealed,
                "year": asset.year,
                "rating_mva": asset.rating_mva,
                "model_id": asset.model_id,
                "limits": json.dumps({name: limit._asdict() for name, limit in asset.limits.items()}),
                "retired": asset.retired,
                "merged_into": entry.merged_into,
                "muted_until_ms": mute and mute.until_ms,
                "muted_by": mute and mute.by,
                "muted_because": mute and mute.reason,
            }
        )
    insert(db, schema.assets, rows, on_conflict="update")


def add_to_log(db: Connection, site: str, lines: Iterable[LogLine]) -> None:
    rows = ({"id": schema.random_id(), "site_id": schema.id_of(site), **line._asdict()} for line in lines)
    insert(db, schema.asset_log, rows)


def read_log(
    db: Connection, site: str | None, asset_id: int | None = None, kinds: Sequence[str] | None = None
) -> list[LogLine]:
    """The log of a site or of one asset, oldest first, or only its lines of some `kinds`."""
    query = select(*_LOG[LogLine._fields]).where(*schema.of_site(schema.asset_log, site))
    if asset_id is not None:
        query = query.where(_LOG.asset_id == asset_id)
    if kinds is not None:
        query = query.where(_LOG.kind.in_(kinds))
    return list(map(LogLine._make, db.execute(query.order_by(_LOG.time_ms, _LOG.revision))))


def move_history(db: Connection, source_id: int, target_id: int) -> None:
    """Give one asset's readings, alarms and log to another."""
    for table in (schema.readings, schema.alarms, schema.asset_log):
        db.execute(update(table).where(table.c.asset_id == source_id).values(asset_id=target_id))
