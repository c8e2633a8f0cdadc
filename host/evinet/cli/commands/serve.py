"""`evinet serve`: run the aggregator and the dashboard."""

from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.ending import outlive_standard_output
from evinet.cli.output import Format, FormatOption, remarking
from evinet.cli.sites import DatabaseOption, SiteOption
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH

_FOR_AN_AGGREGATOR = ("no_web", "broker", "listen", "retention_days", "poll", "notify", "modbus")

app = typer.Typer()


def _option(panel: str, text: str, **more: object) -> object:
    return typer.Option(help=text, rich_help_panel=panel, **more)  # type: ignore[call-overload]


@app.command()
def serve(
    context: typer.Context,
    site: SiteOption = DEFAULT_PATH,
    name: Annotated[
        str | None, typer.Option(help="The name of a new site; by default its folder's, or a random one.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(help="The model of assets that have none of their own. The site remembers it."),
    ] = None,
    rule: Annotated[str, typer.Option(help="The rule that fuses an asset's nodes.")] = "micer",
    listen: Annotated[
        str | None, _option("Embedded broker", "HOST[:PORT]; by default 127.0.0.1:1883.", metavar="ADDRESS")
    ] = None,
    tls: Annotated[
        bool, _option("Embedded broker", "Speak TLS, with a certificate that the site makes for itself.")
    ] = False,
    certificate: Annotated[Path | None, _option("Embedded broker", "A PEM certificate, for TLS.")] = None,
    key: Annotated[Path | None, _option("Embedded broker", "The certificate's private key.")] = None,
    broker: Annotated[
        str | None, _option("Another broker", "HOST[:PORT], or mqtts://HOST[:PORT].", metavar="ADDRESS")
    ] = None,
    username: Annotated[
        str | None, _option("Another broker", "Not the site's own login. Set EVINET_BROKER_PASSWORD too.")
    ] = None,
    ca: Annotated[Path | None, _option("Another broker", "Its authority's PEM certificate, for TLS.")] = None,
    web: Annotated[
        str, _option("Dashboard", "HOST[:PORT]. Beyond loopback it needs a login.", metavar="ADDRESS")
    ] = "127.0.0.1:8080",
    web_certificate: Annotated[Path | None, _option("Dashboard", "A PEM certificate, for HTTPS.")] = None,
    web_key: Annotated[Path | None, _option("Dashboard", "The certificate's private key.")] = None,
    public_url: Annotated[
        str | None, _option("Dashboard", "Its address as a phone reaches it, for links.", metavar="URL")
    ] = None,
    no_web: Annotated[
        bool, typer.Option("--no-web", help="No dashboard, API or metrics.", rich_help_panel="Dashboard")
    ] = False,
    web_only: Annotated[
        bool,
        typer.Option(
            "--web-only", help="No aggregator: show every site in the database.", rich_help_panel="Dashboard"
        ),
    ] = False,
    database: DatabaseOption = None,
    adopt_database: Annotated[
        bool, typer.Option("--adopt-database", help="Give up the site's former database for this one.")
    ] = False,
    retention_days: Annotated[
        float | None, typer.Option(help="Delete older readings. By default nothing is ever deleted.")
    ] = None,
    poll: Annotated[
        Path | None,
        _option("The plant", "Read the monitors in this file, with no board.", metavar="PLANT.toml"),
    ] = None,
    notify: Annotated[
        list[str] | None,
        _option(
            "The plant",
            "Send alarms by email, SMS or chat to this Apprise URL. Repeatable.",
            metavar="URL",
            envvar="EVINET_NOTIFY",
        ),
    ] = None,
    modbus: Annotated[
        str | None,
        _option(
            "The plant",
            "Offer the assets' state to SCADA at HOST:PORT, or at PORT on loopback.",
            metavar="ADDRESS",
        ),
    ] = None,
    modbus_client: Annotated[
        list[str] | None,
        _option(
            "The plant", "Admit only this address or network to --modbus. Repeatable.", metavar="ADDRESS"
        ),
    ] = None,
    webhook: Annotated[
        str | None,
        _option("The plant", "POST each alarm event here.", metavar="URL", envvar="EVINET_WEBHOOK"),
    ] = None,
    publish: Annotated[bool, _option("The plant", "Publish diagnoses and alarms as JSON over MQTT.")] = True,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print alarms only, not each diagnosis.")] = False,
    output_format: FormatOption = Format.table,
) -> None:
    """Receive the nodes' readings, store and diagnose them, raise alarms, and serve the dashboard.

    A site may keep these options in settings.toml in its folder. Those on the command line win.
    """
    from evinet.cli import serving
    from evinet.model import load_model
    from evinet.site.folder import Site
    from evinet.site.settings import Settings, load_settings

    given = {
        option: list(value) if isinstance(value, tuple) else value
        for option, value in context.params.items()
        if option in Settings.model_fields and _was_given(context, option)
    }
    if notify:
        given["notify"] = [{"url": url} for url in notify]
    if web_only and (model or adopt_database or given.keys() & _FOR_AN_AGGREGATOR):
        raise EvinetError("--web-only runs no aggregator: give it only --site, --database and --web...")
    settings = load_settings(site, given)
    context.with_resource(remarking())
    outlive_standard_output()
    if web_only:
        serving.serve_dashboard(site, database, settings)
        return
    chosen = load_model(model) if model else None
    place = Site.open(site, name=name)
    with place.open_store(database, adopt=adopt_database) as store:
        serving.serve_site(place, store, chosen or place.default_model(), settings, output_format)


def _was_given(context: typer.Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name != "DEFAULT"
