import json
import math

import numpy as np
import pytest

from evinet.errors import EvinetError
from evinet.gas import GASES
from evinet.model import load_model
from evisim.healthy_oil import NINE_GASES
from evisim.planning import estimates
from evisim.planning.designs import Design, choose_designs
from evisim.planning.study import study
from evisim.scenarios import load_scenario, parse_scenario, varied
from evisim.simulation import run_scenario, run_seeds
from evisim.world import build_world

SMALL = """
version = 1
description = "<script>alert(1)</script>"
days = 16
nodes = { interval_hours = 12, count = 1 }

[[transformer]]
name = "a"
faults = [{ day = [8, 10], class = "D2", ppm_per_day = 40 }]
"""


def test_intervals_match_the_textbook_values():
    assert estimates.share(0, 10) == pytest.approx((0, 0, 0.3085), abs=1e-4)
    assert estimates.share(3, 10) == pytest.approx((0.3, 0.0667, 0.6525), abs=1e-4)
    assert estimates.share(10, 10) == pytest.approx((1, 0.6915, 1), abs=1e-4)
    assert estimates.rate([0, 0], [0.5, 0.5]) == pytest.approx((0, 0, 3.689), abs=1e-3)
    assert estimates.rate([5, 5], [1, 1]) == pytest.approx((5, 4.795 / 2, 18.39 / 2), abs=1e-2)
    assert estimates.median(range(1, 11)) == (5.5, 2, 9)
    assert estimates.mean([9, 10, 11]) == pytest.approx((10, 7.516, 12.484), abs=1e-3)


def test_missed_faults_count_as_never_and_few_faults_bound_nothing():
    assert estimates.median([1, math.inf, math.inf]).value == math.inf
    assert estimates.median([1, 2, 3]) == (2, 0, math.inf)
    assert math.isnan(estimates.median([]).value)


def test_the_interval_of_bunched_false_alarms_still_covers_the_truth():
    rng = np.random.default_rng(0)
    found = [estimates.rate((5 * rng.poisson(2, 12)).tolist(), [1] * 12) for _ in range(300)]
    assert np.mean([each.low <= 10 <= each.high for each in found]) > 0.91


def test_choices_are_crossed_and_the_rest_comes_from_the_scenario():
    designs = choose_designs(load_scenario("planning"), GASES, nodes=[1, 2], rules=["er", "micer"])
    assert designs == [Design(n, NINE_GASES, 24, rule) for n in (1, 2) for rule in ("er", "micer")]
    assert designs[0].name() == "1 node, all gases, every 24 h, er"


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"rules": ["vote"]}, '--rule "vote": should be one of micer'),
        ({"gases": [("h2", "so2")]}, '--gases "so2": should be all, or some of h2'),
        ({"nodes": range(1, 9), "intervals": range(1, 9)}, "64 designs; at most 48"),
    ],
)
def test_bad_choices_are_refused(choices, message):
    with pytest.raises(EvinetError, match=message):
        choose_designs(load_scenario("planning"), GASES, **choices)


def test_designs_under_one_seed_meet_the_same_faults():
    scenario = load_scenario("planning")
    worlds = [
        build_world(varied(scenario, {"count": n}), seed, GASES) for n, seed in ((1, 3), (5, 3), (1, 4))
    ]
    first, second, other = ([oil.episodes for oil in world.oils.values()] for world in worlds)
    assert first == second != other


def test_seeds_that_run_together_each_get_the_outcome_that_they_get_alone():
    scenario, model = parse_scenario(SMALL), load_model()
    together = [outcome for (outcome,) in run_seeds(scenario, model, [4, 5], "micer", lambda _: None)]
    alone = [run_scenario(scenario, model, seed)["a"] for seed in (4, 5)]
    assert [(o.faults, o.state.summary.urgency) for o in together] == [
        (o.faults, o.state.summary.urgency) for o in alone
    ]
    assert together[0].faults != together[1].faults


def test_progress_rises_within_a_design_and_ends_at_one():
    shares = []
    study(parse_scenario(SMALL), load_model(), [Design()], [0, 1], 1, shares.append)
    assert shares == sorted(shares)
    assert shares[0] < 0.01 < shares[len(shares) // 2] < 0.99 < shares[-1] == 1


def test_plan_ranks_designs_alike_on_one_process_and_two_and_says_it_is_simulated(run_evinet, tmp_path):
    (tmp_path / "s.toml").write_text(SMALL)
    options = [
        "plan",
        "s.toml",
        "--gases",
        "c2h6,all",
        "--interval",
        "12,24",
        "--seeds",
        "2",
        "--format",
        "json",
        "--jobs",
    ]
    alone, together = (run_evinet(*options, jobs, cwd=tmp_path) for jobs in (1, 2))
    assert alone.stdout == together.stdout
    ethane, _, twice_a_day, daily = map(json.loads, alone.stdout.splitlines())
    assert (ethane["days_to_detect"]["value"] or math.inf) > twice_a_day["days_to_detect"]["value"]
    assert twice_a_day["bytes_per_day"]["value"] == pytest.approx(
        2 * daily["bytes_per_day"]["value"], rel=0.1
    )
    page = (tmp_path / "evinet-plan.html").read_text(encoding="utf-8")
    assert "These are simulated figures" in page
    assert "<script>alert(1)" not in page
