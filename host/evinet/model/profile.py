"""How the features behave over the training cases: what the host needs to weigh nodes against each other."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from evinet.belief import mic
from evinet.model.cases import Cases
from evinet.model.views import Floats, Scales

_MIC_ROWS = 2000
_RANGE_MARGIN = 10  # mean gaps between healthy cases: the fewer were seen, the further others may lie


@dataclass(frozen=True)
class Profile:
    """All but `dependence` are in levels."""

    dependence: Floats  # (features, features): MIC
    class_means: Floats  # (classes, features)
    spread: Floats  # (features,): the standard deviation within a class
    normal_range: Floats  # (2, features): the range of the healthy cases, a little widened


def _dependence(levels: Floats) -> Floats:
    measured = np.isfinite(levels)
    dependence = np.eye(levels.shape[1])
    for a, b in zip(*np.triu_indices_from(dependence, 1), strict=True):
        both = levels[measured[:, a] & measured[:, b]]
        both = both[:: ceil(len(both) / _MIC_ROWS) or 1]
        dependence[a, b] = dependence[b, a] = mic(both[:, a], both[:, b]) if len(both) >= 4 else 0.0
    return dependence


def _normal_range(healthy: Floats, least_reach: Floats) -> Floats:
    """The range of the `healthy` levels, widened by a margin and to `least_reach` from its middle."""
    low, high = np.fmin.reduce(healthy, initial=np.nan), np.fmax.reduce(healthy, initial=np.nan)
    margin, middle = _RANGE_MARGIN * (high - low) / max(len(healthy), 1), (low + high) / 2
    low, high = (
        np.minimum(low - margin, middle - least_reach),
        np.maximum(high + margin, middle + least_reach),
    )
    return np.clip([np.nan_to_num(low), np.nan_to_num(high, nan=1.0)], 0, 1)


def fit_profile(cases: Cases, scales: Scales) -> Profile:
    levels, shares = scales.levels(cases.values), cases.label_shares
    # A class that never had a feature measured gets the mean of all rows.
    sums = shares.T @ np.nan_to_num(levels) + 1e-6 * np.nanmean(levels, axis=0)
    means = sums / (shares.T @ np.isfinite(levels) + 1e-6)
    spread = np.maximum(np.nanstd(levels - shares @ means, axis=0), 1e-3)
    # On a linear scale errors simply add, so a healthy sample may lie four deviations out.
    normal_range = _normal_range(levels[~cases.faulty], 4 * spread * scales.linear)
    return Profile(_dependence(levels), means, spread, normal_range)
