import hmac
import struct

import pytest

from evinode import wire, wire_host, wire_update
from tests.support.node_rig import DOWN, KEY, UP, VERSION_1_REPORT, encode_report

SIGNER = wire.Signer(KEY)
SERIES = wire.Series(b"modelid!", 3_600_000, 2, 2, "T1", ("h2", "co"), True)
RECORD = wire_host.Record(7, 2, 5000, 1_800_000_000_123, 9, 0b10, (1.5, -2.0), b"\x00\x80\x01\x00")
REPORT = wire_host.Report(
    wire_host.Envelope(2, -2, 6, 8, 3, 7, 1, 2, 6000),
    wire_host.Health(1, 70000, -61, 3, 4, 2, 0x2B06, 5, wire.KEPT, 0, 40000, 80000),
    SERIES,
    wire.encode_record(SERIES, RECORD),
)


def test_a_report_has_these_bytes():
    assert encode_report(REPORT) == bytes.fromhex(
        "02 feffffffffffffff 06000000 08000000 03000000 07000000 01 02000000 7017000000000000"
        "01 70110100 c3 03 04000000 0200 062b 05000000 03 00000000 409c0000 80380100"
        "6d6f64656c696421 80ee3600 02 02 02 5431 01 0500 68320a636f"
        "07000000 02000000 8813000000000000 7b505c18a3010000 0900 02000000 0000c03f 000000c0 0080 0100"
    )
    assert wire_host.decode_report(encode_report(REPORT)) == REPORT
    assert wire_host.decode_records(SERIES, REPORT.records) == [RECORD]


def test_a_version_1_report_is_read():
    report = wire_host.decode_report(VERSION_1_REPORT)
    assert report.envelope == REPORT.envelope._replace(version=1)
    assert report.health == REPORT.health._replace(largest_block=0, heap_size=0)
    assert report.series == SERIES._replace(channels=(), made_up=False)
    assert wire_host.decode_records(report.series, report.records) == [
        RECORD._replace(saturated=0, masses=b"")
    ]


@pytest.mark.parametrize("channels", [("h2",), ("h2", "h2"), ("h2", ""), ("h2", "co", "n2")])
def test_channels_that_do_not_name_each_value_once_are_refused(channels):
    with pytest.raises(wire.WireError, match="channels"):
        wire_host.decode_report(encode_report(REPORT._replace(series=SERIES._replace(channels=channels))))


def test_an_acknowledgement_has_these_bytes():
    ack = wire_host.Ack(1, 2, 3, 4, 5)
    body = bytes.fromhex("01 01 0100000000000000 02000000 03000000 0400000000000000 0500000000000000")
    assert wire_host.encode_ack(ack) == body
    assert wire.decode_ack(body) == ack


def test_the_tag_is_standard_hmac_sha256():
    tag = hmac.digest(KEY, b"up\0" + UP.encode() + b"\0body", "sha256")
    assert SIGNER.seal(wire.UP, UP, b"body") == b"body" + tag


def test_the_signature_covers_direction_topic_key_and_every_bit():
    payload = SIGNER.seal(wire.UP, UP, b"body")
    assert SIGNER.open(wire.UP, UP, payload) == b"body"
    flipped = [payload[:i] + bytes([payload[i] ^ 1]) + payload[i + 1 :] for i in range(len(payload))]
    attempts = [(SIGNER, wire.UP, UP, changed) for changed in flipped] + [
        (SIGNER, wire.DOWN, UP, payload),
        (SIGNER, wire.UP, UP.replace("T1", "T2"), payload),
        (wire.Signer(bytes(32)), wire.UP, UP, payload),
    ]
    for signer, *arguments in attempts:
        with pytest.raises(wire.WireError, match="signature"):
            signer.open(*arguments)


@pytest.mark.parametrize("size", [0, 32, wire.MAX_UP_BYTES + 1])
def test_a_payload_of_the_wrong_size_is_refused_before_hashing(size):
    with pytest.raises(wire.WireError, match=f"not {size}"):
        SIGNER.open(wire.UP, UP, bytes(size))


def test_the_largest_messages_fit_the_limits():
    names = ("n" * wire.MAX_CHANNEL_NAMES,)
    series = wire.Series(bytes(8), 1, wire.MAX_VALUES, wire.MAX_MASSES, "a" * wire.MAX_NAME, names, False)
    report = REPORT._replace(series=series, records=bytes(wire.record_size(series)))
    assert len(encode_report(report)) + wire.TAG_BYTES <= wire.MAX_UP_BYTES
    chunk = wire_host.encode_chunk(SIGNER, wire_update.Chunk(1, 0, bytes(wire_update.CHUNK_BYTES)))
    assert len(chunk) + wire.TAG_BYTES <= wire.MAX_DOWN_BYTES


def test_every_truncation_of_a_report_is_refused():
    body = encode_report(REPORT)
    for size in range(len(body)):
        with pytest.raises(wire.WireError):
            wire_host.decode_report(body[:size])


def test_an_unknown_version_still_shows_its_envelope():
    body = b"\x09" + encode_report(REPORT)[1:]
    assert wire_host.decode_envelope(body) == REPORT.envelope._replace(version=9)
    with pytest.raises(wire.WireError, match="version 9"):
        wire_host.decode_report(body)


@pytest.mark.parametrize("change", [{"first": 8}, {"oldest": 8}, {"newest": 6}, {"oldest": 0}, {"count": 2}])
def test_inconsistent_numbers_are_refused(change):
    with pytest.raises(wire.WireError):
        wire_host.decode_report(encode_report(REPORT._replace(envelope=REPORT.envelope._replace(**change))))


@pytest.mark.parametrize("name", ["", "a/b", "+", "#", "a b", "..", "-x", "é", "a\0", "a" * 49, None])
def test_a_name_that_could_change_a_topic_is_refused(name):
    with pytest.raises(wire.WireError, match="asset"):
        wire.check_name(name, "asset")


def test_topics_parse_back():
    assert wire_host.parse_topic(DOWN) == ("site", "T1", "n1", "down")
    for stranger in ("evinet/v2/s/a/n/up", "evinet/v1/s/a/n", "evinet/v1/s/a/n/alarm", "evinet/v1/s//n/up"):
        with pytest.raises(wire.WireError):
            wire_host.parse_topic(stranger)


def test_an_update_does_not_show_its_passwords():
    chunk = wire_update.Chunk(1, 0, b'"password": "hunter2" ' * 20)
    body = wire_host.encode_chunk(SIGNER, chunk)
    assert b"hunter2" not in body
    assert wire_update.decode_update(SIGNER, body) == chunk
    other = wire_host.encode_chunk(SIGNER, chunk._replace(data=chunk.data[:-1] + b"!"))
    assert sum(a == b for a, b in zip(body, other, strict=True)) < 20, "a key stream was used twice"


def entries(bundle):
    return list(wire_update.decode_bundle(lambda at, size: bundle[at : at + size], len(bundle)))


def test_a_bundle_lists_its_files():
    files = {"model.bin": b"tables", "evinode/__init__.mpy": b"", "evinode/sensors/demo.mpy": b"M\x06"}
    bundle = wire_host.encode_bundle(files)
    assert {path: bundle[at : at + size] for path, at, size in entries(bundle)} == files


@pytest.mark.parametrize("path", ["key", "main.py", "spool/1", "evinode/../key", "/model.bin", "evinode/"])
def test_a_bundle_reaches_only_its_slot(path):
    with pytest.raises(wire.WireError):
        wire_host.encode_bundle({path: b""})
    with pytest.raises(wire.WireError):
        entries(b"\x01" + struct.pack("<BI", len(path), 0) + path.encode())
