import numpy as np
import pytest

from evinet import belief
from evinet.diagnosis import diagnose
from evinet.learn.regions import log_transfer
from evinet.model import load_model
from evinet.model.evidence import measured_masks
from evinet.model.fusing import active_views
from evinet.model.views import View, view_terms


def test_evidence_is_the_papers_masses_fused_by_the_correlation_belief_function():
    model, sample = load_model(), np.array([230.0, 41, 5, 60, 80])
    levels, sources = model.scales.levels(sample), []
    for view in active_views(model.views, int(measured_masks(sample))):
        terms = view_terms(view.kind, view.floors, levels[list(view.features), None])[:, 0]
        distances = np.linalg.norm(np.einsum("jrc,jc->jr", view.whitening, terms - view.centres), axis=1)
        f = np.exp(log_transfer(distances, view.radius, 1.0))
        sources.append(belief.from_classes(f @ view.members / f.sum()))
    assert len(sources) > 1
    fused, evidence = belief.combine(sources, rule="cbf"), model.evidence(sample)
    assert evidence.masses[:-1] == pytest.approx(fused[evidence.sets[:-1]], abs=1e-3)
    assert evidence.masses[:-1] == pytest.approx(np.sort(fused)[:-16:-1], abs=1e-3)
    assert evidence.plausibility[list(model.in_frame)] == pytest.approx(belief.contour(fused), abs=0.02)


def test_masses_are_shown_by_named_sets():
    model = load_model()
    d1, d2 = (1 << model.frame.index(name) for name in ("D1", "D2"))
    words = [d2, 35_500, d1 | d2, 1000, *[0] * 26, 2 ** len(model.frame) - 1, 13_500]
    evidence = model.decode([words], [0])
    assert model.named_masses(evidence) == [{"D2": 0.71, "D1|D2": 0.02, "|".join(model.frame): 0.27}]
    plausibility = dict(zip(model.classes, evidence.plausibility[0], strict=True))
    assert (plausibility["D2"], plausibility["D1"], plausibility["T1"]) == (1, 0.29, 0.27)


def test_random_words_give_valid_mass_functions_and_change_the_diagnosis():
    model, values = load_model(), np.exp(np.random.default_rng(1).normal(5, 1, (200, 5)))
    random = np.random.default_rng(0)
    words = random.integers(0, 65536, (200, model.mass_words))
    words[100:, 3::2] //= 100  # one set stands out, as in a real node's masses
    evidence = model.decode(words, np.zeros(200))
    assert [sum(named.values()) for named in model.named_masses(evidence)] == pytest.approx([1] * 200)
    own, altered = diagnose(model, values, model.evidence(values)), diagnose(model, values, evidence)
    assert np.mean(altered.diagnosis != own.diagnosis) > 0.25


@pytest.mark.parametrize(
    ("claimed", "sample"), [("D1", [700, 200, 25, 380, 450]), ("T1", [90, 400, 150, 500, 0])]
)
def test_the_diagnosis_follows_the_masses_that_were_sent(claimed, sample):
    model = load_model()
    words = [1 << model.frame.index(claimed), 50_000, *[0] * 28, 2 ** len(model.frame) - 1, 0]
    assert model.classes[diagnose(model, [sample]).diagnosis[0]] != claimed
    assert model.classes[diagnose(model, [sample], model.decode([words], [0])).diagnosis[0]] == claimed


def test_a_compound_prototype_shares_its_mass_among_its_classes():
    members = np.array([[True, False, False], [False, True, True]])
    view = View("levels", (0,), False, members, np.array([[0.2], [0.4]]), np.ones((2, 1, 1)), np.zeros(2))
    assert view.pignistic(np.array([[0.3]]))[0][:, 0] == pytest.approx([0.5, 0.25, 0.25])


@pytest.mark.parametrize("mask", range(1, 32))
def test_every_subset_of_the_gases_is_used_whole(mask):
    views = list(active_views(load_model().views, mask))
    assert any(view.needs == mask for view in views)
    assert sum(view.fallback for view in views) <= 1
