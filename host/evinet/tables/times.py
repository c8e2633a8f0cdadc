"""The times of a table's rows, kept as numbers: a million datetimes would take seven times the memory."""

from array import array
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from math import isnan, nan
from typing import overload

import numpy as np
from numpy.typing import NDArray

_EPOCH = datetime(1970, 1, 1)


class Times(Sequence[datetime | None]):
    """Reads as a list of datetimes, with None where a row has no time."""

    def __init__(self) -> None:
        self._seconds = array("d")
        self._zone_numbers = array("H")  # into `_zones`
        self._zones: list[tzinfo | None] = [None]

    def append(self, moment: datetime | None) -> None:
        if moment is None or moment.tzinfo is None:
            self._seconds.append(nan if moment is None else (moment - _EPOCH).total_seconds())
            self._zone_numbers.append(0)
            return
        if moment.tzinfo not in self._zones:
            self._zones.append(moment.tzinfo)
        self._seconds.append(moment.timestamp())
        self._zone_numbers.append(self._zones.index(moment.tzinfo))

    def seconds(self) -> NDArray[np.float64]:
        """Unix times, NaN where a row has none. Times without a zone count as UTC."""
        return np.array(self._seconds)

    def has_zone(self) -> NDArray[np.bool_]:
        return np.array(self._zone_numbers) > 0

    def __len__(self) -> int:
        return len(self._seconds)

    @overload
    def __getitem__(self, row: int) -> datetime | None: ...
    @overload
    def __getitem__(self, row: slice) -> list[datetime | None]: ...
    def __getitem__(self, row: int | slice) -> datetime | list[datetime | None] | None:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        if isnan(seconds := self._seconds[row]):
            return None
        moment, zone = _EPOCH + timedelta(0, seconds), self._zones[self._zone_numbers[row]]
        return zone.fromutc(moment.replace(tzinfo=zone)) if zone else moment

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))
