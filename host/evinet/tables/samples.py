"""Telling the rows that are samples from totals, limits, remarks, footers and repeated headers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evinet.channels import channel
from evinet.tables.cells import Cell, folded, is_blank, quoted, text_of
from evinet.tables.dates import readings_of
from evinet.tables.headers import Fit, channel_fit, names_a_gas
from evinet.tables.layout import Layout, filled, stated_in_titles
from evinet.tables.notes import TableError
from evinet.tables.numbers import is_missing, is_number
from evinet.tables.roles import role_fit
from evinet.tables.rows import Rows

_STANDARD = r"(ieee|iec|cigre|astm|ansi|dl/t)\b.{0,60}|c57\.104.{0,40}"
TOTAL = re.compile(r"((grand |sub ?)?totals?|sum|summe|average|avg|mean|median):?")
_SUMMARY = re.compile(
    rf"({TOTAL.pattern}|(max|min)(imum)?|"
    r"(.{1,40} )?limits?( \(.*\))?|lo[dq]|mdl|"
    r"(.{1,40} )?((typical|limit|normal|alarm|reference) (values?|levels?)|percentile|thresholds?)|"
    rf"(({_STANDARD}) )?(condition|status) [1-4]|({_STANDARD}) (table|level) \d|"
    r"(caution|warning|alarm)( level)?|"
    r"mittelwert|grenzwerte?|nachweisgrenze|moyenne|promedio|limites?|合计|平均值?|注意值):?"
)


@dataclass
class SampleRows:
    """Which of a sheet's rows are samples."""

    layout: Layout
    kept: NDArray[np.bool_]  # for each row of the sheet
    mended: dict[int, list[Cell]] = field(default_factory=dict)  # rows that are not as the sheet has them
    misshapen: dict[int, str] = field(default_factory=dict)  # why a row's cells do not line up
    skipped: dict[int, str] = field(default_factory=dict)  # the text of each row that is no sample
    # Skipped rows like `Transformer: T2`, which start a section.
    statements: dict[int, list[Cell]] = field(default_factory=dict)

    def rows(self) -> Rows:
        """The samples, each as wide as the header."""
        return self.layout.sheet.rows.select(self.kept, len(self.layout.header), self.mended)

    def skip(self, index: int) -> None:
        self.kept[index] = False
        if cells := filled(self.layout.sheet.rows[index]):
            self.skipped[index] = " ".join(map(text_of, cells))


def find_samples(layout: Layout, places: Mapping[str, int], asset_place: int | None) -> SampleRows:
    """Sort the rows under the header. `places` are the columns of the features."""
    rows, width, taken = layout.sheet.rows, len(layout.header), list(places.values())
    samples = SampleRows(layout, np.arange(len(rows)) >= layout.start)
    footer = _footer_start(layout, taken)
    for index in [*_summaries(layout, taken, asset_place), *range(footer, len(rows))]:
        samples.skip(index)
    # Only rows need a look that are not as wide as the header, or have no number for the first feature.
    lengths = rows.lengths()
    is_usual = (lengths == width) & np.fromiter(map(_starts_with_digit, rows.cells_down(taken[0])), bool)
    if taken[0]:  # in `Transformer:,1002` the number is a name
        is_usual &= np.fromiter(
            (type(cell) is not str or cell[-1:] != ":" for cell in rows.cells_down(0)), bool
        )
    usual_length = max(width, int(np.bincount(lengths[layout.start :], minlength=1).argmax()))
    others = [place for place, heading in enumerate(layout.header) if heading and place not in taken]
    empty, other_tables = [], {}
    for index in np.flatnonzero(samples.kept & ~is_usual).tolist():
        row = rows[index]
        cells = filled(row)
        if not cells or (others and set(cells) == {"-"}):
            # Bare separators are a sample with nothing measured only where there is nothing else to fill.
            samples.kept[index] = layout.sheet.separator is not None and not others and len(row) > 1
            empty.append(index)
        elif asset_place is not None and _heads_a_group(rows[index : index + 2], asset_place):
            samples.kept[index] = False
            samples.mended[index + 1] = list(rows[index + 1])
            samples.mended[index + 1][asset_place] = row[asset_place]
        elif _is_statement(row):
            samples.statements[index] = row
            samples.skip(index)
        elif _is_header(row, places):
            other_tables[index] = _other_table(row, layout.sheet.lines[index], places, layout.header)
            samples.skip(index)
        elif width > 1 and len(cells) == 1 and _is_remark(cells[0]):
            samples.skip(index)
        else:
            spilled = bool(filled(row[width:])) or (
                len(row) > usual_length and width - 1 in others and is_number(row[width - 1])
            )
            if spilled or len(row) <= max(taken):
                samples.misshapen[index] = f"the row has {len(row)} cells and the header has {width}"
            if spilled:
                samples.mended[index] = [*row[: width - 1], " | ".join(map(str, row[width - 1 :]))]
    with_content = samples.kept.copy()
    with_content[empty] = False
    if with_content.any():
        samples.kept[np.flatnonzero(with_content)[-1] + 1 :] = False
    _refuse_other_tables(samples, other_tables, taken)
    return samples


def _refuse_other_tables(samples: SampleRows, refusals: dict[int, str | None], taken: list[int]) -> None:
    """Raise an error if numbers stand under a later header whose columns differ from the first's."""
    rows = samples.layout.sheet.rows
    starts = [*refusals, len(rows)]
    for (start, refusal), end in zip(refusals.items(), starts[1:], strict=True):
        for index in range(start, end) if refusal else ():
            row = rows[index]
            if samples.kept[index] and any(is_number(row[place]) for place in taken if place < len(row)):
                raise TableError(str(refusal))


def _summaries(layout: Layout, taken: list[int], asset_place: int | None) -> Iterator[int]:
    """The rows of totals and limits. These have no name or date beside them, unlike a sample taken by Max."""
    found: set[int] = set()
    for place in range(min(taken)):
        words = {cell for cell in layout.cells_down(place) if type(cell) is str and cell[:1].isalpha()}
        summaries = {
            word
            for word in words
            if _SUMMARY.fullmatch(folded(word))
            or (place == asset_place and re.fullmatch(_STANDARD, folded(word)))
        }
        if summaries:
            cells = enumerate(layout.cells_down(place), layout.start)
            found.update(index for index, cell in cells if cell in summaries)
    for index in sorted(found):
        first, *beside = (cell for cell in layout.sheet.rows[index][: min(taken)] if not is_missing(cell))
        if TOTAL.fullmatch(folded(first)):  # a spreadsheet may have added up the sample numbers too
            beside = [cell for cell in beside if not is_number(cell)]
        if set(beside) <= {first}:
            yield index


def _footer_start(layout: Layout, taken: list[int]) -> int:
    """Where the notes start: at a blank line after which nothing is a measurement, a dash or a date."""
    rows = layout.sheet.rows
    start = len(rows)
    for index in reversed(range(layout.start, len(rows))):
        row = rows[index]
        cells = filled([row[place] for place in taken if place < len(row)])
        if (
            any(is_number(cell) or is_missing(cell) for cell in cells)
            or len(cells) == len(taken) > 1
            or (len(taken) == 1 and cells and not _is_remark(cells[0]))
            or (cells and any(readings_of(row[0])))
        ):
            return start
        if not filled(row):
            start = index
    return len(rows)


def _starts_with_digit(cell: Cell) -> bool:
    return cell[:1].isdecimal() if type(cell) is str else True


def _heads_a_group(pair: list[list[Cell]], place: int) -> bool:
    """Whether the first of two rows holds only an asset's name, and the second a sample without one."""
    if len(pair) < 2 or place >= min(map(len, pair)):
        return False
    first, second = pair
    return filled(first) == [first[place]] and is_blank(second[place]) and any(map(is_number, second))


def _is_statement(row: list[Cell]) -> bool:
    """Whether the row starts as `Transformer: T2` does, in one cell or two."""
    heading, _ = next(stated_in_titles([row]), ("", ""))
    roles = ("asset", "substation", "compartment")
    return ":" in str(filled(row)[0]) and any(role_fit(role, heading) for role in roles)


def _is_remark(cell: Cell) -> bool:
    text = text_of(cell)
    is_sentence = len(text.split()) > 3 or re.search(r"[^\W\d]:( |$)", text)
    return text.startswith(("# ", "```")) or bool(is_sentence and not any(readings_of(text)))


def _is_header(row: list[Cell], places: Mapping[str, int]) -> bool:
    """Whether the row holds headings: the header again, as in joined exports, or that of another table."""
    texts = [text_of(cell) for cell in row if isinstance(cell, str) and cell[:1].isalpha()]
    least = min(2, len(places))
    if len(texts) < least or any(is_number(cell) or any(readings_of(cell)) for cell in row):
        return False
    named = sum(any(channel_fit(feature, text) for text in texts) for feature in places)
    return named >= least or sum(map(names_a_gas, texts)) >= max(2, len(places) / 2)


def _other_table(header: list[Cell], line: int, places: Mapping[str, int], first: list[str]) -> str | None:
    """Why the rows under this later header would be misread, if they would. `first` is the first header."""
    for feature, place in places.items():
        heading = text_of(header[place]) if place < len(header) else ""
        in_ppm = min(channel_fit(feature, heading), channel_fit(feature, first[place])) > Fit.CONVERTED
        if heading != first[place] and not in_ppm:
            return (
                f"line {line} starts another table, with {quoted(heading)} in the column of "
                f"{channel(feature).label}; put each table in a file of its own"
            )
    return None
