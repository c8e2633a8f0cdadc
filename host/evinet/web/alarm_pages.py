"""The list of alarms, and one alarm's page."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from evinet.fleet.alarms import count_alarms, list_alarms
from evinet.web import wording
from evinet.web.backend import BackendOf
from evinet.web.framing import PAGE_ROWS, PageNumber, Paging, page_of

router = APIRouter(include_in_schema=False)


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
    return page_of(request, backend, "alarms.html", alarms=rows, paging=paging, show=show)


@router.get("/alarms/{alarm_id}")
def alarm(request: Request, backend: BackendOf, alarm_id: str) -> Response:
    found = backend.alarm(alarm_id)
    state = backend.queries.asset(found["site"], found["asset"])
    return page_of(request, backend, "alarm.html", alarm=found, present=state and state.line)
