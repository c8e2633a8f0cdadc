"""Running a scenario from its first day to its last."""

import datetime
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from string import ascii_lowercase

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.batch import Batch
from evinet.fleet.nodes import list_nodes
from evinet.fleet.queries import Queries
from evinet.model import Model
from evinet.store.database import Store
from evisim.boards.runtimes import open_boards
from evisim.network import Clock, Network
from evisim.outcomes import Outcome, ToldEvent, Traffic, outcome_of
from evisim.periods import DAY_S
from evisim.scenarios import Scenario
from evisim.sites import throwaway_site
from evisim.world import LogReader, World, build_world

OnProgress = Callable[[float], None]

_PROGRESS_STEPS = 200
_LAST_DELIVERIES_S = 30


def start_of(scenario: Scenario) -> float:
    return datetime.datetime.combine(scenario.start, datetime.time(), datetime.UTC).timestamp()


def run_scenario(
    scenario: Scenario,
    model: Model,
    seed: int = 0,
    rule: str = "micer",
    runtime: str = "cpython",
    reader: LogReader | None = None,
    progress: OnProgress = lambda _: None,
) -> dict[str, Outcome]:
    """Return each transformer's outcome, in the scenario's order. `progress` hears the share that is done."""
    world = build_world(scenario, seed, model.features, reader)
    return _run_world(world, Clock(start_of(scenario)), model, seed, rule, runtime, progress)


def run_seeds(
    scenario: Scenario, model: Model, seeds: Sequence[int], rule: str, progress: OnProgress
) -> list[list[Outcome]]:
    """The outcomes under each of up to 26 seeds.

    All seeds run side by side as one fleet, since much of the aggregator's cost is for each batch,
    however many readings it holds. A letter before each name keeps them apart.
    """
    worlds = [
        build_world(scenario, seed, model.features).with_prefix(ascii_lowercase[place])
        for place, seed in enumerate(seeds)
    ]
    fleet = World(
        {name: oil for world in worlds for name, oil in world.oils.items()},
        [station for world in worlds for station in world.stations],
        worlds[0].end_s,
    )
    outcomes = _run_world(fleet, Clock(start_of(scenario)), model, seeds[0], rule, "cpython", progress)
    return [[outcomes[name] for name in world.oils] for world in worlds]


def _run_world(
    world: World, clock: Clock, model: Model, seed: int, rule: str, runtime: str, progress: OnProgress
) -> dict[str, Outcome]:
    told: dict[str, list[ToldEvent]] = defaultdict(list)

    def listen(batch: Batch) -> None:
        for event in batch.events:
            days = (event.time - clock.start_s) / DAY_S, clock.elapsed_s / DAY_S
            told[event.alarm.asset].append(ToldEvent(event, *days))

    with (
        throwaway_site(seed) as site,
        Store.in_memory() as store,
        Aggregator(site, store, model, clock, rule, listen) as aggregator,
        open_boards(runtime, site, model, world.readings) as boards,
    ):
        network = Network(world, boards, aggregator, clock)
        advance(network, world.end_s + _LAST_DELIVERIES_S, progress)
        queries = Queries(store, site.name, clock)
        traffic = _traffic(network, queries)
        states = {state.summary.name: state for state in queries.states()}
    return {
        name: outcome_of(states[name], oil, told[name], traffic[name], world.end_s)
        for name, oil in world.oils.items()
    }


def advance(network: Network, end_s: float, progress: OnProgress) -> None:
    with _only_errors_logged():
        for step in range(1, _PROGRESS_STEPS + 1):
            network.run_until(end_s * step / _PROGRESS_STEPS)
            progress(step / _PROGRESS_STEPS)


@contextmanager
def _only_errors_logged() -> Iterator[None]:
    """The aggregator warns of dropped readings. Here they are expected, and the outcome counts them."""
    log = logging.getLogger("evinet.aggregator")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _traffic(network: Network, queries: Queries) -> dict[str, Traffic]:
    runs, nodes = defaultdict(list), defaultdict(list)
    for run in network.nodes:
        runs[run.station.asset].append(run)
    for node in list_nodes(queries):
        nodes[node.asset].append(node)
    return {
        asset: Traffic(
            readings=sum(run.spooled for run in own),
            stored=sum(node.received for node in nodes[asset]),
            dropped=sum(node.missing for node in nodes[asset]),
            bytes_sent=sum(run.bytes_sent for run in own),
        )
        for asset, own in runs.items()
    }
