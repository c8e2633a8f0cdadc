"""The JSON API."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, Form, HTTPException, Query, Request, Response
from fastapi.security import HTTPBearer
from numpy.typing import NDArray

from evinet.diagnosis.diagnosing import float32_digits
from evinet.errors import EvinetError
from evinet.fleet import alarms as alarm_log
from evinet.fleet import history
from evinet.fleet import nodes as roster
from evinet.store.database import StoreError
from evinet.web import shapes
from evinet.web.backend import BackendOf, describe
from evinet.web.uploads import Upload, diagnosing
from evinet.web.wording import seconds_of

# The guard checks the token. This only puts it in the description.
TOKEN = Depends(HTTPBearer(auto_error=False, description="A password from `evinet logins add`."))
MAX_LIMIT = 10_000

router = APIRouter(
    prefix="/api/v1",
    dependencies=[TOKEN],
    responses={"4XX": {"model": shapes.Refusal}, 503: {"model": shapes.Refusal}},
)

_NAME = r"^[A-Za-z0-9._-]+$"
OnlySite = Annotated[str | None, Query(pattern=_NAME, description="Only this site.")]
OnlyAsset = Annotated[str | None, Query(pattern=_NAME, description="Only this asset.")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT, description="At most so many.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="After skipping so many.")]
Moment = Annotated[datetime | None, Query(description="ISO 8601; UTC unless it has a zone.")]


def _listing(items: Sequence[object], limit: int, offset: int) -> dict[str, Any]:
    return {"total": len(items), "items": items[offset : offset + limit]}


def _seconds(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


def _columns(names: Sequence[str], table: NDArray[np.float64]) -> dict[str, list[float | None]]:
    columns = ([value if value == value else None for value in column] for column in table.T.tolist())
    return dict(zip(names, columns, strict=True))


@router.get("/assets", response_model=shapes.Listing[shapes.AssetSummary])
def list_assets(backend: BackendOf, site: OnlySite = None, limit: Limit = 1000, offset: Offset = 0) -> Any:
    """The fleet, the most urgent first: by the severity of open alarms, then by risk."""
    return _listing([asset for asset in backend.queries.fleet() if site in (None, asset.site)], limit, offset)


@router.get("/assets/{site}/{name}", response_model=shapes.Asset)
def get_asset(backend: BackendOf, site: str, name: str) -> Any:
    """One asset now: its diagnosis, each node's evidence, and the reasons."""
    state = backend.asset(site, name)
    return vars(state.summary) | describe(state)


@router.get("/assets/{site}/{name}/history", response_model=shapes.History)
def get_history(
    backend: BackendOf,
    site: str,
    name: str,
    start: Moment = None,
    end: Moment = None,
    points: Annotated[
        int, Query(ge=2, le=history.MAX_HISTORY, description="Thin each series to this.")
    ] = 500,
) -> Any:
    """An asset's readings and diagnoses from `start` to before `end`."""
    backend.asset(site, name)
    past = history.history(backend.queries, site, name, _seconds(start), _seconds(end), points)
    assert past is not None
    classes, features = past.model.classes, past.channels
    shares = {key: getattr(past, key).round(4) for key in ("probability", "belief", "plausibility")}
    return {
        "times": past.times.tolist(),
        "diagnosis": [(*classes, None)[index] for index in past.diagnosis.tolist()],
        **{key: _columns(classes, table) for key, table in shares.items()},
        "nodes": {
            node: {
                "times": trace.times.tolist(),
                "readings": _columns(features, float32_digits(trace.values)),
                "reliability": trace.reliability.round(4).tolist(),
            }
            for node, trace in past.sources.items()
        },
        "readings": past.readings,
        "truncated": past.truncated,
    }


@router.get("/alarms", response_model=shapes.Listing[shapes.Alarm])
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
        return _listing([], limit, offset)
    chosen = site or queries.site, asset, None if state == "all" else state == "open"
    return {
        "total": alarm_log.count_alarms(queries, *chosen),
        "items": alarm_log.list_alarms(queries, *chosen, limit, offset),
    }


@router.get("/alarms/{alarm_id}", response_model=shapes.AlarmWithEvents)
def get_alarm(backend: BackendOf, alarm_id: str) -> Any:
    """One alarm, with all that has happened to it."""
    return backend.alarm(alarm_id)


@router.post("/alarms/{alarm_id}/acknowledge", response_model=shapes.AlarmWithEvents)
def acknowledge_alarm(
    request: Request, backend: BackendOf, alarm_id: str, given: shapes.Acknowledgement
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
    if _seconds(given.seen) == seconds_of(alarm["updated"]):
        seen = alarm["updated"]  # the same moment, as the store spells it
    try:
        return alarm_log.acknowledge(backend.queries, alarm_id, by, given.note, seen)
    except StoreError:
        raise
    except EvinetError as error:
        raise HTTPException(409, str(error)) from None


@router.get("/nodes", response_model=shapes.Listing[shapes.NodeStatus])
def list_nodes(
    backend: BackendOf,
    site: OnlySite = None,
    asset: OnlyAsset = None,
    limit: Limit = 1000,
    offset: Offset = 0,
) -> Any:
    """The nodes and their health, by site and name."""
    return _listing(roster.list_nodes(backend.queries, site, asset), limit, offset)


@router.get("/notices", response_model=list[shapes.Notice])
def list_notices(backend: BackendOf, limit: Limit = 100) -> Any:
    """Gaps, drops and messages that could not be interpreted, the newest first."""
    return roster.list_notices(backend.queries, limit)


@router.get("/health", response_model=shapes.Health, responses={503: {"model": shapes.Health}})
def get_health(backend: BackendOf, response: Response) -> Any:
    """What is wrong with this process, and with each site's aggregator. The status is that of /health."""
    health = backend.health()
    response.status_code = 200 if health.healthy else 503
    return health


@router.post("/diagnose", response_model=shapes.DiagnosedFile)
def diagnose_file(
    backend: BackendOf, upload: Annotated[Upload, Form(media_type="multipart/form-data")]
) -> Any:
    """Diagnose each row of a table. Nothing is stored."""
    with diagnosing(upload, backend.model(upload.site)) as findings:
        return {"account": findings.table.account(50), "rows": list(findings.records())}
