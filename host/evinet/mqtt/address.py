"""Network addresses as users write them, and listening on one."""

import ipaddress
import os
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from evinet.errors import EvinetError


def split_address(address: str, default_port: int) -> tuple[str, int]:
    """Split HOST, HOST:PORT or [IPv6]:PORT."""
    with suppress(ValueError):
        return str(ipaddress.ip_address(address)), default_port
    with suppress(ValueError):
        parts = urlsplit("//" + address)
        if parts.hostname and parts.netloc == address and "@" not in address and not parts.hostname.isdigit():
            parts.hostname.encode("idna")
            return parts.hostname, default_port if parts.port is None else parts.port
    raise EvinetError("an address must be HOST or HOST:PORT, with a port up to 65535 and no password")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@dataclass(frozen=True)
class Endpoint:
    """Where a broker is and how to log in. `ca` is the authority's PEM file, if the system lacks it."""

    host: str
    port: int
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: bool = False
    ca: Path | None = None

    @classmethod
    def parse(
        cls, address: str, username: str | None = None, password: str | None = None, ca: Path | None = None
    ) -> Self:
        """Read HOST[:PORT], mqtt://HOST[:PORT] or mqtts://HOST[:PORT]. A `ca` implies TLS."""
        tls = address.startswith("mqtts://") or ca is not None
        bare = address.removeprefix("mqtts://").removeprefix("mqtt://").removesuffix("/")
        return cls(*split_address(bare, 8883 if tls else 1883), username, password, tls, ca)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def listen(host: str, port: int, purpose: str) -> socket.socket:
    """Open a listening socket, or say in one line why not."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise EvinetError(f"cannot listen on {Endpoint(host, port)} for {purpose}: {cause}") from None


def allow_open_files() -> int:
    """Raise this process's limit of open files, often 1,024, as far as it may go, and return it."""
    if sys.platform == "win32":
        return sys.maxsize  # sockets are not counted there
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (hard, 10_240):  # macOS calls its hard limit infinite, and refuses more than the second
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
            break
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit
