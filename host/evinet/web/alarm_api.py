"""The API's endpoints for alarms."""

from typing import Any, Literal

from fastapi import HTTPException, Request

from evinet.errors import EvinetError
from evinet.fleet import alarms as alarm_log
from evinet.store.database import StoreError
from evinet.web import alarm_shapes, shapes
from evinet.web.backend import BackendOf
from evinet.web.endpoints import Limit, Offset, OnlyAsset, OnlySite, api_router, listing, unix_seconds
from evinet.web.wording import seconds_of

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


@router.post("/alarms/{alarm_id}/acknowledge", response_model=alarm_shapes.AlarmWithEvents)
def acknowledge_alarm(
    request: Request, backend: BackendOf, alarm_id: str, given: alarm_shapes.Acknowledgement
) -> Any:
    """Acknowledge an open alarm. Repeating that is harmless; replacing another's note is refused with 409."""
    login = request.state.login
    if login and login.read_only:
        raise HTTPException(403, f"the login {login.name} may only read")
    alarm, by = backend.alarm(alarm_id), login.name if login else given.by
    if alarm["cleared"]:
        raise HTTPException(409, "the alarm has cleared")
    if alarm["acknowledged"] and (alarm["acknowledged_by"], alarm["note"]) != (by, given.note):
        raise HTTPException(409, f"{alarm['acknowledged_by'] or 'someone'} has acknowledged it already")
    seen = given.seen.isoformat() if given.seen else None
    if unix_seconds(given.seen) == seconds_of(alarm["updated"]):
        seen = alarm["updated"]  # the same moment, as the store spells it
    try:
        return alarm_log.acknowledge(backend.queries, alarm_id, by, given.note, seen)
    except StoreError:
        raise
    except EvinetError as error:
        raise HTTPException(409, str(error)) from None
