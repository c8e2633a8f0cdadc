"""The host's connection to a broker.

paho is driven from the caller's thread, so there is no loop that an exception could end unseen.
"""

import secrets
import selectors
import socket
import ssl
import time
from collections.abc import Iterable, Sequence
from typing import Any, Self, cast

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from evinet.errors import EvinetError
from evinet.mqtt.address import Endpoint

Message = tuple[str, bytes]  # the topic and the payload

_MAX_PAYLOAD_BYTES = 1 << 16
_MOST_AT_ONCE = 2000
_KEEPALIVE_S = 20
DEADLINE_S = 10


class BrokerError(EvinetError):
    """The broker cannot be reached, or the connection to it has ended."""


class BrokerClient:
    """One connection, subscribed to `topics` once it is made. After a `BrokerError`, make another."""

    def __init__(self, broker: Endpoint, topics: Sequence[str] = ()) -> None:
        self.broker = broker
        self.heard_at = time.monotonic()  # when the broker last sent anything
        self._inbox: list[Message] = []
        self._paho = Client(CallbackAPIVersion.VERSION2, f"evinet-{secrets.token_hex(8)}")
        self._paho.connect_timeout = DEADLINE_S
        self._paho.on_message = self._keep
        if broker.username is not None:
            self._paho.username_pw_set(broker.username, broker.password)
        if broker.tls:
            try:
                self._paho.tls_set_context(ssl.create_default_context(cafile=broker.ca))
            except OSError as error:
                raise EvinetError(f"{broker.ca} cannot be read as a PEM certificate: {error}") from None
        try:
            self._paho.connect(broker.host, broker.port, _KEEPALIVE_S)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise BrokerError(f"cannot reach the broker at {broker}: {cause}") from None
        self._socket = cast(Any, self._paho.socket())
        self._selector = selectors.DefaultSelector()  # select() fails once a process has 1,024 files open
        try:
            if not self._socket:
                raise self._lost()
            self._selector.register(self._socket, selectors.EVENT_READ)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._handshake(topics)
        except BaseException:
            self.close()
            raise

    def _keep(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        fits = len(message.payload) <= _MAX_PAYLOAD_BYTES
        self._inbox.append((message.topic, bytes(message.payload)) if fits else ("", b""))

    def _handshake(self, topics: Sequence[str]) -> None:
        answers: list[Any] = []
        self._paho.on_connect = lambda _client, _data, _flags, code, _properties: answers.append(code)
        self._paho.on_subscribe = lambda _client, _data, _id, codes, _properties: answers.extend(codes)
        self._await(answers, f"the login of {self.broker.username or 'an anonymous client'}")
        if topics:
            answers.clear()
            self._paho.subscribe([(topic, 0) for topic in topics])
            self._await(answers, f"the subscription to {', '.join(topics)}")

    def _await(self, answers: list[Any], request: str) -> None:
        deadline = time.monotonic() + DEADLINE_S
        try:
            while not answers:
                if time.monotonic() > deadline:
                    raise BrokerError(f"the broker at {self.broker} does not answer")
                self._read(0.1)
        except BrokerError:
            if not answers:
                raise
        if refusals := [str(code) for code in answers if code.is_failure]:
            raise BrokerError(f"the broker at {self.broker} refused {request}: {refusals[0].lower()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._selector.close()
        self._paho.disconnect()
        if self._socket:
            self._socket.close()

    def receive(self, timeout: float) -> list[Message]:
        """Wait up to `timeout` seconds for a message, and return all that have come.

        A message far beyond any limit of ours shows as ("", b""). Call this at least every few seconds,
        for it also keeps the connection alive.
        """
        self._read(0 if self._inbox else timeout)
        messages, self._inbox = self._inbox, []
        return messages

    def _read(self, timeout: float) -> None:
        if self._is_readable(timeout):
            self.heard_at = time.monotonic()
            for _ in range(_MOST_AT_ONCE):
                count = len(self._inbox)
                if self._paho.loop_read():
                    raise self._lost()
                if len(self._inbox) == count and not self._is_readable(0):
                    break
        self._flush()
        if self._paho.loop_misc():
            raise self._lost()

    def _is_readable(self, timeout: float) -> bool:
        is_decrypted = self.broker.tls and self._paho.socket() and self._socket.pending()
        return bool(is_decrypted) or self._is_ready(selectors.EVENT_READ, timeout)

    def _is_ready(self, event: int, timeout: float) -> bool:
        if self._paho.socket() is None:
            raise self._lost()
        self._selector.modify(self._socket, event)
        return bool(self._selector.select(timeout))

    def _flush(self) -> None:
        """Wait until paho has written all that it holds, so that a slow broker cannot fill our memory."""
        while self._paho.want_write():
            if not self._is_ready(selectors.EVENT_WRITE, DEADLINE_S) or self._paho.loop_write():
                raise self._lost()

    def _lost(self) -> BrokerError:
        return BrokerError(f"lost the connection to the broker at {self.broker}")

    def send(self, messages: Iterable[Message]) -> None:
        """Publish at QoS 0."""
        for topic, payload in messages:
            if self._paho.publish(topic, payload).rc:
                raise self._lost()
        self._flush()

    def send_confirmed(self, topic: str, payload: bytes) -> MQTTMessageInfo:
        """Publish at QoS 1. The result's `is_published()` turns true once `receive` has seen the reply."""
        receipt = self._paho.publish(topic, payload, qos=1)
        if receipt.rc:
            raise self._lost()
        return receipt

    def ping(self) -> None:
        """Make a living broker answer, which moves `heard_at`.

        paho offers no ping. A broker must answer any request to unsubscribe (MQTT 3.1.1, 3.10.4).
        """
        error, _ = self._paho.unsubscribe("evinet/ping")
        if error:
            raise self._lost()
