"""Whether a board could reach a broker: by its address, and for TLS by a handshake from here."""

import shlex
import socket
import ssl
from collections.abc import Callable
from ipaddress import IPv4Address
from pathlib import Path

import psutil
from cryptography import x509

from evinet.boards import authority
from evinet.boards.settings import Settings
from evinet.errors import EvinetError
from evinet.mqtt.address import Endpoint
from evinet.site.certificates import broker_names, own_authority, own_certificate
from evinet.site.folder import DEFAULT_PATH, Site

_HANDSHAKE_S = 4
_OWN_NAMES = ("localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback")


def serve_command(site: Path, broker: Endpoint) -> str:
    """The command that lets this site's nodes in from the network."""
    where = "" if site == DEFAULT_PATH else f" --site {shlex.quote(str(site))}"
    tls = ""
    if broker.tls:
        tls = " --tls" if broker.ca == own_authority(site) else " --certificate FILE --key FILE"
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


def check_broker(settings: Settings, site: Site | None, tell: Callable[[str], None]) -> None:
    """Refuse a broker with which a node's TLS would fail. One that does not answer here may yet answer there.

    If the broker has the site's own certificate, that is made good for the address in the settings.
    """
    if not settings.broker or not (ca := settings.broker.ca):
        return
    broker, trusted = settings.broker.endpoint, authority.read_authority(ca)
    own = own_authority(site.path) if site else None
    if site and own and own.read_bytes() == trusted:
        tell(f"The node will use TLS to {broker}, and trust this site's own authority")
        if broker.host.lower() not in broker_names(site.path):
            own_certificate(site, [broker.host])
            tell(f"The broker's certificate now covers {broker.host}; restart `evinet serve` to use it")
            return
    try:
        certificate = _shake_hands(broker, trusted, ssl.TLSVersion.TLSv1_2)
    except ssl.SSLCertVerificationError as error:
        raise EvinetError(
            f"a node would refuse the certificate of the broker at {broker} ({error.verify_message}); "
            f"it must be for that address, and signed by the authority in {ca}"
        ) from None
    except (ssl.SSLError, ConnectionResetError):
        raise EvinetError(f"the broker at {broker} {_why_no_handshake(broker)}") from None
    except OSError:
        tell(f"The broker at {broker} does not answer this computer, so its TLS was not checked")
        return
    if problem := authority.objection(certificate):
        raise EvinetError(f"the broker's certificate {problem}, which a node cannot use; {authority.REMEDY}")


def _shake_hands(broker: Endpoint, trusted: bytes | None, newest: ssl.TLSVersion) -> x509.Certificate:
    """Return the broker's certificate, verified if there are `trusted` ones. Nothing else is sent."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.maximum_version = newest
    # mbedTLS is content with a trusted intermediate, and has its own rules for names.
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if trusted:
        context.load_verify_locations(cadata=trusted.decode())
    else:
        context.verify_mode = ssl.CERT_NONE
    with (
        socket.create_connection((broker.host, broker.port), _HANDSHAKE_S) as connection,
        context.wrap_socket(connection, server_hostname=broker.host) as secured,
    ):
        certificate = x509.load_der_x509_certificate(secured.getpeercert(binary_form=True) or b"")
    if trusted and not authority.is_for(certificate, broker.host):
        raise EvinetError(
            f"the broker's certificate is for {', '.join(authority.names_in(certificate)[:6]) or 'no name'}, "
            f"so a node would refuse it at {broker.host}; give the node one of those names"
        )
    return certificate


def _why_no_handshake(broker: Endpoint) -> str:
    try:
        _shake_hands(broker, None, ssl.TLSVersion.MAXIMUM_SUPPORTED)
    except OSError:
        return f"does not speak TLS there; correct the port, or write mqtt://{broker} for plain MQTT"
    return "speaks only TLS 1.3, and a node speaks TLS 1.2; allow that too (Mosquitto: tls_version tlsv1.2)"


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
