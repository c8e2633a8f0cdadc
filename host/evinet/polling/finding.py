"""Finding a site's broker, for nodes that run outside `serve`."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from evinet.boards.settings import usual_authority
from evinet.errors import EvinetError
from evinet.mqtt.address import Endpoint
from evinet.polling.keys import Broker
from evinet.site.certificates import broker_names, own_authority, own_certificate
from evinet.site.folder import Site
from evinet.site.settings import load_settings
from evinet.store.sites import read_sites

log = logging.getLogger(__name__)

_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def broker_from_here(site: Site, address: str | None, ca: Path | None, username: str | None) -> Broker:
    """For the site's own computer: by default the broker that `serve` last used, with the site's login."""
    if not address:
        kept = load_settings(site.path)
        address = _last_served(site) or kept.broker or kept.listen or "127.0.0.1"
        ca, username = ca or kept.ca, username or kept.username
    endpoint = _endpoint(site, address, ca, username)
    if not username:
        login = site.host_credentials
        endpoint = replace(endpoint, username=login.username, password=login.password)
    return Broker.at(replace(endpoint, host=_EVERY_INTERFACE.get(endpoint.host, endpoint.host)))


def broker_from_afar(site: Site, address: str, ca: Path | None, username: str | None) -> Broker:
    """For a gateway, whose nodes log in as themselves. The site's own certificate is made good for it."""
    endpoint = _endpoint(site, address, ca, username)
    if endpoint.host in _EVERY_INTERFACE or not endpoint.port:
        raise EvinetError(f"a gateway cannot connect to {endpoint}; give the broker's address on the network")
    if endpoint.ca and endpoint.ca == own_authority(site.path):
        if endpoint.host.lower() not in broker_names(site.path):
            own_certificate(site, [endpoint.host])
            log.warning("the broker's certificate now covers %s; restart `evinet serve`", endpoint.host)
    elif endpoint.port == 8883 and not endpoint.tls:
        raise EvinetError("port 8883 is for TLS; give --ca, or run `evinet serve --tls` once")
    return Broker.at(endpoint)


def _endpoint(site: Site, address: str, ca: Path | None, username: str | None) -> Endpoint:
    password = os.environ.get("EVINET_BROKER_PASSWORD")
    if username and password is None:
        raise EvinetError("--username needs its password in EVINET_BROKER_PASSWORD")
    return Endpoint.parse(address, username, password, ca or usual_authority(site.path, address, username))


def _last_served(site: Site) -> str | None:
    if site.database.id:
        with site.open_store() as store, store.reading() as db:
            for row in read_sites(db, site.name).values():
                if "broker" in row.status:
                    return str(row.status["broker"])
    return None
