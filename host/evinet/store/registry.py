"""site.db: the small SQLite file in a site's folder that lists its nodes, clients and models.

It stays in the folder even when the readings go to PostgreSQL, so that `flash` needs no database server.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evinet.errors import EvinetError
from evinet.store.models import BUILT_IN, FIRST_BUILT_IN_ID

FORMAT = 2

_FORMAT_1 = (
    "CREATE TABLE site (name, revision, update_counter, database_id, database_url)",
    "CREATE TABLE nodes (name PRIMARY KEY, assets, generation, revoked)",
    "CREATE TABLE clients (name PRIMARY KEY, generation, revoked)",
    "CREATE TABLE models (place INTEGER PRIMARY KEY, id UNIQUE, json)",
)
# Format 1 served the model that was last served or flashed, to every asset. The site's model is now the last
# one of the five gases, or else the last of all. An asset that it cannot read keeps the model that it had.
_FORMAT_2 = (
    "CREATE TABLE assets (id PRIMARY KEY, name, model_id)",
    "ALTER TABLE site ADD COLUMN model_id",
    f"UPDATE site SET model_id = (SELECT nullif(id, x'{FIRST_BUILT_IN_ID.hex()}') FROM models"
    f" ORDER BY substr(id, 1, 4) = x'{FIRST_BUILT_IN_ID[:4].hex()}' DESC, place DESC LIMIT 1)",
    "PRAGMA user_version = 2",
)


class ProvisionedNode(NamedTuple):
    """A node that was given a key. `assets` has the id of every asset it has served, the present one last."""

    name: str
    assets: tuple[str, ...]
    generation: int  # of its key; revoking the node adds one
    revoked: bool

    @property
    def asset(self) -> str:
        return self.assets[-1]


class ProvisionedAsset(NamedTuple):
    """What was said of an asset when a node was flashed for it. The database holds the rest of its record."""

    id: str
    name: str
    model_id: bytes | None  # None: the site's model


class DatabaseLink(NamedTuple):
    """Which database holds a site's readings."""

    id: str | None  # None until the site first stores something
    url: str | None  # None for the file in the site's folder


class Registry:
    """Several processes and threads may use one at once. Make every change inside `changing`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        if not path.exists():
            path.touch(0o600)  # private from its first byte
        self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)

    def close(self) -> None:
        self._db.close()

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise EvinetError(f"{self.path}: {error}") from None

    def _value(self, sql: str, *parameters: object) -> Any:
        return next((value for (value,) in self._rows(sql, *parameters)), None)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """A transaction, which also raises the `revision`."""
        with self._lock, self._db:
            self._rows("BEGIN IMMEDIATE")
            yield
            self._rows("UPDATE site SET revision = revision + 1")
            self._rows("COMMIT")

    @property
    def format(self) -> int:
        """0 for a file that is still empty."""
        return self._value("PRAGMA user_version")

    def create(self, site_name: str) -> None:
        for statement in (*_FORMAT_1, *_FORMAT_2):
            self._rows(statement)
        self._rows("INSERT INTO site (name, revision, update_counter) VALUES (?, 0, 0)", site_name)

    def upgrade(self) -> None:
        """Bring an older file up to date, or refuse a newer one."""
        if self.format == 1:
            with self.changing():
                for statement in _FORMAT_2 if self.format == 1 else ():  # another process may be quicker
                    self._rows(statement)
        if self.format != FORMAT:
            raise EvinetError(
                f"the site in {self.path.parent} has format {self.format}; this evinet reads {FORMAT}"
            )

    def copy_to(self, target: Path) -> None:
        """Write a consistent copy, whoever else is using the file."""
        self._rows("VACUUM INTO ?", str(target))

    @property
    def site_name(self) -> str:
        return self._value("SELECT name FROM site")

    @property
    def revision(self) -> int:
        return self._value("SELECT revision FROM site")

    def nodes(self, name: str | None = None) -> list[ProvisionedNode]:
        """Every node by name, or only the one of that `name`."""
        query = "SELECT name, assets, generation, revoked FROM nodes "
        rows = self._rows(query + "WHERE name = ?", name) if name else self._rows(query + "ORDER BY name")
        return [
            ProvisionedNode(node, tuple(assets.split("/")), generation, bool(revoked))
            for node, assets, generation, revoked in rows
        ]

    def put_node(self, node: ProvisionedNode) -> None:
        assets = "/".join(node.assets)
        self._rows("REPLACE INTO nodes VALUES (?, ?, ?, ?)", node.name, assets, node.generation, node.revoked)

    def delete_node(self, name: str) -> None:
        """Only for a node whose key never left the site: a new node of this name would get the same key."""
        self._rows("DELETE FROM nodes WHERE name = ?", name)

    def revoke(self, table: Literal["nodes", "clients"], name: str) -> bool:
        """Return whether there is such a node or client."""
        change = f"UPDATE {table} SET generation = generation + 1, revoked = 1 WHERE name = ? RETURNING name"
        return bool(self._rows(change, name))

    def assets(self) -> dict[str, ProvisionedAsset]:
        rows = map(ProvisionedAsset._make, self._rows("SELECT id, name, model_id FROM assets"))
        return {asset.id: asset for asset in rows}

    def put_asset(self, asset: ProvisionedAsset) -> None:
        self._rows("REPLACE INTO assets VALUES (?, ?, ?)", asset.id, asset.name, asset.model_id)

    def admit_client(self, name: str) -> None:
        self._rows("INSERT INTO clients VALUES (?, 0, 0) ON CONFLICT DO UPDATE SET revoked = 0", name)

    def client_generations(self) -> dict[str, int]:
        """Of the clients that are admitted now."""
        return dict(self._rows("SELECT name, generation FROM clients WHERE NOT revoked ORDER BY name"))

    def model_ids(self) -> list[bytes]:
        return [model_id for (model_id,) in self._rows("SELECT id FROM models ORDER BY place")]

    def model_json(self, model_id: bytes) -> str | None:
        return self._value("SELECT json FROM models WHERE id = ?", model_id)

    def put_model(self, model_id: bytes, json: str) -> None:
        self._rows("INSERT OR IGNORE INTO models VALUES (NULL, ?, ?)", model_id, json)

    @property
    def site_model_id(self) -> bytes:
        return self._value("SELECT model_id FROM site") or BUILT_IN

    def set_site_model(self, model_id: bytes) -> None:
        self._rows("UPDATE site SET model_id = ?", model_id)

    def raise_update_counter(self, at_least: int) -> int:
        self._rows("UPDATE site SET update_counter = max(update_counter + 1, ?)", at_least)
        return self._value("SELECT update_counter FROM site")

    @property
    def database(self) -> DatabaseLink:
        (row,) = self._rows("SELECT database_id, database_url FROM site")
        return DatabaseLink(*row)

    def set_database(self, link: DatabaseLink) -> None:
        self._rows("UPDATE site SET database_id = ?, database_url = ?", link.id, link.url)
