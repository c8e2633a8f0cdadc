"""Finding the header of a sheet's table, under any titles."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice

from evinet.tables.cells import Cell, folded, is_blank, text_of
from evinet.tables.headers import Fit, channel_heading, gas_heading, letters_of
from evinet.tables.notes import NoTable
from evinet.tables.numbers import is_missing, is_number
from evinet.tables.roles import role_fit
from evinet.tables.sheets import HEADER_ROWS, Sheet
from evinet.tables.units import is_unit, names_other_unit

NO_ROWS = "there are no rows under the header"
# A data logger's last header line says how each column was worked out.
_LOGGER_PROCESSING = re.compile("avg|smp|min|max|tot|std|tmx|tmn|wvc|med")
_MOST_HEADER_LINES = 4


@dataclass
class Layout:
    """Where a sheet's table is."""

    sheet: Sheet
    header: list[str]
    titles: list[list[Cell]]  # the rows above the header
    start: int  # the index of the first row under the header

    def cells_down(self, place: int) -> Iterator[Cell]:
        return islice(self.sheet.rows.cells_down(place), self.start, None)


def filled(row: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in row if not is_blank(cell)]


def find_header(sheet: Sheet, features: Sequence[str], chosen: Mapping[str, str]) -> int | None:
    """The row that names the most of `features`, or of the headings that the user has `chosen`."""
    best, best_score = None, (0, False, 0, 0)
    headings = [heading for heading in chosen.values() if not heading.isdecimal()]
    wanted = set(map(letters_of, [*features, *headings])) - {""}
    for index, row in enumerate(sheet.rows[:HEADER_ROWS]):
        fits: dict[str, int] = {}
        for heading in map(text_of, row):
            if (named := channel_heading(heading)) and named.channel in features:
                fits[named.channel] = max(named.fit, fits.get(named.channel, 0))
            elif (letters := letters_of(heading)) in wanted:
                fits[letters] = Fit.PLAIN
        if not fits:
            continue
        only_words = not any(map(is_number, row))
        if (score := (len(fits), only_words, sum(fits.values()), len(filled(row)))) > best_score:
            best, best_score = index, score
            if only_words and sum(fits.values()) >= Fit.PLAIN * max(2, len(features)):
                break
    return best


def find_any_header(sheet: Sheet) -> int:
    """The fullest row of names, for a table whose columns could be anything."""
    top = sheet.rows[:HEADER_ROWS]
    widths = [len(filled(row)) for row in top]
    names = [0 if any(map(is_number, row)) else len(set(map(text_of, row)) - {""}) for row in top]
    if max(names, default=0) * 2 > max(widths, default=0):
        return names.index(max(names))
    for index, row in enumerate(top):  # the columns may be numbered, and only the label named
        if widths[index] * 2 > max(widths) and any(role_fit("label", text_of(cell)) == 2 for cell in row):
            return index
    raise NoTable("there is no header; put a row of column names above the numbers")


def split_header(sheet: Sheet, index: int, has_gases: bool) -> Layout:
    """The layout under the header at `index`, whose headings are completed from the rows above and below."""
    header = [text_of(cell) for cell in sheet.rows[index]]
    titles = sheet.rows[:index]
    is_form_above = bool(titles) and any(text_of(cell).endswith(":") for cell in titles[-1])
    if titles and not is_form_above and len(filled(titles[-1])) > 1:
        for place, cell in enumerate(titles[-1][: len(header)]):
            header[place] = header[place] or text_of(cell)
    if (
        titles
        and has_gases
        and not is_form_above
        and len(filled(over := sheet.spread(index - 1)[: len(header)])) > 1
    ):
        for place, text in enumerate(map(text_of, over)):
            if names_other_unit(text) and gas_heading(header[place]) and text not in header[place]:
                header[place] += f" {text}"
                titles = sheet.rows[: index - 1]  # that unit is for its own columns, not for the table
    start = index + 1
    while start < min(len(sheet.rows), index + _MOST_HEADER_LINES):
        row = sheet.rows[start]
        if not _is_logger_processing(row):
            if not _continues_header(row, header, has_gases):
                break
            for place, text in enumerate(map(text_of, sheet.spread(start)[: len(header)])):
                if has_gases and _adds_to_heading(text, header[place]):
                    header[place] = f"{header[place]} {text}".strip()
        start += 1
    start += _numbers_the_columns(sheet.rows[start : start + 2])
    return Layout(sheet, header, titles, start)


def _adds_to_heading(text: str, heading: str) -> bool:
    return not is_missing(text) and text not in heading and text not in ("TS", "RN")  # a logger's own codes


def _is_logger_processing(row: list[Cell]) -> bool:
    cells = filled(row)
    return bool(cells) and is_blank(row[0]) and all(_LOGGER_PROCESSING.fullmatch(folded(c)) for c in cells)


def _continues_header(row: list[Cell], header: list[str], has_gases: bool) -> bool:
    if any(is_number(cell) or isinstance(cell, date) for cell in row):
        return False
    if not has_gases:
        return sum(not is_missing(cell) for cell in row) > 1
    texts = [text_of(cell) for cell, name in zip(row, header, strict=False) if not role_fit("unit", name)]
    return any(is_unit(text) or ((named := gas_heading(text)) and named.fit == Fit.PLAIN) for text in texts)


def _numbers_the_columns(rows: list[list[Cell]]) -> bool:
    """Whether the first of two rows is a form's 1, 2, 3..., which stands over names and dates as well."""
    if len(rows) < 2 or len(rows[0]) < 6 or any(text_of(c) != str(n) for n, c in enumerate(rows[0], 1)):
        return False
    return any(not (is_number(cell) or is_missing(cell)) for cell in rows[1][:2])


def stated_in_titles(titles: Sequence[Sequence[Cell]]) -> Iterator[tuple[str, Cell]]:
    """What a form states above its table, as heading and value: `Transformer: T1`, in one cell or two."""
    for row in titles:
        cells = filled(row)
        while cells:
            text = text_of(cells.pop(0))
            heading, colon, value = text.partition(":")
            if value.strip():
                yield heading.strip(), value.strip()
            elif cells and (colon or len(filled(row)) == 2) and not text_of(cells[0]).endswith(":"):
                yield heading.strip(), cells.pop(0)
