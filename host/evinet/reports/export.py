"""The user's own columns with the results beside them, as CSV or Excel. No text becomes a formula."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evinet.assets import UNKNOWN
from evinet.diagnosis import Diagnoses
from evinet.errors import EvinetError
from evinet.files import replacing
from evinet.reports.judged import JudgedTable
from evinet.reports.samples import Rows
from evinet.reports.summary import answers, condition_names, diagnosis_names, has_risk, own_probability
from evinet.reports.workbook import write_workbook
from evinet.spreadsheets import defuse_formula
from evinet.tables.cells import Cell, text_of


def export_format(path: str | Path) -> str:
    """The path's suffix, if it is one that `write_export` knows."""
    if (suffix := Path(path).suffix.lower()) not in (".csv", ".xlsx"):
        raise EvinetError(f"an export's name ends in .csv or .xlsx; got {path}")
    return suffix


def write_export(path: str | Path, judged: JudgedTable) -> None:
    """Every row of the user's table, with its results beside it."""
    table = judged.table
    results = (_results(judged, *block) for block in judged.samples.blocks())
    first, header = next(results), list(table.header)
    for heading in first:
        while heading.casefold() in map(str.casefold, header):
            heading = f"evinet {heading}"
        header.append(heading)

    def rows() -> Iterator[Sequence[Cell]]:
        own_rows, names = iter(table.rows), [table.places.get(role) for role in ("asset", "sample")]
        for block in chain([first], results):
            own: list[Sequence[Cell]] = list(zip(*islice(own_rows, len(block["row"])), strict=True))
            if table.separator and export_format(path) == ".xlsx":  # a CSV file's cells are all text
                own = [
                    cells if at in names else _as_numbers(cells, table.decimal)
                    for at, cells in enumerate(own)
                ]
            yield from zip(*own, *block.values(), strict=True)

    write_rows(path, "Diagnoses", header, rows(), len(table), table.separator or ",", table.decimal)


def write_rows(
    path: str | Path,
    sheet: str,
    header: list[str],
    rows: Iterable[Sequence[Cell]],
    count: int,
    separator: str = ",",
    decimal: str | None = ".",
) -> None:
    """Write `count` rows in the format that the path's suffix names."""
    suffix = export_format(path)
    with replacing(path) as scratch:
        if suffix == ".csv":
            _write_csv(scratch, header, rows, separator, decimal)
        else:
            write_workbook(scratch, sheet, header, rows, count)


def _results(judged: JudgedTable, rows: Rows, found: Diagnoses) -> dict[str, Sequence[Cell]]:
    def numbers(values: NDArray[np.float64]) -> list[Cell]:
        lacking = (found.condition == UNKNOWN) | np.isnan(values)
        return np.where(lacking, "", values.round(4).astype(object)).tolist()

    return {
        "condition": condition_names(found),
        "urgency": numbers(found.urgency),
        "diagnosis": diagnosis_names(found),
        "probability": numbers(own_probability(found)),
        "answer": answers(found),
        **({"risk": numbers(found.risk)} if has_risk(found.model) else {}),
        "note": judged.notes(rows, found),
        **{f"P({name})": numbers(found.probability[:, number]) for number, name in enumerate(found.classes)},
        "novelty": numbers(found.novelty),
        **{method: [zone or "" for zone in zones] for method, zones in judged.zones(rows, found).items()},
        "row": judged.table.lines[rows].tolist(),
    }


def _write_csv(
    path: Path, header: list[str], rows: Iterable[Sequence[Cell]], separator: str, decimal: str | None
) -> None:
    """In the separator and decimal mark of the user's file, so that the same program opens it."""
    mark = "," if separator != "," and (decimal == "," or (decimal is None and separator == ";")) else "."

    @lru_cache(maxsize=65536, typed=True)
    def spelt(cell: Cell) -> str:
        return text_of(cell).replace(".", mark) if type(cell) is float else defuse_formula(str(cell))

    # The byte-order mark tells Excel that this is UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(spelt, header))
        writer.writerows(map(spelt, cells) for cells in rows)


def _as_numbers(cells: Sequence[Cell], decimal: str | None) -> list[Cell]:
    """Numbers for the texts that are plainly numbers. `007` and sixteen digits are names, and stay text."""
    fraction = rf"({re.escape(decimal)}\d+)?" if decimal else ""
    plain = re.compile(rf"-?(0|[1-9]\d{{0,14}}){fraction}", re.ASCII).fullmatch
    return [float(str(cell).replace(",", ".")) if plain(str(cell)) else cell for cell in cells]
