"""Storing samples that came over HTTP: what the pages and the API share."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from evinet.errors import EvinetError
from evinet.model import Model
from evinet.site.register import drafting
from evinet.web.backend import Backend

if TYPE_CHECKING:
    from evinet.fleet.importing import ImportReport
    from evinet.tables import Table


def model_for(backend: Backend, site: str, asset: str) -> Model:
    """That of the asset with this name or id, if the register has one, and otherwise the site's."""
    if asset:
        with drafting(backend.queries.store, site, "") as register:
            if key := register.look_up(asset):
                backend.queries.catalogue.refresh(register.db)
                return backend.queries.model_of(register.entries[key])
    return backend.model(site)


def store_table(
    backend: Backend, site: str, table: "Table", author: str, asset: str, preview: bool
) -> "ImportReport":
    from evinet.fleet.importing import import_table

    report = import_table(backend.queries, site, table, author, asset=asset.strip() or None, preview=preview)
    if report.number:
        backend.settle(site)
    return report


def store_sample(
    backend: Backend,
    site: str,
    author: str,
    *,
    asset: str,
    day: date,
    number: str,
    values: Mapping[str, float | str],
    may_add: bool,
    preview: bool = False,
) -> "ImportReport":
    """Store one typed sample. Unless `may_add`, a name that the register lacks is taken for a slip."""
    from evinet.fleet.importing import as_typed_in
    from evinet.tables import read_sample

    if not asset.strip():
        raise EvinetError("name the asset")
    words = [f"{name}={_as_typed(value)}" for name, value in values.items() if str(value).strip()]
    if not words:
        raise EvinetError("give at least one measured value")
    table = read_sample([*words, f"date={day}"], model_for(backend, site, asset).features)
    table = replace(as_typed_in(table, backend.queries.clock()), samples=[number.strip()])
    report = store_table(backend, site, table, author, asset, preview=True)
    if report.new_assets and not may_add:
        raise EvinetError(
            f"the register has no asset named “{asset}”; correct the name, or say that it is new"
        )
    return report if preview else store_table(backend, site, table, author, asset, preview=False)


def _as_typed(value: float | str) -> str:
    """A number is written so that its point cannot be taken for a mark between thousands."""
    return value.strip() if isinstance(value, str) else f"{value:.9f}"


def undo(backend: Backend, site: str, number: int, author: str) -> None:
    from evinet.fleet.import_log import undo_import

    undo_import(backend.queries, site, number, author)
    backend.settle(site)
