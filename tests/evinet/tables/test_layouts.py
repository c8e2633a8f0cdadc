from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evinet.errors import EvinetError
from evinet.tables import archive, read_table, sheets
from tests.support.workbooks import workbook

GAS_HEADER = ["H2", "CH4", "C2H6", "C2H4", "C2H2"]


def read(text, **options):
    return read_table(text.encode(), "lab.csv", **options)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("h2,ch4\r\n1.5,2\r\n3,4", [2, 3]),
        ("h2,ch4\r1.5,2\r3,4\r", [2, 3]),
        ("\n\nHydrogen and methane report\nSite: Mill, 2024\n\nh2,ch4\n1.5,2\n\n  \n3,4\n\n", [7, 10]),
        ("Hydrogen report,\n,\nh2,ch4\n1.5,2\n3,4\n,\n,\n", [4, 5]),
        ("Results for H2, CH4, C2H6, C2H4, C2H2\nc2h2,c2h4,c2h6,ch4,h2\n0,0,0,2,1.5\n0,0,0,4,3\n", [3, 4]),
        ("sep=;\nh2;ch4\n1,5;2\n3;4\n", [3, 4]),
        ("Report, first quarter, 2024\nH2, ppm;CH4, ppm\n1,5;2,0\n3,0;4,0\n", [3, 4]),
        ("h2\tch4\tnote\n1,5\t2\ta, b; c\n3\t4\t\n", [2, 3]),
        ("h2,ch4,note\n1.5,2,a;b;c;d\n3,4,1;2;3\n", [2, 3]),
        ("h2|ch4\n1.5|2\n3|4\n", [2, 3]),
        ('note,h2,ch4\n"two\nlines",1.5,2\nx,3,4\n', [2, 4]),
        ("h2,ch4\n1.5,2,\n3,4,\n", [2, 3]),
        ("h2,ch4,note\n1.5,2\n3,4,x\n", [2, 3]),
        ("Hydrogen,Methane\nH2,CH4\n(ppm),(ppm)\n1.5,2\n3,4\n", [4, 5]),
        ("Asset,Gases,\n,H2,CH4\nA,1.5,2\n,,\nB,3,4\nTotal,4.5,6\nND means not detected by us,,\n", [3, 5]),
        ("h2,ch4\n1.5,2\nh2,ch4\n3,4\n", [2, 4]),
        ("h2,ch4\n1.5,2\n# calibrated\n3,4\n", [2, 4]),
        ('note,h2,ch4\n"12 inch valve,1.5,2\n"x",3,4\n', [2, 3]),
    ],
)
def test_the_same_numbers_in_any_layout_keep_their_lines(text, lines):
    table = read(text)
    assert table.values[:, :2].tolist() == [[1.5, 2], [3, 4]]
    assert (table.lines.tolist(), table.problems) == (lines, [])


@pytest.mark.parametrize("text", ["H2\n1.5\n3\n", "H2\n1,5\n3\n", "H2 log\n\nHydrogen (ppm)\n1,5\n3,0\n"])
def test_a_single_column(text):
    assert read(text).values[:, 0].tolist() == [1.5, 3]


def test_bare_separators_between_samples_are_a_sample_with_nothing_measured():
    table = read("h2,ch4\n1,2\n,\n3,4\n")
    assert np.isnan(table.values).all(axis=1).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "row", ["1,5,2,x", "1", "1,500,2,", '"1,2,x'], ids=["decimal comma", "cut short", "thousands", "quote"]
)
def test_a_row_whose_cells_do_not_line_up_costs_only_itself(row):
    table = read(f"h2,ch4,note\n7,8,x\n{row}\n9,10,x\n")
    assert table.bad.tolist() == [False, True, False]
    assert [problem.line for problem in table.problems] == [3]
    assert table.values[2, :2].tolist() == [9, 10]


def test_a_sample_taken_by_max_is_not_a_summary():
    table = read("Asset,Taken by,H2\nDetection limit,,1\nA,Max,5\nMax,,5\n")
    assert table.assets == ["A"]
    assert table.notes[-1].text.endswith('line 2 "Detection limit 1", line 4 "Max 5"')


def test_a_first_row_of_words_is_a_bad_row_and_not_a_header():
    assert read("h2,ch4\nabc,def\n1,2\n").bad.tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("h2,ch4\n", "no rows under the header"),
        ("1,2,3,4,5\n", "no heading names any of H2, CH4.*add a header row"),
        ("a,b\n1,2\n", 'found "a", "b"'),
        ("h2,ch4\n%,%\n1,2\n", '"h2 %" .* is not ppm'),
        ("h2,ch4\n1,2\nch4,h2\n3,4\n", "line 3 starts another table"),
        ("PK\x03\x04 and no more", "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(text, message):
    with pytest.raises(EvinetError, match=f"^lab.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_remedy(encoding):
    with pytest.raises(EvinetError, match='nor UTF-8 text; save it as "CSV UTF-8"'):
        read_table("Poste,H2 (µL/L)\nOrléans,12\n".encode(encoding))


def test_the_visible_sheets_with_gas_data_are_taken_and_named():
    data = workbook(
        {
            "Cover": [["Hydrogen survey"], ["by the laboratory"]],
            "Template": [GAS_HEADER],
            "Old": [GAS_HEADER, [9, 9, 9, 9, 9]],
            "2024": [
                [],
                [None, "Date", *GAS_HEADER],
                [None, datetime(2024, 2, 1, 9), 1, "2,5", " 3 ", "<1", "-"],
            ],
            "2025": [GAS_HEADER, [6, 7, 8, 9, 10]],
        },
        lambda book: setattr(book["Old"], "sheet_state", "hidden"),
    )
    table = read_table(data, "upload.xlsx")
    np.testing.assert_equal(table.values, [[1, 2.5, 3, 0, np.nan], [6, 7, 8, 9, 10]])
    assert (table.lines.tolist(), table.times) == ([3, 2], [datetime(2024, 2, 1, 9), None])
    assert (table.sheets, table.assets) == (["2024", "2025"], None)
    assert table.account(0)[0] == 'sheet "Old" is hidden, and was not read; to choose, say --sheet Old'
    assert read_table(data, sheet="2025").values[0, 0] == 6
    with pytest.raises(EvinetError, match='no sheet is named "2026"; there are "Cover"'):
        read_table(data, sheet="2026")


def test_a_workbook_cell_that_is_no_number_is_reported():
    rows = [["H2", "CH4"], ["#DIV/0!", 1], [True, 1], [datetime(2024, 1, 5), 1], [1, "#N/A"]]
    assert read_table(workbook({"S": rows})).bad.tolist() == [True, True, True, False]


def test_a_name_merged_over_rows_belongs_to_each():
    rows = [["Transformer", "H2"], ["A", 1], [None, 2], ["B", 3]]
    assert read_table(workbook({"S": rows}, lambda book: book["S"].merge_cells("A2:A3"))).assets == [*"AAB"]


def test_a_stray_cell_in_a_far_corner_is_refused_before_the_sheet_is_loaded():
    data = workbook({"S": [["H2"], [1]]}, lambda book: book["S"].cell(1_000_000, 1500, "x"))
    with pytest.raises(EvinetError, match="1,500,000,000 cells, and the limit is"):
        read_table(data)


def test_a_workbook_that_is_cut_short_or_corrupted_is_named_as_damaged():
    data = workbook({"S": [GAS_HEADER, *([n] * 5 for n in range(300))]})
    sheet = data.index(b"xl/worksheets/sheet1.xml") + 100
    for broken in (
        data[: len(data) // 2],
        data[:sheet] + bytes(200) + data[sheet + 200 :],
        b"\xd0\xcf\x11\xe0" + bytes(600),
    ):
        with pytest.raises(EvinetError, match="damaged"):
            read_table(broken)


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_BYTES", "larger"), ("MAX_ROWS", "rows"), ("MAX_CELLS", "cells")]
)
def test_a_table_past_a_limit_is_refused(monkeypatch, limit, message):
    monkeypatch.setattr(sheets if limit == "MAX_BYTES" else archive, limit, 10)
    with pytest.raises(EvinetError, match=message):
        read("h2,ch4\n" + "1,2\n" * 10)


PIECES = [
    "h2",
    "CH4",
    "date",
    "label",
    "unit",
    ",",
    ",",
    ";",
    "\n",
    "\n",
    '"',
    "1",
    "2.5",
    "1,234",
    "-",
    "<",
    "e9",
]
PIECES += ["ND", "ppm", "01/02/2024", " 10:30", "+01:00", "\0", "²", "٣", "T1", "|", " ", "9" * 400]


@given(st.lists(st.sampled_from(PIECES), max_size=60), st.sampled_from(["", "h2,ch4,date\n", "a;b;label\n"]))
def test_any_text_gives_a_consistent_table_or_a_message(pieces, header):
    for options in ({}, {"features": None, "label": "auto"}):
        try:
            table = read(header + "".join(pieces), **options)
        except EvinetError:
            continue
        assert table.values.shape == (len(table.lines), len(table.features))
        assert {len(row) for row in table.rows} == {len(table.header)}
        assert not np.isinf(table.values).any()
        assert set(table.lines[table.bad]) <= {problem.line for problem in table.problems}


def test_the_monitor_log_is_read_as_it_stands(dga):
    table = read_table(dga / "monitor-log.csv")
    assert (len(table), table.problems) == (14_292, [])
    assert table.mapping["c2h2"] == "MAIN: Acetylene (ppm)"
    assert (table.times[0].date().isoformat(), table.times[-1].year) == ("2015-07-09", 2010)
    assert (np.diff(table.seconds()) <= 0).all()
