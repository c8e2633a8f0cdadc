"""Channels: the things that are measured. Each known one is declared here, and nowhere else.

A channel needs no declaration to be sent, stored, charted and held to limits. Declaring it adds its unit, its
valid range, its headings in users' tables and a column of its own in the database.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_PPM = 1_000_000.0


@dataclass(frozen=True)
class Channel:
    """One thing that is measured. A value outside `low` to `high` is no measurement."""

    name: str  # in JSON, settings and SQL
    label: str  # in a table's heading or a chart's legend
    title: str  # in a sentence
    unit: str = ""
    low: float = -inf
    high: float = inf
    is_gas: bool = False  # dissolved in oil: "ND" means zero, and zeros for every gas mean a failed reading
    accuracy: float = 0.0  # two sound online monitors may differ by this much, however low the level
    headings: tuple[str, ...] = ()  # what else users' tables call it, besides its name and title


def _gas(name: str, title: str, accuracy: float, headings: tuple[str, ...] = ()) -> Channel:
    return Channel(name, name.upper(), title, "ppm", 0.0, MAX_PPM, True, accuracy, headings)


CHANNELS = {
    known.name: known
    for known in (
        _gas("h2", "hydrogen", 15.0),
        _gas("ch4", "methane", 6.0),
        _gas("c2h6", "ethane", 6.0),
        _gas("c2h4", "ethylene", 6.0),
        _gas("c2h2", "acetylene", 1.5),
        _gas("co", "carbon monoxide", 10.0),
        _gas("co2", "carbon dioxide", 20.0),
        _gas("o2", "oxygen", 100.0),
        _gas("n2", "nitrogen", 1000.0),
        Channel("moisture", "Moisture", "moisture", "ppm", 0.0, MAX_PPM, accuracy=2.0),
        Channel("oil_temperature", "Oil temperature", "oil temperature", "°C", -100.0, 400.0, accuracy=1.0),
        Channel("load", "Load", "load", "%", 0.0, 1000.0, accuracy=1.0),
    )
}


def channel(name: str) -> Channel:
    """The known channel of this name, or else a plain one of the user's own, which takes any finite value."""
    return CHANNELS.get(name) or Channel(name, name, name)


def in_usual_order(names: "Sequence[str] | set[str]") -> list[str]:
    """The known channels as they are declared, then the user's own by name."""
    return [name for name in CHANNELS if name in names] + sorted(set(names) - set(CHANNELS))


def measured(names: Sequence[str], values: ArrayLike) -> NDArray[np.float64]:
    """A copy of `values` (..., channels) with NaN for all that is no measurement.

    That is a value outside its channel's range, and every gas of a reading in which no gas is above zero.
    """
    array = np.array(values, dtype=np.float64)
    channels = [channel(name) for name in names]
    low, high = [each.low for each in channels], [each.high for each in channels]
    array[np.isinf(array) | (array < low) | (array > high)] = np.nan
    is_gas = np.array([each.is_gas for each in channels], bool)
    array[is_gas & ~((array > 0) & is_gas).any(axis=-1, keepdims=True)] = np.nan
    return array
