"""Reading alarms, acknowledging them and writing notes on them, from any process.

Only the aggregator changes an alarm. An acknowledgement is left in a table for it, and shows at once.
"""

from itertools import takewhile
from typing import Any

from sqlalchemy import Connection

from evinet.alarms.alarm import utc_text
from evinet.errors import EvinetError
from evinet.fleet.queries import Queries
from evinet.store import alarms, schema
from evinet.store.alarms import Acknowledgement, AlarmFilter, Note

MAX_NOTE = 2000
MAX_AUTHOR = 100


# The keys that an alarm lacks if release 0.1.0 stored it.
_LATER_KEYS: dict[str, Any] = {
    "condition": None,
    "probability": None,
    "gases": (),
    "action": "",
    "made_up": False,
}


class AlarmChangedError(EvinetError):
    """The alarm is no longer as the operator saw it, so it was not acknowledged. Any note has been kept."""


def _read(
    db: Connection, chosen: AlarmFilter, limit: int | None = None, offset: int = 0
) -> list[dict[str, Any]]:
    found = {alarm["id"]: alarm for alarm in alarms.read_alarms(db, chosen, limit, offset)}
    threads, calls = alarms.read_notes(db, list(found)), alarms.read_calls(db, list(found))
    for key, alarm in found.items():
        _complete(alarm, calls[key])
        alarm["notes"] = [
            {"time": utc_text(note.time_ms / 1000), "by": note.author, "text": note.text}
            for note in threads[key]
        ]
    for site in {alarm["site"] for alarm in found.values()}:
        for request in alarms.waiting_acknowledgements(db, schema.id_of(site)):
            alarm = found.get(request.alarm_id, {"acknowledged": True})
            if not alarm["acknowledged"] and request.escalations == alarm["escalations"]:
                when = utc_text(request.time_ms / 1000)
                alarm.update(acknowledged=when, acknowledged_by=request.name, note=request.note)
    return list(found.values())


def _complete(alarm: dict[str, Any], calls: list[dict[str, Any]]) -> None:
    """Add what only its events know. `calls` are those that raised and escalated it."""
    escalations = [event for event in calls if event["change"] == "escalated"]
    last = escalations[-1] if escalations else {"time": None, "reason": ""}
    derived = {
        "summary": "".join(alarm["reasons"][-1:]),
        "worsened": last["time"],
        "worsening": last["reason"],
    }
    for key, value in (_LATER_KEYS | derived).items():
        alarm.setdefault(key, value)
    alarm["escalations"] = len(escalations)
    if alarm["cleared"] and calls:  # real readings may have come, and cleared it
        alarm["made_up"] = calls[-1]["alarm"].get("made_up", False)


def list_alarms(
    queries: Queries,
    site: str | None = None,
    asset: str | None = None,
    is_open: bool | None = None,
    limit: int | None = 200,
    offset: int = 0,
) -> list[dict[str, Any]]:
    """`Alarm.to_dict` with "site", "asset_name", "made_up", "escalations" and "notes", the latest first.

    An `asset`, given by its id, needs its `site`.
    """
    if site and not queries.covers(site):
        return []
    with queries.store.reading() as db:
        return _read(db, AlarmFilter(site or queries.site, asset, is_open), limit, offset)


def count_alarms(
    queries: Queries, site: str | None = None, asset: str | None = None, is_open: bool | None = None
) -> int:
    if site and not queries.covers(site):
        return 0
    with queries.store.reading() as db:
        return alarms.count_alarms(db, AlarmFilter(site or queries.site, asset, is_open))


def get_alarm(queries: Queries, alarm_id: str) -> dict[str, Any] | None:
    """One alarm, with its "events" (`Event.to_dict`) in order."""
    with queries.store.reading() as db:
        return _get(queries, db, alarm_id)


def _get(queries: Queries, db: Connection, alarm_id: str) -> dict[str, Any] | None:
    for alarm in _read(db, AlarmFilter(queries.site, alarm_id=alarm_id)) if alarm_id.isalnum() else ():
        return alarm | {"events": alarms.read_events(db, alarm_id)}
    return None


def _storable(by: str, note: str) -> tuple[str, str]:
    if len(by) > MAX_AUTHOR or len(note) > MAX_NOTE:
        raise EvinetError(f"a name has at most {MAX_AUTHOR} characters, and a note {MAX_NOTE}")
    by, note = (text.replace("\0", "").encode(errors="replace").decode() for text in (by, note))
    return by, note


def _keep_note(queries: Queries, db: Connection, alarm: dict[str, Any], by: str, text: str) -> None:
    """A repeat of the thread's last note, as from a double click, adds nothing."""
    is_repeat = any((last["by"], last["text"]) == (by, text) for last in alarm["notes"][-1:])
    if text.strip() and not is_repeat:
        note = Note(alarm["id"], round(queries.clock() * 1000), by, text)
        alarms.add_note(db, schema.id_of(alarm["site"]), note)


def add_note(queries: Queries, alarm_id: str, by: str, text: str) -> dict[str, Any]:
    """Add to the thread of any alarm, open or cleared, and return the alarm."""
    by, text = _storable(by, text)
    if not text.strip():
        raise EvinetError("the note is empty")
    with queries.store.writing() as db:
        if not (alarm := _get(queries, db, alarm_id)):
            raise EvinetError(f"there is no alarm {alarm_id[:40]!r}")
        _keep_note(queries, db, alarm, by, text)
        return _get(queries, db, alarm_id) or alarm


def acknowledge(
    queries: Queries,
    alarm_id: str,
    by: str = "",
    note: str = "",
    seen: str | None = None,
    escalations: int | None = None,
) -> dict[str, Any]:
    """Acknowledge an open alarm, and return it. Whatever comes of that, the note joins its thread.

    `seen` and `escalations` are the alarm's "updated" and "escalations" as the operator saw them. Raises
    `AlarmChangedError` if it has got worse since, has cleared, or has another's acknowledgement.
    """
    by, note = _storable(by, note)
    with queries.store.writing() as db:
        if not (alarm := _get(queries, db, alarm_id)):
            raise EvinetError(f"there is no open alarm {alarm_id[:40]!r}")
        if not _is_acknowledged_as(alarm, by, note):
            _keep_note(queries, db, alarm, by, note)
        is_worse = _has_got_worse(alarm, seen, escalations)
        if not (alarm["cleared"] or alarm["acknowledged"] or is_worse):
            now_ms = round(queries.clock() * 1000)
            request = Acknowledgement(alarm_id, alarm["escalations"], alarm["asset"], now_ms, by, note)
            alarms.add_acknowledgement(db, schema.id_of(alarm["site"]), request)
    # Only now is it known who came first, and whether the aggregator changed the alarm meanwhile.
    alarm = get_alarm(queries, alarm_id) or alarm
    if alarm["cleared"]:
        cause = "the alarm has cleared"
    elif not alarm["acknowledged"]:
        cause = "the alarm has got worse since it was shown, so look at it again"
    elif not _is_acknowledged_as(alarm, by, note):
        cause = f"it was acknowledged already, by {alarm['acknowledged_by'] or 'someone'}"
    else:
        return alarm
    raise AlarmChangedError(cause + "; your note is kept" * bool(note.strip()))


def _is_acknowledged_as(alarm: dict[str, Any], by: str, note: str) -> bool:
    return bool(alarm["acknowledged"]) and alarm["acknowledged_by"] == by and note in ("", alarm["note"])


def _has_got_worse(alarm: dict[str, Any], seen: str | None, escalations: int | None) -> bool:
    if escalations is not None:
        return bool(alarm["escalations"] > escalations)
    if seen is None:
        return False
    unseen = takewhile(lambda event: event["alarm"]["updated"] != seen, reversed(alarm["events"]))
    return any(event["change"] == "escalated" for event in unseen)
