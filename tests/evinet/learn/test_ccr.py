import numpy as np
from sklearn.datasets import load_iris, load_wine

from evinet.learn import CCR


def test_meta_centres_are_equally_far_from_their_classes():
    model = CCR().fit(*load_wine(return_X_y=True))
    assert len(model.centers_) > 3
    for members, centre in zip(model.focal_sets_[3:-1], model.centers_[3:], strict=True):
        distances = np.linalg.norm((centre - model.centers_[:3]) / model.deviations_[:3], axis=1)
        assert np.ptp(distances[members]) < 1e-6


def test_classes_with_another_between_them_form_no_meta_class():
    model = CCR().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    assert model.predict_partition([[0]]).names == ["a", "b", "c", "a|b", "b|c", "ignorance"]


def test_units_do_not_matter():
    X, y = load_iris(return_X_y=True)
    scaled = X * [1e-6, 1, 1e6, 10]
    np.testing.assert_allclose(
        CCR().fit(scaled, y).predict_mass(scaled), CCR().fit(X, y).predict_mass(X), atol=1e-6
    )


def test_a_row_on_a_class_centre_gives_its_meta_classes_nothing():
    model = CCR().fit([[0], [2], [4], [6]], list("aabb"))
    assert model.predict_partition([[1]]).to_frame()["a|b"][0] == 0


def test_no_equidistant_point_is_nearer_than_the_centre():
    # On a line, two classes of deviations 1 and 3 are equally far from two points: -2 and 1.
    model = CCR().fit([[-1], [0], [1], [1], [4], [7]], list("aaabbb"))
    np.testing.assert_allclose(model.centers_[2], [1])
