import json
import re
import signal

import numpy as np
import pytest

from evinet.cli import main
from evinet.diagnosis import RULES, diagnose
from evinet.model import Cases, load_model, train
from evisim.cases import simulate_cases
from evisim.sensors import BrokenNodes, measure

ARC = {"h2": 400, "ch4": 150, "c2h6": 30, "c2h4": 210, "c2h2": 260}


def lines(process):
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


@pytest.mark.parametrize("runtime", ["cpython", "micropython"])
def test_each_row_gets_the_diagnosis_of_its_own_nodes_in_order(runtime):
    model, faults = load_model(), [BrokenNodes("gain", 1)]
    truth = np.exp(np.random.default_rng(1).uniform(0, 7, (130, 5)))  # more than live at one time
    found = simulate_cases(model, truth, 7, 0.1, faults, runtime=runtime)
    expected = diagnose(model, measure(truth, 7, 0.1, faults))
    assert np.mean(found.diagnosis == expected.diagnosis) > 0.97
    np.testing.assert_allclose(found.readings, expected.readings, rtol=1e-4)


def test_the_real_cases_under_micropython_agree_with_diagnose(run_evinet, dga):
    options = ["--nodes", "3", "--noise", "0", "--runtime", "micropython", "--format", "json"]
    simulated = lines(run_evinet("simulate", "--cases", dga / "cases.csv", *options))
    direct = lines(run_evinet("diagnose", dga / "cases.csv", "--format", "json"))
    assert [row["row"] for row in simulated] == [row["row"] for row in direct] == list(range(2, 1090))
    for key in ("condition", "diagnosis"):
        assert np.mean([a[key] == b[key] for a, b in zip(simulated, direct, strict=True)]) >= 0.995


def test_a_bad_or_empty_row_keeps_its_place_and_every_key(run_evinet, tmp_path):
    (tmp_path / "t.csv").write_text(
        "h2,ch4,c2h6,c2h4,c2h2\n400,150,30,210,260\n1,x,1,1,0\n0,0,0,0,0\n900,,,,\n"
    )
    process = run_evinet("simulate", "--cases", tmp_path / "t.csv", "--fault", "stuck:1", "--format", "json")
    rows = lines(process)
    assert [(row["row"], row["condition"] is None) for row in rows] == [(2, 0), (3, 1), (4, 1), (5, 0)]
    assert all(row.keys() == rows[0].keys() for row in rows)
    assert len(rows[1]["answer"]) == 7
    assert "line 3" in process.stderr


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        ("arc,400,150,30,210,260\ntypo,1,x,1,1,0\nhot,x,400,100,1000,0\noff,0,0,0,0,0", 0),
        ("typo,-5,x,-5,-5,-5", 1),
    ],
)
def test_rows_are_named_and_their_problems_told_as_diagnose_does(rows, status, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    (tmp_path / "t.csv").write_text(f"Unit,h2,ch4,c2h6,c2h4,c2h2\n{rows}\n")

    def printed(*arguments):
        with pytest.raises(SystemExit, match=str(status)):
            main([*arguments, str(tmp_path / "t.csv")])
        return capsys.readouterr().out

    table = printed("simulate", "--cases")
    assert table == printed("diagnose", "--no-explain")
    assert re.search('typo +unknown .* "x" is not a number', table)
    simulated = printed("simulate", "--format", "json", "--cases").splitlines()
    direct = printed("diagnose", "--no-explain", "--format", "json").splitlines()
    assert len(simulated) == len(rows.splitlines())
    for ours, theirs in zip(map(json.loads, simulated), map(json.loads, direct), strict=True):
        assert ours.keys() >= theirs.keys()
        assert (ours["asset"], ours["problems"]) == (theirs["asset"], theirs["problems"])


def test_a_row_is_judged_by_its_own_fluid_compartment_age_and_further_gases(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    (tmp_path / "t.csv").write_text(
        "Unit,Date,Compartment,Fluid,Year of manufacture,h2,ch4,c2h6,c2h4,c2h2,co\n"
        "tank,2020-05-30,main tank,mineral,,900,180,40,300,1500,\n"
        "switch,2020-05-30,tap changer,mineral,,900,180,40,300,1500,\n"
        "ester,2020-05-30,main tank,natural ester,,35,3,190,2,0,\n"
        "young then,2005-05-30,main tank,mineral,2001,10,5,100,2,0,\n"
        "old,2020-05-30,main tank,mineral,1970,10,5,130,2,0,\n"
        "paper,2020-05-30,main tank,mineral,,10,5,5,2,0,2500\n"
    )
    with pytest.raises(SystemExit, match="0"):
        main(["simulate", "--cases", str(tmp_path / "t.csv"), "--format", "json"])
    found = [json.loads(line)["condition"] for line in capsys.readouterr().out.splitlines()]
    assert found == ["act", "normal", "normal", "watch", "normal", "watch"]


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_fuses(simulator, rule):
    assert simulator.cases([ARC], noise=0.1, rule=rule)[0]["diagnosis"] in ("D1", "D2")


def test_with_two_of_three_stuck_the_fault_stays_in_the_answer(simulator):
    assert {"D1", "D2"} & set(simulator.cases([ARC], faults=["stuck:2"])[0]["answer"])


def test_with_every_node_silent_there_is_no_condition(simulator):
    assert simulator.cases([ARC], faults=["silent:3"])[0]["condition"] is None


def test_a_machine_that_is_no_transformer_runs_through_the_same_firmware(simulator):
    rng, centres = np.random.default_rng(0), {"Normal": (1, -20), "bearing": (6, -18), "hot": (1.2, 40)}
    values = np.concatenate([rng.normal(centre, (0.2, 2), (40, 2)) for centre in centres.values()])
    model = train(Cases.of(values, [(name,) for name in centres for _ in range(40)], ("shake", "heat")))
    rows = simulator.cases(list(centres.values()), model=model, faults=["stuck:1"], runtime="micropython")
    assert [row["diagnosis"] for row in rows] == list(centres)
    assert all("Normal" in [node["diagnosis"] for node in row["nodes"]] for row in rows)
