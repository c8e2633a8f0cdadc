"""Values in columns, a record for each asset, notes, imports, and a journal for the alarm state."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from evinet.store.migrations import first_rows
from evinet.store.rows import insert

revision = "0002"
down_revision = "0001"

_CHANNELS = (
    *("h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2", "o2", "n2"),
    *("moisture", "oil_temperature", "load"),
)
_REBUILT = ("assets", "streams", "watches", "outbox")


def _columns(kind: Any, *names: str, required: bool = True) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=not required, autoincrement=False) for name in names]


def _create(
    name: str, key: list[str], *groups: list[sa.Column[Any]], index: str = "", **more: Any
) -> sa.Table:
    columns = [column for group in groups for column in group]
    table = op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key), **more)
    if index:
        op.create_index(f"ix_{name}_{index}", name, [index])
    return table


def upgrade() -> None:
    db = op.get_bind()
    old = first_rows.FirstRows(db)
    for name in _REBUILT:
        op.drop_table(name)
    for column in (
        *_columns(sa.BigInteger, "revision", "retention_ms", required=False),
        *_columns(sa.Text, "destinations", required=False),
    ):
        op.add_column("sites", column)
    tables = _create_tables()

    for readings, journal in old.readings():
        insert(db, tables["new_readings"], readings)
        insert(db, tables["journal"], journal)
    op.drop_table("arrivals")
    op.drop_table("readings")
    op.rename_table("new_readings", "readings")
    op.create_index("readings_key", "readings", ["stream_id", "number"], unique=True)
    imported = sa.text("kind != 'node'")
    op.create_index(
        "imported_readings",
        "readings",
        ["asset_id", "kind", "time_ms"],
        sqlite_where=imported,
        postgresql_where=imported,
    )
    insert(db, tables["assets"], old.assets())
    insert(db, tables["streams"], old.streams())
    insert(db, tables["watches"], old.watches())
    insert(db, tables["outbox"], old.outbox())
    insert(db, tables["notes"], old.notes())
    old.update_in_place()


def _create_tables() -> dict[str, sa.Table]:
    big, text, blob, real, flag = sa.BigInteger, sa.Text, sa.LargeBinary, sa.Double, sa.Boolean
    tables = [
        _create(
            "assets",
            ["id"],
            _columns(big, "id", "site_id", "revision"),
            _columns(text, "key", "name", "substation", "compartment", "fluid", "limits"),
            _columns(sa.Integer, "number"),
            _columns(blob, "model_id"),
            _columns(flag, "retired"),
            _columns(flag, "sealed", required=False),
            _columns(sa.Integer, "year", required=False),
            _columns(real, "rating_mva", required=False),
            _columns(big, "muted_until_ms", required=False),
            _columns(text, "merged_into", "muted_by", "muted_because", required=False),
            index="site_id",
        ),
        _create(
            "asset_log",
            ["id"],
            _columns(big, "id", "site_id", "asset_id", "time_ms", "logged_ms", "revision"),
            _columns(text, "kind", "author", "text"),
            index="asset_id",
        ),
        _create(
            "streams",
            ["id"],
            _columns(big, "id", "site_id", "node_id", "epoch", "contiguous", "dropped", "missing"),
            _columns(big, "heard_ms", "booted_ms", "newest", "boot", "uptime_ms"),
            _columns(text, "health", "blind"),
            _columns(real, "trust"),
            _columns(text, "asset", required=False),
            _columns(big, "twin_ms", "latest_number", "latest_ms", required=False),
            index="site_id",
        ),
        _create(
            "imports",
            ["id"],
            _columns(big, "id", "site_id", "time_ms"),
            _columns(sa.Integer, "number", "added", "replaced"),
            _columns(text, "author", "file", "changes"),
            _columns(big, "undone_ms", required=False),
            _columns(text, "undone_by", required=False),
            index="site_id",
        ),
        _create(
            "new_readings",
            ["asset_id", "time_ms", "stream_id", "number"],
            _columns(big, "asset_id", "time_ms", "stream_id", "number", "interval_ms"),
            _columns(text, "source", "kind"),
            _columns(flag, "dated", "made_up"),
            _columns(real, *_CHANNELS, "urgency", "risk", "reliability", required=False),
            _columns(text, "sample", "other_channels", "remarks", required=False),
            _columns(text, "condition", "diagnosis", "answer", required=False),
            _columns(big, "replaced_by", required=False),
            _columns(sa.Integer, "novelty", required=False),
            _columns(blob, "digest", "model_id", "masses", "judged_by", "shares", required=False),
            sqlite_with_rowid=False,
        ),
        _create(
            "watches",
            ["asset_id"],
            _columns(big, "asset_id", "site_id", "position", "revision"),
            _columns(text, "trend", required=False),
            _columns(blob, "state"),
            index="site_id",
        ),
        _create(
            "journal",
            ["site_id", "position"],
            _columns(big, "site_id", "position", "asset_id"),
            _columns(text, "observation"),
            sqlite_with_rowid=False,
        ),
        _create(
            "notes",
            ["id"],
            _columns(big, "id", "site_id", "time_ms"),
            _columns(text, "alarm_id", "author", "text"),
            index="alarm_id",
        ),
        _create(
            "last_sent",
            ["site_id", "destination", "subject"],
            _columns(big, "site_id", "time_ms"),
            _columns(text, "destination", "subject"),
        ),
        _create(
            "outbox",
            ["site_id", "destination", "position"],
            _columns(big, "site_id", "position"),
            _columns(text, "destination", "topic", "json"),
            _columns(big, "held_for", required=False),
        ),
    ]
    return {table.name: table for table in tables}
