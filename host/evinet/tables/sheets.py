"""From a file's bytes to rows of cells: CSV with any usual separator, and Excel or OpenDocument workbooks."""

import csv
import io
import zipfile
import zlib
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

from evinet.errors import EvinetError
from evinet.tables.archive import MAX_COLUMNS, Formulas, check_size, uncalculated_formulas
from evinet.tables.cells import Cell, folded, quoted
from evinet.tables.notes import Choice, Note, TableError
from evinet.tables.numbers import is_number
from evinet.tables.rows import Rows

MAX_BYTES = 200_000_000
HEADER_ROWS = 200  # the header is among the first so many rows

_SEPARATORS = ("\t", ";", ",", "|")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass
class Sheet:
    """Rows of cells, each with the line on which it starts."""

    rows: Rows
    lines: Sequence[int]
    separator: str | None = None  # None unless it is a CSV file
    name: str = ""
    hidden: bool = False
    # Cells that are merged across columns: the row, and the first and last column.
    spans: list[tuple[int, int, int]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def spread(self, index: int) -> list[Cell]:
        """A row in which a cell that is merged across several columns stands in each of them."""
        row = list(self.rows[index])
        for at, left, right in self.spans:
            if at == index:
                row[left : right + 1] = row[left : left + 1] * len(row[left : right + 1])
        return row


def contents_of(source: str | Path | bytes, name: str | None) -> tuple[bytes, str]:
    """The bytes of a path or an upload, and what to call it in messages."""
    if isinstance(source, bytes):
        return source, name or "the table"
    with open(source, "rb") as file:
        return file.read(MAX_BYTES + 1), name or Path(source).name


def sheets_of(data: bytes, wanted: str | None) -> Iterator[Sheet]:
    """The file's sheets in order, or only the one that is `wanted`. Text is one sheet."""
    if len(data) > MAX_BYTES:
        raise EvinetError(f"the file is larger than {MAX_BYTES // 10**6} MB; split it")
    if data.startswith((_ZIP, _OLD_EXCEL)):
        yield from _workbook_sheets(data, wanted)
        return
    try:
        sheet = _text_sheet(data)
    except UnicodeDecodeError:
        raise EvinetError(
            'the file is neither a workbook nor UTF-8 text; save it as "CSV UTF-8" or .xlsx'
        ) from None
    yield sheet


def _text_sheet(data: bytes) -> Sheet:
    line_count = max(data.count(b"\n"), data.count(b"\r"))
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")
    top = list(islice(lines, HEADER_ROWS))
    if not any(map(str.strip, top)):
        raise EvinetError("the file is empty")
    seen = set("".join(top))
    candidates = [mark for mark in _SEPARATORS if mark in seen or (mark == ";" and "," in seen)]
    separator = max(candidates, key=lambda candidate: _fit(top, candidate), default=",")
    check_size(line_count, max(line.count(separator) for line in top) + 1)
    check_size(1 + data.count(separator.encode()) // MAX_COLUMNS, MAX_COLUMNS)
    starts = array("i")

    def rows() -> Iterable[list[str]]:
        for line, row in _records(chain(top, lines), separator):
            starts.append(line)
            yield row

    return Sheet(Rows(rows()), starts, separator)


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. A stray quote spoils its own line, and swallows no others."""
    unread = iter(lines)
    given_back: deque[str] = deque()  # lines that a stray quote took in
    taken: list[str] = []  # the lines of the record that is being read

    def feed() -> Iterator[str]:
        while line := (given_back.popleft() if given_back else next(unread, "")):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                # Two stray quotes, such as ditto marks, would make one record of lines that are each whole.
                if len(taken) > 1 and all(taken[end].count(separator) == len(row) - 1 > 1 for end in (0, -1)):
                    raise csv.Error
                yield number, row
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            line = taken[0].rstrip("\r\n")
            given_back.extendleft(reversed(taken[1:]))
            taken.clear()
            if line.count('"') % 2 or len(line) >= csv.field_size_limit():
                yield number, line.split(separator)
            else:
                yield number, next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            number += 1


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How well a separator suits: the digits that it sets free as numbers, then the number of names."""
    rows = [[cell for cell in row[:50] if cell.strip()] for _, row in _records(lines, separator)]
    numbers = [list(filter(is_number, row)) for row in rows]
    names = max((len(row) for row, found in zip(rows, numbers, strict=True) if not found), default=0)
    if names == 1:  # under a single name, `1,5` is one number and not two
        return 0, names
    return sum(len("".join(found)) for row, found in zip(rows, numbers, strict=True) if len(row) > 1), names


def sheet_choice(name: str) -> Choice:
    return Choice(f"Read only the sheet {quoted(name)}", "sheet", name)


def _workbook_sheets(data: bytes, wanted: str | None) -> Iterator[Sheet]:
    import python_calamine as calamine

    try:
        formulas = uncalculated_formulas(data) if data.startswith(_ZIP) else {}
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [entry for entry in book.sheets_metadata if entry.typ == calamine.SheetTypeEnum.WorkSheet]
        hidden = {entry.name: entry.visible != calamine.SheetVisibleEnum.Visible for entry in sheets}
        names = sorted(hidden, key=hidden.__getitem__)
        chosen = [name for name in names if wanted is None or folded(name) == folded(wanted)]
        if wanted is not None and not chosen:
            text = f"no sheet is named {quoted(wanted)}; there are {', '.join(map(quoted, names))}"
            raise TableError(Note(text, serious=True, choices=tuple(map(sheet_choice, names))))
        for name in chosen:
            try:
                sheet = book.get_sheet_by_name(name, load_merged_cells=True)
                merged = sheet.merged_cell_ranges
            except calamine.MergedCellsNotSupported:
                sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
            check_size(*(last + 1 for last in sheet.end or (0, 0)))
            rows: list[list[Cell]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            for row in rows:
                row[:] = [cell.value if type(cell) is calamine.CellError else cell for cell in row]
            _put_formulas(rows, formulas.get(name, {}))
            # A name that is merged down over several rows belongs to each of them.
            for (top, left), (bottom, right) in merged:
                if (
                    left == right
                    and top < len(rows)
                    and left < len(rows[top])
                    and not is_number(rows[top][left])
                ):
                    for row in rows[top + 1 : bottom + 1]:
                        row[left] = rows[top][left]
            spans = [(top, left, right) for (top, left), (_, right) in merged if left < right]
            yield Sheet(Rows(rows), range(1, len(rows) + 1), name=name, hidden=hidden[name], spans=spans)
    except calamine.PasswordError:
        raise EvinetError("the workbook is locked with a password; save a copy without one") from None
    except (
        calamine.CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        KeyError,
        ParseError,
        UnicodeDecodeError,
    ) as error:
        raise EvinetError(f"the file is damaged, or is not a workbook ({error})") from None


def _put_formulas(rows: list[list[Cell]], formulas: Formulas) -> None:
    """Put each formula's text where its result should be, so that it is not taken for a measurement."""
    width = len(rows[0]) if rows else 0
    for (row, column), formula in formulas.items():
        if column < width:
            check_size(row + 1, width)
            rows += ([""] * width for _ in range(row + 1 - len(rows)))
            rows[row][column] = formula
