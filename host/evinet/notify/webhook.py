"""Posting alarm events to a webhook. Each leaves the database only once it has arrived.

A crash between the two sends an event again, so receivers should know it by its `id`.
"""

import base64
import json
import logging
import threading
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from evinet.errors import EvinetError
from evinet.store.database import StoreError
from evinet.store.outbox import Outbox

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LAST_RETRY_S = 1.0, 300.0


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST would arrive as an empty GET, and count as delivered."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Webhook:
    """Posts an outbox in order, in a thread of its own, and tries for ever with a growing pause."""

    name = destination = "webhook"

    def __init__(self, outbox: Outbox, url: str) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isascii() or not url.isprintable() or " " in url:
            raise EvinetError("the webhook must be an http:// or https:// address")
        self._host = parts.netloc.rpartition("@")[2]  # all that is ever shown: the rest may hold a token
        self._url = parts._replace(netloc=self._host).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "evinet"}
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        self.outbox = outbox
        self.problem: str | None = None
        self.counters = {"webhook_deliveries": 0, "webhook_failures": 0}
        self._news, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="webhook", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Look for waiting events. Nothing is sent before the first call."""
        self._news.set()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()
        self._thread.join(2)

    def _run(self) -> None:
        pause = _FIRST_RETRY_S
        self._news.wait()
        while not self._stopping.is_set():
            self._news.clear()
            try:
                problem = self._deliver()
            except StoreError as error:
                problem = str(error)
            if problem and problem != self.problem:
                log.error("%s; its events are kept, and will be tried again", problem)
            self.problem = problem
            self._news.wait(pause if problem else None)  # a new alarm does not wait for the pause to end
            pause = min(2 * pause, _LAST_RETRY_S) if problem else _FIRST_RETRY_S
            if problem:
                self._stopping.wait(_FIRST_RETRY_S / 2)

    def _deliver(self) -> str | None:
        """Send what waits, and return what went wrong. An event that is refused holds no later one up."""
        problem, after = None, 0
        while letters := self.outbox.waiting(after):
            for letter in letters:
                if self._stopping.is_set():
                    return problem
                after = letter.position
                try:
                    self._post(letter.json)
                except (OSError, HTTPException, UnicodeError) as error:
                    self.counters["webhook_failures"] += 1
                    if not isinstance(error, HTTPError):
                        return (
                            f"the webhook at {self._host} is out of reach: {getattr(error, 'reason', error)}"
                        )
                    problem = f"the webhook at {self._host} answered {error.code}"
                    if error.code not in (400, 409, 413, 422):
                        return problem
                else:
                    self.counters["webhook_deliveries"] += 1
                    self.outbox.remove([letter.position])
        return problem

    def _post(self, text: str) -> None:
        headers = self._headers | {"Idempotency-Key": json.loads(text)["id"]}
        request = urllib.request.Request(self._url, text.encode(), headers)
        urllib.request.build_opener(_NoRedirects).open(request, timeout=10).close()
