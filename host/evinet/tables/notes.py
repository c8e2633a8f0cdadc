"""What the reader tells the user, as data: the command line prints it, and a page makes controls of it."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice
from typing import Any, Literal, NamedTuple

from evinet.errors import EvinetError
from evinet.tables.cells import quoted

_FLAGS_SHOWN = 4


class Choice(NamedTuple):
    """One way to settle a doubt: read the file again with this option of `read_table` set to this value."""

    label: str
    option: Literal["columns", "sheet", "dates", "decimal", "kind", "unit"]
    value: str
    name: str = ""  # for `columns`, the channel or role that the column is to be taken for

    def applied_to(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """These keywords of `read_table`, with the choice made."""
        if self.option == "columns":
            return {**options, "columns": {**(options.get("columns") or {}), self.name: self.value}}
        return {**options, self.option: self.value}

    @property
    def flag(self) -> str:
        """The choice as it is typed on the command line."""
        if self.option == "columns":
            return f"--column {shlex.quote(f'{self.name}={self.value}')}"
        if self.option == "decimal":
            return f"--decimal {'point' if self.value == '.' else 'comma'}"
        return f"--{self.option} {shlex.quote(self.value)}"


class Note(NamedTuple):
    """Something that was assumed, left unread or is ambiguous. It is `serious` if it can change a verdict."""

    text: str
    serious: bool = False
    choices: tuple[Choice, ...] = ()
    hint: str = ""  # what to type on the command line, where there is no list to choose from

    def __str__(self) -> str:
        flags = " or ".join(choice.flag for choice in self.choices[:_FLAGS_SHOWN])
        advice = f"to choose, say {flags}" if flags else self.hint
        return f"{self.text}; {advice}" if advice else self.text


class Taken(NamedTuple):
    """A column, and the channel or role that it was taken for."""

    name: str  # as `columns` takes it
    label: str  # the same for people
    heading: str
    number: int  # from 1


class Problem(NamedTuple):
    """Something wrong in one row. `column` is the heading, or empty if the whole row is at fault."""

    line: int
    column: str
    message: str
    row: int = -1  # the index in the table
    sheet: str = ""  # if several were read

    def __str__(self) -> str:
        column = f", column {quoted(self.column)}" if self.column else ""
        return f"{place_in_file(self.line, self.sheet)}{column}: {self.message}"


class TableError(EvinetError):
    """A file that cannot be read as it stands. `notes` gives the causes, and choices that settle them."""

    def __init__(self, *notes: Note | str, header: Sequence[str] = (), taken: Sequence[Taken] = ()) -> None:
        self.notes = [Note(note, serious=True) if isinstance(note, str) else note for note in notes]
        self.header = list(header)  # if one was found
        self.taken = list(taken)
        self.file = ""
        super().__init__(*self.notes)

    def __str__(self) -> str:
        causes = "; ".join(map(str, self.notes))
        return f"{self.file}: {causes}" if self.file else causes


class NoTable(TableError):
    """This sheet does not hold the table; another may."""


def place_in_file(line: int, sheet: str = "") -> str:
    return f"sheet {quoted(sheet)}, line {line}" if sheet else f"line {line}"


def some_of(items: Collection[Any], most: int = 10, text: Callable[[Any], str] = str) -> str:
    """The first items of a list, for a message."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(text, islice(items, most))) + more
