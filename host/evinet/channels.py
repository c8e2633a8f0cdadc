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
    # What else users' tables call it, besides its name and title: regular expressions, in lower case.
    headings: tuple[str, ...] = ()
    negligible: float = 0.0  # "below x" is read as zero up to this x. A higher limit rules nothing out


def _gas(name: str, title: str, *, accuracy: float, negligible: float, headings: str = "") -> Channel:
    """A gas in ppm. Its `headings` are parted by commas."""
    others = tuple(filter(None, headings.split(", ")))
    return Channel(name, name.upper(), title, "ppm", 0.0, MAX_PPM, True, accuracy, others, negligible)


CHANNELS = {
    known.name: known
    for known in (
        _gas(
            "h2",
            "hydrogen",
            accuracy=15.0,
            negligible=25.0,
            headings="h[yi]dro[gj]en(?:e|i?o)?, idrogeno, wasserstoff, waterstof, wodor, vodik, vate, "
            "氢气?, водород, 水素, 수소",
        ),
        _gas(
            "ch4",
            "methane",
            accuracy=6.0,
            negligible=10.0,
            headings="meth?aa?n[aeo]?, 甲烷, метан, メタン, 메탄",
        ),
        _gas(
            "c2h6",
            "ethane",
            accuracy=6.0,
            negligible=10.0,
            headings="(?:et|[ae]th)aa?n[aeo]?, 乙烷, этан, エタン, 에탄",
        ),
        _gas(
            "c2h4",
            "ethylene",
            accuracy=6.0,
            negligible=10.0,
            headings="(?:et|[ae]th)(?:[yie]l)?ee?n[aeo]?, 乙烯, этилен, エチレン, 에틸렌",
        ),
        _gas(
            "c2h2",
            "acetylene",
            accuracy=1.5,
            negligible=2.0,
            headings="a[csz]eth?[yiea]l(?:ee|[eiy])n[aeo]?, (?:et|[ae]th)[yi]n[eo]?, "
            "乙炔, ацетилен, アセチレン, 아세틸렌",
        ),
        _gas(
            "co",
            "carbon monoxide",
            accuracy=10.0,
            negligible=50.0,
            headings="mono(?:x|ss)[iy]d[eo] d[ei] carboni?[eo], kohlen(?:stoff)?monoxid, koolmonoxide, "
            "一氧化碳, (?:моно)?оксид углерода, 一酸化炭素, 일산화탄소",
        ),
        _gas(
            "co2",
            "carbon dioxide",
            accuracy=20.0,
            negligible=100.0,
            headings="c0 ?2, [db]io(?:x|ss)[iy]d[eo] d[ei] carboni?[eo], anidride carbonica, "
            "kohlen(?:stoff)?dioxid, kooldioxide, 二氧化碳, диоксид углерода, 二酸化炭素, 이산화탄소",
        ),
        _gas(
            "o2",
            "oxygen",
            accuracy=100.0,
            negligible=1000.0,
            headings="o(?:x|ss|ks)[yi][gj]en(?:e|i?o)?, sauerstoff, zuurstof, 氧气, кислород, 酸素, 산소",
        ),
        _gas(
            "n2",
            "nitrogen",
            accuracy=1000.0,
            negligible=5000.0,
            headings="nitrogen(?:e|i?o)?, azot[eo]?, stic?kstoff?, 氮气, азот, 窒素, 질소",
        ),
        Channel(
            "moisture",
            "Moisture",
            "moisture",
            "ppm",
            0.0,
            MAX_PPM,
            accuracy=2.0,
            negligible=5.0,
            headings=(
                "h ?2 ?o|water|agua|humedad|umidade|(?:teneur en )?eau|acqua|wasser(?:gehalt)?|feuchte",
                "水分|微水|влагосодержание",
            ),
        ),
        Channel(
            "oil_temperature",
            "Oil temperature",
            "oil temperature",
            "°C",
            -273.15,
            2000.0,
            accuracy=1.0,
            headings=(
                "(?:top ?oil|oil|fluid|liquid|sample) ?temp(?:erature)?|top ?oil|oe?ltemperatur|油温",
                "temperatur[ae] (?:del? |do |de l'|d'|dell')?(?:aceite|oleo|huile|olio)",
            ),
        ),
        Channel(
            "load",
            "Load",
            "load",
            accuracy=1.0,  # it has no unit and no range, as users give it in per cent, MVA or amperes
            headings=("loading|carga|carico|auslastung|负载率?|нагрузка",),
        ),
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
