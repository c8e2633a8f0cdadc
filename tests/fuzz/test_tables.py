"""Any file is refused with a message, or gives a table that holds together. So does each choice offered.

A workbook is reached past its checksums by mutating a sheet's XML and zipping it afterwards.
"""

import io
import zipfile
from contextlib import suppress
from functools import cache

import numpy as np

from evinet.channels import channel
from evinet.tables import AUTO, TableError, read_register, read_table
from evinode.wire import check_name
from tests.evinet.tables.reading import INPUTS
from tests.fuzz.harness import Target

SHEET = "xl/worksheets/sheet2.xml"
WORDS = (
    ', ; " \t \n \r - < > % ND ppm ppb 1,234 1.234 1e999 -7999 01/02/2024 10:30 +01:00 '
    "² ٣ =1 Total Limit H2 CO "
    "Water Load Unit Date Time Asset Name ID Substation Tank OLTC "
    "Fluid Sealed Year Age MVA Result label T1|T2"
)


@cache
def parts():
    with zipfile.ZipFile(INPUTS / "sheet-for-each-area.xlsx") as book:
        return {name: book.read(name) for name in book.namelist()}


def seeds():
    return [
        *(path.read_bytes()[:600] for path in sorted(INPUTS.iterdir()) if path.suffix != ".xlsx"),
        parts()[SHEET],
        b"ID;Name;Substation;Tank;Fluid;Sealed;Year;Age;MVA;H2 act\na;A;Mill;OLTC;FR3;yes;1990;5;31,5;700\n",
        b"Pump ID,Date,Time,Flow,label\n1,2024-01-05,10:30,1.5,ok\n2,2024-01-06,11:00,2,worn\n",
    ]


def zipped(sheet):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as book:
        for name, content in (parts() | {SHEET: sheet}).items():
            book.writestr(name, content)
    return data.getvalue()


def holds_together(table):
    count = len(table)
    assert table.values.shape == (count, len(table.features))
    for column in (table.lines, table.seconds(), table.asset_index, *table.others.values()):
        assert len(column) == count
    assert {len(row) for row in table.rows} == {len(table.header)}
    assert not np.isinf(table.values).any()
    assert np.isnan(table.values[table.bad]).all()
    assert set(np.flatnonzero(table.bad)) <= {problem.row for problem in table.problems}
    for name, values in table.others.items():
        assert not ((values < channel(name).low) | (values > channel(name).high)).any()
    ids = [check_name(asset.id) for asset in table.asset_records if asset.name]
    assert len(set(ids)) == len(ids)
    assert table.asset_index.max() < len(table.asset_records)
    assert table.account(5)


def check(data):
    data = zipped(data) if b"worksheet" in data[:100] else data
    with suppress(TableError):
        assert all(check_name(asset.id) for asset in read_register(data).assets)
    with suppress(TableError):
        holds_together(read_table(data, features=None, label=AUTO))
    try:
        table = read_table(data)
        holds_together(table)
        notes = table.notes
    except TableError as error:
        notes = error.notes
    for choice in [choice for note in notes for choice in note.choices][:1]:
        with suppress(TableError):
            holds_together(read_table(data, **choice.applied_to({})))


TARGET = Target(check, seeds, words=[word.encode() for word in WORDS.split(" ")])


def test_any_file_gives_a_table_or_a_message():
    TARGET.run(count=300)


if __name__ == "__main__":
    TARGET.main()
