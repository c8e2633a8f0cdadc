"""Floors under the figures on real cases that were left out of the fit. docs/accuracy.md has the figures."""

from itertools import combinations

import numpy as np
import pytest

from evinet.cli.labelled import read_cases
from evinet.diagnosis.evaluation import OURS, compare_methods, fit_folds, held_out_predictions
from evinet.diagnosis.scoring import score, type_score
from evinet.gas import GASES
from evinet.model import Recipe, load_model, train
from evisim.sensors import BrokenNodes, measure


@pytest.fixture(scope="module")
def cases(dga):
    return read_cases([dga / "cases.csv", dga / "fleet.csv"], None, None, label="auto")[0]


@pytest.fixture(scope="module")
def five_folds(cases, tmp_path_factory, worker_id):
    """The fits, kept in files so that the processes of one test run share them."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    fits = []
    for number, held in enumerate(cases.folds(5, 0)):
        if not (path := folder / f"held-out-{number}.json").exists():
            train(cases[~held]).save(path)
        fits.append((held, load_model(path)))
    return fits


@pytest.fixture
def held_out(five_folds):
    return lambda values: held_out_predictions(five_folds, values)


def only(gases, cases):
    return np.where(np.isin(GASES, gases), cases.values, np.nan)


def test_the_type_is_found_on_sources_that_the_fit_never_saw(cases):
    fits = fit_folds(cases, [cases.sources == source for source in np.unique(cases.sources)], Recipe())
    scores = {method: type_score(found, cases) for method, found in compare_methods(cases, fits).items()}
    ours, triangle = scores.pop(OURS), scores["Duval triangle 1"]
    assert (triangle.exact, triangle.family) == pytest.approx((0.598, 0.835), abs=1e-3)
    assert ours.exact > max(0.70, *(other.exact + 0.03 for other in scores.values()))
    assert ours.family > 0.925
    assert ours.coverage > 0.85


def test_the_type_is_found_in_five_folds(cases, held_out):
    assert type_score(held_out(cases.values), cases).exact > 0.74


def test_inspected_cases_are_typed_as_well_as_by_duvals_triangle(cases, held_out):
    inspected = cases.sources == "li2019"
    assert type_score(held_out(cases.values)[inspected], cases[inspected]).exact > 0.83


def test_the_answer_holds_the_type_nine_times_in_ten_with_two_types(cases, held_out):
    found = type_score(held_out(cases.values), cases)
    assert found.coverage >= 0.9
    assert found.answer_size <= 2


def test_the_types_probability_is_calibrated(cases, held_out):
    assert type_score(held_out(cases.values), cases).calibration_error <= 0.05


def test_the_answer_holds_the_type_whichever_gases_are_missing(cases, held_out):
    for gases in (gases for size in range(1, 5) for gases in combinations(GASES, size)):
        assert type_score(held_out(only(gases, cases)), cases).coverage > 0.9, gases


def test_nodes_with_different_gases_do_better_together(cases, held_out):
    hydrogen, hydrocarbons = only(["h2", "c2h6"], cases), only(["ch4", "c2h4", "c2h2"], cases)
    alone = [type_score(held_out(values), cases).exact for values in (hydrogen, hydrocarbons)]
    assert type_score(held_out(np.stack([hydrogen, hydrocarbons], axis=1)), cases).exact > max(alone)


def test_five_nodes_in_one_tank_are_no_surer_than_they_should_be(cases, held_out):
    values = measure(cases.values, 5, noise=0.15, faults=[], seed=0)
    assert type_score(held_out(values), cases).calibration_error < 0.06


@pytest.mark.parametrize("kind", ["stuck", "gain", "drift", "noisy", "silent"])
def test_two_bad_nodes_in_five_cost_at_most_two_points(kind, cases, held_out):
    sound, broken = (
        held_out(measure(cases.values, 5, noise=0.15, faults=faults, seed=0))
        for faults in ([], [BrokenNodes(kind, 2)])
    )
    assert type_score(broken, cases).exact > type_score(sound, cases).exact - 0.02
    published = cases.sources != "cpfl"  # cases.csv
    assert (
        score(broken[published], cases[published]).right
        > score(sound[published], cases[published]).right - 0.02
    )
    assert score(broken, cases).missed < score(sound, cases).missed + 0.01


def test_the_built_in_model_does_no_worse_on_the_cases_that_it_saw(cases, held_out):
    built_in = held_out_predictions([(np.ones(len(cases), bool), load_model())], cases.values)
    assert type_score(built_in, cases).exact > type_score(held_out(cases.values), cases).exact
