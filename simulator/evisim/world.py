"""A scenario made real for one seed: each transformer's oil, and each node's sensors, link, power and clock.

Every part draws from a random stream of its own, so two designs under one seed meet the same faults.
"""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from evinet.errors import EvinetError
from evinet.tables import Table, read_table
from evisim.healthy_oil import NINE_GASES
from evisim.links import SimulatedLink
from evisim.monitors import Monitor
from evisim.periods import DAY_S, HOUR_S, Periods, period_of, random_periods
from evisim.scenarios.schema import Interruption, Nodes, Scenario, Transformer
from evisim.transformers import Oil, logged_oil, modelled_oil

LogReader = Callable[[Path], Table]


@dataclass
class Station:
    """One node's surroundings."""

    name: str
    asset: str
    settings: Nodes
    channels: tuple[str, ...]  # what the node sends: the model's features, then the rest that it measures
    monitor: Monitor
    link: SimulatedLink
    power_cuts: Periods
    clock_rate: float  # its seconds for each true second
    rng: random.Random


@dataclass
class World:
    oils: dict[str, Oil]  # by transformer
    stations: list[Station]
    end_s: float

    @property
    def readings(self) -> float:
        """About how many readings the nodes will take."""
        return sum(self.end_s / HOUR_S / station.settings.interval_hours for station in self.stations)

    def with_prefix(self, prefix: str) -> "World":
        """The same, with `prefix` before the name of each transformer and node."""
        oils = {prefix + name: oil for name, oil in self.oils.items()}
        stations = [replace(s, name=prefix + s.name, asset=prefix + s.asset) for s in self.stations]
        return World(oils, stations, self.end_s)


def build_world(
    scenario: Scenario, seed: int, features: Sequence[str], reader: LogReader | None = None
) -> World:
    """`features` are the model's. `reader` reads the logs that stand in for transformers."""
    return fit_nodes(scenario, build_oils(scenario, seed, features, reader), seed, features)


def build_oils(
    scenario: Scenario, seed: int, features: Sequence[str], reader: LogReader | None = None
) -> dict[str, Oil]:
    """Each transformer's oil, by name."""
    read_log = cache(lambda path: logged_oil(reader(path) if reader else read_table(path, features=features)))
    oils = {}
    for place, transformer in enumerate(scenario.transformers):
        if not transformer.log and not set(features) <= set(NINE_GASES):
            raise EvinetError(
                f"transformer {transformer.name} makes gas, but the model reads {', '.join(features)};"
                " give it a log of those, or use --cases"
            )
        for copy, name in enumerate(transformer.names()):
            rng = np.random.default_rng([seed, place, copy, 0])
            log = transformer.log
            oils[name] = read_log(log) if log else modelled_oil(transformer, scenario.days, rng)
    return oils


def fit_nodes(scenario: Scenario, oils: Mapping[str, Oil], seed: int, features: Sequence[str]) -> World:
    """Put the scenario's nodes on the oil of each of its transformers."""
    world = World({}, [], scenario.days * DAY_S)
    for place, transformer in enumerate(scenario.transformers):
        nodes = scenario.nodes_of(transformer)
        for copy, name in enumerate(transformer.names()):
            oil = world.oils[name] = oils[name]
            _check_channels(transformer, nodes, oil.channels)
            world.stations += [
                _station(scenario, transformer, name, number, oil, features, [seed, place, copy, number])
                for number in range(1, nodes.count + 1)
            ]
    return world


def _check_channels(transformer: Transformer, nodes: Nodes, allowed: Sequence[str]) -> None:
    measured = [gas for index in range(nodes.count) for gas in nodes.gases_of(index) or ()]
    for key, names in (("gases", measured), ("detection_limit_ppm", nodes.detection_limit_ppm)):
        for name in names:
            if name not in allowed:
                raise EvinetError(
                    f"nodes.{key} of transformer {transformer.name}:"
                    f' "{name}" should be one of {", ".join(allowed)}'
                )


def _station(
    scenario: Scenario,
    transformer: Transformer,
    asset: str,
    number: int,
    oil: Oil,
    features: Sequence[str],
    seeds: list[int],
) -> Station:
    nodes, links, end_s = scenario.nodes_of(transformer), scenario.links, scenario.days * DAY_S
    sensor_rng, link_rng, power_rng = np.random.default_rng(seeds).spawn(3)

    def periods(
        planned: Iterable[Interruption], per_year: float, hours: float, rng: np.random.Generator
    ) -> Periods:
        own = [period_of(event) for event in planned if event.node in (None, number)]
        return Periods(own + random_periods(per_year, hours, end_s, rng))

    measured = nodes.gases_of(number - 1) or oil.channels
    channels = tuple(dict.fromkeys([*features, *measured]))
    failures = [event for event in transformer.sensor_failures if event.node in (None, number)]
    outages = periods(transformer.outages, links.outages_per_year, links.outage_hours, link_rng)
    cuts = periods(transformer.power_cuts, nodes.power_cuts_per_year, nodes.power_cut_hours, power_rng)
    return Station(
        name=f"{asset}.{number}",
        asset=asset,
        settings=nodes,
        channels=channels,
        monitor=Monitor(oil, channels, measured, nodes, failures, end_s, sensor_rng),
        link=SimulatedLink(links, outages, random.Random(link_rng.bytes(8))),
        power_cuts=cuts,
        clock_rate=1 + power_rng.uniform(-1e-6, 1e-6) * nodes.clock_drift_ppm,
        rng=random.Random(power_rng.bytes(8)),
    )
