"""How urgent a transformer is. The samples are made up; test_fleets.py has the real ones."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from evinet.assets import ACT, CONDITIONS, INVESTIGATE, NORMAL, UNKNOWN, WATCH, Asset, Limit
from evinet.diagnosis import Context, Trend, advise, diagnose, explain, look_back, stack, with_trends
from evinet.errors import EvinetError
from evinet.gas import GASES, limits_for
from evinet.model import load_model, train
from tests.support.models import cases_of, fitted

nan = np.nan
DAY = 86400
START = 1_600_000_000  # 13 September 2020
HEALTHY, HOT, ARCING = [8, 4, 3, 2, 0], [10, 30, 10, 90, 0], [700, 200, 25, 380, 450]
ASSETS = [
    Asset("plain"),
    Asset("young", sealed=False, year=2018),
    Asset("old", sealed=True, year=1970),
    Asset("ester", fluid="natural_ester"),
    Asset("own", limits={"c2h2": Limit(40, 41, 500), "h2": Limit(act=50), "c2h6": Limit(investigate=200)}),
]


def judged(samples, asset=ASSETS[0], laboratory=True, **others):
    context = Context(others, [asset] * len(samples), np.full(len(samples), START), laboratory)
    return diagnose(load_model(), samples, context=context)


def record(sample, asset=ASSETS[0], laboratory=True, **others):
    return next(judged([sample], asset, laboratory, **{k: [v] for k, v in others.items()}).records())


def history(days, samples, asset=ASSETS[0], degassed=(), series=None, **others):
    context = Context(others, [asset] * len(days), START + DAY * np.array(days, float), True)
    series = np.zeros(len(days)) if series is None else series
    past = look_back(load_model(), samples, context, series, {0: [START + DAY * day for day in degassed]})
    return diagnose(load_model(), samples, context=replace(context, past=past))


def ethylene(*levels):
    return [[10, 5, 3, level, 0] for level in levels]


def random_gases(rng, *shape):
    gases = np.exp(rng.normal([3, 3, 3, 2, -1], 1.3, (*shape, 5))).round(1)
    return np.where(rng.random(gases.shape) < 0.03, nan, gases)


def random_histories(rng, count=500, length=6):
    days = rng.choice([1, 20, 100, 180, 340, 370, 900], (count, length)).cumsum(axis=1)
    samples = random_gases(rng, count, 1) * np.exp(rng.normal(0, 0.35, (count, length, 5)).cumsum(axis=1))
    return days, samples, np.repeat(np.arange(count), length)


@pytest.mark.parametrize("asset", ASSETS, ids=lambda asset: asset.id)
@pytest.mark.parametrize("dated", [False, True])
def test_more_of_a_gas_never_lowers_the_condition_the_urgency_or_the_risk(asset, dated):
    rng = np.random.default_rng(0)
    days, samples, series = random_histories(rng)
    co = rng.choice([200, 600, 1100, 2500], days.size)

    def last(values):
        found = history(
            days.ravel(), values.reshape(-1, 5), asset, (), series if dated else series * 0 - 1, co=co
        )
        return found[5::6]

    before = last(samples)
    assert set(before.condition) >= {WATCH, INVESTIGATE, ACT}
    for gas in range(5):
        more = samples.copy()
        more[:, -1, gas] += rng.choice([0.1, 1, 10, 100, 1000], len(more)) * rng.random(len(more))
        after = last(more)
        for name in ("condition", "urgency", "risk"):
            assert (getattr(after, name) >= getattr(before, name) - 1e-12).all(), (name, GASES[gas])


def test_a_resample_that_confirms_a_new_rise_never_lowers_the_condition():
    rng = np.random.default_rng(1)
    days, samples, _ = random_histories(rng, length=4)
    days[:, -1] = days[:, -2] + rng.integers(330, 400, len(days))  # a yearly sample
    days = np.hstack([days, days[:, -1:] + [1, 14, 45, 120, 300]])
    samples = np.hstack([samples, np.repeat(samples[:, -1:], 5, axis=1)])
    found = history(days.ravel(), samples.reshape(-1, 5), series=np.repeat(np.arange(len(days)), 9))
    conditions, rose = found.condition.reshape(-1, 9), found.rising.any(axis=1)[3::9]
    assert rose.sum() > 50
    assert (conditions[rose, 4:] >= conditions[rose, 3:4]).all()


@pytest.mark.parametrize("asset", ASSETS, ids=lambda asset: asset.id)
def test_each_gas_alone_crosses_its_limits_where_they_are_stated(asset):
    for place, gas in enumerate(GASES):
        for condition, level in enumerate(limits_for(asset, START)[gas], WATCH):
            samples = np.outer([0.999 * level, 1.001 * level], np.arange(5) == place)
            below, above = judged(samples, asset).condition
            assert below < condition <= above, (gas, level)


def test_the_record_moves_the_limits():
    young, old, ester = (limits_for(asset, START) for asset in ASSETS[1:4])
    assert young["ch4"].watch < limits_for(ASSETS[0])["ch4"].watch < old["ch4"].watch
    assert record([5, 2, 200, 1, 0])["condition"] == "watch"
    assert ester["c2h6"].watch > 200
    assert record([5, 2, 200, 1, 0], ASSETS[3])["condition"] == "normal"


def test_the_users_limits_relax_tighten_and_cover_other_channels():
    asset = Asset("T", limits={"c2h2": Limit(watch=40), "moisture": Limit(20, 30, 50)})
    assert [record([5, 2, 1, 1, c2h2], asset)["condition"] for c2h2 in (10, 45)] == ["normal", "watch"]
    wet = record(HEALTHY, asset, moisture=35)
    assert (wet["condition"], wet["diagnosis"], wet["readings"]["moisture"]) == ("investigate", None, 35)
    assert "over its limit of 30 ppm" in advise(judged([HEALTHY], asset, moisture=[35]), 0).reason


def test_a_settled_level_is_only_watched_but_never_below_act_or_the_users_limit():
    years = [0, 365, 730, 1095]
    assert history(years, [HOT] * 4).condition.tolist() == [INVESTIGATE, WATCH, WATCH, WATCH]
    assert history([0, 30], [HOT] * 2).condition.tolist() == [INVESTIGATE] * 2
    assert history(years, [ARCING] * 4).condition.tolist() == [ACT] * 4
    strict = Asset("T", limits={"c2h4": Limit(investigate=85)})
    assert history(years, [HOT] * 4, strict).condition.tolist() == [INVESTIGATE] * 4


def test_a_level_that_has_stood_for_years_ranks_under_a_lower_one_that_climbs():
    years = [0, 365, 730, 1095]
    flat, climbing = history(years, ethylene(*[900] * 4)), history(years, ethylene(5, 20, 90, 220))
    assert flat.condition[-1] == climbing.condition[-1] == ACT
    assert flat.urgency[-1] < climbing.urgency[-1]
    assert (np.diff(judged(ethylene(300, 3000, 30_000, 300_000)).urgency) > 0.5).all()


def test_a_rise_is_measured_over_a_year_and_from_earlier_rows_only():
    found = history([400, 0, 380], ethylene(48, 2, 45))
    assert found.condition.tolist() == [INVESTIGATE, NORMAL, INVESTIGATE]
    assert found.rates[0, 3] == pytest.approx(46 / 400 * 365.25)
    assert np.isnan(found.rates[1]).all()
    advice = advise(found, 0)
    assert advice.reason.startswith("Ethylene is 48 ppm, rising by 42 ppm a year.")
    assert (advice.gases, advice.resample_by) == (("c2h4",), date(2021, 11, 17))


@pytest.mark.parametrize(
    ("days", "levels", "rate"),
    [
        ([0, 369, 732], (nan, 2.5, 48.5), 46),  # the second sample is two days short of a year older
        ([0, 365, 730], (2, nan, 48), 23),
        ([0, 400, 500, 600, 1000], (2, nan, nan, nan, 60), 21),
    ],
)
def test_a_gas_that_the_sample_of_a_year_before_lacks_is_compared_with_another(days, levels, rate):
    found = history(days, ethylene(*levels))
    assert (found.condition[-1], found.rising[-1, 3]) == (INVESTIGATE, True)
    assert found.rates[-1, 3] == pytest.approx(rate, abs=0.5)


def test_a_level_that_creeps_up_year_after_year_is_neither_settled_nor_flat():
    years = [0, 365, 730, 1095]
    creeping = history(years, ethylene(80, 100, 120, 140))
    assert creeping.condition[-2:].tolist() == [INVESTIGATE] * 2
    slower = history(years, ethylene(100, 115, 130, 145))
    assert "not risen" not in advise(creeping, 3).reason + advise(slower, 3).reason
    assert "not risen" in advise(history(years, ethylene(140, 130, 145, 141)), 3).reason


def test_a_reason_names_the_other_likely_faults_and_acetylene_is_always_followed_up():
    found = judged([[24, 36, 72, 20, 4]])
    advice = advise(found, 0)
    assert found.classes[found.diagnosis[0]] == "T1"
    assert "It could also be D" in advice.reason
    assert "sparking" in advice.action
    assert "C2H2" not in next(line for line in explain(found, 0).sentences if "rests most on" in line)
    assert "sparking" in advise(judged([[nan, nan, nan, nan, 50]]), 0).action
    assert "sparking" not in advise(judged([HOT]), 0).action


def test_a_reason_says_when_gases_that_are_each_within_their_limit_add_up():
    assert "together" in advise(judged([[24, 36, 72, 20, 0]]), 0).reason
    assert "together" not in advise(judged([HOT]), 0).reason


def test_a_rise_is_measured_from_a_degassing_whether_or_not_it_was_recorded():
    assert history([0, 300, 360], ethylene(1500, 5, 48)).condition[-1] == INVESTIGATE
    days, samples = [0, 300, 400], ethylene(110, 40, 100)
    assert history(days, samples).condition[-1] == WATCH
    assert history(days, samples, degassed=[290]).condition[-1] == INVESTIGATE


def test_a_missing_gas_is_named_and_never_gives_normal_alone():
    found = judged([[8, 4, 3, 2, nan]])
    assert (found.condition[0], found.answer.sum() > 1) == (NORMAL, True)
    assert "C2H2 not measured" in advise(found, 0).reason


def test_a_laboratorys_other_gases_prove_a_clean_sample_and_a_monitors_do_not():
    assert record([0] * 5, co=12)["condition"] == "normal"
    assert record([0] * 5, laboratory=False, co=12)["condition"] is None
    assert record([0] * 5, co=0)["condition"] is None


def test_no_type_is_named_that_the_gases_cannot_support():
    alone = [record([h2, nan, nan, nan, nan]) for h2 in (12, 100, 5000)]
    assert [(r["condition"], r["diagnosis"]) for r in alone] == [
        ("normal", "Normal"),
        ("watch", None),
        ("act", None),
    ]
    samples = random_gases(np.random.default_rng(2), 2000) * 20
    samples[:, 4] = 0
    found = judged(samples)
    arcs = [found.classes.index(name) for name in ("D1", "D2")]
    assert not found.probability[:, arcs].any()
    assert not found.answer[:, arcs].any()


def test_the_probabilities_give_normal_what_the_risk_leaves():
    found = judged(random_gases(np.random.default_rng(3), 500))
    np.testing.assert_allclose(found.probability[:, found.normal], 1 - found.risk)
    np.testing.assert_allclose(found.probability.sum(axis=1), 1)
    assert ((found.diagnosis == found.normal) == (found.condition == NORMAL)).all()
    assert (found.answer[:, found.normal] == (found.condition < ACT)).all()


def test_paper_is_watched_and_investigated_where_confirmed_or_worsening():
    alone = record(HEALTHY, co=1800, co2=4000)
    assert (alone["condition"], alone["findings"], alone["diagnosis"]) == ("watch", ["paper"], None)
    assert record([20, 50, 20, 30, 0], co=1800, co2=4000)["condition"] == "investigate"
    assert history([0, 365], [HEALTHY] * 2, co=[500, 1400]).condition[-1] == INVESTIGATE
    assert history([0, 365], [HEALTHY] * 2, co=[1300, 1400]).condition[-1] == WATCH


def test_a_finding_that_explains_the_gases_away_lowers_nothing():
    stray, leak = record([250, 12, 8, 1, 0]), record([12, 5, 3, 12, 35])
    assert (stray["condition"], stray["findings"]) == ("investigate", ["stray_gassing"])
    assert (leak["condition"], leak["findings"]) == ("act", ["tap_changer_leak"])


def test_a_tap_changer_is_judged_by_triangle_2():
    changer = Asset("T", compartment="tap_changer")
    switching, coking = record([900, 210, 40, 380, 1900], changer), record([300, 900, 300, 3000, 90], changer)
    assert (switching["condition"], switching["findings"]) == ("normal", [])
    assert {m: zone for m, zone in switching["methods"].items() if zone} == {"duval_triangle_2": "N"}
    assert (coking["condition"], coking["diagnosis"]) == ("act", "T3")
    assert record([900, 210, 40, 380, nan], changer)["condition"] is None
    assert "does not apply" in advise(judged([ARCING], changer), 0).reason


def test_an_ester_is_typed_by_triangle_3():
    sample = [50, 650, 300, 350, 0]
    found = record(sample, ASSETS[3])
    assert (found["diagnosis"], found["methods"]["duval_triangle_3"]) == ("T1", "T1")
    assert record(sample)["methods"]["duval_triangle_1"] == "T2"
    assert record(sample, Asset("T", fluid="silicone"))["diagnosis"] is None


def test_a_zone_that_spans_arcs_and_heat_names_no_type():
    mixed = judged([[60, 100, 120, 140, 12]], Asset("T", fluid="synthetic_ester"))
    assert (mixed.zones()["duval_triangle_3"][0], mixed.diagnosis[0]) == ("DT", -1)
    assert {"D1", "T3"} <= set(next(mixed.records())["answer"])
    assert "Duval triangle 3 gives DT" in advise(mixed, 0).reason
    assert "training" not in advise(judged([[20, 5, 900, 3, 0]], ASSETS[3]), 0).reason


def test_a_trend_raises_everything_together_and_lowers_nothing():
    found = judged([[70, 4, 3, 2, 0], ARCING, [nan] * 5, HEALTHY], laboratory=False)
    burst = Trend(INVESTIGATE, {"h2": 900.0}, ("h2",))
    raised = with_trends(found, [burst, burst, burst, None])
    assert raised.condition.tolist() == [INVESTIGATE, ACT, UNKNOWN, NORMAL]
    first = next(raised.records())
    assert first["findings"] == ["rising"]
    assert first["diagnosis"] in set(first["answer"]) - {"Normal"}
    assert first["probability"]["Normal"] == pytest.approx(1 - first["risk"], abs=1e-6)
    assert sum(first["probability"].values()) == pytest.approx(1)
    assert (raised.risk[0] > found.risk[0], *(raised.urgency[:2] > found.urgency[:2])) == (True,) * 3
    assert "rising by 900 ppm a year" in advise(raised, 0).reason


def test_a_model_without_ethane_is_of_a_transformer_too():
    noise = np.exp(np.random.default_rng(0).normal(0, 0.2, (90, 4)))
    values = np.repeat([[8, 4, 2, 0.1], [700, 200, 380, 450], [200, 600, 1500, 2]], 30, axis=0) * noise
    cases = cases_of(values, np.repeat(["Normal", "D2", "T3"], 30).tolist())
    model = train(replace(cases, features=("h2", "ch4", "c2h4", "c2h2")))
    zeros, arc = diagnose(model, [[0, 0, 0, 0], [700, 200, 380, 450]]).records()
    assert (zeros["condition"], zeros["diagnosis"]) == (None, None)
    assert (arc["condition"], arc["diagnosis"], arc["methods"]["duval_triangle_1"]) == ("act", "D2", "D2")


def test_another_machines_condition_follows_its_risk():
    noise = np.random.default_rng(0).normal(0, 0.5, (60, 2))
    model = train(cases_of(np.repeat([[1, -20], [9, 60]], 30, axis=0) + noise, ["ok"] * 30 + ["worn"] * 30))
    found = diagnose(model, [[1, -20], [9, 60], [nan, nan]])
    assert [CONDITIONS[c] for c in found.condition[:2]] + [found.condition[2]] == ["normal", "act", UNKNOWN]
    flowers, values = fitted("iris")
    assert set(diagnose(flowers, values).condition) == {WATCH}


def test_stacked_diagnoses_keep_their_records():
    one, two = judged([HEALTHY], co=[300]), diagnose(load_model(), [[ARCING, HEALTHY, ARCING]])
    first, second = stack([one, two]).records()
    assert second == next(two.records())
    assert first["readings"]["co"] == 300
    assert [node["condition"] for node in first["nodes"]] == ["normal", None, None]


def test_a_context_of_other_rows_is_refused():
    with pytest.raises(EvinetError, match="does not fit"):
        diagnose(load_model(), [HEALTHY] * 3, context=Context({"co": [1, 2]}))
