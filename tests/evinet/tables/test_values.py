from datetime import UTC, datetime, time, timedelta, timezone
from math import nan

import numpy as np
import pytest

from evinet.errors import EvinetError
from evinet.tables import AUTO, read_sample, read_table
from tests.support.workbooks import workbook


def column(heading, cells, **options):
    """A table with these cells under `heading`, beside a column of methane."""
    text = f"{heading};ch4\n" + "".join(f"{cell};7\n" for cell in cells)
    return read_table(text.encode(), **options)


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["12.5", "12,5", " 12.50 ", "+12.5", "1.25e1", "1,25E+01", "１２.５", "12.5 ppm", ">12,5"], 12.5),
        (["1,234.5", "1.234,5", "1 234,5", "1\u00a0234.5", "1'234.5"], 1234.5),
        (["0,125", "0.125", ",125"], 0.125),
        (["ND", "n.d.", "N/D", "<1", "< 0,5", "≤2", "<LOD", "BDL", "not detected", "0", "-0"], 0),
        (["", "-", "–", "-1", "-1,0", "−1", "n/a", "NaN", "#N/A", "null"], nan),
    ],
)
def test_a_gas_value_in_every_notation(cells, value):
    table = column("h2", cells)
    np.testing.assert_equal(table.values[:, :2], [[value, 7]] * len(cells))
    assert table.problems == []


@pytest.mark.parametrize(
    ("cell", "why"),
    [
        ("abc", "is not a number"),
        ("inf", "is not a number"),
        ("1.2.3", "is not a number"),
        ("1_000", "is not a number"),
        ("12 34", "is not a number"),
        ("10-20", "is not a number"),
        ("5%", "is not a number"),
        ("10²", "is not a number"),
        ("-5", "is negative"),
        ("2000000", "is more than 1,000,000 ppm"),
        ("1e999", "is more than 1,000,000 ppm"),
    ],
)
def test_a_senseless_value_is_named_by_line_and_column_and_voids_only_its_row(cell, why):
    table = column("Hydrogen", ["1", cell, "3"])
    assert list(map(str, table.problems)) == [f'line 3, column "Hydrogen": "{cell}" {why}']
    np.testing.assert_equal(table.values[:, :2], [[1, 7], [nan, nan], [3, 7]])


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["1,234", "0,5"], 1.234),
        (["1,234", "0.5"], 1234),
        (["1.234", "0,5"], 1234),
        (["1.234", "0.5"], 1.234),
    ],
)
def test_other_cells_settle_a_mark_before_three_digits(cells, value):
    assert column("h2", cells).values[0, 0] == value


@pytest.mark.parametrize("cells", [["1,234", "5"], ["1.234", "5"], ["1.234", "0,5", "0.5"]])
def test_an_unsettled_mark_is_refused_until_the_user_says(cells):
    with pytest.raises(EvinetError, match=r'line 2, column "h2": .* could be 1.234 or 1234; .*--decimal'):
        column("h2", cells)
    assert {column("h2", cells, decimal=mark).values[0, 0] for mark in ".,"} == {1.234, 1234}


def test_between_commas_a_point_is_the_decimal_mark():
    assert read_table(b'h2,ch4\n1.234,5\n"1,2,3",5\n').values[0, 0] == 1.234


def test_a_bad_value_of_another_gas_costs_no_diagnosis():
    table = column("CO", ["abc"])
    assert (table.bad.tolist(), table.problems[0].column) == ([False], "CO")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25 14:30",
        "2024-03-25T14:30:00",
        "2024/3/25 14:30",
        "25/03/2024 14:30",
        "3/25/2024 2:30 PM",
        "25.03.24 14:30",
        "25-Mar-2024 14:30:00.000",
        "March 25, 2024, 2:30pm",
        "2024年3月25日 14:30",
        "45376.604166667",
        "45376,604166667",
    ],
)
def test_a_time_in_every_notation(cell):
    assert column("Date", [cell]).times == [datetime(2024, 3, 25, 14, 30)]


def test_a_time_keeps_its_zone():
    times = column(
        "Timestamp", ["2024-03-25T14:30Z", "2024-03-25 20:00+05:30", "1711377000", "1711377000000"]
    ).times
    assert times == [datetime(2024, 3, 25, 14, 30, tzinfo=UTC)] * 4
    assert times[1].tzinfo == timezone(timedelta(hours=5.5))


def test_one_date_settles_the_order_of_the_whole_column():
    assert column("Date", ["01/02/2024", "13/01/2024"]).times[0] == datetime(2024, 2, 1)
    assert column("Date", ["01/02/2024", "01/13/2024"]).times[0] == datetime(2024, 1, 2)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "01/03/2024"], "on line 2 could be day/month or month/day.*--dates dmy"),
        (["13/01/2024", "01/14/2024"], "mixes both orders"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "line 2 gives a time zone and line 3 gives none"),
    ],
)
def test_ambiguous_dates_are_left_out_with_their_cause(cells, cause):
    table = column("Date", cells)
    assert table.times is None
    assert table.undated.text in table.notes[0].text
    with pytest.raises(EvinetError, match=cause):
        table.require_times()


def test_the_user_settles_the_order():
    assert column("Date", ["01/02/2024"], dates="mdy").times == [datetime(2024, 1, 2)]


def test_a_bad_date_costs_only_its_time():
    table = column("Date", ["31/02/2024", "", "13/02/2024", "14/02/2024"])
    assert table.times[:3] == [None, None, datetime(2024, 2, 13)]
    assert ([problem.line for problem in table.problems], table.bad.any()) == ([2], False)


def test_a_date_and_a_time_in_two_columns_are_joined():
    rows = [["Date", "Time", "H2"], [datetime(2024, 3, 25), time(14, 30), 1]]
    for data in (b"Time,Date,H2\n14:30,25/03/2024,1\n", workbook({"S": rows})):
        assert read_table(data).times == [datetime(2024, 3, 25, 14, 30)]


def test_the_sampling_date_is_taken_before_any_other():
    table = read_table(b"Installed,Report date,Date sampled,H2\n1990-01-01,2024-04-01,2024-03-25,1\n")
    assert table.mapping["time"] == "Date sampled"
    assert read_table(b"Installed,Serial,H2\n1990-01-01,45376,1\n").times is None
    assert read_table("Päivä,H2\n25.3.2024,1\n".encode()).times == [datetime(2024, 3, 25)]


def test_two_columns_of_dates_are_named_unless_one_has_the_time_of_day():
    with pytest.raises(EvinetError, match="could each be the time column; to choose, say --column time=1"):
        read_table(b"Date in,Date out,H2\n2024-04-01,2024-04-02,1\n").require_times()
    assert read_table(b"Date,Timestamp,H2\n2024-04-01,2024-04-01 09:00,1\n").times == [
        datetime(2024, 4, 1, 9)
    ]


def test_a_name_that_recurs_is_the_asset():
    assert read_table(b"Name,H2\nA,1\nB,1\nA,2\nB,2\n").assets == [*"ABAB"]
    assert read_table(b"Name,H2\nA,1\nB,1\nC,2\n").samples == [*"ABC"]


def test_a_column_of_gas_classes_is_the_label_under_any_heading():
    assert read_table(b"Type,Vika,H2\nsealed,T1,1\n", label=AUTO).labels == [("T1",)]


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        (" t3. ", ("T3",)),
        ("T2|T1", ("T1", "T2")),
        ("D1/D2", ("D1", "D2")),
        ("No fault", ("Normal",)),
        ("局部放电", ("PD",)),
        ("中低温过热", ("T1", "T2")),
        ("Décharge de forte énergie", ("D2",)),
        ("High-temperature overheating", ("T3",)),
        ("Falla térmica > 700 °C", ("T3",)),
        ("T2 - thermischer Fehler", ("T2",)),
        ("", ()),
    ],
)
def test_gas_labels_in_several_languages(text, classes):
    assert column("Fault", [text], label=AUTO).labels == [classes]


def test_a_rare_unknown_gas_label_is_reported_and_a_scheme_of_ones_own_is_kept():
    table = column("label", ["T1"] * 10 + ["T33"], label=AUTO)
    assert (table.labels[-1], table.problems[0].line) == ((), 12)
    assert column("label", ["kipinä", "Kipinä", "3"], label=AUTO).labels == [("kipinä",), ("kipinä",), ("3",)]


FLYWHEELS = """Rig 4

;id;Date;Speed (Hz);offset;Operator;Zustand
0;7;2024-01-01;1,5;-1;Ann;1
1;8;2024-01-02;-;2;Bo;2
"""


def test_any_labelled_table_gives_its_numeric_columns():
    table = read_table(FLYWHEELS.encode(), features=None, label="zustand")
    assert (table.features, table.labels) == (("Speed (Hz)", "offset"), [("1",), ("2",)])
    np.testing.assert_equal(table.values, [[1.5, -1], [nan, 2]])
    assert '"Operator"' in table.notes[0].text
    assert table.column("operator") == ["Ann", "Bo"]


def test_a_models_features_are_found_in_any_order_and_spelling():
    table = read_table(FLYWHEELS.encode(), features=["Offset", "speed_hz", "wear"])
    np.testing.assert_equal(table.values[0], [-1, 1.5, nan])


def test_the_label_is_the_only_text_column_or_must_be_named():
    assert read_table(b"a,b,sorte\n1,2,x\n", features=None, label=AUTO).labels == [("x",)]
    assert read_table(b"0,1,target\n1,2,0\n", features=None, label=AUTO).features == ("0", "1")
    with pytest.raises(EvinetError, match="--label"):
        read_table(b"a,b,c\n1,x,y\n", features=None, label=AUTO)


@pytest.mark.parametrize(
    ("header", "features"),
    [
        ("c2h2,CO,Methane,h2,label", ("h2", "ch4", "c2h2")),
        ("Methane,wind,noise,dust,label", ("Methane", "wind", "noise", "dust")),
        ("Methane,wind,id,row,label", ("Methane", "wind")),
        ("Methane,H2,id,row,label", ("h2", "ch4")),
        ("age,time,y,co,label", ("age", "time", "y", "co")),
    ],
)
def test_a_table_is_a_gas_table_only_if_gases_are_what_it_measures(header, features):
    table = read_table(f"{header}\n1,2,3,4,x\n".encode(), features=None, label=AUTO)
    assert (table.features, table.assets, table.times) == (features, None, None)


@pytest.mark.parametrize("words", [["H2=12,5", "methane=<1"], ["h2=12.5, ch4=ND"], ["h2=12.5,", "CH₄=0"]])
def test_a_typed_sample(words):
    np.testing.assert_equal(read_sample(words).values, [[12.5, 0, nan, nan, nan]])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["12", "5"], "is not NAME=VALUE"),
        (["h2=abc"], 'h2: "abc" is not a number'),
        (["h2=1", "hydrogen=2"], "H2 is given twice"),
        (["h2s=1"], "is not one of h2"),
        (["co=1"], "give a number for at least one"),
    ],
)
def test_a_mistyped_sample_is_named(words, message):
    with pytest.raises(EvinetError, match=message):
        read_sample(words)
