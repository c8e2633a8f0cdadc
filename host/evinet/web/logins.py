"""Who may use the dashboard and the API: one private file for each login, in a site's `logins` folder.

A password is 100 random bits, never chosen by a person, so a plain hash protects it and guessing is hopeless.
The files are read at each request: adding and revoking take effect beside a running server.
"""

import hashlib
import hmac
import json
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path

from evinet.errors import EvinetError
from evinet.files import write_file
from evinet.site.folder import LOGINS_FOLDER
from evinet.site.names import check_name

FORMAT = 1
SESSION_S = 30 * 86400
_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"


@dataclass(frozen=True)
class Login:
    name: str
    read_only: bool
    digest: str = field(repr=False)  # of the password
    key: str = field(repr=False)  # signs this login's sessions

    def session(self, until: int) -> str:
        """A cookie's value that stands for this login `until` a Unix time, or until it is revoked."""
        claim = f"{self.name}:{until}"
        return f"{claim}:{hmac.digest(self.key.encode(), claim.encode(), 'sha256').hex()}"


def _digest(password: str) -> str:
    return hashlib.sha256(password.strip().encode(errors="replace")).hexdigest()


class Logins:
    def __init__(self, site_folder: Path) -> None:
        self.folder = site_folder / LOGINS_FOLDER

    @property
    def in_use(self) -> bool:
        """Whether a login was ever added. Revoking the last one does not open the door again."""
        return self.folder.exists()

    def add(self, name: str, read_only: bool = False) -> str:
        """Return the new password, which is also the token for the API. It is stored nowhere."""
        path = self._path(name)
        if path.exists():
            raise EvinetError(f"there is a login named {name} already; revoke it first for a new password")
        password = "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(4))
        facts = asdict(Login(name, read_only, _digest(password), secrets.token_hex(32)))
        self.folder.mkdir(0o700, exist_ok=True)
        write_file(path, json.dumps({"format": FORMAT, **facts}) + "\n", private=True)
        return password

    def revoke(self, name: str) -> None:
        try:
            self._path(name).unlink()
        except FileNotFoundError:
            raise EvinetError(f"{self.folder} holds no login named {name}") from None

    def all(self) -> list[Login]:
        return [_read(path) for path in sorted(self.folder.glob("[!.]*.json"))]

    def with_password(self, password: str) -> Login | None:
        digest = _digest(password)
        return next((login for login in self.all() if hmac.compare_digest(login.digest, digest)), None)

    def with_session(self, cookie: str, now: float) -> Login | None:
        try:
            name, until, _ = cookie.split(":")
            ends = int(until)
        except ValueError:
            return None
        login = next((login for login in self.all() if login.name == name), None)
        if login and now < ends and hmac.compare_digest(login.session(ends).encode(), cookie.encode()):
            return login
        return None

    def _path(self, name: str) -> Path:
        return self.folder / f"{check_name('login', name)}.json"


def _read(path: Path) -> Login:
    try:
        facts = json.loads(path.read_bytes())
        if (found := facts.pop("format")) == FORMAT:
            return Login(**facts)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise EvinetError(f"the login {path} is damaged; revoke it and add it again") from None
    raise EvinetError(f"the login {path} has format {found}; this evinet reads {FORMAT}")
