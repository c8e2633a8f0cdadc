"""The aggregator's CPU time for a reading, beside a plain baseline, both on Mosquitto.

    pip install py_dempster_shafer
    python -m tests.benchmarks.bench_aggregator

The baseline is paho, JSON, Dempster's rule over an asset's three nodes, and one SQLite commit a reading; it
verifies, alarms and acknowledges nothing. Each contestant has a process of its own, whose user and system
time are counted. An asset's nodes are out of step, so that every live reading needs a fusion of its own.
Every node starts with about a week of history, as in service: the alarms work harder while they learn it.
The 48 live waves span one whole cycle of sorting arrivals into place, so that this cost is always counted.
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
from evinet.diagnosis import diagnose
from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient
from evinet.site.folder import Site
from tests.support.fleet import NODES_AN_ASSET, make_fleet
from tests.support.reports import HOUR, gas_model
from tests.support.servers import Mosquitto

ASSETS = 1000
START = 1_800_000_000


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
        (best,) = first.combine_conjunctive(others).max_pl() if others else first.max_pl()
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

    def __init__(self, link, pipe, done, clock, fleet):
        self.link, self.pipe, self.done, self.clock, self.fleet = link, pipe, done, clock, fleet
        self.random = random.Random(0)
        self.turn = 0

    def cpu(self):
        self.pipe.send(True)
        return self.pipe.recv()

    def live_wave(self, assets):
        """A third of an hour passes, and one node of each asset reports."""
        self.turn += 1
        self.clock.value += HOUR / NODES_AN_ASSET
        nodes = self.fleet[self.turn % NODES_AN_ASSET :: NODES_AN_ASSET][:assets]
        return [
            self.live_message(node, self.random.choice(values))
            for node, values in self.random.sample(nodes, len(nodes))
        ]

    def live_message(self, node, values):
        return node.measure(self.clock.value, values).report(len(node.records))

    def deliver(self, messages):
        self.link.send(messages)
        waiting = len(messages)
        while waiting:
            waiting -= len(self.link.receive(1))

    def live(self, at_once, waves, assets=ASSETS):
        for _ in range(NODES_AN_ASSET):  # warm up, until every node has been heard
            self.deliver(self.live_wave(assets))
        before = self.cpu()
        for _ in range(waves):
            wave = self.live_wave(assets)
            for start in range(0, assets, at_once):
                self.deliver(wave[start : start + at_once])
        return (self.cpu() - before) / (waves * assets) * 1e6

    def backlog(self, together):
        """Every node was cut off for 32 hours. An asset's nodes come back `together`, or in any order."""
        messages, start = [], self.clock.value
        self.clock.value += 32 * HOUR
        for place, (node, values) in enumerate(self.fleet):
            if not together or place % NODES_AN_ASSET == 0:
                phase = start + self.random.uniform(0, HOUR)
            for hour in range(32):
                node.measure(phase + hour * HOUR, self.random.choice(values))
            messages.append(node.report(len(node.records) - 31))
        if not together:
            self.random.shuffle(messages)
        before = self.cpu()
        self.deliver(messages)
        return (self.cpu() - before) / (len(messages) * 32) * 1e6


class BaselineRace(Race):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        model, self.masses = gas_model(), {}
        for values in {values for _, pool in self.fleet for values in pool}:
            singles = (0.9 * diagnose(model, np.array([values])).probability[0]).tolist()
            self.masses[values] = dict(zip(model.classes, singles, strict=True)) | {
                "|".join(model.classes): 0.1
            }

    def live_message(self, node, values):
        reading = {
            "node": node.name,
            "asset": node.series.asset,
            "number": self.turn,
            "time": self.clock.value,
        }
        reading |= {"values": values, "masses": self.masses[values]}
        return f"baseline/{node.name}", json.dumps(reading).encode()

    def deliver(self, messages):
        goal = self.done.value + len(messages)
        self.link.send(messages)
        while self.done.value < goal:
            self.link.receive(0.0005)


def give_history(site, fleet):
    with site.open_store() as store, Aggregator(site, store, gas_model(), lambda: START) as aggregator:
        for place, (node, pool) in enumerate(fleet):
            hours = 128 + place // NODES_AN_ASSET % 64  # so that periodic work is not all due at once
            for age, values in enumerate(random.Random(place).choices(pool, k=hours)):
                node.measure(START - (hours - age) * HOUR, values)
        for first in range(1, 193, 32):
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
        with BrokerClient(Endpoint(broker.host, broker.port), ["evinet/v1/bench/+/+/down"]) as link:
            contest = (BaselineRace if target is run_baseline else Race)(link, pipe, done, clock, fleet)
            contest.cpu()
            yield contest
        pipe.send(False)
        process.join()

    def show(traffic, theirs, ours):
        print(f"{traffic:<52}{theirs:9.0f}{ours:9.1f}{theirs / ours:7.1f}x", flush=True)

    with Mosquitto(settings="max_queued_messages 20000") as broker, tempfile.TemporaryDirectory() as folder:
        site = Site.open(folder, name="bench")
        fleet = make_fleet(site, ASSETS * NODES_AN_ASSET)
        give_history(site, fleet)
        with race(run_baseline) as contest:
            loaded, alone = contest.live(ASSETS, 6), contest.live(1, 6, assets=100)
        clock.value = START
        print(f"{'Traffic':<52}{'baseline':>9}{'evinet':>9}{'ratio':>8}   (CPU microseconds a reading)")
        with race(run_aggregator, publish=True) as contest:
            show("Live, 1,000 at once, diagnoses published as JSON", loaded, contest.live(ASSETS, 48))
        with race(run_aggregator) as contest:
            show("Live, 1,000 messages at once", loaded, contest.live(ASSETS, 48))
            show("Live, 100 messages at once", loaded, contest.live(100, 48))
            show(
                "Backlog, an asset's nodes in step and together",
                loaded,
                np.mean([contest.backlog(True) for _ in range(2)]),
            )
            show(
                "Backlog, nodes out of step and in any order",
                loaded,
                np.mean([contest.backlog(False) for _ in range(2)]),
            )
            show("Live, one message at a time", alone, contest.live(1, 6, assets=100))


if __name__ == "__main__":
    main()
