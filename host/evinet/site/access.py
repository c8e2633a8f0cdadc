"""Who may use which topics. The embedded broker asks a `Gate`; Mosquitto gets the same rules as files."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evinet.site.folder import Credentials, Site
from evinet.site.names import site_topic
from evinode import wire


class Login(NamedTuple):
    """A broker login with the topic filters that it may read and write."""

    credentials: Credentials
    reads: tuple[str, ...]
    writes: tuple[str, ...]


def logins(site: Site) -> Iterator[Login]:
    """The aggregator's login, each named client's, and that of each node that is not revoked."""
    everything = (site_topic(site.name, "#"),)
    yield Login(site.host_credentials, everything, everything)
    results: tuple[str, ...] = (site_topic(site.name, "+", "diagnosis"), site_topic(site.name, "+", "alarm"))
    results += (site_topic(site.name, "+", "+", "masses"),)
    for credentials in site.clients().values():
        yield Login(credentials, results, ())
    for node in site.nodes():
        if not node.revoked:
            down, up = (wire.topic(site.name, "+", node.name, way) for way in (wire.DOWN, wire.UP))
            yield Login(site.credentials(node), (down,), (up,))


class Gate:
    """Checks logins against the site as it is now."""

    def __init__(self, site: Site, admit_anonymous: bool) -> None:
        self._site = site
        # Diagnoses and alarms are not signed, so only the aggregator may publish them.
        signed = tuple(wire.topic(site.name, "+", "+", way) for way in (wire.UP, wire.DOWN))
        self._anonymous = Login(Credentials("", ""), ("#",), signed) if admit_anonymous else None
        self._revision = -1
        self._logins: dict[str, Login] = {}

    def login(self, username: str | None, password: str | None) -> Login | None:
        if not username:
            return self._anonymous
        if (revision := self._site.revision) != self._revision:
            self._logins = {login.credentials.username: login for login in logins(self._site)}
            self._revision = revision
        login = self._logins.get(username)
        if login and hmac.compare_digest(login.credentials.password.encode(), (password or "").encode()):
            return login
        return None


def mosquitto_files(sites: Iterable[Site]) -> dict[str, str]:
    """The text of Mosquitto's `passwords` and `acl` files for these sites."""
    passwords, acl = [], []
    for site in sites:
        for credentials, reads, writes in logins(site):
            passwords.append(f"{credentials.username}:{_mosquitto_hash(credentials.password)}\n")
            acl.append(f"user {credentials.username}\n")
            for topic in dict.fromkeys(reads + writes):
                right = "read" * (topic in reads) + "write" * (topic in writes)
                acl.append(f"topic {right} {topic}\n")
    return {"passwords": "".join(passwords), "acl": "".join(acl)}


def _mosquitto_hash(password: str) -> str:
    """What `mosquitto_passwd` writes: PBKDF2-SHA512 at its 101 rounds, ample for 128 random bits."""
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, 101)
    return f"$7$101${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
