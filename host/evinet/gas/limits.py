"""An asset's one set of limits: the defaults for its fluid, breathing and age, with the user's own laid over.

Each of the five gases earns points by where it stands between its limits, and the points add up to the gas
score.
"""

import time as clock
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.assets import Asset, Limit
from evinet.gas.names import GASES, PAPER_GASES, is_transformer
from evinet.gas.status import LEVEL_90, STEP, age_band

Floats = NDArray[np.float64]

# The gas scores above which a main tank is to watch, to investigate and to act on.
SCORE_LIMITS = (0.85, 1.6, 4.0)

# For mineral oil, where nothing else is known. One point is 100 ppm of H2, 120 of CH4, 2,000 of C2H6, 50 of
# C2H4, or 0.5 of C2H2 beyond its first 0.5. Healthy oil often makes ethane, so it counts little, but is
# watched early.
_DEFAULTS = {
    "h2": Limit(85, 160, 400),
    "ch4": Limit(102, 192, 480),
    "c2h6": Limit(120, 3200, 8000),
    "c2h4": Limit(42.5, 80, 200),
    "c2h2": Limit(0.925, 1.3, 2.5),
    "co": Limit(1000),
    "co2": Limit(12500),
}
_ETHANE = GASES.index("c2h6")
_SCORELESS_SHARE_OF_WATCH = np.array([0, 0, 0, 0, 0.5 / 0.925])

# The 90th percentiles of IEEE C57.155, in the order of _DEFAULTS. Where an ester has less CO or CO2 than
# mineral oil, or no figure, it has mineral oil's: these two gases come from the paper.
_ESTER_LEVEL_90 = {
    "natural_ester": (112, 20, 232, 18, 1, 900, 9000),
    "synthetic_ester": (64, 104, 124, 150, 13, 1344, 9000),
}

# The top of the typical yearly rise in IEC 60599, in ppm.
TYPICAL_YEARLY_RISE = dict(zip(_DEFAULTS, (132.0, 120.0, 90.0, 146.0, 4.0, 1060.0, 10000.0), strict=True))


class _Kind(NamedTuple):
    """All of an asset's record that its limits depend on."""

    tap_changer: bool
    fluid: str
    breathes: bool
    age_band: int
    own_limits: tuple[tuple[str, Limit], ...]


def _kind(asset: Asset, year: int) -> _Kind:
    band = 0 if asset.year is None else age_band(year - asset.year)
    own = tuple((name, Limit(*limit)) for name, limit in asset.limits.items())
    return _Kind(asset.compartment == "tap_changer", asset.fluid, asset.sealed is False, band, own)


def years_of(times: Floats) -> NDArray[np.int64]:
    """The calendar year of each Unix time. NaN is now."""
    seconds = np.where(np.isnan(times), clock.time(), times).astype("datetime64[s]")
    return 1970 + seconds.astype("datetime64[Y]").astype(np.int64)


def _laid_over(default: Limit, own: Limit) -> Limit:
    """The user's levels, and the default ones moved just enough to keep all three in order."""
    levels: list[float | None] = []
    growth = 1.0  # of the last level that the user set, against its default
    for place, (usual, given) in enumerate(zip(default, own, strict=True)):
        if given is not None:
            growth = given / usual if usual else growth
            levels.append(given)
        elif usual is None:
            levels.append(None)
        else:
            overtaken = any(level is not None and level >= usual for level in levels)
            higher = [level for level in own[place:] if level is not None]
            levels.append(min([usual * growth if overtaken else usual, *higher]))
    return Limit(*levels)


def _limits(kind: _Kind) -> dict[str, Limit]:
    limits = {}
    if not kind.tap_changer:
        if kind.fluid in _ESTER_LEVEL_90:
            factors = _ESTER_LEVEL_90[kind.fluid] / LEVEL_90[0, 0]
        else:
            # The guide's columns differ up to sixfold, and the fleets that we tested on cannot confirm that
            # much. So the limits move halfway, in ratio.
            factors = np.sqrt(LEVEL_90[int(kind.breathes), kind.age_band] / LEVEL_90[0, 0])
        for (name, default), factor in zip(_DEFAULTS.items(), factors.tolist(), strict=True):
            limits[name] = Limit(*(level and float(f"{level * factor:.3g}") for level in default))
    return limits | {name: _laid_over(limits.get(name, Limit()), own) for name, own in kind.own_limits}


def limits_for(asset: Asset, time: float | None = None) -> dict[str, Limit]:
    """For each channel that has any, the levels above which it alone puts this asset in each condition.

    `time` is the Unix time at which the asset's age is taken, by default now. A tap changer has only the
    limits that the user set.
    """
    return _limits(_kind(asset, int(years_of(np.array(time, float)))))


def steps_for(asset: Asset) -> dict[str, float]:
    """For each gas, the rise in ppm that is worth attention."""
    return dict(zip(_DEFAULTS, STEP[int(asset.sealed is False)].tolist(), strict=True))


@dataclass(frozen=True)
class RowLimits:
    """The limits of a batch as arrays. The first axis is its rows, or has one item that serves for all."""

    gases: Floats  # (rows, 5, 3): for the five gases, the levels of watch, investigate and act
    paper: Floats  # (rows, 2): the levels of CO and CO2 that mean paper
    firm: Floats  # (rows, channels, 3): levels that hold however long a channel has stood there
    steps: Floats  # (rows, channels): a rise worth attention
    tap_changer: NDArray[np.bool_]
    fluid: NDArray[np.object_]

    @cached_property
    def is_mineral_main_tank(self) -> NDArray[np.bool_]:
        """What the model was fitted on, and what most classical methods are for."""
        return (self.fluid == "mineral") & ~self.tap_changer

    def points(self, gases: Floats) -> Floats:
        """Each gas's part of the score, for ppm (..., rows, 5). NaN where it was not measured."""
        starts, slopes, most = self._ramps
        points: Floats = np.minimum(np.maximum(gases[..., None] - starts, 0) * slopes, most) @ np.ones(4)
        in_proportion = SCORE_LIMITS[1] * gases[..., _ETHANE] / (self.gases[:, _ETHANE, 1] + 1e-9)
        points[..., _ETHANE] = np.minimum(points[..., _ETHANE], in_proportion)
        return points

    @cached_property
    def _ramps(self) -> tuple[Floats, Floats, Floats]:
        """A gas's points rise in a straight line from each limit to the next, where they equal the score of
        that condition. Beyond act they go on in proportion. For the four ramps: start, slope and height."""
        starts = np.concatenate(
            [self.gases[..., :1] * _SCORELESS_SHARE_OF_WATCH[:, None], self.gases], axis=-1
        )
        widths = np.concatenate([np.diff(starts), starts[..., -1:] - starts[..., :1]], axis=-1)
        heights = np.diff([0, *SCORE_LIMITS])
        return (
            starts,
            np.append(heights, SCORE_LIMITS[-1]) / np.maximum(widths, 1e-9),
            np.append(heights, inf),
        )

    def firm_condition(self, values: Floats) -> NDArray[np.intp]:
        """The worst condition that one of `values` (..., rows, channels) gives by its firm levels."""
        passed = (values[..., None] > self.firm) * np.arange(1, 4)
        return passed.reshape(*values.shape[:-1], 3 * values.shape[-1]).max(axis=-1)


@lru_cache(maxsize=4096)
def _one_row(kind: _Kind, channels: tuple[str, ...]) -> RowLimits:
    limits, own = _limits(kind), dict(kind.own_limits)
    scored = _DEFAULTS if kind.tap_changer else limits  # a tap changer's points are not used
    firm = [own.get(name, Limit()) for name in channels]
    if is_transformer(channels):
        firm = [
            one._replace(watch=limits.get(name, one).watch) for name, one in zip(channels, firm, strict=True)
        ]
    steps = dict(zip(_DEFAULTS, STEP[int(kind.breathes)], strict=True))
    return RowLimits(
        gases=np.array([[scored[gas] for gas in GASES]], float),
        paper=np.array([[inf if kind.tap_changer else limits[gas].watch for gas in PAPER_GASES]], float),
        firm=np.array([[[inf if level is None else level for level in limit] for limit in firm]], float),
        steps=np.array([[steps.get(name, inf) for name in channels]], float),
        tap_changer=np.array([kind.tap_changer]),
        fluid=np.array([kind.fluid], object),
    )


def row_limits(assets: Sequence[Asset] | NDArray[Any], times: Floats, channels: tuple[str, ...]) -> RowLimits:
    """The limits of each row's asset at the row's time. Other machines have only the user's own."""
    # The year matters only to an asset whose age is known.
    years = years_of(times).tolist() if any(asset.year for asset in assets) else [0] * len(assets)
    kinds: dict[_Kind, int] = {}
    known: dict[tuple[int, int], int] = {}  # by the identity of an asset's record, and the year
    places = []
    for asset, year in zip(assets, years, strict=True):
        if (place := known.get((id(asset), year))) is None:
            place = known[id(asset), year] = kinds.setdefault(_kind(asset, year), len(kinds))
        places.append(place)
    each = [_one_row(kind, channels) for kind in kinds or [_kind(Asset(""), 0)]]
    if len(each) == 1:
        return each[0]
    return RowLimits(
        *(np.concatenate([getattr(one, field.name) for one in each])[places] for field in fields(RowLimits))
    )


def pick(channels: tuple[str, ...], values: Floats, wanted: tuple[str, ...]) -> Floats:
    """The `wanted` channels of `values` (..., channels), with NaN for those that it lacks."""
    if channels[: len(wanted)] == wanted:
        return values[..., : len(wanted)]
    picked = np.full((*values.shape[:-1], len(wanted)), np.nan)
    for place, name in enumerate(wanted):
        if name in channels:
            picked[..., place] = values[..., channels.index(name)]
    return picked
