"""What one destination has yet to be told, read from the database as of one moment."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection

from evinet.assets import Asset
from evinet.notify.gathering import LateNode
from evinet.notify.messages import Call
from evinet.readings import stale_after
from evinet.site.settings import Route
from evinet.store import alarms, schema
from evinet.store.assets import RegisterEntry, read_assets
from evinet.store.nodes import read_streams
from evinet.store.outbox import Outbox

DIGEST = "digest"  # its subject in the table `last_sent`
_LATE_AFTER_INTERVALS = 1.5
_SEVERITIES = ("warning", "critical", "none")


class Pending(NamedTuple):
    calls: list[Call]
    needless: list[int]  # the positions of letters that call for no message
    finished: list[str]  # the ids of alarms that will not be repeated any more
    late: list[LateNode]
    digest_ms: int | None  # when the last one was sent


def covers(route: Route, asset: Asset) -> bool:
    wanted = {name.strip().casefold() for name in route.substations}
    return not wanted or asset.substation.casefold() in wanted


def _is_wanted(route: Route, call: Call) -> bool:
    is_severe = _SEVERITIES.index(call.alarm["severity"]) >= _SEVERITIES.index(route.severity)
    return is_severe and covers(route, call.asset)


def read_pending(db: Connection, site: str, outbox: Outbox, route: Route, now_ms: int) -> Pending:
    """A message tells of an alarm as it is now, with all that was added to it since its letter."""
    events: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)  # by alarm, then by position
    held = set()
    for letter in outbox.everything(db):
        event = json.loads(letter.json)
        if letter.held_for is None:
            events[event["alarm"]["id"]][letter.position] = event
        else:
            held.add(event["alarm"]["id"])
    standing = {each["id"]: each for each in alarms.read_alarms(db, alarms.AlarmFilter(site, is_open=True))}
    entries = {entry.asset.id: entry for entry in read_assets(db, site)} if events or standing else {}

    calls: list[Call] = []
    needless: list[int] = []
    for alarm_id, own in events.items():
        call = _call_for(standing.get(alarm_id) or _cleared_alarm(db, site, alarm_id), own, entries)
        if call and _is_wanted(route, call):
            calls.append(call)
        else:
            needless += own
    last_sent = outbox.last_sent(db)
    digest_ms = last_sent.pop(DIGEST, None)
    told = held | {call.alarm["id"] for call in calls}
    for call in _unacknowledged(db, site, standing, entries) if route.repeat_minutes else ():
        # One that this destination has never heard of, being older than it, is due at once.
        is_due = abs(now_ms - last_sent.get(call.alarm["id"], 0)) >= route.repeat_minutes * 60_000
        if is_due and call.alarm["id"] not in told and _is_wanted(route, call):
            calls.append(call)
    any_silent = any(call.alarm["kind"] == "silent" for call in calls)
    late = list(_late_nodes(db, site, entries, now_ms)) if any_silent else []
    return Pending(calls, needless, list(last_sent.keys() - standing.keys()), late, digest_ms)


def _cleared_alarm(db: Connection, site: str, alarm_id: str) -> dict[str, Any] | None:
    """None if it has been deleted, with the rehearsal that raised it."""
    return next(iter(alarms.read_alarms(db, alarms.AlarmFilter(site, alarm_id=alarm_id))), None)


def _call_for(
    alarm: dict[str, Any] | None, events: Mapping[int, dict[str, Any]], entries: Mapping[str, RegisterEntry]
) -> Call | None:
    news = [event for event in events.values() if event["change"] in ("raised", "escalated")]
    if not (alarm and news):
        return None
    return Call(
        alarm,
        entries[alarm["asset"]].asset,
        positions=tuple(events),
        is_worse=news[0]["change"] == "escalated",
        made_up=all(event["alarm"].get("made_up") for event in news),
    )


def _unacknowledged(
    db: Connection, site: str, standing: Mapping[str, dict[str, Any]], entries: Mapping[str, RegisterEntry]
) -> Iterator[Call]:
    """The open critical alarms that nobody has acknowledged, on assets that are not muted."""
    just_acknowledged = {each.alarm_id for each in alarms.waiting_acknowledgements(db, schema.id_of(site))}
    for alarm in standing.values():
        entry = entries[alarm["asset"]]
        is_known = alarm["acknowledged"] or alarm["id"] in just_acknowledged
        if alarm["severity"] == "critical" and not is_known and not entry.mute:
            yield Call(alarm, entry.asset, made_up=alarm.get("made_up", False))


def _late_nodes(
    db: Connection, site: str, entries: Mapping[str, RegisterEntry], now_ms: int
) -> Iterator[LateNode]:
    for stream in read_streams(db, site):
        reading, entry = stream.latest, entries.get(stream.asset or "")
        if reading and entry and now_ms - reading.time_ms > _LATE_AFTER_INTERVALS * reading.interval_ms:
            interval_s = reading.interval_ms / 1000
            yield LateNode(
                entry.asset.substation, stale_after(reading.time_ms / 1000, interval_s), interval_s
            )
