"""The same rights on the embedded broker and on Mosquitto, configured as the manual says."""

import re
import socket
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import paho.mqtt.client as mqtt
import pytest

from evinet.cli import main
from evinet.mqtt import broker as broker_module
from evinet.mqtt.address import Endpoint, is_loopback
from evinet.mqtt.broker import EmbeddedBroker
from evinet.mqtt.client import BrokerClient, BrokerError
from tests.support.servers import Mosquitto, make_certificates, wait_until

ROOT = "evinet/v1/north"
UP = f"{ROOT}/T1/n1/up"
MANUAL = Path(__file__).parents[3] / "docs" / "fleets.md"


@contextmanager
def embedded(site, folder, monkeypatch):
    monkeypatch.setattr(broker_module, "is_loopback", lambda host: False)  # as if bound to a network
    ca, certificate, key = make_certificates(folder)
    with EmbeddedBroker(site, "127.0.0.1", 0, certificate, key) as broker:
        yield SimpleNamespace(port=broker.address.port, ca=ca, refresh=lambda: None)


@contextmanager
def mosquitto(site, folder, _):
    def write_files():
        with pytest.raises(SystemExit, match="0"):
            main(["nodes", "mosquitto", "--site", str(site.path), "--out", str(folder)])

    write_files()
    ca, *_ = make_certificates(folder)
    settings = re.search(r"```ini\n# /etc/mosquitto/conf.d/evinet.conf\n(.*?)```", MANUAL.read_text(), re.S)[
        1
    ]
    settings = settings.replace("listener 8883\n", "").replace("/etc/mosquitto/evinet", str(folder))
    with Mosquitto(settings=settings) as server:
        yield SimpleNamespace(port=server.port, ca=ca, refresh=lambda: (write_files(), server.reload()))


@pytest.fixture(params=[embedded, mosquitto])
def broker(request, site, tmp_path, monkeypatch):
    logins = site.provision_all({"n1": "T1", "n2": "T1"})
    logins |= {"host": site.host_credentials, "scada": site.add_client("scada")}
    with request.param(site, tmp_path, monkeypatch) as server:
        server.logins = logins
        server.endpoint = lambda user, word: Endpoint("127.0.0.1", server.port, user, word, True, server.ca)
        server.link = lambda who: BrokerClient(
            server.endpoint(logins[who].username, logins[who].password), ["#"]
        )
        yield server


def topics_until(link, last):
    seen = []
    wait_until(lambda: seen.extend(topic for topic, _ in link.receive(0.05)) or last in seen, last)
    return seen


def test_only_loopback_addresses_count_as_loopback():
    assert all(map(is_loopback, ["127.0.0.1", "::1", "localhost"]))
    assert not any(map(is_loopback, ["0.0.0.0", "::", "192.0.2.1", "localhost.example", ""]))


def test_strangers_are_refused(broker):
    n1, n2 = broker.logins["n1"], broker.logins["n2"]
    for login in [(None, None), (n1.username, None), (n1.username, n2.password), ("n3@north", n1.password)]:
        with pytest.raises(BrokerError, match="refused the login"):
            BrokerClient(broker.endpoint(*login))


def test_each_login_is_held_to_its_own_topics(broker):
    names = ["T1/n2/up", "T1/n2/down", "aggregator", "T1/alarm", "T1/diagnosis", "T1/n1/down", "T1/n1/up"]
    everything = ["evinet/v1/south/T1/n1/up", *(f"{ROOT}/{name}" for name in names)]
    with broker.link("host") as host, broker.link("n1") as node, broker.link("scada") as client:
        client.send([(topic, b"x") for topic in everything])
        receipt = client.send_confirmed(everything[1], b"x")
        wait_until(lambda: client.receive(0.05) or receipt.is_published())
        node.send([(topic, b"x") for topic in everything])
        assert topics_until(host, everything[-1]) == [f"{ROOT}/T1/n1/up"]
        host.send([(topic, b"x") for topic in (*everything, f"{ROOT}/end/n1/down", f"{ROOT}/end/alarm")])
        assert topics_until(node, f"{ROOT}/end/n1/down")[:-1] == [f"{ROOT}/T1/n1/down"]
        assert topics_until(client, f"{ROOT}/end/alarm")[:-1] == [f"{ROOT}/T1/alarm", f"{ROOT}/T1/diagnosis"]


def test_a_will_or_a_retained_message_is_no_way_around(broker):
    leaver = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    leaver.username_pw_set(broker.logins["n1"].username, broker.logins["n1"].password)
    leaver.tls_set(broker.ca)
    leaver.will_set(f"{ROOT}/T1/diagnosis", b"Normal")
    with broker.link("host") as host:
        leaver.connect("127.0.0.1", broker.port)
        leaver.publish(f"{ROOT}/T1/n1/up", b"private", retain=True)
        wait_until(lambda: leaver.loop(0.05) or leaver.is_connected())
        leaver.socket().close()
        with broker.link("scada") as client:
            host.send([(f"{ROOT}/end/alarm", b"x")])
            assert topics_until(client, f"{ROOT}/end/alarm") == [f"{ROOT}/end/alarm"]
        assert f"{ROOT}/T1/diagnosis" not in topics_until(host, f"{ROOT}/end/alarm")


def test_revoking_ends_one_login_and_leaves_the_others(broker, site):
    with broker.link("host") as host, broker.link("n1") as revoked:
        site.revoke("n1")
        site.revoke_client("scada")
        broker.refresh()
        for who in ("n1", "scada"):
            with pytest.raises(BrokerError, match="refused the login"):
                broker.link(who)
        with suppress(BrokerError):
            revoked.send([(f"{ROOT}/T1/n1/up", b"x")])
        with broker.link("n2") as other:
            other.send([(f"{ROOT}/T1/n2/up", b"x")])
            assert topics_until(host, f"{ROOT}/T1/n2/up") == [f"{ROOT}/T1/n2/up"]


def test_the_embedded_broker_drops_only_the_sender_of_a_huge_message(site):
    with EmbeddedBroker(site, "127.0.0.1", 0) as broker, BrokerClient(broker.address, ["#"]) as listener:
        with BrokerClient(broker.address) as sender, pytest.raises(BrokerError):  # noqa: PT012
            sender.send([("big", bytes(200_000))])
            wait_until(lambda: sender.receive(0.05), "the broker to hang up", 20)
        listener.send([(UP, b"x")])
        assert topics_until(listener, UP) == [UP]


def test_an_anonymous_client_on_loopback_cannot_publish_diagnoses_or_alarms(site):
    with EmbeddedBroker(site, "127.0.0.1", 0) as broker, BrokerClient(broker.address, ["#"]) as anonymous:
        anonymous.send([(topic, b"x") for topic in (f"{ROOT}/T1/diagnosis", f"{ROOT}/T1/alarm", UP)])
        assert topics_until(anonymous, UP) == [UP]


@pytest.mark.parametrize("start", [b"POST / HTTP/1.1\r\n", b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n"])
def test_the_embedded_broker_hangs_up_on_a_browser(site, start):
    with (
        EmbeddedBroker(site, "127.0.0.1", 0) as broker,
        socket.create_connection(("127.0.0.1", broker.address.port), timeout=15) as browser,
        suppress(ConnectionResetError),
    ):
        browser.sendall(start)
        assert browser.recv(100) == b""
