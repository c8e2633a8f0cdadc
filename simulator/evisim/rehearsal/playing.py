"""A rehearsal from start to end: stand-in monitors, polled as real ones are, into a running site."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from evinet.errors import EvinetError
from evinet.gas import GASES, is_transformer
from evinet.model import load_model
from evinet.mqtt.address import Endpoint, split_address
from evinet.polling.admitting import admit
from evinet.polling.keys import Broker
from evinet.polling.plant import Plant
from evinet.polling.poller import Poller
from evinet.polling.spools import locked
from evinet.site.folder import SPOOLS_FOLDER, Site
from evinet.store.assets import RegisterEntry
from evinet.store.database import Store
from evisim.rehearsal import cast
from evisim.rehearsal.monitors import MAX_MONITORS, StandIn, standing_in
from evisim.scenarios.schema import Scenario
from evisim.world import build_world

ARC = Path(__file__).with_name("arc.toml")


class Script(NamedTuple):
    """What to play, and how. Readings come `interval_s` apart, whatever the scenario's own interval."""

    scenario: Scenario
    seed: int = 0
    interval_s: float = 5.0
    substation: str = ""
    listen: str = "127.0.0.1:0"


class Rehearsal(NamedTuple):
    assets: list[RegisterEntry]
    monitors_at: Endpoint
    poller: Poller


@contextmanager
def alone(site: Site) -> Iterator[None]:
    """Keep a second rehearsal, or a removal, out of the site."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(site.path / SPOOLS_FOLDER, [cast.spools_of(site).name]))
        except EvinetError:
            raise EvinetError(
                "a rehearsal is running on this site; Ctrl-C there ends and removes it"
            ) from None
        yield


@contextmanager
def rehearsing(
    site: Site, store: Store, broker: Broker, script: Script, on_reading: Callable[[str, StandIn], None]
) -> Iterator[Rehearsal]:
    """Play while the block lasts, and then remove it all. `on_reading` is given the asset's display name."""
    monitors = _stand_ins(script)
    with ExitStack() as stack:
        stack.enter_context(alone(site))
        if not store.is_served(site.name):
            raise EvinetError(f"no aggregator is running; start `evinet serve --site {site.path}` first")
        address = stack.enter_context(standing_in(monitors, *split_address(script.listen, 5020)))
        cast.remove(site, store)  # what a rehearsal that was killed has left
        stack.callback(cast.remove, site, store)
        names = list(dict.fromkeys(monitor.station.asset for monitor in monitors))
        entries = cast.add_assets(site, store, names, script.substation)
        for entry in entries.values():
            if not is_transformer(site.asset_model(entry.asset.id).features):
                site.describe_asset(entry.asset.id, load_model())
        assets = {monitor: entries[monitor.station.asset].asset for monitor in monitors}
        by_node = {cast.node_name(assets[monitor].id, monitor.number): monitor for monitor in monitors}

        def after_reading(node: str, _line: str) -> None:
            monitor = by_node[node]
            on_reading(assets[monitor].display_name, monitor)
            monitor.advance()

        tables = {
            node: {
                "node": node,
                "asset": assets[monitor].id,
                "interval_s": script.interval_s,
                "sensors": [monitor.sensor_table(address)],
            }
            for node, monitor in by_node.items()
        }
        plant = Plant(Path("the rehearsal"), tables)
        poller = Poller(plant, admit(site, plant, broker), cast.spools_of(site), after_reading, made_up=True)
        poller.start()
        stack.callback(poller.stop)
        yield Rehearsal(list(entries.values()), address, poller)


def _stand_ins(script: Script) -> list[StandIn]:
    scenario = script.scenario
    wanted = sum(each.count * scenario.nodes_of(each).count for each in scenario.transformers)
    if wanted > MAX_MONITORS:
        raise EvinetError(f"a rehearsal has at most {MAX_MONITORS} nodes, and this scenario has {wanted:,}")
    stations = build_world(scenario, script.seed, GASES).stations
    return [StandIn(station, unit) for unit, station in enumerate(stations, 1)]
