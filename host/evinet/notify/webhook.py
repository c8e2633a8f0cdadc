"""Posting alarm events to a webhook. Each leaves the database only once it has arrived.

A crash between the two sends an event again, so receivers should know it by its `id`.
"""

import base64
import json
import time
import urllib.request
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from evinet.errors import EvinetError
from evinet.notify.sending import DeliveryError, SendingThread
from evinet.store.outbox import Outbox

_ABOUT_THE_CONTENT = (400, 409, 413, 422)
_LONGEST_RETRY_AFTER_S = 3600


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST would arrive as an empty GET, and count as delivered."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Webhook(SendingThread):
    """Posts an outbox in order."""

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
        super().__init__(longest_pause_s=300)
        self._outbox = outbox
        self.counters.update(webhook_deliveries=0, webhook_failures=0)

    def work(self) -> None:
        """An event that is refused for its content holds no later one up."""
        refusal, after = None, 0
        while letters := self._outbox.waiting(after):
            for letter in letters:
                if self.is_stopping:
                    return
                after = letter.position
                try:
                    self._post(letter.json)
                except HTTPError as error:
                    self.counters["webhook_failures"] += 1
                    wait_s = retry_after_s(error.headers.get("Retry-After", ""), time.time())
                    refusal = DeliveryError(f"the webhook at {self._host} answered {error.code}", wait_s)
                    if wait_s or error.code not in _ABOUT_THE_CONTENT:
                        raise refusal from None
                except (OSError, HTTPException, UnicodeError) as error:
                    self.counters["webhook_failures"] += 1
                    cause = getattr(error, "reason", error)
                    raise DeliveryError(f"the webhook at {self._host} is out of reach: {cause}") from None
                else:
                    self.counters["webhook_deliveries"] += 1
                    self._outbox.remove([letter.position])
        if refusal:
            raise refusal
        self.report(None)

    def _post(self, text: str) -> None:
        headers = self._headers | {"Idempotency-Key": json.loads(text)["id"]}
        request = urllib.request.Request(self._url, text.encode(), headers)
        urllib.request.build_opener(_NoRedirects).open(request, timeout=10).close()


def retry_after_s(header: str, now: float) -> float:
    """Read Retry-After, which is a number of seconds or a date. One that is neither asks for no wait."""
    try:
        wait_s = int(header) if header.strip().isdigit() else parsedate_to_datetime(header).timestamp() - now
    except (ValueError, OverflowError):
        return 0
    return min(max(wait_s, 0), _LONGEST_RETRY_AFTER_S)
