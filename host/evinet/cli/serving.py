"""Putting together what `evinet serve` runs, from its settings, and running it until it is stopped."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.service import Service
from evinet.cli.live import BatchPrinter
from evinet.cli.output import Format, remark
from evinet.fleet.queries import Queries
from evinet.model import Model
from evinet.mqtt.address import Endpoint
from evinet.notify.gaps import abandoned_letters, gaps_in_routes
from evinet.notify.links import dashboard_address
from evinet.notify.webhook import Webhook
from evinet.site.folder import Site
from evinet.site.settings import Settings
from evinet.store.database import Store
from evinet.store.outbox import Outbox

if TYPE_CHECKING:
    from evinet.web.server import Dashboard


def serve_site(site: Site, store: Store, model: Model, settings: Settings, output_format: Format) -> None:
    aggregator = Aggregator(
        site,
        store,
        model,
        rule=settings.rule,
        on_batch=BatchPrinter(site.name, output_format, alarms_only=settings.quiet),
        retention_days=settings.retention_days,
        steady=time.monotonic,
    )
    service, queries = _service(aggregator, settings), Queries(store, site.name)
    dashboard = None if settings.no_web else _dashboard(queries, site.path, settings, service)
    _add_parts(service, queries, settings)
    with ExitStack() as stack:
        stack.enter_context(service)
        _stop_on_signals(service.stop)
        if dashboard:
            _announce(stack.enter_context(dashboard))
        _announce_ways_out(service, queries, settings)
        broker = "broker" if settings.broker else "embedded broker"
        remark(
            f"Serving site {site.name} on the {broker} at {service.address}, with model {model.id.hex()}"
            f" and the database {store.name}. Ctrl-C stops it."
        )
        if not site.nodes():
            remark(f"No node is provisioned yet: evinet flash --site {site.path} --node ID --asset ID")
        while not service.wait(1):
            pass


def _service(aggregator: Aggregator, settings: Settings) -> Service:
    certificate, key, endpoint = settings.certificate, settings.key, None
    if settings.tls and not certificate:
        from evinet.site.certificates import own_certificate

        _, certificate, key = own_certificate(aggregator.site)
    if settings.broker:
        own = aggregator.site.host_credentials
        password = os.environ.get("EVINET_BROKER_PASSWORD") if settings.username else own.password
        endpoint = Endpoint.parse(settings.broker, settings.username or own.username, password, settings.ca)
    listen = settings.listen or "127.0.0.1"
    return Service(aggregator, listen, endpoint, certificate=certificate, key=key, publish=settings.publish)


def _add_parts(service: Service, queries: Queries, settings: Settings) -> None:
    """A part's library is imported only if the part is asked for."""
    site, store = service.aggregator.site, service.aggregator.store
    if settings.webhook:
        service.couriers.append(Webhook(Outbox(store, site.name, Webhook.destination), settings.webhook))
    if settings.notify:
        _add_notifiers(service, queries, settings)
    if settings.modbus:
        _add_scada(service, queries, settings.modbus, settings.modbus_client)
    if settings.poll:
        from evinet.polling.part import Polling

        service.parts.append(Polling(service, settings.poll))


def _add_notifiers(service: Service, queries: Queries, settings: Settings) -> None:
    from evinet.notify.destinations import destinations_of
    from evinet.notify.notifier import Notifier

    for destination in destinations_of(settings.notify):
        notifier = Notifier(
            queries, destination, dashboard_address(settings), lambda: service.aggregator.serving
        )
        service.couriers.append(notifier)


def _add_scada(service: Service, queries: Queries, address: str, clients: list[str]) -> None:
    from evinet.scada.registers import Registers
    from evinet.scada.server import ModbusServer

    registers = Registers(queries, lambda: service.is_watching)
    service.aggregator.listeners.append(lambda batch: registers.wake() if batch.events else None)
    service.parts.append(server := ModbusServer(registers, address, clients))
    if server.is_open_to_all:
        remark(
            f"warning: without --modbus-client, anyone who reaches {server.address} can read the registers"
        )


def _announce_ways_out(service: Service, queries: Queries, settings: Settings) -> None:
    if service.couriers:
        remark(f"Alarms go out as: {', '.join(courier.destination for courier in service.couriers)}.")
    if settings.notify and not settings.public_url and "//127." in dashboard_address(settings):
        remark("The links in messages open only on this computer: see --web and --public-url.")
    in_use = service.aggregator.destinations or ()
    for warning in (*gaps_in_routes(queries, settings.notify), *abandoned_letters(queries, in_use)):
        remark(f"warning: {warning}")


def serve_dashboard(folder: Path, database: str | None, settings: Settings) -> None:
    """Given a `database`, the folder need be no site: it only holds the logins."""
    with Store.at(database) if database else Site.open(folder, create=False).open_store() as store:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with _dashboard(Queries(store), folder, settings, None) as dashboard:
            stopping = threading.Event()
            _stop_on_signals(stopping.set)
            _announce(dashboard)
            remark(f"Serving sites from the database {store.name}, with no aggregator. Ctrl-C stops it.")
            while not stopping.wait(1):
                pass


def _dashboard(queries: Queries, folder: Path, settings: Settings, service: Service | None) -> "Dashboard":
    from evinet.web.server import Dashboard

    certificate, key = settings.web_certificate, settings.web_key
    return Dashboard(queries, folder, settings.web, service=service, certificate=certificate, key=key)


def _announce(dashboard: "Dashboard") -> None:
    remark(f"The dashboard is at {dashboard.url}")
    logins = dashboard.logins
    if (dashboard.exposed or logins.in_use) and not logins.all():
        remark(f"Nobody can log in yet: evinet logins add NAME --site {logins.folder.parent}")
    if dashboard.exposed and not dashboard.encrypted:
        remark("warning: without --web-certificate, its passwords cross the network in the clear")


def _stop_on_signals(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop())
