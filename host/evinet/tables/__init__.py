"""Reading the tables that laboratories and monitors write. Every command reads through `read_table`."""

from evinet.tables.archive import MAX_ROWS
from evinet.tables.matching import match_asset
from evinet.tables.notes import Choice, Note, Problem, TableError, Taken
from evinet.tables.reader import AUTO, read_sample, read_table
from evinet.tables.register import Register, read_register
from evinet.tables.sheets import MAX_BYTES
from evinet.tables.table import Table

__all__ = [
    "AUTO",
    "MAX_BYTES",
    "MAX_ROWS",
    "Choice",
    "Note",
    "Problem",
    "Register",
    "Table",
    "TableError",
    "Taken",
    "match_asset",
    "read_register",
    "read_sample",
    "read_table",
]
