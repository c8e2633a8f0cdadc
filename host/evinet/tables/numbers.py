"""Numbers as laboratories write them: decimal commas, thousands marks, `ND`, `<1`, `-` and `-1`."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from math import inf, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.channels import Channel
from evinet.tables.cells import Cell, folded, quoted
from evinet.tables.notes import Choice
from evinet.tables.units import UNITS, unit_of

_NOT_MEASURED = re.compile(
    r"[-–—−/?.]{0,3}|#?n[./]?a\.?|nan|null|none|n[./]?[mt]\.?|n\.b\.|missing|no data|"
    r"not (measured|tested|available|analy[sz]ed)"
)
_NOT_DETECTED = re.compile(
    r"n[./ ]?d\.?( ?\(?(?P<limit>< ?[\d.,]+)\)?)?|n\.n\.|bdl|nil|traces?|(not|none?)[ -]detect(ed)?|未检出|"
    r"< ?=? ?(lo[dqr]|[mr]?dl)"
)
_NUMBER = re.compile(
    r"(?P<bound>[<>≤≥]=?)? ?(?P<sign>[-+−]?)(?P<digits>[.,]?\d[\d.,' ]*?)(?P<exponent>e[-+]?\d+)?"
    r" ?(ppmv?|[μu]l/l|mg/kg)?"
)
# The forms that fit each decimal mark. `1,234` fits both.
_FORMS = {
    ".": re.compile(r"\d*(\.\d*)?|[1-9]\d{0,2}(([,' ]\d{3})+|(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"\d*(,\d+)?|[1-9]\d{0,2}([.' ]\d{3})+(,\d+)?"),
}
_RAISED = re.compile("[¹²³⁰⁴-⁹]")  # a power or a footnote, which folding would turn into a digit
_LARGEST = float(np.finfo(np.float32).max)
_LOGGERS_NO_READING = (-6999, -7999, -9999, -99999)
_NO_READING_IF_IMPOSSIBLE = (-1, -99, -99.9, -999, -999.9, -999.99, -32768)
_PLAIN = {".": re.compile(r"[0-9.]*"), ",": re.compile(r"[0-9,]*"), None: re.compile(r"[0-9]*")}
_BATCH = 512  # cells that are converted at one stroke if all are plain numbers
_WITH_UNIT = re.compile(r"(?P<amount>.*\d) ?(?P<unit>\D+)")

DECIMAL_MARKS = (
    Choice("1.5 is one and a half", "decimal", "."),
    Choice("1,5 is one and a half", "decimal", ","),
)


class Numbers(NamedTuple):
    """A column as it was read."""

    values: NDArray[np.float64]  # NaN where not measured
    below: NDArray[np.float64]  # the limit where a cell says `<1`, 0 for a bare `ND`, and otherwise NaN
    wrong: dict[int, str]  # by row, what is wrong with each cell that makes no sense


class _Amount(NamedTuple):
    value: float
    is_below: bool = False
    has_unit: bool = False  # of its own, from which it has been converted


class AmbiguousNumber(Exception):
    """A cell like `1,234`, in a table that does not show which its decimal mark is."""

    def __init__(self, cell: Cell, readings: dict[str, float]) -> None:
        low, high = sorted(readings.values())
        super().__init__(f"{quoted(cell)} could be {low:g} or {high:g}")
        self.cell = cell


def _readings(match: re.Match[str]) -> dict[str, float]:
    """The value under each decimal mark that the digits fit."""
    sign = -1 if match["sign"] in ("-", "−") else 1
    return {
        mark: sign * float(re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".") + exponent)
        for exponent in [match["exponent"] or ""]
        for mark, form in _FORMS.items()
        if form.fullmatch(match["digits"]) and not (exponent and re.search(rf"[^\d{mark}]", match["digits"]))
    }


def _split_unit(text: str) -> tuple[str, float | None]:
    """An amount without the gas's unit that may follow it, and the ppm in one of that unit."""
    if (parts := _WITH_UNIT.fullmatch(text)) and (unit := unit_of(parts["unit"])):
        return parts["amount"], UNITS[unit].ppm
    return text, None


def _fits(cell: Cell) -> dict[str, float]:
    return _readings(match) if (match := _NUMBER.fullmatch(_split_unit(folded(cell))[0])) else {}


def is_number(cell: Cell) -> bool:
    """Whether the cell states an amount, in any notation."""
    if not isinstance(cell, str):
        return type(cell) in (int, float)
    return cell.isdecimal() or bool(_fits(cell) or _NOT_DETECTED.fullmatch(folded(cell)))


def is_missing(cell: Cell) -> bool:
    return bool(_NOT_MEASURED.fullmatch(folded(cell)))


def decimal_mark(columns: Iterable[Iterable[Cell]], separator: str | None) -> str | None:
    """The decimal mark that the cells themselves show, or None if they show both or neither."""
    shown: set[str] = set()
    has_commas = False
    for column in columns:
        cells = iter(column)
        while batch := list(islice(cells, _BATCH)):
            texts = [cell for cell in batch if type(cell) is str]
            joined = "".join(texts)
            for mark in _FORMS:
                if mark not in shown and mark in joined:
                    readings = [_fits(text) for text in set(texts) if mark in text]
                    has_commas |= mark == "," and any(readings)
                    shown.update(*(fits for fits in readings if len(fits) == 1))
    if not shown and separator == "," and not has_commas:
        return "."
    return shown.pop() if len(shown) == 1 else None


def _number(cell: Cell, mark: str | None, channel: Channel) -> _Amount:
    if type(cell) in (int, float):
        return _Amount(float(cell))
    if is_missing(cell):
        return _Amount(nan)
    text, is_concentration = folded(cell), channel.unit == "ppm" or channel.negligible > 0
    if is_concentration and (absent := _NOT_DETECTED.fullmatch(text)):
        return _number(absent["limit"], mark, channel) if absent["limit"] else _Amount(0.0, is_below=True)
    if re.fullmatch(r"=(?![=>]).*", text):
        raise ValueError("is a formula without a saved result; open the file in a spreadsheet and save it")
    text, scale = _split_unit(text) if channel.is_gas else (text, None)
    match = _NUMBER.fullmatch(text.removesuffix(folded(channel.unit)).rstrip())
    if (
        not match
        or _RAISED.search(cell)
        or (match["bound"] and not is_concentration)
        or not (readings := _readings(match))
    ):
        raise ValueError("is not a number")
    is_below = bool(match["bound"]) and match["bound"][0] in "<≤"
    if mark not in readings and len(set(readings.values())) > 1:
        raise AmbiguousNumber(cell, readings)
    value = readings[mark] if mark in readings else readings.popitem()[1]
    return _Amount(round(value * scale, 9) if scale else value, is_below, has_unit=scale is not None)


def _plain_numbers(cells: list[Cell], mark: str | None) -> list[float] | None:
    """The cells as numbers if each is a plain one or blank, as in nearly every batch."""
    kinds = set(map(type, cells))
    if kinds <= {float, int}:
        return cells
    if kinds == {str} and _PLAIN[mark].fullmatch("".join(cells)):
        with suppress(ValueError):
            return [float(cell.replace(",", ".")) if cell else nan for cell in cells]
    return None


def read_numbers(
    cells: Sequence[Cell], mark: str | None, channel: Channel, scale: NDArray[np.float64] | float = 1.0
) -> Numbers:
    """One channel's column, with `scale` to turn its cells into the channel's unit.

    Below a detection limit is 0 if the limit is negligible, and otherwise not measured. `>5000` is 5000.
    """
    values = np.full(len(cells), nan)
    is_below, has_unit = np.zeros((2, len(cells)), bool)
    known: dict[str, _Amount | str] = {}
    wrong = {}
    remaining = iter(cells)
    for start in range(0, len(cells), _BATCH):
        batch = list(islice(remaining, _BATCH))
        if plain := _plain_numbers(batch, mark):
            values[start : start + _BATCH] = plain
            continue
        for row, cell in enumerate(batch, start):
            if type(cell) is float or (type(cell) is str and _is_plain(cell, mark)):
                values[row] = float(cell.replace(",", ".") if type(cell) is str else cell)
                continue
            if (key := repr(cell)) not in known:
                try:
                    known[key] = _number(cell, mark, channel)
                except ValueError as error:
                    known[key] = f"{quoted(cell)} {error}"
            if isinstance(result := known[key], str):
                wrong[row] = result
            else:
                values[row], is_below[row], has_unit[row] = result
    values[np.isin(values, _LOGGERS_NO_READING)] = nan
    values[np.isin(values, _NO_READING_IF_IMPOSSIBLE) & (values < channel.low)] = nan
    if np.any(scale != 1):
        with np.errstate(over="ignore"):
            values = np.where(has_unit, values, np.round(values * scale, 9))  # 0.013% is 130, not 129.99
    outside = (values < channel.low) | (values > channel.high) | (np.abs(values) > _LARGEST)
    for row in np.flatnonzero(outside).tolist():
        wrong[row] = f"{quoted(cells[row])} {_why_outside(values[row], channel)}"
    values[outside] = nan
    below = np.where(is_below, values, nan)
    values[is_below] = np.where(below[is_below] <= channel.negligible, 0.0, nan)
    return Numbers(values + 0.0, below, wrong)  # adding zero turns -0 into 0


def _why_outside(value: float, channel: Channel) -> str:
    if value < channel.low:
        return "is negative" if channel.low == 0 else f"is less than {channel.low:,.0f} {channel.unit}"
    return (
        f"is more than {channel.high:,.0f} {channel.unit}" if value > channel.high < inf else "is too large"
    )


def _is_plain(text: str, mark: str | None) -> bool:
    return (text.replace(mark, "", 1) if mark else text).isdecimal()
