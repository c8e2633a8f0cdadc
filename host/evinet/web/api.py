"""The JSON API."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Response
from numpy.typing import NDArray

from evinet.diagnosis.diagnosing import float32_digits
from evinet.fleet import history
from evinet.fleet import nodes as roster
from evinet.web import shapes
from evinet.web.backend import BackendOf, describe
from evinet.web.endpoints import Limit, Moment, Offset, OnlyAsset, OnlySite, api_router, listing, unix_seconds

router = api_router()


def _columns(names: Sequence[str], table: NDArray[np.float64]) -> dict[str, list[float | None]]:
    columns = ([value if value == value else None for value in column] for column in table.T.tolist())
    return dict(zip(names, columns, strict=True))


@router.get("/assets", response_model=shapes.Listing[shapes.AssetSummary])
def list_assets(backend: BackendOf, site: OnlySite = None, limit: Limit = 1000, offset: Offset = 0) -> Any:
    """The fleet, the most urgent first: by the severity of open alarms, then by risk."""
    return listing([asset for asset in backend.queries.fleet() if site in (None, asset.site)], limit, offset)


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
    past = history.history(backend.queries, site, name, unix_seconds(start), unix_seconds(end), points)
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


@router.get("/nodes", response_model=shapes.Listing[shapes.NodeStatus])
def list_nodes(
    backend: BackendOf,
    site: OnlySite = None,
    asset: OnlyAsset = None,
    limit: Limit = 1000,
    offset: Offset = 0,
) -> Any:
    """The nodes and their health, by site and name."""
    return listing(roster.list_nodes(backend.queries, site, asset), limit, offset)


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
