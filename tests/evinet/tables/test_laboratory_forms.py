"""Forms in which a number under a gas's name is not that gas in ppm, or a row is not a sample."""

import io
import re

import numpy as np
import pytest
import xlsxwriter

from evinet.errors import EvinetError
from evinet.tables import read_table
from tests.support.workbooks import workbook

GASES = ["H2", "CH4", "C2H6", "C2H4", "C2H2"]
HEADER = ",".join(GASES)
nan = np.nan


def read(text, **options):
    return read_table(text.encode(), **options)


def merged(rows, *ranges):
    return workbook({"S": rows}, lambda book: [book["S"].merge_cells(cells) for cells in ranges])


@pytest.mark.parametrize("group", ["Share of TDCG (%)", "Rate (ppm/day)", "µL/L pro Tag"])
def test_a_unit_merged_over_a_group_of_gases_holds_for_each(group):
    rows = [["Asset", "ppm", None, group], [None, "H2", "CH4", "H2", "CH4", "C2H2"], ["A", 1, 2, 3, 4, 5]]
    table = read_table(merged(rows, "B1:C1", "D1:F1", "A1:A2"))
    np.testing.assert_equal(table.values, [[1, 2, nan, nan, nan]])
    assert any("C2H2" in note.text and "is not ppm" in note.text for note in table.notes)


@pytest.mark.parametrize("title", ["Gas trend report", "Gases in ppm, total gas in %", "Taken at 80% load"])
def test_a_merged_title_is_no_unit(title):
    assert read_table(merged([[title], GASES, [1, 2, 3, 4, 5]], "A1:E1")).values.tolist() == [[1, 2, 3, 4, 5]]


@pytest.mark.parametrize(
    "data",
    [
        merged([["H2", "CH4"], ["%"], [1, 2]], "A2:B2"),
        b"%,%\nH2,CH4\n1,2\n",
        b"H2,CH4\nppm/day,ppm/day\n1,2\n",
        b"H2 ppm/24h,CH4 (ppm/jour),C2H2 Grenzwert,C2H4 MDL\n1,2,3,4\n",
    ],
    ids=["merged below", "above", "rates below", "in the heading"],
)
def test_a_table_in_other_units_is_refused(data):
    with pytest.raises(EvinetError, match=r"CH4.* is not ppm"):
        read_table(data)


@pytest.mark.parametrize("second", ["H2 %,CH4 %", "CH4/H2,C2H2/C2H4"])
def test_a_second_table_of_shares_or_ratios_is_not_read_as_samples(second):
    with pytest.raises(EvinetError, match="line 4 starts another table"):
        read(f"H2,CH4\n1,2\n\n{second}\n33,67\n")


def test_words_about_gases_cost_no_sample():
    table = read(
        "Date,H2,CH4\n2024-01-05,H2 failed,CH4 failed\n2024-01-06,1,2\nKey,CH4 methane,H2 hydrogen\n"
    )
    assert (table.lines.tolist(), table.bad.tolist()) == ([2, 3], [True, False])


def test_a_standard_as_the_source_of_a_case_is_no_limit():
    assert len(read("Source,H2\nIEC 60599,1\nIEEE C57.104,2\n")) == 2


def test_limits_column_numbers_and_a_footer_are_not_samples():
    table = read(
        f"Asset,{HEADER}\n1,2,3,4,5,6\nIEC 60599 typical values,150,130,90,280,20\nT1,5,4,3,2,1\n"
        "Mittelwert,5,4,3,2,1\n\nNotes:\nApproved by,K Lee\nSignature,,,,,\n"
    )
    assert (table.lines.tolist(), table.problems) == ([4], [])
    assert re.findall(r"line (\d+)", table.notes[-1].text) == ["3", "5", "7", "8", "9"]


@pytest.mark.parametrize("row", ["B,-,-", "B,abc,def", "B,1,abc"])
def test_a_last_sample_after_a_blank_line_is_no_footer(row):
    assert read(f"Asset,H2,CH4\nA,1,2\n\n{row}\n").lines.tolist() == [2, 4]


def test_a_first_sample_with_nothing_measured_is_not_a_row_of_units():
    assert read("Asset,H2,CH4,Units\nA,-,-,ppm\nB,1,2,ppm\n").assets == ["A", "B"]


def test_ditto_marks_do_not_give_one_sample_the_gases_of_the_next():
    table = read('Asset,Site,H2\nA,Mill,1\nB,",2\nC,",3\n')
    assert (table.assets, table.values[:, 0].tolist()) == (["A", "B", "C"], [1, 2, 3])


def test_a_formula_that_was_never_calculated_is_not_a_blank():
    table = read_table(
        workbook({"Cover": [["=1"]], "S": [["H2", "C2H2"], [1, 2], [1, "=A3*500"], ["=1", "=2"]]})
    )
    assert table.bad.tolist() == [False, True, True]
    assert str(table.problems[0]).startswith('line 3, column "C2H2": "=A3*500" is a formula without a saved')


def test_a_formula_is_read_by_its_result_but_not_by_a_placeholder():
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["C2H2", 0, "=250*2"])
        sheet.write_formula(3, 0, "=250*2", None, 500)
    np.testing.assert_equal(read_table(data.getvalue()).values[:, 4], [0, nan, 500])


def test_a_cover_sheet_gives_way_but_a_sheet_of_bad_rows_does_not():
    data = [GASES, [1, 2, 3, 4, 5]]
    cover = read_table(workbook({"Cover": [["Hydrogen monitor report"], [2024]], "Data": data}))
    assert cover.values.tolist() == [[1, 2, 3, 4, 5]]
    both = read_table(workbook({"New": [GASES, ["x", 2, 3, 4, 5]], "Old": data}))
    assert both.bad.tolist() == [True, False]
    assert str(both.problems[0]) == 'sheet "New", line 2, column "H2": "x" is not a number'


@pytest.mark.parametrize(
    "header",
    [
        "Wasserstoff,Methan,Äthan,Äthylen,Azetylen",
        "Waterstof,Methaan,Ethaan,Ethyleen,Acetyleen",
        "Hidrojen,Metan,Etan,Etilen,Asetilen",
        "Hidrogen,Metana,Etana,Etilena,Asetilena",
        "水素,メタン,エタン,エチレン,アセチレン",
        "수소,메탄,에탄,에틸렌,아세틸렌",
    ],
)
def test_gas_names_in_more_languages(header):
    assert read(f"{header},炭化水素\n1,2,3,4,5,6\n").values.tolist() == [[1, 2, 3, 4, 5]]


def test_columns_that_were_passed_over_are_named():
    notes = "\n".join(read("H2,H2 (LTC),Asetyleeni\n1,2,3\n").account(0))
    assert '"H2 (LTC)" (column 2); to choose, say --column h2=2' in notes
    assert '"Asetyleeni" (column 3) was not understood' in notes
    with pytest.raises(EvinetError, match="could each be the H2 column"):
        read("H2,H2.1\n1,2\n")


def test_more_ways_to_write_no_result_and_a_month():
    table = read("Datum;H2;CH4;C2H6\n1-Okt-24;ND (<0,5);n.b.;N/T\n3 juillet 2024;1;2;3\n")
    np.testing.assert_equal(table.values[0, :3], [0, nan, nan])
    assert ([moment.month for moment in table.times], table.problems) == ([10, 7], [])


def test_a_negated_label_is_not_its_class():
    assert read("H2,Fault\n1,not T1\n", label="Fault").labels == [("not T1",)]
