"""The aggregator on a real broker, in a thread: what `serve`, `demo` and `simulate` run."""

import json
import logging
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.batch import Batch
from evinet.aggregator.duplicates import DuplicateCheck
from evinet.aggregator.parts import Courier, Part
from evinet.aggregator.publishing import messages_for
from evinet.aggregator.watching import MQTT
from evinet.mqtt.address import Endpoint, split_address
from evinet.mqtt.client import BrokerClient, BrokerError, Message
from evinet.notify.announcer import Announcer
from evinet.store.database import StoreError
from evinet.store.outbox import Outbox
from evinode import wire

log = logging.getLogger(__name__)

HEARTBEAT_S = 5.0
_STALLED_S = 60.0  # longer than any wait for the broker or the database
_TICK_S = 1.0
_OUTAGE_S = 3.0  # a living broker is heard every tick
_DUPLICATE_ANSWER_S = 0.5

# A commit costs as much as dozens of readings. So after one, messages gather for a second: well within the
# two that a node waits for its answer. They gather less if the nodes report often, or have a backlog to send.
GATHER_S = 1.0
_GATHERINGS_AN_INTERVAL = 20


class Service:
    """Runs while its block lasts, on an embedded broker at `listen` or on the given `broker`.

    Entering raises if the port is taken or the broker is out of reach; later outages are ridden out. `port`
    is the broker's, which for `listen="127.0.0.1:0"` is a free one. With a `certificate` and its `key` the
    embedded broker speaks TLS. Without `publish`, nothing but acknowledgements goes out over MQTT.

    Add to `parts` and `couriers` before entering. They start once the aggregator runs, and `endpoint` then
    says how this process logs in to the broker.
    """

    def __init__(
        self,
        aggregator: Aggregator,
        listen: str = "127.0.0.1:1883",
        broker: Endpoint | str | None = None,
        *,
        certificate: Path | None = None,
        key: Path | None = None,
        publish: bool = True,
        gather_s: float = GATHER_S,
    ) -> None:
        self.aggregator = aggregator
        site, store = aggregator.site, aggregator.store
        if isinstance(broker, str):
            broker = Endpoint.parse(broker, site.host_credentials.username, site.host_credentials.password)
        self._external = broker
        self._listen = (*split_address(listen, 8883 if certificate else 1883), certificate, key)
        self.parts: list[Part] = []
        self.couriers: list[Courier] = []
        self._publish, self._gather_s = publish, gather_s
        self._duplicates = DuplicateCheck(site, store)
        self._client: BrokerClient | None = None
        self._announcer: Announcer | None = None
        self._broker_problem: str | None = None
        self._gateway_problem: str | None = None
        self._broker_url = ""  # by which a gateway or a rehearsal on this computer finds the broker
        self._has_tls = broker.tls if broker else certificate is not None
        self._batches: list[Batch] = []
        self._turned_at = self._heard_at = time.monotonic()
        self._failure: BaseException | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="aggregator", daemon=True)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        aggregator = self.aggregator
        with ExitStack() as stack:
            if self._external:
                self.endpoint = self.address = self._external
            else:
                from evinet.mqtt.broker import EmbeddedBroker

                broker = stack.enter_context(EmbeddedBroker(aggregator.site, *self._listen))
                self.endpoint, self.address = broker.endpoint, broker.address
            self.port = self.address.port
            self._broker_url = f"{'mqtts' if self._has_tls else 'mqtt'}://{self.address}"
            stack.callback(aggregator.close)
            stack.callback(self._disconnect)
            aggregator.close()  # so that it starts anew, with these destinations
            aggregator.destinations = [MQTT] * self._publish + [each.destination for each in self.couriers]
            aggregator.listeners.append(self._batches.append)
            stack.callback(aggregator.listeners.remove, self._batches.append)
            self._connect()
            aggregator.beat(json.dumps(self.status()))
            self._thread.start()
            stack.callback(self._thread.join)
            stack.callback(self.stop)
            for part in (*self.couriers, *self.parts):
                part.start()
                stack.callback(part.stop)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._cleanup.close()
        if self._failure and kind is None:
            raise self._failure

    def stop(self) -> None:
        """Ask the service to end after the batch in hand. Safe in a signal handler."""
        self._stopping.set()

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the service has been stopped or has failed; false if the time ran out first."""
        return self._stopping.wait(timeout)

    @property
    def _outage(self) -> str | None:
        """Why the aggregator's thread is not at work, if it is not."""
        if self._stopping.is_set():
            return "the aggregator has stopped"
        if time.monotonic() - self._turned_at > _STALLED_S:
            return "the aggregator is stalled; its disk may hang, or nothing reads its output"
        return None

    @property
    def is_watching(self) -> bool:
        """Whether readings would be stored and alarms raised, here or by the aggregator that has the site."""
        return not self._outage and (not self.aggregator.problem or self.aggregator.standing_by)

    def status(self) -> dict[str, Any]:
        """The facts for a health check and for metrics. They need no database, and so tell of its loss."""
        aggregator, parts = self.aggregator, (*self.couriers, *self.parts)
        counters = Counter(dict(aggregator.counters))
        for part in parts:
            counters.update(dict(part.counters))
        problems = {
            "aggregator": self._outage,
            "database": aggregator.problem,
            "broker": self._broker_problem,
            "gateways": self._gateway_problem,
            **{part.name: part.problem for part in parts},
        }
        return {
            "healthy": not any(problems.values()),
            "standing_by": aggregator.standing_by,
            "broker": self._broker_url,
            "problems": {part: text for part, text in problems.items() if text},
            "counters": dict(counters),
        }

    def _connect(self) -> None:
        site = self.aggregator.site.name
        topics = [wire.topic(site, "+", "+", wire.UP), self._duplicates.topic]
        client = self._client = BrokerClient(self.endpoint, topics)
        if self._publish:
            self._announcer = Announcer(Outbox(self.aggregator.store, site, MQTT), client)
        self._early: list[Message] = []
        if self._external:
            client.send([self._duplicates.ask()])
            deadline = time.monotonic() + _DUPLICATE_ANSWER_S
            while (left := deadline - time.monotonic()) > 0:
                self._early += self._receive(client, left)

    def _disconnect(self) -> None:
        if self._client:
            self._client.close()
        self._client = self._announcer = None

    def _receive(self, client: BrokerClient, timeout: float) -> list[Message]:
        """The nodes' messages. Those of other aggregators are answered here."""
        reports = []
        for topic, payload in client.receive(timeout):
            if topic == self._duplicates.topic:
                client.send(self._duplicates.hear(payload))
            else:
                reports.append((topic, payload))
        return reports

    def _run(self) -> None:
        try:
            self._serve()
            self.aggregator.beat(json.dumps(self.status()))
        except BaseException as error:  # raised again in the thread that entered
            self._failure = error
        finally:
            self._stopping.set()

    def _serve(self) -> None:
        aggregator, now = self.aggregator, time.monotonic()
        next_tick, next_beat = now, now + HEARTBEAT_S
        was_serving, pause_s = False, 0.0
        while not self._stopping.wait(pause_s):
            pause_s = self._exchange(wait_s=max(0.0, next_tick - time.monotonic()))
            self._turned_at = now = time.monotonic()
            if now >= next_tick:
                next_tick = now + _TICK_S
                # A node is silent only as far as we know that its messages could have reached us.
                aggregator.tick(judge_silence=bool(self._client) and now - self._heard_at < _TICK_S * 1.5)
            if now >= next_beat:
                next_beat = now + HEARTBEAT_S
                self._gateway_problem = _about_gateways(aggregator.failing_on_gateways())
                aggregator.beat(json.dumps(self.status()))
            if aggregator.serving and not was_serving:
                self._wake_couriers()
            was_serving = aggregator.serving
            self._pass_on()

    def _exchange(self, wait_s: float) -> float:
        """Take in and acknowledge what has come. Return how long the next messages may gather."""
        aggregator = self.aggregator
        try:
            if not self._client:
                self._connect()
                log.warning("connected to the broker at %s again", self.address)
                self._broker_problem = None
            assert self._client
            if time.monotonic() - self._client.heard_at > _TICK_S / 2:
                self._client.ping()
            messages, self._early = self._early or self._receive(self._client, wait_s), []
            if (gap_s := self._client.heard_at - self._heard_at) > _OUTAGE_S:
                aggregator.excuse_silence(gap_s)  # we or the broker were down, or frozen
            self._heard_at = self._client.heard_at
            self._client.send(aggregator.handle(messages))
        except BrokerError as error:
            self._lose_broker(error)
            return _TICK_S / 2
        return (
            min(self._gather_s, aggregator.shortest_interval_s / _GATHERINGS_AN_INTERVAL) if messages else 0.0
        )

    def _lose_broker(self, error: BrokerError) -> None:
        if not self._broker_problem:
            log.error("%s; trying again, and nodes keep their readings meanwhile", error)
            self.aggregator.excuse_silence(30)  # the nodes, too, must find the broker again
        self._broker_problem = str(error)
        self._disconnect()

    def _wake_couriers(self) -> None:
        if self._announcer:
            self._announcer.has_news = True
        for courier in self.couriers:
            courier.wake()

    def _pass_on(self) -> None:
        """Publish what has been committed since the last call."""
        batches, self._batches[:] = self._batches[:], []
        if any(batch.events or batch.released for batch in batches):
            self._wake_couriers()
        try:
            if self._client and self._announcer:
                site = self.aggregator.site.name
                self._client.send(message for batch in batches for message in messages_for(site, batch))
                with suppress(StoreError):  # the aggregator will meet it too, and say so
                    if self.aggregator.serving:
                        self._announcer.work()
        except BrokerError as error:
            self._lose_broker(error)


def _about_gateways(failing: list[str]) -> str | None:
    if not failing:
        return None
    others = f" (and {len(failing) - 1:,} more)" * (len(failing) > 1)
    return f"node {failing[0]}{others} cannot read its monitor or keep its readings; its gateway says why"
