import numpy as np
import pytest

from evinet import EvinetError, belief, combine
from tests.support.masses import dense_masses, vacuous

THREE = dense_masses((3,), 2)


@pytest.mark.parametrize(
    ("masses", "options", "message"),
    [
        (THREE, {"rule": "abellan"}, "unknown rule 'abellan'; choose from dempster, "),
        (THREE, {"weights": 0.5}, "rule 'dempster' has no option 'weights'"),
        (THREE, {"rule": "er", "dependence": 0.5}, "no option 'dependence'; it takes weights, reliabilities"),
        (THREE, {"on_conflict": "ignore"}, "on_conflict must be 'raise' or 'nan'"),
        (
            THREE,
            {"rule": "er", "weights": [1, 1]},
            r"weights must broadcast to shape \(3,\); got shape \(2,\)",
        ),
        (THREE, {"rule": "er", "weights": [1, 2, 1]}, r"weights\[1\] is 2"),
        (THREE, {"rule": "er", "reliabilities": [1, 1, np.nan]}, r"reliabilities\[2\] is nan"),
        (THREE, {"rule": "micer", "dependence": [0, 0, 0]}, r"dependence must broadcast to shape \(2,\)"),
        (THREE, {"rule": "micer", "dependence": -0.1}, "dependence is -0.1"),
        (
            THREE,
            {"rule": "er", "weights": [1, 0, 1], "reliabilities": 1},
            "source 1 has weight 0 and reliability 1",
        ),
        (THREE, {"rule": "er", "weights": 0}, "at least one of them a weight above 0"),
        ([THREE[0], [0, 1, 0, 0]], {"rule": "cautious"}, "source 1 has none; discount it first"),
        (THREE, {"rule": "bold"}, "mass on the empty set, and source 0 has none"),
        (THREE, {"rule": "micer", "dependence": 0.5}, "dependence of source 1 would be ignored"),
        (THREE, {"rule": "micer", "weights": [1, 0.5, 1], "dependence": 1}, "of source 2 would be ignored"),
        ([[0.9, 0.1], [0.8, 0.2]], {}, r"\[0.9, 0.1\] looks like the probabilities .*from_classes"),
        (THREE[0], {}, r"shape \(..., sources, 2\*\*n\)"),
        (THREE[:0], {}, "at least one source"),
        ([[0.2, 0.3, 0.5]] * 2, {}, r"2\*\*n entries"),
        ([[0, 1], [0, 0, 0, 1]], {}, "rectangular array of real numbers"),
        ([{"a": 1}, {"b": 1}], {}, "rectangular array of real numbers"),
        (THREE + 0j, {}, "complex"),
        (np.ma.masked_equal([[0, 1]], 0), {}, "source 0 has a mass that is NaN"),
    ],
)
def test_combine_names_what_is_wrong(masses, options, message):
    with pytest.raises(EvinetError, match=message):
        combine(masses, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: belief.from_classes(np.full(40, 1 / 40)), "1 to 20 classes; got 40"),
        (lambda: combine(dense_masses((4,), 7), "pcr5"), "more than 1,000,000 choices"),
        (lambda: combine(np.broadcast_to(0.0, (2, 2**21))), "1 to 20 classes; got 21"),
        (lambda: combine(np.broadcast_to(0.0, (2, 2**40))), "the limit is 1,073,741,824"),
        (lambda: belief.from_classes(np.full((10_000, 20), 0.05)), "the limit is 1,073,741,824"),
        (lambda: belief.jousselme(np.full((10**5, 1, 4), 0.25), np.full((10**5, 4), 0.25)), "the limit is"),
        (lambda: combine([vacuous(2**15)] * 2, "dubois_prade"), "at most 14 classes; got 15"),
        (lambda: combine([vacuous(2)] * 10_001, "deng"), "at most 10,000; got 10,001"),
        (lambda: belief.mic(*np.zeros((2, 400_000))), "400,000 rows .* is past the limit"),
        (lambda: belief.mic(*np.zeros((2, 20_000)), alpha=1), "is past the limit"),
    ],
)
def test_work_past_a_limit_is_refused(call, message):
    with pytest.raises(EvinetError, match=message):
        call()


@pytest.mark.parametrize("function", [belief.pignistic, belief.entropy, belief.plausibility, belief.decide])
def test_no_function_takes_two_probabilities_for_a_frame_of_one_class(function):
    with pytest.raises(EvinetError, match="looks like the probabilities"):
        function([0.9, 0.1])


def test_er_classes_refuses_a_dependence_that_it_would_ignore():
    with pytest.raises(EvinetError, match=r"reliabilities=0\.8"):
        belief.er_classes([[0.7, 0.3]] * 2, dependence=0.9)


def test_the_largest_frame_is_accepted():
    fused = combine(belief.from_classes(np.eye(2, 20) / 2, 0.5))
    assert belief.pignistic(fused)[:3] == pytest.approx([1 / 3 + 1 / 60, 1 / 3 + 1 / 60, 1 / 60])


def test_er_classes_has_no_limit_on_classes():
    p, ignorance = belief.er_classes(np.eye(2, 1000) / 2, 0.5)
    assert [*p[:3], ignorance] == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3])


def test_rule_names_may_be_spelt_as_in_print():
    assert combine(THREE, "Dubois-Prade") == pytest.approx(combine(THREE, "dubois_prade"))
