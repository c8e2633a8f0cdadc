"""A damaged spool opens, gives only readings that were written, counts the rest, and goes on working.

An input is the spool's files, joined by a marker: the state, then three segments.
"""

from evinode import wire, wire_host
from evinode.spool import Spool
from evisim.boards.board import Flash
from tests.fuzz.harness import Target

NAMES = ("spool/state", "spool/1", "spool/4", "spool/7")
MARKER = b"<<next file>>"


def series(number):
    """The first segment has version 1 records, and the others version 2."""
    segment = min((number - 1) // 3, 2)
    return wire.Series(bytes([segment]) * 8, 1000, 2, 2, "T1", ("a", "b") if segment else (), False)


def record(number):
    return wire.encode_record(series(number), wire_host.Record(number, 1, 5, 0, 3, 1, (number, 2), b"mass"))


def reopen(flash):
    return Spool(flash, 1 << 20, bytes)


def seeds():
    flash = Flash()
    spool = reopen(flash)
    for number in range(1, 10):
        spool.append([(series(number), record(number))])
    return [MARKER.join(map(flash.read, NAMES))]


def check(data):
    flash = Flash()
    for name, content in zip(NAMES, data.split(MARKER), strict=False):
        flash.write(name, content[:5000])
    spool = reopen(flash)
    first, added = spool.oldest, spool.next
    spool.append([(series(added), record(added))])
    spool, delivered = reopen(flash), []
    assert spool.next == added + 1
    while spool.oldest < spool.next:
        buffer = memoryview(bytearray(1000))
        start, count, filled = spool.read(0, 32, buffer)
        numbers = range(start, start + count)
        assert buffer[:filled] == wire.encode_series(series(start)) + b"".join(map(record, numbers))
        delivered += numbers
        spool.acknowledge(numbers[-1])
    assert delivered[-1] == added
    assert len(delivered) + spool.dropped == added + 1 - first


def regressions():
    state, first, second, third = seeds()[0].split(MARKER)
    heading, size = 30, 42
    cases = [
        [state, first, second[:heading]],  # cut off after its heading
        [state, second[:heading] + third[heading:]],  # good records under another model's heading
        [state, first + second[heading:]],
        [state, first, second + bytes(3 * size) + third[-size:]],  # 9 of segment 7 in the place of 10 of 4
    ]
    return [MARKER.join(files) for files in cases]


TARGET = Target(check, seeds, regressions=regressions())


def test_no_damage_invents_a_reading_or_hides_a_loss():
    TARGET.run(5000)


if __name__ == "__main__":
    TARGET.main()
