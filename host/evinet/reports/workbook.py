"""Writing one sheet of an Excel workbook, row by row. A cell is never a formula, whatever its text."""

import tempfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from evinet.errors import EvinetError
from evinet.tables import MAX_ROWS
from evinet.tables.cells import Cell

_DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_WIDEST_COLUMN = 40
_ROWS_THAT_SET_WIDTHS = 200


def write_workbook(
    path: Path, name: str, header: Sequence[str], rows: Iterable[Sequence[Cell]], count: int
) -> None:
    """Write `count` rows under a frozen header with filters, on a sheet called `name`."""
    import xlsxwriter

    if count >= MAX_ROWS:
        raise EvinetError(f"Excel holds {MAX_ROWS - 1:,} rows under a header, not {count:,}; export to .csv")
    rows = iter(rows)
    first = list(islice(rows, _ROWS_THAT_SET_WIDTHS))
    # In constant-memory mode the rows wait in a file, which an interruption must not leave behind.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".evinet-") as folder:
        options = {
            "constant_memory": True,
            "tmpdir": folder,
            "nan_inf_to_errors": True,
            "remove_timezone": True,
            "use_zip64": True,
        }
        book = xlsxwriter.Workbook(path, options)
        sheet, bold = book.add_worksheet(name), book.add_format({"bold": True})
        date_formats = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, count, len(header) - 1)
        for column, heading in enumerate(header):
            longest = max(len(str(cells[column])) for cells in [header, *first])
            sheet.set_column(column, column, min(_WIDEST_COLUMN, longest + 3))
            _write_text(sheet, 0, column, heading, bold)
        for row, cells in enumerate(chain(first, rows), 1):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):
                    _write_text(sheet, row, column, cell)
                elif isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif type(cell) in date_formats:
                    sheet.write_datetime(row, column, cell, date_formats[type(cell)])
                else:
                    sheet.write_number(row, column, cell)
        book.close()


def _write_text(sheet: Any, row: int, column: int, text: str, *cell_format: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and copy it into the sheet unescaped.
        # As rich text, one character to a part, nothing in it can look like markup or an escape.
        sheet.write_rich_string(row, column, *text, *cell_format)
    elif text:
        sheet.write_string(row, column, text, *cell_format)
