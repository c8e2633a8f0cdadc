"""The one reader of users' tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from evinet.channels import CHANNELS
from evinet.errors import EvinetError
from evinet.gas import GASES
from evinet.tables.cells import quoted, text_of
from evinet.tables.columns import label_of
from evinet.tables.contents import Options, read_contents
from evinet.tables.headers import Fit, channel_fit, name_fit
from evinet.tables.notes import NoTable, TableError
from evinet.tables.parts import read_part
from evinet.tables.placing import Request
from evinet.tables.roles import ROLES
from evinet.tables.rows import Rows
from evinet.tables.sheets import Sheet, contents_of, sheets_of
from evinet.tables.table import Table
from evinet.tables.units import UNITS
from evinet.tables.workbooks import find_parts

AUTO = "auto"
_ALLOWED = {
    "dates": ("dmy", "mdy"),
    "decimal": (".", ","),
    "kind": ("laboratory", "monitor"),
    "unit": tuple(UNITS),
}


def read_table(
    source: str | Path | bytes,
    name: str | None = None,
    *,
    features: Sequence[str] | None = GASES,
    columns: Mapping[str, str] | None = None,
    channels: Mapping[str, str] | None = None,
    label: str | None = None,
    sheet: str | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    kind: str | None = None,
    unit: str | None = None,
) -> Table:
    """Read a CSV file or a workbook, from a path or from the bytes of an upload called `name`.

    `features` are the columns of `Table.values`; one that the file lacks is not measured. None takes the
    gases of a gas table, and otherwise every numeric column. Every other known channel is in `Table.others`,
    and so are the user's own `channels`, which gives a heading for each name.

    `columns` gives a heading, or a column's number from 1, for a channel or for `time`, `asset` and the like;
    an empty heading leaves it out. `label` is a heading or `AUTO`. These settle what the file leaves open:
    `sheet`, `dates` ("dmy" or "mdy"), `decimal` ("." or ","), `kind` ("laboratory" or "monitor") and the
    gases' `unit` ("ppm", "percent", "ppb" or "ml/l").

    A bad row is listed in `Table.problems`. An ambiguous or unreadable file raises `TableError`.
    """
    check_options(dates=dates, decimal=decimal, kind=kind, unit=unit)
    chosen = {_known_name(key, features): text_of(heading) for key, heading in (columns or {}).items()}
    chosen |= {_own_channel(key): text_of(heading or key) for key, heading in (channels or {}).items()}
    if label not in (None, AUTO):
        chosen["label"] = label
    data, name = contents_of(source, name)
    with errors_of(name):
        sheets = list(sheets_of(data, sheet))
        del data
        parts, notes = find_parts(sheets, Request(features, chosen, label is not None, unit))
        return read_contents(name, parts, notes, Options(dates, decimal, kind))


def check_options(**options: str | None) -> None:
    for option, value in options.items():
        if value is not None and value not in _ALLOWED[option]:
            raise EvinetError(f"{option} must be {' or '.join(map(quoted, _ALLOWED[option]))}; got {value!r}")


@contextmanager
def errors_of(file: str) -> Iterator[None]:
    """Make each error a `TableError` that names the file."""
    try:
        yield
    except EvinetError as cause:
        error = cause if isinstance(cause, TableError) else TableError(str(cause))
        error.file = file
        raise error from None


def read_sample(
    words: Sequence[str],
    features: Sequence[str] = GASES,
    decimal: str | None = None,
    *,
    dates: str | None = None,
    unit: str | None = None,
) -> Table:
    """A table of one row, from words like `h2=230`. Any fault is an error, since there is no other row."""
    cells: dict[str, str] = {}
    for word in (part for whole in words for part in re.split(r"(?<=\d)[,; ]+(?=[^\W\d][^=]*=)", whole)):
        key, equals, value = word.rstrip(",;").rpartition("=")
        if not equals:
            raise EvinetError(f"{quoted(word)} is not NAME=VALUE, as in {features[0]}=12.5")
        if (key := _known_name(key, features)) in cells:
            raise EvinetError(f"{label_of(key)} is given twice")
        cells[key] = value
    sheet = Sheet(Rows([list(cells), list(cells.values())]), [0, 1], ",")
    try:
        part = read_part(sheet, Request(features, {key: key for key in cells}, unit=unit))
    except NoTable:
        raise EvinetError(f"give a number for at least one of {', '.join(features)}") from None
    table = read_contents("the sample", [part], [], Options(dates=dates, decimal=decimal))
    if table.problems:
        raise EvinetError(f"{table.problems[0].column}: {table.problems[0].message}")
    return table


def _known_name(key: str, features: Sequence[str] | None) -> str:
    """The channel or role that the user means by `key`."""
    names = [*(features or ()), *CHANNELS, *ROLES]
    spelt = "time" if key.lower() == "date" and key not in names else text_of(key)
    for fits in (
        lambda name: name == spelt,
        lambda name: name_fit(name, spelt),
        lambda name: channel_fit(name, spelt) == Fit.PLAIN,
    ):
        if found := next(filter(fits, names), None):
            return found
    if features is None:
        return spelt
    known = dict.fromkeys([*features, *CHANNELS, "time", "asset", "substation", "compartment", "sample"])
    raise EvinetError(f"{quoted(key)} is not one of {', '.join(known)}")


def _own_channel(name: str) -> str:
    if name in ROLES or not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
        raise EvinetError(
            f"{quoted(name)} cannot name a channel; use up to 32 of a-z, 0-9 and _, starting with a letter, "
            "and not a word like time or asset"
        )
    return name
