"""The routes, the guard and the handling of errors, put together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from evinet.charts import plotly_script
from evinet.errors import EvinetError
from evinet.store.database import StoreError
from evinet.web import (
    alarm_api,
    alarm_pages,
    api,
    asset_pages,
    import_pages,
    monitoring,
    pages,
    register_api,
    register_pages,
    sessions,
    upload_api,
    upload_pages,
    wording,
)
from evinet.web.backend import Backend
from evinet.web.guard import Guard
from evinet.web.held_files import HeldFiles
from evinet.web.rendering import PLOTLY_URL, refusal

_DESCRIPTION = (
    "The fleet's condition, its register, its alarms and its nodes. Times are ISO 8601, in UTC. An asset with"
    " no sound evidence has a null condition. Where a login is needed, send its password as a bearer token."
)


def build_app(backend: Backend, exposed: bool) -> FastAPI:
    # FastAPI's own pages for the description load their scripts from a CDN.
    app = FastAPI(
        title="evinet",
        version=version("evinet"),
        description=_DESCRIPTION,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, EvinetError), _refuse),
    )
    app.state.backend, app.state.held_files = backend, HeldFiles()
    endpoints = api, register_api, alarm_api, upload_api, monitoring
    pages_and_forms = pages, asset_pages, register_pages, alarm_pages, upload_pages, import_pages, sessions
    for module in (*endpoints, *pages_and_forms):
        app.include_router(module.router)
    app.add_api_route(PLOTLY_URL, _plotly, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(GZipMiddleware, minimum_size=2000, compresslevel=1)
    app.add_middleware(Guard, logins=backend.logins, exposed=exposed)
    return app


def _plotly() -> Response:
    return FileResponse(plotly_script(), headers={"Cache-Control": "private, max-age=31536000, immutable"})


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if not request.url.path.startswith("/api/"):
            return refusal(request, 422, wording.what_is_wrong(first))
        return refusal(request, 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    return refusal(request, 503 if isinstance(error, StoreError) else 422, str(error))
