"""Every file that one node runs on, and writing them to a folder."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evinet.boards import firmware
from evinet.boards.chips import Chip
from evinet.boards.reach import check_broker, check_reachable
from evinet.boards.sensors import node_channels
from evinet.boards.settings import Settings
from evinet.channels import CHANNELS
from evinet.errors import EvinetError
from evinet.files import write_file
from evinet.model import Model, load_model
from evinet.site.folder import REGISTRY_FILE, Site
from evinet.site.names import check_asset_name, check_name, new_asset_id
from evinode.loader import FRESH_SLOTS

PACKAGE, CA, MAIN = "evinode", "ca.pem", "main.py"
_MARK = "evinode/__init__.mpy"


def choose_model(given: str) -> Model:
    """A model file, or "built-in"."""
    return load_model(None if given == "built-in" else given)


def _existing(site: Path) -> AbstractContextManager[Site | None]:
    """A site is not made until the node's files are, so that a refusal leaves nothing behind."""
    return closing(Site.open(site)) if (site / REGISTRY_FILE).exists() else nullcontext()


@dataclass(frozen=True)
class Order:
    """What a node is to be. Making one checks all that can be checked without knowing the chip."""

    site: Path
    node: str
    asset: str  # its id
    settings: Settings
    model: Model
    asset_name: str = ""  # the display name, should the asset be new
    sets_model: bool = False  # the model is to become the asset's own

    def __post_init__(self) -> None:
        check_name("node", self.node)
        check_name("asset", self.asset)
        if self.settings.broker:
            check_reachable(self.settings.broker.endpoint, self.site)
        self.settings.check(self.model.features)

    @classmethod
    def for_asset(cls, site: Path, node: str, asset: str, settings: Settings, model: str | None) -> Self:
        """`asset` is an id or a display name. A given `model` becomes its own; else it keeps its model."""
        name = check_asset_name(asset)
        with _existing(site) as opened:
            asset_id = opened.asset_id(name) if opened else new_asset_id(name, ())
            usual = opened.asset_model(asset_id) if opened and model is None else None
        chosen = usual or choose_model(model or "built-in")
        return cls(site, node, asset_id, settings, chosen, asset_name=name, sets_model=model is not None)

    def check_broker(self, tell: Callable[[str], None]) -> None:
        with _existing(self.site) as site:
            check_broker(self.settings, site, tell)

    def unknown_channels(self) -> list[str]:
        """Those that neither the model nor evinet knows: the user's own, or else slips of the keyboard."""
        features = self.model.features
        measured = node_channels(self.settings.entries(features), features)
        return [name for name in measured if name not in features and name not in CHANNELS]

    def other_asset(self) -> str | None:
        """The asset that a node of this name watches now, if it is not the one ordered."""
        with _existing(self.site) as site:
            known = site.node(self.node) if site else None
        return known.assets[-1] if known and not known.revoked and known.assets[-1] != self.asset else None

    def files(self, chip: Chip, arch: str) -> dict[str, bytes]:
        """Admit the node to the site, and return its files. main.py, which starts it all, comes last."""
        self.settings.check(self.model.features, chip)
        tables = self.model.node_tables()
        files = firmware.compile_firmware(arch, self.settings.drivers)
        files |= {"model.bin": tables, "selftest.json": firmware.known_answers(tables)}
        with closing(Site.open(self.site)) as site:
            site.add_model(self.model)
            login = site.provision(
                self.node, self.asset, self.model if self.sets_model else None, self.asset_name
            )
            identity = {"site": site.name, "asset": self.asset, "node": self.node}
            dates = {"written": int(time.time()), "update_counter": site.next_update_counter()}
        files |= self.settings.node_files(identity | dates, login, self.model.features)
        return files | {
            "key": login.key,
            "slots.json": FRESH_SLOTS.encode(),
            MAIN: firmware.LOADER.read_bytes(),
        }


def write_folder(order: Order, chip: Chip, folder: Path) -> dict[str, bytes]:
    """Write a node's files where only the owner can read them, in place of any from an earlier run."""
    if order.site.resolve().is_relative_to(folder.resolve()):
        raise EvinetError(
            f"{folder} would hold the site's secret, which must never go on a node; choose another"
        )
    if folder.exists() and not (folder / _MARK).exists():
        strangers = [
            path for path in folder.iterdir() if path.name != PACKAGE and not path.name.startswith(".")
        ]
        if strangers:
            raise EvinetError(
                f"{folder} holds other files, such as {strangers[0].name}; choose an empty folder"
            )
    files = order.files(chip, chip.arch)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    (folder / MAIN).unlink(missing_ok=True)
    for path in [folder / CA, *(folder / PACKAGE).rglob("*.mpy")]:
        if path.relative_to(folder).as_posix() not in files:
            path.unlink(missing_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(0o700, exist_ok=True)
        write_file(folder / name, content, private=True)
    return files
