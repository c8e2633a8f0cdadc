"""The wire format: names, topics, signing, reports and acknowledgements.

Loaded code takes a board's heap, so the format has three parts: this, which a node always needs;
`wire_update`, which it loads for an update; and `wire_host`, which it never gets.

A payload is a body followed by its 32-byte tag. Numbers are little-endian and times are integer
milliseconds. Decoders raise WireError and nothing else, whatever the bytes.
"""

import struct
from collections import namedtuple
from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Bytes = TypeVar("Bytes", bytes, memoryview)

VERSION = 2  # of reports
DOWN_VERSION = 1  # of acknowledgements and updates, which every released firmware must understand

MAX_NAME = 48
MAX_VALUES = 24  # channels in a reading
MAX_CHANNEL_NAMES = 2048  # bytes, for all of a node's channels together
MAX_MASSES = 48  # 16-bit words in a reading
MAX_READINGS = 32  # in one report
MAX_UP_BYTES = 4608
MAX_DOWN_BYTES = 1100
KEY_BYTES = 32
TAG_BYTES = 32

UP = "up"  # node to host; also the topic's last level
DOWN = "down"

# Health.update_state
NO_UPDATE = 0
RECEIVING = 1
ON_TRIAL = 2
KEPT = 3
ROLLED_BACK = 4
DAMAGED = 5
NO_SPACE = 6

# Bits of Health.flags.
SAFE_MODE = 1
SPOOL_FAILING = 2
SHORT_OF_MEMORY = 4  # the link has failed for lack of memory since the node started
ON_GATEWAY = 8  # a computer runs the node, and has no health check of its own


class WireError(ValueError):
    """Bytes or a name that break the format; the message says how."""


def check_name(name: str, what: str = "name") -> str:
    """Return the name of a site, asset or node, or raise WireError."""
    if isinstance(name, str) and 0 < len(name) <= MAX_NAME and name[0] not in "-_.":
        for c in name:
            if not ("a" <= c <= "z" or "A" <= c <= "Z" or "0" <= c <= "9" or c in "-_."):
                break
        else:
            return name
    raise WireError(
        "%s %r must be 1 to %d of A-Z a-z 0-9 - _ . and start with a letter or digit" % (what, name, MAX_NAME)
    )


def topic(site: str, asset: str, node: str, direction: str) -> str:
    """Join a topic. Names are not checked, so "+" in place of one makes a filter."""
    return "evinet/v1/%s/%s/%s/%s" % (site, asset, node, direction)


class Signer:
    """HMAC-SHA256 under one node's key. Keep one for each node: making it costs more than a signature."""

    def __init__(self, key: bytes) -> None:
        if len(key) != KEY_BYTES:
            raise WireError("a key has %d bytes, not %d" % (KEY_BYTES, len(key)))
        block = key + bytes(32)
        self._inner = bytes([b ^ 0x36 for b in block])
        self._outer = bytes([b ^ 0x5C for b in block])

    def hmac(self, purpose: str, data: "bytes | memoryview") -> bytes:
        inner = sha256(self._inner + purpose.encode())
        inner.update(data)
        return sha256(self._outer + inner.digest()).digest()

    def tag(self, direction: str, topic: str, body: "bytes | memoryview") -> bytes:
        return self.hmac(direction + "\0" + topic + "\0", body)

    def seal(self, direction: str, topic: str, body: bytes) -> bytes:
        """Return the payload."""
        return body + self.tag(direction, topic, body)

    def open(self, direction: str, topic: str, payload: "Bytes") -> "Bytes":
        """Return the body of a payload whose size and signature are right."""
        limit = MAX_UP_BYTES if direction == UP else MAX_DOWN_BYTES
        if not TAG_BYTES < len(payload) <= limit:
            raise WireError("a message has %d to %d bytes, not %d" % (TAG_BYTES + 1, limit, len(payload)))
        body = payload[:-TAG_BYTES]
        tag = self.tag(direction, topic, body)
        # Unlike ==, exclusive or does not stop at the first wrong byte.
        if int.from_bytes(tag, "little") ^ int.from_bytes(payload[-TAG_BYTES:], "little"):
            raise WireError("wrong signature")
        return body


def unpack(layout: str, body: "bytes | bytearray | memoryview", offset: int = 0) -> tuple:
    if len(body) < offset + struct.calcsize(layout):
        raise WireError("truncated message")
    return struct.unpack_from(layout, body, offset)


def check_version(version: int) -> None:
    """Refuse a downward message or an update that this firmware cannot read."""
    if version != DOWN_VERSION:
        raise WireError("message version %d is unknown" % version)


# A report = envelope | health | series | `count` records. With no record it is a sign of life.
# `wire_host` names the fields of the envelope and of the health.
ENVELOPE = "<BqIIIIBIq"
HEALTH = "<BIbBIHHIBIII"
SERIES_AT = struct.calcsize(ENVELOPE) + struct.calcsize(HEALTH)

# What the records of one report share. The asset is the one they were made for, whatever the topic says now.
# `channels` names the values. It is empty for version 1 records, whose values are the model's features.
Series = namedtuple(
    "Series", ("model_id", "interval_ms", "n_values", "n_masses", "asset", "channels", "made_up")
)
# A version 1 series = model_id | interval_ms | n_values | n_masses | length of the asset's name | that name.
# Version 2 goes on with: made_up | length of the channels' names | those names, separated by newlines.
_SERIES = "<8sIBBB"
_CHANNELS = "<BH"

# A record = number | boot | uptime_ms | time_ms | novelty | saturated | n_values float32 | n_masses uint16.
# time_ms is Unix time, or 0 if the node's clock was not set. A value of NaN was not measured. Bit i of
# `saturated` says that value i is the top of its sensor's range. A version 1 record lacks `saturated`.
RECORD = "<IIqqHI"
RECORD_V1 = "<IIqqH"

# While an update may still roll back to version 1 firmware, the node writes version 1 records, which that
# firmware can send on. In place of the masses, which the host works out again, they hold `saturated` in one
# word, or in the first of three if the readings are made up. Version 1 firmware never wrote an odd number.
TRIAL_WORDS = 1
MADE_UP_TRIAL_WORDS = 3

# A downward message = version | kind | fields. `wire_host.Ack` names those of an acknowledgement.
ACK_KIND = 1
ACK = "<qIIqq"


def record_size(series: Series) -> int:
    head = RECORD if series.channels else RECORD_V1
    return struct.calcsize(head) + 4 * series.n_values + 2 * series.n_masses


def encode_record(series: Series, record: tuple) -> bytes:
    """`record` has the fields of a `wire_host.Record`. Its masses may be bytes or an array of words."""
    saturated, values, masses = record[5:]
    packed = struct.pack("<%df" % series.n_values, *values)
    if series.channels:
        return struct.pack(RECORD, *record[:6]) + packed + bytes(masses)
    words = struct.pack("<H", saturated & 0xFFFF) + bytes(2 * series.n_masses)
    return struct.pack(RECORD_V1, *record[:5]) + packed + words[: 2 * series.n_masses]


def encode_series(series: Series, version: int = VERSION) -> bytes:
    asset = series.asset.encode()
    data = struct.pack(
        _SERIES, series.model_id, series.interval_ms, series.n_values, series.n_masses, len(asset)
    )
    if version == 1:
        return data + asset
    names = "\n".join(series.channels).encode()
    return data + asset + struct.pack(_CHANNELS, series.made_up, len(names)) + names


def _text(body: bytes, offset: int, size: int) -> str:
    try:
        return unpack("<%ds" % size, body, offset)[0].decode()
    except UnicodeError:
        raise WireError("a name is not UTF-8") from None


def decode_series(body: bytes, offset: int, version: int = VERSION) -> "tuple[Series, int]":
    """Return the series at `offset`, and the offset after it."""
    model_id, interval_ms, n_values, n_masses, size = unpack(_SERIES, body, offset)
    offset += struct.calcsize(_SERIES)
    asset = check_name(_text(body, offset, size), "asset")
    offset += size
    made_up, size = n_masses == MADE_UP_TRIAL_WORDS, 0
    if version != 1:
        made_up, size = unpack(_CHANNELS, body, offset)
        offset += struct.calcsize(_CHANNELS)
    if n_values > MAX_VALUES or n_masses > MAX_MASSES or size > MAX_CHANNEL_NAMES or made_up > 1:
        raise WireError("a series is outside the format's limits")
    channels = tuple(_text(body, offset, size).split("\n")) if size else ()
    return Series(model_id, interval_ms, n_values, n_masses, asset, channels, bool(made_up)), offset + size


def encode_status(envelope: tuple, health: tuple) -> bytes:
    """A report, up to its series."""
    return struct.pack(ENVELOPE, *envelope) + struct.pack(HEALTH, *health)


def decode_ack(body: "bytes | memoryview") -> "tuple | None":
    """The fields of an acknowledgement, or None for another kind of downward message."""
    version, kind = unpack("<BB", body)
    check_version(version)
    return unpack(ACK, body, 2) if kind == ACK_KIND else None
