"""Filling templates, in which every value is text, and saying no to a person or to a program."""

import time
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from evinet.channels import channel
from evinet.charts import PLOT_CONFIG, plotly_script
from evinet.gas import METHOD_TITLES, is_transformer
from evinet.web import wording

# Browsers keep the script for a year, so its address must change when it does.
PLOTLY_URL = f"/plotly-{plotly_script().stat().st_size}.min.js"
_CHALLENGE = {"WWW-Authenticate": "Bearer"}

_templates = Environment(
    loader=PackageLoader("evinet.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    zip=zip,
    is_transformer=is_transformer,
    version=version("evinet"),
    plotly_url=PLOTLY_URL,
    plot_config=PLOT_CONFIG,
    method_titles=METHOD_TITLES,
)
_templates.filters.update(wording.FILTERS, feature=lambda name: channel(name).label, channel=channel)


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    def link(**changes: object) -> str:
        """This page with some parameters changed, from its first row on unless they say otherwise."""
        merged = {**request.query_params, "page": None, **changes}
        return "?" + urlencode({key: value for key, value in merged.items() if value})

    shared = {"path": request.scope["path"], "login": request.state.login, "zone": time.strftime("%Z")}
    return HTMLResponse(_templates.get_template(template).render(shared | context, link=link), status)


def login_page(request: Request, page: str, name: str = "", problem: str = "") -> Response:
    response = render(request, "login.html", 401, page=page, name=name, problem=problem)
    response.headers.update(_CHALLENGE)
    return response


def refusal(request: Request, status: int, message: str) -> Response:
    """A page for a browser that is showing pages, and JSON for all else."""
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": message}, status, _CHALLENGE if status == 401 else None)
    if status == 401:
        query = request.scope["query_string"].decode("latin-1")
        page = quote(request.scope["path"]) + "?" * bool(query) + query
        return login_page(request, page if request.method == "GET" else "/")
    return render(request, "refusal.html", status, status_code=status, message=message)
