import socket

import pytest

from evinet.errors import EvinetError
from evinet.mqtt import client as client_module
from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient, BrokerError
from tests.support.servers import Mosquitto, free_port, wait_until


@pytest.fixture(scope="module")
def broker():
    with Mosquitto(passwords={"me": "hush"}, tls=True) as server:
        yield Endpoint.parse(server.address, "me", "hush", server.ca)


def collect(link, count):
    got = []
    wait_until(lambda: got.extend(link.receive(0.1)) or len(got) >= count, f"{count} messages")
    return got


def test_messages_of_every_length_pass_through_a_real_broker(broker):
    sizes = [0, 1, 120, 121, 122, 123, 124, 125, 16377, 16378, 16379, 16380, 60000] * 5
    messages = [(f"t/{number % 10}", bytes([number]) * size) for number, size in enumerate(sizes)]
    with BrokerClient(broker, ["t/#"]) as link:
        link.send(messages)
        receipt = link.send_confirmed("t/é", b"sure")
        assert collect(link, len(messages) + 1) == [*messages, ("t/é", b"sure")]
        wait_until(lambda: link.receive(0.05) or receipt.is_published())


def test_a_huge_message_is_skipped_and_the_next_is_not(broker):
    with BrokerClient(broker, ["big/#"]) as link, BrokerClient(broker) as sender:
        sender.send([("big/1", bytes(3_000_000)), ("big/2", b"after")])
        assert collect(link, 2) == [("", b""), ("big/2", b"after")]


def test_a_living_broker_answers_a_ping(broker):
    with BrokerClient(broker) as client:
        before = client.heard_at
        assert client.receive(0.05) == []
        assert client.heard_at == before
        client.ping()
        wait_until(lambda: client.receive(0.1) or client.heard_at > before, "the answer")


def test_each_failure_to_connect_names_its_cause(broker, monkeypatch):
    for endpoint, cause in [
        (Endpoint("127.0.0.1", free_port()), "cannot reach the broker at 127.0.0.1"),
        (Endpoint(broker.host, broker.port, "me", "wrong", True, broker.ca), "refused the login of me"),
        (Endpoint(broker.host, broker.port, "me", "hush", tls=True), "certificate verify failed"),
        (Endpoint(broker.host, broker.port, "me", "hush"), "lost the connection"),
    ]:
        with pytest.raises(BrokerError, match=cause):
            BrokerClient(endpoint)
    monkeypatch.setattr(client_module, "DEADLINE_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(BrokerError, match="does not answer"):
        BrokerClient(Endpoint(*mute.getsockname()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hub", ("hub", 1883, False)),
        ("mqtt://hub:7/", ("hub", 7, False)),
        ("mqtts://hub", ("hub", 8883, True)),
        ("[::1]:7", ("::1", 7, False)),
        ("::1", ("::1", 1883, False)),
    ],
)
def test_addresses(text, expected):
    endpoint = Endpoint.parse(text)
    assert (endpoint.host, endpoint.port, endpoint.tls) == expected


@pytest.mark.parametrize(
    "text", ["", ":7", "1883", "hub:x", "hub:70000", "http://hub", "me:hush@hub", "a..b"]
)
def test_a_bad_address_is_refused(text):
    with pytest.raises(EvinetError, match="HOST:PORT"):
        Endpoint.parse(text)
