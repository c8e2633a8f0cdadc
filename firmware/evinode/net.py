"""A TCP or TLS connection that never blocks the event loop. The only place where the two Pythons differ."""

import asyncio
import socket
import sys
from errno import EINPROGRESS

from . import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IPPROTO_TCP = const(6)  # the same on every port, but the unix port has no names for them
_TCP_NODELAY = const(1)
_LOOK_UP_S = const(10)
_MICROPYTHON = sys.implementation.name == "micropython"
_addresses: "dict[tuple[str, int], Any]" = {}  # the last address found for each (host, port)


def tls_context(ca_pem: bytes) -> "Any":
    """A client's context that trusts only the certificates in `ca_pem`, and checks the server's name."""
    import ssl
    from binascii import a2b_base64

    blocks = ca_pem.split(b"-----BEGIN CERTIFICATE-----")[1:]
    if not blocks:
        raise ValueError("TLS needs the authority's certificate in ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # MicroPython's default is to trust anyone. The attribute is documented, but missing from the stubs.
    context.verify_mode = ssl.CERT_REQUIRED  # type: ignore[attr-defined]
    for block in blocks:
        context.load_verify_locations(cadata=a2b_base64(block.split(b"-")[0]))  # not every port reads PEM
    return context


def _look_up(key: "tuple[str, int]", done: list) -> None:
    """Imports nothing: an import searches the flash, and a board gives a thread only 5 KB of stack."""
    try:
        _addresses[key] = socket.getaddrinfo(key[0], key[1], socket.AF_INET, socket.SOCK_STREAM)[0][-1]
    except Exception:
        pass
    done[0] = True


async def find_address(host: str, port: int) -> "Any":
    """Look the address up, or failing that use the last one found.

    getaddrinfo blocks and has no timeout, so it gets a thread. Each call starts afresh.
    """
    key, done = (host, port), [False]
    if host.replace(".", "").isdigit():
        _look_up(key, done)
    else:
        import _thread

        try:
            _thread.start_new_thread(_look_up, (key, done))
        except (OSError, MemoryError):
            if key not in _addresses:
                raise MemoryError("no room for the look-up's thread") from None
            done[0] = True
        for _ in range(50 * _LOOK_UP_S):
            if not done[0]:
                await asyncio.sleep(0.02)
    if key not in _addresses:
        raise OSError("cannot look up " + host)
    return _addresses[key]


async def connect(host: str, port: int, tls: "Any") -> "tuple[Any, Any]":
    """Return (reader, writer). Unlike MicroPython's open_connection, it leaks no socket if cancelled."""
    if not _MICROPYTHON:
        return await asyncio.open_connection(host, port, ssl=tls)
    import select

    address = await find_address(host, port)
    sock: "Any" = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
    try:
        # A packet is written in two parts, and the second must not wait for the first to be acknowledged.
        sock.setsockopt(_IPPROTO_TCP, _TCP_NODELAY, 1)
        sock.setblocking(False)
        try:
            sock.connect(address)
        except OSError as error:
            if error.errno != EINPROGRESS:
                raise
        poller = select.poll()
        poller.register(sock, select.POLLOUT)
        while not poller.poll(0):
            await asyncio.sleep(0.02)
        if tls:  # the handshake then runs inside the first write, under that write's deadline
            sock = tls.wrap_socket(sock, server_hostname=host, do_handshake_on_connect=False)
            sock.setblocking(False)
    except BaseException:
        sock.close()
        raise
    stream = asyncio.StreamReader(sock)
    return stream, stream


async def abort(writer: "Any") -> None:
    """Close at once, without waiting for the peer."""
    if _MICROPYTHON:
        await writer.wait_closed()
    else:
        writer.transport.abort()
