"""The dashboard's pages. Each is whole as the server sends it; static/live.js keeps it current."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse

from evinet.errors import EvinetError
from evinet.fleet.alarms import MAX_NOTE, count_alarms, list_alarms
from evinet.fleet.history import MAX_HISTORY, history
from evinet.fleet.nodes import list_nodes, list_notices
from evinet.web import wording
from evinet.web.backend import Backend, BackendOf, describe
from evinet.web.figures import asset_figures
from evinet.web.rendering import render
from evinet.web.uploads import MAX_UPLOAD_BYTES, TOO_LARGE, Upload, diagnosing, exported

router = APIRouter(include_in_schema=False)

PAGE_ROWS = 50
_PERIODS = {1: "Day", 7: "Week", 30: "Month", 90: "3 months", 365: "Year", 36500: "All"}
_DEFAULT_DAYS = 90

PageNumber = Annotated[int, Query(ge=1, le=10**7)]
Days = Annotated[int, Query(ge=1, le=max(_PERIODS))]


class Paging(NamedTuple):
    number: int
    total: int

    @classmethod
    def of(cls, number: int, total: int) -> "Paging":
        """A page beyond the last is the last: a live list can shrink under its reader."""
        return cls(max(1, min(number, -(-total // PAGE_ROWS))), total)

    @property
    def start(self) -> int:
        return (self.number - 1) * PAGE_ROWS

    @property
    def stop(self) -> int:
        return min(self.start + PAGE_ROWS, self.total)

    def cut(self, rows: Sequence[Any]) -> Sequence[Any]:
        return rows[self.start : self.stop]


class UploadForm(Upload):
    output: Literal["page", "html", "xlsx", "csv"] = "page"


def _page(request: Request, backend: Backend, template: str, status: int = 200, **context: Any) -> Response:
    """A page with what all show: the sites, their problems, and the number of open alarms."""
    queries = backend.queries
    shared = {"sites": backend.health().sites, "open_count": count_alarms(queries, is_open=True)}
    return render(request, template, status, now=queries.clock(), max_note=MAX_NOTE, **shared, **context)


def _matches(search: str, *names: str) -> bool:
    return all(word in " ".join(names).lower() for word in search.lower().split())


@router.get("/")
def fleet(
    request: Request, backend: BackendOf, search: str = "", show: str = "", page: PageNumber = 1
) -> Response:
    assets = backend.queries.fleet()
    models = backend.models()
    keyed = [
        (wording.standing_key(asset, models[asset.site]), asset)
        for asset in assets
        if _matches(search, asset.site, asset.name)
    ]
    order = list(wording.STANDINGS)
    chosen = [asset for key, asset in sorted(keyed, key=lambda k: order.index(k[0])) if show in ("", key)]
    paging = Paging.of(page, len(chosen))
    alarms: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for alarm in list_alarms(backend.queries, is_open=True, limit=None):
        alarms.setdefault((alarm["site"], alarm["asset"]), []).append(alarm)
    rows = []
    for asset in paging.cut(chosen):
        model, own = models[asset.site], alarms.get((asset.site, asset.name), [])
        unseen = any(alarm["subject"] == "asset" and not alarm["acknowledged"] for alarm in own)
        rows.append((asset, model, wording.standing(asset, model, own), unseen))
    counts = dict.fromkeys(order, 0) | Counter(key for key, _ in keyed)
    context = {"rows": rows, "counts": counts, "paging": paging, "search": search, "show": show}
    return _page(request, backend, "fleet.html", **context)  # type: ignore[arg-type]


@router.get("/assets/{site}/{name}")
def asset(request: Request, backend: BackendOf, site: str, name: str, days: Days = _DEFAULT_DAYS) -> Response:
    state = backend.asset(site, name)
    alarms = sorted(list_alarms(backend.queries, site, name, True, None), key=wording.urgency)
    return _page(
        request,
        backend,
        "asset.html",
        asset=state.summary,
        model=state.model,
        standing=wording.standing_key(state.summary, state.model),
        found=describe(state),
        alarms=alarms,
        cleared=list_alarms(backend.queries, site, name, False, 10),
        nodes=list_nodes(backend.queries, site, name),
        days=days,
        periods=_PERIODS,
    )


@router.get("/assets/{site}/{name}/figures")
def figures(backend: BackendOf, site: str, name: str, days: Days = _DEFAULT_DAYS) -> Response:
    state, now = backend.asset(site, name), backend.queries.clock()
    past = history(backend.queries, site, name, now - days * 86400, points=400)
    assert past is not None
    if past.truncated:
        note = f"Only the latest {MAX_HISTORY:,} readings are drawn. `evinet export` gives all."
    else:
        note = "" if past.readings else "There are no readings in this period."
    return JSONResponse({"figures": asset_figures(state, past, now), "note": note})


@router.get("/alarms")
def alarms(
    request: Request, backend: BackendOf, show: Literal["open", "cleared"] = "open", page: PageNumber = 1
) -> Response:
    queries = backend.queries
    if show == "open":
        every = sorted(list_alarms(queries, is_open=True, limit=None), key=wording.urgency)
        paging = Paging.of(page, len(every))
        rows = paging.cut(every)
    else:
        paging = Paging.of(page, count_alarms(queries, is_open=False))
        rows = list_alarms(queries, is_open=False, limit=PAGE_ROWS, offset=paging.start)
    return _page(request, backend, "alarms.html", alarms=rows, paging=paging, show=show)


@router.get("/alarms/{alarm_id}")
def alarm(request: Request, backend: BackendOf, alarm_id: str) -> Response:
    return _page(request, backend, "alarm.html", alarm=backend.alarm(alarm_id))


@router.get("/nodes")
def nodes(request: Request, backend: BackendOf, search: str = "", page: PageNumber = 1) -> Response:
    chosen = [n for n in list_nodes(backend.queries) if _matches(search, n.site, n.name, n.asset, n.state)]
    chosen.sort(key=lambda node: {"ok": 1, "revoked": 2}.get(node.state, 0))
    paging = Paging.of(page, len(chosen))
    return _page(
        request,
        backend,
        "nodes.html",
        nodes=paging.cut(chosen),
        states=Counter(node.state for node in chosen),
        notices=list_notices(backend.queries, 20),
        paging=paging,
        search=search,
    )


def _diagnose_page(request: Request, backend: Backend, status: int = 200, **context: Any) -> Response:
    blank = {"given": UploadForm.model_construct(), "problem": "", "title": "", "sections": []}
    limits = {"max_bytes": MAX_UPLOAD_BYTES, "too_large": TOO_LARGE}
    return _page(
        request, backend, "diagnose.html", status, models=backend.models(), **limits, **blank | context
    )


@router.get("/diagnose")
def diagnose_form(request: Request, backend: BackendOf) -> Response:
    return _diagnose_page(request, backend)


@router.post("/diagnose")
def diagnose(request: Request, backend: BackendOf, given: Annotated[UploadForm, Form()]) -> Response:
    from evinet.reports.report import report_sections

    try:
        with diagnosing(given, backend.model(given.site)) as findings:
            if given.output != "page":
                saving = {"Content-Disposition": f'attachment; filename="diagnoses.{given.output}"'}
                return Response(exported(findings, given.output), 200, saving, "application/octet-stream")
            report = {"title": findings.table.name, "sections": report_sections(findings)}
    except HTTPException as error:
        return _diagnose_page(request, backend, error.status_code, given=given, problem=error.detail)
    except EvinetError as error:
        return _diagnose_page(request, backend, 422, given=given, problem=str(error))
    return _diagnose_page(request, backend, given=given, **report)  # type: ignore[arg-type]


@router.get("/api")
def api_reference(request: Request, backend: BackendOf) -> Response:
    return _page(request, backend, "api.html", api=request.app.openapi())
