# Runs on the emulated core and on the host, which must print the same. Its numbers lie around the edges of
# MicroPython's small integers (2**30), and of signed and unsigned 32-bit words.
from array import array

from evinode import wire
from evinode.clock import Clock
from evinode.spool import Spool

CHANNELS = tuple("channel%d" % number for number in range(wire.MAX_VALUES))
SERIES = wire.Series(b"\xff" * 8, 86_400_000, len(CHANNELS), wire.MAX_MASSES, "T1", CHANNELS, False)
VALUES = [0.0, -0.0, 1.5, -2.25, 16777216.0, float("inf")] * 4
MASSES = array("H", [0xFFFF, 0x8000, 0x7FFF, 0] * (wire.MAX_MASSES // 4))
TOPIC = wire.topic("site", "T1", "n1", wire.UP)


class Memory:
    """The spool's files, in a dict."""

    def __init__(self):
        self.files = {}

    def names(self, folder):
        return [name[len(folder) + 1 :] for name in self.files]

    def size(self, name):
        return len(self.read(name))

    def read(self, name, offset=0, size=-1):
        data = self.files.get(name, b"")[offset:]
        return data if size < 0 else data[:size]

    def append(self, name, data):
        self.files[name] = self.read(name) + bytes(data)

    def write(self, name, data):
        self.files[name] = bytes(data)

    def remove(self, name):
        self.files.pop(name, None)


def open_spool(storage):
    return Spool(storage, 12_288, lambda size: b"\xf1" * size)  # a negative epoch


def fill(spool, edge):
    """Write more readings than the spool holds, numbered across the edge."""
    spool.oldest = spool.next = edge - 70
    for step in range(-70, 10):
        uptime_ms, time_ms = edge + step, 1_800_000_000_000 + step
        record = (0, edge + step, uptime_ms, time_ms, 0xFFFF, 0xFFFFFF, VALUES, MASSES)
        spool.append([(SERIES, wire.encode_record(SERIES, record))])


def send(spool, signer):
    room = memoryview(bytearray(wire.MAX_UP_BYTES - wire.SERIES_AT - wire.TAG_BYTES))
    health = (0xFF, 2**32 - 1, -128, 1, 2**31, 0xFFFF, 0xFFFF, 2**30, 0, 2**31 - 1, 2**30 - 1, 2**31 + 1)
    while spool.oldest < spool.next:
        first, count, filled = spool.read(spool.oldest, wire.MAX_READINGS, room)
        held = (spool.epoch, spool.oldest, spool.next - 1, spool.dropped)
        envelope = (wire.VERSION,) + held + (first, count, spool.boot, 2**40 + 1)
        body = wire.encode_status(envelope, health) + bytes(room[:filled])
        print("report", signer.seal(wire.UP, TOPIC, body).hex())
        spool.acknowledge(first + count - 1)


def hear(signer):
    body = bytes((wire.DOWN_VERSION, wire.ACK_KIND)) + b"\xf1" * 32
    payload = signer.seal(wire.DOWN, TOPIC, body)
    print("ack", *wire.decode_ack(signer.open(wire.DOWN, TOPIC, payload)))
    for place in range(len(payload)):
        damaged = bytearray(payload)
        damaged[place] ^= 0x80
        try:
            signer.open(wire.DOWN, TOPIC, bytes(damaged))
            print("accepted damage at", place)
        except wire.WireError:
            pass


def keep_time():
    ticks = [0]
    clock = Clock(lambda: ticks[0] % 2**30)
    clock.set(1_800_000_000_000, 0)
    for _ in range(10):
        ticks[0] += 2**29 + 1
        print("time", clock.uptime_ms(), clock.time_ms(clock.uptime_ms()))


signer = wire.Signer(bytes(range(224, 256)))
for edge in (2**30, 2**31, 2**32 - 11):
    storage = Memory()
    fill(open_spool(storage), edge)
    for name in sorted(storage.files):
        print("file", name, storage.files[name].hex())
    send(open_spool(storage), signer)  # as after a restart
hear(signer)
keep_time()
