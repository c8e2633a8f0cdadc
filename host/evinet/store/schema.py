"""The tables, alike on SQLite and PostgreSQL. A change here needs a revision in `migrations/versions`.

Times ending in `_ms` are Unix milliseconds. Ids are hashes of names, so that a writer never has to ask for
one, and a site's rows can be copied to another database as they are.
"""

import hashlib
import secrets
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
    literal_column,
)

from evinet.channels import CHANNELS

REVISION = "0002"
metadata = MetaData()


def id_of(*parts: object) -> int:
    """The id of (site), (site, "asset", id), (site, "node", name) or (site, "stream", node, epoch)."""
    digest = hashlib.blake2b("/".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def random_id() -> int:
    return secrets.randbits(63)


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
    Column("model_id", LargeBinary),  # for new assets: see models.py
    Column("rule", Text),
    Column("heartbeat_ms", BigInteger),
    Column("status", Text),  # JSON: the aggregator's counters and problems at that heartbeat
    Column("revision", BigInteger),  # rises with each change to the register and each import
    Column("destinations", Text),  # JSON: the outboxes that get each alarm event
    Column("retention_ms", BigInteger),  # the time that old readings were last measured against
)

# The register. The columns from `name` to `retired` are the fields of an `Asset`, whose id is `key`.
assets = Table(
    "assets",
    metadata,
    _key(),
    _required("site_id", index=True),
    _required("key", Text),
    _required("number", Integer),  # counts the site's assets from 1, and never changes
    _required("revision"),  # the site's, when the record, its events or its imported readings last changed
    _required("name", Text),
    _required("substation", Text),
    _required("compartment", Text),
    _required("fluid", Text),
    Column("sealed", Boolean),
    Column("year", Integer),
    Column("rating_mva", Double),
    _required("model_id", LargeBinary),
    _required("limits", Text),  # JSON
    _required("retired", Boolean),
    Column("merged_into", Text),  # the key of the asset that now has its readings
    Column("muted_until_ms", BigInteger),
    Column("muted_by", Text),
    Column("muted_because", Text),
)

# What was done to an asset, such as a degassing, and each change to its record.
asset_log = Table(
    "asset_log",
    metadata,
    _key(),
    _required("site_id"),
    _required("asset_id", index=True),
    _required("kind", Text),
    _required("time_ms"),  # when it happened
    _required("logged_ms"),
    _required("revision"),  # the site's, when it was logged
    _required("author", Text),
    _required("text", Text),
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

# One spool of one node. `store.nodes.Stream` describes the columns.
streams = Table(
    "streams",
    metadata,
    _key(),
    _required("site_id", index=True),
    *map(_required, ("node_id", "epoch", "contiguous", "dropped", "missing", "heard_ms", "booted_ms")),
    *map(_required, ("newest", "boot", "uptime_ms")),
    _required("health", Text),  # JSON
    _required("trust", Double),
    _required("blind", Text),  # JSON
    Column("twin_ms", BigInteger),
    Column("asset", Text),
    Column("latest_number", BigInteger),
    Column("latest_ms", BigInteger),
)

# One file, or one typed sample, whose readings were stored.
imports = Table(
    "imports",
    metadata,
    _key(),
    _required("site_id", index=True),
    _required("number", Integer),  # counts the site's imports from 1
    _required("time_ms"),
    _required("author", Text),
    _required("file", Text),
    _required("added", Integer),
    _required("replaced", Integer),
    _required("changes", Text),  # JSON: what it did to the register, so that this can be undone
    Column("undone_ms", BigInteger),
    Column("undone_by", Text),
)

# An asset's readings lie side by side in order of time, which is how they are read.
readings = Table(
    "readings",
    metadata,
    _key("asset_id"),
    _key("time_ms"),
    _key("stream_id"),  # the node's spool, or the import
    _key("number"),  # within that
    _required("source", Text),
    _required("kind", Text),  # of the source: node, monitor or laboratory
    _required("dated", Boolean),  # if not, `time_ms` is when it came
    _required("made_up", Boolean),
    _required("interval_ms"),
    Column("sample", Text),  # the laboratory's own number
    Column("replaced_by", BigInteger),  # the import that brought this sample again, with other values
    Column("other_channels", Text),  # JSON: the values that have no column of their own
    Column("remarks", Text),  # JSON, with the keys of `store.readings.Remarks`
    Column("digest", LargeBinary),  # of the record as the node signed it, to know a repeat
    Column("model_id", LargeBinary),  # the node's model, and the masses and novelty that it gave
    Column("masses", LargeBinary),
    Column("novelty", Integer),
    Column("condition", Text),  # from here on, the asset's state as of this reading: see outcomes.py
    Column("urgency", Double),
    Column("diagnosis", Text),
    Column("risk", Double),
    Column("answer", Text),
    Column("reliability", Double),
    Column("judged_by", LargeBinary),
    Column("shares", LargeBinary),
    # A channel that is declared later gets its column when the database is opened: see channel_columns.py.
    *(Column(name, Double) for name in CHANNELS),
    Index("readings_key", "stream_id", "number", unique=True),
    sqlite_with_rowid=False,
)
# A query finds this index only if it has the very same condition.
IS_IMPORTED = readings.c.kind != literal_column("'node'")
Index(
    "imported_readings",
    *readings.c["asset_id", "kind", "time_ms"],
    sqlite_where=IS_IMPORTED,
    postgresql_where=IS_IMPORTED,
)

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

# An asset's alarm state. The journal holds what it has been shown since, from `position` on.
watches = Table(
    "watches",
    metadata,
    _key("asset_id"),
    _required("site_id", index=True),
    _required("position"),
    _required("revision"),  # of the asset's row, when the watch last took it in
    Column("trend", Text),  # JSON: the monitors' bursts and rises, for readers that hold no watch
    _required("state", LargeBinary),
)

journal = Table(
    "journal",
    metadata,
    _key("site_id"),
    _key("position"),
    _required("asset_id"),
    _required("observation", Text),  # JSON
    sqlite_with_rowid=False,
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

# Each alarm's thread. A note is never changed or deleted.
notes = Table(
    "notes",
    metadata,
    _key(),
    _required("site_id"),
    _required("alarm_id", Text, index=True),
    _required("time_ms"),
    _required("author", Text),
    _required("text", Text),
)

# Alarm events that wait for delivery, written in the transaction that made them.
outbox = Table(
    "outbox",
    metadata,
    _key("site_id"),
    _key("destination", Text),
    _key("position"),
    _required("topic", Text),
    _required("json", Text),
    Column("held_for", BigInteger),  # the asset whose mute holds it back
)

# When each destination last had a message that is sent again and again.
last_sent = Table(
    "last_sent",
    metadata,
    _key("site_id"),
    _key("destination", Text),
    _key("subject", Text),  # the id of an open critical alarm, or "digest"
    _required("time_ms"),
)


def of_site(table: Table, site: str | None) -> list[Any]:
    """The condition, if any, that keeps a query to one site."""
    return [] if site is None else [table.c.site_id == id_of(site)]
