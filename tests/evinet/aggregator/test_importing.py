"""Laboratory samples and monitors' files in a site."""

import json
import time
from datetime import date
from pathlib import Path

import pytest

from evinet.aggregator.publishing import messages_for
from evinet.aggregator.settling import settle
from evinet.cli import main
from evinet.errors import EvinetError
from evinet.fleet import import_log, import_rows
from evinet.fleet.import_log import list_imports, undo_import
from evinet.fleet.importing import import_table
from evinet.reports.triage import triage_tables
from evinet.tables import read_table
from tests.support.reports import ARCING, HOUR, gas_model

INPUTS = Path(__file__).parents[2] / "inputs"
HEADER = "Transformer,Date,Sample number,H2,CH4,C2H6,C2H4,C2H2\n"
CLEAN, ARC = "8,3,2,3,0", "900,210,35,420,610"


def store(rig, *rows, **options):
    table = read_table((HEADER + "\n".join(rows)).encode(), "lab.csv")
    report = import_table(rig.queries, "north", table, "kim", **options)
    rig.aggregator.tick()
    return report


def undo(rig, number):
    undo_import(rig.queries, "north", number, "kim")
    rig.aggregator.tick()


def published(rig):
    sent = (message for batch in rig.batches for message in messages_for("north", batch))
    states = [json.loads(text) for topic, text in sent if topic.endswith("/diagnosis")]
    return [(each["asset"], each["condition"], each["severity"]) for each in states]


def same_triage(rig, path):
    table, today = read_table(path), date(2027, 1, 15)
    import_table(rig.queries, "north", table, "kim")
    of_file = [line.record() for line in triage_tables(gas_model(), [table], today)]
    of_site = [state.line.record() for state in rig.queries.states(today)]
    assert [each | {"reason": each["reason"].replace(f"{table.name}, ", "")} for each in of_site] == of_file
    assert import_table(rig.queries, "north", table, "kim").added == 0


@pytest.mark.parametrize(
    "name",
    [
        *("tank-and-tap-changer.csv", "two-substations.xlsx", "same-day.csv", "bad-newest-row.csv"),
        *("high-detection-limit.csv", "percent-in-title.csv", "one-bad-gas.csv"),
        *("sheet-for-each-area.xlsx", "one-gas-a-row.csv", "yearly-ethylene.csv", "hydrogen-steady.csv"),
    ],
)
def test_a_site_gives_the_same_triage_as_its_file(rig, name):
    same_triage(rig, INPUTS / name)


def test_a_site_gives_the_same_triage_as_a_real_fleets_file(rig, dga):
    same_triage(rig, dga / "histories.csv")


def test_a_sample_that_comes_again_replaces_the_old_one_which_stays_on_record(any_rig):
    wrong = f"T1,2026-12-01,A7,{ARC}"
    store(any_rig, wrong)
    assert (any_rig.state().condition, any_rig.state().severity) == ("act", "critical")
    report = store(any_rig, f" t 1,2026-12-01,A7,{CLEAN}")
    assert (report.added, report.replaced, report.new_assets) == (1, 1, [])
    assert store(any_rig, wrong).added == 0
    assert (any_rig.state().condition, any_rig.state().severity) == ("normal", None)
    assert {(each["readings"]["h2"], each["replaced"]) for each in any_rig.readings()} == {
        (900, True),
        (8, False),
    }

    with pytest.raises(EvinetError, match="undo that one first"):
        undo(any_rig, 1)
    undo(any_rig, 2)
    assert (any_rig.state().condition, any_rig.state().severity) == ("act", "critical")
    undo(any_rig, 1)
    assert (any_rig.queries.fleet(), any_rig.readings(), any_rig.alarms(is_open=True)) == ([], [], [])
    assert [bool(each["undone"]) for each in list_imports(any_rig.queries, "north")] == [True, True]
    store(any_rig, wrong)
    assert [asset.severity for asset in any_rig.queries.fleet()] == ["critical"]


def test_two_samples_on_one_day_are_two_and_the_worse_counts(rig):
    store(rig, f"T1,2026-12-01,,{ARC}")
    assert store(rig, f"T1,2026-12-01,,{CLEAN}").replaced == 0
    assert (len(rig.readings()), rig.state().condition) == (2, "act")


def test_a_raised_gas_stands_until_it_is_measured_again(rig):
    store(rig, f"T1,2026-10-01,,{ARC}", "T1,2026-12-01,,8,3,2,3,")
    assert (rig.state().condition, rig.state().severity) == ("act", "critical")


def test_a_fault_beside_a_bad_value_alarms_and_another_sample_of_that_day_does_not_replace_it(rig):
    store(rig, "T1,2026-12-01,,see note,3,2,3,330")
    assert store(rig, f"T1,2026-12-01,,{CLEAN}").replaced == 0
    assert (rig.state().condition, rig.state().severity) == ("act", "critical")
    assert "see note" in rig.state().reason
    assert store(rig, "T1,2026-12-01,,,3,2,3,330").replaced == 1


def test_a_row_that_could_not_be_read_gives_way_to_its_correction(rig):
    store(rig, f"T1,2025-12-01,,{CLEAN}", "T1,2026-12-01,,8,3,2,x3,0")
    assert rig.state().condition is None
    assert "could not be read" in rig.state().reason
    assert store(rig, f"T1,2026-12-01,,{CLEAN}").replaced == 1
    assert rig.state().condition == "normal"


def test_old_history_calls_nobody_and_a_laboratory_is_overdue_not_silent(rig):
    store(rig, f"T1,2020-01-01,,{ARC}", f"T1,2021-01-01,,{CLEAN}", f"T1,2022-01-01,,{CLEAN}")
    rig.run(5, {})
    assert rig.events() == []
    assert (rig.state().condition, rig.state().overdue, rig.state().source) == ("normal", True, "laboratory")


def test_a_preview_stores_nothing(rig):
    report = store(rig, f"T1,2026-12-01,,{ARC}", f",2026-12-01,,{ARC}", preview=True)
    assert (report.new_assets, report.number) == (["T1"], None)
    assert (rig.queries.entries(), rig.readings(), list_imports(rig.queries, "north")) == ([], [], [])


def test_a_degassing_restarts_the_rises(rig):
    store(rig, "T1,2026-01-01,,8,3,2,2,0", "T1,2026-12-01,,8,3,2,45,0")
    assert "rising" in rig.state().findings
    with rig.editing() as register:
        register.record_event("T1", "degassing", round((rig.now - 24 * 200 * HOUR) * 1000))
    assert "rising" not in rig.state().findings


def test_the_worse_of_a_sample_and_a_monitor_counts_and_their_disagreement_is_told(rig):
    node = rig.node()
    rig.run(3, {node: None})
    store(rig, f"T1,2027-01-10,,{ARC}")
    rig.run(50, {node: None})
    assert (rig.state().condition, rig.state().source, rig.state().severity) == (
        "act",
        "laboratory",
        "critical",
    )
    assert "The monitor disagrees" in rig.state().reason
    assert published(rig)[-1] == ("T1", "act", "critical")

    store(rig, f"T2,2027-01-10,,{CLEAN}")
    assert [each for each in published(rig) if each[0] == "T2"] == [("T2", "normal", None)]
    other = rig.node("n2", "T2")
    rig.run(3, {other: ARCING})
    assert (rig.state("T2").condition, rig.state("T2").source) == ("act", "node")
    assert "sample, of 2027-01-10, disagrees" in rig.state("T2").reason


@pytest.mark.parametrize("fate", ["silent", "revoked"])
def test_an_older_normal_sample_does_not_stand_in_for_a_monitor_that_saw_an_arc(rig, fate):
    store(rig, f"T1,2027-01-10,,{CLEAN}")
    rig.run(3, {rig.node(): ARCING})
    if fate == "revoked":
        rig.site.revoke("n1")
    rig.now += 48 * HOUR
    rig.aggregator.tick()
    state = rig.state()
    assert (state.condition, state.severity, state.overdue) == (None, "critical", True)
    for said in ("said act, D2", "of 2027-01-10, is older, and said normal", "critical alarm is still open"):
        assert said in state.reason
    assert state.action.startswith("Take a sample at once.")
    assert published(rig)[-1] == ("T1", None, "critical")

    store(rig, f"T1,2027-01-17,,{CLEAN}")
    assert rig.state().condition == published(rig)[-1][1] == "normal"


@pytest.mark.parametrize("files", [1, 2])
def test_an_imported_alarm_gives_the_gases_of_the_sample_before(rig, files):
    rows = f"T1,2026-01-10,,{CLEAN}", f"T1,2027-01-10,,{ARC}"
    for file in [rows] if files == 1 else zip(rows):
        store(rig, *file)
    (raised,) = [event for batch in rig.batches for event in batch.events]
    assert "H2 900 ppm (was 8 ppm on 2026-01-10)" in raised.alarm.summary


def test_a_sample_stands_in_for_a_monitor_that_was_well_when_it_fell_silent(rig):
    store(rig, f"T1,2027-01-10,,{CLEAN}")
    rig.run(3, {rig.node(): None})
    rig.now += 48 * HOUR
    rig.aggregator.tick()
    assert rig.state().condition == published(rig)[-1][1] == "normal"
    assert "No reading has come since" in rig.state().reason


def test_the_commands_work_from_an_empty_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as end:
            main(list(words))
        printed = capsys.readouterr()
        assert not end.value.code, printed.err
        return printed.out + printed.err

    def listed(*words):
        return [json.loads(line) for line in run(*words, "--format", "json").splitlines() if line[0] == "{"]

    sample = "asset=Mill Lane 2", "h2=900", "ch4=210", "c2h6=35", "c2h4=420", "c2h2=610"
    assert "would store 1 sample" in run("import", "--preview", *sample)
    assert list(tmp_path.iterdir()) == []
    assert "1 alarm raised" in run("import", *sample, "--by", "kim")
    run("assets", "add", "Mill Lane 1", "--sealed", "--year", "1994", "--limit", "C2H2=5/15/50")
    run(
        "assets",
        "mute",
        "mill lane 2",
        "--until",
        f"{date.fromordinal(date.today().toordinal() + 3)}",
        "--reason",
        "repair",
    )
    assert [(each["asset"], each["condition"]) for each in listed("triage")] == [
        ("Mill Lane 2", "act"),
        ("Mill Lane 1", None),
    ]
    two, one = listed("assets")
    assert (two["id"], two["mute"]["reason"], one["limits"]["c2h2"]["act"]) == ("Mill-Lane-2", "repair", 50)
    assert listed("assets", "log", "Mill Lane 2")[0]["by"] == "kim"
    assert [(each["kind"], each["condition"]) for each in listed("export", "--asset", "Mill Lane 2")] == [
        ("laboratory", "act")
    ]

    Path("register.csv").write_text("Name,Substation,Year\nMill Lane 1,Mill Lane,1995\nQuay 1,Quay,2001\n")
    assert "added 1 and changed 1" in run("assets", "import", "register.csv")
    run("assets", "merge", "Mill Lane 2", "Mill Lane 1")
    assert [(each["asset"], each["condition"]) for each in listed("triage")] == [
        ("Mill Lane 1", "act"),
        ("Quay 1", None),
    ]
    run("import", "--undo", "1")
    assert listed("export") == []


HISTORY = [f"T1,{year}-06-01,,{ARC if year < 2020 else CLEAN}" for year in range(2015, 2027)]


def between_transactions(monkeypatch, action):
    """Have imports write five rows at a time, and run `action` in each pause."""
    monkeypatch.setattr(import_log, "ROWS_A_TRANSACTION", 5)
    monkeypatch.setattr(time, "sleep", lambda _: action())


def test_the_aggregator_writes_during_a_large_import_and_old_history_calls_nobody(any_rig, monkeypatch):
    stored = []
    between_transactions(
        monkeypatch, lambda: (any_rig.aggregator.tick(), stored.append(len(any_rig.readings())))
    )
    assert store(any_rig, *HISTORY).added == list_imports(any_rig.queries, "north")[0]["added"] == 12
    undo(any_rig, 1)
    assert (stored, any_rig.readings(), any_rig.alarms()) == ([5, 10, 7, 2], [], [])


def test_two_large_imports_of_one_file_at_once_store_it_once(rig, monkeypatch):
    waiting = [HISTORY]
    between_transactions(monkeypatch, lambda: waiting and store(rig, *waiting.pop()))
    with pytest.raises(EvinetError, match="stopped after 5 readings"):
        store(rig, *HISTORY)
    assert (len(rig.readings()), store(rig, *HISTORY).added) == (12, 0)


def test_an_import_is_judged_unlocked_and_again_if_another_came_first(rig, monkeypatch):
    waiting, judge = [HISTORY], import_rows.diagnose

    def judge_after_another_import(*arguments, **options):
        if waiting:
            store(rig, *waiting.pop())
        return judge(*arguments, **options)

    monkeypatch.setattr(import_rows, "diagnose", judge_after_another_import)
    assert (store(rig, *HISTORY).known, len(rig.readings())) == (12, 12)


def test_an_import_raises_its_alarm_with_no_aggregator_running(any_rig):
    table = read_table(f"{HEADER}T1,2026-12-01,,{ARC}".encode(), "lab.csv")
    import_table(any_rig.queries, "north", table, "kim")
    assert [settle(any_rig.site, any_rig.store) for _ in range(2)] == [1, 0]
    assert any_rig.state().severity == "critical"
