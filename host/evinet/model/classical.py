"""Duval's triangle and pentagon as further evidence of a fault's type, for models of the gases."""

from collections.abc import Sequence

import numpy as np

from evinet.gas import GASES, ZONE_CLASSES, ZONES, zone_codes
from evinet.model.views import Floats

TRIANGLE, PENTAGON = "duval_triangle_1", "duval_pentagon_1"

# What each method adds to the log odds of the type that it names. These are set, not fitted: published labels
# are mostly unconfirmed, and a fit to them gives the methods too little say on inspected transformers.
VOTES = {TRIANGLE: 0.9, PENTAGON: 0.5}

# Eight ways for the five gases to be 15% too high or too low, as a laboratory's results are.
_SIGNS = np.array([[a * b, a, a * c, b, c] for a in (-1, 1) for b in (-1, 1) for c in (-1, 1)])
_ERRORS = np.exp(0.15 * _SIGNS)[:, None, :]
_BLOCK_ROWS = 4096


def zone_count(methods: Sequence[str]) -> int:
    return sum(len(ZONES[method]) for method in methods)


def _shares(method: str, gases: Floats) -> Floats:
    columns = len(ZONES[method]) + 1  # the first is for "no zone"
    cells = zone_codes(method, gases * _ERRORS) + 1 + columns * np.arange(len(gases))
    counts = np.bincount(cells.ravel(), minlength=len(gases) * columns)
    return counts.reshape(-1, columns)[:, 1:] / len(_ERRORS)


def zone_shares(methods: Sequence[str], features: Sequence[str], values: Floats) -> Floats:
    """(rows, zones): how much of each row's measuring error falls in each zone of each method.

    A method that lacks one of its gases gives zeros.
    """
    shares = np.zeros((len(values), zone_count(methods)))
    for start in range(0, len(values) if methods else 0, _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        columns = dict(zip(features, values[rows].T, strict=True))
        missing = np.full(len(values[rows]), np.nan)
        gases = np.column_stack([columns.get(gas, missing) for gas in GASES])
        shares[rows] = np.hstack([_shares(method, gases) for method in methods])
    return shares


def zone_votes(methods: Sequence[str], frame: Sequence[str]) -> Floats:
    """(zones, classes): the log odds that each zone adds, split evenly among the types that it names."""
    zones = [(method, zone) for method in methods for zone in ZONES[method]]
    votes = np.zeros((len(zones), len(frame)))
    for row, (method, zone) in enumerate(zones):
        named = np.isin(frame, ZONE_CLASSES[zone])
        votes[row] = VOTES[method] * named / max(named.sum(), 1)
    return votes
