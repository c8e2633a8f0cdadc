"""The demonstration: a made-up fleet's past on virtual time, and then its present, live over MQTT."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.service import Service
from evinet.errors import EvinetError
from evinet.fleet.importing import import_table
from evinet.fleet.queries import Queries
from evinet.model import load_model
from evinet.site.register import editing
from evinode.kernel import Kernel
from evinode.link import Link
from evinode.settings import Settings
from evisim.boards.board import SimulatedBoard
from evisim.boards.runtimes import LocalBoards
from evisim.demo_fleet import DemoFleet
from evisim.monitors import Monitor
from evisim.network import Clock, Network
from evisim.simulation import OnProgress, advance
from evisim.sites import throwaway_site

LIVE_INTERVAL_S = 10
NOTICE = "A demonstration: every transformer and reading here is made up."
_AUTHOR = "demo"
_PATIENCE_S = 60


class Demo:
    """A running aggregator with its broker, and the nodes that `run` brings to life."""

    def __init__(self, fleet: DemoFleet, network: Network, boards: LocalBoards, service: Service) -> None:
        self.fleet, self.service = fleet, service
        self.queries = Queries(service.aggregator.store, service.aggregator.site.name)
        self._network, self._boards = network, boards.boards

    def run(self, ready: Callable[[], None], forever: bool) -> None:
        """Connect every node, and call `ready` once each has had a live reading acknowledged."""
        asyncio.run(self._run(ready, forever))

    async def _run(self, ready: Callable[[], None], forever: bool) -> None:
        tasks: list[asyncio.Task[None]] = []
        first_live_numbers = {}
        for board, own, node in zip(self._boards, self._network.installed, self._network.nodes, strict=True):
            link = self._connect(board, own.settings)
            first_live_numbers[board.node.spool] = board.node.spool.next
            tasks += map(asyncio.create_task, (link.run(), self._sample(board, node.station.monitor, link)))
        try:
            deadline = time.monotonic() + _PATIENCE_S
            while any(spool.oldest <= first for spool, first in first_live_numbers.items()):
                if time.monotonic() > deadline:
                    raise EvinetError(f"the nodes got no answer from the broker at {self.service.address}")
                await _wait_or_raise(tasks, 0.02)
            ready()
            while forever and not self.service.wait(0):
                await _wait_or_raise(tasks, 0.5)
        finally:
            await stop_all(tasks)

    def _connect(self, board: SimulatedBoard, settings: dict) -> Link:
        """Restart a node as if it had been flashed again, now with a broker and a short interval."""
        login = self.service.aggregator.site.provision(settings["node"], settings["asset"])
        address = {"host": self.service.address.host, "port": self.service.port}
        broker = address | {"username": login.username, "password": login.password}
        board.settings = Settings(
            settings | {"interval_s": LIVE_INTERVAL_S, "write_gap_s": 0, "broker": broker}
        )
        return Link(board.boot(lambda: int(time.monotonic() * 1000)))

    async def _sample(self, board: SimulatedBoard, monitor: Monitor, link: Link) -> None:
        while True:
            board.sample(monitor.read(time.time() - self._network.clock.start_s).astype("<f4").tobytes())
            link.wake()
            await asyncio.sleep(board.node.sample_wait_ms() / 1000)


async def _wait_or_raise(tasks: list[asyncio.Task[None]], seconds: float) -> None:
    """Wait, and pass on the error of any task that has failed meanwhile."""
    for task in (await asyncio.wait(tasks, timeout=seconds))[0]:
        task.result()


async def stop_all(tasks: list[asyncio.Task[None]]) -> None:
    """Cancel the tasks until all have ended. Before Python 3.12, `wait_for` can swallow a cancellation."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.05)


@contextmanager
def open_demo(seed: int, progress: OnProgress) -> Iterator[Demo]:
    """Fill a throwaway site with the fleet's history up to now, and serve it on a free loopback port."""
    model, now = load_model(), time.time()
    fleet = DemoFleet(seed, now, model.features)
    world = fleet.monitored_world()
    clock = Clock(now - world.end_s)
    # The kernel is interpreted: compiling it would take longer than this whole history.
    boards = LocalBoards(Kernel(model.node_tables()))
    with (
        throwaway_site(None, "demo") as site,
        site.open_store() as store,
        Aggregator(site, store, model, clock) as aggregator,
    ):
        aggregator.tick()  # this enters the site in its database
        with editing(store, site.name, _AUTHOR, clock) as register:
            fleet.add_assets(register)
        network = Network(world, boards, aggregator, clock)
        advance(network, world.end_s - 1, progress)
        aggregator.clock = time.time
        with editing(store, site.name, _AUTHOR) as register:
            fleet.record_work(register)
        import_table(Queries(store, site.name), site.name, fleet.laboratory_file(), _AUTHOR)
        aggregator.tick()  # this raises the samples' alarms
        with Service(aggregator, "127.0.0.1:0", gather_s=0.1) as service:
            yield Demo(fleet, network, boards, service)
