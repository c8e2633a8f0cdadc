"""From signed messages to new readings: verifying, numbering and acknowledging."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from evinet.aggregator.records import Decoded, FindModel, UnreadableError, decode_report
from evinet.mqtt.client import Message
from evinet.readings import Reading
from evinet.site.names import site_topic
from evinet.store import schema
from evinet.store.nodes import Notice, NoticeKind, Progress, Stream
from evinet.store.readings import ReadingKey
from evinode import wire, wire_host

_DAY_MS = 86_400_000
_LATE_MS = 60_000

# Given a stream's id and a first and last number, the digests of its stored readings, by number.
StoredDigests = Callable[[int, int, int], dict[int, bytes]]


@dataclass(slots=True, eq=False)
class Sender:
    """A node that may report, and the assets that it may report for."""

    name: str
    assets: Mapping[str, str] = field(default_factory=dict)  # from the id that it sends to the asset's now
    generation: int | None = None  # of its key
    signer: wire.Signer | None = None  # None once revoked
    streams: dict[int, Stream] = field(default_factory=dict)  # by epoch
    was_reconfigured: bool = False  # flashed or updated since its latest reading


class Arrival(NamedTuple):
    """A reading that is new to the database."""

    reading: Reading
    stream: Stream
    number: int
    digest: bytes
    impossible: Mapping[str, float]  # values that were taken as not measured
    in_order: bool  # false if it fills a gap, or its node has been revoked since: it raises no alarm

    @property
    def key(self) -> ReadingKey:
        return ReadingKey(self.stream.id, self.number)


class _Answer(NamedTuple):
    """Whom to acknowledge, and the report that the acknowledgement repeats."""

    signer: wire.Signer
    stream: Stream
    envelope: wire_host.Envelope


class _Repeat(NamedTuple):
    """Records whose numbers had come before."""

    stream: Stream
    asset: str
    records: list[Decoded]
    body: bytes


class Intake:
    """Takes in one batch. Nothing here is true until the caller has committed it."""

    def __init__(self, site: str, senders: Mapping[str, Sender], find_model: FindModel, now_ms: int) -> None:
        self._site, self._senders, self._find_model, self.now_ms = site, senders, find_model, now_ms
        # By asset and node, in order of number.
        self.arrivals: dict[str, dict[str, list[Arrival]]] = defaultdict(lambda: defaultdict(list))
        self.streams: dict[int, Stream] = {}  # those that were heard, by id
        self.notices: list[Notice] = []
        self.counts: Counter[str] = Counter()
        self.refusals: dict[str, str] = {}  # an example for each reason
        self.shortest_interval_ms: int | None = None  # of the nodes heard; 0 if one has more to send at once
        self._answers: dict[tuple[str, int], _Answer] = {}
        self._repeats: list[_Repeat] = []

    def take(self, messages: Iterable[Message], failure: str | None = None) -> None:
        """Verify and number the messages. With a `failure`, their readings are only kept raw."""
        prefix = site_topic(self._site, "")
        for topic, payload in messages:
            levels = topic.removeprefix(prefix).split("/")  # asset, node, direction
            if not topic.startswith(prefix) or len(levels) != 3 or levels[2] != wire.UP:
                self._refuse("misaddressed", topic, "it is far too large, or not on a node's topic")
            elif not (sender := self._senders.get(levels[1])) or not (signer := sender.signer):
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
        stream = self._note_life(sender, envelope, report)
        self._give_up_lost(stream, envelope)
        self._plan_answer(topic, _Answer(signer, stream, envelope), report)

        known, last = stream.contiguous, envelope.first + envelope.count - 1
        if not envelope.count or envelope.first > known + 1:
            return  # beyond a hole: the node still has what is missing, and will send all of it again
        stream.contiguous = max(known, last)
        try:
            if objection or not report:
                raise UnreadableError(objection)
            asset, records = self._read(sender, stream, report, self.now_ms)
        except UnreadableError as error:
            text = f"{_span(envelope.first, last)} kept raw and undiagnosed: {error}"
            self.notify(sender.name, "raw", text, stream.id, report and report.records, raw=body)
            return
        repeated = min(envelope.count, known + 1 - envelope.first)
        if repeated:
            self._repeats.append(_Repeat(stream, asset, records[:repeated], body))
        for record in records[repeated:]:
            self._arrive(stream, asset, record, in_order=True)

    def _read(
        self, sender: Sender, stream: Stream, report: wire_host.Report, arrived_ms: int
    ) -> tuple[str, list[Decoded]]:
        """The id of a report's asset, and its readings."""
        if not (asset := sender.assets.get(report.series.asset)):
            raise UnreadableError(f"the node was never provisioned for asset {report.series.asset}")
        return asset, decode_report(report, stream, arrived_ms, self._find_model)

    def _note_life(
        self, sender: Sender, envelope: wire_host.Envelope, report: wire_host.Report | None
    ) -> Stream:
        """Note when the node was heard, and its health. A replay is no sign of life."""
        if not (stream := sender.streams.get(envelope.epoch)):
            stream = sender.streams[envelope.epoch] = Stream(self._site, sender.name, envelope.epoch)
        self.streams[stream.id] = stream
        progress = Progress(envelope.newest, envelope.boot, envelope.uptime_ms)
        if progress <= stream.progress:
            return stream
        # A message can be late but never early, so the earliest estimate of the boot is the best.
        booted_ms = self.now_ms - min(max(envelope.uptime_ms, 0), self.now_ms)
        same_boot = envelope.boot == stream.progress.boot
        stream.booted_ms = min(booted_ms, stream.booted_ms) if same_boot else booted_ms
        # A board that was replaced falls silent, though its last message may come late. One that goes on
        # speaking after the other has, runs beside it.
        ran_ms = envelope.uptime_ms - stream.progress.uptime_ms
        stream.was_late = same_boot and self.now_ms - stream.heard_ms > 1.01 * ran_ms + _LATE_MS
        for other in sender.streams.values():
            if (
                other is not stream
                and 0 < stream.heard_ms <= other.heard_ms
                and not (stream.was_late or other.was_late)
            ):
                stream.twin_ms = self.now_ms
        stream.progress, stream.heard_ms = progress, self.now_ms
        if report:
            sender.was_reconfigured |= report.health.update_counter != stream.health.get("update_counter")
            stream.health = report.health._asdict()
        return stream

    def _give_up_lost(self, stream: Stream, envelope: wire_host.Envelope) -> None:
        """Stop waiting for the numbers that the spool no longer holds."""
        gap = envelope.oldest - 1 - stream.contiguous
        new_drops = max(0, envelope.dropped - stream.dropped)
        stream.dropped += new_drops
        if gap <= 0:
            return
        lost = _span(stream.contiguous + 1, envelope.oldest - 1)
        if gap > new_drops:
            text = f"{lost} never stored here, and the node reports only {new_drops} as dropped"
            self.notify(stream.node, "gap", text, stream.id)
        else:
            self.notify(stream.node, "dropped", f"{lost} dropped by the node's spool", stream.id)
        self.counts["readings_missing"] += gap
        stream.missing += gap
        stream.contiguous = envelope.oldest - 1

    def _plan_answer(self, topic: str, answer: _Answer, report: wire_host.Report | None) -> None:
        """One acknowledgement answers all of a spool's reports in this batch, and repeats the latest."""
        envelope, earlier = answer.envelope, self._answers.get((topic, answer.stream.id))
        sent = envelope.boot, envelope.uptime_ms
        if not earlier or sent > (earlier.envelope.boot, earlier.envelope.uptime_ms):
            self._answers[topic, answer.stream.id] = answer
        has_more = envelope.first + envelope.count <= envelope.newest
        interval_ms = report.series.interval_ms if report and not has_more else 0
        if self.shortest_interval_ms is None or interval_ms < self.shortest_interval_ms:
            self.shortest_interval_ms = interval_ms

    def _arrive(self, stream: Stream, asset: str, record: Decoded, in_order: bool) -> None:
        arrival = Arrival(record.reading, stream, record.number, record.digest, record.impossible, in_order)
        self.arrivals[asset][stream.node].append(arrival)
        if record.impossible:
            text = "an impossible value was taken as not measured, and is kept in the reading's remarks"
            self.notify(stream.node, "value", text, record.reading.time_ms // _DAY_MS)

    def take_raw(self, notice: Notice, stored: StoredDigests) -> bool:
        """Take in a message that was kept raw, and return whether it can now be interpreted."""
        sender = self._senders.get(notice.node)
        if not (sender and notice.raw):
            return False
        try:
            report = wire_host.decode_report(notice.raw)
            if not (stream := sender.streams.get(report.envelope.epoch)):
                return False
            asset, records = self._read(sender, stream, report, notice.time_ms)
        except (wire.WireError, UnreadableError):
            return False
        self.streams[stream.id] = stream
        first = report.envelope.first
        known = set(stored(stream.id, first, first + len(records) - 1))
        known |= {new.number for new in self.arrivals[asset][stream.node] if new.stream is stream}
        for record in records:
            if record.number not in known:
                has_say = sender.signer is not None and record.number > (stream.latest_number or 0)
                self._arrive(stream, asset, record, in_order=has_say)
        return True

    def check_repeats(self, stored: StoredDigests) -> None:
        """Compare readings whose numbers were known with what is stored, or is about to be."""
        if not self._repeats:
            return
        pending = {
            new.key: new.digest for nodes in self.arrivals.values() for own in nodes.values() for new in own
        }
        for stream, asset, records, body in self._repeats:
            digests = stored(stream.id, records[0].number, records[-1].number)
            for record in records:
                key = ReadingKey(stream.id, record.number)
                known = digests.get(record.number) or pending.get(key)
                if known is None:
                    pending[key] = record.digest
                    stream.missing = max(0, stream.missing - 1)
                    self._arrive(stream, asset, record, in_order=False)
                elif known == record.digest:
                    self.counts["duplicates"] += 1
                else:  # a copy of the board's flash runs beside it
                    stream.twin_ms = self.now_ms
                    text = f"reading {record.number} came again with other content, which is kept raw"
                    self.notify(stream.node, "conflict", text, stream.id, record.digest, raw=body)

    def notify(
        self, node: str, kind: NoticeKind, text: str, *identity: object, raw: bytes | None = None
    ) -> None:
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
