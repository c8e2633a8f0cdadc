"""The options of every command that reads a user's table, and telling the user how it was read."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evinet.cli.output import remark
from evinet.errors import EvinetError
from evinet.progress import report

if TYPE_CHECKING:
    from evinet.tables import Table

_PANEL = "Reading the table"
_PROBLEMS_SHOWN = 100


class Dates(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


class Decimal(StrEnum):
    point = "point"
    comma = "comma"

    @property
    def mark(self) -> str:
        return "." if self is Decimal.point else ","


class Kind(StrEnum):
    laboratory = "laboratory"
    monitor = "monitor"


class Unit(StrEnum):
    ppm = "ppm"
    percent = "percent"
    ppb = "ppb"


ModelOption = Annotated[
    Path | None,
    typer.Option("--model", help="A file from `evinet train`, instead of the built-in gas model."),
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=HEADING",
        help="Take a gas, `time`, `asset` or the like from this heading or column number. Repeatable.",
        rich_help_panel=_PANEL,
    ),
]
LabelOption = Annotated[
    str,
    typer.Option("--label", metavar="HEADING", help="The column of class labels.", rich_help_panel=_PANEL),
]
SheetOption = Annotated[
    str | None,
    typer.Option(
        "--sheet", help="Read only this sheet, instead of every sheet of samples.", rich_help_panel=_PANEL
    ),
]
DatesOption = Annotated[
    Dates | None,
    typer.Option(
        "--dates", help="Day or month first, where the dates leave it open.", rich_help_panel=_PANEL
    ),
]
DecimalOption = Annotated[
    Decimal | None,
    typer.Option(
        "--decimal", help="The decimal mark, where the numbers leave it open.", rich_help_panel=_PANEL
    ),
]
ChannelOption = Annotated[
    list[str] | None,
    typer.Option(
        "--channel",
        metavar="NAME=HEADING",
        help="Also read this column, as a channel of your own. Repeatable.",
        rich_help_panel=_PANEL,
    ),
]
KindOption = Annotated[
    Kind | None,
    typer.Option(
        "--kind",
        help="Whose readings they are. By default a laboratory's, unless many are a day or less apart.",
        rich_help_panel=_PANEL,
    ),
]
UnitOption = Annotated[
    Unit | None,
    typer.Option(
        "--unit",
        help="The gases' unit, where the file leaves it open. Percent is by volume of the oil.",
        rich_help_panel=_PANEL,
    ),
]


def headings_by_name(choices: Sequence[str] | None, option: str = "--column") -> dict[str, str]:
    """The values of an option that takes NAME=HEADING."""
    headings = {}
    for choice in choices or ():
        name, equals, heading = choice.partition("=")
        if not equals:
            raise EvinetError(f'{option} takes NAME=HEADING, as in {option} h2="Gas 1"; got "{choice}"')
        headings[name] = heading
    return headings


def read_and_tell(
    path: str | Path,
    *,
    features: Sequence[str] | None,
    label: str | None = None,
    column: Sequence[str] | None = None,
    sheet: str | None = None,
    dates: Dates | None = None,
    decimal: Decimal | None = None,
    channel: Sequence[str] | None = None,
    kind: Kind | None = None,
    unit: Unit | None = None,
) -> "Table":
    """Read a table (`-` is standard input), and say on standard error which columns and rows were taken."""
    from evinet.tables import MAX_BYTES, read_table

    piped = str(path) == "-"
    report("Reading" if piped else f"Reading {Path(path).name}")
    table = read_table(
        sys.stdin.buffer.read(MAX_BYTES + 1) if piped else path,
        "standard input" if piped else None,
        features=features,
        columns=headings_by_name(column),
        channels=headings_by_name(channel, "--channel"),
        label=label,
        sheet=sheet,
        dates=dates,
        decimal=decimal.mark if decimal else None,
        kind=kind,
        unit=unit,
    )
    report("Working")
    for line in table.account(_PROBLEMS_SHOWN):
        remark(f"{table.name}: {line}")
    return table
