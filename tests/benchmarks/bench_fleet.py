"""Two `evinet serve` processes on one Mosquitto and one PostgreSQL, with 1,000 and 10,000 nodes.

    python -m tests.benchmarks.bench_fleet [NODES...]

First every node reports once in ten seconds, 360 times the default rate, which gives the delay from
publishing a reading to the acknowledgement that its diagnosis is stored. Then every node sends its next
reading as soon as the last is acknowledged, which gives the most readings a second. The nodes share one
connection, and everything shares this machine.
"""

import random
import sys
import tempfile
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import func, select

from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient
from evinet.site.folder import Site
from evinet.store import schema
from evinet.store.database import Store
from tests.support.fleet import make_fleet
from tests.support.reports import node_evidence
from tests.support.servers import Mosquitto, Postgres
from tests.support.serving import Serve

INTERVAL_S = 10
RESEND_S = 10


class Traffic:
    def __init__(self, link, fleet):
        self.link, self.random = link, random.Random(0)
        self.fleet = self.random.sample(fleet, len(fleet))
        self.by_topic = {node.down_topic: (node, values) for node, values in fleet}
        self.awaited, self.resent = {}, 0

    def publish(self, senders):
        messages = [node.measure(time.time(), self.random.choice(pool)).report() for node, pool in senders]
        self.awaited |= {node: time.monotonic() for node, _ in senders if node not in self.awaited}
        self.link.send(messages)

    def collect(self):
        """Return each node that has just been answered, with how long that took."""
        messages, answered = self.link.receive(0.005), []
        now = time.monotonic()
        for message in messages:
            node, pool = self.by_topic[message[0]]
            if node.hear([message]) == len(node.records) and node in self.awaited:
                answered.append(((node, pool), now - self.awaited.pop(node)))
        if not messages and self.awaited and now - max(self.awaited.values()) > RESEND_S * (1 + self.resent):
            self.resent += 1
            self.link.send([node.report() for node in self.awaited])
        return answered

    def paced(self, rounds):
        start, step = time.monotonic(), INTERVAL_S / len(self.fleet)
        plan, delays = deque(enumerate(self.fleet * rounds)), []
        while plan or self.awaited:
            due = []
            while plan and start + plan[0][0] * step <= time.monotonic():
                due.append(plan.popleft()[1])
            self.publish(due)
            delays += [delay for _, delay in self.collect()]
        return delays

    def flat_out(self, readings):
        start, sent = time.monotonic(), len(self.fleet)
        self.publish(self.fleet)
        while self.awaited:
            free = [sender for sender, _ in self.collect()][: readings - sent]
            self.publish(free)
            sent += len(free)
        return sent / (time.monotonic() - start)


def cpu_s(servers):
    processes = [psutil.Process(server.process.pid) for server in servers]
    return sum(sum(each.cpu_times()[:4]) for top in processes for each in (top, *top.children()))


def measure(nodes):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Mosquitto(settings="max_queued_messages 20000"))
        database = stack.enter_context(Postgres(durable=True))
        fleet, aggregators = [], []
        for name in ("east", "west"):
            fleet += make_fleet(Site.open(folder / name), nodes // 2, interval=INTERVAL_S)
            options = "--broker", broker.address, "--database", database.url, "--quiet"
            aggregators.append(stack.enter_context(Serve(folder / name, *options)))
        for values in {values for _, pool in fleet for values in pool}:
            node_evidence(fleet[0][0].model, values)
        link = stack.enter_context(BrokerClient(Endpoint(broker.host, broker.port), ["evinet/v1/+/+/+/down"]))
        traffic = Traffic(link, fleet)
        delays = traffic.paced(3)
        before = [cpu_s(part) for part in (aggregators, [database], [broker])]
        rate = traffic.flat_out(60_000)
        spent = [cpu_s(part) for part in (aggregators, [database], [broker])]
        memory = [psutil.Process(server.process.pid).memory_info().rss / 1e6 for server in aggregators]
        with Store.at(database.url) as store, store.reading() as db:
            stored = db.scalar(select(func.count()).select_from(schema.readings))
            size = db.scalar(select(func.pg_total_relation_size("readings")))
    made = sum(len(node.records) for node, _ in fleet)
    assert stored == made, f"{made} readings were made, and {stored} stored"
    median, p99 = np.percentile(delays, [50, 99]) * 1000
    costs = (np.subtract(spent, before) / 60_000 * 1e6).round()
    print(f"{nodes:,} nodes: {made:,} readings made, {stored:,} stored, {traffic.resent} rounds of resending")
    print(f"  at {nodes / INTERVAL_S:,.0f} a second: median {median:.0f} ms, 99th percentile {p99:.0f} ms")
    print(f"  flat out: {rate:,.0f} readings a second")
    print(
        "  CPU microseconds a reading: aggregators {:.0f}, PostgreSQL {:.0f}, Mosquitto {:.0f}".format(*costs)
    )
    print(
        f"  memory {memory[0]:.0f} MB and {memory[1]:.0f} MB; {size / stored:.0f} bytes a reading", flush=True
    )


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (1000, 10_000)):
        measure(count)
