"""SIGKILL, at moments that nothing has agreed to. Run with -s to see what each test did."""

import random
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from evinet.fleet.alarms import get_alarm, list_alarms
from evinet.fleet.nodes import list_notices
from evinet.fleet.queries import Queries
from evinet.fleet.stored import stored_readings
from evinet.model import compiled_kernel
from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient, BrokerError
from evinet.site.folder import Site
from evinet.store.database import Store
from evinet.store.outbox import Outbox
from evinode.node import Node
from evinode.settings import Settings
from evinode.storage import Folder
from tests.support.fleet import noisy
from tests.support.reports import ARCING, HEALTHY, HOT, HOUR, Reporter, gas_model
from tests.support.servers import Mosquitto, Postgres, wait_until
from tests.support.serving import Rig, Serve, WebhookReceiver


class Uplink:
    """The nodes' connection, which is made again whenever the broker has gone."""

    def __init__(self, broker, on_connect=lambda: None):
        self.endpoint, self.on_connect, self.link = Endpoint(broker.host, broker.port), on_connect, None

    def exchange(self, messages, wait):
        try:
            if not self.link:
                self.link = BrokerClient(self.endpoint, ["evinet/v1/+/+/+/down"])
                self.on_connect()
            self.link.send(messages)
            answers, deadline = self.link.receive(wait), time.monotonic() + wait
            while len(answers) < len(messages) and (left := deadline - time.monotonic()) > 0:
                answers += self.link.receive(left)
            return answers
        except BrokerError:
            self.close()
            return []

    def close(self):
        if self.link:
            self.link.close()
        self.link = None


def fast_ticks():
    """A node's clock at eight times the true pace: less waiting for its retries, and more duplicates."""
    return int(time.monotonic() * 8000)


@pytest.mark.parametrize("broker_kind", ["embedded", "mosquitto"])
def test_4000_readings_of_real_nodes_are_each_stored_once(site, tmp_path, broker_kind):
    """The embedded broker lives in the aggregator's process, so there each kill takes both."""
    kernel, nodes, chance = compiled_kernel(gas_model().node_tables()), [], random.Random(1)
    for name, login in site.provision_all({f"n{number}": f"T{number // 2}" for number in range(8)}).items():
        names = {"site": site.name, "node": name, "asset": site.node(name).asset}
        (tmp_path / name).mkdir()
        settings = Settings({"version": 1, **names, "write_gap_s": 0, "interval_s": 0.2})
        nodes.append(Node(settings, login.key, Folder(tmp_path / name), kernel, fast_ticks))

    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto()) if broker_kind == "mosquitto" else None
        aggregator = stack.enter_context(
            Serve(site.path, "--quiet", *(["--broker", broker.address] if broker else []))
        )
        broker = broker or aggregator
        uplink = Uplink(broker, lambda: [node.connected() for node in nodes])
        stack.callback(uplink.close)

        def pump(wait=0.05):
            outgoing = [(node.up_topic, payload) for node in nodes if (payload := node.outgoing())]
            for message in uplink.exchange(outgoing, wait):
                for node in nodes:
                    node.receive(*message)
            return all(node.spool.oldest == node.spool.next for node in nodes)

        victims = dict(zip((95, 195, 295, 395), (aggregator, broker) * 2, strict=True))
        for number in range(1, 501):
            for node in nodes:
                node.sample((number, *HEALTHY[1:]))
            pump(0)
            if victim := victims.get(number):
                time.sleep(chance.uniform(0, 0.005))
                victim.kill()
            elif victim := victims.get(number - 10):  # readings went on while it was down
                victim.start()
            elif number % 10 == 0 and number % 100:
                wait_until(pump, "the spools to drain")
        wait_until(pump, "the spools to drain")
        aggregator.kill()

    with site.open_store() as store:
        queries = Queries(store)
        stored = Counter(
            (row["node"], row["number"], row["readings"]["h2"]) for row in stored_readings(queries)
        )
        assert list_notices(queries) == []
    assert stored == {(f"n{node}", number, number): 1 for node in range(8) for number in range(1, 501)}
    print(f"\n{broker_kind}: {len(victims)} kills, {stored.total()} readings stored, {len(stored)} distinct")


def tell_stories(site, assets, hours, end):
    """One node for each asset, whose alarms therefore do not depend on how messages fall into batches."""
    nodes = [Reporter(site, f"n{number}", f"T{number}") for number in range(assets)]
    for number, node in enumerate(nodes):
        onset = 30 + number * (hours - 60) // assets
        for hour in range(hours):
            state = (ARCING, HOT)[number % 2] if onset <= hour < onset + 15 else HEALTHY
            node.measure(end - (hours - hour) * HOUR, noisy(state)[hour % 40])
    return nodes


def alarm_stories(queries):
    """Each asset alarm with its events. Whether a node is called silent depends on the wall clock."""
    found = (get_alarm(queries, alarm["id"]) for alarm in list_alarms(queries, limit=None))
    return sorted(
        (alarm["asset"], [(event["change"], event["time"], event["reason"]) for event in alarm["events"]])
        for alarm in found
        if alarm["kind"] != "silent"
    )


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("kills", [6, pytest.param(51, marks=pytest.mark.soak)])
def test_no_reading_or_alarm_is_lost_or_doubled(site, tmp_path, kills):
    assets, hours, end, chance = 30, 100 + 8 * kills, int(time.time()), random.Random(kills)
    calm = Rig(Site.open(tmp_path / "calm", name=site.name), Store.in_memory())
    calm.now = end
    for node in tell_stories(calm.site, assets, hours, end):
        node.drain(calm.aggregator)

    nodes = tell_stories(site, assets, hours, end)
    with ExitStack() as stack:
        broker, database, hook = (
            stack.enter_context(kind()) for kind in (Mosquitto, Postgres, WebhookReceiver)
        )
        options = "--broker", broker.address, "--database", database.url, "--webhook", hook.url, "--quiet"
        aggregator = stack.enter_context(Serve(site.path, *options))
        uplink = Uplink(broker)
        stack.callback(uplink.close)

        def pump(goal):
            """Send two more readings of each node, and wait a little for the answers."""
            answers = uplink.exchange([node.report(count=2) for node in nodes if node.oldest <= hours], 0.3)
            for node in nodes:
                node.hear(answers)
            return min(node.oldest for node in nodes) > goal

        for kill in range(1, kills + 1):
            wait_until(lambda: pump(kill * hours // (kills + 1)), "readings to flow")  # noqa: B023
            uplink.exchange([node.report(count=2) for node in nodes], 0)
            time.sleep(chance.uniform(0, 0.02))
            (aggregator, broker, database)[kill % 3].restart()
        wait_until(lambda: pump(hours), "the spools to drain")

        store = stack.enter_context(site.open_store())
        wait_until(lambda: not Outbox(store, site.name, "webhook").count(), "the webhook")
        queries = Queries(store)
        assert list(stored_readings(queries)) == calm.readings()
        assert list_notices(queries) == []
        stories = alarm_stories(queries)
        assert stories == alarm_stories(calm.queries)
        assert len(stories) >= assets
        posted = {event["id"] for event in hook.events if event["alarm"]["kind"] != "silent"}
        assert len(posted) == sum(change != "amended" for _, events in stories for change, _, _ in events)
    posts = Counter(event["id"] for event in hook.events)
    print(f"\n{kills} kills: {assets * hours} readings, {len(stories)} alarms, {len(posts)} events")
    print(f"posted to the webhook, {posts.total() - len(posts)} of them a second time")
