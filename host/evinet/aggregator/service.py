"""The aggregator on a real broker, in a thread: what `serve`, `demo` and `simulate` run."""

import json
import logging
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from evinet.aggregator.aggregator import Aggregator, Batch, collector_paused
from evinet.aggregator.duplicates import Rivals
from evinet.aggregator.publishing import Publisher
from evinet.mqtt.client import BrokerClient, BrokerError, Endpoint, split_address
from evinet.notify.outbox import Announcer, Outbox, Webhook
from evinet.store.database import StoreError
from evinode import wire

log = logging.getLogger(__name__)

HEARTBEAT_S = 5.0
_STALLED_S = 60.0  # longer than any wait for the broker or the database
_TICK_S = 0.5
_IDLE_S = 0.002  # the fixed cost of a batch: a shorter pause in the traffic is not worth one
_RIVALS_ANSWER_S = 0.5


class Service:
    """Runs while its block lasts, on an embedded broker at `listen` or on the given `broker`.

    Entering raises if the port is taken or the broker is out of reach; later outages are ridden out. `port`
    is the broker's, which for `listen="127.0.0.1:0"` is a free one. With a `certificate` and its `key` the
    embedded broker speaks TLS. Without `publish`, diagnoses and alarms do not go out over MQTT.
    """

    def __init__(
        self,
        aggregator: Aggregator,
        listen: str = "127.0.0.1:1883",
        broker: Endpoint | str | None = None,
        *,
        certificate: Path | None = None,
        key: Path | None = None,
        webhook: str | None = None,
        publish: bool = True,
    ) -> None:
        self.aggregator = aggregator
        site, store = aggregator.site, aggregator.store
        if isinstance(broker, str):
            broker = Endpoint.parse(broker, site.host_credentials.username, site.host_credentials.password)
        self._external = broker
        self._listen = (*split_address(listen, 8883 if certificate else 1883), certificate, key)
        self._webhook = Webhook(Outbox(store, site.name, "webhook"), webhook) if webhook else None
        self._publisher = Publisher(site.name, aggregator.model) if publish else None
        self._rivals = Rivals(site, store)
        self._link: BrokerClient | None = None
        self._announcer: Announcer | None = None
        self._link_problem: str | None = None
        self._batches: list[Batch] = []
        self._turned_at = time.monotonic()
        self._failure: BaseException | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="aggregator", daemon=True)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        aggregator = self.aggregator
        with ExitStack() as stack:
            if self._external:
                self._endpoint = self.address = self._external
            else:
                from evinet.mqtt.broker import EmbeddedBroker

                broker = stack.enter_context(EmbeddedBroker(aggregator.site, *self._listen))
                self._endpoint, self.address = broker.endpoint, broker.address
            self.port = self.address.port
            stack.callback(aggregator.close)
            stack.callback(self._disconnect)
            aggregator.channels = ["mqtt"] * bool(self._publisher) + ["webhook"] * bool(self._webhook)
            aggregator.listeners.append(self._batches.append)
            stack.callback(aggregator.listeners.remove, self._batches.append)
            if self._webhook:
                stack.callback(self._webhook.close)
            self._connect()
            aggregator.beat(json.dumps(self.status()))
            self._thread.start()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop()
        self._thread.join()
        self._cleanup.close()
        if self._failure and kind is None:
            raise self._failure

    def stop(self) -> None:
        """Ask the service to end after the batch in hand. Safe in a signal handler."""
        self._stopping.set()

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the service has been stopped or has failed; false if the time ran out first."""
        return self._stopping.wait(timeout)

    def status(self) -> dict[str, Any]:
        """The facts for a health check and for metrics. They need no database, and so tell of its loss."""
        aggregator, webhook = self.aggregator, self._webhook
        stopped = "the aggregator has stopped" if self._stopping.is_set() else None
        if not stopped and time.monotonic() - self._turned_at > _STALLED_S:
            stopped = "the aggregator is stalled; its disk may hang, or nothing reads its output"
        counters = dict(aggregator.counters)
        if webhook:
            counters |= {"webhook_deliveries": webhook.delivered, "webhook_failures": webhook.failures}
        problems = {
            "aggregator": stopped,
            "database": aggregator.problem,
            "broker": self._link_problem,
            "webhook": webhook and webhook.problem,
        }
        return {
            "healthy": not any(problems.values()),
            "standing_by": aggregator.standing_by,
            "problems": {part: text for part, text in problems.items() if text},
            "counters": counters,
        }

    def _connect(self) -> None:
        site = self.aggregator.site.name
        link = self._link = BrokerClient(
            self._endpoint, [wire.topic(site, "+", "+", wire.UP), self._rivals.topic]
        )
        if self._publisher:
            self._announcer = Announcer(Outbox(self.aggregator.store, site, "mqtt"), link)
        self._early: list[tuple[str, bytes]] = []
        if self._external:
            link.send([self._rivals.ask()])
            deadline = time.monotonic() + _RIVALS_ANSWER_S
            while (left := deadline - time.monotonic()) > 0:
                self._early += self._receive(link, left)

    def _disconnect(self) -> None:
        if self._link:
            self._link.close()
        self._link = self._announcer = None

    def _receive(self, link: BrokerClient, timeout: float) -> list[tuple[str, bytes]]:
        messages, topic = link.receive(timeout, _IDLE_S), self._rivals.topic
        calls = [message for message in messages if message[0] == topic]
        for _, payload in calls:
            link.send(self._rivals.hear(payload))
        return [message for message in messages if message[0] != topic] if calls else messages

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
        next_tick, next_beat, linked_at = now, now + HEARTBEAT_S, now
        was_serving = False
        while not self._stopping.is_set():
            try:
                if not self._link and not self._stopping.wait(_TICK_S):
                    self._connect()
                    log.warning("connected to the broker at %s again", self.address)
                    self._link_problem = None
                    aggregator.excuse_silence(time.monotonic() - linked_at)
                if link := self._link:
                    messages, self._early = self._early or self._receive(link, _TICK_S / 4), []
                    with collector_paused():
                        link.send(aggregator.handle(messages))
                        linked_at = time.monotonic()
                        self._pass_on(link)
            except BrokerError as error:
                if not self._link_problem:
                    log.error("%s; trying again, and nodes keep their readings meanwhile", error)
                    aggregator.excuse_silence(30)  # a restart of the broker is no news of the nodes
                self._link_problem = str(error)
                self._disconnect()
            self._turned_at = now = time.monotonic()
            if now >= next_tick:
                next_tick = now + _TICK_S
                aggregator.tick()
            if now >= next_beat:
                next_beat = now + HEARTBEAT_S
                aggregator.beat(json.dumps(self.status()))
            if aggregator.serving > was_serving or any(batch.events for batch in self._batches):
                self._wake_couriers()
            was_serving = aggregator.serving
            if not self._link:
                self._batches.clear()

    def _wake_couriers(self) -> None:
        if self._announcer:
            self._announcer.has_news = True
        if self._webhook:
            self._webhook.wake()

    def _pass_on(self, link: BrokerClient) -> None:
        """Publish what has been committed since the last call."""
        batches, self._batches[:] = self._batches[:], []
        if any(batch.events for batch in batches):
            self._wake_couriers()
        if self._publisher:
            link.send(message for batch in batches for message in self._publisher.messages(batch))
        if self._announcer and self.aggregator.serving:
            with suppress(StoreError):  # the aggregator will meet it too, and say so
                self._announcer.work()
