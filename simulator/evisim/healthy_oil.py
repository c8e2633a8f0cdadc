"""The nine gases of a transformer with no known fault, drawn as they occur in real fleets.

healthy-oil.json holds what was fitted to the routine samples of three fleets: each gas's quantiles, and the
correlations between the gases (a Gaussian copula). `python -m tests.support.healthy_oil FOLDER` writes it.
"""

import json
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evinet.gas import GASES, OTHER_GASES
from evisim.sensors import Floats

NINE_GASES = (*GASES, *OTHER_GASES)
FIT_FILE = Path(__file__).with_name("healthy-oil.json")

# The real samples give no ages, so these two are assumed: a fleet's ages are spread evenly up to the oldest,
# and age correlates this much with each gas. Such a fleet, as a whole, has the fitted distribution.
OLDEST_YEARS = 50
_CORRELATION_WITH_AGE = np.array([0.0, 0.3, 0.3, 0.3, 0.0, 0.3, 0.4, 0.0, 0.0])

# A laboratory's 0 means less than half a ppm. Only acetylene is truly absent from sound oil.
_LEAST_PPM = np.array([0.0 if gas == "c2h2" else 0.3 for gas in NINE_GASES])


class _Fit(NamedTuple):
    scores: Floats  # values of a standard normal variable
    quantiles: Floats  # (gases, scores): each gas's ppm at those values
    mixing: Floats  # (gases, gases): gives independent normal numbers the correlation that age leaves over


@cache
def _fit() -> _Fit:
    stored = json.loads(FIT_FILE.read_text(encoding="utf-8"))
    correlation = np.array([stored["correlation"][gas] for gas in NINE_GASES])
    return _Fit(
        np.array(stored["scores"]),
        np.array([stored["quantiles_ppm"][gas] for gas in NINE_GASES], float),
        np.linalg.cholesky(correlation - np.outer(_CORRELATION_WITH_AGE, _CORRELATION_WITH_AGE)),
    )


def healthy_ppm(age_years: float, rng: np.random.Generator) -> Floats:
    """Draw one unit's levels, in the order of NINE_GASES."""
    fit = _fit()
    age_score = NormalDist().inv_cdf(min(max(age_years / OLDEST_YEARS, 0.01), 0.99))
    scores = _CORRELATION_WITH_AGE * age_score + fit.mixing @ rng.standard_normal(len(NINE_GASES))
    levels = [np.interp(score, fit.scores, own) for score, own in zip(scores, fit.quantiles, strict=True)]
    return np.maximum(levels, _LEAST_PPM)
