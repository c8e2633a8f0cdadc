import json
import os

import numpy as np
import pytest

from evinet.diagnosis import diagnose
from evinet.gas import CLASSES, GASES, ZONES
from evinet.model import load_model
from evinet.reports.summary import notes_of

LAB = """Oil report

Transformer;Acethylene;H₂;Methane (ppm);C2H4;C2H6;H2O
Harbour;330;800;130;220;20,5;9
Mill;oops;160;400;1000;100;9
Mill;6;160;400;1000;100;9
North;0;0;0;0;0;9
South;-;2200;;;;9
"""
KEYS = {
    "row",
    "condition",
    "urgency",
    "findings",
    "diagnosis",
    "answer",
    "probability",
    "belief",
    "plausibility",
    "conflict",
    "novelty",
}


@pytest.fixture(autouse=True)
def lab_file(tmp_path):
    (tmp_path / "lab.csv").write_text(LAB, encoding="utf-8")


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def test_json_has_one_object_for_each_row_in_order(run):
    status, out, err = run("lab.csv", "--format", "json")
    rows = objects(out)
    assert status == 0
    assert [(row["row"], row["diagnosis"]) for row in rows[:4]] == [
        (4, "D2"),
        (5, "T3"),
        (6, "T3"),
        (7, None),
    ]
    assert rows[0]["readings"] == {
        "h2": 800,
        "ch4": 130,
        "c2h6": 20.5,
        "c2h4": 220,
        "c2h2": 330,
        "moisture": 9,
    }
    assert rows[0]["methods"]["duval_triangle_1"] == "D2"
    assert rows[4]["readings"]["c2h2"] is None
    for row in rows:
        assert row.keys() == rows[0].keys() >= KEYS
        assert list(row["readings"])[:5] == list(GASES)
        assert list(row["methods"]) == [*ZONES, "duval_triangle_2", "duval_triangle_3"]
        assert (
            row["diagnosis"] in row["answer"] if row["diagnosis"] else len(row["answer"]) >= len(CLASSES) - 1
        )
    assert rows[1]["problems"] == ['line 5, column "Acethylene": "oops" is not a number']
    assert rows[1]["problems"][0] in err
    assert 'C2H2 from "Acethylene"' in err


def test_the_table_says_what_each_row_is_or_why_not(run):
    lines = run("lab.csv")[1].splitlines()
    assert lines[0].split()[:6] == ["Row", "Asset", "Condition", "Diagnosis", "Sure", "Answer"]
    assert lines[2].split()[:4] == ["4", "Harbour", "act", "D2"]
    assert all(word in lines[3] for word in ("act", "oops", "C2H2 not measured"))
    assert "all zeros" in lines[5]
    assert "measure" in lines[6]
    assert "D2 (high-energy discharge)" in " ".join(lines)


def test_a_typed_sample_equals_its_row_and_comes_with_reasons(run):
    sample = ["h2=800", "methane=130", "C2H6=20.5", "c2h4=220", "c2h2=330"]
    (typed,) = objects(run(*sample, "--format", "json")[1])
    row = objects(run("lab.csv", "--format", "json", "--explain")[1])[0]
    assert typed["probability"] == pytest.approx(row["probability"], abs=1e-6)
    assert typed["reasons"]["sentences"] == row["reasons"]["sentences"]
    assert "C2H2 at 330 ppm" in run(*sample)[1]
    assert "C2H2 at 330 ppm" not in run(*sample, "--no-explain")[1] + run("lab.csv")[1]


def test_the_ieee_status_uses_the_tables_history_and_other_gases(run, tmp_path):
    rows = [
        "A,2024-01-15,5,1,1,1,0,9",
        "A,2024-02-15,35,1,1,1,0,9",
        "B,2024-02-15,35,1,1,1,0,9",
        "C,,5,1,1,1,0,700",
    ]
    (tmp_path / "t.csv").write_text("\n".join(["asset,date,h2,ch4,c2h6,c2h4,c2h2,co", *rows]))
    assert [row["methods"]["ieee_c57_104"] for row in objects(run("t.csv", "--format", "json")[1])] == [
        *"1213"
    ]


def test_reading_options_reach_the_reader(run, tmp_path):
    (tmp_path / "t.csv").write_text("Date;Gas A\n01/02/2024;1.234\n")
    options = ["--column", "h2=Gas A", "--decimal", "comma", "--dates", "dmy", "--format", "json"]
    (row,) = objects(run("t.csv", *options)[1])
    assert (row["readings"]["h2"], row["time"]) == (1234, "2024-02-01T00:00:00")


def test_a_model_of_another_machine_through_every_output(run, tmp_path):
    noise = np.random.default_rng(0).normal(size=(60, 2))
    rows = [
        f"{50 + 9 * (n % 2) + a:.2f},{b - 7 * (n % 2):.2f},{['loose', '=worn'][n % 2]}"
        for n, (a, b) in enumerate(noise)
    ]
    (tmp_path / "rig.csv").write_text("\n".join(["Speed,offset,state", *rows]))
    assert run("rig.csv", "--out", "rig.json", command="train")[0] == 0
    status, out, _ = run("rig.csv", "--model", "rig.json", "--report", "r.html", "--export", "r.csv")
    assert (status, out.split()[:6]) == (0, ["Row", "Condition", "Diagnosis", "Sure", "Answer", "Speed"])
    assert "Duval&#39;s" not in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert ",=worn" not in (tmp_path / "r.csv").read_text(encoding="utf-8")
    (row,) = objects(run("speed=59", "offset=-7", "--model", "rig.json", "--format", "json")[1])
    assert (row["diagnosis"], row["methods"]) == ("=worn", {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        (["."], "Is a directory"),
        (["lab.csv", "lab.csv"], "one file"),
        (["h2=-5"], 'h2: "-5" is negative'),
        (["lab.csv", "--column", "h2"], "NAME=HEADING"),
        (["lab.csv", "--model", "lab.csv"], "lab.csv"),
        (["lab.csv", "--export", "out.pdf"], ".csv or .xlsx"),
        (["lab.csv", "--export", "./lab.csv"], "is read by this command"),
        (["lab.csv", "--report", "out.csv"], ".html"),
        (["lab.csv", "--report", "absent/out.html"], "there is no folder"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, tmp_path, arguments, message):
    status, out, err = run(*arguments)
    assert (status, out) == (1, "")
    assert err.splitlines()[-1].startswith("error: ")
    assert message in err.splitlines()[-1]
    assert [(path.name, path.read_text(encoding="utf-8")) for path in tmp_path.iterdir()] == [
        ("lab.csv", LAB)
    ]


def test_if_every_row_is_bad_each_has_its_object_and_the_command_fails(run, tmp_path):
    (tmp_path / "t.csv").write_text("h2\nabc\n-7\n")
    status, out, _ = run("t.csv", "--format", "json")
    assert (status, [row["diagnosis"] for row in objects(out)]) == (1, [None, None])


def test_one_sample_from_standard_input_loads_no_heavy_library(run_evinet):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = run_evinet("diagnose", "-", "--format", "json", input="h2,c2h2\n800,330\n", env=environment)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert objects(done.stdout)[0]["row"] == 2
    assert "numpy" in loaded
    assert not loaded & {"pandas", "scipy", "numba", "sklearn", "plotly", "jinja2", "xlsxwriter"}


def test_the_note_names_the_node_that_is_distrusted():
    arcing, quiet = [800, 130, 20, 220, 330], [5, 2, 1, 1, 0]
    found = diagnose(load_model(), [[arcing, quiet, arcing], [[np.nan] * 5] * 3])
    first, second = notes_of(found, ["top", "stuck", "low"])
    assert "stuck distrusted" in first
    assert second == "nothing measured"
