"""One asset's page, and the charts that it fetches."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from evinet.channels import in_usual_order
from evinet.errors import EvinetError
from evinet.fleet.alarms import list_alarms
from evinet.fleet.history import MAX_HISTORY, History, history
from evinet.fleet.nodes import list_nodes
from evinet.fleet.queries import AssetState, Queries
from evinet.fleet.records import asset_log, asset_record
from evinet.gas import is_transformer, limits_for
from evinet.readings import stale_after
from evinet.site.register import EVENTS
from evinet.web import wording
from evinet.web.backend import BackendOf
from evinet.web.describing import describe
from evinet.web.figures import Mark, Period, duval_figures, figures_over_time, looks_of, source_label
from evinet.web.framing import page_of

router = APIRouter(include_in_schema=False)

_DAY_S = 86400
_ALL_DAYS = 36500
_PERIODS = {1: "Day", 7: "Week", 30: "Month", 90: "3 months", 365: "Year", _ALL_DAYS: "All"}
_POINTS = 600  # of a line: about one for each pixel

Days = Annotated[int | None, Query(ge=1, le=_ALL_DAYS)]
ZoomEdge = Annotated[datetime | None, Query(description="On the server's clock.")]


def _usual_days(state: AssetState) -> int:
    """Three months of a monitor, a year where that has a sample to be drawn over it, and otherwise all."""
    if not state.summary.fresh_nodes:
        return _ALL_DAYS
    return 365 if state.by_imports else 90


def _fault_shares(state: AssetState) -> dict[str, float]:
    """The probability of each fault, given that there is one."""
    shares = zip(state.model.classes, state.diagnoses.type_probability[0].tolist(), strict=True)
    return {name: share for name, share in shares if name != state.model.normal}


@router.get("/assets/{site}/{name}")
def asset(request: Request, backend: BackendOf, site: str, name: str, days: Days = None) -> Response:
    queries, state = backend.queries, backend.asset(site, name)
    if state.entry.merged_into:
        return RedirectResponse(f"/assets/{site}/{state.entry.merged_into}", 303)
    found = describe(queries, state)
    measured = {name for source in (found, *found["nodes"], *found["samples"]) for name in source["readings"]}
    features = state.model.features
    return page_of(
        request,
        backend,
        "asset.html",
        state=state,
        asset=state.summary,
        record=asset_record(queries, state.entry),
        model=state.model,
        transformer=is_transformer(features),
        found=found,
        faults=_fault_shares(state),
        channels=[*features, *in_usual_order(measured - set(features))],
        limits=limits_for(state.entry.asset),
        alarms=sorted(list_alarms(queries, site, name, True, None), key=wording.urgency),
        cleared=list_alarms(queries, site, name, False, 5),
        nodes=list_nodes(queries, site, name),
        events=[line for line in reversed(asset_log(queries, state.entry)) if line["kind"] in EVENTS],
        days=days or _usual_days(state),
        periods=_PERIODS,
    )


@router.get("/assets/{site}/{name}/figures")
def figures(
    backend: BackendOf, site: str, name: str, days: Days = None, start: ZoomEdge = None, end: ZoomEdge = None
) -> Response:
    """The last so many `days` or, once the reader has zoomed in, from `start` to `end`."""
    queries, state = backend.queries, backend.asset(site, name)
    now, zoom = queries.clock(), start and end and _zoom(start, end)
    period = zoom or Period(now - (days or _usual_days(state)) * _DAY_S, now)
    # A reading from just before the period still speaks for its start.
    interval = max((reading.interval_ms / 1000 for reading in state.round.readings.values()), default=_DAY_S)
    margin = stale_after(0, interval)
    past = history(queries, site, name, period.start - margin, period.end + margin if zoom else None, _POINTS)
    assert past is not None
    drawn = duval_figures(state)
    if past.readings or zoom:
        drawn |= figures_over_time(state, past, _marks(queries, state), zoom or _fitted(period, past))
    key = [
        {"name": source_label(source, past.sources[source]), "colour": look.colour, "dash": look.dash}
        | {"sample": past.sources[source].kind == "laboratory"}
        for source, look in looks_of(past).items()
    ]
    return JSONResponse({"figures": drawn, "key": key, "note": _note(past)})


def _zoom(start: datetime, end: datetime) -> Period:
    if not (start.year > 1900 and end.year < 3000 and start.timestamp() < end.timestamp()):
        raise EvinetError("a period ends after it starts, between the years 1900 and 3000")
    return Period(start.timestamp(), end.timestamp())


def _fitted(period: Period, past: History) -> Period:
    """From the first reading up to the present, so that a silence shows, with a little room at both ends."""
    start = max(period.start, min(trace.since[0] for trace in past.sources.values()))
    end = max(period.end, *(trace.times[-1] for trace in past.sources.values()))
    room = max((end - start) / 80, 5)
    return Period(start - room * (start > period.start), end + room)


def _note(past: History) -> str:
    if past.truncated:
        return f"Only the latest {MAX_HISTORY:,} readings are drawn. `evinet export` gives all."
    if past.thinned:
        return "Each point is the highest of several readings. Zoom in to see every one."
    return "" if past.readings else "There are no readings in this period."


def _marks(queries: Queries, state: AssetState) -> list[Mark]:
    alarms = list_alarms(queries, state.entry.site, state.entry.asset.id)
    marks = [_alarm_mark(alarm) for alarm in alarms if alarm["subject"] == "asset"]
    return marks + [
        Mark(wording.seconds_of(line["time"]), "event", wording.label(line["kind"]), line["text"])
        for line in asset_log(queries, state.entry)
        if line["kind"] in EVENTS
    ]


def _alarm_mark(alarm: dict[str, Any]) -> Mark:
    severity = alarm["severity"]
    return Mark(wording.seconds_of(alarm["raised"]), severity, "Alarm raised", alarm["reasons"][0])
