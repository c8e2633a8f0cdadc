import json

import numpy as np
import pytest

from evinet.assets import ACT, INVESTIGATE, WATCH
from evinet.diagnosis import Context, diagnose
from evinet.errors import EvinetError
from evinet.gas import zone_names
from evinet.model import load_model
from evinet.tables import read_table
from evisim.healthy_oil import FIT_FILE, NINE_GASES, OLDEST_YEARS
from evisim.scenarios.schema import Transformer
from evisim.transformers import FAULTS_IN_OIL, SIGNATURES, Episode, logged_oil, modelled_oil
from tests.support.healthy_oil import fit, routine_fleets

CO2, N2 = NINE_GASES.index("co2"), NINE_GASES.index("n2")
LOG = b"""Time,H2,CH4,C2H6,C2H4,C2H2
2020-02-01 00:00,40,4,1,1,0
2020-01-02 12:00,30,3,1,1,0
2020-01-02 00:00,20,2,1,1,0
2020-01-01 12:00,10,1,1,1,0
2020-01-01 00:00,,,,,
"""


def oil(seed=0, **keys):
    return modelled_oil(Transformer.model_validate({"name": "a", **keys}), 365, np.random.default_rng(seed))


def fault(day, kind, **more):
    return {"day": day, "class": kind, "ppm_per_day": 10, **more}


@pytest.mark.parametrize("kind", FAULTS_IN_OIL)
def test_each_signature_has_the_iec_ratios_of_its_class(kind):
    assert zone_names("iec_60599", np.array([SIGNATURES[kind][:5]]) * 20)[0] == kind


def test_a_healthy_unit_holds_its_levels_and_gasses_more_with_age_and_load():
    usual = oil()
    np.testing.assert_allclose(usual.at(365), usual.at(0), rtol=0.1)
    assert oil(age_years=2).at(365)[CO2] < usual.at(365)[CO2] < oil(age_years=40).at(365)[CO2]
    loaded = oil(load_changes=[{"day": 100, "load": 1.0}])
    np.testing.assert_allclose(loaded.at(100), usual.at(100))
    assert loaded.at(365)[CO2] > 1.5 * usual.at(365)[CO2]
    assert loaded.at(365)[N2] == pytest.approx(usual.at(365)[N2])


def test_usual_levels_take_the_place_of_those_gases_alone():
    np.testing.assert_array_equal(oil(usual_ppm={"h2": 70}).at(0), [70, *oil().at(0)[1:]])


def test_the_shipped_fit_is_that_of_the_real_fleets(dga):
    assert json.loads(FIT_FILE.read_text()) == fit(routine_fleets(dga))


def conditions(ppm, gases):
    """The shares that are watch or worse, investigate or worse, and act, judged by the first `gases`."""
    others = dict(zip(NINE_GASES[5:gases], ppm.T[5:gases], strict=True))
    found = diagnose(load_model(), ppm[:, :5], context=Context(others)).condition
    return np.array([np.mean(found >= level) for level in (WATCH, INVESTIGATE, ACT)])


@pytest.mark.parametrize("gases", [5, 9])
def test_healthy_units_of_every_age_have_the_conditions_of_the_real_fleets(dga, gases):
    rng = np.random.default_rng(0)
    unit = Transformer.model_validate({"name": "a", "age_years": [0, OLDEST_YEARS]})
    simulated = conditions(np.array([modelled_oil(unit, 1, rng).at(1) for _ in range(3000)]).round(), gases)
    real = np.mean([conditions(fleet, gases) for fleet in routine_fleets(dga)], axis=0)
    assert (abs(simulated - real) < [0.04, 0.02, 0.01]).all()


def test_a_fault_makes_gas_at_its_rate_from_its_day_and_doubles():
    steady, growing = (oil(faults=[fault(100.5, "D2", **more)]) for more in ({}, {"doubling_days": 10}))
    assert steady.at(100.5)[4] == 0
    assert (steady.at(102.5) - steady.at(100.5))[:5].sum() == pytest.approx(20, rel=0.02)
    assert (growing.at(121) - growing.at(120))[:5].sum() == pytest.approx(40, rel=0.02)


def test_a_fault_changes_type_is_repaired_and_degassed():
    unit = oil(faults=[fault(10, "T1"), fault(50, "D2")], repairs=[100], degassings=[5, 150])
    assert [unit.true_class(day) for day in (9, 11, 51, 101)] == ["Normal", "T1", "D2", "Normal"]
    assert unit.at(50)[4] == 0 < unit.at(149)[4] < unit.at(100)[4]
    np.testing.assert_allclose(unit.at(150.001), unit.at(150) / 10, rtol=0.01)
    assert unit.episodes == [Episode(10, 100, 150, ("T1", "D2"))]


def test_the_wildest_fault_stays_finite():
    assert oil(faults=[fault(0, "T3", ppm_per_day=100_000, doubling_days=0.1)]).ppm[:, :5].max() == 50_000


def test_a_log_is_replayed_oldest_first_with_its_gaps_and_its_end_blank():
    log = logged_oil(read_table(LOG, "log.csv"))
    hydrogen = [log.at(day)[0] for day in (0, 0.49, 0.5, 1, 2.9, 10, 30.5, 100)]
    np.testing.assert_allclose(hydrogen, [10, 10, 20, 30, 30, np.nan, 40, np.nan])
    assert log.true_class(1) is None


def test_a_log_without_times_is_refused():
    with pytest.raises(EvinetError, match=r"log\.csv.*(time|date)"):
        logged_oil(read_table(b"H2,CH4\n1,2\n", "log.csv"))
