"""`evinet replay`, and logs as monitors and laboratories write them."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest

from evinet.alarms.replay import replay, replay_table
from evinet.alarms.rules import DAY, YEAR
from evinet.assets import ACT, INVESTIGATE, NORMAL
from evinet.cli import main
from evinet.tables import read_table
from tests.support.monitors import HOUR, quiet_log, with_burst, with_rise

CLEAN = (8.0, 3.0, 3.0, 2.0, 0.0)
INPUTS = Path(__file__).parent / "inputs"
BEGIN = datetime(2024, 3, 13)


def log_lines(zone=None, asset=""):
    """Hourly rows, with a burst of acetylene from the 100th that fades."""
    _, values = quiet_log(200, levels=CLEAN)
    return [
        f"{asset}{(BEGIN + timedelta(hours=hour)).replace(tzinfo=zone).isoformat()},"
        + ",".join(f"{value:.1f}" for value in row)
        for hour, row in enumerate(with_burst(values, 100, "c2h2", 9, half_life=3))
    ]


@pytest.fixture
def command(tmp_path, capsys):
    def run(lines, *options, header="time,h2,ch4,c2h6,c2h4,c2h2"):
        (tmp_path / "log.csv").write_text("\n".join([header, *lines]))
        with pytest.raises(SystemExit) as ended:
            main(["replay", str(tmp_path / "log.csv"), *map(str, options)])
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(("zone", "suffix"), [(None, ""), (timezone(timedelta(hours=5.5)), "+05:30")])
@pytest.mark.parametrize("direction", [1, -1])
def test_json_gives_the_times_of_readings_in_the_zone_of_the_log(command, zone, suffix, direction):
    lines = log_lines(zone)
    status, out, _ = command(lines[::direction], "--format", "json")
    (alarm,) = map(json.loads, out.splitlines())
    assert (status, alarm["subject"], alarm["raised"]) == (0, "asset", "2024-03-17T05:00:00" + suffix)
    assert any(line.startswith(alarm["cleared"] + ",") for line in lines[102:])


def test_each_asset_of_a_table_has_its_own_history(command):
    lines = log_lines(asset="T1,") + log_lines(asset="T2,")[:90]
    _, out, err = command(lines, "--format", "json", header="asset,time,h2,ch4,c2h6,c2h4,c2h2")
    assert [json.loads(line)["asset"] for line in out.splitlines()] == ["T1"]
    assert "T2: usable readings: 90" in err


def test_the_table_and_the_plot_tell_the_reason(command, tmp_path):
    _, out, _ = command(log_lines(), "--plot", tmp_path / "alarms.html")
    assert "C2H2 jumped from" in out
    assert "C2H2 jumped from" in (tmp_path / "alarms.html").read_text()


def test_the_plot_never_replaces_the_log(command, tmp_path):
    status, _, err = command(log_lines(), "--plot", tmp_path / "log.csv")
    assert (status, "log.csv" in err) == (1, True)
    assert (tmp_path / "log.csv").read_text().startswith("time,h2")


def test_a_log_without_times_or_measurements_is_refused(command):
    assert "--column time=" in command(["1,2,3,4,5"], header="h2,ch4,c2h6,c2h4,c2h2")[2]
    status, _, err = command(["2024-03-13,0,0,0,0,0"])
    assert (status, "failed reading" in err) == (1, True)


def test_a_glitch_exported_twice_does_not_confirm_itself(gas_model):
    times, values = quiet_log(100, levels=CLEAN)
    values[50, 4] = 40
    assert replay(gas_model, times.repeat(2), values.repeat(2, axis=0)).alarms == []


def test_a_change_of_interval_is_no_silence_but_a_gap_and_a_failed_end_are(gas_model):
    times = np.cumsum([HOUR] * 50 + [8 * HOUR] * 50 + [HOUR] * 50 + [20 * DAY] + [HOUR] * 49)
    _, values = quiet_log(200, levels=CLEAN)
    values[190:] = 0
    alarms = replay(gas_model, times, values).alarms
    assert [(alarm.kind, alarm.cleared) for alarm in alarms] == [("silent", times[150]), ("silent", None)]


@pytest.mark.parametrize("healthy_years", [0, 1, 6])
def test_one_faulty_laboratory_sample_raises_an_alarm(gas_model, healthy_years):
    values = [*quiet_log(healthy_years, levels=CLEAN)[1], (150, 400, 120, 700, 1)]
    times = YEAR * np.arange(len(values))
    assert [alarm.raised for alarm in replay(gas_model, times, values).alarms] == [times[-1]]


ARC_ROW, CLEAN_ROW = "800,130,20,220,330", "8,3,3,2,0"


@pytest.mark.parametrize("rows", [(ARC_ROW, CLEAN_ROW), (CLEAN_ROW, ARC_ROW)])
def test_the_milder_of_two_samples_of_one_day_clears_nothing(command, rows):
    lines = [f"2023-01-15,{CLEAN_ROW}", *(f"2024-06-17,{row}" for row in rows)]
    (alarm,) = map(json.loads, command(lines, "--format", "json")[1].splitlines())
    assert (alarm["severity"], alarm["cleared"]) == ("critical", None)


def test_an_arc_in_an_assets_only_sample_alarms_though_it_has_no_date(command):
    lines = [f"T1,2024-06-17,{CLEAN_ROW}", f"T2,,{ARC_ROW}"]
    _, out, _ = command(lines, "--format", "json", header="asset,time,h2,ch4,c2h6,c2h4,c2h2")
    (alarm,) = map(json.loads, out.splitlines())
    assert (alarm["asset"], alarm["severity"]) == ("T2", "critical")
    assert "in an undated sample" in alarm["reasons"][0]


@pytest.mark.parametrize("failed", [0, np.nan])
def test_an_arc_in_the_last_sound_reading_alarms_though_the_carbon_oxides_read_on(gas_model, failed):
    times, values = quiet_log(50, levels=CLEAN)
    values[-2:] = [[900, 210, 35, 420, 610], [failed] * 5]
    (alarm,) = replay(gas_model, times, values, others={"co": 300 + np.arange(50) % 7}).alarms
    assert (alarm.severity, alarm.raised, alarm.features[0]) == ("critical", times[-2], "c2h2")


def test_fault_gases_that_read_zero_from_the_first_day_are_a_node_alarm(gas_model):
    times, values = quiet_log(50, levels=CLEAN)
    (alarm,) = replay(gas_model, times, 0 * values, others={"co": 300 + np.arange(50) % 7}).alarms
    assert (alarm.kind, len(alarm.features), alarm.cleared) == ("stuck", 5, None)


def replay_input(model, name):
    return replay_table(model, read_table(INPUTS / name))


def test_ethylene_that_rises_in_a_year_alarms_however_few_the_samples(gas_model):
    units = replay_input(gas_model, "yearly-ethylene.csv")
    assert {len(unit.times) for unit in units} >= {2, 3, 4}
    for unit in units:
        (alarm,) = unit.alarms
        assert (alarm.raised, alarm.condition, alarm.features) == (unit.times[-1], "investigate", ("c2h4",))


def test_one_weekly_sample_of_an_arc_is_critical(gas_model):
    ((alarm,),) = (unit.alarms for unit in replay_input(gas_model, "weekly.csv"))
    assert (alarm.severity, alarm.diagnosis, alarm.gases[0].now) == ("critical", "D2", 610)


def test_one_dip_of_ethane_changes_nothing(gas_model):
    (log,) = replay_input(gas_model, "one-glitch.csv")
    mended = log.values.copy()
    mended[:, 2] = np.maximum(mended[:, 2], 35)
    assert log.events == replay(gas_model, log.times, mended, log.asset).events
    assert [alarm.severity for alarm in log.alarms] == ["warning"]


def test_steady_hydrogen_at_100_ppm_is_no_alarm(gas_model):
    assert replay_input(gas_model, "hydrogen-steady.csv")[0].alarms == []


def test_a_log_never_ends_silent_on_an_alarming_reading(gas_model):
    times, values = quiet_log(100, HOUR, levels=CLEAN)
    values[-1] = 900, 210, 35, 420, 610
    (alarm,) = replay(gas_model, times, values).alarms
    assert (alarm.severity, alarm.raised) == ("critical", times[-1])
    assert "No later reading confirms it" in alarm.reasons[0]


def test_a_replay_gives_the_trend_as_it_was_at_any_time(gas_model):
    times, values = quiet_log(5000, HOUR, levels=CLEAN)
    log = replay(gas_model, times, with_burst(with_rise(times, values, 3500, "ch4", 0.5), 200, "c2h2", 5, 3))
    trends = log.trends_at([times[0] - 1, times[200], times[201], times[1000], times[-1]])
    assert [trend.least_condition if trend else NORMAL for trend in trends] == [0, 0, ACT, 0, INVESTIGATE]
    assert trends[-1].rising == ("ch4",)


def test_a_log_of_hydrogen_at_zero_is_not_silent(gas_model):
    times, values = quiet_log(300, HOUR, levels=[0.2], floor=0.5, step=1)
    assert replay(gas_model, times, np.column_stack([values, np.full((300, 4), np.nan)])).alarms == []


@pytest.fixture(scope="module")
def real_log(dga, gas_model):
    return replay_table(gas_model, read_table(dga / "monitor-log.csv"))[0]


def asset_alarms(history):
    return [alarm for alarm in history.alarms if alarm.subject == "asset"]


def test_the_nine_gas_log_raises_at_most_two_asset_alarms_a_year(dga, gas_model):
    (log,) = replay_table(gas_model, read_table(dga / "monitor-log-nine-gases.csv"))
    assert {"co", "co2", "moisture"} <= set(log.channels)
    assert len(asset_alarms(log)) <= 2 * np.ptp(log.times) / YEAR
    assert {alarm.kind for alarm in log.alarms if alarm.node} == {"silent"}


def test_the_real_log_raises_few_alarms_and_one_is_its_thermal_fault(real_log):
    assert len(asset_alarms(real_log)) <= 2 * np.ptp(real_log.times) / YEAR
    assert any(f"{real_log.moment(alarm.raised):%Y-%m}" == "2012-12" for alarm in asset_alarms(real_log))


OTHER_MONITORS = {
    "daily": lambda times, values, rng: (times[::5], values[::5]),
    "whole ppm": lambda times, values, rng: (times, values.round()),
    "noisier": lambda times, values, rng: (times, values * rng.lognormal(0, 0.1, values.shape)),
    "glitching": lambda times, values, rng: (
        times,
        values * np.where(rng.random(values.shape) < 0.003, 5, 1),
    ),
    "higher": lambda times, values, rng: (times, values + np.array([200, 100, 100, 80, 3])),
    **{f"{k} times the gas": lambda times, values, rng, k=k: (times, k * values) for k in (3, 10)},
    "hydrogen only": lambda times, values, rng: (times, values * np.array([1, *[np.nan] * 4])),
}


@pytest.mark.parametrize("change", OTHER_MONITORS.values(), ids=OTHER_MONITORS)
def test_the_same_unit_on_another_monitor_raises_about_as_few(real_log, gas_model, change):
    other = replay(gas_model, *change(real_log.times, real_log.values[:, :5], np.random.default_rng(0)))
    assert 2 <= len(asset_alarms(other)) <= 10
