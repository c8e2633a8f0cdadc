"""Held-out figures for missing gases and for bad sensors, on real cases.

python -m tests.benchmarks.bench_diagnosis FOLDER [SEED]     # the folder holds cases.csv and fleet.csv
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np

from evinet.cli.labelled import read_cases
from evinet.cli.output import print_table
from evinet.diagnosis.evaluation import fit_folds, held_out_predictions
from evinet.diagnosis.scoring import score, type_score
from evinet.gas import GASES
from evinet.model import Recipe
from evisim.sensors import BrokenNodes, measure

HEADER = ("Exact", "Family", "Missed", "Covered", "Types", "Calibration")
RULES = {
    "evinet": ("micer", False),
    "plain MICER": ("micer", True),
    "plain ER": ("er", True),
    "Dempster": ("dempster", True),
}


def figures(predictions, cases):
    found = type_score(predictions, cases)
    shares = found.exact, found.family, score(predictions, cases).missed, found.coverage
    error = "-" if found.calibration_error is None else f"{found.calibration_error:.3f}"
    return [*(f"{share:.1%}" for share in shares), f"{found.answer_size:.2f}", error]


def missing_gases(fits, cases):
    for size in range(5, 0, -1):
        for kept in combinations(GASES, size):
            values = np.where(np.isin(GASES, kept), cases.values, np.nan)
            yield " ".join(kept), *figures(held_out_predictions(fits, values), cases)


def bad_sensors(fits, cases):
    for kind in (None, "stuck", "gain", "drift", "noisy", "silent"):
        values = measure(cases.values, 5, noise=0.15, faults=[BrokenNodes(kind, 2)] if kind else [], seed=0)
        for name, rule in RULES.items():
            yield kind or "none", name, *figures(held_out_predictions(fits, values, *rule), cases)


def split_gases(fits, cases):
    for groups in (["h2"], ["ch4", "c2h4", "c2h2"]), [[gas] for gas in GASES], (["h2"], GASES):
        values = np.where([np.isin(GASES, group) for group in groups], cases.values[:, None], np.nan)
        yield " + ".join(map(" ".join, groups)), *figures(held_out_predictions(fits, values), cases)


def report(*run):
    print_table(("Gases", *HEADER), missing_gases(*run), "One node")
    print_table(("Two are", "Rule", *HEADER), bad_sensors(*run), "Five nodes with 15% noise")
    print_table(("Nodes", *HEADER), split_gases(*run), "Nodes that measure different gases")


def main(folder, seed=0):
    cases, _ = read_cases([Path(folder, "cases.csv"), Path(folder, "fleet.csv")], None, None, label="auto")
    report(fit_folds(cases, cases.folds(5, int(seed)), Recipe()), cases)


if __name__ == "__main__":
    main(*sys.argv[1:])
