"""What every page shares: the frame around it, and long lists cut into pages."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from fastapi import Query, Request, Response

from evinet.fleet.alarms import MAX_NOTE, count_alarms
from evinet.web.backend import Backend
from evinet.web.rendering import render

PAGE_ROWS = 50
PageNumber = Annotated[int, Query(ge=1, le=10**7)]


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


def page_of(request: Request, backend: Backend, template: str, status: int = 200, **context: Any) -> Response:
    """A page with what all show: the sites, their problems, the mutes, and the number of open alarms."""
    queries, login = backend.queries, request.state.login
    shared = {
        "sites": backend.health().sites,
        "open_count": count_alarms(queries, is_open=True),
        "muted": {(entry.site, entry.asset.id): entry for entry in queries.muted()},
        "site_notice": backend.notice,
        "may_write": not (login and login.read_only),
    }
    return render(request, template, status, now=queries.clock(), max_note=MAX_NOTE, **shared | context)
