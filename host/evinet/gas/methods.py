"""The classical methods by name, and what their zones say about the fault classes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.errors import EvinetError
from evinet.gas.limits import RowLimits, pick, row_limits, years_of
from evinet.gas.names import CLASSES, DESCRIPTIONS, GASES, NORMAL_LIMITS_PPM, OTHER_GASES
from evinet.gas.pentagons import PENTAGON_1, PENTAGON_2, Pentagon
from evinet.gas.ratios import DOERNENBURG, IEC_60599, ROGERS, RatioTable, doernenburg_applies
from evinet.gas.status import STATUSES, StatusContext, status_codes
from evinet.gas.triangles import TRIANGLE_1, TRIANGLE_2, TRIANGLE_3, TRIANGLE_4, TRIANGLE_5, Triangle

TRIANGLES = {"duval_triangle_1": TRIANGLE_1, "duval_triangle_4": TRIANGLE_4, "duval_triangle_5": TRIANGLE_5}
PENTAGONS = {"duval_pentagon_1": PENTAGON_1, "duval_pentagon_2": PENTAGON_2}
_ZONED: dict[str, Triangle | Pentagon | RatioTable] = {
    **TRIANGLES,
    **PENTAGONS,
    "iec_60599": IEC_60599,
    "rogers": ROGERS,
    "doernenburg": DOERNENBURG,
}

ZONES = {name: method.zones for name, method in _ZONED.items()} | {"ieee_c57_104": STATUSES}
METHOD_TITLES = {
    "duval_triangle_1": "Duval triangle 1",
    "duval_triangle_2": "Duval triangle 2",
    "duval_triangle_3": "Duval triangle 3",
    "duval_triangle_4": "Duval triangle 4",
    "duval_triangle_5": "Duval triangle 5",
    "duval_pentagon_1": "Duval pentagon 1",
    "duval_pentagon_2": "Duval pentagon 2",
    "iec_60599": "IEC 60599 ratios",
    "rogers": "Rogers ratios",
    "doernenburg": "Doernenburg ratios",
    "ieee_c57_104": "IEEE C57.104 status",
}

# The zones that are not a class: what each means, and the classes that it does not contradict.
_OTHER_ZONES = {
    "DT": ("mixed thermal and electrical fault", ("D1", "D2", "T1", "T2", "T3")),
    "N": ("normal arcing of a tap changer", ("Normal",)),
    "X1": ("overheating in a tap changer", ("T1",)),
    "X3": ("heating or abnormal arcing in progress in a tap changer", ("D2", "T2", "T3")),
    "S": ("stray gassing of the oil", ("Normal", "T1")),
    "O": ("overheating below 250 °C", ("T1",)),
    "C": ("possible carbonisation of paper", ("T2", "T3")),
    "T3-H": ("thermal fault above 700 °C, in oil only", ("T3",)),
    "undetermined": ("not determined", CLASSES),
    "thermal": ("thermal fault", ("T1", "T2", "T3")),
    "arcing": ("arcing", ("D1", "D2")),
    "1": ("low levels, no sign of gassing", ("Normal",)),
    "2": ("intermediate levels, or possible gassing", CLASSES),
    "3": ("high levels, or probable gassing", CLASSES[1:]),
}
ZONE_DESCRIPTIONS = DESCRIPTIONS | {zone: meaning for zone, (meaning, _) in _OTHER_ZONES.items()}
ZONE_CLASSES = {name: (name,) for name in CLASSES} | {zone: kept for zone, (_, kept) in _OTHER_ZONES.items()}

# Triangles 4 and 5 refine these zones of triangle 1, and say nothing after any other.
_REFINES = {"duval_triangle_4": ("PD", "T1", "T2"), "duval_triangle_5": ("T2", "T3")}


def zone_codes(method: str, values: ArrayLike, context: StatusContext | None = None) -> NDArray[np.int8]:
    """(..., 5) ppm -> (...) indices into `ZONES[method]`, or -1 where the method says nothing."""
    if method not in ZONES:
        raise EvinetError(f"unknown method {method!r}; the methods are {', '.join(ZONES)}")
    ppm = np.asarray(values, dtype=float)
    if ppm.shape[-1:] != (len(GASES),):
        raise EvinetError(f"expected the gases {', '.join(GASES)} on the last axis, got shape {ppm.shape}")
    rows = ppm.reshape(-1, len(GASES))
    context = context or StatusContext()
    codes = _ZONED[method].codes(rows) if method in _ZONED else status_codes(rows, context)
    if method in _REFINES:
        refined = np.array([zone in _REFINES[method] for zone in (*TRIANGLE_1.zones, None)])
        codes[~refined[TRIANGLE_1.codes(rows)]] = -1
    elif method == "doernenburg":
        codes[~doernenburg_applies(rows, context.column("co", len(rows)))] = -1
    return codes.reshape(ppm.shape[:-1])


def zone_names(method: str, values: ArrayLike, context: StatusContext | None = None) -> NDArray[np.object_]:
    """(..., 5) ppm -> (...) names of zones, or None where the method says nothing."""
    codes = zone_codes(method, values, context)
    return np.array([*ZONES[method], None], dtype=object)[codes]


def classical(values: ArrayLike, context: StatusContext | None = None) -> dict[str, NDArray[np.object_]]:
    """Every method's zone for (..., 5) ppm in the order of `GASES`, where NaN means not measured.

    >>> classical([230, 41, 5, 60, 110])["duval_triangle_1"]
    'D2'
    """
    return {method: zone_names(method, values, context) for method in ZONES}


def own_triangles(limits: RowLimits) -> list[tuple[str, Triangle, NDArray[np.bool_]]]:
    """The triangles of tap changers and esters: each one's method, itself, and the rows that it judges."""
    esters = [
        ("duval_triangle_3", triangle, (limits.fluid == fluid) & ~limits.tap_changer)
        for fluid, triangle in TRIANGLE_3.items()
    ]
    return [("duval_triangle_2", TRIANGLE_2, limits.tap_changer), *esters]


def zones_of_assets(
    channels: tuple[str, ...],
    values: NDArray[np.float64],
    assets: NDArray[np.object_],
    times: NDArray[np.float64],
    series: NDArray[np.intp] | None = None,
    methods: Iterable[str] = ZONES,
) -> dict[str, NDArray[np.object_]]:
    """Every method's zone for `values` (rows, channels), given each row's asset.

    A tap changer or an ester has its own triangle, and the methods for mineral oil in main tanks say
    nothing of it. With `series`, the IEEE status also looks at rises.
    """
    gases, limits = pick(channels, values, GASES), row_limits(assets, times, channels)
    columns = {name: values[:, channels.index(name)] for name in OTHER_GASES if name in channels}
    columns["age"] = years_of(times) - np.array([asset.year for asset in assets], float)
    columns["sealed"] = np.array([asset.sealed for asset in assets], float)
    zones = {method: zone_names(method, gases, StatusContext(columns, series, times)) for method in methods}
    zones["duval_triangle_2"], zones["duval_triangle_3"] = np.full((2, len(gases)), None)
    if not (usual := limits.is_mineral_main_tank).all():
        zones = {method: np.where(usual, names, np.array(None)) for method, names in zones.items()}
        for method, triangle, rows in own_triangles(limits):
            names = np.array([*triangle.zones, None], dtype=object)[triangle.codes(gases)]
            zones[method] = np.where(rows, names, zones[method])
    return zones


def main_triangle_zones(
    channels: tuple[str, ...],
    values: NDArray[np.float64],
    assets: NDArray[np.object_],
    times: NDArray[np.float64],
) -> NDArray[np.object_]:
    """Each row's zone in triangle 1, or in 2 or 3 if it is of a tap changer or an ester."""
    zones = zones_of_assets(channels, values, assets, times, methods=["duval_triangle_1"])
    return np.array([one or two or three for one, two, three in zip(*zones.values(), strict=True)], object)


def duval_baseline(values: ArrayLike) -> NDArray[np.object_]:
    """Common practice: Normal when all five gases are within `NORMAL_LIMITS_PPM`, otherwise triangle 1."""
    ppm = np.asarray(values, dtype=float)
    quiet = (ppm <= NORMAL_LIMITS_PPM).all(axis=-1) & (ppm > 0).any(axis=-1)
    return np.where(quiet, np.array("Normal", dtype=object), zone_names("duval_triangle_1", values))
