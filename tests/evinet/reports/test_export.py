import csv
from datetime import datetime, time

import numpy as np
import openpyxl
import pytest

from evinet.errors import EvinetError
from evinet.reports.export import write_export
from evinet.tables import read_table
from tests.support.workbooks import workbook

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", '=HYPERLINK("x")']
ARCING = "800;130;20;220;330"


def lab_file(notes):
    rows = ['007;{};-1;"{}";T3'.format(ARCING, note.replace('"', '""')) for note in notes]
    return "\n".join(["Serial;H2;CH4;C2H6;C2H4;C2H2;CO;=Note;Diagnosis", *rows, "008;abc;1,5;ND;-;;;;"])


def test_csv_keeps_the_users_cells_and_dialect_and_defuses_formulas(judge, tmp_path):
    write_export(tmp_path / "out.csv", judge(lab_file(FORMULAS)))
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        *rows, bad = csv.DictReader(file, delimiter=";")
    assert [row["'=Note"] for row in rows] == ["'" + text for text in FORMULAS]
    assert [rows[0][key] for key in ("Serial", "CO", "Diagnosis", "evinet diagnosis")] == [
        "007",
        "-1",
        "T3",
        "D2",
    ]
    assert 0.5 < float(rows[0]["probability"].replace(",", ".")) < 1
    assert "," in rows[0]["probability"]
    assert list(bad.values())[:5] == ["008", "abc", "1,5", "ND", "-"]
    assert (bad["evinet diagnosis"], bad["risk"], bad["note"]) == ("Unknown", "", 'H2: "abc" is not a number')


def test_excel_has_no_formula_and_numbers_are_numbers(judge, tmp_path):
    notes = [*FORMULAS, "<a> & 变压器", "<r><f>1</f> & </r>", "two\nlines "]
    write_export(tmp_path / "out.xlsx", judge(lab_file(notes)))
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    assert [cell.value for cell in sheet["H"]] == ["=Note", *notes, None]
    assert [cell.value for cell in sheet[2][:3]] == ["007", 800, 130]
    assert sheet.cell(sheet.max_row, 3).value == 1.5
    assert openpyxl.load_workbook(tmp_path / "out.xlsx", read_only=True).active.max_row == len(notes) + 2


def test_text_that_xml_cannot_hold_survives_excel(judge, tmp_path):
    notes = ["bell\x07", "_x0041_", "return\r", "<r>_x0041_ a</r>"]
    write_export(tmp_path / "out.xlsx", judge(lab_file(notes)))
    assert [row[7] for row in read_table(tmp_path / "out.xlsx").rows[:4]] == notes


def test_a_workbooks_dates_and_booleans_keep_their_types(judge, tmp_path):
    row = [datetime(2024, 3, 25, 14, 30), datetime(1999, 1, 2), time(8, 15), True, "12", 5.5]
    data = workbook({"S": [["Sampled", "Built", "Shift", "Sealed", "Bay", "H2"], row]})
    write_export(tmp_path / "out.xlsx", judge(data))
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2][:6]] == row


@pytest.mark.parametrize("name", ["out.csv", "OUT.XLSX"])
def test_an_export_reads_back_as_the_same_samples(judge, tmp_path, name):
    judged = judge("date,h2,c2h2\n2024-01-05,1.234,ND\n2024-01-06,-,<1\n2024-01-07,1e3,7\n")
    write_export(tmp_path / name, judged)
    again = read_table(tmp_path / name)
    np.testing.assert_equal(again.values, judged.table.values)
    assert again.times == judged.table.times


def test_an_unknown_format_writes_nothing(judge, tmp_path):
    with pytest.raises(EvinetError, match=r"\.csv or \.xlsx"):
        write_export(tmp_path / "out.xls", judge("h2\n1\n"))
    assert not list(tmp_path.iterdir())
