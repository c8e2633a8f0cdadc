"""A scenario made real for one seed: each transformer's oil, and each node's sensors, link, power and clock.

Every part draws from a random stream of its own, so two designs under one seed meet the same faults.
"""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from evinet.errors import EvinetError
from evinet.gas import GASES
from evinet.tables import Table, read_table
from evisim.links import SimulatedLink
from evisim.monitors import Monitor
from evisim.scenarios.schema import Interruption, Nodes, Scenario, Transformer
from evisim.spells import DAY_S, Spells, random_spells, spell_of
from evisim.transformers import Oil, logged_oil, modelled_oil

LogReader = Callable[[Path], Table]


@dataclass
class Station:
    """One node's surroundings. `clock_rate` is its seconds for each true second."""

    name: str
    asset: str
    settings: Nodes
    monitor: Monitor
    link: SimulatedLink
    power_cuts: Spells
    clock_rate: float
    rng: random.Random


@dataclass
class World:
    oils: dict[str, Oil]
    stations: list[Station]
    end_s: float

    @property
    def readings(self) -> float:
        """About how many readings the nodes will take."""
        return sum(self.end_s / 3600 / station.settings.interval_hours for station in self.stations)


def build_world(
    scenario: Scenario, seed: int, features: Sequence[str], reader: LogReader | None = None
) -> World:
    """`features` are the model's. `reader` reads the logs that stand in for transformers."""
    world = World({}, [], scenario.days * DAY_S)
    read_log = cache(lambda path: logged_oil(reader(path) if reader else read_table(path, features=features)))
    for place, transformer in enumerate(scenario.transformers):
        _check_features(transformer, scenario.nodes_of(transformer), features)
        for copy, name in enumerate(transformer.names()):
            if transformer.log:
                oil = read_log(transformer.log)
            else:
                oil = modelled_oil(transformer, scenario.days, np.random.default_rng([seed, place, copy, 0]))
                oil.ppm = oil.ppm[:, [GASES.index(feature) for feature in features]]
            world.oils[name] = oil
            world.stations += [
                _station(scenario, transformer, name, number, oil, features, [seed, place, copy, number])
                for number in range(1, scenario.nodes_of(transformer).count + 1)
            ]
    return world


def _check_features(transformer: Transformer, nodes: Nodes, features: Sequence[str]) -> None:
    if not transformer.log and not set(features) <= set(GASES):
        raise EvinetError(
            f"transformer {transformer.name} makes gas, but the model reads {', '.join(features)};"
            " give it a log of those, or use --cases"
        )
    measured = [gas for index in range(nodes.count) for gas in nodes.gases_of(index) or ()]
    for key, names in (("gases", measured), ("detection_limit_ppm", nodes.detection_limit_ppm)):
        for name in names:
            if name not in features:
                allowed = ", ".join(features)
                raise EvinetError(
                    f'nodes.{key} of transformer {transformer.name}: "{name}" should be one of {allowed}'
                )


def _station(
    scenario: Scenario,
    transformer: Transformer,
    asset: str,
    number: int,
    oil: Oil,
    features: Sequence[str],
    entropy: list[int],
) -> Station:
    nodes, links, end_s = scenario.nodes_of(transformer), scenario.links, scenario.days * DAY_S
    sensing, cabling, powering = np.random.default_rng(entropy).spawn(3)

    def spells(
        events: Iterable[Interruption], per_year: float, hours: float, rng: np.random.Generator
    ) -> Spells:
        planned = [spell_of(event) for event in events if event.node in (None, number)]
        return Spells(planned + random_spells(per_year, hours, end_s, rng))

    failures = [event for event in transformer.sensor_failures if event.node in (None, number)]
    outages = spells(transformer.outages, links.outages_per_year, links.outage_hours, cabling)
    return Station(
        name=f"{asset}.{number}",
        asset=asset,
        settings=nodes,
        monitor=Monitor(
            oil, features, nodes.gases_of(number - 1) or features, nodes, failures, end_s, sensing
        ),
        link=SimulatedLink(links, outages, random.Random(cabling.bytes(8))),
        power_cuts=spells(transformer.power_cuts, nodes.power_cuts_per_year, nodes.power_cut_hours, powering),
        clock_rate=1 + powering.uniform(-1e-6, 1e-6) * nodes.clock_drift_ppm,
        rng=random.Random(powering.bytes(8)),
    )
