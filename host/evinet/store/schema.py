"""The tables, alike on SQLite and PostgreSQL. A change here needs a revision in `migrations/versions`.

Times ending in `_ms` are Unix milliseconds. Ids are hashes of names, so that a writer never has to ask for
one, and a site's rows can be copied to another database as they are.
"""

import hashlib
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    select,
    union_all,
)

from evinode import wire_host

REVISION = "0001"
metadata = MetaData()


def id_of(*parts: object) -> int:
    """The id of (site), (site, "asset", name), (site, "node", name) or (site, "stream", node, epoch)."""
    digest = hashlib.blake2b("/".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _key(name: str = "id", kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = BigInteger, index: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, index=index)


models = Table("models", metadata, _key("id", LargeBinary), _required("json", Text))

sites = Table(
    "sites",
    metadata,
    _key(),
    _required("name", Text),
    _required("owner", Text),  # derived from the secret: tells two sites of one name apart
    _required("database_id", Text),  # also in the site's folder: tells this database from any other
    Column("model_id", LargeBinary),
    Column("rule", Text),
    Column("heartbeat_ms", BigInteger),
    Column("status", Text),  # JSON: the aggregator's counters and problems at that heartbeat
)

assets = Table(
    "assets",
    metadata,
    _key(),
    _required("site_id", index=True),
    _required("name", Text),
)

# An asset's alarm state as of its reading `serial`. Later readings, all from `since_ms` on, are replayed.
watches = Table(
    "watches",
    metadata,
    _key("asset_id"),
    _required("site_id", index=True),
    _required("model_id", LargeBinary),
    _required("serial"),
    _required("since_ms"),
    _required("state", LargeBinary),
)

nodes = Table(
    "nodes",
    metadata,
    _key(),
    _required("site_id", index=True),
    _required("name", Text),
    _required("asset", Text),
    _required("revoked", Boolean),
)

# One spool of one node: how far it is stored, its latest report's health, and its latest dated reading.
streams = Table(
    "streams",
    metadata,
    _key(),
    _required("site_id", index=True),
    _required("node_id"),
    _required("epoch"),
    _required("contiguous"),
    _required("dropped"),  # as the node counts them
    _required("missing"),  # numbers below `contiguous` that never came
    _required("heard_ms"),
    _required("booted_ms"),
    *map(_required, ("newest", "boot", "uptime_ms")),
    *(Column(name, BigInteger) for name in wire_host.Health._fields),
    _required("trust", Double),
    Column("asset", Text),
    Column("time_ms", BigInteger),
    Column("interval_ms", BigInteger),
    Column("model_id", LargeBinary),
    Column("record", LargeBinary),
)

# An asset's readings lie side by side in order of time, which is how they are read.
readings = Table(
    "readings",
    metadata,
    _key("asset_id"),
    _key("time_ms"),
    _key("stream_id"),
    _key("number"),
    _required("dated", Integer),  # 0: from the future or undatable, and `time_ms` is when it came
    _required("interval_ms"),
    _required("model_id", LargeBinary),
    _required("record", LargeBinary),  # exactly as the node sent it
    _required("serial"),  # its place in the order that the alarm logic saw; 0 if it came too late for that
    _required("outcome", LargeBinary),  # the fused diagnosis: see outcomes.py
    Index("readings_key", "stream_id", "number", unique=True),
    sqlite_with_rowid=False,
)

# A live reading would dirty a page of its own in `readings` and another in its index, which costs SQLite more
# than the rest of its storing. So it is first appended here, and moved with many others: see shelf.py.
arrivals = Table("arrivals", metadata, *(_required(column.name, column.type) for column in readings.c))

# Every reading, wherever it lies.
stored = union_all(select(readings), select(arrivals)).subquery("stored")

# Gaps, drops, and signed messages that could not be taken as readings, which are kept whole in `raw`.
notices = Table(
    "notices",
    metadata,
    _key(),
    _required("site_id"),
    _required("time_ms"),
    _required("node", Text),
    _required("kind", Text),
    _required("text", Text),
    Column("raw", LargeBinary),
    Index("notices_by_time", "site_id", "time_ms"),
)

alarms = Table(
    "alarms",
    metadata,
    _key("id", Text),
    _required("site_id"),
    _required("asset_id", index=True),
    _required("subject", Text),
    _required("severity", Text),
    _required("raised_ms", index=True),
    Column("cleared_ms", BigInteger, index=True),
    _required("json", Text),
)

events = Table(
    "events",
    metadata,
    _key("id", Text),
    _required("site_id"),
    _required("position"),  # counts a site's events
    _required("alarm_id", Text, index=True),
    _required("change", Text),
    _required("json", Text),
    Index("events_in_order", "site_id", "position"),
)

# What operators have acknowledged and the aggregator, the only writer of alarms, has yet to take in.
acknowledgements = Table(
    "acknowledgements",
    metadata,
    _key("alarm_id", Text),
    _key("escalations", Integer),  # how many the operator had seen: one more voids the request
    _required("site_id"),
    _required("asset", Text),
    _required("time_ms"),
    _required("name", Text),
    _required("note", Text),
)

# Alarm events that wait for delivery, written in the transaction that made them.
outbox = Table(
    "outbox",
    metadata,
    _key("site_id"),
    _key("channel", Text),
    _key("position"),
    _required("topic", Text),
    _required("json", Text),
)
