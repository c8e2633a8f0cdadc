"""The host's half of the wire format: it reads reports, and writes acknowledgements and updates.

This file never goes on a board.
"""

import struct
from collections import namedtuple

from . import wire, wire_update
from .wire import WireError
from .wire_update import MAX_BUNDLE_BYTES, check_path

# Health.reset_cause and Health.update_state are indices into these.
RESET_CAUSES = (
    "unknown",
    "power on",
    "hard reset",
    "watchdog",
    "deep sleep",
    "soft reset",
    "crash",
    "planned restart",
    "restart after being offline",
)
UPDATE_STATES = ("none", "receiving", "on trial", "kept", "rolled back", "damaged", "no space")

# The envelope is the same in every version, so that a host can store and acknowledge what it cannot read.
# Numbers start at 1. The spool holds oldest..newest (oldest = newest + 1 when empty) and has dropped
# `dropped` readings in this epoch. The records are first..first + count - 1.
Envelope = namedtuple(
    "Envelope", ("version", "epoch", "oldest", "newest", "dropped", "first", "count", "boot", "uptime_ms")
)

# signal_dbm is 0 if unknown. sensor_errors counts since boot; bit i of failing_sensors is set if sensor i
# failed last time. mpy is sys.implementation._mpy, which names the compiled code that the board accepts.
# free_heap and heap_size are the Python heap's. largest_block is the largest free piece of the system's heap,
# on which Wi-Fi and TLS live. All three are bytes, and 0 if unknown; version 1 lacks the last two.
Health = namedtuple(
    "Health",
    (
        "flags",
        "free_heap",
        "signal_dbm",
        "reset_cause",
        "sensor_errors",
        "failing_sensors",
        "mpy",
        "update_counter",
        "update_state",
        "update_offset",
        "largest_block",
        "heap_size",
    ),
)

Report = namedtuple("Report", ("envelope", "health", "series", "records"))

# `masses` are the kernel's words, little-endian, or empty in a version 1 record. See `wire` for the rest.
Record = namedtuple(
    "Record", ("number", "boot", "uptime_ms", "time_ms", "novelty", "saturated", "values", "masses")
)

# `number` is the highest contiguous number stored (0: none). boot and uptime_ms repeat the envelope of the
# latest report answered, so that an old acknowledgement cannot set the clock.
Ack = namedtuple("Ack", ("epoch", "number", "boot", "uptime_ms", "time_ms"))

_HEALTH_AT = struct.calcsize(wire.ENVELOPE)
_HEALTH_V1 = "<BIbBIHHIBI"


def parse_topic(text: str) -> "tuple[str, str, str, str]":
    """Return (site, asset, node, direction)."""
    levels = text.split("/")
    if len(levels) != 6 or levels[:2] != ["evinet", "v1"] or levels[5] not in (wire.UP, wire.DOWN):
        raise WireError("not a node's topic")
    return (
        wire.check_name(levels[2], "site"),
        wire.check_name(levels[3], "asset"),
        wire.check_name(levels[4], "node"),
        levels[5],
    )


def decode_records(series: wire.Series, records: bytes) -> "list[Record]":
    """Read the records of a report."""
    layout = "%s%df%ds" % (
        wire.RECORD if series.channels else wire.RECORD_V1,
        series.n_values,
        2 * series.n_masses,
    )
    decoded = []
    for offset in range(0, len(records), wire.record_size(series)):
        row = wire.unpack(layout, records, offset)
        values, masses = row[-1 - series.n_values : -1], row[-1]
        if series.channels:
            saturated = row[5]
        else:
            made_on_trial = series.n_masses in (wire.TRIAL_WORDS, wire.MADE_UP_TRIAL_WORDS)
            saturated, masses = int.from_bytes(masses[:2], "little") if made_on_trial else 0, b""
        decoded.append(Record(*(row[:5] + (saturated, values, masses))))
    return decoded


def decode_envelope(body: bytes) -> Envelope:
    """Read the part of a report that every version shares."""
    envelope = Envelope(*wire.unpack(wire.ENVELOPE, body))
    if not 1 <= envelope.oldest <= envelope.first <= envelope.newest + 1 - envelope.count:
        raise WireError("a report's numbers lie outside its spool")
    return envelope


def decode_report(body: bytes) -> Report:
    """Check a report's version, shape and numbering. Its records stay bytes."""
    envelope = decode_envelope(body)
    if envelope.version not in (1, wire.VERSION):
        raise WireError("report version %d is unknown; this release reads 1 and 2" % envelope.version)
    layout, absent = (_HEALTH_V1, (0, 0)) if envelope.version == 1 else (wire.HEALTH, ())
    health = Health(*(wire.unpack(layout, body, _HEALTH_AT) + absent))
    series, start = wire.decode_series(body, _HEALTH_AT + struct.calcsize(layout), envelope.version)
    names = series.channels
    if names and not (len(names) == len(set(names)) == series.n_values and all(names)):
        raise WireError("a report's channels do not name its %d values, once each" % series.n_values)
    size, count = wire.record_size(series), envelope.count
    if count > wire.MAX_READINGS or len(body) != start + count * size:
        raise WireError("%d bytes are not %d readings" % (len(body) - start, count))
    for i in range(count):
        if struct.unpack_from("<I", body, start + i * size)[0] != envelope.first + i:
            raise WireError("a report's readings are not consecutive")
    return Report(envelope, health, series, body[start:])


def encode_ack(ack: Ack) -> bytes:
    return bytes((wire.DOWN_VERSION, wire.ACK_KIND)) + struct.pack(wire.ACK, *ack)


def encode_update(signer: wire.Signer, kind: int, fields: bytes) -> bytes:
    """Encrypt under a synthetic IV."""
    iv = signer.hmac("iv\0", fields)[: wire_update.IV_BYTES]
    return bytes((wire.DOWN_VERSION, kind)) + iv + bytes(wire_update.mask(signer, iv, fields))


def encode_offer(signer: wire.Signer, offer: wire_update.Offer) -> bytes:
    return encode_update(signer, wire_update.OFFER_KIND, struct.pack(wire_update.OFFER, *offer))


def encode_chunk(signer: wire.Signer, chunk: wire_update.Chunk) -> bytes:
    fields = struct.pack(wire_update.CHUNK, chunk.counter, chunk.offset) + chunk.data
    return encode_update(signer, wire_update.CHUNK_KIND, fields)


def encode_bundle(files: "dict[str, bytes]") -> bytes:
    """Pack any of model.bin, settings.json, ca.pem and the whole of evinode/ into one update."""
    parts = [bytes((wire.DOWN_VERSION,))]
    for path in sorted(files):
        parts += [
            struct.pack(wire_update.ENTRY, len(check_path(path)), len(files[path])),
            path.encode(),
            files[path],
        ]
    bundle = b"".join(parts)
    if len(bundle) > MAX_BUNDLE_BYTES:
        raise WireError("an update has at most %d bytes, not %d" % (MAX_BUNDLE_BYTES, len(bundle)))
    return bundle
