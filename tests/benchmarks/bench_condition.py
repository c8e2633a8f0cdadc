"""The condition on real fleets and real faults: `python -m tests.benchmarks.bench_condition FOLDER`.

The gas score's constants were chosen with all these data in view. So this also chooses them anew with each
source left out, and measures on that source alone.
"""

import csv
import sys
from itertools import product
from pathlib import Path

import numpy as np

from evinet.assets import ACT, INVESTIGATE, WATCH
from evinet.diagnosis import diagnose
from evinet.gas import GASES
from evinet.model import load_model
from evinet.reports import diagnose_table
from evinet.tables import read_table

# In percent. Routine samples: watch or worse, investigate or worse, act. Faults: normal, under investigate.
MOST = np.array([28, 7.5, 2, 4.5, 9])


def rows_of(folder, name):
    with Path(folder, name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def gases_of(rows):
    """Whole ppm, for the faults come with decimals and the routine samples without."""
    gases = np.array([[float(row[gas] or "nan") for gas in GASES] for row in rows]).round()
    return gases[(gases > 0).any(axis=1)]


def routine_and_faults(folder):
    """The samples of each routine fleet, and the faults of each source."""
    fleet, cases = rows_of(folder, "fleet.csv"), rows_of(folder, "cases.csv")
    routine = {
        "cpfl": gases_of(row for row in fleet if row["label"] == "Normal"),
        "histories": gases_of(row for row in rows_of(folder, "histories.csv") if not row["note"]),
        "health-index": gases_of(
            r for r in rows_of(folder, "health-index.csv") if float(r["health_index"]) < 50
        ),
    }
    faulty = [row for row in cases + fleet if row["label"] != "Normal"]
    sources = sorted({row["source"] for row in faulty})
    return routine, {name: gases_of(row for row in faulty if row["source"] == name) for name in sources}


def shares(routine, faults):
    """The figures of `MOST`, from the conditions of each fleet and of each source's faults."""
    flagged = [np.mean([(each >= level).mean() for each in routine]) for level in (WATCH, INVESTIGATE, ACT)]
    faults = np.concatenate(faults)
    return 100 * np.array([*flagged, (faults < WATCH).mean(), (faults < INVESTIGATE).mean()])


def built_in_shares(folder):
    return shares(
        *(
            [diagnose(load_model(), each).condition for each in group.values()]
            for group in routine_and_faults(folder)
        )
    )


def left_out_shares(folder):
    def conditions(gases, h2, ch4, c2h6, c2h4, watch, ethane, investigate):
        score = gases[:, :4] @ [1 / h2, 1 / ch4, 1 / c2h6, 1 / c2h4] + np.maximum(2 * gases[:, 4] - 1, 0)
        return np.maximum(np.searchsorted([watch, investigate, 4], score - 1e-9), gases[:, 2] > ethane)

    groups = routine_and_faults(folder)
    grid = product(
        [80, 100, 120], [120, 150], [1000, 2000], [50, 60], [0.8, 0.85, 0.9, 1], [90, 120], [1.5, 1.6, 1.7]
    )
    tried = [
        [{name: conditions(each, *point) for name, each in group.items()} for group in groups]
        for point in grid
    ]

    def best_without(source):
        def worst_excess(result):
            return max(
                shares(*([each for name, each in group.items() if name != source] for group in result)) / MOST
            )

        return min(tried, key=worst_excess)

    return shares(*([best_without(name)[kind][name] for name in group] for kind, group in enumerate(groups)))


def history_shares(folder, **columns):
    """In percent, of histories.csv to investigate or worse: of all rows, and of those noted as a trip or
    damage."""
    table = read_table(Path(folder, "histories.csv"), columns=columns)
    flagged = diagnose_table(load_model(), table).diagnoses.condition >= INVESTIGATE
    return 100 * flagged.mean(), 100 * flagged[np.array(table.column("note")) == "trip or damage"].mean()


if __name__ == "__main__":
    data = sys.argv[1]
    print("Routine: watch or worse, investigate or worse, act. Faults: normal, under investigate.")
    print("  as built in:", built_in_shares(data).round(1))
    print("  each source left out:", left_out_shares(data).round(1))
    print("histories.csv, to investigate or worse: all rows, and noted trips.")
    print("  five gases:", np.round(history_shares(data, co="", co2=""), 2))
    print("  with CO and CO2:", np.round(history_shares(data), 2))
