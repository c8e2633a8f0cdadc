"""The diagnoses of users' tables: as rows for people, JSON objects, a printable page or a spreadsheet."""

from evinet.reports.judged import JudgedTable, diagnose_table
from evinet.reports.summary import legend, summary_columns

__all__ = ["JudgedTable", "diagnose_table", "legend", "summary_columns"]
