"""A site's own certificate authority, and its broker's certificate, so that TLS needs no other tool.

    tls/authority.pem   what nodes and other clients trust
    tls/broker.pem      the broker's certificate, which also remembers the names that nodes know it by
    tls/broker.key      its private key

Both keys derive from the site's secret, so a restored site is still trusted by its nodes. They are P-256,
which takes a board the least memory. Neither certificate expires: a node may not know the date, and one
that refused its broker could be mended only by cable.
"""

import socket
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from evinet.files import write_file
from evinet.site.folder import Site

TLS_FOLDER = "tls"
_FIRST_DAY = datetime(1970, 1, 1, tzinfo=UTC)
_NO_EXPIRY = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)  # RFC 5280, 4.1.2.5
_MAX_NAMES = 32  # the certificate must fit in a board's memory


class OwnCertificate(NamedTuple):
    authority: Path
    certificate: Path
    key: Path


def _files(site: Path) -> OwnCertificate:
    folder = site / TLS_FOLDER
    return OwnCertificate(folder / "authority.pem", folder / "broker.pem", folder / "broker.key")


def own_authority(site: Path) -> Path | None:
    """The authority's certificate, if the site in this folder has made one."""
    authority = _files(site).authority
    return authority if authority.exists() else None


def broker_names(site: Path) -> list[str]:
    """The names and addresses that the broker's present certificate is good for."""
    with suppress(FileNotFoundError, ValueError, x509.ExtensionNotFound):
        certificate = x509.load_pem_x509_certificate(_files(site).certificate.read_bytes())
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return names.value.get_values_for_type(x509.DNSName)
    return []


def own_certificate(site: Site, names: Iterable[str] = ()) -> OwnCertificate:
    """Write the files. The certificate is good for `names`, its earlier names and this computer's."""
    files = _files(site.path)
    files.authority.parent.mkdir(0o700, exist_ok=True)
    authority_key, broker_key = _key(site, "tls authority"), _key(site, "tls broker")
    issuer = _subject(f"evinet authority {site.derive('tls name')[:6].hex()}")

    def sign(subject: x509.Name, key: ec.EllipticCurvePrivateKey, *more: x509.ExtensionType) -> bytes:
        is_authority = key is authority_key
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), _FIRST_DAY, _NO_EXPIRY
        )
        builder = builder.add_extension(
            x509.BasicConstraints(is_authority, 0 if is_authority else None), True
        )
        builder = builder.add_extension(_key_usage(is_authority), True)
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
            *more,
        ):
            builder = builder.add_extension(extension, False)
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    every_name = [*names, "localhost", "127.0.0.1", *broker_names(site.path), *_this_computer()]
    usable = dict.fromkeys(name.lower() for name in every_name if name and name.isascii())
    purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    alternatives = _alternative_names(list(usable)[:_MAX_NAMES])
    private = broker_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_file(files.key, private, private=True)
    write_file(files.certificate, sign(_subject("evinet broker"), broker_key, purpose, alternatives))
    if not _certifies(files.authority, authority_key):
        write_file(files.authority, sign(issuer, authority_key))
    return files


def _key(site: Site, purpose: str) -> ec.EllipticCurvePrivateKey:
    # 255 bits and never zero, so always below the order of the curve.
    return ec.derive_private_key((int.from_bytes(site.derive(purpose)) >> 1) + 1, ec.SECP256R1())


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _key_usage(is_authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _alternative_names(names: list[str]) -> x509.SubjectAlternativeName:
    """An address goes in as text too, which is all that mbedTLS compares before its version 3.5."""
    entries: list[x509.GeneralName] = [x509.DNSName(name) for name in names]
    for name in names:
        with suppress(ValueError):
            entries.append(x509.IPAddress(ip_address(name)))
    return x509.SubjectAlternativeName(entries)


def _certifies(path: Path, key: ec.EllipticCurvePrivateKey) -> bool:
    with suppress(FileNotFoundError, ValueError):
        return x509.load_pem_x509_certificate(path.read_bytes()).public_key() == key.public_key()
    return False


def _this_computer() -> list[str]:
    entries = (entry for interface in psutil.net_if_addrs().values() for entry in interface)
    name = socket.gethostname()
    addresses = [entry.address for entry in entries if entry.family == socket.AF_INET]
    return [name, name.partition(".")[0] + ".local", *addresses]
