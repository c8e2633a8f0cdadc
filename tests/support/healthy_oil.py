"""Fit the simulator's healthy oil to real routine samples: `python -m tests.support.healthy_oil FOLDER`."""

import json
import sys

import numpy as np
from scipy.special import ndtr, ndtri

from evisim.healthy_oil import FIT_FILE, NINE_GASES
from tests.benchmarks.bench_condition import rows_of

SCORES = np.linspace(-3, 3, 25)


def routine_fleets(folder):
    """Each fleet's routine samples (rows, nine gases) in whole ppm, with NaN for a gas that it lacks."""
    fleets = (
        [row for row in rows_of(folder, "fleet.csv") if row["label"] == "Normal"],
        [row for row in rows_of(folder, "histories.csv") if not row["note"]],
        [row for row in rows_of(folder, "health-index.csv") if float(row["health_index"]) < 50],
    )
    tables = [
        np.array([[float(row.get(gas) or "nan") for gas in NINE_GASES] for row in rows]).round()
        for rows in fleets
    ]
    return [table[(table[:, :5] > 0).any(axis=1)] for table in tables]


def quantiles_and_scores(values, weights):
    """One gas's quantiles at SCORES, and each sample's normal score. Equal values share their middle rank."""
    known = np.isfinite(values)
    levels, places = np.unique(values[known], return_inverse=True)
    shares = np.bincount(places, weights[known]) / weights[known].sum()
    scores = np.full(len(values), np.nan)
    scores[known] = ndtri(np.cumsum(shares) - shares / 2)[places]
    return levels[np.searchsorted(np.cumsum(shares), ndtr(SCORES))], scores


def correlation(first, second, weights):
    both = np.isfinite(first + second)
    covariance = np.cov(first[both], second[both], aweights=weights[both])
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def fit(fleets):
    """Each fleet counts the same, whatever its number of samples."""
    weights = np.concatenate([np.full(len(fleet), 1 / len(fleet)) for fleet in fleets])
    quantiles, scores = zip(*(quantiles_and_scores(gas, weights) for gas in np.vstack(fleets).T), strict=True)
    return {
        "version": 1,
        "scores": SCORES.tolist(),
        "quantiles_ppm": {
            gas: [int(float(f"{level:.2g}")) for level in own]
            for gas, own in zip(NINE_GASES, quantiles, strict=True)
        },
        "correlation": {
            gas: [round(float(correlation(own, other, weights)), 2) for other in scores]
            for gas, own in zip(NINE_GASES, scores, strict=True)
        },
    }


if __name__ == "__main__":
    FIT_FILE.write_text(json.dumps(fit(routine_fleets(sys.argv[1]))) + "\n", encoding="utf-8")
