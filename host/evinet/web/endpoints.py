"""What the API's endpoints share: their router, their parameters, and who may write."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer

from evinet.web import shapes

# The guard checks the token. This only puts it in the description.
TOKEN = Depends(HTTPBearer(auto_error=False, description="A password from `evinet logins add`."))
MAX_LIMIT = 10_000


_NAME = r"^[A-Za-z0-9._-]+$"
OnlySite = Annotated[str | None, Query(pattern=_NAME, description="Only this site.")]
OnlyAsset = Annotated[str | None, Query(pattern=_NAME, description="Only this asset.")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT, description="At most so many.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="After skipping so many.")]
Moment = Annotated[datetime | None, Query(description="ISO 8601; UTC unless it has a zone.")]


def listing(items: Sequence[object], limit: int, offset: int) -> dict[str, Any]:
    return {"total": len(items), "items": items[offset : offset + limit]}


def unix_seconds(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


def api_router() -> APIRouter:
    return APIRouter(
        prefix="/api/v1",
        dependencies=[TOKEN],
        responses={"4XX": {"model": shapes.Refusal}, 503: {"model": shapes.Refusal}},
    )


def writer(request: Request, given_name: str = "") -> str:
    """Who makes a change: the login or, where there is none, the name given. Refuses a read-only login."""
    login = request.state.login
    if login and login.read_only:
        raise HTTPException(403, f"the login {login.name} may only read")
    return login.name if login else given_name


def example(
    path: str, json: Mapping[str, Any] | None = None, form: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """An endpoint's `openapi_extra`: the request that the API page shows. In a form, `@NAME` is a file."""
    return {"x-example": {"path": path, "json": json, "form": form}}
