"""A site: the folder that holds one installation's secret, its nodes' key generations and its models.

    secret        32 random bytes in hex. Every key and password derives from it, and none is stored
    site.db       the name, the nodes, the named clients, the models and the update counter
    readings.db   the assets, readings and alarms, unless they go to PostgreSQL
    settings.toml the options of `serve`, if the site keeps them
    logins/       who may use the dashboard, once anyone has been named
    spools/       readings of the monitors that this computer polls, until they are stored

Several processes may use one site at once: `flash` and `nodes` work beside a running `serve`.
"""

import hmac
import os
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from evinet.errors import EvinetError
from evinet.files import write_file
from evinet.site.names import check_asset_name, check_name, match_asset, new_asset_id
from evinet.store.models import BUILT_IN, reference_to
from evinet.store.registry import DatabaseLink, ProvisionedAsset, ProvisionedNode, Registry

# Every command imports this module, so numpy and SQLAlchemy wait until a method needs them.
if TYPE_CHECKING:
    from evinet.model import Model
    from evinet.store.database import Store

__all__ = ["DEFAULT_PATH", "Credentials", "ProvisionedNode", "Site"]

DEFAULT_PATH = Path("evinet-site")
SECRET_FILE, REGISTRY_FILE, READINGS_FILE = "secret", "site.db", "readings.db"
SETTINGS_FILE, LOGINS_FOLDER = "settings.toml", "logins"
SPOOLS_FOLDER = "spools"


@dataclass(frozen=True)
class Credentials:
    """A broker login and, for a node, its signing key. Neither secret shows in a repr."""

    username: str
    password: str = field(repr=False)
    key: bytes = field(default=b"", repr=False)


class Site:
    """One installation's identity. Get one from `Site.open`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.registry = Registry(path / REGISTRY_FILE)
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
                raise EvinetError(f"{path} is not a site; `evinet import`, `serve` or `flash` makes one")
            path.mkdir(0o700, parents=True, exist_ok=True)
        site = cls(path)
        if not site.registry.format:
            site._create(name or _default_name(path), secret or secrets.token_bytes(32))
        site._load()
        if name not in (None, site.name):
            raise EvinetError(f"the site in {path} is named {site.name}; its nodes depend on that name")
        return site

    def _create(self, name: str, secret: bytes) -> None:
        with self.registry.changing():
            if self.registry.format:
                return  # another process was quicker
            if (self.path / READINGS_FILE).exists():
                raise EvinetError(f"{self.path / REGISTRY_FILE} is empty; restore the site from a backup")
            if not (self.path / SECRET_FILE).exists():
                write_file(self.path / SECRET_FILE, secret.hex() + "\n", private=True)
            self.registry.create(name)

    def _load(self) -> None:
        self.registry.upgrade()
        self.name = self.registry.site_name
        with suppress(ValueError, FileNotFoundError):
            self._secret = bytes.fromhex((self.path / SECRET_FILE).read_text(encoding="utf-8-sig"))
        if len(self._secret) != 32:
            raise EvinetError(f"{self.path / SECRET_FILE} is missing or damaged; restore it from a backup")

    def close(self) -> None:
        self.registry.close()

    @property
    def revision(self) -> int:
        """Rises with every change, by any process, so that readers know when to look again."""
        return self.registry.revision

    def derive(self, *purpose: object) -> bytes:
        """Return 32 secret bytes that belong to this site and this purpose alone."""
        return hmac.digest(self._secret, "\0".join(map(str, purpose)).encode(), "sha256")

    # Nodes and clients

    def provision(self, node: str, asset: str, model: "Model | None" = None, name: str = "") -> Credentials:
        """Admit `node` for the asset with this id. Repeating it gives the same key, unless it was revoked.

        A `model` becomes that asset's own. `name` is the display name of an asset that is new.
        """
        credentials = self.provision_all({node: asset})[node]
        if model or name not in ("", asset):
            self.describe_asset(asset, model, name)
        return credentials

    def provision_all(self, assets: Mapping[str, str]) -> dict[str, Credentials]:
        """Provision many nodes in one write. `assets` maps each node to the id of its asset."""
        from evinet.diagnosis import MAX_NODES

        granted = {}
        with self.registry.changing():
            for name, asset in assets.items():
                check_name("node", name)
                check_name("asset", asset)
                old = self.node(name) or ProvisionedNode(name, (), 0, False)
                served = (*(other for other in old.assets if other != asset), asset)
                self.registry.put_node(old._replace(assets=served, revoked=False))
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

    def _revoke(self, table: Literal["nodes", "clients"], name: str) -> None:
        with self.registry.changing():
            if not self.registry.revoke(table, name):
                raise EvinetError(f"site {self.name} has no {table.removesuffix('s')} named {name!r}")

    def node(self, name: str) -> ProvisionedNode | None:
        return next(iter(self.registry.nodes(name)), None) if name else None

    def nodes(self) -> list[ProvisionedNode]:
        """Every node that was ever provisioned, by name, the revoked included."""
        return self.registry.nodes()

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
        """Admit a named client, which may read the published JSON, and nothing else."""
        check_name("client", name)
        with self.registry.changing():
            self.registry.admit_client(name)
        return self.clients()[name]

    def revoke_client(self, name: str) -> None:
        self._revoke("clients", name)

    def clients(self) -> dict[str, Credentials]:
        """The named clients that are admitted now."""
        return {
            name: Credentials(f"{name}@client@{self.name}", self.derive("client", name, age)[:16].hex())
            for name, age in self.registry.client_generations().items()
        }

    def next_update_counter(self) -> int:
        """A number above every earlier one. It follows the clock, so restoring a backup cannot lower it."""
        with self.registry.changing():
            return self.registry.raise_update_counter(at_least=int(time.time()))

    # Assets and models

    def provisioned_assets(self) -> dict[str, ProvisionedAsset]:
        """By id, each asset that a node has served or that has a model of its own."""
        served = {id: ProvisionedAsset(id, id, None) for node in self.nodes() for id in node.assets}
        return served | self.registry.assets()

    def asset_id(self, name: str) -> str:
        """The id of the asset that has this id or display name, or else a free id for a new asset."""
        return self.asset_ids([name])[name]

    def asset_ids(self, wanted: Iterable[str]) -> dict[str, str]:
        """As `asset_id`, for many names at once. Two new assets never get the same id."""
        from evinet.store.assets import read_assets

        names = {asset.id: asset.name for asset in self.provisioned_assets().values()}
        entries = []
        if self.database.id:
            with self.open_store() as store, store.reading() as db:
                entries = read_assets(db, self.name)
        names |= {entry.asset.id: entry.asset.display_name for entry in entries}
        merged = {entry.asset.id: entry.merged_into for entry in entries if entry.merged_into}
        found = {}
        for written in dict.fromkeys(wanted):
            name = check_asset_name(written)
            key = match_asset(name, names) or new_asset_id(name, names)
            names.setdefault(key, name)
            while key in merged:
                key = merged[key]
            found[written] = key
        return found

    def describe_asset(self, asset_id: str, model: "Model | None" = None, name: str = "") -> None:
        """Give an asset a model of its own or, if it is new, a display name."""
        if model:
            self.add_model(model)
        with self.registry.changing():
            known = self.registry.assets().get(asset_id) or ProvisionedAsset(asset_id, name or asset_id, None)
            self.registry.put_asset(known._replace(model_id=reference_to(model)) if model else known)

    def asset_model(self, asset_id: str) -> "Model":
        """The asset's own model, or else the site's."""
        own = self.registry.assets().get(asset_id)
        return (own and own.model_id is not None and self.model(own.model_id)) or self.default_model()

    def default_model(self) -> "Model":
        """The model of the assets that have none of their own: the one last served, at first the built-in."""
        model = self.model(self.registry.site_model_id)
        assert model
        return model

    def set_default_model(self, model: "Model") -> None:
        self.add_model(model)
        if self.registry.site_model_id != reference_to(model):
            with self.registry.changing():
                self.registry.set_site_model(reference_to(model))

    def add_model(self, model: "Model") -> None:
        """Keep a model that nodes are given, so that their readings can always be interpreted."""
        if model.id not in self.model_ids():
            with self.registry.changing():
                self.registry.put_model(model.id, model.to_json())

    def model_ids(self) -> list[bytes]:
        return self.registry.model_ids()

    def model(self, model_id: bytes) -> "Model | None":
        from evinet.model import Model, load_model

        if model_id == BUILT_IN:
            return load_model()
        text = self.registry.model_json(model_id)
        return Model.from_json(text, f"model {model_id.hex()} of site {self.name}") if text else None

    # The database

    @property
    def database(self) -> DatabaseLink:
        return self.registry.database

    def bind_database(self, database_id: str | None, url: str | None) -> None:
        if self.database != (link := DatabaseLink(database_id, url)):
            with self.registry.changing():
                self.registry.set_database(link)

    def enrol_in(self, store: "Store", expected_id: str | None) -> str:
        """Give the site its row in a database, and return the id that ties the two together."""
        from evinet.store.sites import enrol

        return enrol(store, self.name, self.derive("database owner")[:8].hex(), expected_id)

    def open_store(self, url: str | None = None, *, adopt: bool = False) -> "Store":
        """Open the site's database: the one it used last, at first `readings.db` or the PostgreSQL `url`.

        Any other database is refused, for it would acknowledge readings that the right one never gets.
        `adopt` makes `url`, or `readings.db`, the site's database from now on, whatever it holds.
        """
        from evinet.store.database import Store

        bound = DatabaseLink(None, None) if adopt else self.database
        url = url or bound.url
        file = self.path / READINGS_FILE
        if not url and not file.exists():
            if bound.id:
                raise EvinetError(f"{file} is missing; restore a backup, or start anew with --adopt-database")
            file.touch(0o600)
        store = Store.at(url or file)
        try:
            self.bind_database(self.enrol_in(store, bound.id), url)
        except BaseException:
            store.close()
            raise
        return store


def _default_name(path: Path) -> str:
    """The folder's name, or a random one where that is unfit or would be shared by many installations."""
    folder = os.path.basename(os.path.abspath(path))
    if folder != DEFAULT_PATH.name:
        with suppress(EvinetError):
            return check_name("site", folder)
    return f"site-{secrets.token_hex(3)}"
