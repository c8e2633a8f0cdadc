import pickle

import numpy as np
import pytest

from evinet import EvinetError, MassFunction

GAITS = ["walk", "run", "rest"]


def test_a_word_is_one_class_and_not_its_letters():
    masses = MassFunction({"walk": 0.6, ("walk", "run"): 0.4})
    assert masses.frame == ("walk", "run")
    assert (masses["walk"], masses.belief("walk"), masses.plausibility("run")) == (0.6, 0.6, 0.4)
    assert MassFunction({"walk": 1}, frame="walk").frame == ("walk",)
    with pytest.raises(EvinetError, match="'ab' is not a class"):
        MassFunction({"ab": 1}, frame=["a", "b"])


def test_sets_may_be_spelt_in_any_order_and_container():
    masses = MassFunction({frozenset({"rest", "walk"}): 0.25, ...: 0.5, (): 0.25}, GAITS)
    assert masses["rest", "walk"] == masses[["walk", "rest"]] == masses[{"walk", "rest"}] == 0.25
    assert masses.focal_sets() == {(): 0.25, ("walk", "rest"): 0.25, tuple(GAITS): 0.5}


def test_classes_need_not_be_text():
    assert MassFunction({3: 0.5, (3, 7): 0.5}).pignistic() == {3: 0.75, 7: 0.25}


def test_sources_are_matched_by_name_and_not_by_position():
    first = MassFunction({"walk": 0.5, ("run", "rest"): 0.5}, GAITS)
    second = MassFunction({"run": 0.5, ("walk", "rest"): 0.5}, ["run", "rest", "walk"])
    expected = {("walk",): 1 / 3, ("run",): 1 / 3, ("rest",): 1 / 3}
    assert first.combine(second).focal_sets() == pytest.approx(expected)
    assert first.combine(second) == second.combine(first) != first


def test_rules_and_options_are_those_of_the_arrays():
    walk, run = (MassFunction({gait: 1}, GAITS) for gait in GAITS[:2])
    assert walk.combine(run, rule="er", weights=1, reliabilities=[0.9, 0.1])["walk"] == pytest.approx(0.9)
    assert walk.discount(0.75) == MassFunction({"walk": 0.75, ...: 0.25}, GAITS)


def test_it_survives_printing_and_pickling():
    masses = MassFunction({"walk": 0.5, ("run", "rest"): 0.25, (): 0.25}, GAITS)
    assert eval(repr(masses)) == pickle.loads(pickle.dumps(masses)) == masses


def test_the_operators_are_dempsters_rule_and_the_disjunctive_rule():
    first, second = MassFunction({"walk": 0.5, ...: 0.5}, GAITS), MassFunction({"run": 1}, GAITS)
    assert first & second == second
    assert first | second == MassFunction({("walk", "run"): 0.5, ...: 0.5}, GAITS)


def test_rounded_masses_can_be_rescaled():
    assert MassFunction(dict.fromkeys(GAITS, 0.33), rescale=True)["run"] == pytest.approx(1 / 3)


def test_a_large_one_prints_briefly():
    wide = MassFunction({7: 0.5, tuple(range(500)): 0.25, ...: 0.25}, range(1000))
    assert repr(wide) == (
        "MassFunction({7: 0.5, (0, 1, 2, <496 more>, 499): 0.25, ...: 0.25}, "
        "frame=(0, 1, 2, <996 more>, 999))"
    )
    flat = MassFunction(dict.fromkeys(range(1000), 0.001))
    assert "<980 more with less mass>" in repr(flat)
    assert str(flat).splitlines()[-1] == "and 980 more with less mass"


def test_it_keeps_its_own_copy():
    array = np.array([0.0, 1.0])
    masses = MassFunction(array, ["walk"])
    array[:] = 7
    assert masses["walk"] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MassFunction({"walk": 0.7, "run": 0.7}), "sum to 1.4"),
        (lambda: MassFunction({"wlak": 1}, GAITS), "'wlak' is not a class"),
        (lambda: MassFunction({("walk", "run"): 0.5, ("run", "walk"): 0.5}), "given a mass twice"),
        (lambda: MassFunction({"walk": 0.5, ...: 0.5}), "give the frame"),
        (lambda: MassFunction([0, 1], GAITS), "3 classes need 8 masses"),
        (lambda: MassFunction({"walk": 1}, ["walk", "walk"]), "names a class twice"),
        (lambda: MassFunction({"walk": 1}).combine(MassFunction({"run": 1})), "the frames differ"),
        (lambda: MassFunction({"walk": 1}).combine([0, 1]), "others of its kind"),
        (lambda: np.array([MassFunction({"walk": 1})] * 2), r"pass its \.array"),
        (
            lambda: MassFunction({"walk": 0.33, "run": 0.33, "rest": 0.33}),
            "if they were rounded, use rescale",
        ),
        (lambda: MassFunction({"walk": 0, "run": 0}, rescale=True), "sum to 0"),
        (lambda: MassFunction({"walk": -1, "run": -1}, rescale=True), "negative mass"),
        (lambda: MassFunction({0: 1}, range(40)).array, "1 to 20 classes; got 40"),
        (lambda: MassFunction({0: 1}, range(30_000)), "1 to 20,000 classes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(EvinetError, match=message):
        call()
