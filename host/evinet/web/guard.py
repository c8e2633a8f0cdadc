"""What every request must pass before any route sees it, and the headers that every answer carries."""

import hashlib
import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evinet.mqtt.address import is_loopback
from evinet.web.logins import Login, Logins
from evinet.web.rendering import refusal
from evinet.web.uploads import MAX_UPLOAD_BYTES, TOO_LARGE

_MAX_BODY_BYTES = 65_536
_PUBLIC = ("/health", "/login", "/static/style.css", "/static/desk.css", "/static/icon.svg")
_UPLOADS = (
    *("/diagnose", "/import", "/register/import"),
    *("/api/v1/diagnose", "/api/v1/imports", "/api/v1/register/import"),
)
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_HEADERS = {
    # plotly.js writes style attributes and elements, and saves a picture by way of a blob.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline';"
    " img-src 'self' data: blob:; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, our own forms would send Origin: null
    "Cache-Control": "no-store",
}


def cookie_name(logins: Logins) -> str:
    """Browsers share cookies between the ports of a host, so each site has a name of its own."""
    return "evinet-" + hashlib.sha256(bytes(logins.folder.absolute())).hexdigest()[:8]


class Guard:
    """Sets `request.state.login`, which is None where none is needed. `exposed` means beyond loopback."""

    def __init__(self, app: ASGIApp, logins: Logins, exposed: bool) -> None:
        self._app, self._logins, self._exposed = app, logins, exposed
        self._cookie = cookie_name(logins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, answer = Request(scope), self._app
        request.state.login = None
        try:
            _check_origin(request)
            if not (self._exposed or self._logins.in_use):
                _check_local(request)
            elif scope["path"] not in _PUBLIC:
                request.state.login = self._identify(request)
            _check_size(request)
        except HTTPException as error:
            answer = refusal(request, error.status_code, error.detail)
        await answer(scope, receive, send_with_headers)

    def _identify(self, request: Request) -> Login:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            login = self._logins.with_password(token)
        else:
            login = self._logins.with_session(request.cookies.get(self._cookie, ""), time.time())
        if not login:
            raise HTTPException(401, "log in, or send the header Authorization: Bearer TOKEN")
        return login


def _check_local(request: Request) -> None:
    """Without a login, the name matters: another site can make its own name resolve to 127.0.0.1."""
    with suppress(ValueError):
        host = urlsplit("//" + request.headers.get("host", "")).hostname or ""
        if is_loopback(host) and not any(name in request.headers for name in _PROXY_HEADERS):
            return
    raise HTTPException(
        403,
        "without a login this server answers only as localhost; for another name or a proxy,"
        " add one with `evinet logins add NAME`",
    )


def _check_origin(request: Request) -> None:
    """Another site may link to a page, and do nothing else. Programs send neither of these headers."""
    headers = request.headers
    if source := headers.get("sec-fetch-site"):
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        allowed = source in ("same-origin", "none") or is_link
    else:  # browsers send Sec-Fetch-Site only over HTTPS and to loopback
        allowed = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not allowed:
        raise HTTPException(403, "requests from another site are refused")


def _check_size(request: Request) -> None:
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "send the body with a Content-Length")
    size = int(request.headers.get("content-length", 0))
    if request.scope["path"] in _UPLOADS:
        if size > MAX_UPLOAD_BYTES + _MAX_BODY_BYTES:
            raise HTTPException(413, TOO_LARGE)
    elif size > _MAX_BODY_BYTES:
        raise HTTPException(413, f"the request is larger than {_MAX_BODY_BYTES:,} bytes")
