"""Which known asset a table's record means, however the table spells its name."""

from collections.abc import Iterable
from functools import lru_cache

from evinet.assets import Asset, name_key
from evinet.errors import EvinetError
from evinet.tables.cells import quoted
from evinet.tables.naming import spelling_key, starts_with
from evinet.tables.notes import some_of


@lru_cache(maxsize=16384)
def _names_of(asset_id: str, name: str, substation: str) -> frozenset[str]:
    """All that an asset may be called: by its id, or by its name with or without its substation."""
    name = name or asset_id
    short = name[len(substation) :] if starts_with(name, substation) else name
    return frozenset(map(spelling_key, (asset_id, name, short, substation + short)))


def match_asset(record: Asset, known: Iterable[Asset]) -> Asset | None:
    """The known asset that a table's record means, if any. It is an error if it could be either of two."""
    wanted, place = _names_of(record.id, record.name, record.substation), name_key(record.substation)
    alike = [
        each
        for each in known
        if each.compartment == record.compartment
        and not wanted.isdisjoint(_names_of(each.id, each.name, each.substation))
    ]
    found = [each for each in alike if name_key(each.substation) == place]
    found = found or [each for each in alike if not (place and each.substation)]
    if len(found) > 1:
        found = [each for each in found if each.id == record.id] or found
    if len(found) > 1:
        options = some_of([f"{quoted(each.display_name)} ({each.substation or each.id})" for each in found])
        raise EvinetError(f"{quoted(record.display_name)} could be any of {options}; give its substation")
    return found[0] if found else None
