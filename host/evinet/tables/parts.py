"""The samples of one sheet, with the unit of each gas and what the sheet's titles say about them all."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from evinet.channels import channel
from evinet.tables.cells import Cell, quoted, text_of
from evinet.tables.columns import Columns, label_of
from evinet.tables.dates import readings_of
from evinet.tables.facts import FACT_READERS, compartment_of
from evinet.tables.headers import gas_heading
from evinet.tables.layout import NO_ROWS, filled, stated_in_titles
from evinet.tables.notes import NoTable, Note, some_of
from evinet.tables.placing import Request, find_columns, has_gases
from evinet.tables.reshape import with_a_row_for_each_sample
from evinet.tables.roles import role_fit
from evinet.tables.rows import Rows
from evinet.tables.samples import SampleRows, find_samples
from evinet.tables.sheets import Sheet
from evinet.tables.units import BARE_PERCENT, BY_VOLUME, IN_PPM, UNITS, is_unit, unit_in_remark

_STATED_ROLES = ("asset", "time", "sample", "substation", "compartment", "fluid", "sealed", "year", "rating")


@dataclass
class Part:
    """The samples of one sheet. A workbook's parts are joined into one table."""

    columns: Columns
    features: tuple[str, ...]
    samples: SampleRows
    notes: list[Note] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)  # of the gases that are not in ppm
    # What holds for every row though no column says it: for each role, a heading and a cell.
    stated: dict[str, tuple[str, Cell]] = field(default_factory=dict)
    # Where a later section of the sheet states something else: the row, the role and the cell.
    restated: list[tuple[int, str, Cell]] = field(default_factory=list)

    @property
    def sheet(self) -> Sheet:
        return self.columns.layout.sheet

    @property
    def header(self) -> list[str]:
        return [*self.columns.header, *(heading for heading, _ in self.stated.values())]

    @property
    def places(self) -> dict[str, int]:
        return self.columns.places | {role: n for n, role in enumerate(self.stated, len(self.columns.header))}

    def rows(self) -> Rows:
        return Rows(self._rows_with_stated()) if self.stated else self.samples.rows()

    def _rows_with_stated(self) -> Iterator[list[Cell]]:
        cells = {role: cell for role, (_, cell) in self.stated.items()}
        changes = sorted(self.restated, key=lambda change: change[0], reverse=True)
        for index, row in zip(np.flatnonzero(self.samples.kept).tolist(), self.samples.rows(), strict=True):
            while changes and changes[-1][0] < index:
                _, role, cell = changes.pop()
                cells[role] = cell
            yield [*row, *cells.values()]


def read_part(sheet: Sheet, request: Request) -> Part:
    """Find the table in one sheet, or raise `NoTable`."""
    if request.features is None or has_gases(request.features):
        sheet = with_a_row_for_each_sample(sheet, request.chosen)
    columns, features = find_columns(sheet, request)
    measured = {name: columns.places[name] for name in features if name in columns.places}
    samples = find_samples(columns.layout, measured, columns.places.get("asset"))
    if not samples.kept.any():
        raise NoTable(NO_ROWS)
    part = Part(columns, features, samples, [*sheet.notes, *columns.undecided.values(), *columns.notes])
    part.notes += columns.passed_over(features)
    if samples.skipped:
        shown = [
            f"line {sheet.lines[index]} {quoted(text)}" for index, text in sorted(samples.skipped.items())
        ]
        part.notes.append(
            Note(f"skipped as a total, a limit, a remark or a repeated header: {some_of(shown, 5)}")
        )
    _find_units(part)
    _read_titles(part)
    _read_sections(part)
    return part


def _find_units(part: Part) -> None:
    """A gas's unit is that in its heading, or else the user's word, or else that in a title or a footnote."""
    columns = part.columns
    headings = {
        name: gas_heading(columns.header[at]) for name, at in columns.places.items() if channel(name).is_gas
    }
    given = {name: heading and heading.unit for name, heading in headings.items()}
    open_ones = [name for name, unit in given.items() if unit == BARE_PERCENT]
    unit, source = columns.unit, ""
    if not open_ones and "unit" not in columns.places:
        open_ones = [name for name, unit in given.items() if unit is None]
        if open_ones and not unit:
            unit, source = _unit_in_remarks(part)
    for name, own in given.items():
        if (meant := unit if name in open_ones else own) in UNITS and meant != "ppm":
            part.units[name] = str(meant)
    for meant in dict.fromkeys(part.units.values()):
        names = [name for name, unit in part.units.items() if unit == meant]
        text = f"{', '.join(map(label_of, names))}: converted from {UNITS[meant].label} to ppm"
        by_title = source and meant == unit
        part.notes.append(
            Note(f"{text}, as {quoted(source)} says", True, (IN_PPM,)) if by_title else Note(text)
        )


def _unit_in_remarks(part: Part) -> tuple[str | None, str]:
    """The unit that the text around the table gives, and that text."""
    titles = [" ".join(map(text_of, filled(row))) for row in part.columns.layout.titles]
    said = {
        unit: text for text in [*titles, *part.samples.skipped.values()] if (unit := unit_in_remark(text))
    }
    if "ppm" in said:
        said.pop(BARE_PERCENT, None)
    if len(said) > 1 or BARE_PERCENT in said:
        text = f"the gases' unit is not clear from {' and '.join(map(quoted, said.values()))}"
        raise part.columns.error(Note(text, serious=True, choices=(BY_VOLUME, IN_PPM)))
    return next(iter(said.items()), (None, ""))


def _read_titles(part: Part) -> None:
    """Take the asset, the date and the like from above the table, where no column gives them."""
    columns = part.columns
    stated = list(stated_in_titles(columns.layout.titles))
    for role in _STATED_ROLES:
        fits = [(_stated_fit(role, heading, cell), heading, cell) for heading, cell in stated]
        fit, heading, cell = max(fits, key=lambda each: each[0], default=(0, "", ""))
        if fit and not columns.is_settled(role) and role not in columns.undecided:
            # One date above many rows is that of the report, unless it says that it is the sampling's.
            if role in ("time", "sample") and part.samples.kept.sum() > 1 and "sampl" not in heading.lower():
                continue
            part.stated[role] = heading, cell
            stated.remove((heading, cell))
            part.notes.append(Note(f"the {role} {quoted(cell)} is taken from above the table"))


def _read_sections(part: Part) -> None:
    """Follow lines like `Transformer: T2` between the rows. Each holds for the rows below it."""
    for index, row in part.samples.statements.items():
        said: dict[str, Cell] = {}
        for heading, cell in stated_in_titles([row]):
            role = next((role for role in _STATED_ROLES if _stated_fit(role, heading, cell)), None)
            if role and role not in said and not part.columns.is_settled(role):
                part.stated.setdefault(role, (heading, ""))
                said[role] = cell
        if "asset" in said:  # what was stated of the asset above does not hold for this one
            above_is_stated = index - 1 in part.samples.statements
            said = {role: "" for role in part.stated if role != "substation" and not above_is_stated} | said
        part.restated += [(index, role, cell) for role, cell in said.items()]


def _stated_fit(role: str, heading: str, cell: Cell) -> int:
    fit = role_fit(role, heading)
    if not fit or is_unit(cell):
        return 0
    if role == "time":
        return fit if fit > 1 and any(readings_of(cell)) else 0
    if role in FACT_READERS:
        return fit if FACT_READERS[role](cell) is not None else 0
    if role == "sample":
        return fit if fit > 1 and any(map(str.isdecimal, text_of(cell))) else 0
    return 0 if fit == 1 and compartment_of(cell) else fit
