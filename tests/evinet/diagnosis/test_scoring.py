from dataclasses import astuple

import numpy as np
import pytest

from evinet.assets import ACT, INVESTIGATE, NORMAL, UNKNOWN, WATCH
from evinet.diagnosis.scoring import Predictions, condition_score, score, type_score
from tests.support.models import cases_of


def test_scores_follow_their_definitions():
    labels = ["normal"] * 3 + ["a"] * 3 + ["b", "b", ("a", "b"), ("a", "b")]
    cases = cases_of(np.arange(10.0)[:, None], labels)
    diagnosis = np.array([2, 2, 0, 0, 2, -1, 1, 0, 0, 1])  # the classes are a, b, normal
    found = score(Predictions(diagnosis, np.eye(3, dtype=bool)[diagnosis], np.full((10, 3), 0.85)), cases)
    assert (found.right, found.missed, found.false_alarms) == pytest.approx((6 / 10, 1 / 7, 1 / 3))
    assert (found.answer_size, found.calibration_error) == pytest.approx((1, 0.85 - 6 / 9))


def test_the_type_is_scored_on_faults_with_one_type_or_two():
    labels = ["Normal"] * 3 + ["D1"] * 3 + ["T1", "T2", ("T1", "T2"), ("D1", "T1", "T2")]
    cases = cases_of(np.arange(10.0)[:, None], labels)
    fault = np.array([1, 1, 1, 1, 2, -1, 3, 3, 2, 1])  # the classes are Normal, D1, T1, T2
    answer = np.tile([True, False, True, True], (10, 1))
    found = type_score(Predictions(np.zeros(10, int), answer, fault=fault), cases)
    assert (found.rows, found.exact, found.family) == pytest.approx((6, 3 / 6, 4 / 6))
    assert (found.coverage, found.answer_size) == pytest.approx((3 / 6, 2))


def test_the_condition_is_scored_where_it_is_known():
    cases = cases_of(np.arange(9.0)[:, None], ["Normal"] * 5 + ["D1"] * 4)
    condition = np.array([NORMAL, WATCH, INVESTIGATE, ACT, UNKNOWN, NORMAL, WATCH, ACT, ACT])
    found = condition_score(Predictions(np.zeros(9, int), condition=condition), cases)
    assert astuple(found) == (4, 3 / 4, 2 / 4, 1 / 4, 4, 1 / 4, 2 / 4)
