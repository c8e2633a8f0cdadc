"""A transformer's condition, from the levels and the rises of its gases.

In a main tank, every step here is a sum, a maximum or a threshold of quantities that never fall when one of
the five gases rises. So more gas never lowers the condition, the urgency or the risk.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.assets import ACT, INVESTIGATE, NORMAL, UNKNOWN, WATCH
from evinet.gas.findings import fits_stray_gassing, fits_tap_changer_leak
from evinet.gas.history import Past
from evinet.gas.limits import SCORE_LIMITS, Floats, RowLimits, pick
from evinet.gas.names import GASES, PAPER_GASES
from evinet.gas.triangles import TRIANGLE_2

Conditions = NDArray[np.intp]

_SHARP_RISE = 0.7  # a rise of this many points of the gas score is to investigate, at any level

# Beyond the limit for paper, a yearly rise of this share of the limit is "getting worse fast".
_FAST_PAPER_SHARE = 0.75

# The share of faults among samples of each score, in a fleet where one unit in twenty has a fault.
_RISK_SCORES = np.log1p([0, *SCORE_LIMITS, 16, 100, 10_000])
_RISKS = (0.001, 0.01, 0.04, 0.27, 0.75, 0.92, 0.99)
_SCORE_BOUNDS = np.array([0, *SCORE_LIMITS, np.inf])

# A tap changer's condition by its zone of triangle 2. The shares of a few ppm mean little, so the sum of the
# triangle's gases must pass a level for each condition.
_BY_ZONE = {"N": NORMAL, "X1": WATCH, "D1": INVESTIGATE, "X3": INVESTIGATE, "T2": ACT, "T3": ACT}
_TAP_CHANGER_CONDITIONS = np.array([*(_BY_ZONE[zone] for zone in TRIANGLE_2.zones), NORMAL])
_TAP_CHANGER_LEAST_PPM = (20, 100, 500)


class Levels(NamedTuple):
    """What one sample says alone."""

    score: Floats
    of_gases: Conditions  # by the five gases; unknown if they give no evidence
    firm: Conditions  # by the limits that hold whatever the history: each watch level, and the user's own

    @property
    def condition(self) -> Conditions:
        return np.where(self.firm > NORMAL, np.maximum(self.of_gases, self.firm), self.of_gases)


def judge_levels(channels: tuple[str, ...], values: Floats, limits: RowLimits) -> Levels:
    """For `values` (..., rows, channels)."""
    gases = pick(channels, values, GASES)
    score = np.fmax(limits.points(gases), 0).sum(axis=-1)
    by_one_gas = (gases[..., None] > limits.gases).any(axis=-2).sum(axis=-1)
    of_gases = np.maximum(np.searchsorted(SCORE_LIMITS, score - 1e-9), by_one_gas)
    of_gases[np.isnan(gases).all(axis=-1)] = UNKNOWN
    if limits.tap_changer.any():
        tap_score, tap_condition = _judge_tap_changer(gases)
        score = np.where(limits.tap_changer, tap_score, score)
        of_gases = np.where(limits.tap_changer, tap_condition, of_gases)
    return Levels(score, of_gases, limits.firm_condition(values))


def _judge_tap_changer(gases: Floats) -> tuple[Floats, Conditions]:
    total = pick(GASES, gases, TRIANGLE_2.gases).sum(axis=-1)
    by_zone = _TAP_CHANGER_CONDITIONS[TRIANGLE_2.codes(gases.reshape(-1, len(GASES)))].reshape(total.shape)
    condition = np.minimum(by_zone, np.searchsorted(_TAP_CHANGER_LEAST_PPM, total))
    score = _SCORE_BOUNDS[condition] + 0.1 * np.log10(1 + np.nan_to_num(total))
    return score, np.where(np.isnan(total), UNKNOWN, condition)


class GasCondition(NamedTuple):
    """What the levels and the history say together. Arrays over rows."""

    condition: Conditions
    of_gases: Conditions  # the condition that the five gases give by themselves
    score: Floats  # the gas score, with the points that it has gained counted once more
    flat: NDArray[np.bool_]
    findings: NDArray[np.bool_]  # (rows, findings)
    rising: NDArray[np.bool_]  # (rows, channels): the rises that matter


def judge_gases(channels: tuple[str, ...], values: Floats, limits: RowLimits, past: Past) -> GasCondition:
    """For `values` (rows, channels)."""
    levels, gases = judge_levels(channels, values, limits), pick(channels, values, GASES)
    main_tank = ~limits.tap_changer
    is_fault_gas = np.array([name in GASES for name in channels])
    rise = past.rise * main_tank
    paper_gases = pick(channels, values, PAPER_GASES)
    of_limit = np.fmax(paper_gases / (limits.paper + 1e-9), 0)
    paper = of_limit.max(axis=1) > 1
    # The carbon oxides of any unit in service rise, so that matters only beyond their limits.
    rising = past.rising & (is_fault_gas | paper[:, None]) & main_tank[:, None]

    of_gases, least = levels.of_gases, levels.firm
    if past.settled.any() or rising.any():
        of_gases = np.where(main_tank & past.settled & (of_gases == INVESTIGATE), WATCH, of_gases)
        # Any rise is to watch, but for ethane's: healthy oil often makes it.
        gassing = (rising & is_fault_gas & [name != "c2h6" for name in channels]).any(axis=1)
        of_gases = np.where(gassing, np.maximum(of_gases, WATCH + (rise > _SHARP_RISE)), of_gases)
    if paper.any():
        # CO with little CO2 is a fault that involves paper, if other gases confirm it (IEC 60599).
        burning = (of_limit[:, 0] > 1) & ~(paper_gases[:, 1] >= 3 * paper_gases[:, 0])
        confirmed = burning & (levels.of_gases > NORMAL)
        worsening = paper_is_worsening(
            pick(channels, np.where(rising, past.rates, np.nan), PAPER_GASES), limits
        )
        least = np.maximum(least, INVESTIGATE * (paper & (confirmed | worsening)))

    stray = main_tank & (levels.of_gases > NORMAL) & (levels.of_gases < ACT)
    if stray.any():
        stray &= fits_stray_gassing(gases, limits)
    return GasCondition(
        condition=Levels(levels.score, of_gases, least).condition,
        of_gases=of_gases,
        score=levels.score + rise + paper * of_limit.max(axis=1),
        flat=past.flat & main_tank & ~rising.any(axis=1),
        findings=np.column_stack([paper, stray, fits_tap_changer_leak(gases, limits), rising.any(axis=1)]),
        rising=rising,
    )


def paper_is_worsening(rates: Floats, limits: RowLimits) -> NDArray[np.bool_]:
    """Whether CO or CO2 (rows, 2), in ppm a year, is climbing fast."""
    return np.asarray((rates > _FAST_PAPER_SHARE * limits.paper).any(axis=1))


def risk_of(condition: Conditions, score: Floats) -> Floats:
    """The probability of a fault. The score is first brought within the bounds of its condition."""
    within = np.minimum(np.maximum(score, _SCORE_BOUNDS[condition]), _SCORE_BOUNDS[condition + 1])
    return np.interp(np.log1p(within), _RISK_SCORES, _RISKS)
