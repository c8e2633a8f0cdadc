"""`MassFunction` on frames that no array could hold, and each way in which it multiplies focal sets."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import evinet
from evinet import RULES, EvinetError, MassFunction, belief, combine
from tests.support import definitions
from tests.support.masses import classes_of, dense_masses, focal_masses, named, sources_for_rule
from tests.support.strategies import sources

#: Each of four classes is split into 300, so that a set stands for the same thing on either frame.
PARTS = {t: [f"{t}.{i}" for i in range(300)] for t in range(4)}


def by_bitmask(masses):
    return {sum(1 << t for t in classes): mass for classes, mass in masses.focal_sets().items()}


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule not in ("wang", "cbf", "jing_tang")])
def test_a_rule_gives_the_same_on_a_refined_frame(rule):
    arrays = sources_for_rule(rule, (3,), 4)
    options = {"er": {"weights": 0.8}, "micer": {"weights": 0.8, "dependence": [0.2, 0.7]}}.get(rule, {})
    fused = combine([MassFunction(m, range(4)).refine(PARTS) for m in arrays], rule, **options)
    assert len(fused.frame) == 1200
    assert_allclose(fused.coarsen(PARTS).array, combine(arrays, rule, **options), atol=1e-12)


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "disjunctive", "jing_tang"])
@pytest.mark.parametrize(("n_classes", "n_sets"), [(20, 5), (20, 30), (64, 30), (65, 30), (150, 30)])
def test_few_and_many_focal_sets_follow_the_definition(rule, n_classes, n_sets):
    given = [focal_masses(n_classes, n_sets, seed, most=None if seed else 4) for seed in range(2)]
    expected = getattr(definitions, rule)(given, 2**n_classes - 1)
    fused = combine([named(masses, n_classes) for masses in given], rule)
    assert by_bitmask(fused) == pytest.approx({a: float(mass) for a, mass in expected.items()})


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "er", "dubois_prade", "pcr6", "cautious"])
def test_sources_with_mass_on_every_set_give_what_arrays_give(rule):
    arrays = dense_masses((3,), 9)
    assert_allclose(
        combine([MassFunction(m, range(9)) for m in arrays], rule).array, combine(arrays, rule), atol=1e-13
    )


@pytest.mark.parametrize("rule", ["dempster", "murphy", "er"])
def test_two_equal_camps_tie_on_a_wide_frame(rule):
    camps = [MassFunction({t: 0.9, ...: 0.1}, range(100)) for t in (0, 99)]
    fused = combine([camps[0]] * 500 + [camps[1]] * 500, rule)
    assert (fused[0], fused[99]) == pytest.approx((0.5, 0.5))


def test_the_only_shared_class_wins_however_faint():
    first, second = (MassFunction({t: 1, "b": 1e-300}, ["a", "b", "c"]) for t in "ac")
    assert (first & second).focal_sets() == {("b",): 1}


def test_probabilities_on_thousands_of_classes_multiply():
    p, q = np.random.default_rng(0).dirichlet(np.ones(2000), 2)
    fused = MassFunction(dict(enumerate(p))) & MassFunction(dict(enumerate(q)))
    assert_allclose(list(fused.pignistic().values()), p * q / (p @ q))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", belief.ENTROPIES)
def test_entropy_of_a_few_focal_sets_equals_that_of_the_array(kind, seed):
    masses = named(focal_masses(10, 12, seed, most=4), 10)
    assert evinet.entropy(masses, kind) == pytest.approx(evinet.entropy(masses.array, kind), abs=1e-9)


def test_aggregate_uncertainty_of_a_long_chain_of_pairs():
    # Each pair can pass mass along the chain, until every class has the same.
    chain = MassFunction({(t, t + 1): 1 for t in range(299)}, rescale=True)
    assert len(chain) == 299
    assert chain.entropy("aggregate") == pytest.approx(np.log2(300))


def test_measures_on_a_wide_frame_follow_their_definitions():
    first, second = focal_masses(1500, 8, 0), focal_masses(1500, 8, 1, most=3)
    one, other = named(first, 1500), named(second, 1500)
    assert evinet.jousselme(one, other) == pytest.approx(definitions.jousselme(first, second))
    assert evinet.pignistic(one)[7] == pytest.approx(definitions.pignistic(first, 1 << 7))
    assert belief.contour(one)[7] == pytest.approx(definitions.plausibility(first, 1 << 7))
    assert belief.conflict([one, other]) == pytest.approx(definitions.conjunctive([first, second], None)[0])
    assert MassFunction.vacuous(range(1500)).entropy() == pytest.approx(1500)


@given(sources(most=1, open_world=True))
def test_belief_plausibility_and_commonality_equal_those_of_the_array(arrays):
    n_classes = arrays.shape[-1].bit_length() - 1
    masses = MassFunction(arrays[0], range(n_classes))
    sets = [tuple(t for t in range(n_classes) if a >> t & 1) for a in range(2**n_classes)]
    for function in (belief.belief, belief.plausibility, belief.commonality):
        assert_allclose([function(masses, classes) for classes in sets], function(arrays[0]), rtol=1e-13)


def test_belief_of_small_and_large_sets_among_many_focal_sets():
    masses = focal_masses(12, 100, 0, most=3)
    for bitmask in (0, 0b100, 0b10110, 0b111101110111):
        assert named(masses, 12).belief(classes_of(bitmask)) == pytest.approx(
            definitions.belief(masses, bitmask)
        )


def test_work_past_a_limit_is_refused():
    wide = [named(focal_masses(100, 40, seed), 100) for seed in range(4)]
    for rule, message in (
        ("cbf", "all 2..n sets"),
        ("pcr6", "1,000,000 choices"),
        ("cautious", "intersections of the focal sets"),
    ):
        with pytest.raises(EvinetError, match=message):
            combine(wide, rule)


def test_refining_and_coarsening_undo_each_other_and_keep_beliefs():
    coarse = MassFunction({"fault": 0.5, "well": 0.25, ...: 0.25}, ["fault", "well"])
    parts = {"fault": ["arc", "heat"]}
    fine = coarse.refine(parts)
    assert fine == MassFunction({("arc", "heat"): 0.5, "well": 0.25, ...: 0.25}, ["arc", "heat", "well"])
    assert fine.coarsen(parts) == coarse


def test_coarsening_keeps_the_plausibility_of_each_group():
    fine, groups = named(focal_masses(6, 12, 0), 6), {"a": [0, 1], "b": [2, 3, 4], "c": 5}
    assert fine.coarsen(groups).contour() == pytest.approx(
        {g: fine.plausibility(c) for g, c in groups.items()}
    )


def test_extending_two_variables_and_combining_gives_their_product():
    sky = MassFunction({"rain": 0.75, ...: 0.25}, ["rain", "sun"])
    road = MassFunction({"wet": 0.5, "dry": 0.5})
    joint_frame = list(itertools.product(sky.frame, road.frame))
    joint = sky.extend(joint_frame, 0) & road.extend(joint_frame, 1)
    assert joint["rain", "wet"] == 0.375
    assert (joint.marginal(0), joint.marginal(1)) == (sky, road)
    assert sky.extend(joint_frame, 0).marginal(1) == MassFunction.vacuous(road.frame)
    assert joint.marginal([1, 0])["wet", "rain"] == 0.375
    assert eval(repr(joint)) == joint


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.coarsen({"x": ["a", "b"], "y": ["b"]}), "'b' is in two groups"),
        (lambda m: m.refine({"z": ["x", "y"]}), "'z' is not a class"),
        (lambda m: m.refine({"a": ["b", "x"]}), "names a class twice"),
        (lambda m: m.refine({"a": []}), "at least one part"),
        (lambda m: m.extend([("a", 1), ("c", 1)], 0), "axis 0 of the joint frame has the classes"),
        (lambda m: m.marginal(0), "made of tuples"),
    ],
)
def test_a_bad_change_of_frame_is_named(call, message):
    with pytest.raises(EvinetError, match=message):
        call(MassFunction({"a": 0.5, "b": 0.5}))
