"""Running a plant's nodes: for each the firmware's node, link and loop of readings, all in one thread."""

import asyncio
import logging
import os
import re
import ssl
import threading
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evinet.errors import EvinetError
from evinet.mqtt.address import allow_open_files
from evinet.polling.keys import Broker, Keys, keys_file
from evinet.polling.node import ComputerNode
from evinet.polling.plant import Plant, shared_monitors
from evinet.polling.sharing import SharedConnection
from evinet.polling.spools import RememberedTime, locked, ticks_ms
from evinet.polling.troubles import Troubles
from evinode import mqtt, net, runtime, sensors, wire
from evinode.kernel import Kernel
from evinode.link import Link
from evinode.settings import Settings

log = logging.getLogger(__name__)

UNANSWERED_S = 60.0  # a reading may wait this long for the aggregator before that counts as a trouble
_SPOOL_BYTES = 1 << 20  # the most that the firmware allows
# Assets are read a few at a time, which costs less than one by one, and keeps few connections open at once.
_ASSETS_AT_ONCE, _STAGGER_S = 5, 0.1
_SPARE_FILES = 200
_WATCH_S = 2.0
_AFTER_CRASH_S = 30


class _Running(NamedTuple):
    node: ComputerNode
    drivers: list[sensors.Driver]

    @property
    def name(self) -> str:
        return self.node.settings.node


class Poller:
    """Reads the monitors between `start` and `stop`, and sends their readings to the broker of `keys`.

    `spools` is the folder for what is not yet acknowledged. `on_reading` is given each node's name and a line
    about its reading. With `made_up`, every reading is marked so. Other threads may read `problem`;
    with `on_gateway` the nodes ask the aggregator to show their failures in its own health check.
    """

    def __init__(
        self,
        plant: Plant,
        keys: Keys,
        spools: Path,
        on_reading: Callable[[str, str], None] = lambda _node, _line: None,
        *,
        made_up: bool = False,
        on_gateway: bool = False,
    ) -> None:
        self._keys, self._spools, self._on_reading, self._made_up = keys, spools, on_reading, made_up
        self._flags = wire.ON_GATEWAY if on_gateway else 0
        self._kernels = _kernels(plant, keys)
        self._settings = [self._settings_of(plant, node) for node in plant.tables]
        for line in shared_monitors(self._settings):
            log.warning("%s: %s", plant.path, line)
        self._troubles = Troubles()
        self._cleanup = ExitStack()
        self.counters = Counter(polls=0, failed_polls=0)

    def _settings_of(self, plant: Plant, name: str) -> dict[str, Any]:
        own, broker = self._keys.nodes.get(name), self._keys.broker
        if not own or own.asset_as_written != plant.asset(name):
            why = f"its key is for asset {own.asset_as_written}" if own else "it has no key"
            raise EvinetError(
                f"{plant.path}: node {name}: {why}; write {keys_file(plant.path).name} again at the site,"
                " with --write-keys"
            )
        login = (broker.login or own.login).model_dump()
        return plant.settings(name, self._kernels[own.model].features) | {
            "site": self._keys.site,
            "asset": own.asset_id,
            "broker": {"host": broker.host, "port": broker.port, **login},
            "spool_bytes": _SPOOL_BYTES,
            "write_gap_s": 0,  # a disk does not wear as a board's flash does, so no reading waits in memory
        }

    @property
    def problem(self) -> str | None:
        return self._troubles.summary

    def start(self) -> None:
        links = 1 if self._keys.broker.login else len(self._settings)
        if (limit := allow_open_files()) < links + _SPARE_FILES:
            raise EvinetError(
                f"these nodes need {links + _SPARE_FILES:,} open files, and the system allows {limit:,};"
                " raise `ulimit -n`, or the service's LimitNOFILE"
            )
        with ExitStack() as stack:
            stack.enter_context(locked(self._spools, (each["node"] for each in self._settings)))
            nodes = [self._open(settings) for settings in self._settings]
            stopping, loop = asyncio.Event(), asyncio.new_event_loop()
            thread = threading.Thread(
                target=self._run, args=(loop, nodes, stopping), name="polling", daemon=True
            )
            thread.start()
            stack.callback(thread.join)
            stack.callback(lambda: loop.is_closed() or loop.call_soon_threadsafe(stopping.set))
            self._cleanup = stack.pop_all()

    def stop(self) -> None:
        self._cleanup.close()

    def _open(self, settings: dict[str, Any]) -> _Running:
        own, folder = self._keys.nodes[settings["node"]], self._spools / settings["node"]
        try:
            node = ComputerNode(Settings(settings), own.key, folder, self._kernels[own.model])
        except ValueError as error:  # a newer release's spool
            raise EvinetError(f"{folder}: {error}") from None
        node.flags |= self._flags
        running = _Running(node, sensors.build(settings["sensors"], node.channels))
        for driver in running.drivers:
            driver.made_up |= self._made_up
        node.on_reading = partial(self._after_reading, running)
        return running

    def _run(self, loop: asyncio.AbstractEventLoop, nodes: list[_Running], stopping: asyncio.Event) -> None:
        # Threads are made only when needed. In a small pool, links that wait for a dead name server would
        # hold up the opening of serial ports.
        loop.set_default_executor(ThreadPoolExecutor(max_workers=2 * len(nodes) + 1))
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(self._poll(nodes, stopping))
        except Exception as error:
            self._troubles.note("program", "", f"polling has stopped, by a fault of evinet's: {error!r}")

    async def _poll(self, nodes: Sequence[_Running], stopping: asyncio.Event) -> None:
        broker, clock = self._keys.broker, RememberedTime(self._spools)
        shared = SharedConnection(self._keys.site) if broker.login else None
        tls = _tls_context(broker)
        by_asset = defaultdict(list)  # an asset's nodes are read together, so that they are fused together
        for each in nodes:
            by_asset[each.node.settings.asset].append(each)
        tasks = {asyncio.create_task(self._keep_going("", partial(self._watch, nodes, clock)))}
        # Each node keeps the place in the schedule at which it begins. On a slow computer this loop comes
        # round more slowly, and so the readings lie as far apart as that computer needs.
        for count, together in enumerate(by_asset.values(), 1):
            for each in together:
                each.node.begin(clock.now_ms())
                link = Link(
                    each.node,
                    tls and (lambda: tls),
                    log=partial(self._hear_link, each.name),
                    make_client=shared.client if shared else mqtt.Client,
                )
                hear = partial(self._hear_reader, each.name)
                read = partial(runtime.keep_reading, each.node, each.drivers, link, hear)
                tasks |= {asyncio.create_task(self._keep_going(each.name, job)) for job in (link.run, read)}
            if count % _ASSETS_AT_ONCE == 0 and not stopping.is_set():
                await asyncio.sleep(_STAGGER_S)
        await stopping.wait()
        while tasks:  # before Python 3.12, `wait_for` can swallow a cancellation
            for task in tasks:
                task.cancel()
            _, tasks = await asyncio.wait(tasks, timeout=0.1)
        for each in nodes:
            each.node.flush()
        if shared:
            await shared.close()

    async def _keep_going(self, node: str, job: Callable[[], Awaitable[None]]) -> None:
        """As a board restarts after a crash, and without troubling the other nodes."""
        while True:
            try:
                await job()
            except Exception as error:
                self._troubles.note("program", node, f"polling failed, and will try again: {error!r}")
                await asyncio.sleep(_AFTER_CRASH_S)
                self._troubles.note("program", node, None)

    def _after_reading(self, running: _Running) -> None:
        name, drivers = running.name, running.drivers
        causes = [
            f"sensor {number}: " * (len(drivers) > 1) + driver.problem
            for number, driver in enumerate(drivers, 1)
            if driver.problem
        ]
        self._troubles.note("monitor", name, f"node {name}: {'; '.join(causes)}" if causes else None)
        unwritten = f"cannot write to {self._spools}; check the disk, for readings are sent only from there"
        self._troubles.note("spool", name, unwritten if running.node.flags & wire.SPOOL_FAILING else None)
        self.counters.update(polls=1, failed_polls=int(bool(causes)))

    def _hear_reader(self, node: str, line: str) -> None:
        if line.startswith("reading "):
            measured = re.sub(r" \S+=nan", "", line)
            self._on_reading(node, measured if "=" in measured else f"{measured} measured nothing")

    def _hear_link(self, node: str, line: str) -> None:
        if line == "connected":
            self._troubles.note("link", node, None)
        elif (cause := line.removeprefix("link down: ")) != line:
            if (error := re.match(r"\[Errno (\d+)\]", cause)) and "SSL" not in cause:
                cause = os.strerror(int(error[1])).lower()
            elif cause.startswith("the broker refused"):
                cause += f" (node {node} may be revoked, or missing from Mosquitto's files)"
            text = f"no link to the broker at {self._keys.broker}: {cause}; readings are kept meanwhile"
            self._troubles.note("link", node, text)

    async def _watch(self, nodes: Sequence[_Running], clock: RememberedTime) -> None:
        """Notice an aggregator that does not answer though the broker does, and remember its time."""
        unanswered = "the aggregator does not answer; see that it runs, and that the nodes are not revoked"
        while True:
            await asyncio.sleep(_WATCH_S)
            long_ago_ms = ticks_ms() - 1000 * UNANSWERED_S
            for each in nodes:
                is_late = (each.node.unanswered_ms or long_ago_ms) < long_ago_ms
                if not self._troubles.has("link", each.name):
                    self._troubles.note("answer", each.name, unanswered if is_late else None)
            latest = max((each.node for each in nodes), key=lambda node: node.answered_ms or 0)
            if latest.answered_ms and (now_ms := latest.clock.time_ms(latest.clock.uptime_ms())):
                clock.keep(now_ms)


def _kernels(plant: Plant, keys: Keys) -> dict[str, Kernel]:
    """By model. Nodes share one, since a step is never interrupted."""
    try:
        return {model: Kernel(keys.models[model]) for model in {own.model for own in keys.nodes.values()}}
    except (KeyError, ValueError):
        raise EvinetError(f"a model in {keys_file(plant.path)} is damaged; write that file again") from None


def _tls_context(broker: Broker) -> Any:
    if broker.authority:
        return net.tls_context(broker.authority.encode())
    return ssl.create_default_context() if broker.tls else None
