"""Reading alarms, and acknowledging them from any process.

Only the aggregator changes an alarm. An acknowledgement is left in a table for it, and shows at once.
"""

import json
from typing import Any

from sqlalchemy import Connection, func, select

from evinet.aggregator.watching import count_escalations
from evinet.alarms.alarm import utc_text
from evinet.errors import EvinetError
from evinet.fleet.queries import Queries, of_site
from evinet.store import schema

MAX_NOTE = 2000
_ALARMS = schema.alarms.c


def _conditions(site: str | None, asset: str | None, is_open: bool | None) -> list[Any]:
    conditions = of_site(schema.alarms, site)
    if asset is not None:
        conditions.append(_ALARMS.asset_id == schema.id_of(site, "asset", asset))
    if is_open is not None:
        conditions.append(_ALARMS.cleared_ms.is_(None) if is_open else _ALARMS.cleared_ms.is_not(None))
    return conditions


def _read(queries: Queries, db: Connection, query: Any) -> list[dict[str, Any]]:
    sites = queries.site_rows(db)
    rows = [row for row in db.execute(query) if row.site_id in sites]
    found = {row.id: {"site": sites[row.site_id].name, **json.loads(row.json)} for row in rows}
    for request in db.execute(select(schema.acknowledgements)).all():
        alarm = found.get(request.alarm_id)
        if alarm and not alarm["acknowledged"] and request.escalations == count_escalations(db, alarm["id"]):
            when = utc_text(request.time_ms / 1000)
            alarm.update(acknowledged=when, acknowledged_by=request.name, note=request.note)
    return list(found.values())


def list_alarms(
    queries: Queries,
    site: str | None = None,
    asset: str | None = None,
    is_open: bool | None = None,
    limit: int | None = 200,
    offset: int = 0,
) -> list[dict[str, Any]]:
    """`Alarm.to_dict` with a "site", the latest raised first. An `asset` needs its `site`."""
    query = select(schema.alarms).where(*_conditions(site or queries.site, asset, is_open))
    query = query.order_by(_ALARMS.raised_ms.desc(), _ALARMS.id).limit(limit).offset(offset)
    with queries.store.reading() as db:
        return _read(queries, db, query)


def count_alarms(
    queries: Queries, site: str | None = None, asset: str | None = None, is_open: bool | None = None
) -> int:
    query = select(func.count(_ALARMS.id)).where(*_conditions(site or queries.site, asset, is_open))
    with queries.store.reading() as db:
        return db.scalar(query) or 0


def get_alarm(queries: Queries, alarm_id: str) -> dict[str, Any] | None:
    """One alarm, with its "events" (`Event.to_dict`) in order."""
    events = select(schema.events.c.json).where(schema.events.c.alarm_id == alarm_id)
    if not alarm_id.isalnum():
        return None
    with queries.store.reading() as db:
        for alarm in _read(queries, db, select(schema.alarms).where(_ALARMS.id == alarm_id)):
            return alarm | {
                "events": list(map(json.loads, db.scalars(events.order_by(schema.events.c.position))))
            }
    return None


def acknowledge(
    queries: Queries, alarm_id: str, by: str = "", note: str = "", seen: str | None = None
) -> dict[str, Any]:
    """Acknowledge an open alarm, and return it. Doing so twice changes nothing.

    `seen` is the alarm's "updated" as the operator saw it; if it has been escalated since, this is refused.
    """
    if len(by) > 100 or len(note) > MAX_NOTE:
        raise EvinetError(f"a name has at most 100 characters, and a note {MAX_NOTE}")
    by, note = (text.replace("\0", "").encode(errors="replace").decode() for text in (by, note))
    alarm = get_alarm(queries, alarm_id)
    if not alarm or alarm["cleared"]:
        raise EvinetError(f"there is no open alarm {alarm_id[:40]!r}")
    if not alarm["acknowledged"]:
        escalations = [event for event in alarm["events"] if event["change"] == "escalated"]
        if seen is not None and escalations and seen != alarm["updated"]:
            raise EvinetError("the alarm has got worse since it was shown; look at it again")
        place = schema.id_of(alarm["site"]), alarm["asset"]
        request = (alarm_id, len(escalations), *place, round(queries.clock() * 1000), by, note)
        with queries.store.writing() as db:
            queries.store.insert(db, schema.acknowledgements, [request], on_conflict="ignore")
    return get_alarm(queries, alarm_id) or alarm
