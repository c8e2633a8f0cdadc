"""The learners that make one source of each feature: triangular fuzzy numbers, and reference values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, make_blobs

from evinet import belief
from evinet.errors import EvinetError
from evinet.learn import CorrelationBeliefClassifier, MICERClassifier, MICERRegressor

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("rule", [rule for rule in belief.RULES if rule != "bold"])
def test_every_rule_can_fuse_the_features(rule):
    model = CorrelationBeliefClassifier(rule, reliability=0.9).fit(X, y)
    assert_allclose(model.predict_mass(X).sum(axis=1), 1)
    assert model.score(X, y) > (0.6 if rule == "disjunctive" else 0.85)


def test_total_conflict_is_an_outlier_and_spares_the_other_rows():
    model = CorrelationBeliefClassifier("dempster").fit([[0, 0], [2, 2], [3, 3], [5, 5]], list("aabb"))
    assert model.predict_partition([[1, 4], [1, 1]]).to_frame()["empty"].tolist() == [1, 0]


def test_the_rules_options_are_passed_on():
    only_petal_width = {"weights": [0, 0, 0, 1], "reliabilities": [0, 0, 0, 1]}
    model = CorrelationBeliefClassifier("er", rule_options=only_petal_width).fit(X, y)
    alone = CorrelationBeliefClassifier("dempster").fit(X[:, 3:], y)
    assert_allclose(model.predict_mass(X), alone.predict_mass(X[:, 3:]), atol=1e-12)


def test_a_class_with_one_value_has_full_membership_there():
    assert CorrelationBeliefClassifier().fit([[0.1]] * 3 + [[1], [3]], list("bbbaa")).predict([[0.1]]) == [
        "b"
    ]


@pytest.mark.parametrize("rule", ["micer", "er"])
def test_direct_evidence_is_the_rule_on_reference_beliefs(rule):
    references = [[5, 6, 7], [3.4, 3, 2.7], [1, 4, 6], [0, 1.3, 2]]
    terms = {"weights": [0.5, 0.2, 0.9, 1], "reliabilities": [0.6, 0.7, 0.8, 0.9]}
    model = MICERClassifier(rule, references=references, evidence="direct", **terms).fit(X, y)
    sources = np.stack(
        [belief.reference_beliefs(*each) for each in zip(X.T, references, strict=True)], axis=1
    )
    if rule == "micer":
        terms["dependence"] = model.dependence_
        assert_allclose(model.dependence_, [belief.mic(X[:, j], X[:, j + 1]) for j in range(3)], rtol=0.01)
    expected = belief.combine(belief.from_classes(sources), rule, **terms)
    assert_allclose(model.predict_partition(X).to_dense(), expected, atol=1e-12)


@pytest.mark.parametrize("rule", ["mler", "maker"])
def test_two_features_give_the_joint_rule_on_their_counts(rule):
    counts = np.array([[[9, 1], [2, 6]], [[1, 7], [8, 3]]])  # first value, second value, class
    cells = np.repeat(list(np.ndindex(2, 2, 2)), counts.ravel(), axis=0)
    model = MICERClassifier(rule, references=[[0, 1]] * 2, weights=[0.9, 0.6], reliabilities=[0.7, 0.5])
    model.fit(cells[:, :2], cells[:, 2])
    first, second, joint = map(belief.beliefs_from_counts, (counts.sum(axis=1), counts.sum(axis=0), counts))
    given = (first[0], second[1], joint[0, 1])
    if rule == "mler":
        expected = belief.mler(*given, weights=[0.9, 0.6], reliabilities=[0.7, 0.5])
    else:
        expected, _ = belief.maker(*given, weights=[0.9, 0.6, 0.54], reliabilities=[0.7, 0.5, 0.35])
    assert_allclose(model.predict_proba([[0, 1]])[0], expected)


def test_copies_count_once_even_across_a_missing_one():
    rows, labels = np.arange(100.0)[:, None], np.arange(100) // 50
    once = MICERClassifier().fit(rows, labels).predict_proba([[45]])
    copies = np.tile(rows, 3)
    assert_allclose(
        MICERClassifier().fit(copies, labels).predict_proba([[45] * 3, [45, np.nan, 45]]), [once[0]] * 2
    )
    assert MICERClassifier("er").fit(copies, labels).predict_proba([[45] * 3])[0, 0] > once[0, 0] + 0.05


def test_a_missing_source_passes_on_no_dependence_of_its_own():
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2
    rows = (random.normal(size=(400, 2)) + labels[:, None])[:, [0, 1, 1]]
    options = {"weights": 0.8, "references": 3, "order": "columns"}
    with_gap = MICERClassifier(**options).fit(rows, labels).predict_proba([[1.5, np.nan, 1.5]])
    assert_allclose(with_gap, MICERClassifier(**options).fit(rows[:, :2], labels).predict_proba([[1.5, 1.5]]))


def test_a_copy_of_a_column_with_many_ties_counts_once():
    rare = (np.arange(200) < 20).astype(float)[:, None]
    labels = (np.arange(200) < 30) ^ (np.arange(200) % 7 == 0)
    twice = MICERClassifier().fit(np.tile(rare, 2), labels)
    assert twice.dependence_ == pytest.approx([1])
    assert_allclose(twice.predict_proba([[1, 1]]), MICERClassifier().fit(rare, labels).predict_proba([[1]]))


def test_a_copy_is_fused_beside_its_original_wherever_it_stands():
    model = MICERClassifier().fit(X[:, [1, 0, 2, 3, 1]], y)
    first, second = sorted(model.order_.tolist().index(column) for column in (0, 4))
    assert second == first + 1
    assert model.dependence_[first] == pytest.approx(1)


def test_classes_that_the_data_cannot_tell_apart_tie():
    model = CorrelationBeliefClassifier().fit([[0], [1], [2]] * 2, list("aaabbb"))
    assert_allclose(model.predict_proba([[1], [0.5]]), 0.5)


def test_options_for_each_feature_skip_the_constant_ones():
    padded = np.insert(X, 1, 7, axis=1)
    options = {"weights": [0.9, 0.1, 0.5, 0.7, 0.6], "dependence": [0, 0.2, 0.4, 0.9]}
    plain = {"weights": [0.9, 0.5, 0.7, 0.6], "dependence": [0.2, 0.4, 0.9]}
    assert_allclose(
        CorrelationBeliefClassifier("micer", rule_options=options).fit(padded, y).predict_mass(padded),
        CorrelationBeliefClassifier("micer", rule_options=plain).fit(X, y).predict_mass(X),
    )


def test_micer_refuses_reliabilities_at_which_dependence_does_nothing():
    with pytest.raises(EvinetError, match="reliabilities below 1"):
        MICERClassifier(reliabilities=1).fit(X, y)


def test_noise_gets_little_weight():
    noise = np.random.default_rng(0).random(150)
    weights = MICERClassifier().fit(np.column_stack([X[:, 3], noise]), y).weights_
    assert weights[0] == 1
    assert weights[1] < 0.1


def test_a_hundred_classes():
    rows, labels = make_blobs(2000, n_features=8, centers=100, cluster_std=0.2, random_state=0)
    assert MICERClassifier("er", references=20).fit(rows, labels).score(rows, labels) > 0.95


def test_grades_follow_a_curve():
    random = np.random.default_rng(0)
    wear = random.uniform(0, 10, 400)
    rows = np.column_stack([wear**2, np.exp(-wear / 4)]) * random.normal(1, 0.03, (400, 2))
    model = MICERRegressor(grades=9, references=9).fit(rows[:300], wear[:300])
    assert model.score(rows[300:], wear[300:]) > 0.97


@pytest.mark.parametrize(
    "options",
    [{"evidence": "direct"}, {"references": [[0, 1]]}, {"references": [[0, 1]] * 4, "evidence": "direct"}],
)
def test_unusable_reference_values_are_refused(options):
    with pytest.raises(EvinetError, match="references"):
        MICERClassifier(**options).fit(X, y)


def test_the_cautious_rule_says_why_it_needs_a_discount():
    with pytest.raises(ValueError, match=r"cautious rule .* reliability below 1"):
        CorrelationBeliefClassifier("cautious").fit([[0], [1]], ["a", "b"])
