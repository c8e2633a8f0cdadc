"""The choices that a fit does not learn: the features' scales, the views, and how hard to tune."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import ceil

import numpy as np

from evinet.channels import channel
from evinet.errors import EvinetError
from evinet.gas import GASES
from evinet.model.calibration import MOST_FEATURES_BY_SUBSET
from evinet.model.cases import Cases
from evinet.model.limits import MAX_TERMS
from evinet.model.views import Scales, ViewKind


@dataclass(frozen=True)
class Layout:
    """A view before it is fitted, with the most prototypes that it may give a class."""

    kind: ViewKind
    features: tuple[int, ...]
    prototypes: int
    floors: tuple[int, ...] = ()
    fallback: bool = False


GAS_UNIT_PPM = 0.25
GAS_VIEWS = {"shares": 3, "excesses": 2}  # the most prototypes that each gives a class
_FORMER_GAS_VIEWS = {"levels": "excesses", "hydrocarbons": "shares"}  # of 0.1.0, each with its successor
# In octaves above the unit: 1 ppm of acetylene and 16 ppm of the others. Less than that says little.
_EXCESS_FLOORS = dict.fromkeys(GASES, 6) | {"c2h2": 2}


@dataclass(frozen=True)
class Recipe:
    """The defaults were chosen by cross-validation on transformer cases, and checked on other tables."""

    miss_rate: float = 0.027  # the share of faults that may be called healthy, in machines of other kinds
    gas_views: tuple[str, ...] = tuple(GAS_VIEWS)
    classical: bool = True  # for gases, add Duval's triangle and pentagon as evidence
    steepness: float = 1.0  # of the curve from distance to mass, before tuning
    sharpness: float = 2.0  # a view's probabilities are tuned as their square, since several are multiplied
    stiffness: float = 2e-3  # how firmly the prototypes are held to their first shapes
    detection: float = 4.0  # the weight of telling faulty from healthy, beside that of telling the classes
    steps: int = 60
    noise: float = 0.15  # the sensors' error, which is added to the tuning rows
    dropout: float = 0.15  # the chance that a gas is set to 0, as laboratories do for one they did not seek
    source_balance: float = 0.75  # 0 counts every row alike in the calibration, and 1 every source
    folds: int = 5
    seed: int = 0

    def without(self, evidence: Sequence[str]) -> "Recipe":
        """The same recipe less one of `GAS_VIEWS`, or less the `classical` evidence."""
        if gone := [name for name in _FORMER_GAS_VIEWS if name in evidence]:
            raise EvinetError(
                f"the view {gone[0]} no longer exists; leave out {_FORMER_GAS_VIEWS[gone[0]]}, which took "
                "its place, or classical"
            )
        views = tuple(name for name in GAS_VIEWS if name not in evidence)
        if not views or set(evidence) - {*GAS_VIEWS, "classical"}:
            raise EvinetError(
                f"leave out classical, or one of {', '.join(GAS_VIEWS)}; got {', '.join(evidence)}"
            )
        return replace(self, gas_views=views, classical="classical" not in evidence)


def choose_scales(cases: Cases) -> Scales:
    """Logarithms for gases and for other amounts that span decades; a linear scale for the rest."""
    is_gas = np.array([channel(name).is_gas for name in cases.features])
    least, low, middle, high, most = np.nanquantile(cases.values, [0, 0.01, 0.5, 0.99, 1], axis=0)
    linear = ((least < 0) | (high <= 8 * middle) | (high <= 0)) & ~is_gas
    # The levels cover two to four times the training range, wild values apart. float32 sets the finest step.
    least, most = np.maximum(least, 2 * low - high), np.minimum(most, 2 * high - low)
    span = np.maximum(2 * (most - least), np.maximum(np.abs(middle) * 2.0**-12, 1e-20))
    unit = np.exp2(np.ceil(np.log2(span)))
    origin = np.rint(((least + most) / 2 / unit - 0.5) * 2**16) / 2**16 * unit
    floor = np.where(is_gas, GAS_UNIT_PPM, np.maximum(np.maximum(middle / 20, high / 1e6), 1e-20))
    return Scales(linear, np.where(linear, unit, floor), np.where(linear, origin, 0.0))


def choose_views(features: Sequence[str], recipe: Recipe) -> list[Layout]:
    """The main views, and then the fallback views for samples with features missing, largest first."""
    gases = tuple(f for f, name in enumerate(features) if name in GASES)
    gases = gases if len(gases) > 1 else ()  # one gas has no shares
    others = [f for f in range(len(features)) if f not in gases]
    main = []
    if gases and "shares" in recipe.gas_views:
        main.append(Layout("shares", gases, GAS_VIEWS["shares"]))
    if gases and "excesses" in recipe.gas_views:
        floors = tuple(_EXCESS_FLOORS[features[f]] for f in gases)
        main.append(Layout("excesses", gases, GAS_VIEWS["excesses"], floors))
    if others:
        groups = np.array_split(others, ceil(len(others) / MAX_TERMS))
        main += [Layout("levels", tuple(group.tolist()), 3) for group in groups]

    sizes = range(len(features), 0, -1) if len(features) <= MOST_FEATURES_BY_SUBSET else [1]
    subsets = [subset for size in sizes for subset in combinations(range(len(features)), size)]
    taken = {layout.features for layout in main}
    return main + [
        Layout(
            "shares" if len(subset) > 1 and set(subset) <= set(gases) else "levels", subset, 1, fallback=True
        )
        for subset in subsets
        if subset not in taken
    ]
