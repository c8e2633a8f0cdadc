"""Which fault types the gases can support, and the types of oils that the model was not fitted on."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from evinet.gas.limits import Floats, RowLimits
from evinet.gas.methods import ZONE_CLASSES, own_triangles
from evinet.gas.names import ABSENT_PPM, GASES
from evinet.gas.triangles import Triangle

# No arc burns without making acetylene, and no oil passes 300 °C without making ethylene.
_NEEDS = {"D1": "c2h2", "D2": "c2h2", "T2": "c2h4", "T3": "c2h4"}

# On real cases in mineral oil, triangle 1 names the type six times in ten, and its family eight times.
# We have no cases to measure the other triangles on, and credit them with the same.
_IN_ZONE, _IN_FAMILY, _ELSEWHERE = 0.6, 0.24, 0.16


@cache
def _needed_gases(classes: tuple[str, ...]) -> Floats:
    return np.array([[_NEEDS.get(name) == gas for name in classes] for gas in GASES], float)


def supported_types(classes: tuple[str, ...], gases: Floats) -> NDArray[np.bool_]:
    """(..., classes): false for a type whose own gas was measured as absent in `gases` (..., 5)."""
    return (gases < ABSENT_PPM) @ _needed_gases(classes) == 0


def can_name_a_type(gases: Floats) -> NDArray[np.bool_]:
    """A type is read from the proportions between gases, so one gas alone names none."""
    return np.isfinite(gases).sum(axis=-1) > 1


@cache
def _by_zone(triangle: Triangle, classes: tuple[str, ...]) -> Floats:
    """(zones + 1, classes): the probability of each type. The last row is for no zone."""
    table = np.zeros((len(triangle.zones) + 1, len(classes)))
    for row, zone in zip(table, triangle.zones, strict=False):
        named = np.array([name in ZONE_CLASSES[zone] for name in classes])
        if named.any():
            family = ~named & np.array(
                [any(name[0] == own[0] for own in ZONE_CLASSES[zone]) for name in classes]
            )
            for group, share in ((named, _IN_ZONE), (family, _IN_FAMILY), (~named & ~family, _ELSEWHERE)):
                row[group] = share / max(group.sum(), 1)
    return table


def types_by_triangle(classes: tuple[str, ...], gases: Floats, limits: RowLimits) -> Floats:
    """(rows, classes): weights of the types of a tap changer or an ester; all 0 without a zone."""
    weights = np.zeros((len(gases), len(classes)))
    for _, triangle, rows in own_triangles(limits):
        weights = np.where(rows[:, None], _by_zone(triangle, classes)[triangle.codes(gases)], weights)
    return weights
