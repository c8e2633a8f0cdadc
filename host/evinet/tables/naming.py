"""Which asset each row belongs to, and each asset's record."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.assets import Asset, name_key
from evinet.tables.cells import Cell, folded, quoted, text_of
from evinet.tables.facts import (
    FACT_READERS,
    compartment_of,
    is_tap_changers_name,
    names_tap_changer,
    rating_of,
)
from evinet.tables.notes import Choice, Note, some_of
from evinet.tables.numbers import is_missing
from evinode.wire import MAX_NAME

IDENTIFYING_ROLES = ("asset", "asset_number", "substation", "compartment", "apparatus")
# The field of `Asset` that each other role gives.
FIELDS = {"fluid": "fluid", "sealed": "sealed", "breathing": "sealed", "year": "year", "rating": "rating_mva"}
_DITTO = ('"', "''", "〃", "ditto", "-do-", "do.", "idem", "same as above")
_TAP_CHANGER = "tap changer"
_TAP_CHANGER_TANKS = {"selector": r"\bsel(ector)?\b", "diverter": r"\bdiv(erter)?\b"}


class Identity(NamedTuple):
    """What a row says about whose oil it is."""

    name: str
    number: str
    substation: str
    part: str  # empty for the main tank


@dataclass
class Assets:
    """The distinct assets of a table."""

    index: NDArray[np.intp]  # each row's asset, or -1
    records: list[Asset] = field(default_factory=list)
    fields: list[frozenset[str]] = field(default_factory=list)  # those of each record that the table states
    notes: list[Note] = field(default_factory=list)


def find_assets(
    cells: Mapping[str, list[Cell]],
    headings: Mapping[str, str],
    sheet_starts: Sequence[int],
    where: Callable[[int], str],
    *,
    carry_names: bool = True,
    trust_names: bool = True,
) -> Assets:
    """The assets, from the cells of each role that has a column. `where` names a row's place in the file.

    With `carry_names` a blank name is the one above, and with `trust_names` `T1 OLTC` is a tap changer.
    """
    count = len(next(iter(cells.values())))
    texts = {role: _texts(cells[role]) if role in cells else [""] * count for role in IDENTIFYING_ROLES}
    notes = _carry_down(texts, sheet_starts, where, carry_names) if "asset" in cells else []
    spellings: dict[tuple[str, ...], int] = {}
    spelling_of_row = np.array(
        [spellings.setdefault(row, len(spellings)) for row in zip(*texts.values(), strict=True)]
    )
    identities, guessed = [], []
    for name, number, substation, compartment, apparatus in spellings:
        part = _part(compartment, apparatus)
        if trust_names and not (compartment or apparatus) and is_tap_changers_name(name):
            part = _TAP_CHANGER
            guessed.append(name)
        identities.append(Identity(name or number, number if name else "", substation, part))
    identities = _completed(identities)
    if guessed:
        choice = Choice("They are main tanks", "columns", "", "compartment")
        notes.append(Note(f"by its name, {some_of(guessed, 5, quoted)} is a tap changer", True, (choice,)))
    if "asset" not in cells:
        return _nameless(identities, spelling_of_row, cells, headings)
    first_spelling: dict[tuple[str, ...], Identity] = {}
    for identity in identities:
        if identity.name:
            first_spelling.setdefault(_key(identity), identity)
    numbers = {key: number for number, key in enumerate(first_spelling)}
    index = np.array([numbers.get(_key(identity), -1) for identity in identities], np.intp)[spelling_of_row]
    assets = Assets(index, _records(list(first_spelling.values())), notes=notes)
    if odd := sorted({each.part for each in first_spelling.values() if _TAP_CHANGER not in each.part} - {""}):
        text = (
            f"the compartment {some_of(list(map(quoted, odd)))} is an asset of its own, judged as a main tank"
        )
        notes.append(Note(text, serious=True))
    if (nameless := np.flatnonzero(index < 0)).size:
        notes.append(Note(f"no asset is named on {some_of(nameless, 5, where)}", serious=True))
    _add_facts(assets, cells, headings)
    return assets


def _nameless(
    identities: list[Identity],
    identity_of_row: NDArray[np.intp],
    cells: Mapping[str, list[Cell]],
    headings: Mapping[str, str],
) -> Assets:
    """Without an asset column, rows that are described alike share a record with no id and no name.

    It says how to judge them, not that they are one transformer.
    """
    facts = [cells[role] for role in FIELDS if role in cells]
    is_tap_changer = [_TAP_CHANGER in identities[number].part for number in identity_of_row.tolist()]
    kinds: dict[tuple[Cell, ...], int] = {}
    index = np.array([kinds.setdefault(row, len(kinds)) for row in zip(is_tap_changer, *facts, strict=True)])
    assets = Assets(
        index, [Asset("", compartment="tap_changer" if kind[0] else "main_tank") for kind in kinds]
    )
    _add_facts(assets, cells, headings)
    return assets


def _texts(cells: list[Cell]) -> list[str]:
    """The cells as text, with one string for each that recurs. A dash or a ditto mark is blank."""
    tidy = {cell: text_of(cell) for cell in set(cells)}
    blanks = {
        cell: "" for cell, text in tidy.items() if text.lower() in (*_DITTO, "-", "–", "?", "n/a", "#n/a")
    }
    return list(map((tidy | blanks).__getitem__, cells))


@lru_cache(maxsize=4096)
def spelling_key(name: str) -> str:
    """As `name_key`, but also blind to full-width letters and to a full stop at the end."""
    return name_key(unicodedata.normalize("NFKC", name).rstrip(".") or name)


def _key(identity: Identity) -> tuple[str, ...]:
    return tuple(map(spelling_key, identity))


def _carry_down(
    texts: dict[str, list[str]], sheet_starts: Sequence[int], where: Callable[[int], str], carry_names: bool
) -> list[Note]:
    """Fill in names that are written only on the first row of each group, and say so."""
    names, numbers, substations = texts["asset"], texts["asset_number"], texts["substation"]
    carried, placed = [], []
    for start, end in zip(sheet_starts, [*sheet_starts[1:], len(names)], strict=True):
        given = [text for text in substations[start:end] if text]
        if given and len(given) == len(set(given)):  # each is written once, at the head of its group
            for row in range(start + 1, end):
                if not substations[row] and substations[row - 1]:
                    substations[row] = substations[row - 1]
                    placed.append(row)
        blanks = [row for row in range(start + 1, end) if not (names[row] or numbers[row])]
        if not (blanks and carry_names) or not _is_grouped(
            [texts[role][start:end] for role in ("asset", "asset_number", "substation")]
        ):
            continue
        for row in blanks:
            if names[row - 1] or numbers[row - 1]:
                carried.append(row)
                for column in texts.values():
                    column[row] = column[row] or column[row - 1]
    return [
        Note(f"the {what} is blank on {some_of(rows, 5, where)}; the one above is taken", what == "asset")
        for what, rows in (("asset", carried), ("substation", placed))
        if rows
    ]


def _is_grouped(columns: list[list[str]]) -> bool:
    """Whether each asset's rows stand together. If they are sorted by date, a blank could be any asset."""
    named = [row for row in zip(*columns, strict=True) if row[0] or row[1]]
    groups = [row for row, above in zip(named, [None, *named], strict=False) if row != above]
    return len(groups) == len(set(groups))


def _part(compartment: str, apparatus: str) -> str:
    kind = compartment_of(compartment)
    if kind == "tap_changer" or names_tap_changer(apparatus):
        tanks = [
            tank for tank, pattern in _TAP_CHANGER_TANKS.items() if re.search(pattern, folded(compartment))
        ]
        # Which of its tanks or phases, if the cell says more than that it is the tap changer.
        rest = re.search(r"(?<=[ -])([A-Z]|\d)$", compartment) if kind else None
        return " ".join(
            [_TAP_CHANGER, *tanks, *([rest[0]] if rest else []), *([] if kind else [compartment])]
        ).strip()
    return "" if kind else compartment


def _completed(identities: list[Identity]) -> list[Identity]:
    """Fill a blank number or substation where all the other rows of that name agree on one."""
    for blank in ("substation", "number"):
        known = defaultdict(set)
        for each in identities:
            if getattr(each, blank):
                known[spelling_key(each.name)].add(getattr(each, blank))
        identities = [
            each._replace(**{blank: min(options)})
            if not getattr(each, blank)
            and len(set(map(spelling_key, options := known[spelling_key(each.name)]))) == 1
            else each
            for each in identities
        ]
    return identities


def _records(identities: list[Identity]) -> list[Asset]:
    """A record for each, under the shortest name that tells it from the others."""
    numbers, substations, parts = defaultdict(set), defaultdict(set), defaultdict(set)
    for each in identities:
        name, number, substation, part = _key(each)
        substations[name].add(substation)
        numbers[name, substation, part].add(number)
        if _TAP_CHANGER in each.part:
            parts[name, substation, number].add(part)
    with_substation = any(len(places) > 1 for places in substations.values())
    with_substation |= all(len(name) < 3 and name.isdecimal() for name in substations)  # "1" is no name
    records: list[Asset] = []
    ids: Counter[str] = Counter()
    for each in identities:
        name, number, substation, part_key = _key(each)
        is_tap_changer = _TAP_CHANGER in each.part
        part = each.part
        if is_tap_changer and len(parts[name, substation, number]) == 1:
            part = "" if names_tap_changer(each.name) else _TAP_CHANGER
        own = [
            each.name,
            f"({each.number})" if each.number and len(numbers[name, substation, part_key]) > 1 else "",
            part,
        ]
        place = "" if starts_with(each.name, each.substation) else each.substation
        asset_id = _id_of(" ".join(filter(None, [place, *own])))
        ids[asset_id.lower()] += 1
        if ids[asset_id.lower()] > 1:
            asset_id = _id_of(asset_id, distinct_by=repr(_key(each)))
        display_name = " ".join(filter(None, [place * with_substation, *own]))
        compartment = "tap_changer" if is_tap_changer else "main_tank"
        records.append(Asset(asset_id, display_name, each.substation, compartment))  # type: ignore[arg-type]
    return records


def starts_with(name: str, substation: str) -> bool:
    return folded(name).startswith(folded(substation) + " ")


def _id_of(name: str, distinct_by: str = "") -> str:
    """An id that is fit for a topic. Where that loses letters of the name, a digest keeps it distinct."""
    fit = re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("-_.")
    if fit and name.isascii() and len(fit) <= MAX_NAME and not distinct_by:
        return fit
    digest = sha256((distinct_by or name_key(name)).encode()).hexdigest()[:6]
    return f"{fit[: MAX_NAME - 7] or 'asset'}-{digest}"


def _add_facts(assets: Assets, cells: Mapping[str, list[Cell]], headings: Mapping[str, str]) -> None:
    """Put the fluid, year and so on into the records. Where an asset's rows differ, the lowest row counts."""
    stated: list[dict[str, Any]] = [{} for _ in assets.records]
    for role in filter(cells.__contains__, FIELDS):
        read = FACT_READERS[role] if role != "rating" else lambda cell: rating_of(cell, headings["rating"])
        meanings = {cell: read(cell) for cell in set(cells[role]) if not is_missing(cell)}
        differing = set()
        for asset, cell in zip(assets.index.tolist(), cells[role], strict=True):
            if asset >= 0 and (meaning := meanings.get(cell)) is not None:
                if stated[asset].get(FIELDS[role], meaning) != meaning:
                    differing.add(assets.records[asset].name)
                stated[asset][FIELDS[role]] = meaning
        serious, heading = role != "rating", quoted(headings[role])
        if unknown := sorted(quoted(cell) for cell, meaning in meanings.items() if meaning is None):
            assets.notes.append(Note(f"under {heading}, {some_of(unknown)} was not understood", serious))
        if differing:
            text = f"the rows of {some_of(sorted(differing))} differ under {heading}; the last is taken"
            assets.notes.append(Note(text, serious))
    for number, (record, facts) in enumerate(zip(assets.records, stated, strict=True)):
        assets.records[number] = replace(record, **facts)
        given = {
            "name": bool(record.name),
            "substation": bool(record.substation),
            "compartment": "compartment" in cells or record.compartment != "main_tank",
        }
        assets.fields.append(frozenset(facts).union(filter(given.get, given)))
