"""The whole node on a 32-bit MicroPython in a heap of a given size, reading nine channels over Modbus."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from evinet.boards.settings import Settings
from evinet.model import load_model
from evinode import wire, wire_host
from tests.instruction_sets.builds import unix_port
from tests.support import modbus_devices
from tests.support.node_process import BrokerHost, NodeProcess, package, write_board
from tests.support.servers import Mosquitto, wait_until

CHANNELS = ("h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2", "moisture", "o2")


def as_an_esp32(folder, heap_bytes, system_heap):
    """The command that runs a board's folder. `system_heap` is the free bytes of each of its regions."""
    shutil.copy(Path(__file__).with_name("esp32_stand_in.py"), folder)
    regions = "SYSTEM_HEAP=" + " ".join(map(str, system_heap))
    return "env", regions, unix_port(), "-X", f"heapsize={heap_bytes}", "esp32_stand_in.py"


@contextmanager
def nine_channel_board(folder, broker):
    """Lay out a board that reads a monitor on loopback, while the monitor runs."""
    blocks = {2 * i: modbus_devices.words("f", 10.5 + i) for i in range(len(CHANNELS))}
    with modbus_devices.tcp_monitor(modbus_devices.device(1, blocks)) as address:
        registers = {name: 2 * i for i, name in enumerate(CHANNELS)}
        sensor = {
            "type": "modbus",
            "address": address,
            "unit": 1,
            "word_order": "high_first",
            "registers": registers,
        }
        entries = Settings(sensors=[sensor]).entries(load_model().features)
        login = {"host": broker.host, "port": broker.port, "username": "north:n1", "password": "p" * 32}
        wifi = {"ssid": "substation", "password": "wifi-secret"}
        write_board(folder, arch="x86", broker=login, wifi=wifi, sensors=entries, interval_s=0.02)
        yield


def run_in_heap(folder, heap_bytes, update=False, system_heap=None):
    """Take readings, lose the broker and send the backlog, then take an update of everything if asked.

    Return the bytes in use between messages, or None if memory ever ran short. With a `system_heap`, the
    node runs as on an ESP32: its heap grows, and the log says what the system has left.
    """
    folder.mkdir(exist_ok=True)
    command = unix_port(), "-X", f"heapsize={heap_bytes}", "main.py"
    if system_heap:
        command = as_an_esp32(folder, heap_bytes, system_heap)
    with (
        Mosquitto() as broker,
        BrokerHost(broker) as host,
        nine_channel_board(folder, broker),
        NodeProcess(folder, *command) as node,
    ):

        def starved():
            return "memory" in node.log.lower()

        def until(condition):
            wait_until(lambda: starved() or condition())

        until(lambda: len(host.readings) > 10)
        broker.kill()
        backlog = node.log.count("reading") + 40
        until(lambda: node.log.count("reading") > backlog)
        broker.start()
        until(lambda: len(host.readings) > backlog + 10)
        if update and not starved():
            files = package("x86") | {"model.bin": load_model().node_tables()}
            host.update = (1, wire_host.encode_bundle(files), 900)
            until(lambda: host.health[-1].update_state == wire.KEPT)
        if starved():
            return None
    assert host.decoded()[0].values == tuple(10.5 + i for i in range(len(CHANNELS)))
    return median(health.heap_size - health.free_heap for health in host.health[-10:])


def least_heap(folder, update=False, most_kib=80):
    """The least heap, in KiB, in which memory never runs short, and the bytes then in use."""
    low, high, in_use = 48, most_kib, None
    while high - low > 1:
        middle = (low + high) // 2
        if used := run_in_heap(folder / f"{middle}-{update}", middle * 1024, update):
            high, in_use = middle, used
        else:
            low = middle
    return high, in_use
