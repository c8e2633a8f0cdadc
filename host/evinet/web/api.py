"""The API's endpoints for the fleet, the nodes and the server's health."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Query, Response
from numpy.typing import NDArray

from evinet.assets import CONDITIONS
from evinet.diagnosis.diagnosing import float32_digits
from evinet.fleet import history, nodes
from evinet.fleet.states import AssetState
from evinet.reports.triage import TriageEntry
from evinet.reports.triage_list import write_triage_export
from evinet.web import shapes
from evinet.web.backend import BackendOf
from evinet.web.choosing import Chosen
from evinet.web.describing import describe, summarise
from evinet.web.endpoints import (
    Limit,
    Moment,
    Offset,
    OnlyAsset,
    OnlySite,
    api_router,
    example,
    listing,
    unix_seconds,
)
from evinet.web.wording import stamp

router = api_router()


def _nullable(values: NDArray[np.float64]) -> list[float | None]:
    return [value if value == value else None for value in values.tolist()]


def _columns(names: Sequence[str], table: NDArray[np.float64]) -> dict[str, list[float | None]]:
    return dict(zip(names, map(_nullable, table.T), strict=True))


@router.get(
    "/assets",
    response_model=shapes.Listing[shapes.AssetSummary],
    openapi_extra=example("/api/v1/assets?condition=act"),
)
def list_assets(backend: BackendOf, choice: Chosen, limit: Limit = 1000, offset: Offset = 0) -> Any:
    """The triage list: each asset in service, the most urgent first."""
    found = listing(choice.of(backend.queries.states()), limit, offset)
    return found | {"items": list(map(summarise, found["items"]))}


@router.get(
    "/triage.{suffix}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {"schema": {"format": "file"}}}}},
    openapi_extra=example("/api/v1/triage.csv?overdue=true"),
)
def export_triage(backend: BackendOf, suffix: Literal["csv", "xlsx"], choice: Chosen) -> Response:
    """The triage list as triage.csv or triage.xlsx, with the columns of `evinet triage --export`."""
    states = choice.of(backend.queries.states())
    name = f"triage-{backend.queries.today()}.{suffix}"
    several_sites = len({state.entry.site for state in states}) > 1
    with TemporaryDirectory() as folder:
        write_triage_export(Path(folder, name), [_exported(state, several_sites) for state in states])
        data = Path(folder, name).read_bytes()
    saving = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, 200, saving, "application/octet-stream")


def _exported(state: AssetState, with_site: bool) -> TriageEntry:
    """Its line, which also says what the page shows beside it."""
    line = state.line
    name = line.asset.display_name + f" ({state.entry.site})" * with_site
    said = ["The readings are made up."] * state.summary.made_up + [line.reason]
    if state.mute:
        said.append(
            f"Muted until {stamp(state.mute.until_ms / 1000)} by {state.mute.by}: {state.mute.reason}"
        )
    return replace(line, asset=replace(line.asset, name=name), reason=" ".join(said))


@router.get("/assets/{site}/{name}", response_model=shapes.Asset)
def get_asset(backend: BackendOf, site: str, name: str) -> Any:
    """One asset now: its condition and diagnosis, the reasons, each node's evidence, and its samples."""
    return describe(backend.queries, backend.asset(site, name))


@router.get(
    "/assets/{site}/{name}/history",
    response_model=shapes.History,
    openapi_extra=example("/api/v1/assets/north/T1/history?start=2026-01-01&points=100"),
)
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
    backend.entry(site, name)
    past = history.history(backend.queries, site, name, unix_seconds(start), unix_seconds(end), points)
    assert past is not None
    classes, features = past.model.classes, past.channels
    shares = {key: getattr(past, key).round(4) for key in ("probability", "belief", "plausibility")}
    return {
        "times": past.times.tolist(),
        "condition": [(*CONDITIONS, None)[index] for index in past.condition.tolist()],
        "diagnosis": [(*classes, None)[index] for index in past.diagnosis.tolist()],
        **{key: _columns(classes, table) for key, table in shares.items()},
        "nodes": {
            node: {
                "kind": trace.kind,
                "made_up": trace.made_up,
                "times": trace.times.tolist(),
                "until": trace.until.tolist(),
                "readings": _columns(features, float32_digits(trace.values)),
                "reliability": _nullable(trace.reliability.round(4)),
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
    return listing(nodes.list_nodes(backend.queries, site, asset), limit, offset)


@router.get("/notices", response_model=list[shapes.Notice])
def list_notices(backend: BackendOf, limit: Limit = 100) -> Any:
    """Gaps, drops and messages that could not be interpreted, the newest first."""
    return nodes.list_notices(backend.queries, limit)


@router.get("/health", response_model=shapes.Health, responses={503: {"model": shapes.Health}})
def get_health(backend: BackendOf, response: Response) -> Any:
    """What is wrong with this process, and with each site's aggregator. The status is that of /health."""
    health = backend.health()
    response.status_code = 200 if health.healthy else 503
    return health
