"""Every channel of a file, in its own unit, and the kind of source."""

import subprocess
import sys
from datetime import datetime, timedelta
from math import nan

import numpy as np
import pytest

from evinet.errors import EvinetError
from evinet.tables import AUTO, TableError, read_table
from tests.evinet.tables.reading import ARC, HEADER, INPUTS, read, serious

TENTH_GAS = """
from evinet.channels import CHANNELS, Channel
CHANNELS["c3h8"] = Channel("c3h8", "C3H8", "propane", "ppm", 0, 500, True, headings=("丙烷",), negligible=1)
from evinet.tables import read_table
for heading in "C3H8", "Propane (ppm)", "丙烷":
    table = read_table(f"H2,{heading},C3H8 rate\\n1,12,9\\n1,<1,9\\n1,501,9\\n".encode())
    print(table.others["c3h8"].tolist(), table.problems[0].message)
"""


def test_declaring_a_channel_is_all_that_the_reader_needs():
    lines = subprocess.check_output([sys.executable, "-X", "utf8", "-c", TENTH_GAS], text=True).splitlines()
    assert lines == ['[12.0, 0.0, nan] "501" is more than 500 ppm'] * 3


def test_spanish_headings():
    assert read_table(INPUTS / "spanish.csv").measurements(0) == {
        **{"h2": 9, "ch4": 5, "c2h6": 4, "c2h4": 3, "c2h2": 0, "co": 1500, "co2": 16000}
    }


@pytest.mark.parametrize(
    "header",
    [
        "CO,CO2,O2,N2,H2O,Oil temp (°C),Load (%)",
        "Carbon Monoxide,Carbon Dioxide,Oxygen,Nitrogen,Water content (mg/kg),TopOilTemperature,Load MVA",
        "co,co2,o2,n2,moisture,oil_temperature,load",
        "Monoxyde de carbone,Dioxyde de carbone,Oxygène,Azote,Teneur en eau,Température huile,Loading",
        "Kohlenmonoxid,Kohlendioxid,Sauerstoff,Stickstoff,Wassergehalt,Öltemperatur,Auslastung",
        "Monóxido de carbono,Dióxido de carbono,Oxigênio,Nitrogênio,Água,Temperatura do óleo,Carga",
        "СО,СО2,О2,Азот,Влагосодержание,油温,Нагрузка",
    ],
)
def test_every_known_channel_is_read(header):
    names = ["h2", "co", "co2", "o2", "n2", "moisture", "oil_temperature", "load"]
    table = read(f"H2,{header}\n1,2,3,4,5,6,-7,8\n")
    assert table.measurements(0) == dict(zip(names, [1, 2, 3, 4, 5, 6, -7, 8], strict=True))


@pytest.mark.parametrize(
    "heading", ["Moisture (% RS)", "Water activity", "Oil temp (°F)", "Load tap position"]
)
def test_another_quantity_is_not_taken_but_named(heading):
    table = read(f"H2,{heading}\n1,2\n")
    assert table.others == {}
    assert any(heading in note.text for note in table.notes)


def test_a_channel_of_ones_own_is_read_on_request():
    table = read_table(INPUTS / "textbook.csv", channels={"furan": "2-FAL"})
    assert (table.others["furan"][6], table.channels[-1]) == (4.5, "furan")
    assert read("H2,2-FAL\n1,<0.01\n", channels={"furan": "2-FAL"}).below["furan"].tolist() == [0.01]
    with pytest.raises(EvinetError, match="cannot name a channel"):
        read("H2,x\n1,2\n", channels={"time": "x"})


def test_another_machines_feature_keeps_its_values_whatever_its_name():
    table = read("load,moisture,Speed\n1500,-3,1\n", features=["load", "moisture"])
    assert table.values.tolist() == [[1500, -3]]


@pytest.mark.parametrize(
    "heading", ["Pump ID", "pump_id", "MotorNo", "Serial number", "Run", "Unit #", "UDI"]
)
def test_a_column_that_names_things_is_not_learnt_from(heading):
    table = read(f"{heading},Flow,Acid number,State\n7,1.5,2,ok\n8,2.5,3,worn\n", features=None, label=AUTO)
    assert table.features == ("Flow", "Acid number")
    assert any(heading in line for line in table.account(0))


def test_a_high_detection_limit_rules_nothing_out():
    table = read_table(INPUTS / "high-detection-limit.csv")
    np.testing.assert_equal(table.values, [[nan] * 5, [5, 2, 1, 1, nan]])
    assert table.below["c2h2"].tolist() == [10, 35]
    assert "C2H2 is only given as below 10 to 35 ppm" in serious(table)[-1]


def test_a_low_detection_limit_is_zero_and_is_kept():
    table = read('C2H2,H2\n<1,1\nND,1\n"ND (<0.5)",1\n0,1\nND (<9),1\n')
    np.testing.assert_equal(table.values[:, 4], [0, 0, 0, 0, nan])
    np.testing.assert_equal(table.below, {"c2h2": np.array([1, 0, 0.5, nan, 9])})


PERCENT = "0.08,0.013,0.002,0.022,0.033"


@pytest.mark.parametrize(
    "text",
    [
        (INPUTS / "percent-in-title.csv").read_text(),
        f"Unit:,vol-%\n{HEADER}\n{PERCENT}\n",
        f"{HEADER}\n{'% v/v,' * 4}% v/v\n{PERCENT}\n",
        f"{HEADER}\n{PERCENT}\n\nAll values in % by volume\n",
        f"{HEADER},Unit\n{PERCENT},% vol\n",
        "H2 (% vol),CH4 (ppm),C2H6 (ppb),C2H4 (mL/L),C2H2\n0.08,130,20000,0.22,330\n",
    ],
)
def test_another_unit_is_converted_with_a_note(text):
    table = read(text)
    assert table.values.tolist() == [ARC]
    assert any("converted" in note.text for note in table.notes)


@pytest.mark.parametrize(
    "text",
    [f"Gases in %\n{HEADER}\n{PERCENT}\n", f"{HEADER}\n%,%,%,%,%\n{PERCENT}\n"],
    ids=["title", "units"],
)
def test_a_bare_per_cent_is_a_question_that_its_first_choice_settles(text):
    with pytest.raises(TableError) as refusal:
        read(text)
    assert read(text, **refusal.value.notes[0].choices[0].applied_to({})).values.tolist() == [ARC]


def test_shares_of_the_gas_are_never_levels():
    with pytest.raises(TableError, match="add up to 100%"):
        read(f"Gases in % by volume\n{HEADER}\n53,9,1,15,22\n")


@pytest.mark.parametrize(
    "title", ["Total gas content: 5.2 % vol", "Furans in ppb", "O2 and N2 in % by volume"]
)
def test_the_unit_of_something_else_changes_nothing(title):
    assert read(f"{title}\n{HEADER}\n800,130,20,220,330\n").values.tolist() == [ARC]


def timed(hours, asset="A"):
    return "".join(f"{asset},{datetime(2024, 1, 1) + timedelta(hours=hour)},5\n" for hour in hours)


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        (timed(range(30)), "monitor"),
        (timed(range(24 * 30, 0, -24)), "monitor"),
        (timed(range(0, 24 * 7, 24)), "laboratory"),
        (timed(range(0, 168 * 40, 168)), "laboratory"),
        (timed([0] * 40), "laboratory"),
        ("".join(timed([hour], f"T{hour}") for hour in range(40)), "laboratory"),
    ],
    ids=["hourly", "daily", "a week of resamples", "weekly", "one time", "a round of the fleet"],
)
def test_the_kind_of_source_is_told_by_the_times_or_given(rows, kind):
    assert read(f"Asset,Time,H2\n{rows}").kind == kind
    assert read(f"Asset,Time,H2\n{rows}", kind="monitor").kind == "monitor"


@pytest.mark.parametrize(
    ("file", "rows", "others", "kind"),
    [
        ("histories.csv", 2294, ["co", "co2", "o2", "n2"], "laboratory"),
        ("health-index.csv", 470, ["co", "co2", "o2", "n2", "moisture"], "laboratory"),
        ("monitor-log.csv", 14_292, ["co", "co2", "o2", "moisture"], "monitor"),
        ("monitor-log-nine-gases.csv", 3884, ["co", "co2", "o2", "moisture"], "monitor"),
    ],
)
def test_real_files_are_read_with_all_their_channels(dga, file, rows, others, kind):
    table = read_table(dga / file)
    assert (len(table), list(table.others), table.kind) == (rows, others, kind)
    assert (table.problems, serious(table)) == ([], [])
    assert 1000 < np.nanmedian(table.others["co2"]) < 10_000
