import itertools

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import rand_score

from evinet import CCM, ECM, EvinetError, MassFunction, credal_rand_index

X = load_iris().data
FIRST, SECOND = (model.fit(X).predict_partition(X[::15]) for model in (ECM(3, delta=2), CCM(2, delta=1)))


def relation(partition, i, j):
    """The mass function on whether rows i and j share a cluster, from every pair of their focal sets."""
    masses = dict.fromkeys([(), "same", "different", ...], 0.0)
    one, other = (partition.mass_function(row).focal_sets().items() for row in (i, j))
    for (a, mass), (b, other_mass) in itertools.product(one, other):
        if not (a and b):
            verdict = ()
        elif not set(a) & set(b):
            verdict = "different"
        else:
            verdict = "same" if len(a) == len(b) == 1 else ...
        masses[verdict] += mass * other_mass
    return MassFunction(masses, ["same", "different"])


@pytest.mark.parametrize(("kind", "measure"), [("similarity", "jousselme"), ("consistency", "conflict")])
def test_it_equals_its_definition_and_is_symmetric(kind, measure):
    pairs = itertools.combinations(range(10), 2)
    differences = [getattr(relation(FIRST, *pair), measure)(relation(SECOND, *pair)) for pair in pairs]
    assert credal_rand_index(FIRST, SECOND, kind) == pytest.approx(1 - np.mean(differences))
    assert credal_rand_index(SECOND, FIRST, kind) == pytest.approx(1 - np.mean(differences))


@pytest.mark.parametrize("kind", ["similarity", "consistency"])
def test_on_labels_it_is_the_rand_index(kind):
    first, second = np.random.default_rng(0).integers(4, size=(2, 500))
    assert credal_rand_index(first, second, kind) == pytest.approx(rand_score(first, second))


def test_a_partition_is_wholly_similar_to_itself():
    assert credal_rand_index(FIRST, FIRST) == 1


def test_partitions_of_different_rows_are_refused():
    with pytest.raises(EvinetError, match="got 10 and 3"):
        credal_rand_index(FIRST, [0, 1, 1])
