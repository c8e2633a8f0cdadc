"""The aggregator's CPU time for a reading, beside a plain baseline, both on Mosquitto.

    pip install py_dempster_shafer
    python -m tests.benchmarks.bench_aggregator

The baseline is paho, JSON, Dempster's rule over an asset's three nodes, and one SQLite commit a reading; it
verifies, alarms, acknowledges and publishes nothing. Each contestant has a process of its own, whose user and
system time are counted. An asset's nodes are out of step, so that every live reading needs a fusion of its
own. Every node starts with a day or two of history, as the alarms work harder on a node's first readings.
"""

import json
import multiprocessing
import random
import sqlite3
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.service import Service
from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient
from evinet.site.folder import Site
from tests.support.fleet import NODES_AN_ASSET, make_fleet
from tests.support.reports import HOUR, gas_model
from tests.support.servers import Mosquitto

ASSETS = 1000
START = 1_800_000_000
SINGLY_A_SECOND = 30


def answer_cpu_requests(pipe):
    while pipe.recv():
        pipe.send(time.process_time())


def run_aggregator(pipe, done, clock, folder, address, publish):
    site = Site.open(folder)
    aggregator = Aggregator(site, site.open_store(), gas_model(), clock=lambda: clock.value)
    with Service(aggregator, broker=address, publish=publish):
        answer_cpu_requests(pipe)


def run_baseline(pipe, done, clock, folder, address, _):
    import paho.mqtt.client as mqtt
    from pyds import MassFunction

    db = sqlite3.connect(Path(folder) / "baseline.db", check_same_thread=False)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE readings (node, number, payload, diagnosis, PRIMARY KEY (node, number))"
    )
    latest, subscribed = {}, multiprocessing.Event()

    def on_message(_client, _data, message):
        reading = json.loads(message.payload)
        nodes = latest.setdefault(reading["asset"], {})
        nodes[reading["node"]] = MassFunction(
            {frozenset(key.split("|")): m for key, m in reading["masses"].items()}
        )
        first, *others = nodes.values()
        best = min((first.combine_conjunctive(others) if others else first).max_pl())
        row = reading["node"], reading["number"], message.payload, best
        db.execute("INSERT INTO readings VALUES (?, ?, ?, ?)", row)
        db.commit()
        done.value += 1

    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_message, client.on_subscribe = on_message, lambda *_: subscribed.set()
    broker = Endpoint.parse(address)
    client.connect(broker.host, broker.port)
    client.subscribe("baseline/#")
    client.loop_start()
    subscribed.wait()
    answer_cpu_requests(pipe)


class Race:
    """A contestant's process, and the traffic that it is sent."""

    def __init__(self, client, pipe, done, clock, fleet):
        self.client, self.pipe, self.done, self.clock, self.fleet = client, pipe, done, clock, fleet
        self.random = random.Random(0)
        self.turn = 0

    def cpu(self):
        self.pipe.send(True)
        return self.pipe.recv()

    def wave(self):
        """A third of an hour passes, and one node of each asset reports."""
        self.turn += 1
        self.clock.value += HOUR / NODES_AN_ASSET
        nodes = self.fleet[self.turn % NODES_AN_ASSET :: NODES_AN_ASSET]
        return [
            self.message(node, self.random.choice(values))
            for node, values in self.random.sample(nodes, len(nodes))
        ]

    def message(self, node, values):
        return node.measure(self.clock.value, values).report(len(node.records))

    def deliver(self, messages, gap_s=0.0):
        """Send the messages `gap_s` apart. Return how long each took to be acknowledged, and so stored."""
        sent, delays = {}, []

        def listen(seconds):
            for topic, _ in self.client.receive(seconds):
                delays.append(time.monotonic() - sent[topic.removesuffix("down")])

        for topic, payload in messages:
            sent[topic.removesuffix("up")] = now = time.monotonic()
            self.client.send([(topic, payload)])
            while (left := now + gap_s - time.monotonic()) > 0:
                listen(left)
        while len(delays) < len(messages):
            listen(1)
        return delays

    def run(self, waves, gap_s=0.0):
        """The CPU microseconds for a reading, and the delays."""
        delays, messages = [], [self.wave() for _ in range(waves)] if gap_s else None
        before = self.cpu()
        for wave in range(waves):
            delays += self.deliver(messages[wave] if messages else self.wave(), gap_s)
        time.sleep(0.3)  # for what is published after the acknowledgements
        return (self.cpu() - before) / (waves * ASSETS) * 1e6, delays


class BaselineRace(Race):
    """Its mass functions are small: one focal set for each class, and the frame."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        classes = gas_model().classes
        shares = 0.9 * np.random.default_rng(0).dirichlet(np.ones(len(classes)))
        self.masses = dict(zip(classes, shares.tolist(), strict=True)) | {"|".join(classes): 0.1}

    def message(self, node, values):
        reading = {
            "node": node.name,
            "asset": node.series.asset,
            "number": self.turn,
            "time": self.clock.value,
        }
        return f"baseline/{node.name}", json.dumps(
            reading | {"values": values, "masses": self.masses}
        ).encode()

    def deliver(self, messages, gap_s=0.0):
        goal = self.done.value + len(messages)
        for message in messages:
            self.client.send([message])
            self.client.receive(gap_s)
        while self.done.value < goal:
            self.client.receive(0.005)
        return []


def give_history(site, fleet):
    with site.open_store() as store, Aggregator(site, store, gas_model(), lambda: START) as aggregator:
        for place, (node, pool) in enumerate(fleet):
            hours = 24 + place // NODES_AN_ASSET % 24  # so that periodic work is not all due at once
            for age, values in enumerate(random.Random(place).choices(pool, k=hours)):
                node.measure(START - (hours - age) * HOUR, values)
        for first in (1, 33):
            for start in range(0, len(fleet), 150):
                nodes = [node for node, _ in fleet[start : start + 150] if first <= len(node.records)]
                aggregator.handle([node.report(first) for node in nodes])


def main():
    spawn = multiprocessing.get_context("spawn")
    done, clock = spawn.RawValue("q"), spawn.RawValue("d", START)

    @contextmanager
    def race(target, publish=False):
        pipe, far_end = spawn.Pipe()
        process = spawn.Process(
            target=target, args=(far_end, done, clock, folder, broker.address, publish), daemon=True
        )
        process.start()
        pipe.send(True)
        pipe.recv()
        with BrokerClient(Endpoint(broker.host, broker.port), ["evinet/v1/bench/+/+/down"]) as client:
            contest = (BaselineRace if target is run_baseline else Race)(client, pipe, done, clock, fleet)
            contest.run(NODES_AN_ASSET)  # until every node has been heard
            yield contest
        pipe.send(False)
        process.join()

    def show(traffic, theirs, ours, delays):
        slowest = np.quantile(delays, 0.99)
        print(f"{traffic:<44}{theirs:9.0f}{ours:9.0f}{ours / theirs:8.2f}{slowest:10.2f} s", flush=True)

    with Mosquitto(settings="max_queued_messages 20000") as broker, tempfile.TemporaryDirectory() as folder:
        site = Site.open(folder, name="bench")
        fleet = make_fleet(site, ASSETS * NODES_AN_ASSET)
        give_history(site, fleet)
        with race(run_baseline) as contest:
            (singly, _), (bursts, _) = contest.run(1, 1 / SINGLY_A_SECOND), contest.run(6)
        clock.value = START
        print(f"{'CPU microseconds a reading':<44}{'baseline':>9}{'evinet':>9}{'share':>8}{'99% stored':>12}")
        for publish, option in ((True, ""), (False, ", --no-publish")):
            with race(run_aggregator, publish) as contest:
                show(
                    f"{SINGLY_A_SECOND} a second, singly{option}",
                    singly,
                    *contest.run(1, 1 / SINGLY_A_SECOND),
                )
                show(f"Bursts of {ASSETS:,}{option}", bursts, *contest.run(24))


if __name__ == "__main__":
    main()
