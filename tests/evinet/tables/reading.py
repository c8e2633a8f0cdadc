"""What the reader's tests share."""

from pathlib import Path

from evinet.tables import read_table

INPUTS = Path(__file__).parents[2] / "inputs"
GASES = ["H2", "CH4", "C2H6", "C2H4", "C2H2"]
HEADER = ",".join(GASES)
ARC, CLEAN = [800, 130, 20, 220, 330], [6, 2, 1, 1, 0]


def read(text, **options):
    return read_table(text.encode(), "lab.csv", **options)


def serious(table):
    return [note.text for note in table.notes if note.serious]
