"""A table as the reader understood it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evinet.assets import Asset
from evinet.errors import EvinetError
from evinet.tables.cells import folded, quoted, text_of
from evinet.tables.columns import taken_columns
from evinet.tables.notes import Note, Problem, TableError, Taken, place_in_file
from evinet.tables.rows import Rows
from evinet.tables.times import Times

FileKind = Literal["laboratory", "monitor"]

_NO_DATES = Note("no column holds dates", serious=True, hint="name it with --column time=HEADING")


@dataclass
class Table:
    """N data rows, in the file's order.

    A row with a senseless value stays, marked `bad`, with no `values`. Its other cells may still show a
    fault: they are in `sound_values`.
    """

    name: str
    header: list[str]
    rows: Rows  # the user's own cells, as wide as the header
    lines: NDArray[np.intp]  # (N,) where each row starts in its file or sheet, from 1
    features: tuple[str, ...]
    values: NDArray[np.float64]  # (N, F); NaN is not measured
    bad: NDArray[np.bool_]
    places: dict[str, int]  # the column taken for each channel, and for time, asset, label and the like
    asset_index: NDArray[np.intp]  # (N,) into `asset_records`; -1 where a row names no asset
    rest_of_bad_rows: NDArray[np.float64] | None = None  # (bad rows, F): the cells that could be read
    asset_records: list[Asset] = field(default_factory=list)
    asset_fields: list[frozenset[str]] = field(
        default_factory=list
    )  # those of each record that the file states
    assets: list[str] | None = None  # each row's asset by its display name, if a column names them
    others: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # the channels that are no features
    # For channels with cells like `<1`: (N,) the limit, 0 for a bare `ND`, and NaN for any other cell.
    below: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    ages: NDArray[np.float64] | None = None  # (N,) in years, if a column gives them
    times: Times | None = None  # with a zone only where the file gives one
    undated: Note = _NO_DATES  # why `times` is None
    samples: list[str] | None = None  # the laboratory's own names or numbers for the rows
    labels: list[tuple[str, ...]] = field(default_factory=list)  # if asked for; () where a row has none
    kind: FileKind = "laboratory"
    sheets: list[str] | None = None  # each row's sheet, if several were read
    decimal: str | None = None
    separator: str | None = None
    problems: list[Problem] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # the serious ones first

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def channels(self) -> tuple[str, ...]:
        """Every channel that the file has a column for."""
        return (*(name for name in self.features if name in self.places), *self.others)

    @cached_property
    def sound_values(self) -> NDArray[np.float64]:
        """(N, F) `values`, with what could be read of the bad rows. That can never prove a row normal."""
        if self.rest_of_bad_rows is None:
            return self.values
        values = self.values.copy()
        values[self.bad] = self.rest_of_bad_rows
        return values

    def measurements(self, row: int) -> dict[str, float]:
        """What was measured in one row and could be read, by channel."""
        values = dict(zip(self.features, self.sound_values[row].tolist(), strict=True))
        values |= {name: float(column[row]) for name, column in self.others.items()}
        return {name: value for name, value in values.items() if isfinite(value)}

    @property
    def mapping(self) -> dict[str, str]:
        """The heading that was taken for each channel and role."""
        return {name: self.header[place] for name, place in self.places.items()}

    @property
    def taken(self) -> list[Taken]:
        return taken_columns(self.places, self.header)

    def where(self, row: int) -> str:
        """A row's place in the file, for a message."""
        return place_in_file(int(self.lines[row]), self.sheets[row] if self.sheets else "")

    def problem(self, row: int, name: str | None, message: str) -> Problem:
        """A problem in the column that was taken for `name`, or with None in the whole row."""
        heading = self.header[self.places[name]] if name else ""
        return Problem(int(self.lines[row]), heading, message, row, self.sheets[row] if self.sheets else "")

    def account(self, most_problems: int, worded: Callable[[Note], str] = str) -> list[str]:
        """Lines that tell the user how the table was read. What can change a verdict comes first."""
        taken = ", ".join(
            quoted(column.heading)
            if column.label == column.heading
            else f"{column.label} from {quoted(column.heading)}"
            for column in self.taken
        )
        lines = [worded(note) for note in self.notes if note.serious]
        lines += map(str, self.problems[:most_problems])
        if len(self.problems) > most_problems:
            lines.append(f"and {len(self.problems) - most_problems:,} more problems")
        lines.append(f"{len(self):,} row{'s' * (len(self) != 1)}; took {taken}")
        return lines + [worded(note) for note in self.notes if not note.serious]

    def column(self, heading: str) -> list[str]:
        """The text of any column, by its heading in any case."""
        for place, name in enumerate(self.header):
            if folded(name) == folded(heading):
                return list(map(text_of, self.rows.cells_down(place)))
        raise EvinetError(f"{self.name}: no column is named {quoted(heading)}")

    def error(self, cause: Note | str) -> TableError:
        error = TableError(cause, header=self.header, taken=self.taken)
        error.file = self.name
        return error

    def require_rows(self) -> None:
        """Raise an error if every row is bad, and none has a value left."""
        if self.bad.all() and np.isnan(self.sound_values).all():
            raise self.error(f"no row could be read; the first fault is on {self.problems[0]}")

    @property
    def has_no_date_column(self) -> bool:
        """Unlike dates that are ambiguous, this is nothing that the user could settle."""
        return self.times is None and self.undated is _NO_DATES

    def require_times(self) -> Times:
        """`times`, for work that cannot do without; otherwise an error that says why there are none."""
        if self.times is None:
            raise self.error(self.undated)
        return self.times

    def seconds(self) -> NDArray[np.float64]:
        """(N,) Unix times, NaN where a row has none. Times without a zone count as UTC."""
        return np.full(len(self), np.nan) if self.times is None else self.times.seconds()
