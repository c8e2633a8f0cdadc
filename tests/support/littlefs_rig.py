"""Under MicroPython: the compiled firmware on real littlefs, over a RAM flash whose power can be cut.

micropython littlefs_rig.py BOARD_FOLDER cuts COUNT SEED
micropython littlefs_rig.py BOARD_FOLDER wear READINGS INTERVAL_MS
micropython littlefs_rig.py BOARD_FOLDER full READINGS 0
"""

import json
import os
import random
import sys
from binascii import crc32

import vfs

from evinode import loader, wire, wire_host, wire_update
from evinode.storage import Folder
from tests.support.node_rig import DOWN, KEY, Host

BLOCK = 4096


class PowerCut(BaseException):
    pass


class Flash:
    """NOR flash. Operation number `budget` is cut short at a random byte, and all later ones fail."""

    def __init__(self, data, budget=-1):
        self.data, self.budget, self.dead = data, budget, False
        self.doing, self.cut_in = "boot", None
        self.erases = [0] * (len(data) // BLOCK)

    def _put(self, start, content):
        if self.dead:
            return -5
        self.budget -= 1
        size = random.randint(0, len(content)) if self.budget == 0 else len(content)
        self.data[start : start + size] = content[:size]
        if self.budget == 0:
            self.dead, self.cut_in = True, self.doing
            raise PowerCut
        return 0

    def readblocks(self, block, buffer, offset=0):
        if self.dead:
            return -5
        start = block * BLOCK + offset
        buffer[:] = self.data[start : start + len(buffer)]
        return 0

    def writeblocks(self, block, buffer, offset=0):
        if self.dead:  # a file left open by the cut is closed when it is collected
            return -5
        start = block * BLOCK + offset
        assert self.data[start : start + len(buffer)] == b"\xff" * len(buffer), "not erased"
        return self._put(start, bytes(buffer))

    def ioctl(self, operation, block):
        if operation == 6:
            self.erases[block] += 1
            return self._put(block * BLOCK, b"\xff" * BLOCK)
        return {4: len(self.erases), 5: BLOCK}.get(operation, 0)


class Board:
    def __init__(self, source, blocks):
        self.files = {name: Folder(source).read(name) for name in Folder(source).names(".")}
        self.data = bytearray(b"\xff" * BLOCK * blocks)
        self.ticks = 0
        vfs.VfsLfs2.mkfs(Flash(self.data))
        self.power_on()
        for name, content in self.files.items():
            Folder().write(name, content)

    def power_on(self, budget=-1):
        if hasattr(self, "flash"):
            vfs.umount("/flash")
        self.flash = Flash(self.data, budget)
        vfs.mount(vfs.VfsLfs2(self.flash), "/flash")
        os.chdir("/flash")

    def boot(self):
        """As main.py does: choose a slot, and import the firmware afresh from it."""
        self.slot = loader.choose_slot()
        for name in list(sys.modules):
            if name.startswith("evinode"):
                del sys.modules[name]
        sys.path[:] = [self.slot, ".frozen"]
        from evinode.kernel import Kernel
        from evinode.life import Life
        from evinode.node import Node
        from evinode.settings import Settings
        from evinode.storage import Folder

        storage = Folder()
        settings = Settings(json.loads(storage.read(self.slot + "/settings.json")))
        assert not Life(storage, settings.written, 1).safe_mode
        kernel = Kernel(open(self.slot + "/model.bin", "rb"))  # noqa: SIM115
        self.node = Node(settings, KEY, storage, kernel, lambda: self.ticks, slot=self.slot)
        return self.node

    def sample(self, value):
        self.node.sample([value] * len(self.node.channels))

    def drain(self, host, limit=10000):
        for _ in range(limit):
            payload = self.node.outgoing()
            if not payload or self.flash.dead:
                return
            self.node.receive(DOWN, host.answer(payload))


def release(board, number):
    """A whole set of files, each of which that can be marked with the release's number."""
    files = {name: content for name, content in board.files.items() if name.startswith("evinode/")}
    files["evinode/release.txt"] = b"%d" % number
    files["model.bin"] = board.files["model.bin"]
    files["settings.json"] = json.dumps(
        dict(json.loads(board.files["settings.json"]), written=number)
    ).encode()
    return files


def power_cuts(board, count):
    host, stored, epochs = Host(), {}, set()
    cut_in = {"boot": 0, "spool": 0, "download": 0, "install": 0}
    outcomes = {"kept": 0, "rolled back": 0}
    counter, bundle, value, kept = 0, None, 0, 0
    while sum(cut_in.values()) < count:
        board.power_on(random.randint(1, random.choice((12, 100, 300, 300, 3000))))
        try:
            node = board.boot()
            number = node.settings.written
            assert number in (kept, counter), "an old or unknown release runs"
            for name, content in (release(board, number) if number else {}).items():
                found = Folder().read(board.slot + "/" + name)
                assert crc32(found) == crc32(content), "a slot mixes releases"
            node.connected()
            while not node.restart and not board.flash.dead:
                board.flash.doing = "spool"
                for _ in range(random.randint(1, 4)):
                    value += 1
                    board.sample(value)
                    if not board.flash.dead:
                        assert stored.setdefault(node.spool.next - 1, value) == value, "number reused"
                        epochs.add(node.spool.epoch)
                board.flash.doing = "install" if node.updater and node.updater.complete() else "spool"
                board.drain(host, random.choice((0, 1, 50)))
                state = node.slots.state
                if board.flash.dead or not host.report or node.restart:
                    continue
                if state != wire.RECEIVING and state != wire.ON_TRIAL and node.slots.counter == counter:
                    if counter:
                        outcomes[wire_host.UPDATE_STATES[state]] += 1
                    kept = counter if state == wire.KEPT else kept
                    counter += 1
                    bundle = wire_host.encode_bundle(release(board, counter))
                for _ in range(random.randint(0, 10) if bundle else 0):
                    payload = host.next_of_update(counter, bundle)
                    if payload and not board.flash.dead:
                        board.flash.doing = "download"
                        node.receive(DOWN, payload)
                        board.flash.doing = "install" if node.updater and node.updater.complete() else "spool"
                        board.drain(host, 1)
        except (PowerCut, OSError):  # closing a file after the cut fails too
            assert board.flash.dead
        if board.flash.dead:
            cut_in[board.flash.cut_in] += 1
    board.power_on()
    node = board.boot()
    board.drain(host)
    arrived = {reading.number: reading.values[0] for reading in host.decoded()}
    return {
        "cut_in": cut_in,
        "updates": outcomes,
        "stored": len(stored),
        "lost": len([number for number in stored if arrived.get(number) != stored[number]]),
        "doubled": len(arrived) - len(set(arrived.values())),
        "dropped": node.spool.dropped,
        "epochs": len(epochs | {node.spool.epoch}),
    }


def wear(board, readings, interval_ms):
    board.power_on()
    board.boot()
    host = Host()
    for value in range(readings):
        board.sample(value)
        board.drain(host)
        host.readings.clear()
        board.ticks += interval_ms
    erases = board.flash.erases
    return {"erases": sum(erases), "most": max(erases), "blocks": len(erases)}


def full_flash(board, readings):
    """Overfill a small flash, restart, try an update, and empty the spool."""
    board.boot()
    for value in range(readings):
        board.sample(value)
    board.power_on()
    node, host = board.boot(), Host()
    board.sample(readings)
    bundle = wire_host.encode_bundle(release(board, 1))
    node.receive(DOWN, host.offer(1, bundle))
    for offset in range(0, len(bundle), wire_update.CHUNK_BYTES):
        node.receive(DOWN, host.chunk(1, bundle, offset))
    board.drain(host)
    numbers = [reading.number for reading in host.decoded()]
    state = wire_host.UPDATE_STATES[host.report.health.update_state]
    return {"first": numbers[0], "arrived": len(numbers), "dropped": node.spool.dropped, "update": state}


folder, job, amount, option = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
random.seed(option)
if job == "cuts":
    print(json.dumps(power_cuts(Board(folder, 256), amount)))
elif job == "wear":
    print(json.dumps(wear(Board(folder, 512), amount, option)))
else:
    print(json.dumps(full_flash(Board(folder, 56), amount)))
