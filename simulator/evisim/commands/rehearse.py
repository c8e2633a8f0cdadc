"""`evinet rehearse`: watch a made-up fault reach your own inbox and SCADA."""

import signal
import threading
import time
from contextlib import closing
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evinet.cli.ending import outlive_standard_output
from evinet.cli.output import remark, remarking
from evinet.cli.sites import SiteOption
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH, Site
from evisim.commands.running import SeedOption

if TYPE_CHECKING:
    from evinet.store.database import Store
    from evisim.rehearsal.monitors import StandIn
    from evisim.rehearsal.playing import Rehearsal

app = typer.Typer()

_REMOVED = "Removed the rehearsal's readings, nodes and open alarms, and retired its assets."


@app.command()
def rehearse(
    context: typer.Context,
    scenario: Annotated[
        str | None, typer.Argument(help="A scenario's file or built-in name; by default one arc.")
    ] = None,
    site: SiteOption = DEFAULT_PATH,
    remove: Annotated[
        bool, typer.Option("--remove", help="Only take out what a rehearsal that was killed has left.")
    ] = False,
    substation: Annotated[str, typer.Option(help="Put its assets there, to try a route of messages.")] = "",
    interval: Annotated[float, typer.Option(min=1, max=3600, help="Seconds between readings.")] = 5.0,
    minutes: Annotated[float, typer.Option(min=0, max=10_080, help="End by itself after this long.")] = 30.0,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="HOST:PORT of the stand-in monitors.")
    ] = "127.0.0.1:0",
    broker: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="By default the broker that `serve` uses.")
    ] = None,
    ca: Annotated[Path | None, typer.Option(help="The broker's authority, if it is not the site's.")] = None,
    seed: SeedOption = 0,
) -> None:
    """Play a made-up fault into a running site, on assets of its own. Ending it removes it."""
    from evinet.polling.finding import broker_from_here
    from evisim.rehearsal import cast, playing
    from evisim.scenarios import load_scenario

    context.with_resource(remarking())
    outlive_standard_output()
    place = context.with_resource(closing(Site.open(site, create=False)))
    if not place.database.id:
        raise EvinetError(
            f"site {place.name} has never been served; start `evinet serve --site {site}` first"
        )
    store = context.with_resource(place.open_store())
    if remove:
        with playing.alone(place):
            remark("No rehearsal was left in the site." if cast.remove(place, store) is None else _REMOVED)
        return
    script = playing.Script(load_scenario(scenario or playing.ARC), seed, interval, substation, listen)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with playing.rehearsing(
        place, store, broker_from_here(place, broker, ca, None), script, _show
    ) as running:
        _announce(running, minutes)
        if not scenario:
            remark(f"The arc comes in {7 * interval:g} s, and the alarm with the reading after it.")
        _follow_alarms(place.name, store, running, stopping, time.monotonic() + 60 * minutes)
    remark(_REMOVED)


def _announce(running: "Rehearsal", minutes: float) -> None:
    from evinet.scada.points import place_of

    remark(f"Rehearsing, with stand-in monitors at {running.monitors_at}. Real people get the messages.")
    for entry in running.assets:
        unit, first = place_of(entry.number)
        remark(f"{entry.asset.display_name} has the SCADA registers from {first} of unit {unit}.")
    remark(f"Ctrl-C ends the rehearsal and removes it, as will happen after {minutes:g} min.")


def _show(asset: str, monitor: "StandIn") -> None:
    from evinet.channels import channel

    gases = (
        f"{channel(gas).label} {ppm:.1f}" for gas in monitor.measures if not isnan(ppm := monitor.ppm[gas])
    )
    _print(asset, ", ".join(gases) or "nothing measured")


def _print(asset: str, text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')}  {asset}  {text}\n", end="", flush=True)


def _follow_alarms(
    site: str, store: "Store", running: "Rehearsal", stopping: threading.Event, deadline: float
) -> None:
    """Say when the site has raised an alarm, so that a missing message is known to be the route's fault."""
    from evinet.store.alarms import open_alarms

    told = set()
    while not stopping.wait(0.5) and time.monotonic() < deadline:
        with store.reading() as db:
            by_asset = open_alarms(db, site, None)
        for entry in running.assets:
            for alarm in by_asset.get(entry.row_id, ()):
                if (entry.row_id, alarm) not in told:
                    told.add((entry.row_id, alarm))
                    about = " about a node" * (alarm.subject == "node")
                    _print(entry.asset.display_name, f"ALARM{about} ({alarm.severity}): look for its message")
