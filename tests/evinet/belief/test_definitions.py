"""The fast paths against plain statements of their definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from evinet import RULES, MassFunction, TotalConflictError, belief, combine
from tests.support import definitions
from tests.support.definitions import as_array, exact
from tests.support.masses import dense_masses, sources_for_rule
from tests.support.strategies import fractions, sources

PLAIN_RULES = [rule for rule in RULES if rule not in ("er", "micer")]
#: These keep the leading digits of every mass, however small. The others are accurate to 1e-12 of the whole.
EXACT_FOR_TINY_MASSES = {
    "dempster",
    "conjunctive",
    "disjunctive",
    "yager",
    "murphy",
    "wang",
    "jing_tang",
    "cbf",
}


def check_rule(masses, rule):
    """Check the rule on the array, and on the same sources as `MassFunction`s."""
    length = masses.shape[-1]
    named = [MassFunction(m, range(length.bit_length() - 1)) for m in masses]
    try:
        expected = as_array(getattr(definitions, rule)([exact(m) for m in masses], length - 1), length)
    except ZeroDivisionError:
        for given_as in (masses, named):
            with pytest.raises(TotalConflictError):
                combine(given_as, rule)
        return
    for actual in (combine(masses, rule), combine(named, rule).array):
        assert_allclose(actual, expected, rtol=0, atol=1e-12)
        if rule in EXACT_FOR_TINY_MASSES:
            assert_allclose(actual, expected, rtol=1e-8, atol=0)


@pytest.mark.parametrize("rule", PLAIN_RULES)
@given(data=st.data())
def test_rule_equals_its_definition(rule, data):
    most = 3 if rule in ("disjunctive", "yager", "dubois_prade", "pcr5", "pcr6") else 5
    open_world = data.draw(st.booleans())
    check_rule(
        data.draw(
            sources(most=most, open_world=open_world, dogmatic=rule != "cautious", subnormal=rule == "bold")
        ),
        rule,
    )


@pytest.mark.parametrize("rule", PLAIN_RULES)
def test_rule_equals_its_definition_on_dense_sources(rule):
    check_rule(sources_for_rule(rule, (2,), 5), rule)


@pytest.mark.parametrize(
    "rule", ["dempster", "disjunctive", "yager", "dubois_prade", "pcr6", "murphy", "deng"]
)
def test_rule_equals_its_definition_on_a_wide_frame(rule):
    random = np.random.default_rng(0)
    masses = np.zeros((3, 2**12))
    for source in masses:
        source[random.integers(1, 2**12, 6) & random.integers(1, 2**12, 6)] = random.uniform(size=6)
    masses /= masses.sum(axis=-1, keepdims=True)
    check_rule(masses, rule)


def draw_terms(data, count):
    weights, reliabilities, dependence = (
        np.array(data.draw(st.lists(fractions, min_size=size, max_size=size)))
        for size in (count, count, count - 1)
    )
    weights[(weights == 0) & (reliabilities == 1)] = 0.5
    return weights, reliabilities, dependence


@settings(max_examples=120)
@given(sources(most=5, open_world=True), st.data())
def test_micer_equals_its_recursion(masses, data):
    terms = draw_terms(data, len(masses))
    actual, residual = belief.evidential_reasoning(masses, *terms, on_conflict="nan")
    try:
        expected, expected_residual = definitions.micer([exact(m) for m in masses], *terms)
    except ZeroDivisionError:
        assert np.isnan(actual).all()
        return
    assert_allclose(actual, as_array(expected, len(actual)), rtol=1e-8, atol=1e-200)
    assert_allclose(residual, float(expected_residual), rtol=1e-8)
    named = [MassFunction(m, range(len(actual).bit_length() - 1)) for m in masses]
    fused, named_residual = belief.evidential_reasoning(named, *terms)
    assert_allclose([*fused.array, named_residual], [*actual, residual], rtol=1e-8, atol=1e-200)


@given(sources(most=6), st.data())
def test_er_classes_equals_the_rule_on_whole_arrays(masses, data):
    # Any rows that sum to one will do: read them as masses on up to seven classes and the frame.
    rows = masses[:, -8:] + np.eye(min(masses.shape[-1], 8))[0] * masses[:, :-8].sum(axis=-1, keepdims=True)
    terms = draw_terms(data, len(masses))
    expected, _ = belief.evidential_reasoning(
        belief.from_classes(rows[:, :-1], rows[:, -1]), *terms, on_conflict="nan"
    )
    p, ignorance = belief.er_classes(rows[:, :-1], rows[:, -1], *terms, on_conflict="nan")
    if np.isnan(expected).any():
        assert np.isnan(p).all()
    else:
        assert_allclose(belief.from_classes(p, ignorance), expected, rtol=1e-8, atol=1e-200)


@pytest.mark.parametrize("name", ["belief", "plausibility", "commonality"])
@given(masses=sources(most=1, open_world=True))
def test_set_function_equals_its_definition(name, masses):
    expected = [float(getattr(definitions, name)(exact(masses[0]), a)) for a in range(masses.shape[-1])]
    assert_allclose(getattr(belief, name)(masses)[0], expected, rtol=1e-13)


@pytest.mark.parametrize("n_classes", [2, 3, 9, 12])
def test_functions_of_single_classes_equal_their_definitions(n_classes):
    masses = dense_masses((), n_classes) * 0.75
    masses[0] = 0.25
    alone, plain = belief.singletons(n_classes).tolist(), dict(enumerate(masses))
    assert_allclose(belief.pignistic(masses), [float(definitions.pignistic(plain, t)) for t in alone])
    assert_allclose(belief.contour(masses), [definitions.plausibility(plain, t) for t in alone])
    assert_allclose(belief.plausibility(masses)[alone], belief.contour(masses))


def test_correlation_belief_equals_its_definition_on_a_wide_frame():
    masses = belief.from_classes(np.arange(11) / 110, 0.5)
    expected = as_array(definitions.cbf([exact(masses)], 2**11 - 1), 2**11)
    assert_allclose(belief.correlation_belief(masses), expected)


@given(sources(2, 2, open_world=True))
def test_jousselme_equals_its_definition(masses):
    assert_allclose(belief.jousselme(*masses), definitions.jousselme(*map(exact, masses)), atol=1e-14)
