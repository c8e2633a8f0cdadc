import select
import socket
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evinet.errors import EvinetError
from evinet.mqtt import client as link_module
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


def test_the_stream_may_be_cut_anywhere(broker):
    publish, ping_reply = b"\x30\x83\x01\x00\x01t" + bytes(128), b"\xd0\x00"
    huge = b"\x30\x81\x80\x04" + bytes(65537)
    stream = publish + ping_reply + huge + publish
    places = st.integers(0, 145) | st.integers(len(stream) - 140, len(stream))
    with BrokerClient(broker) as link:

        @given(st.lists(places).map(sorted))
        def check(cuts):
            messages = []
            for start, end in zip([0, *cuts], [*cuts, len(stream)], strict=True):
                link._split(stream[start:end], messages)
            assert messages == [("t", bytes(128)), ("", b""), ("t", bytes(128))]
            assert link._paho.inbox == ping_reply
            link._paho.inbox.clear()

        check()


def test_an_idle_link_is_kept_alive(broker, monkeypatch):
    monkeypatch.setattr(link_module, "_KEEPALIVE_S", 2)
    replies = []
    with BrokerClient(broker) as link:
        link._paho.on_log = lambda *entry: replies.append("Received PINGRESP" in entry[3])
        wait_until(lambda: link.receive(0.1) or sum(replies) >= 2, "two pings")


def test_each_failure_to_connect_names_its_cause(broker, monkeypatch):
    for endpoint, cause in [
        (Endpoint("127.0.0.1", free_port()), "cannot reach the broker at 127.0.0.1"),
        (Endpoint(broker.host, broker.port, "me", "wrong", True, broker.ca), "refused the login of me"),
        (Endpoint(broker.host, broker.port, "me", "hush", tls=True), "certificate verify failed"),
        (Endpoint(broker.host, broker.port, "me", "hush"), "lost the connection"),
    ]:
        with pytest.raises(BrokerError, match=cause):
            BrokerClient(endpoint)
    monkeypatch.setattr(link_module, "_DEADLINE_S", 0.2)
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


def test_a_steady_flow_is_gathered_but_not_for_ever(broker, monkeypatch):
    with BrokerClient(broker, ["flow"]) as link, BrokerClient(broker) as sender:
        clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

        def send_one_meanwhile(seconds):
            clock.now += seconds
            sender.send([("flow", b"x")])
            assert select.select([link._socket], [], [], 60)[0]

        clock.sleep = send_one_meanwhile
        send_one_meanwhile(0)
        monkeypatch.setattr(link_module, "time", clock)
        assert link.receive(60, idle=0.02) == [("flow", b"x")] * 4
