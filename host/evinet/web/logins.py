"""Who may use the dashboard and the API: one private file for each login, in a site's `logins` folder.

A password is 100 random bits, never chosen by a person, so a plain hash protects it and guessing is hopeless.
A browser that has logged in has an empty file under `sessions`, and its cookie is good while that exists.
The files are read at each request: adding and revoking take effect beside a running server.
"""

import hashlib
import hmac
import json
import secrets
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from evinet.errors import EvinetError
from evinet.files import write_file
from evinet.site.folder import LOGINS_FOLDER
from evinet.site.names import check_name

FORMAT = 1
SESSION_S = 30 * 86400
MAX_SESSIONS = 100  # of one login; one more ends the oldest
_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"


@dataclass(frozen=True)
class Login:
    name: str
    read_only: bool
    digest: str = field(repr=False)  # of the password
    key: str = field(repr=False)  # ties sessions to this login, and not to a later one of the same name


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
        for other in self._paths():
            if other.stem.lower() == name.lower():
                raise EvinetError(
                    f"there is a login named {other.stem} already; revoke it first for a new password"
                )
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
        shutil.rmtree(self._sessions(name), ignore_errors=True)

    def all(self) -> list[Login]:
        """Those that can be read. A damaged one admits nobody, and hinders no other."""
        found = []
        for path in self._paths():
            with suppress(EvinetError):
                found.append(_read(path))
        return found

    def problems(self) -> list[str]:
        """Why each login that `all` leaves out cannot be read."""
        found = []
        for path in self._paths():
            try:
                _read(path)
            except EvinetError as error:
                found.append(str(error))
        return found

    def with_password(self, password: str) -> Login | None:
        digest = _digest(password)
        return next((login for login in self.all() if hmac.compare_digest(login.digest, digest)), None)

    def start_session(self, login: Login, now: float) -> str:
        """A cookie's value that stands for this login for `SESSION_S`, or until it is ended."""
        cookie = f"{login.name}:{int(now) + SESSION_S}:{secrets.token_hex(16)}"
        path = self._session_file(login, cookie)
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(0o700, exist_ok=True)
        for oldest in sorted(path.parent.iterdir())[: 1 - MAX_SESSIONS]:
            oldest.unlink(missing_ok=True)
        path.touch(0o600)
        return cookie

    def with_session(self, cookie: str, now: float) -> Login | None:
        try:
            name, until, _ = cookie.split(":")
            login = _read(self._path(name))
            is_good = now < int(until) and self._session_file(login, cookie).exists()
        except (ValueError, EvinetError, OSError):
            return None
        return login if is_good else None

    def end_session(self, cookie: str, now: float) -> None:
        """The login's other browsers stay logged in."""
        if login := self.with_session(cookie, now):
            self._session_file(login, cookie).unlink(missing_ok=True)

    def _session_file(self, login: Login, cookie: str) -> Path:
        """Its name starts with its end, so that the oldest sorts first, and does not give the cookie away."""
        signature = hmac.digest(login.key.encode(), cookie.encode(), "sha256").hex()
        return self._sessions(login.name) / f"{int(cookie.split(':')[1])}-{signature}"

    def _sessions(self, name: str) -> Path:
        return self.folder / "sessions" / name

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.json"))

    def _path(self, name: str) -> Path:
        return self.folder / f"{check_name('login', name)}.json"


def _read(path: Path) -> Login:
    damaged = EvinetError(f"the login {path} is damaged; revoke it and add it again")
    try:
        facts = json.loads(path.read_bytes())
        found = facts.pop("format")
        login = Login(**facts) if found == FORMAT else None
    except OSError as error:
        raise EvinetError(f"the login {path} cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise damaged from None
    if login is None:
        raise EvinetError(f"the login {path} has format {found}; this evinet reads {FORMAT}")
    has_right_types = all(type(facts[each.name]) is each.type for each in fields(Login))
    if not (has_right_types and login.name == path.stem and (login.digest + login.key).isascii()):
        raise damaged
    return login
