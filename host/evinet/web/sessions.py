"""Logging in and out with a browser."""

import re
import time
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from evinet.web.backend import BackendOf
from evinet.web.guard import cookie_name
from evinet.web.logins import SESSION_S
from evinet.web.rendering import login_page

router = APIRouter(include_in_schema=False)

# A browser takes //host and /\host for another site.
_OWN_PAGE = re.compile(r"/(?!/)[\w./?&=%+~-]*", re.ASCII)

Text = Annotated[str, Form()]


@router.get("/login")
def show_login() -> Response:
    return RedirectResponse("/", 303)  # which asks for a login if one is needed


@router.post("/login")
def log_in(
    request: Request, backend: BackendOf, name: Text = "", password: Text = "", page: Text = "/"
) -> Response:
    login = backend.logins.with_password(password)
    if not login or login.name.lower() != name.strip().lower():
        return login_page(request, page, name, "That name and password do not match.")
    try:
        session = backend.logins.start_session(login, time.time())
    except OSError as error:
        raise HTTPException(503, f"the server cannot write to its logins folder: {error.strerror}") from None
    response = RedirectResponse(page if _OWN_PAGE.fullmatch(page) else "/", 303)
    response.set_cookie(
        cookie_name(backend.logins),
        session,
        max_age=SESSION_S,
        secure=request.scope["scheme"] == "https",
        httponly=True,
        samesite="lax",
    )
    return response


@router.post("/logout")
def log_out(request: Request, backend: BackendOf) -> Response:
    backend.logins.end_session(request.cookies.get(cookie_name(backend.logins), ""), time.time())
    response = RedirectResponse("/", 303)
    response.delete_cookie(cookie_name(backend.logins))
    return response
