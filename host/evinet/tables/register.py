"""Reading a register of assets: a table with a row for each, and no samples."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from math import isfinite
from pathlib import Path

from evinet.assets import Asset, Limit
from evinet.channels import Channel, channel
from evinet.errors import EvinetError
from evinet.tables.cells import Cell, quoted, text_of, words_of
from evinet.tables.columns import Columns, taken_columns
from evinet.tables.headers import Fit, channel_heading
from evinet.tables.layout import Layout, filled
from evinet.tables.naming import FIELDS, IDENTIFYING_ROLES, find_assets
from evinet.tables.notes import NoTable, Note, Problem, TableError, Taken, place_in_file
from evinet.tables.numbers import DECIMAL_MARKS, AmbiguousNumber, decimal_mark, read_numbers
from evinet.tables.placing import take_asset, take_facts
from evinet.tables.reader import check_options, errors_of
from evinet.tables.roles import role_fit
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
    width = len(layout.header)
    listed = [
        (line, row + [""] * (width - len(row)))
        for index, (line, row) in enumerate(zip(layout.sheet.lines, layout.sheet.rows, strict=True))
        if index >= layout.start and filled(row) and list(map(text_of, row)) != layout.header
    ]
    register = Register(name, [], [], taken_columns(places, layout.header), list(columns.undecided.values()))
    for line, row in listed:
        if filled(row[width:]):
            register.problems.append(
                Problem(line, "", f"the row has {len(row)} cells and the header has {width}")
            )
    listed = [(line, row) for line, row in listed if not filled(row[width:])]
    if not listed:
        raise columns.error(*map(str, register.problems[:1]), "no asset is listed under the header")
    lines = [line for line, _ in listed]
    cells = {key: [row[place] for _, row in listed] for key, place in places.items()}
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
    register.assets, register.fields = found.records, found.fields
    register.notes += found.notes
    if places["asset"] == places.get("id"):
        register.fields = [fields - {"name"} for fields in register.fields]
    if unread := [place for place in columns.free() if columns.first_cells(place)]:
        register.notes.append(Note(f"not read: {columns.describe(unread)}"))

    def wrong(row: int, key: str, message: str) -> None:
        register.problems.append(Problem(lines[row], headings[key], message, row))

    def state(number: int, **facts: object) -> None:
        register.assets[number] = replace(register.assets[number], **facts)  # type: ignore[arg-type]
        register.fields[number] |= facts.keys()

    numeric = [key for key in cells if key == "age" or " " in key]
    mark = decimal or decimal_mark((cells[key] for key in numeric), layout.sheet.separator)
    for key in numeric:
        channel_name, _, level = key.partition(" ")
        known = channel(channel_name)
        try:
            numbers = read_numbers(
                cells[key], mark, Channel(key, key, key, "", max(known.low, 0), known.high)
            )
        except AmbiguousNumber as error:
            cause = Problem(lines[cells[key].index(error.cell)], headings[key], str(error))
            raise columns.error(Note(str(cause), True, DECIMAL_MARKS)) from None
        for row, message in numbers.wrong.items():
            wrong(row, key, message)
        for number, value in zip(found.index.tolist(), numbers.values.tolist(), strict=True):
            if number >= 0 and isfinite(value) and level:
                limits = register.assets[number].limits
                limit = limits.get(channel_name, Limit())._replace(**{level: value})
                state(number, limits={**limits, channel_name: limit})
            elif number >= 0 and value < 200 and "year" not in register.fields[number]:
                state(number, year=round(date.today().year - value))
    for asset in register.assets:
        for channel_name, limit in asset.limits.items():
            if (levels := [level for level in limit if level is not None]) != sorted(levels):
                raise TableError(
                    f"the {channel_name} limits of {quoted(asset.name)} must rise from watch to act"
                )
    for row, cell in enumerate(cells.get("id", ())):
        if text_of(cell) and _is_id(cell):
            state(found.index[row], id=text_of(cell))
    if len({asset.id.lower() for asset in register.assets}) < len(register.assets):
        ids = [asset.id.lower() for asset in register.assets]
        raise TableError(f"two assets have the id {quoted(max(ids, key=ids.count))}; give each its own")
    register.problems.sort(key=lambda problem: problem.line)
    return register


def _is_id(cell: Cell) -> bool:
    try:
        return bool(wire.check_name(text_of(cell)))
    except wire.WireError:
        return False
