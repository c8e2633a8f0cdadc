"""Inversions, canonical weights, revision and decisions, against their definitions and their laws."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from evinet import EvinetError, MassFunction, TotalConflictError, belief, combine
from tests.support import definitions
from tests.support.masses import classes_of, dense_masses, focal_masses, named
from tests.support.strategies import sources

FUNCTIONS = ["belief", "plausibility", "commonality"]
MASSES = dense_masses((5,), 3)
FIRST = MassFunction(MASSES[0], ["a", "b", "c"])


@pytest.mark.parametrize("name", FUNCTIONS)
@given(masses=sources(open_world=True))
def test_masses_come_back_from_each_function(name, masses):
    values = getattr(belief, name)(masses)
    assert_allclose(getattr(belief, f"from_{name}")(values), masses, atol=1e-12)
    by_name = getattr(MassFunction, f"from_{name}")(values[0], range(masses.shape[-1].bit_length() - 1))
    assert_allclose(by_name.array, masses[0], atol=1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_few_sets_are_enough_on_a_wide_frame(name):
    masses = named(focal_masses(100, 10, 0, most=60), 100)
    sets = [frozenset(classes) for classes in masses.focal_sets()]
    if name == "plausibility":
        sets = [frozenset(masses.frame) - classes for classes in sets]
    values = {classes: getattr(masses, name)(classes) for classes in sets}
    assert getattr(MassFunction, f"from_{name}")(values, masses.frame).isclose(masses)


def test_canonical_weights_equal_their_definition():
    expected = [float(definitions.canonical_weight(definitions.exact(MASSES[0]), a, 7)) for a in range(7)]
    assert_allclose(belief.canonical_weights(MASSES)[0], [*expected, 1])
    assert_allclose(list(FIRST.canonical_weights().values()), expected)


def test_weights_give_the_masses_back_and_multiply_under_the_conjunctive_rule():
    weights = belief.canonical_weights(MASSES)
    assert_allclose(belief.from_weights(weights), MASSES, atol=1e-13)
    assert_allclose(belief.from_weights(weights.prod(axis=0)), combine(MASSES, "conjunctive"))


def test_weights_on_a_wide_frame():
    weights = {tuple(range(60)): 0.5, tuple(range(40, 100)): 0.25, (7,): 0.75}
    simple = [MassFunction({classes: 1 - w, ...: w}, range(1000)) for classes, w in weights.items()]
    fused = combine(simple, "conjunctive")
    assert fused.canonical_weights() == pytest.approx(weights)
    assert MassFunction.from_weights(weights, range(1000)).isclose(fused)


def test_conditioning_equals_its_definition():
    # Pl(A | B) = Pl(A & B) / Pl(B)
    plausible = belief.plausibility(MASSES)
    conditioned = belief.condition(MASSES, [0, 2])
    assert_allclose(belief.plausibility(conditioned), plausible[:, np.arange(8) & 5] / plausible[:, 5:6])
    assert_allclose(FIRST.condition({"a", "c"}).array, conditioned[0])
    assert_allclose(belief.condition(MASSES, [0, 2], normalise=False)[:, 0], MASSES[:, 2])


def test_conditioning_twice_is_conditioning_on_the_intersection():
    assert FIRST.condition(["a", "b"]).condition(["b", "c"]).isclose(FIRST.condition("b"))
    assert FIRST.condition(...).isclose(FIRST)
    with pytest.raises(TotalConflictError, match="plausibility of 0"):
        FIRST.condition("a").condition("b")


def test_contextual_discounting_equals_its_definition():
    # Each class outside a focal set joins it with probability 1 - reliability.
    reliability, expected = [0.9, 0.5, 0.2], np.zeros(8)
    for a, b in itertools.product(range(8), repeat=2):
        if a & b == b:
            chances = (1 - reliability[t] if a >> t & 1 else reliability[t] for t in classes_of(7 ^ b))
            expected[a] += MASSES[0, b] * math.prod(chances)
    assert_allclose(belief.contextual_discount(MASSES, reliability)[0], expected)
    for given_as in (reliability, dict(zip("abc", reliability, strict=True))):
        assert_allclose(FIRST.contextual_discount(given_as).array, expected)


def test_contextual_discounts_multiply_and_include_the_plain_one():
    twice = FIRST.contextual_discount({"a": 0.5}).contextual_discount({"a": 0.5, "b": 1})
    assert twice.isclose(FIRST.contextual_discount({"a": 0.25}))
    assert FIRST.contextual_discount({...: 0.7}).isclose(FIRST.discount(0.7))


def test_generalised_bayes_equals_its_definition():
    likelihoods = [0.9, 0.3, 0, 1]
    expected = [math.prod(p if a >> t & 1 else 1 - p for t, p in enumerate(likelihoods)) for a in range(16)]
    assert_allclose(belief.generalised_bayes(likelihoods, normalise=False), expected)
    assert_allclose(MassFunction.generalised_bayes(dict(enumerate(likelihoods))).array, expected)


def test_generalised_bayes_multiplies_likelihoods_and_gives_bayes_with_a_prior():
    first, second, prior = np.random.default_rng(0).dirichlet(np.ones(4), 3)
    both = belief.generalised_bayes(first * second)
    assert_allclose(combine(belief.generalised_bayes([first, second])), both)
    posterior = prior * first * second
    assert_allclose(
        belief.pignistic(combine([both, belief.from_classes(prior)])), posterior / posterior.sum()
    )


def test_loss_bounds_are_the_extremes_over_all_ways_to_place_the_masses():
    loss = np.random.default_rng(0).normal(size=(4, 3))
    placings = itertools.product(*(classes_of(a) for a in range(1, 8)))
    expectations = np.array([loss[:, list(placing)] @ MASSES[0, 1:] for placing in placings])
    expected = [expectations.min(axis=0), loss @ belief.pignistic(MASSES[0]), expectations.max(axis=0)]
    assert_allclose(np.array(belief.expected_losses(MASSES, loss))[:, 0], expected)
    wide = FIRST.refine({"c": range(50)})
    assert_allclose(
        np.transpose(list(wide.expected_losses(loss[:, [0, 1, *[2] * 50]]).values()))[::2], expected[::2]
    )


def test_the_default_loss_is_one_for_a_wrong_class():
    assert_allclose(belief.expected_losses(MASSES), belief.expected_losses(MASSES, 1 - np.eye(3)))


def test_each_criterion_picks_its_own_act():
    masses = MassFunction({"well": 0.4, "fault": 0.1, ...: 0.5}, ["well", "fault"])
    loss = {"run": {"fault": 100, "well": 0}, "stop": [45, 45], "derate": [13, 60], "scrap": [90, 90]}
    assert masses.decide("maximax", loss) == masses.decide("hurwicz", loss, pessimism=0) == ("run",)
    assert masses.decide("maximin", loss) == masses.decide("hurwicz", loss, pessimism=1) == ("derate",)
    assert masses.decide(loss=loss) == masses.decide("hurwicz", loss) == ("derate",)
    assert masses.decide("interval_dominance", loss) == ("run", "derate")


@pytest.mark.parametrize("criterion", belief.CRITERIA)
def test_decisions_keep_ties_and_never_take_a_dominated_act(criterion):
    assert MassFunction({"a": 0.1 + 0.2, "b": 0.3, ...: 0.4}, ["a", "b"]).decide(criterion) == ("a", "b")
    loss = np.random.default_rng(0).normal(size=(6, 3))
    kept = belief.decide(MASSES, criterion, loss)
    assert kept.any(axis=1).all()
    assert (kept <= belief.decide(MASSES, "interval_dominance", loss)).all()
    assert_array_equal(belief.decide(MASSES, criterion, 3 * loss[::-1] + 5), kept[:, ::-1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: belief.from_belief([0, 0.7, 0.7, 1]), "no mass function has these beliefs: .* -0.4"),
        (lambda: belief.from_plausibility([1, 1, 1, 1]), "plausibility of the empty set must be 0"),
        (lambda: belief.from_commonality([1, np.nan, 1, 1]), "must be finite"),
        (lambda: belief.from_weights([1, 2, 1, 1]), "no mass function has these weights"),
        (lambda: belief.from_weights([1, 0, 1, 1]), "must be above 0"),
        (lambda: belief.canonical_weights([0, 1, 0, 0]), "need mass on the whole frame"),
        (lambda: belief.condition(MASSES, [3]), "numbers from 0 to 2"),
        (lambda: belief.condition(MASSES, [True, False, True]), "numbers from 0 to 2"),
        (lambda: belief.contextual_discount(MASSES, [1, 1]), "each of 3 classes"),
        (lambda: belief.generalised_bayes([0, 0]), "every likelihood is 0"),
        (lambda: MassFunction.generalised_bayes(dict.fromkeys(range(30), 0.5)), "at most 20 such"),
        (lambda: belief.decide(MASSES, "minimax"), "unknown criterion 'minimax'"),
        (lambda: belief.decide(MASSES, loss=np.eye(2)), "a column for each of 3 classes"),
        (lambda: FIRST.decide(loss={"run": {"a": 1, "b": 2}}), r"no loss is given for \('c',\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(EvinetError, match=message):
        call()
