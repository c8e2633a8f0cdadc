"""Dates as monitors and spreadsheets write them. The whole column decides if day or month is first."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from evinet.tables.cells import Cell, folded, quoted
from evinet.tables.notes import Choice, Note, TableError
from evinet.tables.numbers import is_missing
from evinet.tables.times import Times

_MONTHS = re.compile(  # a group for each, in English, German, French, Spanish, Portuguese and Italian
    "(jan|ene|gen)|(fe[bv])|(mar|mrz)|(a[pbv]r)|(ma[yig])|(jun|juin|giu)|(jul|juil|lug)|(aug|ago|aou)|(se[pt])|"
    "(o[cktu]t)|(nov)|(de[cz]|dic)"
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
_DAY = re.compile(r"(\d{1,4}|[a-z]{3,9}) ?([-/.年 ]) ?(\d\d?|[a-z]{3,9})[-/.月, ]+(\d{1,4})[日.]?")
_SERIAL_ORIGIN = datetime(1899, 12, 30)
_STRAY_SHARE = 0.05  # of dates that fit only the other order, and are taken for typing errors
_ISO = re.compile(r"(19|2[01])\d\d-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d)?)?")
_ORDERS = (Choice("Day first: 31/12/2024", "dates", "dmy"), Choice("Month first: 12/31/2024", "dates", "mdy"))

Readings = tuple[datetime | None, datetime | None]  # day first, month first


def _from_number(number: float) -> datetime | None:
    if 10_000 <= number < 100_000:  # a spreadsheet's serial day
        return _SERIAL_ORIGIN + timedelta(seconds=round(number * 86400))
    if 1e8 <= number < 1e10 or 1e11 <= number < 1e13:  # Unix seconds or milliseconds
        return datetime.fromtimestamp(number if number < 1e10 else number / 1000, UTC)
    if 19_000_000 < number < 22_000_000:
        with suppress(ValueError):
            return datetime.strptime(f"{number:.0f}", "%Y%m%d")
    return None


def _day(year: str, month: str, day: str) -> datetime | None:
    with suppress(ValueError):
        number = int(year) if len(year) != 2 else int(year) + (2000 if int(year) < 70 else 1900)
        named = _MONTHS.match(month)
        if 1900 <= number < 2200:
            return datetime(number, int((named and named.lastindex) or month), int(day))
    return None


@lru_cache(maxsize=4096)
def _days(text: str) -> Readings:
    if not (match := _DAY.fullmatch(text)):
        return None, None
    first, mark, second, third = match.groups()
    if len(first) == 4 and first.isdecimal():
        return (_day(first, second, third),) * 2
    if first.isalpha():
        return (_day(third, first, second),) * 2
    if second.isalpha() or mark == ".":  # nobody writes the month first with dots
        return (_day(third, second, first),) * 2
    return _day(third, second, first), _day(third, first, second)


@lru_cache(maxsize=4096)
def _time_of_day(text: str) -> tuple[timedelta, tzinfo | None] | None:
    """The time since midnight, and the zone if the text gives one."""
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    hour, minute = int(clock["hour"]), int(clock["minute"])
    second = float((clock["second"] or "0").replace(",", "."))
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"][0] == "p")
    if minute > 59 or second >= 61 or (hour, minute) > (24, 0):
        return None
    try:
        zone = time.fromisoformat("00:00" + (clock["offset"] or ("Z" if clock["utc"] else ""))).tzinfo
    except ValueError:
        return None
    return timedelta(hours=hour, minutes=minute, seconds=second), zone


def is_bare_number(cell: Cell) -> bool:
    return str(cell).strip().replace(",", ".").replace(".", "", 1).isdecimal()


def readings_of(cell: Cell) -> Readings:
    """What the cell means if days come first, and if months do."""
    if isinstance(cell, date):
        return (cell if isinstance(cell, datetime) else datetime.combine(cell, time()),) * 2
    if type(cell) is str and _ISO.fullmatch(cell):  # the commonest form, by a quicker way
        with suppress(ValueError):
            return (datetime.fromisoformat(cell),) * 2
    text = folded(cell)
    if (colon := text.find(":")) < 0:
        return (_from_number(float(text.replace(",", "."))),) * 2 if is_bare_number(text) else _days(text)
    hour = colon - (2 if text[colon - 2 : colon].isdecimal() else 1)
    if not (clock := _time_of_day(text[hour:])):
        return None, None
    since, zone = clock
    day_first, month_first = _days(text[:hour].rstrip(" ,t_-"))
    if zone:
        day_first, month_first = (day and day.replace(tzinfo=zone) for day in (day_first, month_first))
    return day_first and day_first + since, month_first and month_first + since


def is_clock(cell: Cell) -> bool:
    """Whether the cell is a time of day without a date."""
    return bool(_time_of_day(folded(cell)))


def with_clock(day: Cell, clock: Cell) -> Cell:
    """One cell from a date and a time of day that stand in two columns."""
    if is_missing(clock) or is_missing(day):
        return day
    return f"{day:%Y-%m-%d} {clock}" if isinstance(day, date) else f"{day} {clock}"


def read_dates(
    cells: Sequence[Cell], where: Callable[[int], str], order: str | None
) -> tuple[Times, dict[int, str]]:
    """A column's times, and what is wrong with each cell that is not one.

    `where` names a row's place in the file, and `order` is "dmy", "mdy" or None.
    """
    by_day, by_month = Times(), Times()
    for day_first, month_first in map(readings_of, cells):
        by_day.append(day_first)
        by_month.append(month_first)
    order = order or _order_shown(by_day.seconds(), by_month.seconds(), cells, where)
    times, other_way = (by_day, by_month) if order == "dmy" else (by_month, by_day)
    undated, zoned = np.isnan(times.seconds()), times.has_zone()
    if zoned.any() and (local := ~zoned & ~undated).any():
        raise TableError(
            f"{where(int(zoned.argmax()))} gives a time zone and {where(int(local.argmax()))} gives none; "
            "write all the times one way"
        )
    wrong = {
        row: f"{quoted(cells[row])} is not a date" + (" in the order of the others" if other_way[row] else "")
        for row in np.flatnonzero(undated).tolist()
        if not is_missing(cells[row])
    }
    return times, wrong


def _order_shown(
    by_day: NDArray[np.float64],
    by_month: NDArray[np.float64],
    cells: Sequence[Cell],
    where: Callable[[int], str],
) -> str:
    """The order of day and month that the column shows, from its times in seconds if read each way."""
    differing = (by_day != by_month) & ~(np.isnan(by_day) & np.isnan(by_month))
    if not differing.any():
        return "dmy"
    day_only, month_only = np.isnan(by_month[differing]).sum(), np.isnan(by_day[differing]).sum()
    if min(day_only, month_only) < _STRAY_SHARE * (day_only + month_only):
        return "dmy" if day_only > month_only else "mdy"
    first = int(differing.argmax())
    cause = "the column mixes both orders" if day_only else "no other date settles it"
    text = f"{quoted(cells[first])} on {where(first)} could be day/month or month/day, and {cause}"
    raise TableError(Note(text, serious=True, choices=_ORDERS))
