"""The embedded broker: amqtt in a thread, held to the site's logins and keeping no state."""

import asyncio
import logging
import secrets
import socket
import ssl
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.session import Session

from evinet.errors import EvinetError
from evinet.mqtt.address import Endpoint, allow_open_files, is_loopback, listen
from evinet.site.access import Gate
from evinet.site.folder import Site

_MAX_PACKET_BYTES = 1 << 16
_CONNECT = b"\x10"
_LOGIN_DEADLINE_S = 20


class _BoundedReader(StreamReaderAdapter):
    """Hangs up on a client that announces a packet far beyond any of ours, which amqtt would buffer whole.

    So it does on one that starts with anything but CONNECT, as a browser must: no web page gets a word in.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(reader)
        self._transport = writer.transport
        self._begun = False

    async def read(self, n: int = -1) -> bytes:
        if n > _MAX_PACKET_BYTES:
            self._transport.abort()
        if self._transport.is_closing():
            raise asyncio.IncompleteReadError(b"", n)
        data = await super().read(n)
        if not self._begun and not data.startswith(_CONNECT):
            self._transport.abort()
        self._begun = True
        return data


class _GatedBroker(Broker):
    """amqtt with its ways around a topic check shut. Its plugins are asked too late for that.

    It delivers wills and retained messages unchecked, and ends the session that has a newcomer's client id
    before it looks at the newcomer's password. We rely on none of the three, so none is offered.
    """

    def __init__(self, gate: Gate) -> None:
        super().__init__({"listeners": {"default": {"type": "external"}}, "plugins": {}})
        self._gate = gate

    async def _initialize_client_session(self, *connection: Any) -> Any:
        handler, session = await asyncio.wait_for(
            super()._initialize_client_session(*connection), _LOGIN_DEADLINE_S
        )
        session.client_id, session.clean_session, session.will_flag = secrets.token_hex(16), True, False
        return handler, session

    async def _handle_client_session(self, reader: Any, writer: Any, session: Session, *rest: Any) -> None:
        try:
            await super()._handle_client_session(reader, writer, session, *rest)
        finally:
            await self._cleanup_session(session.client_id)

    async def retain_message(self, *_: Any, **__: Any) -> None:
        pass

    async def _authenticate(self, session: Session, _: Any) -> bool:
        return self._gate.login(session.username, session.password) is not None

    async def _topic_filtering(self, session: Session, topic: str, action: Action) -> bool:
        # Asked for every message, so that revoking also ends the rights of an open connection.
        login = self._gate.login(session.username, session.password)
        if login is None:
            return False
        if action == Action.SUBSCRIBE:
            return True  # as on Mosquitto, any filter may be asked for and each delivery is checked
        allowed = login.writes if action == Action.PUBLISH else login.reads
        return any(self._matches(topic, pattern) for pattern in allowed)


class EmbeddedBroker:
    """Listens while its block lasts. Beyond loopback it admits only the site's own logins.

    Port 0 takes a free port. With a `certificate` and its `key`, that port speaks TLS.
    `endpoint` is the aggregator's own way in: a second, plain port on loopback.
    """

    def __init__(
        self, site: Site, host: str, port: int, certificate: Path | None = None, key: Path | None = None
    ) -> None:
        self._gate = Gate(site, admit_anonymous=is_loopback(host))
        self._tls = None
        if certificate:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            try:
                self._tls.load_cert_chain(certificate, key, password=lambda: "")
            except OSError as error:
                raise EvinetError(f"cannot use the certificate {certificate} and its key: {error}") from None
        self._public = listen(host, port, "the broker")
        self._private = listen("127.0.0.1", 0, "the aggregator")
        self.address = Endpoint(host, self._public.getsockname()[1])
        login = site.host_credentials
        self.endpoint = Endpoint("127.0.0.1", self._private.getsockname()[1], login.username, login.password)
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="broker", daemon=True)

    def __enter__(self) -> Self:
        # amqtt logs a traceback for every client that leaves abruptly, which nodes do.
        for name in ("amqtt", "transitions"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        allow_open_files()  # each node takes one
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(RuntimeError):  # the loop has ended already
            self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(10)

    def _run(self) -> None:
        self._loop.set_exception_handler(lambda _loop, context: logging.getLogger("amqtt").debug(context))
        with self._public, self._private, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        broker = _GatedBroker(self._gate)
        writers = set()

        async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writers.add(writer)
            try:
                peer = writer.get_extra_info("socket")
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # amqtt never drops a silent peer
                await broker.external_connected(
                    _BoundedReader(reader, writer), StreamWriterAdapter(writer), "default"
                )
            finally:
                writers.discard(writer)
                writer.close()

        await broker.start()
        public = await asyncio.start_server(connected, sock=self._public, ssl=self._tls)
        private = await asyncio.start_server(connected, sock=self._private)
        await self._stopping.wait()
        public.close()
        private.close()
        for writer in list(writers):
            writer.transport.abort()
        await asyncio.sleep(0)
