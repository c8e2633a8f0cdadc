"""Choosing the sheets that hold samples, and joining them into one table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from evinet.assets import name_key
from evinet.tables.cells import Cell, folded, quoted, text_of
from evinet.tables.dates import readings_of
from evinet.tables.headers import name_fit
from evinet.tables.layout import filled
from evinet.tables.notes import Choice, NoTable, Note, TableError, some_of
from evinet.tables.numbers import is_number
from evinet.tables.parts import Part, read_part
from evinet.tables.placing import Request
from evinet.tables.rows import Rows
from evinet.tables.sheets import HEADER_ROWS, Sheet, sheet_choice

_LIMITS = re.compile(
    r"\b(limits?|limites?|thresholds?|grenzwerte?|criteria|typical values|set ?points?)\b|注意值"
)
_GRADE = re.compile(r"condition|status|level|limit|percentile|standard")
# Names that tell when, or nothing at all, rather than whose samples a sheet holds.
_NAMES_NO_PLACE = re.compile(
    r"(.*\D)?(19|20)\d\d(\D.*)?|(sheet|tabelle|hoja|feuil|foglio|planilha|лист|page|table|data|results?|dga|"
    r"samples?|q|lab|old|new|archive|current|latest|history) ?(\d*|[a-z])( \(\d+\))?|"
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)


class Joined(NamedTuple):
    header: list[str]
    rows: Rows
    places: dict[str, int]


def find_parts(sheets: Sequence[Sheet], request: Request) -> tuple[list[Part], list[Note]]:
    """The sheets of samples, and notes on those that were and were not read."""
    parts: list[Part] = []
    refusals: list[tuple[Sheet, TableError]] = []
    for sheet in sheets:
        try:
            parts.append(read_part(sheet, _request_for(sheet, sheets, request)))
        except TableError as error:
            if len(sheets) > 1:
                error.notes = [on_sheet(note, sheet) for note in error.notes]
            if not (isinstance(error, NoTable) or sheet.hidden or _LIMITS.search(folded(sheet.name))):
                raise
            refusals.append((sheet, error))
    if not parts:
        by_promise = sorted(refusals, key=lambda refusal: not any(note.choices for note in refusal[1].notes))
        raise by_promise[0][1] if refusals else TableError("the workbook has no sheets")
    notes = [_unread(sheet, error) for sheet, error in refusals if any(map(filled, sheet.rows[:HEADER_ROWS]))]
    for why, serious, is_left_out in (
        ("holds no samples", False, _is_cover),
        ("is a table of limits", False, _is_limits),
        ("is hidden", True, lambda part: part.sheet.hidden),
    ):
        left_out = [part for part in parts if is_left_out(part)]
        if len(left_out) < len(parts):
            parts = [part for part in parts if not is_left_out(part)]
            notes += [_not_read(part.sheet, why, serious) for part in left_out]
    if request.features is None:  # the columns could be anything, so only sheets like the first belong to it
        unlike = [part for part in parts if set(part.features) != set(parts[0].features)]
        notes += [_not_read(part.sheet, "has other columns", serious=True) for part in unlike]
        parts = [part for part in parts if set(part.features) == set(parts[0].features)]
    if len(parts) > 1:
        parts = _without_copies(parts, notes)
    if len(parts) > 1:
        notes += _name_by_sheet(parts)
    if parts[0].sheet.name:
        names = [part.sheet.name for part in parts]
        choices = tuple(map(sheet_choice, names)) if len(names) > 1 else ()
        notes.insert(
            0, Note(f"sheet{'s' * (len(names) > 1)} {some_of(list(map(quoted, names)))}", False, choices)
        )
    return parts, notes


def on_sheet(note: Note, sheet: Sheet) -> Note:
    return note._replace(text=f"sheet {quoted(sheet.name)}: {note.text}")


def _not_read(sheet: Sheet, why: str, serious: bool) -> Note:
    return Note(f"sheet {quoted(sheet.name)} {why}, and was not read", serious, (sheet_choice(sheet.name),))


def _unread(sheet: Sheet, error: TableError) -> Note:
    """It is serious if the sheet has rows of numbers, which may be samples under other headings."""
    has_numbers = any(sum(map(is_number, row)) > 2 for row in sheet.rows[:HEADER_ROWS])
    if not has_numbers or _LIMITS.search(folded(sheet.name)):
        return Note(f"sheet {quoted(sheet.name)} holds no samples")
    cause = error.notes[0]
    return Note(f"{cause.text}, so it was not read", serious=True, choices=cause.choices)


def _request_for(sheet: Sheet, sheets: Sequence[Sheet], request: Request) -> Request:
    """A heading that the user chose holds for the sheets that have it."""

    def has(each: Sheet, heading: str) -> bool:
        return any(
            name_fit(heading, text_of(c)) for row in each.rows[:HEADER_ROWS] for c in row if type(c) is str
        )

    chosen = {
        name: heading
        for name, heading in request.chosen.items()
        if not heading
        or heading.isdecimal()
        or has(sheet, heading)
        or not any(has(s, heading) for s in sheets)
    }
    return replace(request, chosen=chosen)


def _is_cover(part: Part) -> bool:
    """A cover sheet may name a gas above a number, and a template has no numbers yet."""
    places = [part.places[name] for name in part.features if name in part.places]
    numbers = sum(is_number(cell) for place in places for cell in part.columns.first_cells(place)[:3])
    is_filled = (len(places) > 2 or "asset" in part.columns.places) and any(
        map(part.columns.first_cells, places)
    )
    return numbers < 2 and not is_filled


def _is_limits(part: Part) -> bool:
    if "time" in part.columns.places:
        return False
    titles = [text_of(cell) for row in part.columns.layout.titles for cell in row]
    is_graded = (
        "asset" not in part.places and _GRADE.search(folded(part.header[0])) and "label" not in part.places
    )
    is_titled = "asset" not in part.places and any(_LIMITS.search(folded(text)) for text in titles)
    return bool(is_graded or is_titled or _LIMITS.search(folded(part.sheet.name)))


def _without_copies(parts: list[Part], notes: list[Note]) -> list[Part]:
    """Leave out a sheet, such as a summary, whose dated samples are all on other sheets too."""

    def samples(part: Part) -> set[tuple[object, ...]]:
        places = [part.places.get(name) for name in ("asset", *part.features)]
        when = part.places["time"]
        return {
            (readings_of(row[when]), *(None if at is None else text_of(row[at]) for at in places))
            for row in part.rows()
        }

    held = {id(part): samples(part) for part in parts if {"time", "asset"} <= part.places.keys()}
    counts = Counter(chain.from_iterable(held.values()))
    kept = []
    for part in reversed(parts):
        if id(part) in held and all(counts[sample] > 1 for sample in held[id(part)]):
            counts.subtract(held[id(part)])
            notes.append(_not_read(part.sheet, "only repeats samples of other sheets", serious=False))
        else:
            kept.append(part)
    return kept[::-1]


def _name_by_sheet(parts: list[Part]) -> list[Note]:
    """Use the sheets' names where nothing else tells their transformers apart."""
    named = [part for part in parts if not _NAMES_NO_PLACE.fullmatch(folded(part.sheet.name))]
    on_sheets = Counter(
        name
        for part in named
        if "asset" in part.places and "substation" not in part.places
        for name in {name_key(text_of(row[at])) for at in [part.places["asset"]] for row in part.rows()}
        - {""}
    )
    notes = []
    for role, takers in (
        ("asset", [part for part in named if "asset" not in part.places]),
        ("substation", named if max(on_sheets.values(), default=0) > 1 else []),
    ):
        takers = [part for part in takers if role not in part.places and not part.columns.is_settled(role)]
        for part in takers:
            part.stated[role] = "Sheet", part.sheet.name
        if takers:
            why = (
                "no column names the asset"
                if role == "asset"
                else "the same asset names are on several sheets"
            )
            choice = Choice(f"The sheets' names do not say the {role}", "columns", "", role)
            notes.append(Note(f"{why}, so each sheet's name is taken for its {role}", True, (choice,)))
    return notes


def join(parts: Sequence[Part]) -> Joined:
    """One table, in which columns that hold the same thing, or else have the same heading, are one."""
    if len(parts) == 1:
        return Joined(parts[0].header, parts[0].rows(), parts[0].places)
    header: list[str] = []
    columns: dict[tuple[str, int], int] = {}  # by what it was taken for, or else by its heading and repeat
    places: dict[str, int] = {}
    moves = []  # for each part, where each of its columns goes
    for part in parts:
        taken_for = {place: name for name, place in part.places.items()}
        repeats: Counter[str] = Counter()
        move = []
        for place, heading in enumerate(part.header):
            repeats[heading] += 1
            key = (taken_for[place], 0) if place in taken_for else (heading, repeats[heading])
            if key not in columns:
                columns[key] = len(header)
                header.append(heading)
            move.append(columns[key])
        places |= {name: move[place] for name, place in part.places.items()}
        moves.append(move)

    def rows() -> Iterator[list[Cell]]:
        for part, move in zip(parts, moves, strict=True):
            for row in part.rows():
                moved: list[Cell] = [""] * len(header)
                for place, cell in zip(move, row, strict=True):
                    moved[place] = cell
                yield moved

    return Joined(header, Rows(rows()), places)
