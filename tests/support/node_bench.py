"""A node's core on a hand-driven clock, with a kernel that only copies, and a host to talk to."""

import json
import random
from array import array
from contextlib import chdir
from hashlib import sha256

from evinode import loader
from evinode.node import Node
from evinode.settings import Settings
from evinode.storage import Folder
from tests.support.node_rig import DOWN, KEY, Host, settings

NAN = float("nan")


class NamesKernel:
    """Its model file is the features' names. It has the shape of the real kernel and computes nothing."""

    def __init__(self, tables):
        self.model_id = sha256(tables).digest()[:8]
        self.features = tuple(tables.decode().split())
        self.values = array("f", [NAN] * len(self.features))
        self.masses = array("H", range(14))
        self.novelty = 7

    def step(self):
        pass


class Bench:
    def __init__(self, folder, **changes):
        self.folder = folder
        self.storage = Folder(folder)
        self.storage.write("settings.json", json.dumps(settings(**changes)).encode())
        self.storage.write("model.bin", b"h2 ch4 c2h6 c2h4 c2h2")
        self.storage.write("slots.json", loader.FRESH_SLOTS.encode())
        self.host = Host()
        self.ticks = 0
        self.random = random.Random(1)
        self.boot()

    def boot(self, safe=False):
        with chdir(self.folder):
            self.slot = loader.choose_slot()
        read = self.storage.read
        self.node = Node(
            Settings(json.loads(read(self.slot + "/settings.json"))),
            KEY,
            self.storage,
            None if safe else NamesKernel(read(self.slot + "/model.bin")),
            lambda: self.ticks % 2**30,
            self.random.randbytes,
            self.slot,
        )
        return self.node

    def wait(self, ms):
        self.ticks += ms
        self.host.time_ms += ms

    def sample(self, count=1, values=(1, 2, 3, 4, 5), **marks):
        for _ in range(count):
            self.node.sample(values, **marks)

    def drain(self):
        """Carry messages both ways until the node has no more; return how many went up."""
        count = 0
        while payload := self.node.outgoing():
            self.node.receive(DOWN, self.host.answer(payload))
            count += 1
        return count

    def send_update(self, counter, bundle, trial_s=900):
        self.node.connected()
        self.drain()
        while payload := self.host.next_of_update(counter, bundle, trial_s):
            self.node.receive(DOWN, payload)
            self.drain()

    @property
    def numbers(self):
        return [reading.number for reading in self.host.decoded()]
