"""`evinet triage`, and the condition in `evinet diagnose`, on files as users bring them."""

import csv
import json
import re
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from evinet.alarms.replay import replay_table
from evinet.assets import CONDITIONS, NORMAL, UNKNOWN
from evinet.model import load_model
from evinet.reports import diagnose_table, judged, samples
from evinet.reports.triage import triage, triage_tables
from evinet.tables import read_table
from tests.support.monitors import quiet_log, with_rise

INPUTS = Path(__file__).parents[2] / "inputs"
HEADER = "Transformer,Date,H2,CH4,C2H6,C2H4,C2H2\n"
TODAY = "2026-06-01"


@pytest.fixture
def listed(run):
    """The JSON objects of some files by asset, in the order that they came."""

    def listed(*files, options=(), command="triage"):
        dated = ["--as-of", TODAY] * (command == "triage")
        paths = [file if Path(file).exists() else INPUTS / file for file in files]
        status, out, _ = run(*paths, "--format", "json", *dated, *options, command=command)
        assert status == 0
        return {entry["asset"]: entry for entry in map(json.loads, out.splitlines())}

    return listed


def conditions(entries):
    return {name: entry["condition"] for name, entry in entries.items()}


def test_more_gas_is_never_less_risk(listed):
    rows = listed("more-gas-less-risk.csv", command="diagnose")
    for less, more in ("a", "a with acetylene"), ("b", "b with ethane"), ("c", "c with methane"):
        assert 0 < CONDITIONS.index(rows[less]["condition"]) <= CONDITIONS.index(rows[more]["condition"])
        assert rows[less]["risk"] < rows[more]["risk"]
        assert rows[less]["urgency"] < rows[more]["urgency"]
    assert rows["hot"]["condition"] == "investigate"
    assert not {"D1", "D2"} & {rows["no acetylene"]["diagnosis"], *rows["no acetylene"]["answer"]}


def test_a_sample_that_lacks_the_gases_to_judge_it_by_says_which(listed):
    Path("lab.csv").write_text(
        "Transformer,Compartment,Date,H2,CH4,C2H6,C2H4,C2H2\nT1,LTC,2026-04-01,500,600,100,9000,\n"
    )
    (entry,) = listed("lab.csv").values()
    assert entry["condition"] is None
    assert entry["reason"] == "The sample of 2026-04-01 cannot be judged, as C2H2 was not measured."
    assert entry["action"] == "Measure acetylene."


@pytest.mark.parametrize(
    ("gases", "lost", "condition", "reason"),
    [
        ((1500, 90, 20, 3, 0), "0", "act", "is blind, so the earlier condition stands"),
        ((1500, 90, 20, 3, 0), "", "act", "is blind, so the earlier condition stands"),
        ((40, 15, 12, 8, 0), "0", "watch", "is blind, so a fault could go unseen"),
    ],
)
def test_a_blind_sensor_holds_the_condition_and_the_other_gases_name_no_type(
    listed, gases, lost, condition, reason
):
    lines = []
    for hour in range(60):
        cells = [f"{ppm * (1 + hour % 5 / 100):.2f}" for ppm in gases]
        cells[0] = lost if hour >= 40 else cells[0]
        lines.append(f"T1,{datetime(2026, 5, 1) + timedelta(hours=hour)},{','.join(cells)}\n")
    Path("log.csv").write_text(HEADER + "".join(lines))
    (entry,) = listed("log.csv").values()
    assert (entry["condition"], entry["diagnosis"], len(entry["answer"])) == (condition, None, 7)
    assert entry["reason"].startswith(f"The sensor for hydrogen {reason}.")
    assert "Check the monitor" in entry["action"]
    assert entry["probability"]["PD"] == entry["probability"]["T1"] == pytest.approx(entry["risk"] / 6, 1e-4)


@pytest.mark.parametrize(("kind", "hours"), [("laboratory", 24 * 150), ("monitor", 4)])
def test_later_rows_change_nothing_in_an_earlier_one(kind, hours):
    rng = np.random.default_rng(0)
    gases = np.exp(rng.normal(0, 0.04, (120, 5)) + np.linspace(0, 2, 120)[:, None]) * [20, 10, 8, 6, 0.1]
    gases[70:75, 4], gases[90:] = 9, gases[90:] / 20  # a burst, and a degassing
    lines = [
        f"T1,{datetime(1970, 1, 2) + timedelta(hours=hours * row)},{','.join(map(str, values))}\n"
        for row, values in enumerate(gases.round(1))
    ]

    def records(count):
        table = read_table((HEADER + "".join(lines[:count])).encode(), "log.csv", kind=kind)
        return [
            {key: record[key] for key in ("condition", "urgency", "risk", "findings", "diagnosis", "methods")}
            for record in diagnose_table(load_model(), table).records()
        ]

    whole = records(120)
    assert len({record["condition"] for record in whole}) > 2
    for count in (2, 30, 71, 72, 91):
        assert records(count) == whole[:count]


def test_the_textbooks_units_come_in_a_defensible_order(listed):
    units = listed("textbook.csv")
    assert next(iter(units)) == "arcing"
    assert [entry["urgency"] for entry in units.values()] == sorted(
        (e["urgency"] for e in units.values()), reverse=True
    )
    normal = {name for name, entry in units.items() if entry["diagnosis"] == "Normal"}
    assert normal == {"healthy-aged", "healthy-aged-breathing", "healthy-mid", "all-ND"}
    for name in ("paper", "paper2"):
        assert [units[name][key] for key in ("condition", "findings", "diagnosis")] == [
            "watch",
            ["paper"],
            None,
        ]
    for name in ("degassed", "fast-riser"):
        assert (units[name]["condition"], units[name]["findings"]) == ("investigate", ["rising"])
    assert units["fast-riser"]["rates"]["c2h4"] == pytest.approx(29, abs=0.1)
    assert (units["oltc"]["condition"], units["oltc"]["findings"]) == ("act", ["tap_changer_leak"])
    assert units["stable-old-T3"]["condition"] == "act"
    assert "does not apply to an ester" in units["ester"]["reason"]


def test_a_years_rise_of_ethylene_is_to_investigate_whatever_came_before(listed):
    assert set(conditions(listed("yearly-ethylene.csv")).values()) == {"investigate"}


def test_steady_hydrogen_is_watched_and_has_no_type(listed):
    (entry,) = listed("hydrogen-steady.csv").values()
    assert [entry[key] for key in ("condition", "diagnosis", "source")] == ["watch", None, "monitor"]


def test_the_worse_of_a_days_samples_wins_in_either_order(listed):
    assert listed("same-day.csv")["A"]["diagnosis"] == "D2"
    Path("t.csv").write_text(HEADER + "A,2024-06-17 08:00,800,130,20,220,330\nA,2024-06-17 15:00,6,2,1,1,0\n")
    assert conditions(listed("t.csv")) == {"A": "act"}


def test_an_unreadable_or_undated_row_is_never_hidden_by_an_older_normal_one(listed):
    units = listed("bad-newest-row.csv")
    assert conditions(units) == dict.fromkeys("ABCD", "act") | {"E": "normal", "F": "watch", "G": None}
    assert list(units)[-1] == "E"
    assert '"330*" is not a number' in units["A"]["reason"]
    assert (units["B"]["sampled"], units["B"]["resample_by"]) == (None, TODAY)


@pytest.mark.parametrize("command", ["triage", "diagnose"])
def test_the_sound_gases_of_a_row_with_a_bad_value_show_a_fault_but_never_normal(listed, command):
    units = listed("one-bad-gas.csv", command=command)
    expected = {"arcing": "act", "clean": None, "shifted": None}
    assert conditions(units).items() >= expected.items()
    assert '"see note" is not a number' in str(units["arcing"].get("reason") or units["arcing"]["problems"])
    assert (units["clean"]["risk"], units["clean"]["diagnosis"]) == (None, None)


def test_a_fault_stands_while_its_gas_cannot_be_read(listed):
    unit = listed("one-bad-gas.csv")["was arcing"]
    assert (unit["condition"], unit["sampled"]) == ("act", "2025-01-15")
    assert '"see note" is not a number' in unit["reason"]


@pytest.mark.parametrize("last", ["x,3,2,3,330", "150,3,2,3,x"])
def test_a_monitors_fault_shows_in_a_last_row_with_a_bad_value(listed, last):
    rows = [f"M,2026-05-{day:02},{8 + day % 3},3,2,3,{330 + day}" for day in range(1, 25)]
    Path("t.csv").write_text(HEADER + "\n".join([*rows, f"M,2026-05-25,{last}"]))
    assert conditions(listed("t.csv")) == {"M": "act"}


def test_a_monitors_short_rise_is_told_by_its_amount_and_its_days(listed):
    times, values = quiet_log(600)
    values = with_rise(times, values, len(times) - 37, "c2h2", per_day=9.5)
    rows = (
        f"M,{time:.0f},{','.join(map(str, row))}" for time, row in zip(times, values.round(1), strict=True)
    )
    Path("t.csv").write_text(HEADER + "\n".join(rows))
    unit = listed("t.csv")["M"]
    gain, days = re.search(r"up ([\d.]+) ppm in (\d+) days", unit["reason"]).groups()
    assert (float(gain), int(days)) == (pytest.approx(57, abs=2), 6)
    assert unit["rates"]["c2h2"] == pytest.approx(9.5 * 365, rel=0.15)


def test_a_file_whose_only_row_has_a_bad_value_is_still_judged(listed):
    Path("t.csv").write_text(HEADER + "A,2026-01-15,see note,3,2,3,330")
    assert conditions(listed("t.csv")) == {"A": "act"}


def test_a_replay_raises_on_the_sound_gases_of_a_row_and_calls_none_of_them_normal():
    logs = {log.asset.name: log for log in replay_table(load_model(), read_table(INPUTS / "one-bad-gas.csv"))}
    assert [(alarm.severity, alarm.cleared) for alarm in logs["arcing"].alarms] == [("critical", None)]
    assert [alarm.cleared for alarm in logs["was arcing"].alarms] == [None]
    assert logs["clean"].conditions == [NORMAL, UNKNOWN]


def test_a_fault_stands_behind_an_unreadable_sample_or_a_mistyped_year(listed):
    rows = [
        "A,2025-01-15,800,130,20,220,330",
        "A,2026-01-15,x,,,,",
        "B,2026-01-15,800,130,20,220,330",
        "B,2062-01-15,6,2,1,1,0",
    ]
    Path("t.csv").write_text(HEADER + "\n".join(rows))
    units = listed("t.csv")
    assert conditions(units) == {"A": "act", "B": "act"}
    assert units["A"]["reason"].startswith("The sample of 2026-01-15 could not be read")


def test_only_a_sample_that_measures_the_raised_gas_clears_it(listed):
    rows = [
        "A,2025-01-15,9,3,1,2,45",
        "A,2026-01-15,6,2,1,1,",
        "B,2025-01-15,9,3,1,2,45",
        "B,2026-01-15,6,2,,1,0",
    ]
    Path("t.csv").write_text(HEADER + "\n".join(rows))
    units = listed("t.csv")
    assert conditions(units) == {"A": "act", "B": "normal"}
    assert units["A"]["reason"].startswith("The sample of 2026-01-15 does not clear this earlier one.")


def test_each_named_unit_is_an_asset_and_nameless_samples_stand_alone(listed):
    assert conditions(listed("number-and-name.xlsx")) == {"GT1": "act", "GT2": "normal"}
    Path("t.csv").write_text(
        "Date,H2,CH4,C2H6,C2H4,C2H2\n2023-01-15,800,130,20,220,330\n2024-01-15,6,2,1,1,0\n"
    )
    assert conditions(listed("t.csv")) == {"line 2": "act", "line 3": "normal"}
    Path("t.csv").write_text("Fluid,H2,CH4,C2H6,C2H4,C2H2\n" + "natural ester,5,2,200,1,0\n" * 2)
    assert conditions(listed("t.csv")) == {"line 2": "normal", "line 3": "normal"}


def test_a_high_detection_limit_rules_nothing_out(listed, run):
    units = listed("high-detection-limit.csv")
    assert units["T1"]["condition"] is None
    assert {"D1", "D2"} & set(units["T2"]["answer"])
    assert "C2H2 not measured" in units["T2"]["reason"]
    assert run(INPUTS / "high-detection-limit.csv")[1].splitlines()[3].split()[2:4] == ["normal?", "Normal?"]


@pytest.mark.parametrize(
    ("file", "cause"), [("unknown-heading.csv", "Acet."), ("ambiguous-dates.csv", "day/month")]
)
@pytest.mark.parametrize("command", ["diagnose", "triage"])
def test_the_cause_comes_first(run, file, cause, command):
    _, out, err = run(INPUTS / file, "--report", "r.html", command=command)
    assert cause in err.splitlines()[0]
    page = Path("r.html").read_text(encoding="utf-8")
    assert page.index(cause) < page.index("<table>")
    assert command == "diagnose" or not any(line.startswith("normal ") for line in out.splitlines())


def test_a_tank_and_its_tap_changer_are_judged_apart(listed):
    assert conditions(listed("tank-and-tap-changer.csv")) == {
        "TX1001": "normal",
        "TX1001 tap changer": "normal",
    }


def test_no_duval_zone_stands_beside_a_normal_unit(run):
    header, _, healthy, *_ = run(INPUTS / "textbook.csv")[1].splitlines()
    assert healthy.split()[header.split().index("Duval")] == "-"
    assert "Duval triangle" not in run("h2=8", "ch4=4", "c2h6=3", "c2h4=2", "c2h2=0")[1]


def test_an_assets_history_runs_through_several_files(listed):
    Path("old.csv").write_text(HEADER + "Mill 1,2025-05-01,10,5,3,2,0\nQuay,2024-05-01,10,5,3,2,0\n")
    Path("new.csv").write_text("Unit;Date;H2;CH4;C2H6;C2H4;C2H2;CO\nMILL1;2026-05-01;10;5;3;48;0;200\n")
    units = listed("new.csv", "old.csv")
    assert conditions(units) == {"MILL1": "investigate", "Quay": "normal"}
    due = [(entry["sampled"], entry["resample_by"], entry["overdue"]) for entry in units.values()]
    assert due == [("2026-05-01", "2026-05-31", True), ("2024-05-01", "2025-05-01", True)]
    assert not listed("new.csv", options=["--as-of", "2026-05-31"])["MILL1"]["overdue"]


def test_a_monitors_rise_comes_from_the_alarms_watch(listed):
    rows = []
    for hour in range(0, 24 * 60, 6):
        h2, c2h4 = 10 + hour % 5 / 5 + 60 * (hour > 24 * 56), 2 + hour % 7 / 50
        rows.append(f"{datetime(2026, 3, 1) + timedelta(hours=hour)},{h2},5,3,{c2h4},0")
    Path("T7.csv").write_text(
        "time,h2,ch4,c2h6,c2h4,c2h2\n" + "\n".join(rows) + "\n2026-04-30 00:00:00,,,,,\n"
    )
    entry = listed("T7.csv")["T7"]
    assert (entry["source"], entry["gases"], "rising" in entry["findings"]) == ("monitor", ["h2"], True)
    assert entry["condition"] != "normal"


def test_the_list_is_the_same_from_all_judged_rows_as_from_the_file():
    table, today = read_table(INPUTS / "textbook.csv"), date(2026, 6, 1)
    from_rows = triage(diagnose_table(load_model(), table).diagnoses[::-1], today)
    assert [e.record() for e in from_rows] == [
        e.record() for e in triage_tables(load_model(), [table], today)
    ]


def test_the_size_of_a_block_changes_no_result(run, monkeypatch):
    def outputs():
        file = INPUTS / "textbook.csv"
        table, lines = run(file, "--export", "out.csv")[1], run(file, "--format", "json")[1].splitlines()
        return (
            table,
            Path("out.csv").read_bytes(),
            [(r["urgency"], r["methods"]) for r in map(json.loads, lines)],
        )

    whole = outputs()
    for module in (samples, judged):
        monkeypatch.setattr(module, "ROWS_AT_ONCE", 5)
    assert outputs() == whole


def test_exports_and_the_report_hold_the_list_and_keep_names_as_text(run):
    Path("t.csv").write_text(HEADER + "Quay,2026-05-01,10,5,3,2,0\n=<b>1,2026-05-01,800,130,20,220,330\n")
    arguments = "t.csv", "--as-of", TODAY, "--export", "l.csv", "--export", "l.xlsx", "--report", "l.html"
    assert [run(*arguments, command="triage")[0] for _ in range(2)] == [0, 0]
    with Path("l.csv").open(encoding="utf-8-sig") as file:
        first, second = csv.DictReader(file)
    assert [first[key] for key in ("condition", "asset", "resample_by")] == ["act", "'=<b>1", "2026-05-02"]
    assert (second["condition"], second["c2h4"]) == ("normal", "2")
    cell = openpyxl.load_workbook("l.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=<b>1", "s")
    assert "=&lt;b&gt;1" in Path("l.html").read_text(encoding="utf-8")
    assert run("t.csv", "--export", "t.csv", command="triage")[0] == 1
