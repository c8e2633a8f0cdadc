"""The least host that a node can talk to. Runs under MicroPython too, so it imports only evinode."""

from hashlib import sha256

from evinode import wire, wire_host, wire_update

KEY = bytes(range(32))
UP = wire.topic("site", "T1", "n1", wire.UP)
DOWN = wire.topic("site", "T1", "n1", wire.DOWN)
NOW_MS = 1_800_000_000_123
VERSION_1_REPORT = bytes.fromhex(
    "01 feffffffffffffff 06000000 08000000 03000000 07000000 01 02000000 7017000000000000"
    "01 70110100 c3 03 04000000 0200 062b 05000000 03 00000000"
    "6d6f64656c696421 80ee3600 02 02 02 5431"
    "07000000 02000000 8813000000000000 7b505c18a3010000 0900 0000c03f 000000c0 0080 0100".replace(" ", "")
)


def settings(**changes):
    return dict({"version": 1, "site": "site", "asset": "T1", "node": "n1", "write_gap_s": 0}, **changes)


def encode_report(report):
    return (
        wire.encode_status(report.envelope, report.health)
        + wire.encode_series(report.series)
        + report.records
    )


class Host:
    """Keeps the readings of one node, and answers as the aggregator does."""

    def __init__(self):
        self.signer = wire.Signer(KEY)
        self.readings = {}  # (epoch, number): (series, record)
        self.contiguous = {}
        self.report = None
        self.time_ms = NOW_MS

    def seal(self, body):
        return self.signer.seal(wire.DOWN, DOWN, body)

    def answer(self, payload):
        """Store a report, and return its acknowledgement."""
        self.report = report = wire_host.decode_report(self.signer.open(wire.UP, UP, payload))
        envelope, size = report.envelope, wire.record_size(report.series)
        epoch = envelope.epoch
        for i in range(envelope.count):
            stored = (report.series, report.records[i * size : (i + 1) * size])
            assert self.readings.setdefault((epoch, envelope.first + i), stored) == stored, "number reused"
        number = max(self.contiguous.get(epoch, 0), envelope.oldest - 1)
        while (epoch, number + 1) in self.readings:
            number += 1
        self.contiguous[epoch] = number
        ack = wire_host.Ack(epoch, number, envelope.boot, envelope.uptime_ms, self.time_ms)
        return self.seal(wire_host.encode_ack(ack))

    def decoded(self):
        """Every reading, in the order of their numbers."""
        return [wire_host.decode_records(*self.readings[key])[0] for key in sorted(self.readings)]

    def offer(self, counter, bundle, trial_s=900):
        offer = wire_update.Offer(counter, len(bundle), trial_s, sha256(bundle).digest())
        return self.seal(wire_host.encode_offer(self.signer, offer))

    def chunk(self, counter, bundle, offset):
        chunk = wire_update.Chunk(counter, offset, bundle[offset : offset + wire_update.CHUNK_BYTES])
        return self.seal(wire_host.encode_chunk(self.signer, chunk))

    def next_of_update(self, counter, bundle, trial_s=900):
        """What the node's last report asks for, or None once it has the whole bundle."""
        health = self.report.health
        if health.update_counter < counter:
            return self.offer(counter, bundle, trial_s)
        if health.update_state == wire.RECEIVING and health.update_offset < len(bundle):
            return self.chunk(counter, bundle, health.update_offset)
        return None
