"""`evinet gateway`: read a plant's monitors on this computer, for an aggregator elsewhere."""

import signal
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evinet.cli.ending import outlive_standard_output
from evinet.cli.output import remark, remarking
from evinet.cli.targets import GATEWAY_KEYS, check_targets
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH, REGISTRY_FILE, SPOOLS_FOLDER, Site

if TYPE_CHECKING:
    from evinet.polling.keys import Keys
    from evinet.polling.plant import Plant

app = typer.Typer()


@app.command()
def gateway(
    context: typer.Context,
    plant_file: Annotated[Path, typer.Argument(metavar="PLANT.toml", help="The monitors, as [[nodes]].")],
    write_keys: Annotated[
        bool,
        typer.Option("--write-keys", help="At the site: write PLANT.keys, for a gateway elsewhere, and end."),
    ] = False,
    site: Annotated[
        Path | None,
        typer.Option(envvar="EVINET_SITE", help="The site's folder, on its own computer. Not for a gateway."),
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="HOST[:PORT], or mqtts://HOST[:PORT].")
    ] = None,
    ca: Annotated[Path | None, typer.Option(help="The broker's authority, if it is not the site's.")] = None,
    username: Annotated[
        str | None, typer.Option(help="One broker login for all nodes. Set EVINET_BROKER_PASSWORD too.")
    ] = None,
    spools: Annotated[
        Path | None, typer.Option(help="Where readings wait until they are stored; by default PLANT.spools.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print troubles only, not each reading.")] = False,
) -> None:
    """Read Modbus monitors from this computer, and send their readings to the aggregator."""
    from evinet.polling import keys as key_files
    from evinet.polling.plant import read_plant

    context.with_resource(remarking())
    plant, keys_path = read_plant(plant_file), key_files.keys_file(plant_file)
    folder = site or DEFAULT_PATH
    if write_keys:
        if not broker:
            raise EvinetError("--write-keys needs --broker: the broker's address as the gateway reaches it")
        check_targets((keys_path, GATEWAY_KEYS), inputs=[plant_file])
        keys = _admit(plant, folder, broker, ca, username, from_afar=True)
        key_files.write_keys(keys_path, keys)
        remark(f"Wrote {keys_path}, for {_nodes(plant)} and the broker at {_broker(keys)}. Keep it secret.")
        remark(f"Copy it and {plant_file.name} to the gateway. There, run: evinet gateway {plant_file.name}")
        return
    if keys_path.exists() and not site:
        if broker or ca or username:
            raise EvinetError(f"{keys_path} names the broker; for another, write it again with --write-keys")
        keys = key_files.read_keys(keys_path)
        usual_spools = plant_file.with_suffix(".spools") / keys.site
    elif site or (folder / REGISTRY_FILE).exists():
        keys = _admit(plant, folder, broker, ca, username, from_afar=False)
        usual_spools = folder / SPOOLS_FOLDER
    else:
        raise EvinetError(
            f"there is neither {keys_path} nor a site here; give --site, or at the site run"
            f" `evinet gateway {plant_file.name} --write-keys --broker ADDRESS` and copy the keys here"
        )
    _run(plant, keys, spools or usual_spools, quiet)


def _admit(
    plant: "Plant", folder: Path, address: str | None, ca: Path | None, username: str | None, from_afar: bool
) -> "Keys":
    from evinet.polling.admitting import admit
    from evinet.polling.finding import broker_from_afar, broker_from_here

    with closing(Site.open(folder, create=False)) as site:
        if from_afar and address:
            return admit(site, plant, broker_from_afar(site, address, ca, username))
        return admit(site, plant, broker_from_here(site, address, ca, username))


def _run(plant: "Plant", keys: "Keys", spools: Path, quiet: bool) -> None:
    from evinet.polling.poller import Poller

    def show(node: str, line: str) -> None:
        if not quiet:
            print(f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())}  {node}  {line}")
            sys.stdout.flush()

    outlive_standard_output()
    poller, stopping = Poller(plant, keys, spools, show, on_gateway=True), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    poller.start()
    try:
        remark(
            f"Polling {_nodes(plant)} for site {keys.site}, whose broker is at {_broker(keys)}."
            f" Readings wait in {spools}. Ctrl-C stops it."
        )
        while not stopping.wait(1):
            pass
    finally:
        poller.stop()


def _nodes(plant: "Plant") -> str:
    return f"{len(plant.tables):,} node{'s' * (len(plant.tables) > 1)}"


def _broker(keys: "Keys") -> str:
    return f"{keys.broker}{' with TLS' * keys.broker.tls}"
