"""The web application on a port, in a thread."""

import logging
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import uvicorn

from evinet.aggregator.service import Service
from evinet.errors import EvinetError
from evinet.fleet.queries import Queries
from evinet.mqtt.address import Endpoint, is_loopback, listen, split_address
from evinet.site.settings import WEB_PORT
from evinet.web.app import build_app
from evinet.web.backend import Backend
from evinet.web.logins import Logins
from evinet.web.rendering import compile_templates

DEFAULT_PORT = WEB_PORT
_WARM_EVERY_S = 60


class Dashboard:
    """Serves what `queries` can read at `url`, while its block lasts. Port 0 takes a free port.

    `folder` holds the logins. `service` is the aggregator of this process, if there is one: it can tell of
    its health without the database. With a `certificate` and its `key`, the port speaks HTTPS.
    A `notice` stands at the top of every page.
    """

    def __init__(
        self,
        queries: Queries,
        folder: Path,
        address: str = "127.0.0.1",
        *,
        service: Service | None = None,
        certificate: Path | None = None,
        key: Path | None = None,
        notice: str = "",
    ) -> None:
        self._host, self._port = split_address(address, DEFAULT_PORT)
        self.exposed, self.encrypted = not is_loopback(self._host), certificate is not None
        self._queries, self._stopping = queries, threading.Event()
        self.logins = Logins(folder)
        for problem in self.logins.problems():
            logging.getLogger(__name__).warning("%s", problem)
        config = uvicorn.Config(
            build_app(Backend(queries, self.logins, service, notice), self.exposed),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=3,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        try:
            config.load()
        except OSError as error:
            raise EvinetError(f"cannot use the certificate {certificate} and its key: {error}") from None
        self._server = uvicorn.Server(config)

    def __enter__(self) -> Self:
        self._socket = listen(self._host, self._port, "the dashboard")
        # Connections inherit this. asyncio skips it for such a socket, and each answer would wait 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = self._socket.getsockname()[1]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._host, self._host)
        self.url = f"http{'s' * self.encrypted}://{Endpoint(host, self.port)}"
        compile_templates()  # or the first visitor would wait for it
        self._warm()
        self._threads = [
            threading.Thread(target=self._server.run, args=[[self._socket]], name="dashboard", daemon=True),
            threading.Thread(target=self._keep_warm, name="dashboard's triage", daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        return self

    def _warm(self) -> None:
        """Judge the samples before anyone asks. `Queries` keeps the result until they or the date change."""
        with suppress(EvinetError):  # the pages will say what is wrong
            self._queries.states()

    def _keep_warm(self) -> None:
        while not self._stopping.wait(_WARM_EVERY_S):
            self._warm()

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._stopping.set()
        for thread in self._threads:
            thread.join(10)
        self._socket.close()
