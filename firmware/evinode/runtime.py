"""Runs a node: sensors on a schedule, the link, and a supervisor that feeds the watchdog."""

import sys

if sys.platform == "esp32":  # before the imports below fill the heap
    from .heap import grow

    _heap_anchor = grow()

import asyncio
import gc
import json
import time
from array import array

from . import const, net, sensors
from .life import OFFLINE_RESTART, Life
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
_NETWORK_WAIT_S = const(35)
_OFFLINE_MS = const(1800000)  # without a working link, before a restart
_MEMORY_FAILURES = const(6)  # in a row, before a restart

ticks_ms = getattr(time, "ticks_ms", lambda: int(time.monotonic() * 1000))  # type: ignore[attr-defined]


class Restart(Exception):
    """Its argument says whether the reason is being offline."""


def _log(text: str) -> None:
    print("evinode: " + text)
    if sys.platform != "esp32":
        sys.stdout.flush()


async def take_reading(
    node: Node, drivers: "list[sensors.Driver]", log: "Callable[[str], None]" = _log
) -> None:
    """Read each sensor once, and store the reading."""
    values = array("f", [sensors.NOT_MEASURED] * len(node.channels))
    failing = saturated = errors = 0
    made_up = False
    for i, driver in enumerate(drivers):
        errors_before = driver.errors
        try:
            await asyncio.wait_for(driver.read(values), SENSOR_DEADLINE_S)
        except asyncio.TimeoutError:
            driver.errors += 1
            driver.problem = "no answer in %s s" % SENSOR_DEADLINE_S
        if driver.errors != errors_before:
            failing |= 1 << i
            log("sensor %d failed: %s" % (i + 1, driver.problem))
        errors += driver.errors
        saturated |= driver.saturated
        made_up = made_up or driver.made_up
    node.failing_sensors, node.sensor_errors = failing, errors
    node.sample(values, saturated, made_up)
    shown = " ".join(["%s=%.1f" % pair for pair in zip(node.channels, values)])
    log("reading %d %s" % (node.last_number(), shown))


async def keep_reading(
    node: Node,
    drivers: "list[sensors.Driver]",
    link: Link,
    log: "Callable[[str], None]" = _log,
    board: "Any" = None,
) -> None:
    """Take readings on the node's schedule, for ever. Give a `board` if the sensors need its network."""
    while True:
        await asyncio.sleep(node.sample_wait_ms() / 1000)
        if board and not node.settings.broker:  # otherwise the link brings the network up
            try:
                await board.prepare(0)
            except Exception as error:
                log("network down: %s" % error)
        elif board:
            for _ in range(_NETWORK_WAIT_S):
                if not board.connected():
                    await asyncio.sleep(1)
        assert node.kernel
        node.kernel.check()  # each step reads the tables from flash, and trusts them
        await take_reading(node, drivers, log)
        link.wake()


async def supervise(node: Node, link: Link, life: Life, board: "Any", feed: "Callable[[], None]") -> None:
    started_ms, date_at = node.clock.uptime_ms(), 0
    while True:
        feed()
        now = node.tick()
        if node.restart or (now - started_ms >= _FALLBACK_MS and (life.safe_mode or node.slots.rescuing)):
            await asyncio.sleep(0.5)  # time for a last report
            raise Restart(False)
        # Only a restart puts the system's heap back in one piece, or mends a driver that is stuck. If one has
        # just failed to help, the next waits the full time.
        starved = link.memory_failures >= _MEMORY_FAILURES and (
            link.worked_ms or life.reset_cause != OFFLINE_RESTART
        )
        if node.settings.broker and (starved or now - max(link.worked_ms, started_ms) >= _OFFLINE_MS):
            _log("restarting, to get the link back")
            node.slots.drop_download()
            raise Restart(True)
        if now - started_ms >= _STEADY_MS and not life.safe_mode:
            life.note(crashes=0)
        time_s = node.clock.time_ms(now) // 1000
        if time_s and now >= date_at:
            date_at = now + _DATE_EVERY_MS
            life.note(time_s=time_s)
            if board:
                board.set_date(time_s)
        if hasattr(gc, "mem_free"):
            gc.collect()
            if board:
                node.signal_dbm, node.largest_block = board.signal_dbm(), board.system_free()[1]
            # On a board, mem_free() counts the system's largest block too, which the port could add.
            node.free_heap = max(0, gc.mem_free() - node.largest_block)
            node.heap_size = node.free_heap + gc.mem_alloc()
        await asyncio.sleep(1)


def _start(
    slot: str, settings: Settings, life: Life, board: "Any", feed: "Callable[[], None]"
) -> "tuple[Node, list]":
    """Put the node together. Return it, and the tasks that run it."""
    storage, kernel = Folder(), None
    if life.safe_mode:
        _log("safe mode after repeated crashes: no readings, but updates are accepted")
    else:
        from .kernel import Kernel

        kernel = Kernel(open(slot + "/model.bin", "rb"))
    node = Node(settings, storage.read("key"), storage, kernel, ticks_ms, slot=slot)
    node.reset_cause = life.reset_cause
    handover = life.take_handover()
    if handover:
        node.take_over(handover[0], handover[1], life.reset_cause == OFFLINE_RESTART)
    if board:
        board.set_date(life.time_s, only_forwards=True)
    broker = settings.broker
    drivers = sensors.build(settings.sensors, node.channels) if kernel else []
    make_tls = (
        (lambda: net.tls_context(storage.read(slot + "/ca.pem"))) if broker and broker.get("tls") else None
    )
    link = Link(node, make_tls, board, _log)
    _log("%s of %s started from slot %s" % (settings.node, settings.asset, slot))
    tasks = [supervise(node, link, life, board, feed)]
    if kernel:
        networked = any("host" in entry for entry in settings.sensors)
        tasks.append(keep_reading(node, drivers, link, _log, board if networked else None))
    if broker:
        tasks.append(link.run())
    else:
        _log("the settings name no broker: readings are only stored")
    return node, tasks


def _drop_start_up_code(node: Node) -> None:
    """Free the 3 KB of heap that is taken by code which runs only once in a boot."""
    global _start
    del _start
    made_once = [Settings, Life, Node, Link, type(node.spool), type(node.slots)]
    if node.kernel:
        made_once.append(type(node.kernel))
    methods = [(Settings, "channels"), (Life, "take_handover"), (Node, "take_over")]
    for owner, name in methods + [(each, "__init__") for each in made_once]:
        setattr(owner, name, None)  # MicroPython would hold on to a method that was deleted


async def _live(node: Node, tasks: list, life: Life) -> None:
    try:
        await asyncio.gather(*tasks)
    finally:
        node.flush()
        life.leave_handover(node.handover())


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
    try:
        node, tasks = _start(slot, settings, life, board, feed)
        if sys.implementation.name == "micropython":
            _drop_start_up_code(node)
        asyncio.run(_live(node, tasks, life))
    except Restart as restart:
        life.note(end="planned", crashes=0, offline=restart.args[0])
    except KeyboardInterrupt:
        life.note(end="planned", crashes=0)
        raise
    except Exception as error:
        life.note(end="crash")
        if life.safe_mode:
            raise
        _log("crashed: %r" % error)
