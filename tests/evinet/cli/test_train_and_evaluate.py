import json

import pytest

from evinet.model import load_model
from evinode.kernel import Kernel
from tests.support.models import blobs


@pytest.fixture
def table(tmp_path):
    values, labels = blobs(features=2, apart=8)
    rows = [
        f"{a:.3f},{b:.3f},{label},plant {n % 2}"
        for n, ((a, b), label) in enumerate(zip(values, labels, strict=True))
    ]
    (tmp_path / "pumps.csv").write_text(
        "\n".join(["vibration,heat,label,source", *rows, "1,2,,plant 0", "oops,2,normal,plant 0"])
    )
    return tmp_path / "pumps.csv"


def test_train_writes_a_model_and_the_tables_of_a_node(run_evinet, table, tmp_path):
    done = run_evinet(
        "train", table, "--out", "m.json", "--tables", "m.bin", "--format", "json", cwd=tmp_path
    )
    facts = json.loads(done.stdout)
    assert (facts["rows"], facts["healthy_class"], facts["features"]) == (
        120,
        "normal",
        ["vibration", "heat"],
    )
    assert facts["scores"]["right"] > 0.9
    assert "left out 2 rows" in done.stderr
    assert Kernel((tmp_path / "m.bin").read_bytes()).model_id == load_model(tmp_path / "m.json").id


def test_train_does_not_overwrite_its_table(run_evinet, table):
    before = table.read_text()
    assert run_evinet("train", table, "--out", table).returncode == 1
    assert table.read_text() == before


def test_evaluate_leaves_a_source_out_and_writes_its_plots(run_evinet, table, tmp_path):
    done = run_evinet(
        "evaluate", table, "--leave-out", "plant 1", "--report", tmp_path / "e.html", "--format", "json"
    )
    ours, paper = map(json.loads, done.stdout.splitlines())
    assert (ours["method"], ours["rows"], paper["coverage"]) == ("evinet", 60, None)
    assert ours["right"] > 0.9
    assert sum(map(sum, ours["confusion"].values())) == 60
    assert "Confusion matrix" in (tmp_path / "e.html").read_text()


def test_gases_are_scored_for_the_type_and_the_condition_apart(run_evinet, tmp_path):
    typical = {"Normal": (10, 2, 0), "D2": (200, 380, 450), "T3": (400, 900, 5)}
    rows = [
        f"{ch4 + n},{c2h4 + n % 5},{c2h2},{label}"
        for label, (ch4, c2h4, c2h2) in typical.items()
        for n in range(12)
    ]
    (tmp_path / "lab.csv").write_text("\n".join(["ch4,c2h4,c2h2,label", *rows]))
    shown = run_evinet("evaluate", tmp_path / "lab.csv", "--folds", "2").stdout
    lines = [line.split()[2:] for line in shown.splitlines() if line.split()[:2] == ["all", "evinet"]]
    assert lines[0][:3] == ["24", "100.0%", "100.0%"]
    assert lines[1] == ["12", "0.0%", "0.0%", "0.0%", "24", "0.0%", "0.0%"]
    assert "Duval triangle 1" in shown


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--leave-out", "x"], "plant 0, plant 1"),
        (["--without", "x"], "classical"),
        (["--without", "levels"], "levels no longer exists; leave out excesses"),
        (["--without", "hydrocarbons"], "hydrocarbons no longer exists; leave out shares"),
        (["--normal", "x"], "fault 1"),
    ],
)
def test_a_wrong_option_is_told_what_is_allowed(run_evinet, table, options, cause):
    done = run_evinet("evaluate", table, *options)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
