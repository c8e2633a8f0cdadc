"""The API's endpoints for alarms."""

from typing import Any, Literal

from fastapi import HTTPException, Request

from evinet.alarms.alarm import utc_text
from evinet.errors import EvinetError
from evinet.fleet import alarms as alarm_log
from evinet.web import alarm_shapes, shapes
from evinet.web.backend import BackendOf
from evinet.web.endpoints import (
    Limit,
    Offset,
    OnlyAsset,
    OnlySite,
    api_router,
    example,
    listing,
    unix_seconds,
    writer,
)

router = api_router()


@router.get("/alarms", response_model=shapes.Listing[alarm_shapes.Alarm])
def list_alarms(
    backend: BackendOf,
    state: Literal["open", "cleared", "all"] = "open",
    site: OnlySite = None,
    asset: OnlyAsset = None,
    limit: Limit = 1000,
    offset: Offset = 0,
) -> Any:
    """Alarms, the latest raised first. Over several sites, an `asset` needs its `site`."""
    queries = backend.queries
    if asset and not (site or queries.site):
        raise EvinetError("an asset needs its site")
    if site and queries.site not in (None, site):
        return listing([], limit, offset)
    chosen = site or queries.site, asset, None if state == "all" else state == "open"
    return {
        "total": alarm_log.count_alarms(queries, *chosen),
        "items": alarm_log.list_alarms(queries, *chosen, limit, offset),
    }


@router.get("/alarms/{alarm_id}", response_model=alarm_shapes.AlarmWithEvents)
def get_alarm(backend: BackendOf, alarm_id: str) -> Any:
    """One alarm, with all that has happened to it."""
    return backend.alarm(alarm_id)


@router.post(
    "/alarms/{alarm_id}/acknowledge",
    response_model=alarm_shapes.AlarmWithEvents,
    openapi_extra=example(
        "/api/v1/alarms/ID/acknowledge", json={"note": "Sample ordered.", "escalations": 0}
    ),
)
def acknowledge_alarm(
    request: Request, backend: BackendOf, alarm_id: str, given: alarm_shapes.Acknowledgement
) -> Any:
    """Acknowledge an open alarm. Repeating that is harmless. If another came first, the answer is 409."""
    by = writer(request, given.by)
    backend.alarm(alarm_id)
    seen = None if (seconds := unix_seconds(given.seen)) is None else utc_text(seconds)
    try:
        return alarm_log.acknowledge(backend.queries, alarm_id, by, given.note, seen, given.escalations)
    except alarm_log.AlarmChangedError as error:
        raise HTTPException(409, str(error)) from None


@router.post(
    "/alarms/{alarm_id}/notes",
    response_model=alarm_shapes.AlarmWithEvents,
    openapi_extra=example("/api/v1/alarms/ID/notes", json={"text": "The laboratory confirms it."}),
)
def add_note(request: Request, backend: BackendOf, alarm_id: str, given: alarm_shapes.NewNote) -> Any:
    """Add a note to any alarm, also one that is acknowledged or has cleared."""
    by = writer(request, given.by)
    backend.alarm(alarm_id)
    return alarm_log.add_note(backend.queries, alarm_id, by, given.text)
