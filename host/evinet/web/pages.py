"""The dashboard's pages. Each is whole as the server sends it; static/live.js keeps it current."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from evinet.fleet.alarms import list_alarms
from evinet.fleet.history import MAX_HISTORY, history
from evinet.fleet.nodes import list_nodes, list_notices
from evinet.web import wording
from evinet.web.backend import BackendOf, describe
from evinet.web.figures import asset_figures
from evinet.web.framing import PageNumber, Paging, page_of

router = APIRouter(include_in_schema=False)

_PERIODS = {1: "Day", 7: "Week", 30: "Month", 90: "3 months", 365: "Year", 36500: "All"}
_DEFAULT_DAYS = 90

Days = Annotated[int, Query(ge=1, le=max(_PERIODS))]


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
    return page_of(request, backend, "fleet.html", **context)  # type: ignore[arg-type]


@router.get("/assets/{site}/{name}")
def asset(request: Request, backend: BackendOf, site: str, name: str, days: Days = _DEFAULT_DAYS) -> Response:
    state = backend.asset(site, name)
    alarms = sorted(list_alarms(backend.queries, site, name, True, None), key=wording.urgency)
    return page_of(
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


@router.get("/nodes")
def nodes(request: Request, backend: BackendOf, search: str = "", page: PageNumber = 1) -> Response:
    chosen = [n for n in list_nodes(backend.queries) if _matches(search, n.site, n.name, n.asset, n.state)]
    chosen.sort(key=lambda node: {"ok": 1, "revoked": 2}.get(node.state, 0))
    paging = Paging.of(page, len(chosen))
    return page_of(
        request,
        backend,
        "nodes.html",
        nodes=paging.cut(chosen),
        states=Counter(node.state for node in chosen),
        notices=list_notices(backend.queries, 20),
        paging=paging,
        search=search,
    )


@router.get("/api")
def api_reference(request: Request, backend: BackendOf) -> Response:
    return page_of(request, backend, "api.html", api=request.app.openapi())
