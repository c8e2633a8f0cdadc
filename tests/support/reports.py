"""Signed reports made to order, for tests of the aggregator that need more say than a real node gives."""

from functools import cache

from evinet.model import load_model
from evinode import wire, wire_host
from evinode.kernel import Kernel

HEALTHY = (8.0, 3.0, 2.0, 3.0, 0.0)
ARCING = (900.0, 210.0, 35.0, 420.0, 610.0)
HOT = (250.0, 900.0, 260.0, 2100.0, 9.0)
HEALTH = wire_host.Health(0, 90_000, -60, 1, 0, 0, 0, 0, 0, 0, 40_000, 80_000)
HOUR = 3600


@cache
def gas_model():
    return load_model()


@cache
def _kernel(model):
    return Kernel(model.node_tables())


@cache
def node_evidence(model, values):
    """What the firmware's own kernel makes of these values: (novelty, masses)."""
    kernel = _kernel(model)
    for place, value in enumerate(values):
        kernel.values[place] = value
    kernel.step()
    return kernel.novelty, bytes(kernel.masses)


class Reporter:
    """A provisioned node's voice. `measure` adds to its spool, and `report` seals a part of that.

    `others` names the channels that it measures beyond the model's features.
    """

    def __init__(
        self, site, node, asset, model=None, epoch=7, interval=HOUR, key=None, others=(), made_up=False
    ):
        self.model = model or gas_model()
        self.name, self.epoch, self.boot, self.dropped = node, epoch, 1, 0
        self.signer = wire.Signer(key or site.provision(node, asset).key)
        self.topic = wire.topic(site.name, asset, node, wire.UP)
        self.down_topic = wire.topic(site.name, asset, node, wire.DOWN)
        channels = (*self.model.features, *others)
        shape = len(channels), len(_kernel(self.model).masses)
        self.series = wire.Series(self.model.id, round(interval * 1000), *shape, asset, channels, made_up)
        self.health = HEALTH
        self.records = []
        self.oldest, self.uptime_ms = 1, 0

    def measure(self, time, values=HEALTHY, uptime_ms=0, evidence_of=None, saturated=0):
        """`time` is Unix seconds, or 0 for a clock that is not set."""
        novelty, masses = node_evidence(self.model, tuple(evidence_of or values)[: len(self.model.features)])
        number = len(self.records) + 1
        reading = wire_host.Record(
            number, self.boot, uptime_ms, round(time * 1000), novelty, saturated, values, masses
        )
        self.records.append(wire.encode_record(self.series, reading))
        return self

    def body(self, first=None, count=wire.MAX_READINGS):
        first = first or self.oldest
        records = self.records[first - 1 : first - 1 + count]
        self.uptime_ms += 1
        spool = self.epoch, self.oldest, len(self.records), self.dropped
        envelope = wire_host.Envelope(wire.VERSION, *spool, first, len(records), self.boot, self.uptime_ms)
        return wire.encode_status(envelope, self.health) + wire.encode_series(self.series) + b"".join(records)

    def seal(self, body):
        return self.topic, self.signer.seal(wire.UP, self.topic, body)

    def report(self, first=None, count=wire.MAX_READINGS):
        return self.seal(self.body(first, count))

    def hear(self, messages):
        """Take this node's acknowledgements from `messages`, and return the last one's number, if any."""
        number = None
        for topic, payload in messages:
            if topic == self.down_topic:
                ack = wire_host.Ack(*wire.decode_ack(self.signer.open(wire.DOWN, topic, payload)))
                if ack.epoch == self.epoch:
                    number, self.oldest = ack.number, max(self.oldest, ack.number + 1)
        return number

    def drain(self, aggregator):
        while self.oldest <= len(self.records):
            assert self.hear(aggregator.handle([self.report()]))
