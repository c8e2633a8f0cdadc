"""Seeded random schedules of every failure, and the promises that must hold through each.

The ledger is kept outside the product: what each sensor gave, when, and whether it reached flash.
"""

import gc
import random
import sys
from collections import Counter
from contextlib import contextmanager
from functools import cache
from math import isnan
from types import FunctionType, ModuleType
from typing import NamedTuple

import numpy as np
import pytest
from sqlalchemy import select

from evinet.aggregator.aggregator import Aggregator
from evinet.assets import NORMAL
from evinet.fleet.queries import Queries
from evinet.gas import GASES
from evinet.model import compiled_kernel, load_model
from evinet.store import schema
from evinet.store.database import Store
from evinet.store.readings import READING_COLUMNS, reading_of
from evinode.spool import SEGMENT_BYTES
from evisim.boards.runtimes import LocalBoards
from evisim.network import Clock, Network
from evisim.periods import DAY_S, HOUR_S
from evisim.scenarios import Scenario
from evisim.scenarios.schema import Links
from evisim.sensors import FAILURE_KINDS, QUIET_PPM
from evisim.simulation import start_of
from evisim.sites import throwaway_site
from evisim.world import build_world

PROBES = 12
model = cache(load_model)


def random_scenario(seed, intervals=None):
    rng = random.Random(seed)
    hours = rng.choice([0.25, 1, 4, 24])
    overflowing = rng.random() < 0.3
    days = (intervals or (150 if overflowing else rng.randint(20, 50))) * hours / 24

    def sometimes(*values):
        return rng.choice([0, *values])

    def period(**more):
        return {"day": rng.uniform(0, days), "days": rng.uniform(0, days / 2), **more}

    count = rng.randint(1, 2 if overflowing else 3)
    a_few_times = 365 / days * 3
    transformer = {
        "name": "unit",
        "usual_ppm": QUIET_PPM,  # so little gas that fresh evidence does give normal
        "faults": [
            {"day": rng.uniform(0, days), "class": "any", "ppm_per_day": [10 / days, 500 / days]}
            for _ in range(sometimes(0, 1, 2))
        ],
        "repairs": [rng.uniform(0, days) for _ in range(sometimes(1))],
        "degassings": [rng.uniform(0, days) for _ in range(sometimes(1))],
        "sensor_failures": [
            period(kind=rng.choice(FAILURE_KINDS), node=rng.choice([None, count]))
            for _ in range(sometimes(1, 2))
        ],
        "power_cuts": [period() for _ in range(sometimes(0, 1))],
        "outages": [{"day": rng.uniform(0, days / 8), "days": days * rng.uniform(0.7, 0.87)}]
        if overflowing
        else [period() for _ in range(sometimes(1))],
    }
    nodes = {
        "count": count,
        "interval_hours": hours,
        "gases": rng.choice([None, None, [["h2"], ["ch4", "c2h4", "c2h2"]]]),
        "detection_limit_ppm": rng.choice([{}, {"h2": 2, "c2h2": 0.5}]),
        "failed_reads": sometimes(0.1),
        "clock_drift_ppm": sometimes(50, 2000),
        "power_cuts_per_year": min(3650, sometimes(a_few_times, 3 * a_few_times)),
        "power_cut_hours": hours * rng.choice([0.01, 1, 3]),
        "spool_kb": 8,
    }
    links = {
        "loss": sometimes(0.05, 0.3, 0.8),
        "repeat": sometimes(0.2),
        "delay_s": rng.choice([0.05, 0.05, 3]),
        "late": sometimes(0.1, 0.1, 0.9),
        "late_hours": hours * rng.choice([0.1, 5]),
        "outages_per_year": min(3650, sometimes(a_few_times)),
        "outage_hours": hours * 3,
    }
    return Scenario.model_validate(
        {"version": 1, "days": days, "nodes": nodes, "links": links, "transformer": [transformer]}
    )


class Entry(NamedTuple):
    taken_s: float
    values: dict[str, float]  # by channel, for those that were measured


class Ledger(LocalBoards):
    """Boards that note each reading which reaches flash, by (node, epoch, number)."""

    def __init__(self, clock):
        super().__init__(compiled_kernel(model().node_tables()))
        self.entries, self.held_when_full, self.torn_writes = {}, set(), 0
        self._clock, self._last = clock, {}

    def step(self, steps):
        (step,) = steps
        board = self.boards[step.board]
        name, used = board.settings.node, sum(map(len, board.flash.files.values()))
        assert used <= board.settings.spool_bytes + SEGMENT_BYTES, "the spool has outgrown its limit"
        if step.values:
            given = zip(board.channels, np.frombuffer(step.values, "<f4").tolist(), strict=True)
            measured = {channel: value for channel, value in given if not isnan(value)}
            self._last[name] = Entry(self._clock.elapsed_s, measured)
            if used > 0.95 * board.settings.spool_bytes:
                spool = board.node.spool
                self.held_when_full |= {(name, spool.epoch, n) for n in range(spool.oldest, spool.next)}
        (reply,) = super().step(steps)
        self.torn_writes += not reply.next
        # After a cut, only the next boot can tell whether the last reading was written.
        key = name, board.node.spool.epoch, reply.next - 1
        if reply.next > 1 and key not in self.entries:
            self.entries[key] = self._last.pop(name)
        return [reply]


class Soak:
    def __init__(self, site, store, scenario, seed):
        self.store, self.clock = store, Clock(start_of(scenario))
        self.world, self.ledger = build_world(scenario, seed, model().features), Ledger(self.clock)
        self.aggregator = Aggregator(site, store, model(), self.clock, on_batch=self._heard)
        self.network = Network(self.world, self.ledger, self.aggregator, self.clock)
        self.aggregator.tick()  # as a service does on starting: the fleet is listed from then on
        self.queries = Queries(store, site.name, self.clock)
        self.seen, self.events = Counter(), Counter()
        self._interval_s = scenario.nodes.interval_hours * HOUR_S
        # A node's clock is set to within half of a 30 s round trip, and then drifts.
        self._slack_s = 16 + scenario.nodes.clock_drift_ppm * 1e-6 * scenario.days * DAY_S

    def _heard(self, batch):
        self.events.update(event.id for event in batch.events)
        if any(batch.diagnoses.condition[row] == NORMAL for row in batch.current):
            self._check_fresh("published")

    def stored(self):
        """[((node, epoch, number), Reading)] for every row of the database."""
        readings, streams, nodes = schema.readings.c, schema.streams.c, schema.nodes.c
        query = select(nodes.name, streams.epoch, readings.number, *READING_COLUMNS).where(
            readings.stream_id == streams.id, streams.node_id == nodes.id
        )
        with self.store.reading() as db:
            return [((row.name, row.epoch, row.number), reading_of(row)) for row in db.execute(query)]

    def _check_fresh(self, how):
        oldest_s = self.clock.elapsed_s - 3 * self._interval_s - self._slack_s
        recent = [
            self.ledger.entries[key]
            for key, _ in self.stored()
            if self.ledger.entries[key].taken_s >= oldest_s
        ]
        measured = any(entry.values.get(gas, 0) > 0 for entry in recent for gas in GASES)
        assert measured, f"Normal is {how} at {self.clock.elapsed_s:.0f} s with no fresh reading stored"

    def probe(self):
        """Look at the fleet as the dashboard does."""
        (asset,) = self.queries.fleet()
        self.seen[f"shown {asset.condition or 'unknown'}"] += 1
        if asset.condition == "normal" or asset.diagnosis == "Normal":
            self._check_fresh("shown")

    def mend(self):
        """Repair every link, and run until each node has had power and time to empty its spool."""
        ends = [self.clock.elapsed_s]
        for station in self.world.stations:
            ends += [
                end for periods in (station.power_cuts, station.link.outages) for _, end in periods.merged()
            ]
            station.link.settings = Links()
        self.network.run_until(max(ends) + 500)
        for _ in range(5):
            if any(node.waiting for node in self.network.nodes):
                self.network.run_until(self.clock.elapsed_s + 60)
        assert not any(node.waiting for node in self.network.nodes), "a node cannot empty its spool"

    def check_accounts(self):
        entries, rows = self.ledger.entries, self.stored()
        stored = dict(rows)
        assert len(stored) == len(rows), "a reading is stored twice"
        assert not stored.keys() - entries.keys(), "a reading is stored that no node wrote"
        for key, reading in stored.items():
            assert reading.values == pytest.approx(entries[key].values, rel=1e-6), f"{key} has other values"
        missing = entries.keys() - stored.keys()
        assert not missing - self.ledger.held_when_full, "a reading is lost although its spool was never full"
        with self.store.reading() as db:
            reported = sum(db.scalars(select(schema.streams.c.missing)))
            kinds = set(db.scalars(select(schema.notices.c.kind)))
        assert reported == len(missing), f"{len(missing)} readings are missing and {reported} reported"
        assert ("dropped" in kinds) >= bool(missing), "dropped readings were not reported"
        assert not kinds & {"gap", "conflict", "raw"}, f"false reports: {kinds}"
        assert max(self.events.values(), default=1) == 1, "an alarm event was told twice"
        assert not self.aggregator.counters["internal_errors"], "the aggregator failed on a message"
        self.seen.update(
            readings=len(entries),
            dropped=len(missing),
            repeats=self.aggregator.counters["duplicates"],
            cuts_in_a_write=self.ledger.torn_writes,
            alarm_events=len(self.events),
        )

    def node_bytes(self):
        """The memory of the largest node, without its flash."""
        boards = self.ledger.boards
        return max(reachable_bytes(b.node, beyond=[b, b.flash, b.kernel]) for b in boards)


def reachable_bytes(root, beyond=()):
    seen, waiting, total = set(map(id, beyond)), [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen.add(id(item))
            total += sys.getsizeof(item)
            waiting += gc.get_referents(item)
    return total


@contextmanager
def soaking(scenario, seed):
    with throwaway_site(seed) as site, Store.in_memory() as store:
        soak = Soak(site, store, scenario, seed)
        with soak.aggregator:
            yield soak


def run_schedule(seed, scenario=None):
    """Run one schedule, raise AssertionError if a promise breaks, and return counts of what happened."""
    rng = random.Random(seed)
    with soaking(scenario or random_scenario(seed), seed) as soak:
        soak.network.run_until(0)
        at_first = soak.node_bytes()
        for time_s in sorted(rng.uniform(0, soak.world.end_s) for _ in range(PROBES)):
            soak.network.run_until(time_s)
            soak.probe()
            if rng.random() < 0.1:
                soak.aggregator.close()  # it forgets all that is not in the database
                soak.seen["aggregator restarts"] += 1
        soak.network.run_until(soak.world.end_s)
        soak.mend()
        soak.check_accounts()
        assert soak.node_bytes() < at_first + 1024, "a node's memory has grown"
        return soak.seen
