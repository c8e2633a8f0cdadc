"""The laws that each rule must obey, and those it is known not to."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from evinet import RULES, belief, combine
from tests.support.masses import dense_masses, sources_for_rule, vacuous
from tests.support.strategies import sources


def fuse(masses, rule, order=None):
    """Fuse in this order, giving the ER rules terms that belong to each source."""
    order = np.arange(len(masses)) if order is None else np.array(order)
    options = {}
    if rule in ("er", "micer"):
        options = {"weights": 1 / (1.0 + order), "reliabilities": 0.9 - 0.1 * order}
    if rule == "micer":
        options["dependence"] = 1 / (2.0 + order[1:] + order[:-1])
    return combine(np.asarray(masses)[order], rule, on_conflict="nan", **options)


def sources_for(rule, least=1):
    return sources(least, 3 if rule == "pcr5" else 5, dogmatic=rule != "cautious", subnormal=rule == "bold")


@pytest.mark.parametrize("rule", RULES)
@given(data=st.data())
def test_result_is_a_mass_function(rule, data):
    result = fuse(data.draw(sources_for(rule)), rule)
    assume(rule != "dempster" or not np.isnan(result).all())
    assert result.min() >= 0
    assert result.sum() == pytest.approx(1, abs=1e-14)
    assert result[0] == 0 or rule in ("conjunctive", "cautious", "bold")


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "micer"])
@given(data=st.data())
def test_order_of_sources_does_not_matter(rule, data):
    masses = data.draw(sources_for(rule, least=2))
    order = data.draw(st.permutations(range(len(masses))))
    assert_allclose(fuse(masses, rule, order), fuse(masses, rule), atol=1e-12)


def test_order_matters_to_micer_and_to_pairwise_yager():
    masses = dense_masses((3,), 3)
    assert abs(fuse(masses, "micer", [2, 0, 1]) - fuse(masses, "micer")).max() > 1e-3
    assert (
        abs(combine(masses[::-1], "yager", pairwise=True) - combine(masses, "yager", pairwise=True)).max()
        > 1e-3
    )


@pytest.mark.parametrize("rule", RULES)
@given(data=st.data())
def test_order_of_classes_does_not_matter(rule, data):
    masses = data.draw(sources_for(rule))
    n_classes = masses.shape[-1].bit_length() - 1
    axes = data.draw(st.permutations(range(n_classes)))
    renamed = np.arange(2**n_classes).reshape((2,) * n_classes).transpose(axes).ravel()
    assert_allclose(fuse(masses[:, renamed], rule), fuse(masses, rule)[renamed], atol=1e-12)


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "yager", "er"])
@given(masses=sources())
def test_vacuous_source_is_neutral(rule, masses):
    padded = np.vstack([masses, vacuous(masses.shape[-1])])
    assert_allclose(*(combine(m, rule, on_conflict="nan") for m in (padded, masses)), rtol=1e-8)


@given(sources(most=1))
def test_vacuous_source_absorbs_under_the_disjunctive_rule(masses):
    ignorance = vacuous(masses.shape[-1])
    assert_allclose(combine([masses[0], ignorance], "disjunctive"), ignorance)


@pytest.mark.parametrize("rule", ["dubois_prade", "pcr5", "pcr6"])
@given(masses=sources(most=1))
def test_vacuous_source_is_neutral_beside_one_other(rule, masses):
    assert_allclose(combine([masses[0], vacuous(masses.shape[-1])], rule), masses[0], rtol=1e-8)


@pytest.mark.parametrize("rule", ["er", "micer"])
@given(masses=sources())
def test_source_without_weight_or_reliability_is_neutral(rule, masses):
    padded = np.vstack([masses, dense_masses((), masses.shape[-1].bit_length() - 1)])
    options = {"dependence": 0.7} if rule == "micer" else {}
    actual = combine(padded, rule, weights=[0.8] * len(masses) + [0], **options)
    assert_allclose(actual, combine(masses, rule, weights=0.8, **options), rtol=1e-8)


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "disjunctive", "cautious"])
@given(data=st.data())
def test_rule_is_associative(rule, data):
    masses = data.draw(sources(3, 3, dogmatic=False))
    first_two = combine(masses[:2], rule)
    assume(first_two[-1] > 1e-200)
    assert_allclose(combine([first_two, masses[2]], rule), combine(masses, rule), atol=1e-11)


@given(sources(most=1, dogmatic=False))
def test_cautious_rule_is_idempotent(masses):
    assert_allclose(combine([masses[0]] * 3, "cautious"), masses[0], atol=1e-13)


@given(sources(3, 3, subnormal=True))
def test_bold_rule_is_idempotent_and_associative(masses):
    assert_allclose(combine([masses[0]] * 3, "bold"), masses[0], atol=1e-13)
    first_two = combine(masses[:2], "bold")
    assume(first_two[0] > 1e-200)
    assert_allclose(combine([first_two, masses[2]], "bold"), combine(masses, "bold"), atol=1e-11)


def test_pcr5_is_pcr6_for_two_sources_only():
    masses = dense_masses((3,), 3)
    assert_allclose(combine(masses[:2], "pcr5"), combine(masses[:2], "pcr6"))
    assert abs(combine(masses, "pcr5") - combine(masses, "pcr6")).max() > 1e-3


@given(sources(dogmatic=False))
def test_normalised_cautious_rule_drops_the_empty_set(masses):
    assert_allclose(
        combine(masses, "cautious", normalise=True), combine([combine(masses, "cautious")]), atol=1e-12
    )


@given(sources(), st.floats(0.01, 1))
def test_fully_reliable_er_is_dempster_whatever_the_weights(masses, weight):
    actual = combine(
        masses, "er", weights=weight ** np.arange(len(masses)), reliabilities=1, on_conflict="nan"
    )
    assert_allclose(actual, combine(masses, on_conflict="nan"), rtol=1e-8)


@given(sources(most=1), st.integers(2, 10))
def test_micer_does_not_count_copies_twice(masses, copies):
    assert_allclose(combine([masses[0]] * copies, "micer", weights=0.8, dependence=1), masses[0], rtol=1e-8)


@given(sources(most=1), st.floats(0, 1))
def test_belief_is_at_most_probability_and_that_at_most_plausibility(masses, reliability):
    masses = belief.discount(masses[0], reliability)
    probability = belief.pignistic(masses)
    alone = belief.singletons(len(probability))
    assert (belief.belief(masses)[alone] <= probability + 1e-15).all()
    assert (probability <= belief.plausibility(masses)[alone] + 1e-15).all()
    assert_allclose(belief.belief(masses) + belief.plausibility(masses)[::-1], 1)


@pytest.mark.parametrize("rule", RULES)
def test_batch_equals_its_rows_and_leaves_its_input_alone(rule):
    masses = sources_for_rule(rule, (2, 40, 4), 7) if rule != "pcr5" else dense_masses((2, 4, 3), 3)
    masses[:, ::2, :, 3:-1] = 0
    masses /= masses.sum(axis=-1, keepdims=True)
    before = masses.copy()
    options = {"weights": [0.9, 0.5, 0.7, 0.2]} if rule in ("er", "micer") else {}
    rows = [[combine(row, rule, **options) for row in block] for block in masses]
    assert_allclose(combine(masses, rule, **options), rows, atol=1e-12)
    assert_array_equal(masses, before)


@pytest.mark.parametrize("rule", RULES)
def test_empty_batch_gives_an_empty_result(rule):
    assert combine(np.empty((0, 3, 8)), rule).shape == (0, 8)


@pytest.mark.parametrize("rule", RULES)
def test_layout_and_precision_of_the_array_do_not_matter(rule):
    masses = sources_for_rule(rule, (3, 4), 3)
    frozen = masses.copy()
    frozen.flags.writeable = False
    for variant in (np.asfortranarray(masses), frozen, masses.tolist(), masses.astype(np.float32)):
        result = combine(variant, rule)
        assert_allclose(result, combine(masses, rule), atol=1e-6)
        assert_allclose(result.sum(axis=-1), 1, rtol=1e-14)
