"""A user's table together with what the model and the classical methods make of each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.diagnosis import Diagnoses, Reasons, diagnose, reasons
from evinet.gas import classical
from evinet.model import Model
from evinet.reports.summary import notes_of, summary_columns
from evinet.tables import Problem, Table

_NAME_WIDTH = 40


@dataclass(frozen=True)
class Findings:
    model: Model
    table: Table
    diagnoses: Diagnoses

    @cached_property
    def methods(self) -> dict[str, NDArray[np.object_]]:
        """The classical methods, given all that the table knows: other gases, ages and histories."""
        return classical(self.diagnoses.readings, self.table.gas_context()) if self.model.is_gas else {}

    @cached_property
    def _problems(self) -> dict[int, list[Problem]]:
        by_line: dict[int, list[Problem]] = {}
        for problem in self.table.problems:
            by_line.setdefault(problem.line, []).append(problem)
        return by_line

    def reasons(self, row: int) -> Reasons:
        zones = {method: names[row] for method, names in self.methods.items()}
        return reasons(self.model, self.table.values[row], zones=zones)

    def ranking(self) -> NDArray[np.intp]:
        """The rows that have a diagnosis, the highest risk first."""
        order = np.argsort(-self.diagnoses.risk, kind="stable")
        return order[self.diagnoses.diagnosis[order] >= 0]

    def notes(self, rows: NDArray[np.intp]) -> list[str]:
        """The cautions for these rows, after whatever was wrong with their cells."""
        notes = notes_of(self.diagnoses[rows])
        all_zero = (np.nan_to_num(self.table.values) == 0).all(axis=1) & (self.table.values == 0).any(axis=1)
        for place in np.flatnonzero((all_zero & (self.diagnoses.diagnosis < 0))[rows]).tolist():
            notes[place] = "all zeros: a failed reading, or no gas detected"
        for place, line in enumerate(self.table.lines[rows].tolist() if self._problems else ()):
            if problems := self._problems.get(line):
                wrong = [f"{p.column}: {p.message}" if p.column else p.message for p in problems]
                usable = notes[place] and not self.table.bad[rows[place]]
                notes[place] = "; ".join([*wrong, notes[place]] if usable else wrong)
        return notes

    def keys(self, rows: NDArray[np.intp]) -> list[tuple[str, list[str]]]:
        """The columns by which a person finds these rows: the line, and any names and dates."""
        table, picked = self.table, rows.tolist()
        columns = [("Row", list(map(str, table.lines[rows].tolist())))]
        for heading, names in (("Asset", table.assets), ("Sample", table.samples)):
            if names:
                columns.append((heading, [_shortened(names[row]) for row in picked]))
        if times := table.times:
            timed = any(moment and moment.time() != time() for moment in times)
            columns.append(("Time", [_spelt(times[row], timed) for row in picked]))
        return columns

    def summary(self, rows: NDArray[np.intp] | None = None) -> tuple[list[str], list[tuple[str, ...]]]:
        """The engineer's table for these rows, or for all: its header, and its rows of text."""
        rows = np.arange(len(self.table)) if rows is None else rows
        columns = [*self.keys(rows), *summary_columns(self.diagnoses[rows], self.notes(rows))]
        return [heading for heading, _ in columns], list(zip(*(cells for _, cells in columns), strict=True))

    def records(self, explain: bool = False) -> Iterator[dict[str, Any]]:
        """One JSON object for each row, in order."""
        table = self.table
        names = [(key, cells) for key, cells in (("asset", table.assets), ("sample", table.samples)) if cells]
        lines = table.lines.tolist()
        in_context = [(method, zones.tolist()) for method, zones in self.methods.items()]
        for row, found in enumerate(self.diagnoses.records()):
            record = {"row": lines[row]}
            for key, cells in names:
                record[key] = cells[row] or None
            if table.times:
                record["time"] = (moment := table.times[row]) and moment.isoformat()
            record |= found
            for method, zones in in_context:
                record["methods"][method] = zones[row]
            record["problems"] = list(map(str, self._problems.get(lines[row], ())))
            if explain:
                record["reasons"] = self.reasons(row).to_dict()
            yield record


def diagnose_table(model: Model, table: Table) -> Findings:
    """Diagnose each row of a table that was read with the model's features."""
    return Findings(model, table, diagnose(model, table.values))


def _shortened(name: str) -> str:
    return name if len(name) <= _NAME_WIDTH else name[: _NAME_WIDTH - 3] + "..."


def _spelt(moment: datetime | None, timed: bool) -> str:
    return "-" if moment is None else moment.isoformat(" ", "minutes") if timed else moment.date().isoformat()
