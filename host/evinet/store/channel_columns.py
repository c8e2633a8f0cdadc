"""A column of `readings` for each known channel, and the view `asset_readings` that shows them to people."""

from sqlalchemy import Connection, func, inspect, select

from evinet.channels import CHANNELS
from evinet.store import schema

VIEW = "asset_readings"


def are_current(db: Connection) -> bool:
    inspector = inspect(db)
    return VIEW in inspector.get_view_names() and not _missing_from(db, VIEW)


def bring_up_to_date(db: Connection) -> None:
    quote = db.dialect.identifier_preparer.quote
    for name in _missing_from(db, "readings"):
        db.exec_driver_sql(f"ALTER TABLE readings ADD COLUMN {quote(name)} DOUBLE PRECISION")
    # PostgreSQL keeps users' own views and grants when a view is replaced by one that only adds columns.
    shown = _columns_of(db, VIEW) if VIEW in inspect(db).get_view_names() else []
    channels = [name for name in shown if name in CHANNELS] + [name for name in CHANNELS if name not in shown]
    if db.dialect.name == "postgresql":
        db.exec_driver_sql(f"CREATE OR REPLACE VIEW {VIEW} AS {_view_query(db, channels)}")
    else:
        db.exec_driver_sql(f"DROP VIEW IF EXISTS {VIEW}")
        db.exec_driver_sql(f"CREATE VIEW {VIEW} AS {_view_query(db, channels)}")


def _columns_of(db: Connection, table: str) -> list[str]:
    return [column["name"] for column in inspect(db).get_columns(table)]


def _missing_from(db: Connection, table: str) -> list[str]:
    present = _columns_of(db, table)
    return [name for name in CHANNELS if name not in present]


def _view_query(db: Connection, channels: list[str]) -> str:
    readings, assets, sites = schema.readings.c, schema.assets.c, schema.sites.c
    seconds = readings.time_ms / 1000
    time = (
        func.to_timestamp(seconds) if db.dialect.name == "postgresql" else func.datetime(seconds, "unixepoch")
    )
    query = select(
        sites.name.label("site"),
        assets["key"].label("asset_id"),
        assets.name.label("asset"),
        assets.substation,
        time.label("time"),
        *readings["time_ms", "source", "kind", "sample", "dated", "made_up"],
        *readings["condition", "urgency", "diagnosis", "risk", "other_channels"],
        *readings[tuple(channels)],
    ).where(readings.asset_id == assets.id, assets.site_id == sites.id, readings.replaced_by.is_(None))
    return str(query.compile(db, compile_kwargs={"literal_binds": True}))
