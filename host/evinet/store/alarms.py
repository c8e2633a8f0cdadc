"""The rows of alarms: each asset's alarm state, the alarms, their events, acknowledgements and notes."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select

from evinet.store import schema
from evinet.store.rows import insert

_ALARMS, _EVENTS, _JOURNAL = schema.alarms.c, schema.events.c, schema.journal.c
_REQUESTS, _NOTES = schema.acknowledgements.c, schema.notes.c
_IDS_AT_ONCE = 500


class SavedWatch(NamedTuple):
    """See the table `watches`."""

    asset_id: int
    position: int
    revision: int
    trend: str | None
    state: bytes


class JournalLine(NamedTuple):
    position: int
    asset_id: int
    observation: str


class StoredEvent(NamedTuple):
    """An alarm event as it is stored and sent. `told` is its JSON object, which holds the alarm's."""

    position: int
    asset_id: int
    raised_ms: int
    cleared_ms: int | None
    told: dict[str, Any]


class Acknowledgement(NamedTuple):
    """See the table `acknowledgements`."""

    alarm_id: str
    escalations: int
    asset: str
    time_ms: int
    name: str
    note: str


class Note(NamedTuple):
    alarm_id: str
    time_ms: int
    author: str
    text: str


class AlarmFilter(NamedTuple):
    """Which alarms are meant. An `asset`, given by its id, needs its `site`."""

    site: str | None = None
    asset: str | None = None
    is_open: bool | None = None
    alarm_id: str | None = None

    def conditions(self) -> list[Any]:
        conditions = schema.of_site(schema.alarms, self.site)
        if self.asset is not None:
            conditions.append(_ALARMS.asset_id == schema.id_of(self.site, "asset", self.asset))
        if self.is_open is not None:
            conditions.append(
                _ALARMS.cleared_ms.is_(None) if self.is_open else _ALARMS.cleared_ms.is_not(None)
            )
        if self.alarm_id is not None:
            conditions.append(_ALARMS.id == self.alarm_id)
        return conditions


_WAITING = select(*_REQUESTS[Acknowledgement._fields]).where(_REQUESTS.site_id == bindparam("site"))
_OLD_JOURNAL = delete(schema.journal).where(
    _JOURNAL.site_id == bindparam("site"), _JOURNAL.position < bindparam("before")
)


def _in_site(site_id: int, rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
    return ({"site_id": site_id, **row._asdict()} for row in rows)


def _in_batches(alarm_ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (alarm_ids[start : start + _IDS_AT_ONCE] for start in range(0, len(alarm_ids), _IDS_AT_ONCE))


def read_watches(db: Connection, site_id: int) -> dict[int, SavedWatch]:
    query = select(*schema.watches.c[SavedWatch._fields]).where(schema.watches.c.site_id == site_id)
    return {saved.asset_id: saved for saved in map(SavedWatch._make, db.execute(query))}


def reviewed_revisions(db: Connection, site_id: int) -> dict[int, int]:
    """By asset, the revision of its record that its alarm state has taken in."""
    watches = schema.watches.c
    rows = db.execute(select(watches.asset_id, watches.revision).where(watches.site_id == site_id))
    return {row.asset_id: row.revision for row in rows}


def write_watches(db: Connection, site_id: int, watches: Iterable[SavedWatch]) -> None:
    insert(db, schema.watches, _in_site(site_id, watches), on_conflict="update")


def read_trends(db: Connection, site: str | None) -> dict[int, str]:
    """The JSON of each asset's trend, where it has one."""
    watches = schema.watches.c
    query = select(watches.asset_id, watches.trend).where(
        watches.trend.is_not(None), *schema.of_site(schema.watches, site)
    )
    return {row.asset_id: row.trend for row in db.execute(query)}


def read_journal(db: Connection, site_id: int) -> Iterator[JournalLine]:
    query = select(*_JOURNAL[JournalLine._fields]).where(_JOURNAL.site_id == site_id)
    return map(JournalLine._make, db.execute(query.order_by(_JOURNAL.position)))


def add_to_journal(db: Connection, site_id: int, lines: Iterable[JournalLine]) -> None:
    insert(db, schema.journal, _in_site(site_id, lines))


def trim_journal(db: Connection, site_id: int, before: int) -> None:
    db.execute(_OLD_JOURNAL, {"site": site_id, "before": before})


def last_event_position(db: Connection, site_id: int) -> int:
    return db.scalar(select(func.max(_EVENTS.position)).where(_EVENTS.site_id == site_id)) or 0


def add_events(db: Connection, site_id: int, events: Sequence[StoredEvent]) -> None:
    """Store the events, and each alarm as its last event leaves it."""
    alarms, rows = {}, []
    for event in events:
        alarm = event.told["alarm"]
        alarms[alarm["id"]] = {
            "id": alarm["id"],
            "site_id": site_id,
            "asset_id": event.asset_id,
            "subject": alarm["subject"],
            "severity": alarm["severity"],
            "raised_ms": event.raised_ms,
            "cleared_ms": event.cleared_ms,
            "json": json.dumps(alarm),
        }
        rows.append(
            {
                "id": event.told["id"],
                "site_id": site_id,
                "position": event.position,
                "alarm_id": alarm["id"],
                "change": event.told["change"],
                "json": json.dumps(event.told),
            }
        )
    insert(db, schema.alarms, alarms.values(), on_conflict="update")
    insert(db, schema.events, rows, on_conflict="ignore")


def read_alarms(
    db: Connection, chosen: AlarmFilter, limit: int | None = None, offset: int = 0
) -> list[dict[str, Any]]:
    """Each alarm's JSON object with its "site", "asset" and "asset_name", the latest raised first."""
    sites, assets = schema.sites.c, schema.assets.c
    query = (
        select(sites.name.label("site"), assets["key"], assets.name, _ALARMS.json)
        .where(_ALARMS.site_id == sites.id, _ALARMS.asset_id == assets.id, *chosen.conditions())
        .order_by(_ALARMS.raised_ms.desc(), _ALARMS.id)
    )
    return [
        {"site": row.site, **json.loads(row.json), "asset": row.key, "asset_name": row.name}
        for row in db.execute(query.limit(limit).offset(offset))
    ]


class OpenAlarm(NamedTuple):
    subject: str
    severity: str
    raised_ms: int


def open_alarms(db: Connection, site: str | None, asset: str | None) -> dict[int, list[OpenAlarm]]:
    """The least that a list of assets needs, by asset."""
    query = select(_ALARMS.asset_id, *_ALARMS[OpenAlarm._fields])
    found = defaultdict(list)
    for asset_id, *fields in db.execute(query.where(*AlarmFilter(site, asset, is_open=True).conditions())):
        found[asset_id].append(OpenAlarm(*fields))
    return found


def count_alarms(db: Connection, chosen: AlarmFilter) -> int:
    return db.scalar(select(func.count(_ALARMS.id)).where(*chosen.conditions())) or 0


def read_events(db: Connection, alarm_id: str) -> list[dict[str, Any]]:
    query = select(_EVENTS.json).where(_EVENTS.alarm_id == alarm_id).order_by(_EVENTS.position)
    return list(map(json.loads, db.scalars(query)))


def read_calls(db: Connection, alarm_ids: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """By alarm, the event that raised it and those that escalated it, in order."""
    query = select(_EVENTS.alarm_id, _EVENTS.json).where(_EVENTS.change.in_(("raised", "escalated")))
    found = defaultdict(list)
    for some in _in_batches(alarm_ids):
        for row in db.execute(query.where(_EVENTS.alarm_id.in_(some)).order_by(_EVENTS.position)):
            found[row.alarm_id].append(json.loads(row.json))
    return found


def count_escalations(db: Connection, alarm_id: str) -> int:
    query = select(func.count()).where(_EVENTS.alarm_id == alarm_id, _EVENTS.change == "escalated")
    return db.scalar(query) or 0


def waiting_acknowledgements(db: Connection, site_id: int) -> list[Acknowledgement]:
    return list(map(Acknowledgement._make, db.execute(_WAITING, {"site": site_id})))


def add_acknowledgement(db: Connection, site_id: int, request: Acknowledgement) -> None:
    """Of two for the same alarm, the first stands."""
    insert(db, schema.acknowledgements, _in_site(site_id, [request]), on_conflict="ignore")


def remove_acknowledgement(db: Connection, request: Acknowledgement) -> None:
    same = _REQUESTS.alarm_id == request.alarm_id, _REQUESTS.escalations == request.escalations
    db.execute(delete(schema.acknowledgements).where(*same))


def add_note(db: Connection, site_id: int, note: Note) -> None:
    """The id keeps the notes of one millisecond in order."""
    insert(db, schema.notes, [{"id": time.time_ns(), "site_id": site_id, **note._asdict()}])


def read_notes(db: Connection, alarm_ids: Sequence[str]) -> dict[str, list[Note]]:
    """By alarm, its notes, oldest first."""
    query = select(*_NOTES[Note._fields]).order_by(_NOTES.time_ms, _NOTES.id)
    found = defaultdict(list)
    for some in _in_batches(alarm_ids):
        for note in map(Note._make, db.execute(query.where(_NOTES.alarm_id.in_(some)))):
            found[note.alarm_id].append(note)
    return found
