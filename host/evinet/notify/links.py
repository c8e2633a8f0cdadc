"""The address that a message links to."""

import socket

from evinet.mqtt.address import Endpoint, split_address
from evinet.site.settings import WEB_PORT, Settings


def dashboard_address(settings: Settings) -> str:
    """The public address if one is set, or else the dashboard's own; empty if there is neither."""
    if settings.public_url or settings.no_web:
        return settings.public_url or ""
    host, port = split_address(settings.web, WEB_PORT)
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http{'s' * bool(settings.web_certificate)}://{Endpoint(host, port)}"
