"""The certificates that a node can use. Its TLS library, mbedTLS, takes fewer kinds than a computer's."""

import re
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import CertificatePoliciesOID, ExtensionOID, NameOID, PublicKeyAlgorithmOID
from cryptography.x509.oid import SignatureAlgorithmOID as Signature

from evinet.boards.toml_files import MAX_FILE_BYTES, read_small_file
from evinet.errors import EvinetError

MAX_AUTHORITY_BYTES = 8192
REMEDY = "use a P-256 or RSA-2048 certificate, or let `evinet serve --tls` make one"

_CURVES = ("secp256r1", "secp384r1", "secp521r1")
_SIGNATURES = {
    Signature.RSA_WITH_SHA1,  # only ever met on an old authority, whose own signature nobody checks
    Signature.RSA_WITH_SHA256,
    Signature.RSA_WITH_SHA384,
    Signature.RSA_WITH_SHA512,
    Signature.ECDSA_WITH_SHA256,
    Signature.ECDSA_WITH_SHA384,
    Signature.ECDSA_WITH_SHA512,
}
# mbedTLS refuses a certificate in which an extension that it cannot parse is marked critical.
_PARSED_EXTENSIONS = {
    ExtensionOID.BASIC_CONSTRAINTS,
    ExtensionOID.KEY_USAGE,
    ExtensionOID.EXTENDED_KEY_USAGE,
    ExtensionOID.SUBJECT_ALTERNATIVE_NAME,
    ExtensionOID.SUBJECT_KEY_IDENTIFIER,
    ExtensionOID.AUTHORITY_KEY_IDENTIFIER,
}


def read_certificates(path: Path, max_bytes: int = MAX_FILE_BYTES) -> list[bytes]:
    """Return the certificates in a PEM file, and nothing else that it holds: it may hold a private key."""
    text = read_small_file(path, max_bytes).replace(b"\r", b"")
    return re.findall(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----", text)


def read_authority(path: Path) -> bytes:
    """The certificates in a PEM file, if a board can use them."""
    blocks = read_certificates(path)
    pem = b"".join(block + b"\n" for block in blocks)
    if len(pem) > MAX_AUTHORITY_BYTES:
        raise EvinetError(
            f"{path} holds over {MAX_AUTHORITY_BYTES} bytes of certificates; keep only the broker's authority"
        )
    try:
        certificates = [x509.load_pem_x509_certificate(block) for block in blocks]
    except (ValueError, x509.InvalidVersion):
        certificates = []
    if not certificates:
        raise EvinetError(f"{path} holds no PEM certificate; give the one that signed the broker's")
    for number, certificate in enumerate(certificates, 1):
        if problem := objection(certificate):
            if len(certificates) > 1:
                raise EvinetError(
                    f"certificate {number} in {path} {problem}, which a node cannot use; "
                    "keep only the broker's authority in the file"
                )
            raise EvinetError(f"the authority in {path} {problem}, which a node cannot use; {REMEDY}")
    return pem


def objection(certificate: x509.Certificate) -> str | None:
    """What a node would refuse in this certificate, if anything."""
    try:
        key, extensions = certificate.public_key(), certificate.extensions
    except (ValueError, UnsupportedAlgorithm, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        return "has a key or an extension of an unknown kind"
    if certificate.public_key_algorithm_oid == PublicKeyAlgorithmOID.RSASSA_PSS:
        return "has an RSA-PSS key"
    if isinstance(key, rsa.RSAPublicKey):
        if not 2048 <= key.key_size <= 4096:
            return f"has an RSA key of {key.key_size} bits"
    elif isinstance(key, ec.EllipticCurvePublicKey):
        if key.curve.name not in _CURVES:
            return f"has a key on the curve {key.curve.name}"
    else:
        return f"has a key of the kind {type(key).__name__.removesuffix('PublicKey')}"
    if (signature := certificate.signature_algorithm_oid) not in _SIGNATURES:
        names = {Signature.RSASSA_PSS: "RSA-PSS", Signature.ED25519: "Ed25519", Signature.ED448: "Ed448"}
        return f"is signed with {names.get(signature, 'the algorithm ' + signature.dotted_string)}"
    for extension in extensions:
        if extension.critical and not _is_parsed(extension):
            known = not isinstance(extension.value, x509.UnrecognizedExtension)
            name = type(extension.value).__name__ if known else extension.oid.dotted_string
            return f"has the critical extension {name}"
    return None


def names_in(certificate: x509.Certificate) -> list[str]:
    """What mbedTLS holds a broker's address against: the alternative names, or else the common name."""
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return [str(name.value) for name in certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)]
    return [*names.get_values_for_type(x509.DNSName), *map(str, names.get_values_for_type(x509.IPAddress))]


def is_for(certificate: x509.Certificate, host: str) -> bool:
    host = host.lower()
    return any(name.lower() in (host, "*." + host.partition(".")[2]) for name in names_in(certificate))


def _is_parsed(extension: x509.Extension) -> bool:
    if isinstance(extension.value, x509.CertificatePolicies):
        return all(each.policy_identifier == CertificatePoliciesOID.ANY_POLICY for each in extension.value)
    return extension.oid in _PARSED_EXTENSIONS
