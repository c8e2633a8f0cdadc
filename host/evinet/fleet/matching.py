"""Finding a table's assets in a site's register, and adding those that are new."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from evinet import tables
from evinet.assets import Asset, name_key
from evinet.errors import EvinetError
from evinet.site.register import Register
from evinet.store.imports import has_readings
from evinet.tables import Table


class Changes(dict[str, dict[str, list[Any]] | None]):
    """By asset, the old and new value of each field that an import set; None if it added the asset."""


class _Finder:
    """`tables.match_asset` over a whole register, which it is shown only the likely part of."""

    def __init__(self, register: Register) -> None:
        self._register = register
        self._by_spelling: dict[str, set[str]] = defaultdict(set)
        for entry in register.entries.values():
            self.note(entry.asset)

    @staticmethod
    def _spellings(asset: Asset) -> set[str]:
        """A name may come with or without its substation before it."""
        name, place = name_key(asset.display_name), name_key(asset.substation)
        return {name_key(asset.id), name, name.removeprefix(place), place + name}

    def note(self, asset: Asset) -> None:
        for spelling in self._spellings(asset):
            self._by_spelling[spelling].add(asset.id)

    def find(self, record: Asset) -> str | None:
        likely = sorted(set().union(*(self._by_spelling[spelling] for spelling in self._spellings(record))))
        found = tables.match_asset(record, [self._register.entries[key].asset for key in likely])
        return self._register.after_merges(found.id).asset.id if found else None


def assets_of_rows(
    register: Register, table: Table, asset: str | None, model_id: bytes | None, changes: Changes
) -> list[str | None]:
    """The id of each row's asset, or None. `asset` names that of the rows which name none.

    With neither, as in a monitor's log, the asset is named after the file.
    """
    if asset is None and table.assets is None:
        asset = PurePath(table.name).stem
    stated = [*zip(table.asset_records, table.asset_fields, strict=True), (Asset(""), frozenset())]
    finder, keys = _Finder(register), {}
    for number in np.unique(table.asset_index).tolist():
        record, fields = stated[number]
        if not record.id and asset is not None:
            record = replace(record, name=asset)
            if known := register.look_up(asset):
                keys[number] = _fill_in(register, known, record, fields, changes)
                continue
        if record.display_name:
            keys[number] = _take(
                register, finder, replace(record, model_id=model_id), fields, table.name, changes
            )
    return [keys.get(number) for number in table.asset_index.tolist()]


def _take(
    register: Register, finder: _Finder, record: Asset, fields: Iterable[str], file: str, changes: Changes
) -> str:
    if key := finder.find(record):
        return _fill_in(register, key, record, fields, changes)
    asset = register.add(record, f"Added from {file}.").asset
    finder.note(asset)
    changes[asset.id] = None
    return asset.id


def _fill_in(register: Register, key: str, record: Asset, fields: Iterable[str], changes: Changes) -> str:
    """A file of samples fills in what the register does not know, and overwrites nothing."""
    entry, blank = register.entries[key], Asset("")
    if entry.asset.retired and not has_readings(register.db, entry.row_id):
        register.reinstate(key)
        changes[key] = None
    news = {
        name: getattr(record, name)
        for name in set(fields) & {"substation", "fluid", "sealed", "year", "rating_mva"}
        if getattr(entry.asset, name) == getattr(blank, name) != getattr(record, name)
    }
    register.change(key, news)
    if news and key not in changes:
        changes[key] = {name: [getattr(blank, name), value] for name, value in news.items()}
    return key


def import_register(register: Register, listed: tables.Register) -> tuple[list[Asset], list[Asset]]:
    """Take a table of assets at its word. Return the assets that it added, and those that it changed."""
    finder, added, changed = _Finder(register), [], []
    for record, fields in zip(listed.assets, listed.fields, strict=True):
        by_id = "id" in fields and record.id in register.entries
        try:
            if key := register.after_merges(record.id).asset.id if by_id else finder.find(record):
                before = register.entries[key].asset
                names = fields - {"id"} - (set() if by_id else {"name"})
                after = register.change(key, {name: getattr(record, name) for name in names}).asset
                changed += [after] * (after != before)
            else:
                added.append(register.add(record, f"Added from {listed.name}.").asset)
                finder.note(added[-1])
        except EvinetError as error:
            raise EvinetError(f"{listed.name}: {record.display_name}: {error}") from None
    return added, changed
