import os
from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.output import remark
from evinet.cli.sites import SiteOption
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH

app = typer.Typer()


@app.command()
def update(
    node: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A node to update; repeatable.")
    ] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Every node of the site, one after another.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(help="A model file, or `built-in` for this release's. By default the asset's."),
    ] = None,
    settings: Annotated[Path | None, typer.Option(help="A TOML file that replaces all the settings.")] = None,
    firmware: Annotated[bool, typer.Option("--firmware", help="Send this release's firmware.")] = False,
    wifi_password: Annotated[
        str | None, typer.Option(envvar="EVINET_WIFI_PASSWORD", help="In place of the file's.")
    ] = None,
    site: SiteOption = DEFAULT_PATH,
    broker: Annotated[str, typer.Option(help="HOST or HOST:PORT, as this computer sees it.")] = "127.0.0.1",
    username: Annotated[
        str | None, typer.Option(help="Not the site's own login. Set EVINET_BROKER_PASSWORD too.")
    ] = None,
    ca: Annotated[Path | None, typer.Option(help="Use TLS, trusting this PEM file.")] = None,
    wait: Annotated[int, typer.Option(min=1, help="Seconds to bear with a node that does not answer.")] = 180,
    trial: Annotated[
        int, typer.Option(min=1, max=86400, help="Seconds in which a node must prove it.")
    ] = 900,
) -> None:
    """Send a signed model, settings or firmware to nodes over MQTT. The aggregator must be running."""
    from contextlib import closing

    from evinet.boards.provision import choose_model
    from evinet.boards.reach import check_broker, check_reachable
    from evinet.boards.settings import load_settings, usual_authority
    from evinet.boards.updating import Change, UnansweredError, Updater
    from evinet.mqtt.address import Endpoint
    from evinet.site.folder import Site

    if bool(node) == everyone:
        raise EvinetError("name the nodes with --node, or give --all")
    if not (model or settings or firmware):
        raise EvinetError("say what to send: --model, --settings or --firmware")
    change = Change(
        choose_model(model) if model else None,
        load_settings(settings, wifi_password=wifi_password, site=site) if settings else None,
        firmware,
    )
    if change.settings:
        if not change.settings.broker or change.settings.missing():
            missing = "; ".join(what.partition(" (")[0] for what in change.settings.missing())
            raise EvinetError(f"{settings} would replace all of a node's settings, and lacks {missing}")
        check_reachable(change.settings.broker.endpoint, site)

    with closing(Site.open(site, create=False)) as opened:
        admitted = {each.name: each for each in opened.nodes() if not each.revoked}
        names = list(dict.fromkeys(node or admitted))
        if unknown := [name for name in names if name not in admitted]:
            raise EvinetError(
                f"site {opened.name} has no node {unknown[0]!r}, or revoked it; see `evinet nodes`"
            )
        if not names:
            raise EvinetError(f"site {opened.name} has no nodes")
        if change.settings:
            check_broker(change.settings, opened, remark)
        ca = ca or usual_authority(site, broker, username)
        own = opened.host_credentials
        password = os.environ.get("EVINET_BROKER_PASSWORD") if username else own.password
        updater = Updater(
            opened, Endpoint.parse(broker, username or own.username, password, ca), remark, wait, trial
        )
        unanswered = []
        for done, name in enumerate(names, 1):
            try:
                sent = updater.update(admitted[name], change)
            except UnansweredError as error:
                remark(str(error))
                unanswered.append(name)
            except EvinetError:
                # What one node could not take is not tried on the rest of a fleet.
                if left := names[done:]:
                    remark(f"Not sent to the other {len(left)}: {' '.join(left)}")
                raise
            else:
                print(name, "kept the update" if sent else "has that model already", flush=True)
        if unanswered:
            raise EvinetError(f"not updated, for want of an answer: {' '.join(unanswered)}")
