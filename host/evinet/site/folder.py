"""A site: the folder that holds one installation's secret, its nodes' key generations and its models.

    secret        32 random bytes in hex. Every key and password derives from it, and none is stored
    site.db       the name, the nodes, the named clients, the models and the update counter
    readings.db   the readings, unless they go to PostgreSQL
    logins/       who may use the dashboard, once anyone has been named

Several processes may use one site at once: `flash` and `nodes` work beside a running `serve`.
"""

import hmac
import os
import secrets
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from evinet.errors import EvinetError
from evinet.files import write_file
from evinet.site.names import check_name

if TYPE_CHECKING:
    from evinet.model import Model

DEFAULT_PATH = Path("evinet-site")
SECRET_FILE, REGISTRY_FILE, READINGS_FILE = "secret", "site.db", "readings.db"
LOGINS_FOLDER = "logins"
FORMAT = 1

_TABLES = (
    "site (name, revision, update_counter, database_id, database_url)",
    "nodes (name PRIMARY KEY, assets, generation, revoked)",
    "clients (name PRIMARY KEY, generation, revoked)",
    "models (place INTEGER PRIMARY KEY, id UNIQUE, json)",
)


@dataclass(frozen=True)
class Credentials:
    """A broker login and, for a node, its signing key. Neither secret shows in a repr."""

    username: str
    password: str = field(repr=False)
    key: bytes = field(default=b"", repr=False)


class ProvisionedNode(NamedTuple):
    """A provisioned node. `assets` lists every asset it has served, the present one last."""

    name: str
    assets: tuple[str, ...]
    generation: int
    revoked: bool

    @property
    def asset(self) -> str:
        return self.assets[-1]


class Site:
    """One installation's identity. Get one from `Site.open`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        # Made here, so that it is private from its first byte.
        if not (path / REGISTRY_FILE).exists():
            (path / REGISTRY_FILE).touch(0o600)
        self._db = sqlite3.connect(
            path / REGISTRY_FILE, timeout=30, isolation_level=None, check_same_thread=False
        )
        self.name = ""
        self._secret = b""

    @classmethod
    def open(
        cls,
        path: str | Path = DEFAULT_PATH,
        create: bool = True,
        *,
        name: str | None = None,
        secret: bytes | None = None,
    ) -> Self:
        """Open the site in `path`, making it first if there is none and `create` allows.

        A new site is named after its folder unless given a `name`. `secret` is for repeatable simulations.
        """
        path = Path(path)
        if name is not None:
            check_name("site", name)
        if not (path / REGISTRY_FILE).exists():
            if (path / SECRET_FILE).exists():
                raise EvinetError(f"{path / REGISTRY_FILE} is missing; restore the site from a backup")
            if not create:
                raise EvinetError(f"{path} is not a site; `evinet serve` or `evinet flash` makes one")
            path.mkdir(0o700, parents=True, exist_ok=True)
        site = cls(path)
        if not site._query("PRAGMA user_version")[0][0]:
            site._create(name or _default_name(path), secret or secrets.token_bytes(32))
        site._load()
        if name not in (None, site.name):
            raise EvinetError(f"the site in {path} is named {site.name}; its nodes depend on that name")
        return site

    def _create(self, name: str, secret: bytes) -> None:
        with self._changing():
            if self._query("PRAGMA user_version")[0][0]:
                return  # another process was quicker
            if (self.path / READINGS_FILE).exists():
                raise EvinetError(f"{self.path / REGISTRY_FILE} is empty; restore the site from a backup")
            if not (self.path / SECRET_FILE).exists():
                write_file(self.path / SECRET_FILE, secret.hex() + "\n", private=True)
            for table in _TABLES:
                self._query(f"CREATE TABLE {table}")
            self._query("INSERT INTO site VALUES (?, 0, 0, NULL, NULL)", name)
            self._query(f"PRAGMA user_version = {FORMAT}")

    def _load(self) -> None:
        if (version := self._query("PRAGMA user_version")[0][0]) != FORMAT:
            raise EvinetError(f"the site in {self.path} has format {version}; this evinet reads {FORMAT}")
        self.name = self._query("SELECT name FROM site")[0][0]
        with suppress(ValueError, FileNotFoundError):
            self._secret = bytes.fromhex((self.path / SECRET_FILE).read_text(encoding="utf-8-sig"))
        if len(self._secret) != 32:
            raise EvinetError(f"{self.path / SECRET_FILE} is missing or damaged; restore it from a backup")

    def close(self) -> None:
        self._db.close()

    def copy_registry(self, target: Path) -> None:
        """Write a consistent copy of site.db, whoever else is using it."""
        self._query("VACUUM INTO ?", str(target))

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise EvinetError(f"{self.path / REGISTRY_FILE}: {error}") from None

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock, self._db:
            self._query("BEGIN IMMEDIATE")
            yield
            self._query("UPDATE site SET revision = revision + 1")
            self._query("COMMIT")

    @property
    def revision(self) -> int:
        """Rises with every change, by any process, so that readers know when to look again."""
        return self._query("SELECT revision FROM site")[0][0]

    def derive(self, *purpose: object) -> bytes:
        """Return 32 secret bytes that belong to this site and this purpose alone."""
        return hmac.digest(self._secret, "\0".join(map(str, purpose)).encode(), "sha256")

    def provision(self, node: str, asset: str) -> Credentials:
        """Admit `node` for `asset`. Repeating it gives the same key, unless the node was revoked since."""
        return self.provision_all({node: asset})[node]

    def provision_all(self, assets: Mapping[str, str]) -> dict[str, Credentials]:
        """Provision many nodes in one write. `assets` maps each node to its asset."""
        from evinet.diagnosis import MAX_NODES

        granted = {}
        with self._changing():
            for name, asset in assets.items():
                check_name("node", name)
                check_name("asset", asset)
                old = self.node(name) or ProvisionedNode(name, (), 0, False)
                served = (*(other for other in old.assets if other != asset), asset)
                row = (name, "/".join(served), old.generation)
                self._query("REPLACE INTO nodes VALUES (?, ?, ?, 0)", *row)
                granted[name] = self.credentials(old)
            served_by = Counter(a for node in self.nodes() if not node.revoked for a in node.assets)
            for asset, count in served_by.most_common(1):
                if count > MAX_NODES:
                    raise EvinetError(
                        f"an asset has at most {MAX_NODES} nodes, and {asset} would have {count}"
                    )
        return granted

    def revoke(self, node: str) -> None:
        """End a node's key and password. Provisioning it again gives it new ones."""
        self._revoke("nodes", node)

    def _revoke(self, table: str, name: str) -> None:
        with self._changing():
            if not self._query(f"SELECT 1 FROM {table} WHERE name = ?", name):
                raise EvinetError(f"site {self.name} has no {table[:-1]} named {name!r}")
            self._query(f"UPDATE {table} SET generation = generation + 1, revoked = 1 WHERE name = ?", name)

    def node(self, name: str) -> ProvisionedNode | None:
        return next(self._nodes("WHERE name = ?", name), None)

    def nodes(self) -> list[ProvisionedNode]:
        """Every node that was ever provisioned, by name, the revoked included."""
        return list(self._nodes("ORDER BY name"))

    def _nodes(self, clause: str, *parameters: str) -> Iterator[ProvisionedNode]:
        for name, assets, generation, revoked in self._query(f"SELECT * FROM nodes {clause}", *parameters):
            yield ProvisionedNode(name, tuple(assets.split("/")), generation, bool(revoked))

    def credentials(self, node: ProvisionedNode) -> Credentials:
        """The key and the login of a node's present generation."""
        password = self.derive("node password", node.name, node.generation)[:16].hex()
        key = self.derive("node key", node.name, node.generation)
        return Credentials(f"{node.name}@{self.name}", password, key)

    @property
    def host_credentials(self) -> Credentials:
        """The login of the aggregator and of `evinet update`, good for all of this site's topics."""
        return Credentials(f"@{self.name}", self.derive("host password")[:16].hex())

    def add_client(self, name: str) -> Credentials:
        """Admit a named client, which may read the published diagnoses and alarms, and nothing else."""
        check_name("client", name)
        with self._changing():
            self._query("INSERT INTO clients VALUES (?, 0, 0) ON CONFLICT DO UPDATE SET revoked = 0", name)
        return self.clients()[name]

    def revoke_client(self, name: str) -> None:
        self._revoke("clients", name)

    def clients(self) -> dict[str, Credentials]:
        """The named clients that are admitted now."""
        rows = self._query("SELECT name, generation FROM clients WHERE NOT revoked ORDER BY name")
        return {
            name: Credentials(f"{name}@client@{self.name}", self.derive("client", name, age)[:16].hex())
            for name, age in rows
        }

    def add_model(self, model: "Model") -> None:
        """Keep a model that nodes are given, so that their readings can always be interpreted."""
        if self.model_ids()[-1:] != [model.id]:
            with self._changing():
                self._query("REPLACE INTO models VALUES (NULL, ?, ?)", model.id, model.to_json())

    def model_ids(self) -> list[bytes]:
        """The one added last comes last."""
        return [row[0] for row in self._query("SELECT id FROM models ORDER BY place")]

    def model(self, model_id: bytes) -> "Model | None":
        from evinet.model import Model

        rows = self._query("SELECT json FROM models WHERE id = ?", model_id)
        return Model.from_json(rows[0][0], f"model {model_id.hex()} of site {self.name}") if rows else None

    def latest_model(self) -> "Model | None":
        """The model that was last served or given to a node, which is the default for both."""
        return next(map(self.model, self.model_ids()[::-1]), None)

    def next_update_counter(self) -> int:
        """A number above every earlier one. It follows the clock, so restoring a backup cannot lower it."""
        with self._changing():
            self._query("UPDATE site SET update_counter = max(update_counter + 1, ?)", int(time.time()))
            return self._query("SELECT update_counter FROM site")[0][0]

    @property
    def database(self) -> tuple[str | None, str | None]:
        """The id of the database that holds this site's readings, and its URL unless it is `readings.db`."""
        return self._query("SELECT database_id, database_url FROM site")[0]

    def bind_database(self, database_id: str | None, url: str | None) -> None:
        if self.database != (database_id, url):
            with self._changing():
                self._query("UPDATE site SET database_id = ?, database_url = ?", database_id, url)


def _default_name(path: Path) -> str:
    """The folder's name, or a random one where that is unfit or would be shared by many installations."""
    folder = os.path.basename(os.path.abspath(path))
    if folder != DEFAULT_PATH.name:
        with suppress(EvinetError):
            return check_name("site", folder)
    return f"site-{secrets.token_hex(3)}"
