"""A rehearsal's own assets and nodes in a site: adding them, and removing them.

Made-up readings have no say beside real ones, so a rehearsal never plays on a real asset. Its assets are
retired and not deleted, so that no real asset inherits their SCADA addresses. The next rehearsal reuses them.
"""

import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path

from sqlalchemy import Connection

from evinet.aggregator.settling import settle
from evinet.assets import Asset
from evinet.errors import EvinetError
from evinet.site.folder import SPOOLS_FOLDER, Site
from evinet.site.register import Register, editing
from evinet.store import alarms
from evinet.store.assets import RegisterEntry, read_assets
from evinet.store.database import Store
from evinet.store.made_up import delete_made_up, has_real_readings
from evinet.store.nodes import read_nodes

_AUTHOR = "rehearsal"
_MARK = "(made up)"
_ASSET_ID = re.compile(r"rehearsal\.\d+")
_NODE = re.compile(r"rehearsal\.\d+\.made-up-\d+")
_PATIENCE_S = 30


def node_name(asset_id: str, number: int) -> str:
    return f"{asset_id}.made-up-{number}"


def spools_of(site: Site) -> Path:
    return site.path / SPOOLS_FOLDER / ".rehearsal"


def add_assets(site: Site, store: Store, names: Sequence[str], substation: str) -> dict[str, RegisterEntry]:
    """Put an asset in service for each of a scenario's transformers, and return them by those `names`."""
    with editing(store, site.name, _AUTHOR) as register:
        ids = {}
        for name, number in zip(names, _free_numbers(register), strict=False):
            key, shown = f"rehearsal.{number}", f"Rehearsal {number}: {name} {_MARK}"
            if key in register.entries:
                register.reinstate(key)
                register.change(key, {"name": shown, "substation": substation})
            else:
                register.add(Asset(key, shown, substation=substation), "Added for a rehearsal.")
            ids[name] = key
    with store.reading() as db:
        return {name: read_assets(db, site.name, key)[0] for name, key in ids.items()}


def _free_numbers(register: Register) -> Iterator[int]:
    for number in count(1):
        entry = register.entries.get(f"rehearsal.{number}")
        if not entry or _is_only_rehearsed(register, entry):
            yield number


def _is_only_rehearsed(register: Register, entry: RegisterEntry) -> bool:
    """False also once somebody has given it a real node or a real sample, or has merged it."""
    return bool(
        _ASSET_ID.fullmatch(entry.asset.id)
        and not entry.merged_into
        and (entry.asset.display_name.endswith(_MARK) or _has_made_up_node(register, entry))
        and all(map(_NODE.fullmatch, register.nodes_of(entry.asset.id)))
        and not has_real_readings(register.db, entry.row_id)
    )


def _has_made_up_node(register: Register, entry: RegisterEntry) -> bool:
    nodes = read_nodes(register.db, register.site)
    return any(node.asset == entry.asset.id and _NODE.fullmatch(node.name) for node in nodes)


def remove(site: Site, store: Store) -> int | None:
    """Take out whatever rehearsals have left. Return how many readings, or None if there was nothing.

    An aggregator may be running: each step waits until it has taken in the last. Any step may be repeated.
    """
    nodes = [node for node in site.nodes() if _NODE.fullmatch(node.name)]
    names = [node.name for node in nodes]
    for node in nodes:
        if not node.revoked:
            site.revoke(node.name)
    _wait_until(site, store, lambda db: _are_revoked(db, site, names))
    with editing(store, site.name, _AUTHOR) as register:
        own = [each for each in register.entries.values() if _is_only_rehearsed(register, each)]
        retired = [register.retire(each.asset.id, "The rehearsal ended.") for each in own if each.in_service]
    row_ids = {each.row_id for each in own}
    _wait_until(site, store, lambda db: row_ids.isdisjoint(alarms.open_alarms(db, site.name, None)))
    with store.writing() as db:
        deleted = delete_made_up(db, site.name, names)
        kept = {node.name for node in read_nodes(db, site.name)}
    with site.registry.changing():
        for name in set(names) - kept:
            site.registry.delete_node(name)
    shutil.rmtree(spools_of(site), ignore_errors=True)
    return deleted if nodes or retired else None


def _are_revoked(db: Connection, site: Site, names: Sequence[str]) -> bool:
    revoked = {node.name for node in read_nodes(db, site.name) if node.revoked}
    return revoked.issuperset(names)


def _wait_until(site: Site, store: Store, is_done: Callable[[Connection], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        settle(site, store)
        with store.reading() as db:
            if is_done(db):
                return
        if time.monotonic() > deadline:
            raise EvinetError("the aggregator does not answer; run `evinet rehearse --remove` once it does")
        time.sleep(0.1)
