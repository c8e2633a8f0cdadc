"""Workbooks, lists of results, certificates and loggers' files."""

from datetime import datetime
from math import nan

import numpy as np
import pytest

from evinet.tables import TableError, read_table
from tests.evinet.tables.reading import ARC, CLEAN, GASES, HEADER, INPUTS, read, serious
from tests.support.workbooks import workbook

DAY = datetime(2024, 1, 5)
COLUMNS = ["Transformer", "Date", *GASES]


def test_every_sheet_of_samples_is_read():
    table = read_table(INPUTS / "sheet-for-each-area.xlsx")
    assert (table.assets, table.values.tolist()) == (["N1", "N2", "S1", "S2"], [CLEAN, CLEAN, ARC, CLEAN])
    assert table.where(2) == 'sheet "South", line 2'


def test_sheets_may_differ_in_their_columns_and_units():
    south = [
        ["Gases in ppb"],
        ["Acetylene", "Note", "Unit", "Hydrogen", "CO"],
        [330_000, "x", "S1", 8e5, 4e5],
    ]
    table = read_table(workbook({"North": [COLUMNS, ["N1", DAY, *CLEAN]], "South": south}))
    assert table.measurements(1) == {"h2": 800, "c2h2": 330, "co": 400}
    assert (table.assets, table.column("Note")) == (["N1", "S1"], ["", "x"])


def test_a_table_of_limits_is_not_diagnosed():
    table = read_table(INPUTS / "limits-sheet-first.xlsx")
    assert (table.assets, table.values.tolist()) == (["A"], [CLEAN])
    unnamed = workbook(
        {"Sheet1": [["Level", *GASES], ["Alarm 1", *ARC]], "Sheet2": [COLUMNS, ["A", DAY, *CLEAN]]}
    )
    assert read_table(unnamed).values.tolist() == [CLEAN]


def test_a_sheet_for_each_transformer_names_it():
    table = read_table(workbook({name: [COLUMNS[1:], [DAY, *CLEAN]] for name in ("GT1", "GT2")}))
    assert table.assets == ["GT1", "GT2"]


@pytest.mark.parametrize(
    ("names", "assets"), [(("North", "South"), ["North T1", "South T1"]), (("2023", "2024"), ["T1", "T1"])]
)
def test_one_name_on_two_sheets_is_two_assets_unless_the_sheets_are_periods(names, assets):
    data = workbook({names[0]: [COLUMNS, ["T1", DAY, *ARC]], names[1]: [COLUMNS, ["T1", DAY, *CLEAN]]})
    assert read_table(data).assets == assets
    assert read_table(data, columns={"substation": ""}).assets == ["T1", "T1"]


def test_a_summary_sheet_adds_no_samples():
    old, new = ["T1", datetime(2023, 1, 5), *CLEAN], ["T1", DAY, *ARC]
    table = read_table(workbook({"Overview": [COLUMNS, new], "All": [COLUMNS, old, new]}))
    assert (table.assets, table.values.tolist()) == (["T1", "T1"], [CLEAN, ARC])


def test_a_sheet_of_numbers_that_was_not_understood_comes_first_and_can_be_settled():
    data = workbook(
        {"N": [COLUMNS, ["N1", DAY, *CLEAN]], "S": [["Unit", "G1", "G2", "G3"], ["S1", 800, 1, 2]]}
    )
    note = read_table(data).notes[0]
    assert note.serious
    assert note.text.startswith('sheet "S"')
    assert read_table(data, **note.choices[0].applied_to({})).values[:, 0].tolist() == [6, 800]


def test_one_gas_a_row():
    table = read_table(INPUTS / "one-gas-a-row.csv")
    assert (table.values.tolist(), table.assets, table.samples) == ([ARC], ["TR-1"], ["501"])
    assert (table.times, table.asset_records[0].substation) == ([datetime(2024, 3, 4)], "North")


def test_a_list_of_results_in_any_order_and_unit_with_other_tests_among_them():
    table = read(
        "ID,Asset,Date,Test,Flag,Result,Unit,Limit\n"
        "1,A,2024-01-05,Hydrogen,,0.08,% vol,100\n2,B,2024-01-05,H2,,6,ppm,100\n"
        "3,A,2024-01-05,Methane,,130,ppm,120\n4,B,2024-01-05,Acetylene,<,1,ppm,1\n"
        "5,A,2024-01-05,Breakdown voltage,,55,kV,30\n6,A,2024-01-05,Water,,12,mg/kg,30\n"
        "7,A,2024-01-05,Hydrogen,,810,ppm,100\n8,C,2024-01-05,Colour,,2,,\n"
    )
    assert table.assets == ["A", "B", "A"]
    assert list(map(table.measurements, range(3))) == [
        {"h2": 800, "ch4": 130, "moisture": 12},
        {"h2": 6, "c2h2": 0},
        {"h2": 810},
    ]


def test_a_bad_result_in_a_list_costs_only_its_sample():
    table = read("Asset,Gas,Value\nA,H2,1\nA,CH4,2\nA,C2H2,oops\nB,H2,1\n")
    assert (table.bad.tolist(), table.problems[0].column) == ([True, False], "C2H2")


def test_a_list_may_start_with_another_test_and_name_a_sample_once():
    table = read(
        "Asset,Date,Test,Value,Unit\n"
        "T1,2024-01-05,Furans,1,ppm\nt1,,H2,800,ppm\n,,CH4,130,ppm\n,,C2H2,330,ppm\n"
    )
    assert (len(table), table.measurements(0)) == (1, {"h2": 800, "ch4": 130, "c2h2": 330})


def test_a_total_may_have_added_up_the_sample_numbers_too():
    assert read("Asset,Sample no,H2\nA,1,5\nB,2,6\nTotal,3,11\n").assets == ["A", "B"]


def test_dates_that_are_not_understood_come_first():
    assert '"Sample date" (column 1) holds "week 3"' in serious(read("Sample date,H2\nweek 3,1\n"))[0]


def test_a_certificate():
    table = read_table(INPUTS / "certificate.csv")
    assert table.values.tolist() == [ARC, [12, 5, 3, 2, 0], [10, 4, 3, 2, 0]]
    assert (table.assets, table.others["co"].tolist()) == (["TR-1"] * 3, [400, 300, 280])
    assert [moment.year for moment in table.times] == [2024, 2023, 2022]


def down(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(GASES, *columns, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "Transformer:,T1\nDate sampled:,2024-01-05\n\nParameter,Unit,Result,Limit,Method\n"
        + down(["ppm"] * 5, ARC, CLEAN, [60567] * 5),
        "Equipment: T1\nGas,2024-01-05,IEEE limit\n" + down(ARC, CLEAN),
        "Asset,T1\nSample date,2024-01-05\n" + down(ARC),
        "Asset: T1\nSample date: 2024-01-05\nGas,Result (% vol),Previous\n"
        + down(np.divide(ARC, 1e4), CLEAN),
    ],
)
def test_a_certificate_of_one_sample_with_limits_beside_it(text):
    table = read(text)
    assert (table.values.tolist(), table.assets, table.times) == ([ARC], ["T1"], [DAY])


def test_a_column_for_each_transformer():
    table = read("Transformer,T1,T2\nDate,2024-01-05,2024-01-05\n" + down(ARC, CLEAN))
    assert (table.values.tolist(), table.assets, table.times) == ([ARC, CLEAN], ["T1", "T2"], [DAY] * 2)


def test_two_certificates_on_one_sheet_are_refused():
    with pytest.raises(TableError, match="a sheet of its own"):
        read(f"Asset,T1\n{down(CLEAN)}\nAsset,T2\n{down(ARC)}")


def test_limits_in_the_footer_are_skipped_and_named():
    table = read_table(INPUTS / "limits-in-footer.csv")
    assert table.assets == ["T1", "T2"]
    assert 'line 4 "IEEE C57.104 Condition 1' in table.notes[-1].text


@pytest.mark.parametrize("name", ["IEC 60599", "Condition 2", "Alarm level", "Limit (ppm)", "IEEE Status 1"])
def test_other_words_for_limits(name):
    assert read(f"Unit,{HEADER}\nT1,6,2,1,1,0\n{name},100,120,65,50,1\n").assets == ["T1"]


def test_a_data_loggers_file():
    table = read_table(INPUTS / "data-logger.dat")
    np.testing.assert_equal(table.values, [ARC, [nan, *ARC[1:]], [810, 132, nan, 221, 333]])
    assert (table.problems, table.times[0]) == ([], datetime(2024, 11, 11, 15))


def test_a_bad_row_keeps_its_asset_and_an_undated_one_its_gases():
    table = read_table(INPUTS / "bad-newest-row.csv")
    assert (table.bad[1], table.assets[1], table.times[1]) == (True, "A", datetime(2024, 6, 17))
    assert (table.values[3].tolist(), table.assets[3], table.times[3]) == (ARC, "B", None)
    assert [problem.row for problem in table.problems] == [1, 3, 9, 10]


def test_two_samples_on_one_day_are_two():
    table = read_table(INPUTS / "same-day.csv")
    assert (table.values[1:3].tolist(), table.times[1]) == ([CLEAN, ARC], table.times[2])


def test_an_unknown_heading_comes_first_with_the_choice_that_settles_it():
    table = read_table(INPUTS / "unknown-heading.csv")
    assert table.account(9)[0] == (
        'no column for C2H2, and "Acet." (column 7) was not understood; to choose, say --column c2h2=7'
    )
    settled = read_table(INPUTS / "unknown-heading.csv", **table.notes[0].choices[0].applied_to({}))
    assert (settled.values[0, 4], serious(settled)) == (45, [])
    assert ("c2h2", "C2H2", "Acet.", 7) in settled.taken


def test_a_hydrogen_monitors_record_number_raises_no_doubt():
    table = read("RECORD,H2\n1,5\n")
    assert (serious(table), table.notes[0].text) == ([], "no column for CH4, C2H6, C2H4, C2H2")


def test_ambiguous_dates_come_first_with_the_choices_that_settle_them():
    note = read_table(INPUTS / "ambiguous-dates.csv").notes[0]
    assert (note.serious, "--" in note.text) == (True, False)
    firsts = [read_table(INPUTS / "ambiguous-dates.csv", **c.applied_to({})).times[0] for c in note.choices]
    assert firsts == [datetime(2024, 2, 1), datetime(2024, 1, 2)]


def test_an_error_carries_the_columns_and_the_choices():
    with pytest.raises(TableError) as refusal:
        read("H2;CH4\n1,234;5\n")
    error = refusal.value
    assert (error.header, [column.name for column in error.taken]) == (["H2", "CH4"], ["h2", "ch4"])
    assert [read("H2;CH4\n1,234;5\n", **c.applied_to({})).values[0, 0] for c in error.notes[0].choices] == [
        1234,
        1.234,
    ]


def test_a_long_table_keeps_every_cell_in_its_place():
    table = read("Asset,H2,Note\n" + "".join(f"T{n % 7},{n}{',x' * (n % 3 == 0)}\n" for n in range(5000)))
    assert table.values[:, 0].tolist() == list(range(5000))
    assert list(table.rows) == [[f"T{n % 7}", str(n), "x" * (n % 3 == 0)] for n in range(5000)]
    assert (table.rows[-1], table.rows[2048]) == (["T1", "4999", ""], ["T4", "2048", ""])
