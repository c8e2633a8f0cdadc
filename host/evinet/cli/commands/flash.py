import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.output import remark
from evinet.cli.sites import SiteOption
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH

app = typer.Typer()

_SETTINGS = "Settings, which override the file's"


@app.command()
def flash(
    node: Annotated[str, typer.Option(metavar="ID", help="The node's name, unique in the site.")],
    asset: Annotated[str, typer.Option(metavar="NAME", help="The name or id of what it watches.")],
    port: Annotated[
        str | None, typer.Option(help="The board's serial port. Found if there is only one.")
    ] = None,
    chip: Annotated[str | None, typer.Option(help="esp32, esp32s2, esp32s3, esp32c3 or esp32c6.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the files here, not to a board.")
    ] = None,
    site: SiteOption = DEFAULT_PATH,
    model: Annotated[
        str | None, typer.Option(help="A model file, or `built-in`. It becomes this asset's model.")
    ] = None,
    image: Annotated[Path | None, typer.Option(help="A MicroPython image, in place of a download.")] = None,
    erase: Annotated[
        bool, typer.Option("--erase", help="Erase the flash first. A node's unsent readings are kept.")
    ] = False,
    psram: Annotated[
        bool, typer.Option("--psram", help="The board has PSRAM: write the MicroPython that uses it.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write MicroPython, if needed, unasked.")] = False,
    wait: Annotated[int, typer.Option(min=0, help="Seconds to wait for the first reading; 0 not to.")] = 120,
    settings: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    wifi: Annotated[str | None, typer.Option(help="The network's name.", rich_help_panel=_SETTINGS)] = None,
    wifi_password: Annotated[
        str | None,
        typer.Option(
            envvar="EVINET_WIFI_PASSWORD", help="Asked for if not given.", rich_help_panel=_SETTINGS
        ),
    ] = None,
    ethernet: Annotated[
        str | None,
        typer.Option(
            metavar="BOARD", help="Wired, on a board such as wt32-eth01.", rich_help_panel=_SETTINGS
        ),
    ] = None,
    static_ip: Annotated[
        str | None, typer.Option(help="In place of DHCP, as in 192.168.1.60/24.", rich_help_panel=_SETTINGS)
    ] = None,
    gateway: Annotated[
        str | None, typer.Option(help="The router, with --static-ip.", rich_help_panel=_SETTINGS)
    ] = None,
    broker: Annotated[
        str | None, typer.Option(help="HOST or HOST:PORT, as the board sees it.", rich_help_panel=_SETTINGS)
    ] = None,
    broker_username: Annotated[
        str | None, typer.Option(help="In place of the node's own login.", rich_help_panel=_SETTINGS)
    ] = None,
    broker_password: Annotated[
        str | None, typer.Option(help="In place of the node's own password.", rich_help_panel=_SETTINGS)
    ] = None,
    ca: Annotated[
        Path | None, typer.Option(help="Use TLS, trusting this PEM file.", rich_help_panel=_SETTINGS)
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(help="Seconds between readings; 3600 if not given.", rich_help_panel=_SETTINGS),
    ] = None,
    sensor: Annotated[
        list[str] | None,
        typer.Option(
            help="'demo', 'opt100 tx=25 rx=26' and the like; repeatable.", rich_help_panel=_SETTINGS
        ),
    ] = None,
) -> None:
    """Install and provision a node on an ESP32, or write its files to a folder."""
    from evinet.boards.chips import CHIPS, chip_named
    from evinet.boards.provision import Order, write_folder
    from evinet.boards.sensors import parse_sensor
    from evinet.boards.settings import load_settings

    options = {
        "wifi.ssid": wifi,
        "ethernet.board": ethernet,
        "static_ip.address": static_ip,
        "static_ip.gateway": gateway,
        "broker.address": broker,
        "broker.username": broker_username,
        "broker.password": broker_password,
        "broker.ca": ca,
        "interval_s": interval,
        "sensors": [parse_sensor(text) for text in sensor] if sensor else None,
    }
    order = Order.for_asset(site, node, asset, load_settings(settings, options, wifi_password, site), model)
    if any(each.type == "demo" for each in order.settings.sensors):
        remark(f"The demo sensor makes its readings up, so they will say nothing about {asset}")
    if unknown := order.unknown_channels():
        remark(f"Not a known channel, so stored and charted but not diagnosed: {', '.join(unknown)}")
    if other := order.other_asset():
        remark(f"This moves {node} from {other} to {asset}. A second board needs a --node name of its own")

    if out:
        if port or not (named := chip or order.settings.chip):
            raise EvinetError(f"--out takes no --port, and needs --chip: one of {', '.join(CHIPS)}")
        wanted = chip_named(named).with_psram_image() if psram else chip_named(named)
        order.check_broker(remark)
        files = write_folder(order, wanted, out)
        size = sum(map(len, files.values()))
        print(f"Wrote {node}'s {len(files)} files for the {wanted.title} to {out}: {size:,} bytes")
        if missing := order.settings.missing():
            print(f"Still missing before it can report: {'; '.join(missing)}")
        return

    from evinet.boards.flashing import Flasher
    from evinet.boards.micropython import ImageChoices
    from evinet.boards.ports import Port

    network = order.settings.wifi
    if network and network.password is None and sys.stdin.isatty():
        typed = typer.prompt(f"Password of {network.ssid}", "", hide_input=True, show_default=False, err=True)
        order = replace(order, settings=load_settings(settings, options, typed, site))
    if missing := order.settings.missing():
        raise EvinetError(f"give --settings FILE, or what is missing: {'; '.join(missing)}")

    def agree(question: str) -> None:
        if not yes and not sys.stdin.isatty():
            raise EvinetError(f"{question} Run this again with --yes to agree")
        if not yes and not typer.confirm(question, err=True):
            raise EvinetError("nothing was written")

    order.check_broker(remark)
    choices = ImageChoices(image, erase, psram)
    Flasher(order, Port(port), remark, agree, chip_named(chip) if chip else None, choices).flash(wait)
    print(
        f"{node} is flashed"
        + (f", and the aggregator has stored its first reading of {asset}" if wait else "")
    )
