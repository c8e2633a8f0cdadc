"""Whether a board could reach a broker's address. Nothing here looks a name up or connects."""

import shlex
import socket
from ipaddress import IPv4Address
from pathlib import Path

import psutil

from evinet.errors import EvinetError
from evinet.mqtt.client import Endpoint
from evinet.site.folder import DEFAULT_PATH

_OWN_NAMES = ("localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback")


def serve_command(site: Path, broker: Endpoint) -> str:
    """The command that lets this site's nodes in from the network."""
    where = "" if site == DEFAULT_PATH else f" --site {shlex.quote(str(site))}"
    tls = " --certificate FILE --key FILE" if broker.tls else ""
    return f"evinet serve{where} --listen 0.0.0.0:{broker.port or 1883}{tls}"


def check_reachable(broker: Endpoint, site: Path) -> None:
    objection = "has no port" if broker.port == 0 else _objection(broker.host)
    if objection:
        own = " or ".join(_own_addresses())
        raise EvinetError(
            f"a board cannot reach the broker at {broker}, which {objection}. "
            f"Run `{serve_command(site, broker)}` and give the board that computer's address on the network"
            + (f", such as {own}" if own else "")
        )


def _objection(host: str) -> str | None:
    name = host.lower().rstrip(".")
    if ":" in name:
        return "is an IPv6 address, while a node speaks IPv4"
    if name in _OWN_NAMES or name.endswith(".localhost"):
        return "to the board means the board itself"
    if name.endswith((".docker.internal", ".containers.internal")):
        return "exists only inside a container"
    try:
        address = IPv4Address(socket.inet_aton(name))  # also reads 127.1 and the like, as lwIP does
    except (OSError, ValueError):
        return (
            "is not a valid address" if name.replace(".", "").isdigit() or not _is_host_name(name) else None
        )
    if address.is_loopback:
        return "to the board means the board itself"
    if str(address) != name:
        return "is not four plain numbers"
    if address.packed[0] == 0 or address.is_multicast or address.is_reserved or address.is_link_local:
        return "is not the address of a computer on a network"
    return None


def _is_host_name(name: str) -> bool:
    return name.isascii() and all(
        label.replace("-", "").replace("_", "").isalnum() for label in name.split(".")
    )


def _own_addresses() -> list[str]:
    addresses = (entry for entries in psutil.net_if_addrs().values() for entry in entries)
    return [a.address for a in addresses if a.family == socket.AF_INET and not _objection(a.address)][:3]
