"""Reading a register of assets: a table with a row for each, and no samples."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import Any

from evinet.assets import Asset, Limit
from evinet.channels import Channel, channel
from evinet.errors import EvinetError
from evinet.tables.cells import Cell, folded, quoted, text_of, words_of
from evinet.tables.columns import Columns, taken_columns
from evinet.tables.facts import AGE
from evinet.tables.headers import Fit, channel_heading
from evinet.tables.layout import Layout, filled
from evinet.tables.naming import FIELDS, IDENTIFYING_ROLES, find_assets
from evinet.tables.notes import NoTable, Note, Problem, TableError, Taken, place_in_file
from evinet.tables.numbers import DECIMAL_MARKS, AmbiguousNumber, decimal_mark, is_number, read_numbers
from evinet.tables.placing import take_asset, take_facts
from evinet.tables.reader import check_options, errors_of
from evinet.tables.roles import role_fit
from evinet.tables.samples import TOTAL
from evinet.tables.sheets import HEADER_ROWS, Sheet, contents_of, sheet_choice, sheets_of
from evinode import wire

_ROLES = (*IDENTIFYING_ROLES, *FIELDS, "age", "id")
# The words for each level. A bare "limit" is the level at which to investigate.
_LEVELS = {
    "watch": "watch|caution",
    "act": "act|action|critical|alarm",
    "investigate": "investigate|warning|limit",
}
_LEVEL_WORDS = re.compile(rf"\b({'|'.join(_LEVELS.values())}|level|above)\b", re.IGNORECASE)


@dataclass
class Register:
    """The assets that a table lists."""

    name: str
    assets: list[Asset]
    fields: list[frozenset[str]]  # those of each asset that the table states; the others are defaults
    taken: list[Taken]
    notes: list[Note] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # each costs only its cell


def read_register(
    source: str | Path | bytes,
    name: str | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Register:
    """Read a list of assets from a CSV file or the first sheet that has one. The options are `read_table`'s.

    Limits stand under headings such as `H2 watch`, `H2 investigate` and `H2 act`.
    """
    check_options(decimal=decimal)
    chosen = {"asset" if key == "name" else key: heading for key, heading in (columns or {}).items()}
    if unknown := [key for key in chosen if key not in _ROLES]:
        raise EvinetError(f"{quoted(unknown[0])} is not one of {', '.join(_ROLES)}")
    data, name = contents_of(source, name)
    with errors_of(name):
        sheets = [each for each in sheets_of(data, sheet) if any(map(filled, each.rows[:HEADER_ROWS]))]
        for each in sheets:
            if layout := _find_layout(each, chosen):
                register = _read(name, _place(layout, chosen), decimal)
                register.notes += [
                    Note(f"sheet {quoted(other.name)} was not read", True, (sheet_choice(other.name),))
                    for other in sheets
                    if other is not each
                ]
                register.notes.sort(key=lambda note: not note.serious)
                return register
        raise NoTable('no heading names the assets; call their column "Name" or "Transformer"')


def _is_name(heading: str) -> bool:
    return words_of(heading) in (["name"], ["display", "name"])


def _find_layout(sheet: Sheet, chosen: Mapping[str, str]) -> Layout | None:
    """The header is the row with the most headings that are understood, of which one names the assets."""

    def names_assets(text: str) -> bool:
        return bool(
            role_fit("asset", text) or _is_name(text) or text.lower() == "id" or text in chosen.values()
        )

    headers = [list(map(text_of, row)) for row in sheet.rows[:HEADER_ROWS]]
    scores = [
        any(map(names_assets, header))
        * sum(names_assets(h) or any(role_fit(r, h) for r in FIELDS) for h in header if h)
        for header in headers
    ]
    if not any(scores) and "asset" not in chosen:
        return None
    index = scores.index(max(scores))
    return Layout(sheet, headers[index], sheet.rows[:index], index + 1)


def _place(layout: Layout, chosen: Mapping[str, str]) -> Columns:
    columns, header = Columns(layout, chosen), layout.header
    columns.take("id", lambda place: header[place].lower() == "id")
    columns.take("asset", lambda place: _is_name(header[place]))
    take_asset(columns)
    if "asset" not in columns.places and "id" in columns.places:
        columns.places["asset"] = columns.places["id"]
    if "asset" not in columns.places:
        raise columns.error("no asset is listed under the header")
    take_facts(columns)
    columns.take("year", lambda place: words_of(header[place]) == ["year"])
    for place in columns.free():
        spaced = header[place].replace("_", " ")
        level = next(
            (key for key, words in _LEVELS.items() if re.search(rf"(?i)\b({words})\b", spaced)), None
        )
        named = channel_heading(_LEVEL_WORDS.sub(" ", spaced))
        if not (level and named and named.fit == Fit.PLAIN):
            continue
        if (other := columns.places.setdefault(f"{named.channel} {level}", place)) != place:
            raise columns.error(f"{columns.describe([other, place])} give the same limit; keep one")
    return columns


def _read(name: str, columns: Columns, decimal: str | None) -> Register:
    layout, places = columns.layout, columns.places
    lines, rows, problems = _listed_rows(layout)
    if not rows:
        raise columns.error(*map(str, problems[:1]), "no asset is listed under the header")
    cells = {key: [row[place] for row in rows] for key, place in places.items()}
    if "id" in cells:  # two rows with one name and two ids are two assets
        cells["asset_number"] = cells["id"]
    headings = {key: layout.header[place] for key, place in places.items()}
    found = find_assets(
        cells,
        headings,
        [0],
        lambda row: place_in_file(lines[row]),
        carry_names=False,
        trust_names="compartment" not in columns.chosen,
    )
    notes = [*columns.undecided.values(), *found.notes]
    if unread := [place for place in columns.free() if columns.first_cells(place)]:
        notes.append(Note(f"not read: {columns.describe(unread)}"))
    register = Register(
        name, found.records, found.fields, taken_columns(places, layout.header), notes, problems
    )
    if places["asset"] == places.get("id"):
        register.fields = [fields - {"name"} for fields in register.fields]

    numeric = [key for key in cells if key == "age" or " " in key]  # a limit's key is like "h2 act"
    mark = decimal or decimal_mark((cells[key] for key in numeric), layout.sheet.separator)
    for key in numeric:
        known = AGE if key == "age" else channel(key.split()[0])
        try:
            numbers = read_numbers(cells[key], mark, Channel(key, key, key, "", known.low, known.high))
        except AmbiguousNumber as error:
            cause = Problem(lines[cells[key].index(error.cell)], headings[key], str(error))
            raise columns.error(Note(str(cause), True, DECIMAL_MARKS)) from None
        problems += [Problem(lines[row], headings[key], why, row) for row, why in numbers.wrong.items()]
        for number, value in zip(found.index.tolist(), numbers.values.tolist(), strict=True):
            if number >= 0 and isfinite(value):
                _set_number(register, number, key, value)
    for number, cell in zip(found.index.tolist(), cells.get("id", ()), strict=False):
        if _is_id(cell):
            _set(register, number, id=text_of(cell))
    problems.sort(key=lambda problem: problem.line)
    _check(register.assets)
    return register


def _listed_rows(layout: Layout) -> tuple[list[int], list[list[Cell]], list[Problem]]:
    """The lines and the cells of the rows under the header, and a problem for each that is too long."""
    lines, rows, problems, width = [], [], [], len(layout.header)
    for line, row in islice(zip(layout.sheet.lines, layout.sheet.rows, strict=True), layout.start, None):
        if filled(row[width:]):
            problems.append(Problem(line, "", f"the row has {len(row)} cells and the header has {width}"))
        elif filled(row) and list(map(text_of, row)) != layout.header and not _is_total(row):
            lines.append(line)
            rows.append(row + [""] * (width - len(row)))
    return lines, rows, problems


def _is_total(row: list[Cell]) -> bool:
    """A word such as "Total", with nothing but numbers beside it."""
    first, *others = (cell for cell in row if cell != "")
    return bool(TOTAL.fullmatch(folded(first))) and all(map(is_number, others))


def _set(register: Register, number: int, **facts: Any) -> None:
    register.assets[number] = replace(register.assets[number], **facts)
    register.fields[number] = register.fields[number].union(facts)


def _set_number(register: Register, number: int, key: str, value: float) -> None:
    if key != "age":
        name, level = key.split()
        limits = register.assets[number].limits
        _set(register, number, limits={**limits, name: limits.get(name, Limit())._replace(**{level: value})})
    elif "year" not in register.fields[number]:
        _set(register, number, year=round(date.today().year - value))


def _check(assets: list[Asset]) -> None:
    for asset in assets:
        for name, limit in asset.limits.items():
            if (levels := [level for level in limit if level is not None]) != sorted(levels):
                raise TableError(f"the {name} limits of {quoted(asset.name)} must rise from watch to act")
    for repeated, count in Counter(asset.id.lower() for asset in assets).most_common(1):
        if count > 1:
            raise TableError(f"two assets have the id {quoted(repeated)}; give each its own")


def _is_id(cell: Cell) -> bool:
    try:
        return bool(wire.check_name(text_of(cell)))
    except wire.WireError:
        return False
