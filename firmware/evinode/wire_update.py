"""The wire format of updates, as a node reads it. `wire_host` has the encoders."""

import struct
from collections import namedtuple

from .wire import Signer, WireError, check_name, check_version, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

MAX_BUNDLE_BYTES = 262144
CHUNK_BYTES = 384  # a node takes up to 1,024, but a small heap may have no piece that large

# An update may hold passwords, so its messages are encrypted: version | kind | IV | masked fields.
# `digest` is the bundle's SHA-256. The update is rolled back unless it proves itself within trial_s.
Offer = namedtuple("Offer", ("counter", "size", "trial_s", "digest"))
Chunk = namedtuple("Chunk", ("counter", "offset", "data"))
OFFER_KIND = 2
CHUNK_KIND = 3
OFFER = "<III32s"
CHUNK = "<II"
IV_BYTES = 16


def mask(signer: Signer, iv: bytes, data: "bytes | memoryview") -> bytearray:
    """Encrypt or decrypt, with HMAC in counter mode."""
    out = bytearray(data)
    for start in range(0, len(out), 32):
        stream = signer.hmac("mask\0", iv + struct.pack("<H", start))
        for i in range(min(32, len(out) - start)):
            out[start + i] ^= stream[i]
    return out


def decode_update(signer: Signer, body: "bytes | memoryview") -> "Offer | Chunk":
    version, kind = unpack("<BB", body)
    check_version(version)
    fields = memoryview(mask(signer, bytes(body[2 : 2 + IV_BYTES]), body[2 + IV_BYTES :]))
    if kind == OFFER_KIND:
        return Offer(*unpack(OFFER, fields))
    if kind == CHUNK_KIND:
        return Chunk(*(unpack(CHUNK, fields) + (fields[8:],)))
    raise WireError("message kind %d is unknown" % kind)


# A bundle = version | for each file: length of its path, size | path | content.
ENTRY = "<BI"
BUNDLE_FILES = ("model.bin", "settings.json", "ca.pem")  # and the package, evinode/


def check_path(path: str) -> str:
    levels = [check_name(level.lstrip("_"), "file") for level in path.split("/")]
    if path not in BUNDLE_FILES and not (path.startswith("evinode/") and len(levels) <= 3):
        raise WireError("an update cannot hold %r" % path)
    return path


def decode_bundle(read: "Callable[[int, int], bytes]", size: int) -> "Iterator[tuple[str, int, int]]":
    """Yield (path, offset, size) for each file, reading only the headings through read(offset, size)."""
    check_version(unpack("<B", read(0, 1))[0])
    offset = 1
    while offset < size:
        length, file_size = unpack(ENTRY, read(offset, 5))
        path = "".join([chr(b) for b in read(offset + 5, length)])
        offset += 5 + length + file_size
        if offset > size:
            raise WireError("truncated update")
        yield check_path(path), offset - file_size, file_size
