"""The rows about nodes: who they are, how far each spool is stored, and the notices about them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json
from sqlalchemy import Connection, and_, select, update

from evinet.readings import Reading
from evinet.store import schema
from evinet.store.readings import READING_COLUMNS, reading_of
from evinet.store.rows import insert

_NODES, _STREAMS, _NOTICES = schema.nodes.c, schema.streams.c, schema.notices.c

NoticeKind = Literal["dropped", "gap", "raw", "recovered", "conflict", "value", "clock"]


class NodeRow(NamedTuple):
    """The database's copy of what the site's folder says of a node, for readers that lack the folder."""

    site: str
    name: str
    asset: str
    revoked: bool


class Progress(NamedTuple):
    """How far a node had got when it sent a report. A later report compares as greater."""

    newest: int  # the highest number in its spool
    boot: int
    uptime_ms: int


@dataclass(slots=True, eq=False)
class Stream:
    """One spool of one node. A replacement board, or an erased one, has a new spool with a new `epoch`."""

    site: str
    node: str
    epoch: int
    contiguous: int = 0  # every number up to this is stored, or was given up
    dropped: int = 0  # readings that the spool lost, as the node counts them
    missing: int = 0  # numbers up to `contiguous` that never came
    heard_ms: int = 0
    booted_ms: int = 0
    progress: Progress = Progress(-1, -1, -1)  # noqa: RUF009
    health: Mapping[str, int] = field(default_factory=dict)  # the latest report's `wire_host.Health`
    trust: float = 1.0  # how far its own history lets the node be believed
    blind: Sequence[str] = ()  # the channels whose sensors have failed
    twin_ms: int | None = None  # when it was last seen to run beside another board of the same name
    asset: str | None = None  # the id of the asset that `latest` speaks for
    latest: Reading | None = None  # its latest dated reading
    latest_number: int | None = None
    was_late: bool = False  # whether its latest report was held up on the way; not stored
    id: int = field(init=False)
    node_id: int = field(init=False)

    def __post_init__(self) -> None:
        self.id = schema.id_of(self.site, "stream", self.node, self.epoch)
        self.node_id = schema.id_of(self.site, "node", self.node)


class Notice(NamedTuple):
    """Something for the operator to know. `raw` is the signed body of a message that is kept whole."""

    id: int
    time_ms: int
    node: str
    kind: NoticeKind
    text: str
    raw: bytes | None = None


def read_nodes(db: Connection, site: str | None) -> list[NodeRow]:
    sites = schema.sites.c
    query = select(sites.name, _NODES.name, _NODES.asset, _NODES.revoked).where(
        _NODES.site_id == sites.id, *schema.of_site(schema.nodes, site)
    )
    return sorted(map(NodeRow._make, db.execute(query)))


def sites_with_nodes(db: Connection) -> set[int]:
    """The ids of the sites that have a node which is not revoked."""
    return set(db.scalars(select(_NODES.site_id).where(~_NODES.revoked).distinct()))


def write_nodes(db: Connection, nodes: Iterable[NodeRow]) -> None:
    rows = (
        {
            "id": schema.id_of(node.site, "node", node.name),
            "site_id": schema.id_of(node.site),
            "name": node.name,
            "asset": node.asset,
            "revoked": node.revoked,
        }
        for node in nodes
    )
    insert(db, schema.nodes, rows, on_conflict="update")


def read_streams(db: Connection, site: str | None, asset: str | None = None) -> list[Stream]:
    """Every stream, or those of the nodes that serve or last reported for an `asset`."""
    sites, readings = schema.sites.c, schema.readings.c
    query = (
        select(sites.name.label("site"), _NODES.name.label("node"), schema.streams, *READING_COLUMNS)
        .select_from(schema.streams)
        .join(schema.sites, sites.id == _STREAMS.site_id)
        .join(schema.nodes, _NODES.id == _STREAMS.node_id)
        .outerjoin(
            schema.readings,
            and_(readings.stream_id == _STREAMS.id, readings.number == _STREAMS.latest_number),
        )
        .where(*schema.of_site(schema.streams, site))
    )
    if asset is not None:
        there = schema.streams.alias()
        reported = select(there.c.node_id).where(
            there.c.asset == asset, there.c.site_id == schema.id_of(site)
        )
        query = query.where(_NODES.id.in_(reported) | (_NODES.asset == asset))
    return [
        Stream(
            site=row.site,
            node=row.node,
            epoch=row.epoch,
            contiguous=row.contiguous,
            dropped=row.dropped,
            missing=row.missing,
            heard_ms=row.heard_ms,
            booted_ms=row.booted_ms,
            progress=Progress(row.newest, row.boot, row.uptime_ms),
            health=json.loads(row.health),
            trust=row.trust,
            blind=json.loads(row.blind),
            twin_ms=row.twin_ms,
            asset=row.asset,
            latest=reading_of(row)._replace(time_ms=row.latest_ms) if row.asset and row.source else None,
            latest_number=row.latest_number,
        )
        for row in db.execute(query)
    ]


def write_streams(db: Connection, site: str, streams: Iterable[Stream]) -> None:
    site_id = schema.id_of(site)
    rows = (
        {
            "id": stream.id,
            "site_id": site_id,
            "node_id": stream.node_id,
            "epoch": stream.epoch,
            "contiguous": stream.contiguous,
            "dropped": stream.dropped,
            "missing": stream.missing,
            "heard_ms": stream.heard_ms,
            "booted_ms": stream.booted_ms,
            "newest": stream.progress.newest,
            "boot": stream.progress.boot,
            "uptime_ms": stream.progress.uptime_ms,
            "health": to_json(stream.health).decode(),
            "trust": stream.trust,
            "blind": to_json(stream.blind).decode(),
            "twin_ms": stream.twin_ms,
            "asset": stream.asset,
            "latest_number": stream.latest_number,
            # The reading's own time, unless the host's clock has been set back since.
            "latest_ms": stream.latest and stream.latest.time_ms,
        }
        for stream in streams
    )
    insert(db, schema.streams, rows, on_conflict="update")


def epochs(db: Connection, site: str | None) -> dict[int, int]:
    """Each stream's epoch, by its id."""
    rows = db.execute(select(_STREAMS.id, _STREAMS.epoch).where(*schema.of_site(schema.streams, site)))
    return {row.id: row.epoch for row in rows}


def add_notices(db: Connection, site: str, notices: Iterable[Notice]) -> None:
    """A notice whose id is known is left as it is."""
    rows = ({"site_id": schema.id_of(site), **notice._asdict()} for notice in notices)
    insert(db, schema.notices, rows, on_conflict="ignore")


def read_notices(db: Connection, site: str | None, limit: int | None) -> list[tuple[str, Notice]]:
    """The newest first, each with its site's name."""
    query = (
        select(schema.sites.c.name, *_NOTICES[Notice._fields])
        .where(_NOTICES.site_id == schema.sites.c.id, *schema.of_site(schema.notices, site))
        .order_by(_NOTICES.time_ms.desc(), _NOTICES.text)
    )
    return [(name, Notice(*fields)) for name, *fields in db.execute(query.limit(limit))]


def raw_notice_ids(db: Connection, site: str) -> list[int]:
    """Of the messages that are kept raw, in the order that they came."""
    query = select(_NOTICES.id).where(*schema.of_site(schema.notices, site), _NOTICES.kind == "raw")
    return list(db.scalars(query.order_by(_NOTICES.time_ms)))


def notices_by_id(db: Connection, ids: Sequence[int]) -> list[Notice]:
    query = select(*_NOTICES[Notice._fields]).where(_NOTICES.id.in_(ids)).order_by(_NOTICES.time_ms)
    return list(map(Notice._make, db.execute(query)))


def change_notice(db: Connection, notice_id: int, **columns: Any) -> None:
    db.execute(update(schema.notices).where(_NOTICES.id == notice_id).values(**columns))
