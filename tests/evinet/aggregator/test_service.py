"""The aggregator on a real broker, and its ways out."""

import json
import shutil
import signal
import threading
import time
from contextlib import contextmanager

import pytest

from evinet.aggregator import service as runner
from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.publishing import messages_for
from evinet.aggregator.service import Service
from evinet.errors import EvinetError
from evinet.fleet.alarms import list_alarms
from evinet.fleet.queries import Queries
from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient
from evinet.notify import sending
from evinet.notify.webhook import Webhook
from evinet.site.folder import Site
from evinet.store.outbox import Outbox
from tests.support.fleet import noisy
from tests.support.reports import ARCING, HEALTHY, HOUR, Reporter, gas_model
from tests.support.servers import Mosquitto, free_port, wait_until
from tests.support.serving import Serve, WebhookReceiver


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(sending, "FIRST_PAUSE_S", 0.02)


@contextmanager
def serving(site, webhook=None, **options):
    with site.open_store() as store:
        service = Service(Aggregator(site, store, gas_model()), "127.0.0.1:0", gather_s=0, **options)
        if webhook:
            service.couriers.append(Webhook(Outbox(store, site.name, "webhook"), webhook))
        with service:
            yield service


def deliver(service, node):
    with BrokerClient(service.address, [node.down_topic]) as link:
        wait_until(lambda: link.send([node.report()]) or node.hear(link.receive(0.3)), "an acknowledgement")


def raise_alarm(rig, channel):
    rig.aggregator.destinations = [channel]
    node = rig.node()
    rig.run(30, {node: None})
    for factor in (1, 3, 9):
        rig.run(10, {node: tuple(factor * value for value in ARCING)})
    return [event.id for batch in rig.batches for event in batch.events if event.change != "amended"]


def test_the_published_diagnosis_is_part_of_the_full_record(rig):
    nan = float("nan")
    states = {rig.node("a"): ARCING, rig.node("b"): None, rig.node("c"): ARCING}
    states |= {rig.node("d", "T2"): (50.0, nan, nan, nan, nan), rig.node("e", "T3"): (nan,) * 5}
    rig.run(1, states)
    (batch,) = rig.diagnosed()
    messages = [message for message in messages_for("north", batch) if message[0].endswith("/diagnosis")]
    assert [topic for topic, _ in messages] == [
        f"evinet/v1/north/T{number}/diagnosis" for number in (1, 2, 3)
    ]
    for (_, text), record in zip(messages, batch.records(), strict=True):
        brief = json.loads(text, parse_constant=pytest.fail)
        assert (brief.pop("site"), brief.pop("time")) == ("north", "2027-01-15T09:00:00+00:00")
        assert (brief.pop("asset_name"), brief.pop("made_up")) == (brief.pop("asset"), False)
        del brief["severity"]
        for key, value in brief.items():
            assert value == pytest.approx(record[key], abs=1e-4)


def test_diagnoses_and_alarms_go_out_over_mqtt_and_to_a_webhook(site):
    node = Reporter(site, "n1", "T1")
    for age in range(12, -1, -1):
        node.measure(time.time() - age * HOUR, tuple(value + age for value in ARCING))
    heard = {"diagnosis": [], "alarm": []}
    with WebhookReceiver() as hook, serving(site, webhook=hook.url) as service:
        with BrokerClient(service.address, ["evinet/v1/+/+/diagnosis", "evinet/v1/+/+/alarm"]) as link:
            deliver(service, node)

            def has_all():
                for topic, payload in link.receive(0.05):
                    heard[topic.rpartition("/")[2]].append(json.loads(payload))
                calls = [event for event in heard["alarm"] if event["change"] != "amended"]
                return (
                    len(heard["alarm"]) == service.status()["counters"]["alarm_events"]
                    and calls == hook.events
                )

            wait_until(has_all)
        assert [found["diagnosis"] for found in heard["diagnosis"]] == ["D2"]
        assert hook.events[0]["change"] == "raised"
        wait_until(lambda: not Outbox(service.aggregator.store, "north", "mqtt").count())
        assert service.status()["healthy"]


def test_events_wait_through_a_restart_for_a_webhook_that_was_down(rig):
    expected = raise_alarm(rig, "webhook")
    rig.aggregator.close()
    with serving(rig.site, webhook=f"http://127.0.0.1:{free_port()}/hush") as service:
        problem = wait_until(lambda: service.status()["problems"].get("webhook"))
        assert "out of reach" in problem
        assert "hush" not in problem
    answers = iter([500, 302, 404, 429])
    with (
        WebhookReceiver(lambda event: next(answers, 200)) as hook,
        serving(rig.site, webhook=hook.url.replace("//", "//kim:p%40ss@")),
    ):
        wait_until(lambda: not Outbox(rig.store, "north", "webhook").count())
    assert [event["id"] for event in hook.events] == expected != []
    assert {path for path, _ in hook.requests} == {"/hook?token=hush"}
    assert hook.requests[0][1]["Idempotency-Key"] == expected[0]
    assert hook.requests[0][1]["Authorization"] == "Basic a2ltOnBAc3M="


def test_an_event_that_the_webhook_rejects_is_kept_and_holds_up_no_other(rig):
    expected = raise_alarm(rig, "webhook")
    box = Outbox(rig.store, "north", "webhook")
    with WebhookReceiver(lambda event: 400 if event["id"] == expected[0] else 200) as hook:
        courier = Webhook(box, hook.url)
        courier.start()
        courier.wake()
        wait_until(lambda: courier.problem)
        courier.stop()
    assert [event["id"] for event in hook.events] == expected[1:] != []
    assert box.count() == 1


@pytest.mark.parametrize("url", ["file:///x", "hub/x", "http://", "http://hub:x/", "http://hub/a b"])
def test_a_webhook_must_be_http(rig, url):
    with pytest.raises(EvinetError, match="http://"):
        Webhook(Outbox(rig.store, "north", "webhook"), url)


def test_a_lost_broker_shows_in_the_status_and_is_found_again(site):
    with Mosquitto() as broker, serving(site, broker=broker.address) as service:
        broker.kill()
        wait_until(lambda: "broker" in service.status()["problems"])
        broker.start()
        deliver(service, Reporter(site, "n1", "T1").measure(time.time()))
        assert service.status()["healthy"]


def test_a_copy_of_the_site_folder_acknowledges_nothing_beside_the_original(site, tmp_path):
    node = Reporter(site, "n1", "T1").measure(time.time())
    site.open_store().close()
    copy = Site.open(shutil.copytree(site.path, tmp_path / "copy"))
    with Mosquitto() as broker, serving(site, broker=broker.address) as original:
        with (
            pytest.raises(EvinetError, match="from another database"),
            serving(copy, broker=broker.address) as rival,
        ):
            rival.wait(60)
        with serving(site, broker=broker.address) as twin:
            deliver(original, node)
            assert twin.status()["standing_by"]
        assert original.status()["healthy"]


def test_a_failure_in_the_thread_is_not_silent(site):
    def fail(batch):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError), serving(site) as service:  # noqa: PT012
        service.aggregator.listeners.append(fail)
        with BrokerClient(service.address) as link:
            link.send([Reporter(site, "n1", "T1").measure(time.time()).report()])
            assert service.wait(60)
        assert not service.status()["healthy"]


def test_a_stalled_aggregator_is_not_healthy(site, monkeypatch):
    monkeypatch.setattr(runner, "_STALLED_S", 0.3)
    blocked, released = threading.Event(), threading.Event()
    with serving(site) as service, BrokerClient(service.address) as link:
        service.aggregator.listeners.append(lambda _: blocked.set() or released.wait(60))
        link.send([Reporter(site, "n1", "T1").measure(time.time()).report()])
        assert blocked.wait(60)
        assert "stalled" in wait_until(lambda: service.status()["problems"].get("aggregator"))
        released.set()
        wait_until(lambda: service.status()["healthy"])


@pytest.mark.parametrize("fate", ["revoked", "moved"])
def test_the_published_diagnosis_turns_null_when_the_last_node_leaves(rig, fate):
    rig.run(2, {rig.node(): None})
    if fate == "revoked":
        rig.site.revoke("n1")
    rig.run(1, {rig.node("n1", "T2", epoch=8): None} if fate == "moved" else {})
    sent = [message for batch in rig.batches for message in messages_for("north", batch)]
    told = [json.loads(text) for topic, text in sent if topic.endswith("/diagnosis")]
    assert [found["diagnosis"] for found in told if found["asset"] == "T1"] == ["Normal", "Normal", None]


def test_readings_that_arrive_singly_share_a_commit(site):
    nodes = [Reporter(site, f"n{number}", f"T{number}").measure(time.time()) for number in range(6)]
    batches = []
    with site.open_store() as store:
        aggregator = Aggregator(site, store, gas_model(), on_batch=batches.append)
        with Service(aggregator, "127.0.0.1:0") as service, BrokerClient(service.address) as client:
            for node in nodes:
                client.send([node.report()])
                time.sleep(0.01)
            wait_until(lambda: aggregator.counters["readings"] == len(nodes))
    assert len([batch for batch in batches if batch.rounds]) < len(nodes) - 1


@pytest.mark.parametrize("frozen", ["aggregator", "broker"])
def test_a_freeze_of_ours_is_not_blamed_on_the_nodes(site, frozen):
    node = Reporter(site, "n1", "T1", interval=1)
    with (
        Mosquitto() as broker,
        Serve(site.path, "--broker", broker.address) as serve,
        site.open_store() as store,
    ):
        with BrokerClient(Endpoint.parse(broker.address), [node.down_topic]) as client:

            def report_for(seconds):
                end = time.monotonic() + seconds
                while time.monotonic() < end:
                    client.send([node.measure(time.time(), noisy(HEALTHY)[len(node.records) % 40]).report()])
                    time.sleep(0.5)
                    node.hear(client.receive(0))

            report_for(6)  # beyond the grace that follows a start
            process = (serve if frozen == "aggregator" else broker).process
            process.send_signal(signal.SIGSTOP)
            time.sleep(6)
            process.send_signal(signal.SIGCONT)
            time.sleep(1.5)
            report_for(1)
        assert list_alarms(Queries(store)) == []
        wait_until(lambda: [alarm["kind"] for alarm in list_alarms(Queries(store))] == ["silent"])
