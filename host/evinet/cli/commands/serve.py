"""`evinet serve`: run the aggregator and the dashboard."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evinet.cli.ending import outlive_standard_output
from evinet.cli.output import Format, FormatOption, remark
from evinet.cli.sites import DatabaseOption, SiteOption
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH

if TYPE_CHECKING:
    from evinet.aggregator.service import Service
    from evinet.web.server import Dashboard

app = typer.Typer()


def _option(panel: str, text: str, **more: object) -> object:
    return typer.Option(help=text, rich_help_panel=panel, **more)  # type: ignore[call-overload]


@app.command()
def serve(
    context: typer.Context,
    site: SiteOption = DEFAULT_PATH,
    name: Annotated[str | None, typer.Option(help="The name of a new site; by default its folder's.")] = None,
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
    webhook: Annotated[
        str | None, typer.Option(envvar="EVINET_WEBHOOK", metavar="URL", help="POST each alarm event here.")
    ] = None,
    publish: Annotated[bool, typer.Option(help="Publish diagnoses and alarms as JSON over MQTT.")] = True,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print alarms only, not each diagnosis.")] = False,
    output_format: FormatOption = Format.table,
) -> None:
    """Receive the nodes' readings, store and diagnose them, raise alarms, and serve the dashboard."""
    from evinet.aggregator.aggregator import Aggregator
    from evinet.aggregator.service import Service
    from evinet.cli.live import BatchPrinter
    from evinet.fleet.queries import Queries
    from evinet.model import load_model
    from evinet.mqtt.address import Endpoint
    from evinet.site.folder import Site

    if web_key and not web_certificate:
        raise EvinetError("--web-key needs its --web-certificate")
    https = {"certificate": web_certificate, "key": web_key}
    context.with_resource(_remarking())
    outlive_standard_output()
    if web_only:
        if no_web or broker or listen or model or adopt_database or retention_days:
            raise EvinetError("--web-only runs no aggregator: give it only --site, --database and --web...")
        _serve_alone(site, database, web, https)
        return
    if broker and (listen or tls or certificate or key):
        raise EvinetError(
            "--listen, --tls, --certificate and --key are for the embedded broker, not for --broker"
        )
    if not broker and (username or ca):
        raise EvinetError("--username and --ca are for a broker that is given with --broker")
    if key and not certificate:
        raise EvinetError("--key needs its --certificate")
    chosen = load_model(model) if model else None
    place = Site.open(site, name=name)
    chosen = chosen or place.default_model()
    if tls and not certificate:
        from evinet.site.certificates import own_certificate

        _, certificate, key = own_certificate(place)
    endpoint = None
    if broker:
        own = place.host_credentials
        login = (
            (username, os.environ.get("EVINET_BROKER_PASSWORD")) if username else (own.username, own.password)
        )
        endpoint = Endpoint.parse(broker, *login, ca)

    with ExitStack() as stack:
        store = stack.enter_context(place.open_store(database, adopt=adopt_database))
        printer = BatchPrinter(place.name, output_format, alarms_only=quiet)
        aggregator = Aggregator(
            place,
            store,
            chosen,
            rule=rule,
            on_batch=printer,
            retention_days=retention_days,
            steady=time.monotonic,
        )
        options = {"certificate": certificate, "key": key, "webhook": webhook, "publish": publish}
        service = Service(aggregator, listen or "127.0.0.1", endpoint, **options)  # type: ignore[arg-type]
        dashboard = None
        if not no_web:
            from evinet.web.server import Dashboard

            dashboard = Dashboard(Queries(store, place.name), site, web, service=service, **https)
        stack.enter_context(service)
        _run_until_stopped(service, dashboard and stack.enter_context(dashboard), embedded=not broker)


def _serve_alone(folder: Path, database: str | None, address: str, https: dict[str, Any]) -> None:
    """Given a `database`, the folder need be no site: it only holds the logins."""
    from evinet.fleet.queries import Queries
    from evinet.site.folder import Site
    from evinet.store.database import Store
    from evinet.web.server import Dashboard

    with Store.at(database) if database else Site.open(folder, create=False).open_store() as store:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with Dashboard(Queries(store), folder, address, **https) as dashboard:
            stopping = threading.Event()
            _stop_on_signals(stopping.set)
            _announce(dashboard)
            remark(f"Serving sites from the database {store.name}, with no aggregator. Ctrl-C stops it.")
            while not stopping.wait(1):
                pass


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).splitlines():
            remark(f"{record.levelname.lower()}: {line}")


@contextmanager
def _remarking() -> Iterator[None]:
    logging.getLogger("evinet").addHandler(remarks := _Remarks())
    try:
        yield
    finally:
        logging.getLogger("evinet").removeHandler(remarks)


def _stop_on_signals(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop())


def _announce(dashboard: "Dashboard") -> None:
    remark(f"The dashboard is at {dashboard.url}")
    logins = dashboard.logins
    if (dashboard.exposed or logins.in_use) and not logins.all():
        remark(f"Nobody can log in yet: evinet logins add NAME --site {logins.folder.parent}")
    if dashboard.exposed and not dashboard.encrypted:
        remark("warning: without --web-certificate, its passwords cross the network in the clear")


def _run_until_stopped(service: "Service", dashboard: "Dashboard | None", embedded: bool) -> None:
    _stop_on_signals(service.stop)
    if dashboard:
        _announce(dashboard)
    aggregator = service.aggregator
    remark(
        f"Serving site {aggregator.site.name} on the {'embedded ' * embedded}broker at {service.address},"
        f" with model {aggregator.model.id.hex()} and the database {aggregator.store.name}. Ctrl-C stops it."
    )
    if not aggregator.site.nodes():
        remark(f"No node is provisioned yet: evinet flash --site {aggregator.site.path} --node ID --asset ID")
    while not service.wait(1):
        pass
