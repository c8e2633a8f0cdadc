"""The pages that list the fleet, the nodes and the API. Each is whole as the server sends it, and
static/live.js keeps it current."""

from collections import Counter, defaultdict
from typing import Literal

from fastapi import APIRouter, Request, Response

from evinet.fleet.alarms import list_alarms
from evinet.fleet.nodes import list_nodes, list_notices
from evinet.web import wording
from evinet.web.backend import BackendOf
from evinet.web.choosing import Chosen, condition_of, searched
from evinet.web.examples import curl_command
from evinet.web.framing import PageNumber, Paging, page_of

router = APIRouter(include_in_schema=False)

_TILES = ("act", "investigate", "watch", "unknown", "normal")


@router.get("/")
def fleet(
    request: Request, backend: BackendOf, choice: Chosen, page: PageNumber = 1, rows: Literal["", "all"] = ""
) -> Response:
    """The triage list. With `rows=all` it is not cut into pages, for printing."""
    states = backend.queries.states()
    here = choice.by_place(states)
    chosen = choice.by_need(here)
    paging = Paging.of(page, len(chosen))
    alarms = defaultdict(list)
    for alarm in sorted(list_alarms(backend.queries, is_open=True, limit=None), key=wording.urgency):
        alarms[alarm["site"], alarm["asset"]].append(alarm)
    return page_of(
        request,
        backend,
        "fleet.html",
        states=chosen if rows else paging.cut(chosen),
        paging=None if rows else paging,
        any_assets=bool(states),
        alarms=alarms,
        counts=dict.fromkeys(_TILES, 0) | Counter(map(condition_of, here)),
        overdue=sum(state.line.overdue for state in here),
        substations=sorted({state.entry.asset.substation for state in states} - {""}, key=str.casefold),
        choice=choice,
        today=backend.queries.today(),
    )


@router.get("/nodes")
def nodes(request: Request, backend: BackendOf, search: str = "", page: PageNumber = 1) -> Response:
    troubled_first = sorted(
        list_nodes(backend.queries), key=lambda n: {"ok": 1, "revoked": 2}.get(n.state, 0)
    )
    chosen = searched(
        troubled_first,
        search,
        lambda n: [n.name, n.asset_name, n.asset, n.site, wording.node_label(n.status)],
    )
    paging = Paging.of(page, len(chosen))
    return page_of(
        request,
        backend,
        "nodes.html",
        nodes=paging.cut(chosen),
        statuses=Counter(node.status for node in chosen),
        notices=list_notices(backend.queries, 20),
        paging=paging,
        search=search,
    )


@router.get("/api")
def api_reference(request: Request, backend: BackendOf) -> Response:
    api, server = request.app.openapi(), str(request.base_url).rstrip("/")
    examples = {
        (route, method): curl_command(server, method, route, operation, bool(request.state.login))
        for route, operations in api["paths"].items()
        for method, operation in operations.items()
    }
    return page_of(request, backend, "api.html", api=api, examples=examples)
