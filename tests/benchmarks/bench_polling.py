"""What it costs to poll 500 OPT100s over Modbus TCP, a tenth of them dead, beside pymodbus's client.

python -m tests.benchmarks.bench_polling
"""

import asyncio
import logging
import multiprocessing
import socket
import time
from array import array
from contextlib import ExitStack
from pathlib import Path

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException

from evinet.boards.settings import polled_settings
from evinode.sensors import build
from tests.support.modbus_devices import opt100, tcp_monitor

MONITORS, ROUNDS, SPREAD_S = 500, 3, 5


def play_monitors(pipe):
    """In another process, so that their work is not counted. A dead one connects and says nothing."""
    with ExitStack() as stack:
        addresses = []
        for number in range(MONITORS):
            if number % 10:
                addresses.append(stack.enter_context(tcp_monitor(opt100())))
            else:
                silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                addresses.append(f"127.0.0.1:{silent.getsockname()[1]}")
        pipe.send(addresses)
        pipe.recv()


async def by_our_driver(driver):
    await driver.read(array("f", [0] * 8))
    return driver.problem is None


async def by_pymodbus(driver):
    """The same requests on a new connection, with no decoding."""
    entry = driver.entry
    client = AsyncModbusTcpClient(entry["host"], port=entry["tcp_port"], timeout=3, retries=0)
    try:
        await client.connect()
        for first, count in entry["requests"]:
            await client.read_holding_registers(first, count=count, device_id=entry["unit"])
    except ModbusException:
        return False
    finally:
        client.close()
    return True


async def one_round(poll, drivers):
    """Return the CPU time, and how long each monitor that answered took."""

    async def one(number, driver):
        await asyncio.sleep(SPREAD_S * number / MONITORS)
        start = time.monotonic()
        return time.monotonic() - start if await poll(driver) else None

    start = time.process_time()
    waits = await asyncio.gather(*(one(*pair) for pair in enumerate(drivers)))
    return time.process_time() - start, [wait for wait in waits if wait is not None]


def main():
    logging.disable()
    here, there = multiprocessing.Pipe()
    monitors = multiprocessing.Process(target=play_monitors, args=(there,), daemon=True)
    monitors.start()
    drivers = []
    for address in here.recv():
        table = {"node": "m", "asset": "T", "sensors": [{"type": "opt100", "address": address}]}
        entries = polled_settings(table, (), Path())["sensors"]
        drivers += build(entries, entries[0]["measures"])
    for poll in (by_our_driver, by_pymodbus):
        cpu_s, waits = min(asyncio.run(one_round(poll, drivers)) for _ in range(ROUNDS))
        print(
            f"{poll.__name__}: {len(waits)} answered, all within {max(waits) * 1000:.0f} ms; "
            f"{cpu_s / MONITORS * 1000:.2f} ms of CPU a monitor, or {cpu_s / 60:.1%} of a core each minute"
        )
    monitors.terminate()


if __name__ == "__main__":
    main()
