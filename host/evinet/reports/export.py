"""The user's own columns with the results beside them, as CSV or Excel. No text becomes a formula."""

import csv
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evinet.errors import EvinetError
from evinet.files import replacing
from evinet.reports.findings import Findings
from evinet.reports.summary import answers, diagnosis_names, has_risk, own_probability
from evinet.reports.workbook import write_workbook
from evinet.tables.cells import Cell, text_of

# What a spreadsheet would run on opening a CSV file. A dash or a signed number alone is harmless.
_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[-+](?![-\d.,]*([eE][-+]?\d+)?\s*$)")


def export_format(path: str | Path) -> str:
    """The path's suffix, if it is one that `write_export` knows."""
    if (suffix := Path(path).suffix.lower()) not in (".csv", ".xlsx"):
        raise EvinetError(f"an export's name ends in .csv or .xlsx; got {path}")
    return suffix


def write_export(path: str | Path, findings: Findings) -> None:
    table, suffix = findings.table, export_format(path)
    results = _results(findings)
    header = list(table.header)
    for heading in results:
        while heading.casefold() in map(str.casefold, header):
            heading = f"evinet {heading}"
        header.append(heading)
    own: list[Sequence[Cell]] = list(table.rows.columns())
    with replacing(path) as scratch:
        if suffix == ".csv":
            _write_csv(scratch, header, [*own, *results.values()], table.separator or ",", table.decimal)
        else:
            names = [table.places.get(role) for role in ("asset", "sample")]
            typed = [
                _as_numbers(cells, table.decimal) if table.separator and place not in names else cells
                for place, cells in enumerate(own)
            ]
            write_workbook(scratch, "Diagnoses", header, [*typed, *results.values()])


def _results(findings: Findings) -> dict[str, Sequence[Cell]]:
    found = findings.diagnoses

    def numbers(shares: NDArray[np.float64]) -> list[Cell]:
        return np.where(found.diagnosis < 0, "", shares.round(4).astype(object)).tolist()

    return {
        "diagnosis": diagnosis_names(found),
        "probability": numbers(own_probability(found)),
        "answer": answers(found),
        **({"risk": numbers(found.risk)} if has_risk(found) else {}),
        "note": findings.notes(np.arange(len(found))),
        **{f"P({name})": numbers(found.probability[:, number]) for number, name in enumerate(found.classes)},
        "novelty": numbers(found.novelty),
        **{method: [zone or "" for zone in zones] for method, zones in findings.methods.items()},
        "row": findings.table.lines.tolist(),
    }


def _write_csv(
    path: Path, header: list[str], columns: list[Sequence[Cell]], separator: str, decimal: str | None
) -> None:
    """In the separator and decimal mark of the user's file, so that the same program opens it."""
    mark = "," if separator != "," and (decimal == "," or (decimal is None and separator == ";")) else "."

    @lru_cache(maxsize=65536, typed=True)
    def spelt(cell: Cell) -> str:
        if type(cell) is float:
            return text_of(cell).replace(".", mark)
        text = str(cell)
        return "'" + text if _FORMULA.match(text) else text

    # The byte-order mark tells Excel that this is UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(spelt, header))
        writer.writerows(zip(*(map(spelt, cells) for cells in columns), strict=True))


def _as_numbers(cells: Sequence[str], decimal: str | None) -> list[Cell]:
    """Numbers for the texts that are plainly numbers. `007` and sixteen digits are names, and stay text."""
    fraction = rf"({re.escape(decimal)}\d+)?" if decimal else ""
    plain = re.compile(rf"-?(0|[1-9]\d{{0,14}}){fraction}", re.ASCII).fullmatch
    return [float(cell.replace(",", ".")) if plain(cell) else cell for cell in cells]
