"""The condition on real fleets and real faults."""

import numpy as np

from evinet.assets import ACT, INVESTIGATE
from evinet.diagnosis import diagnose
from evinet.model import load_model
from tests.benchmarks.bench_condition import MOST, built_in_shares, gases_of, history_shares, rows_of


def test_few_routine_samples_are_flagged_and_few_faults_are_missed(dga):
    assert (built_in_shares(dga) <= MOST).all()


def test_history_spares_a_fleet_its_settled_levels(dga):
    everything, trips = history_shares(dga, co="", co2="")
    assert everything <= 8
    assert trips > 4 * everything


def test_the_worst_units_of_a_fleet_come_first_and_do_not_tie(dga):
    rows = rows_of(dga, "health-index.csv")
    found = diagnose(load_model(), gases_of(rows))
    order = np.argsort(-found.urgency)
    assert found.readings[order[0], 4] == found.readings[:, 4].max()
    assert len(set(found.urgency[order[:20]].round(3))) == 20
    assert (found.condition[order[:20]] == ACT).all()
    worst = diagnose(load_model(), gases_of(row for row in rows if float(row["health_index"]) > 65))
    assert (worst.condition >= INVESTIGATE).all()
