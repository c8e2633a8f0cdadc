"""Uploaded files, kept in memory for a while, so that their sender need not choose them again."""

import secrets
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from evinet.web.uploads import MAX_UPLOAD_BYTES, SentFile

HOLD_S = 3600  # since the last use
MAX_HELD_BYTES = 10 * MAX_UPLOAD_BYTES
MAX_HELD_FILES = 200
MAX_FILES_A_SENDER = 5
_COOKIE = "evinet-sender"


class Sender(NamedTuple):
    login: str
    browser: str  # the value of its cookie


class _Held(NamedTuple):
    sender: Sender
    file: SentFile
    until: float


class HeldFiles:
    """Past a limit, the file that was used longest ago is dropped. Threads may share it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.RLock()
        self._held: dict[str, _Held] = {}  # by key, in order of use

    def hold(self, sender: Sender, file: SentFile) -> str:
        """Return the key to get it by."""
        key = secrets.token_hex(16)
        with self._lock:
            self.drop_expired()
            self._held[key] = _Held(sender, file, self._clock() + HOLD_S)
            own = [other for other, held in self._held.items() if held.sender == sender]
            for other in own[:-MAX_FILES_A_SENDER]:
                del self._held[other]
            while len(self._held) > MAX_HELD_FILES or self._size() > MAX_HELD_BYTES:
                del self._held[next(iter(self._held))]
        return key

    def get(self, sender: Sender, key: str) -> SentFile | None:
        with self._lock:
            self.drop_expired()
            if key not in self._held or self._held[key].sender != sender:
                return None
            self._held[key] = self._held.pop(key)._replace(until=self._clock() + HOLD_S)
            return self._held[key].file

    def drop_expired(self) -> None:
        with self._lock:
            self._held = {key: held for key, held in self._held.items() if held.until > self._clock()}

    def _size(self) -> int:
        return sum(len(held.file.data) for held in self._held.values())


def _sender(request: Request) -> Sender:
    login = request.state.login
    return Sender(login.name if login else "", request.cookies.get(_COOKIE, "")[:64])


def hold_and_show(request: Request, file: SentFile, query: str) -> Response:
    """Send the browser on to the file's own address, which Back and Reload can ask for again."""
    sender = _sender(request)
    sender = sender._replace(browser=sender.browser or secrets.token_hex(16))
    key = request.app.state.held_files.hold(sender, file)
    response = RedirectResponse(f"{request.scope['path']}/{key}{query}", 303)
    is_https = request.scope["scheme"] == "https"
    response.set_cookie(_COOKIE, sender.browser, secure=is_https, httponly=True, samesite="lax")
    return response


def held_file(request: Request, key: str) -> SentFile:
    file: SentFile | None = request.app.state.held_files.get(_sender(request), key)
    if file is None:
        raise HTTPException(
            404, "that file is not in hand: one is kept for an hour, and only for its sender. Choose it again"
        )
    return file
