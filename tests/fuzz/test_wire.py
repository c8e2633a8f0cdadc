"""The wire format, behind its signature. The first byte of an input picks the decoder."""

import struct

from evinode import wire, wire_host, wire_update
from tests.fuzz.harness import Target
from tests.support.node_rig import KEY, UP, VERSION_1_REPORT, encode_report

SIGNER = wire.Signer(KEY)


def report(body):
    decoded = wire_host.decode_report(SIGNER.open(wire.UP, UP, SIGNER.seal(wire.UP, UP, body)))
    if decoded.envelope.version == wire.VERSION:
        assert encode_report(decoded) == body
    first, count = decoded.envelope.first, decoded.envelope.count
    readings = wire_host.decode_records(decoded.series, decoded.records)
    assert [reading.number for reading in readings] == list(range(first, first + count))
    assert all(len(reading.values) == len(decoded.series.channels or reading.values) for reading in readings)


def down(body):
    """Takes the fields in the clear, and hides them."""
    if ack := wire.decode_ack(body):
        assert body.startswith(wire_host.encode_ack(wire_host.Ack(*ack)))
    else:
        body = wire_host.encode_update(SIGNER, body[1], body[2 : wire.MAX_DOWN_BYTES])
        assert isinstance(wire_update.decode_update(SIGNER, body), wire_update.Offer | wire_update.Chunk)


def bundle(data):
    for path, at, size in wire_update.decode_bundle(lambda at, size: data[at : at + size], len(data)):
        assert at + size <= len(data)
        assert path in wire_update.BUNDLE_FILES or (
            path.startswith("evinode/") and ".." not in path.split("/")
        )


def topic(data):
    text = data.decode(errors="replace")
    assert wire.topic(*wire_host.parse_topic(text)) == text
    assert not set(text) & set("+#\0")


def check(data):
    (report, down, bundle, topic)[data[0] % 4 if data else 0](data[1:])


def seeds():
    series = wire.Series(b"modelid!", 1000, 5, 14, "T1", ("h2", "ch4", "co", "o2", "é"), False)
    records = [
        wire.encode_record(series, wire_host.Record(n, 1, 5, 0, 3, 2, [1.5] * 5, bytes(28)))
        for n in (4, 5, 6)
    ]
    reports = [
        wire_host.Report(
            wire_host.Envelope(2, 7, 2, 9, 1, 4, n, 1, 99),
            wire_host.Health(*range(12)),
            series,
            b"".join(records[:n]),
        )
        for n in (0, 1, 3)
    ]
    return [
        *(b"\0" + encode_report(each) for each in reports),
        b"\0" + VERSION_1_REPORT,
        b"\1" + wire_host.encode_ack(wire_host.Ack(7, 6, 1, 99, 5)),
        b"\1\1\2" + struct.pack("<III32s", 1, 2, 3, bytes(32)),
        b"\1\1\3" + struct.pack("<II", 1, 0) + b"data",
        b"\2" + wire_host.encode_bundle({"model.bin": b"tables", "evinode/sensors/__init__.mpy": b"M"}),
        b"\3" + UP.encode(),
    ]


TARGET = Target(check, seeds, allowed=(wire.WireError,), words=(b"/", b"..", b"/../", b"+", b"#"))


def test_the_decoders_raise_only_wire_errors():
    tried, accepted = TARGET.run(20_000)
    assert 0 < accepted < tried


if __name__ == "__main__":
    TARGET.main()
