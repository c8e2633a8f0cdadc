"""Virtual time: a queue of events that drives the real firmware and the real aggregator."""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from evinet.aggregator.aggregator import Aggregator
from evinode import wire
from evisim.boards.board import Reply, Step
from evisim.boards.runtimes import Boards, provision, simulated_sensors
from evisim.periods import HOUR_S
from evisim.world import Station, World

# A reading is taken at the first quarter of an interval after the firmware asks for it. Nodes whose clocks
# have drifted a little thus still report together, and the aggregator takes them in one batch.
_SLOTS_AN_INTERVAL = 4
_GATHER_S = 0.5
_TICKS_WRAP = 1 << 30  # MicroPython's millisecond counter starts again from 0 here
_WRITE_EDGES = 6  # storing a reading takes up to three writes to flash, and a cut comes before or after one


@dataclass(eq=False)
class NodeRun:
    """One node in a run, and what it has done so far."""

    index: int
    station: Station
    up_topic: str
    slot_s: float  # a quarter of its interval
    powered: bool = False
    booted_s: float = 0.0
    first_tick_ms: int = 0
    sample_s: float = math.inf  # when it takes its next reading
    wake_s: float = math.inf  # when it next runs, for that or to send something again
    spooled: int = 0  # how many readings have reached its flash
    waiting: int = 0  # those of them that are not yet acknowledged
    bytes_sent: int = 0


class Clock:
    """Unix seconds for the aggregator. `elapsed_s` counts from the start of the scenario."""

    def __init__(self, start_s: float) -> None:
        self.start_s = start_s
        self.elapsed_s = 0.0

    def __call__(self) -> float:
        return self.start_s + self.elapsed_s


class Network:
    """Puts a world's nodes on `boards`, and joins them to an aggregator that reads `clock`."""

    def __init__(self, world: World, boards: Boards, aggregator: Aggregator, clock: Clock) -> None:
        self.boards, self.aggregator, self.clock = boards, aggregator, clock
        self._queue: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count()
        self._inbox: list[tuple[str, bytes]] = []
        options = [
            {
                "interval_s": station.settings.interval_hours * HOUR_S,
                "spool_bytes": station.settings.spool_kb * 1024,
                "sensors": simulated_sensors(station.channels),
            }
            for station in world.stations
        ]
        self.installed = provision(aggregator.site, {s.name: s.asset for s in world.stations}, options)
        boards.install(self.installed)
        self.nodes = [
            NodeRun(index, station, own.topic(wire.UP), own.settings["interval_s"] / _SLOTS_AN_INTERVAL)
            for index, (station, own) in enumerate(zip(world.stations, self.installed, strict=True))
        ]
        self._by_topic = {
            own.topic(wire.DOWN): run for own, run in zip(self.installed, self.nodes, strict=True)
        }
        for node in self.nodes:
            self._at(-node.slot_s / 2, self._power_on, node)
            for start_s, end_s in node.station.power_cuts.merged():
                self._at(start_s, self._power_off, node)
                self._at(end_s, self._power_on, node)
            for _, end_s in node.station.link.outages.merged():
                self._at(end_s, self._reconnect, node)
        self._tick_s = min(node.slot_s for node in self.nodes) * _SLOTS_AN_INTERVAL
        self._at(self._tick_s / 2 / _SLOTS_AN_INTERVAL, self._tick)

    def run_until(self, elapsed_s: float) -> None:
        queue, clock = self._queue, self.clock
        with np.errstate(over="ignore"):  # what float32 cannot hold reaches the node as infinity
            while queue[0][0] <= elapsed_s:
                clock.elapsed_s, _, action, arguments = heapq.heappop(queue)
                action(*arguments)
        clock.elapsed_s = elapsed_s

    def _at(self, time_s: float, action: Callable[..., None], *arguments: Any) -> None:
        heapq.heappush(self._queue, (time_s, next(self._order), action, arguments))

    def _power_on(self, node: NodeRun) -> None:
        node.powered, node.booted_s = True, self.clock.elapsed_s
        node.first_tick_ms = node.station.rng.randrange(_TICKS_WRAP)
        self._step(node, boot=True, connect=True)

    def _power_off(self, node: NodeRun) -> None:
        """Half of all cuts are made to strike around the writing of a reading, where they can do harm."""
        rng = node.station.rng
        if node.powered and rng.random() < 0.5:
            self._step(node, sample=True, cut=rng.randint(1, _WRITE_EDGES))
        node.powered = False

    def _reconnect(self, node: NodeRun) -> None:
        if node.powered:
            self._step(node, connect=True)

    def _wake(self, node: NodeRun) -> None:
        if node.powered and node.wake_s == self.clock.elapsed_s:
            node.wake_s = math.inf
            self._step(node, sample=node.sample_s <= self.clock.elapsed_s)

    def _deliver(self, node: NodeRun, message: bytes) -> None:
        if node.powered:
            self._step(node, message=message)

    def _step(
        self,
        node: NodeRun,
        boot: bool = False,
        connect: bool = False,
        message: bytes | None = None,
        sample: bool = False,
        cut: int = 0,
    ) -> None:
        now, station = self.clock.elapsed_s, node.station
        ticks_ms = (node.first_tick_ms + int((now - node.booted_s) * station.clock_rate * 1000)) % _TICKS_WRAP
        values = station.monitor.read(now).astype("<f4").tobytes() if sample else None
        online = now not in station.link.outages
        (reply,) = self.boards.step([Step(node.index, ticks_ms, boot, connect, message, values, cut, online)])
        if reply.message:
            node.bytes_sent += len(node.up_topic) + len(reply.message)
            for time_s in station.link.arrivals(now):
                self._at(time_s, self._arrive, node.up_topic, reply.message)
        if reply.next:  # it is 0 if the power failed in this step
            node.spooled, node.waiting = reply.next - 1, reply.next - reply.oldest
            self._plan(node, reply, reschedule=boot or sample, online=online)

    def _plan(self, node: NodeRun, reply: Reply, reschedule: bool, online: bool) -> None:
        """Wake the node for its next reading or, while it has a link, for whatever else it waits for."""
        now, ms_per_s = self.clock.elapsed_s, 1000 * node.station.clock_rate
        if reschedule:
            node.sample_s = (
                math.ceil((now + (reply.sample_wait_ms + 1) / ms_per_s) / node.slot_s) * node.slot_s
            )
        wake_s = min(node.sample_s, now + (reply.wait_ms + 1) / ms_per_s) if online else node.sample_s
        if wake_s != node.wake_s:
            node.wake_s = wake_s
            self._at(wake_s, self._wake, node)

    def _arrive(self, topic: str, message: bytes) -> None:
        if not self._inbox:
            self._at(self.clock.elapsed_s + _GATHER_S, self._serve)
        self._inbox.append((topic, message))

    def _serve(self) -> None:
        messages, self._inbox = self._inbox, []
        for topic, answer in self.aggregator.handle(messages):
            node = self._by_topic[topic]
            for time_s in node.station.link.arrivals(self.clock.elapsed_s):
                self._at(time_s, self._deliver, node, answer)

    def _tick(self) -> None:
        self.aggregator.tick()
        self._at(self.clock.elapsed_s + self._tick_s, self._tick)
