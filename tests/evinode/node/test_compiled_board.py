"""The whole compiled firmware, with the paths that it takes only on an ESP32."""

import time

import pytest

from evinet.boards.ethernet import Ethernet, StaticAddress
from evinode import wire_host
from tests.support.node_heap import as_an_esp32
from tests.support.node_process import BrokerHost, NodeProcess, write_board
from tests.support.servers import Mosquitto, wait_until

NETWORKS = {
    "Wi-Fi": {"wifi": {"ssid": "yard"}},
    "RMII": {"ethernet": Ethernet(board="olimex-esp32-poe").node_settings()},
    "SPI": {"ethernet": Ethernet(phy="W5500", cs=14, int=10, sck=13, mosi=11, miso=12).node_settings()},
}
SYSTEM_HEAP = (111_000, 40_000)


def run_until_heard(folder, **settings):
    """Return the node, and the health of its first report that has the heap in it."""
    with Mosquitto() as broker, BrokerHost(broker) as host:
        address = {"host": "localhost", "port": broker.port}
        write_board(folder, arch="x86", broker=address, interval_s=0.1, written=int(time.time()), **settings)
        with NodeProcess(folder, *as_an_esp32(folder, 56 * 1024, SYSTEM_HEAP)) as node:
            wait_until(lambda: "acknowledged" in node.log)
    assert [reading.number for reading in host.decoded()] == list(range(1, len(host.readings) + 1))
    return node, host.health[-1]


@pytest.mark.parametrize("network", NETWORKS)
def test_a_node_with_a_static_address_and_no_gateway_reports(micropython32, tmp_path, network):
    static_ip = StaticAddress(address="10.0.0.5/24").node_settings()
    node, health = run_until_heard(tmp_path, static_ip=static_ip, **NETWORKS[network])
    assert "address set: 10.0.0.5" in node.log
    assert "link down" not in node.log
    assert wire_host.RESET_CAUSES[health.reset_cause] == "power on"
    assert 80 * 1024 <= health.heap_size <= 88 * 1024
    assert 70_000 < health.largest_block < 90_000


def test_a_radio_that_cannot_start_is_not_made_again_before_a_restart(micropython32, tmp_path):
    (tmp_path / "starved").touch()
    node, health = run_until_heard(tmp_path, **NETWORKS["Wi-Fi"])
    assert "link down: short of memory (WiFi Out of Memory" in node.log
    assert (node.boots, wire_host.RESET_CAUSES[health.reset_cause]) == (2, "restart after being offline")
