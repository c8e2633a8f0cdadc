"""Runs a node: sensors on a schedule, the link, and a supervisor that feeds the watchdog."""

import asyncio
import gc
import json
import sys
import time
from array import array

from . import const, net, sensors
from .life import Life
from .link import Link
from .node import Node
from .settings import Settings
from .storage import Folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SENSOR_DEADLINE_S = 30
_STEADY_MS = const(600000)  # running this long forgives earlier crashes
_FALLBACK_MS = const(3600000)  # in safe mode, or on the flashed files, before it tries the proper ones again
_DATE_EVERY_MS = const(86400000)

_ticks_ms = getattr(time, "ticks_ms", lambda: int(time.monotonic() * 1000))  # type: ignore[attr-defined]


class _Restart(Exception):
    pass


def _log(text: str) -> None:
    print("evinode: " + text)
    if sys.platform != "esp32":
        sys.stdout.flush()


async def take_reading(node: Node, drivers: "list[sensors.Driver]") -> None:
    values = array("f", [sensors.NOT_MEASURED] * len(node.channels))
    failing = saturated = 0
    for i, driver in enumerate(drivers):
        errors = driver.errors
        try:
            await asyncio.wait_for(driver.read(values), SENSOR_DEADLINE_S)
        except asyncio.TimeoutError:
            driver.errors += 1
            driver.problem = "no answer in %s s" % SENSOR_DEADLINE_S
        saturated |= getattr(driver, "saturated", 0)
        if driver.errors != errors:
            failing |= 1 << i
            _log("sensor %d failed: %s" % (i + 1, driver.problem))
    node.failing_sensors = failing
    node.sensor_errors = sum([driver.errors for driver in drivers])
    node.sample(values, saturated, any(getattr(driver, "made_up", False) for driver in drivers))
    shown = " ".join(["%s=%.1f" % pair for pair in zip(node.channels, values)])
    _log("reading %d %s" % (node.last_number(), shown))


async def _sample(node: Node, drivers: "list[sensors.Driver]", link: Link) -> None:
    while True:
        assert node.kernel
        node.kernel.check()  # each step reads the tables from flash, and trusts them
        await take_reading(node, drivers)
        link.wake()
        await asyncio.sleep(node.sample_wait_ms() / 1000)


async def _supervise(node: Node, life: Life, board: "Any", feed: "Callable[[], None]") -> None:
    date_at = 0
    while True:
        feed()
        now = node.tick()
        if node.restart or (now >= _FALLBACK_MS and (life.safe_mode or node.slots.rescuing)):
            await asyncio.sleep(0.5)  # time for a last report
            raise _Restart
        if now >= _STEADY_MS and not life.safe_mode:
            life.note(crashes=0)
        time_s = node.clock.time_ms(now) // 1000
        if time_s and now >= date_at:
            date_at = now + _DATE_EVERY_MS
            life.note(time_s=time_s)
            if board:
                board.set_date(time_s)
        if board:
            node.signal_dbm = board.signal_dbm()
        if hasattr(gc, "mem_free"):
            gc.collect()
            node.free_heap = gc.mem_free()
        await asyncio.sleep(1)


async def _live(slot: str, settings: Settings, life: Life, board: "Any", feed: "Callable[[], None]") -> None:
    storage, kernel = Folder(), None
    if life.safe_mode:
        _log("safe mode after repeated crashes: no readings, but updates are accepted")
    else:
        from .kernel import Kernel

        kernel = Kernel(open(slot + "/model.bin", "rb"))
    node = Node(settings, storage.read("key"), storage, kernel, _ticks_ms, slot=slot)
    node.reset_cause = life.reset_cause
    broker = settings.broker
    drivers = sensors.build(settings.sensors, node.channels) if kernel else []
    tls = net.tls_context(storage.read(slot + "/ca.pem")) if broker and broker.get("tls") else None
    link = Link(node, tls, board and board.prepare, _log)
    _log("%s of %s started from slot %s" % (settings.node, settings.asset, slot))
    tasks = [_supervise(node, life, board, feed)]
    if kernel:
        tasks.append(_sample(node, drivers, link))
    if broker:
        tasks.append(link.run())
    else:
        _log("the settings name no broker: readings are only stored")
    try:
        await asyncio.gather(*tasks)
    finally:
        node.flush()


def run(slot: str, feed: "Callable[[], None]") -> None:
    """Run the files in `slot`, and return when the node needs a restart.

    Raises only if it cannot get as far as a link, even in safe mode: then the loader tries other files.
    """
    storage, board = Folder(), None
    settings = Settings(json.loads(storage.read(slot + "/settings.json")))
    if sys.platform == "esp32":
        from .board import Board

        board = Board(settings)
    life = Life(storage, settings.written, board.reset_cause() if board else 0)
    if board:
        board.set_date(life.time_s, only_forwards=True)
    try:
        asyncio.run(_live(slot, settings, life, board, feed))
    except _Restart:
        life.note(end="planned", crashes=0)
    except KeyboardInterrupt:
        life.note(end="planned", crashes=0)
        raise
    except Exception as error:
        life.note(end="crash")
        if life.safe_mode:
            raise
        _log("crashed: %r" % error)
