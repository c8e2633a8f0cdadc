"""The nodes with their health, and the notices about them. Times are Unix seconds."""

from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

from evinet.alarms.alarm import NODE_ACTIONS
from evinet.fleet.alarms import list_alarms
from evinet.fleet.latest import latest_streams
from evinet.fleet.queries import Queries
from evinet.store.assets import asset_names
from evinet.store.nodes import NodeRow, Stream, read_nodes, read_notices, read_streams
from evinode import wire, wire_host

STATES = (
    *("revoked", "never heard", "safe mode", "twins", "stale"),
    *("spool failing", "stuck", "sensor failing", "disagreeing"),
)
# The kind of alarm that a state raises, where their names differ.
_ALARM_KINDS = {"stale": "silent", "sensor failing": "blind"}
_ACTIONS = NODE_ACTIONS | {
    "ok": "",
    "revoked": "Nothing, unless it should report again: then flash it anew.",
    "never heard": "Check its power, its network and the broker's address, and that the aggregator runs.",
    "safe mode": "It kept failing at start and measures nothing. Send it an update, or flash it anew.",
    "spool failing": "It cannot store readings, so some may be lost. Flash it anew, or replace the board.",
}


@dataclass(frozen=True)
class NodeHealth:
    """`state` is "ok", or the first that applies of `STATES`. The rest is None for a node never heard."""

    site: str
    name: str
    asset: str
    state: str
    asset_name: str = ""
    alarm: str | None = None  # the id of its open alarm
    heard: float | None = None  # its latest message, with or without readings
    reading: float | None = None  # its latest dated reading
    interval: float | None = None
    model: str | None = None
    made_up: bool = False  # its latest reading is from a demo sensor
    received: int = 0  # readings, over all of its spools
    waiting: int = 0  # in its spool, when last heard
    dropped: int = 0  # by its own count
    missing: int = 0  # numbers that never came, the dropped among them
    boots: int | None = None
    uptime: float | None = None
    free_heap: int | None = None
    largest_block: int | None = None  # of the system's heap, on which Wi-Fi and TLS live
    signal_dbm: int | None = None
    reset_cause: str | None = None
    sensor_errors: int | None = None
    update: str | None = None

    @property
    def status(self) -> str:
        """Its state, under the name that its alarm has."""
        return _ALARM_KINDS.get(self.state, self.state)

    @property
    def action(self) -> str:
        """What to do next."""
        return _ACTIONS[self.status]


def list_nodes(queries: Queries, site: str | None = None, asset: str | None = None) -> list[NodeHealth]:
    """The nodes that an aggregator knows of, by site and name."""
    if site and not queries.covers(site):
        return []
    site, streams = site or queries.site, defaultdict(list)
    with queries.store.reading() as db:
        nodes = [node for node in read_nodes(db, site) if asset in (None, node.asset)]
        for stream in read_streams(db, site, asset if site else None):
            streams[stream.site, stream.node].append(stream)
        names = asset_names(db, site)
    alarms: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for alarm in list_alarms(queries, site, asset if site else None, is_open=True, limit=None):
        alarms[alarm["site"], alarm["node"]][alarm["kind"]] = alarm["id"]
    now_ms, found = round(queries.clock() * 1000), []
    for node in nodes:
        own_alarms = alarms[node.site, node.name]
        health = _health(node, streams[node.site, node.name], own_alarms.keys(), now_ms)
        alarm_id = own_alarms.get(health.status) or next(iter(own_alarms.values()), None)
        found.append(
            replace(health, asset_name=names.get((node.site, node.asset), node.asset), alarm=alarm_id)
        )
    return found


def _health(node: NodeRow, streams: list[Stream], alarm_kinds: Set[str], now_ms: int) -> NodeHealth:
    if not streams:
        return NodeHealth(node.site, node.name, node.asset, "revoked" if node.revoked else "never heard")
    last_heard = max(streams, key=lambda stream: stream.heard_ms)
    speaking = latest_streams(streams).get(node.name, last_heard)
    latest, health = speaking.latest, last_heard.health
    return NodeHealth(
        site=node.site,
        name=node.name,
        asset=node.asset,
        state="revoked" if node.revoked else _state(last_heard, speaking, alarm_kinds, now_ms),
        heard=last_heard.heard_ms / 1000,
        reading=latest and latest.time_ms / 1000,
        interval=latest and latest.interval_ms / 1000,
        model=latest and latest.model_id.hex(),
        made_up=bool(latest and latest.made_up),
        received=sum(stream.contiguous - stream.missing for stream in streams),
        waiting=max(0, last_heard.progress.newest - last_heard.contiguous),
        dropped=sum(stream.dropped for stream in streams),
        missing=sum(stream.missing for stream in streams),
        boots=last_heard.progress.boot,
        uptime=last_heard.progress.uptime_ms / 1000,
        free_heap=health.get("free_heap") or None,  # a polled node has no heap of its own
        largest_block=health.get("largest_block") or None,
        signal_dbm=health.get("signal_dbm") or None,
        reset_cause=_named(wire_host.RESET_CAUSES, health.get("reset_cause")),
        sensor_errors=health.get("sensor_errors"),
        update=_named(wire_host.UPDATE_STATES, health.get("update_state")),
    )


def _state(last_heard: Stream, speaking: Stream, alarm_kinds: Set[str], now_ms: int) -> str:
    """A state holds by the node's latest report, or for as long as its alarm is open."""
    flags = last_heard.health.get("flags", 0)
    reported = {
        "safe mode": flags & wire.SAFE_MODE,
        "stale": not (speaking.latest and speaking.latest.is_fresh(now_ms)),
        "spool failing": flags & wire.SPOOL_FAILING,
        "stuck": speaking.trust < 1,
        "sensor failing": last_heard.health.get("failing_sensors") or speaking.blind,
    }
    return next((s for s in STATES if reported.get(s) or _ALARM_KINDS.get(s, s) in alarm_kinds), "ok")


def _named(names: tuple[str, ...], index: int | None) -> str | None:
    return None if index is None else names[index] if index < len(names) else str(index)


def list_notices(queries: Queries, limit: int | None = 100) -> list[dict[str, Any]]:
    """Gaps, drops and uninterpreted messages, the newest first. `raw` is the signed body in hex, if kept."""
    with queries.store.reading() as db:
        notices = read_notices(db, queries.site, limit)
    return [
        {
            "site": site,
            "node": notice.node,
            "time": notice.time_ms / 1000,
            "kind": notice.kind,
            "text": notice.text,
            "raw": notice.raw and notice.raw.hex(),
        }
        for site, notice in notices
    ]
