"""The whole node under MicroPython in a small heap, through Mosquitto, with link failures and a tick wrap."""

from itertools import pairwise
from statistics import median

from evisim.programs import find_program
from tests.support.node_process import BrokerHost, NodeProcess, write_board
from tests.support.servers import Mosquitto, wait_until

HEAP = "88K"  # for 64-bit words

# main.py, on ticks that wrap as a board's do, a second after the start.
WRAPPING = """
import gc, time, main
gc.threshold(4096)
import evinode.runtime
start = time.ticks_add(time.ticks_ms(), 1000)
evinode.runtime.ticks_ms = lambda: time.ticks_diff(time.ticks_ms(), start) % 2**30
main.main()
"""


def endure(folder, messages, failures, heap=HEAP):
    """Return figures for a run of at least `messages` messages, with the broker killed `failures` times."""
    with Mosquitto() as broker, BrokerHost(broker) as host:
        address = {"host": broker.host, "port": broker.port}
        write_board(folder, broker=address, interval_s=0.001)
        (folder / "wrapping.py").write_text(WRAPPING)
        with NodeProcess(
            folder, find_program("micropython"), "-X", f"heapsize={heap}", "wrapping.py"
        ) as node:
            for part in range(1, failures + 2):
                goal = messages * part // (failures + 1)
                wait_until(
                    lambda goal=goal: len(host.health) >= goal or node.boots > 1,
                    "messages",
                    60 + messages // 50,
                )
                if part <= failures:
                    broker.restart()
            boots = node.boots
    if boots > 1:
        return {"boots": boots}
    readings = host.decoded()
    free = [health.free_heap for health in host.health]
    third = len(free) // 3
    return {
        "messages": len(free),
        "readings": len(readings),
        "missing": readings[-1].number - len(readings),
        "boots": boots,
        "connections": node.log.count("evinode: connected"),
        "short_of_memory": node.log.count("short of memory"),
        "uptime_s": readings[-1].uptime_ms / 1000,
        "in_order": all(a.uptime_ms <= b.uptime_ms for a, b in pairwise(readings)),
        "free_heap": [median(free[i * third : (i + 1) * third]) for i in range(3)],
    }
