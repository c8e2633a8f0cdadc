"""The nodes with their health, and the notices about them. Times are Unix seconds."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from evinet.alarms.rules import STALE_INTERVALS
from evinet.fleet.queries import Queries, of_site
from evinet.store import schema
from evinode import wire, wire_host

_STREAMS, _NODES = schema.streams.c, schema.nodes.c
_REPORTED = (
    *(
        "heard_ms",
        "time_ms",
        "interval_ms",
        "model_id",
        "trust",
        "contiguous",
        "newest",
        "missing",
        "dropped",
    ),
    *("boot", "uptime_ms", "flags", "free_heap", "signal_dbm", "reset_cause", "sensor_errors"),
    *("failing_sensors", "update_state"),
)


@dataclass(frozen=True)
class NodeHealth:
    """`state` is "ok", or the first that applies of `STATES`. The rest is None for a node never heard."""

    site: str
    name: str
    asset: str
    state: str
    heard: float | None = None  # its latest message, with or without readings
    reading: float | None = None  # its latest dated reading
    interval: float | None = None
    model: str | None = None
    received: int = 0  # readings, over all of its spools
    waiting: int = 0  # in its spool, when last heard
    dropped: int = 0  # by its own count
    missing: int = 0  # numbers that never came, the dropped among them
    boots: int | None = None
    uptime: float | None = None
    free_heap: int | None = None
    signal_dbm: int | None = None
    reset_cause: str | None = None
    sensor_errors: int | None = None
    update: str | None = None


STATES = ("revoked", "never heard", "safe mode", "stale", "spool failing", "sensor failing", "stuck")


def _named(names: tuple[str, ...], index: int | None) -> str | None:
    return None if index is None else names[index] if index < len(names) else str(index)


def _describe(streams: list[Any], now_ms: float) -> tuple[Any, ...]:
    """The fields of `NodeHealth` from `state` on, for streams in the order that they were last heard."""
    heard_ms, *_, contiguous, newest, _, _, boot, uptime_ms, flags = streams[-1][:12]
    heap, signal, cause, errors, failing, update = streams[-1][12:]
    time_ms, interval_ms, model_id, trust = max(streams, key=lambda stream: stream[1] or 0)[1:5]
    stale = not time_ms or now_ms - time_ms > STALE_INTERVALS * interval_ms
    flags = flags or 0
    applies = (flags & wire.SAFE_MODE, stale, flags & wire.SPOOL_FAILING, failing, trust < 1)
    state = next((name for name, holds in zip(STATES[2:], applies, strict=True) if holds), "ok")
    numbered = missing = dropped = 0
    for stream in streams:
        numbered, missing, dropped = numbered + stream[5], missing + stream[7], dropped + stream[8]
    latest = (time_ms / 1000, interval_ms / 1000, model_id.hex()) if time_ms else (None, None, None)
    counts = numbered - missing, max(0, newest - contiguous), dropped, missing, boot
    board = uptime_ms / 1000, heap, signal or None, _named(wire_host.RESET_CAUSES, cause), errors
    return state, heard_ms / 1000, *latest, *counts, *board, _named(wire_host.UPDATE_STATES, update)


def list_nodes(queries: Queries, site: str | None = None, asset: str | None = None) -> list[NodeHealth]:
    """The nodes that an aggregator knows of, by site and name."""
    site = site or queries.site
    query = (
        select(*_NODES["site_id", "name", "asset", "revoked"], *_STREAMS[_REPORTED])
        .outerjoin(schema.streams, _STREAMS.node_id == _NODES.id)
        .where(*of_site(schema.nodes, site), *([] if asset is None else [_NODES.asset == asset]))
        .order_by(_STREAMS.heard_ms)
    )
    by_node: dict[tuple[Any, ...], list[Any]] = {}
    with queries.store.reading() as db:
        names = {key: row.name for key, row in queries.site_rows(db).items()}
        for row in db.execute(query).all():
            if row[0] in names:
                by_node.setdefault((names[row[0]], *row[1:4]), []).append(row[4:])
    now_ms, found = queries.clock() * 1000, []
    for (*identity, revoked), streams in sorted(by_node.items()):
        state, *facts = ("never heard",) if streams[0][0] is None else _describe(streams, now_ms)
        found.append(NodeHealth(*identity, "revoked" if revoked else state, *facts))  # type: ignore[call-arg]
    return found


def list_notices(queries: Queries, limit: int | None = 100) -> list[dict[str, Any]]:
    """Gaps, drops and uninterpreted messages, the newest first. `raw` is the signed body in hex, if kept."""
    notices = schema.notices
    query = (
        select(notices)
        .where(*of_site(notices, queries.site))
        .order_by(notices.c.time_ms.desc(), notices.c.text)
    )
    with queries.store.reading() as db:
        sites = queries.site_rows(db)
        return [
            {
                "site": sites[row.site_id].name,
                "node": row.node,
                "time": row.time_ms / 1000,
                "kind": row.kind,
                "text": row.text,
                "raw": row.raw and row.raw.hex(),
            }
            for row in db.execute(query.limit(limit))
        ]
