"""From signed messages to new readings: verifying, numbering, dating and acknowledging."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Row

from evinet.site.names import site_topic
from evinet.store import schema
from evinet.store.decoding import RECORD_HEAD, Decoder, Reading
from evinode import wire, wire_host

Message = tuple[str, bytes]

# How far a node's clock may gain between two acknowledgements: this long, or a twentieth of its interval.
_CLOCK_SLACK_MS = 300_000
_reading = partial(tuple.__new__, Reading)  # twice as quick as calling the class
_NO_HEALTH = (None,) * len(wire_host.Health._fields)


class Notice(NamedTuple):
    """Something for the operator to know. `kind` is "dropped", "gap", "raw", "conflict" or "value"."""

    id: int
    time_ms: int
    node: str
    kind: str
    text: str
    raw: bytes | None


@dataclass(slots=True, eq=False)
class Stream:
    """One spool of one node. See the table `streams`."""

    node: str
    id: int
    node_id: int
    epoch: int
    contiguous: int = 0
    dropped: int = 0
    missing: int = 0
    heard_ms: int = 0
    booted_ms: int = 0
    progress: tuple[int, int, int] = (-1, -1, -1)  # newest number, boot and uptime of the latest report
    health: tuple[Any, ...] = _NO_HEALTH
    trust: float = 1.0
    asset: str | None = None
    latest: Reading | None = None

    @classmethod
    def from_row(cls, row: Row[Any], node: str) -> "Stream":
        stream = cls(node, row.id, row.node_id, row.epoch, row.contiguous, row.dropped, row.missing)
        stream.heard_ms, stream.booted_ms = row.heard_ms, row.booted_ms
        stream.progress = row.newest, row.boot, row.uptime_ms
        stream.health = tuple(getattr(row, name) for name in wire_host.Health._fields)
        stream.trust, stream.asset = row.trust, row.asset
        if row.asset:
            stream.latest = Reading(row.time_ms, row.interval_ms, row.model_id, row.record, node)
        return stream

    def to_row(self, site_id: int) -> tuple[Any, ...]:
        counts = self.contiguous, self.dropped, self.missing, self.heard_ms, self.booted_ms
        held = self.latest
        latest = (held[0], held[1], bytearray(held[2]), held[3]) if held else (None,) * 4  # see `_arrive`
        head = self.id, site_id, self.node_id, self.epoch
        return head + counts + self.progress + self.health + (self.trust, self.asset) + latest


@dataclass(slots=True, eq=False)
class Sender:
    """A node that may report, and the assets that it may report for."""

    name: str
    id: int
    assets: tuple[str, ...] = ()
    generation: int = -1
    signer: wire.Signer | None = None  # None once revoked
    streams: dict[int, Stream] = field(default_factory=dict)
    newest: Stream | None = None  # the stream that holds its latest reading

    def adopt(self, stream: Stream) -> None:
        """Within a spool the highest number is the latest reading; between spools, the latest time."""
        self.streams[stream.epoch] = stream
        held = self.newest and self.newest.latest
        if stream.latest and (not held or stream.latest.time_ms > held.time_ms):
            self.newest = stream


class Intake:
    """Takes in one batch. Nothing here is true until the caller has committed it."""

    def __init__(self, site: str, senders: dict[str, Sender], decoder: Decoder, now_ms: int) -> None:
        self._site, self._senders, self._decoder, self.now_ms = site, senders, decoder, now_ms
        self.arrivals: dict[str, dict[str, list[Reading]]] = {}  # by asset and node, in order of number
        self.streams: dict[int, Stream] = {}
        self.latest: dict[int, tuple[Stream, str, Reading]] = {}  # by stream, with its asset
        self.model_ids: set[bytes] = set()
        self.notices: list[Notice] = []
        self.counts: Counter[str] = Counter()
        self.refusals: dict[str, str] = {}  # an example for each reason
        self._answers: dict[tuple[str, int], tuple[wire.Signer, Stream, wire_host.Envelope]] = {}
        self._repeats: list[tuple[Sender, Stream, wire_host.Report, bytes, int]] = []

    def take(self, messages: Iterable[Message], failure: str | None = None) -> None:
        """Verify and number the messages. With a `failure`, their readings are only stored raw."""
        prefix, senders = site_topic(self._site, ""), self._senders
        for topic, payload in messages:
            levels = topic.split("/")
            if len(levels) != 6 or levels[5] != wire.UP or not topic.startswith(prefix):
                self._refuse("misaddressed", topic, "it is far too large, or not on a node's topic")
            elif not (sender := senders.get(levels[4])) or not (signer := sender.signer):
                self._refuse("unknown_node", topic, "its node is revoked, or was never provisioned here")
            else:
                try:
                    body = signer.open(wire.UP, topic, payload)
                except wire.WireError as error:
                    self._refuse("unsigned", topic, str(error))
                else:
                    self._take_signed(sender, signer, topic, body, failure)

    def _refuse(self, reason: str, topic: str, why: str) -> None:
        self.counts[f"refused_{reason}"] += 1
        self.refusals[reason] = f"ignored a message on {topic[:200]!r}: {why}"

    def _take_signed(
        self, sender: Sender, signer: wire.Signer, topic: str, body: bytes, objection: str | None
    ) -> None:
        report = None
        try:
            report = wire_host.decode_report(body)
            envelope = report.envelope
        except wire.WireError as error:
            objection = str(error)
            try:
                envelope = wire_host.decode_envelope(body)
            except wire.WireError:
                self.notify(sender.name, "raw", f"a signed message is kept raw: {error}", body, raw=body)
                return
        stream = self._account(sender, envelope, report)
        answer = self._answers.get((topic, stream.id))
        if not answer or envelope[-2:] > answer[2][-2:]:  # boot and uptime
            self._answers[topic, stream.id] = signer, stream, envelope

        known, last = stream.contiguous, envelope.first + envelope.count - 1
        if not envelope.count or envelope.first > known + 1:
            return  # beyond a hole: the node still has what is missing, and will send all of it again
        stream.contiguous = max(known, last)
        if report and not objection:
            objection = self._decoder.objection(report.series)
            if report.series.asset not in sender.assets:
                objection = f"the node was never provisioned for asset {report.series.asset}"
        if objection or not report:
            text = f"{_span(envelope.first, last)} kept raw and undiagnosed: {objection}"
            self.notify(sender.name, "raw", text, stream.id, report and report.records, raw=body)
            return
        repeated = min(envelope.count, known + 1 - envelope.first)
        if repeated:
            self._repeats.append((sender, stream, report, body, repeated))
        if repeated < envelope.count:
            self._arrive(sender, stream, report, range(repeated, envelope.count), in_order=True)

    def _account(
        self, sender: Sender, envelope: wire_host.Envelope, report: wire_host.Report | None
    ) -> Stream:
        """Note a report's health, and give up the numbers that its spool no longer holds."""
        _, epoch, oldest, newest, dropped, _, _, boot, uptime_ms = envelope
        if not (stream := sender.streams.get(epoch)):
            stream_id = schema.id_of(self._site, "stream", sender.name, epoch)
            stream = sender.streams[epoch] = Stream(sender.name, stream_id, sender.id, epoch)
        if (progress := (newest, boot, uptime_ms)) > stream.progress:  # a replay is no sign of life
            # A message can be late but never early, so the earliest estimate of the boot is the best.
            booted_ms = self.now_ms - min(max(uptime_ms, 0), self.now_ms)
            stream.booted_ms = min(booted_ms, stream.booted_ms) if boot == stream.progress[1] else booted_ms
            stream.progress, stream.heard_ms = progress, self.now_ms
            stream.health = report.health if report else stream.health
        gap, new_drops = oldest - 1 - stream.contiguous, max(0, dropped - stream.dropped)
        stream.dropped += new_drops
        if gap > 0:
            span = _span(stream.contiguous + 1, oldest - 1)
            if gap > new_drops:
                text = f"{span} never stored here, and the node reports only {new_drops} as dropped"
                self.notify(sender.name, "gap", text, stream.id)
            else:
                self.notify(sender.name, "dropped", f"{span} dropped by the node's spool", stream.id)
            self.counts["readings_missing"] += gap
            stream.missing += gap
            stream.contiguous = oldest - 1
        self.streams[stream.id] = stream
        return stream

    def _arrive(
        self, sender: Sender, stream: Stream, report: wire_host.Report, places: Iterable[int], in_order: bool
    ) -> None:
        model_id, interval_ms, _, _, asset = report.series
        # sqlite3 binds a bytearray directly, but looks for an adapter for every bytes object.
        records, name, now_ms = bytearray(report.records), sender.name, self.now_ms
        size = len(records) // report.envelope.count
        horizon_ms = now_ms + max(_CLOCK_SLACK_MS, interval_ms // 20)
        keep = self.arrivals.setdefault(asset, {}).setdefault(name, []).append
        self.model_ids.add(model_id)
        latest = None
        for place in places:
            record = records[place * size : (place + 1) * size]
            number, boot, uptime_ms, time_ms, _ = RECORD_HEAD.unpack_from(record)
            if not time_ms and boot == stream.progress[1]:
                time_ms = stream.booted_ms + uptime_ms
            dated = 0 < time_ms <= horizon_ms
            if not dated or time_ms > now_ms:
                time_ms = now_ms
            reading = _reading(
                (time_ms, interval_ms, model_id, record, name, dated, stream.id, number, in_order)
            )
            keep(reading)
            if dated:
                latest = reading
        if latest and in_order:
            self.latest[stream.id] = stream, asset, latest

    def check_repeats(self, look_up: Callable[[int, int, int], dict[int, bytes]]) -> None:
        """Compare readings whose numbers were known with what is stored, or is about to be."""
        if not self._repeats:
            return
        pending = {
            (reading.stream_id, reading.number): reading.record
            for by_node in self.arrivals.values()
            for readings in by_node.values()
            for reading in readings
        }
        for sender, stream, report, body, count in self._repeats:
            first, size = report.envelope.first, wire.record_size(report.series)
            stored = look_up(stream.id, first, first + count - 1)
            for place, number in enumerate(range(first, first + count)):
                record = report.records[place * size : (place + 1) * size]
                known = stored.get(number) or pending.get((stream.id, number))
                if known is None:
                    pending[stream.id, number] = record
                    stream.missing = max(0, stream.missing - 1)
                    self._arrive(sender, stream, report, [place], in_order=False)
                elif known == record:
                    self.counts["duplicates"] += 1
                else:
                    text = f"reading {number} came again with other content, which is kept raw"
                    self.notify(sender.name, "conflict", text, stream.id, record, raw=body)

    def notify(self, node: str, kind: str, text: str, *identity: object, raw: bytes | None = None) -> None:
        """Report something once, however often a message with the same text and `identity` comes."""
        notice_id = schema.id_of(self._site, node, text, *identity)
        self.notices.append(Notice(notice_id, self.now_ms, node, kind, text, raw))
        self.counts[f"notices_{kind}"] += 1

    def acknowledgements(self) -> list[Message]:
        """One answer for each spool that was heard. Send them only after the commit."""
        answers = []
        for (up, _), (signer, stream, envelope) in self._answers.items():
            topic = up.removesuffix(wire.UP) + wire.DOWN
            ack = wire_host.Ack(
                stream.epoch, stream.contiguous, envelope.boot, envelope.uptime_ms, self.now_ms
            )
            answers.append((topic, signer.seal(wire.DOWN, topic, wire_host.encode_ack(ack))))
        return answers


def _span(first: int, last: int) -> str:
    return f"reading {first} was" if first == last else f"readings {first} to {last} were"
