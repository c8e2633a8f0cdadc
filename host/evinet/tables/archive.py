"""What calamine does not tell about an .xlsx file: its size before loading, and formulas with no result."""

import io
import re
import zipfile
from html import unescape
from xml.etree import ElementTree

from evinet.errors import EvinetError

MAX_UNPACKED_BYTES = 600_000_000
MAX_ROWS = 1_048_576
MAX_COLUMNS = 2_000
MAX_CELLS = 30_000_000

_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})([1-9]\d{0,6})"([^<>]*)><f[^<>]*(?:/>|>([^<]*)</f>)(?:<v>([^<]*)</v>)?'
)

Formulas = dict[tuple[int, int], str]  # by row and column, from 0


def check_size(rows: int, columns: int, cells: int | None = None) -> None:
    """Refuse a table past a limit. It has `cells` if its rows differ in length."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells or rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise EvinetError(f"the table spans {count:,} {what}, and the limit is {limit:,}")


def uncalculated_formulas(data: bytes) -> dict[str, Formulas]:
    """For each sheet, the formulas that a program wrote and no spreadsheet has worked out.

    They would read as blanks or zeros. A workbook that would not fit in memory is refused on the way.
    """
    found = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise EvinetError(f"the workbook unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB; split it")
        for part in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                xml = archive.read(part)
                _check_extent(xml)
                if b"</f>" in xml:
                    found[part.rpartition("/")[2]] = xml
        if not found:
            return {}
        book = archive.read("xl/workbook.xml")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): link.get("Target", "").rpartition("/")[2] for link in links}
    # XlsxWriter stores 0 for every result, and asks the spreadsheet to calculate on opening.
    placeholder = b"0" if re.search(rb'fullCalcOnLoad="(1|true)"', book) else None
    return {
        sheet.get("name", ""): _without_result(found.get(parts.get(link, ""), b""), placeholder)
        for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def _check_extent(xml: bytes) -> None:
    """A sheet is loaded as the rectangle around its cells."""
    far = re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>]*(?<!/)>', xml)
    last = re.match(rb'<c r="[A-Z]+(\d+)', xml[xml.rfind(b"<c ", 0, xml.rfind(b"</c>")) :])
    if far and last:
        check_size(int(last[1]), max(map(_column_number, set(far))))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _without_result(xml: bytes, placeholder: bytes | None) -> Formulas:
    return {
        (int(row) - 1, _column_number(letters) - 1): "=" + unescape(formula.decode())
        for letters, row, kind, formula, result in _FORMULA.findall(xml)
        if result == placeholder or not (result or b't="str"' in kind or b't="inlineStr"' in kind)
    }
