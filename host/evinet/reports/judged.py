"""A user's table together with what evinet and the classical methods make of each row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.assets import UNKNOWN
from evinet.diagnosis import Diagnoses, Reasons, explain
from evinet.diagnosis.context import checked_inputs
from evinet.diagnosis.results import Zones
from evinet.gas import is_transformer
from evinet.gas.methods import zones_of_assets
from evinet.gas.status import RATE_SAMPLES
from evinet.model import Model
from evinet.reports.samples import ROWS_AT_ONCE, Rows, Samples, samples_of
from evinet.reports.summary import Column, notes_of, summary_columns
from evinet.tables import Problem, Table

_NAME_WIDTH = 40
_STATUS = "ieee_c57_104"


@dataclass(frozen=True)
class JudgedTable:
    table: Table
    samples: Samples

    @property
    def model(self) -> Model:
        return self.samples.model

    @cached_property
    def diagnoses(self) -> Diagnoses:
        """Of every row at once. For a large table, `samples.blocks()` takes far less memory."""
        return self.samples.diagnoses_of(np.arange(len(self.table)))

    @cached_property
    def problems(self) -> dict[int, list[Problem]]:
        by_row: dict[int, list[Problem]] = {}
        for problem in self.table.problems:
            by_row.setdefault(problem.row, []).append(problem)
        return by_row

    def zones(self, rows: Rows, found: Diagnoses) -> Zones:
        """The classical methods for these rows and their diagnoses. The IEEE status looks at earlier rows
        too."""
        return {**found.zones(), **self._statuses_of(rows)}

    def _statuses_of(self, rows: Rows) -> Zones:
        if not is_transformer(self.model.features) or self.samples.given is not None:
            return {}
        return {_STATUS: self._statuses[rows]}

    @cached_property
    def _statuses(self) -> NDArray[np.object_]:
        samples, statuses = self.samples, np.full(len(self.table), None, object)
        # In this order a row's history lies just before it, so each block need only reach a few rows back.
        order = np.lexsort((samples.times, samples.series, (samples.values > 0).any(axis=1)))
        for start in range(0, len(order), ROWS_AT_ONCE):
            earlier = min(start, RATE_SAMPLES)
            rows = order[start - earlier : start + ROWS_AT_ONCE]
            inputs = checked_inputs(self.model, samples.values[rows], samples.context[rows])
            zones = zones_of_assets(
                inputs.channels,
                inputs.values[:, 0],
                inputs.assets,
                inputs.times,
                samples.series[rows],
                [_STATUS],
            )
            statuses[rows[earlier:]] = zones[_STATUS][earlier:]
        return statuses

    def reasons(self, row: int, found: Diagnoses | None = None) -> Reasons:
        """`found` is that row's diagnosis, if the caller has it."""
        return explain(found or self.samples.diagnoses_of(np.array([row])), 0)

    def ranking(self) -> Rows:
        """The rows that have a condition, the most urgent first."""
        overview = self.samples.overview
        order = np.argsort(-overview.urgency, kind="stable")
        return order[overview.condition[order] != UNKNOWN]

    def notes(self, rows: Rows, found: Diagnoses) -> list[str]:
        """The findings and cautions of these rows, after whatever was wrong with their cells."""
        notes, values = notes_of(found), self.table.values[rows]
        all_zero = (np.nan_to_num(values) == 0).all(axis=1) & (values == 0).any(axis=1)
        for place in np.flatnonzero(all_zero & (found.condition == UNKNOWN)).tolist():
            notes[place] = "all zeros: a failed reading, or no gas detected"
        for place, row in enumerate(rows.tolist() if self.problems else ()):
            if problems := self.problems.get(row):
                wrong = [f"{p.column}: {p.message}" if p.column else p.message for p in problems]
                usable = notes[place] and not (self.table.bad[row] and found.condition[place] == UNKNOWN)
                notes[place] = "; ".join([*wrong, notes[place]] if usable else wrong)
        return notes

    @cached_property
    def _has_times_of_day(self) -> bool:
        return any(moment and moment.time() != time() for moment in self.table.times or ())

    def keys(self, rows: Rows) -> list[Column]:
        """The columns by which a person finds these rows: the line, and any names and dates."""
        table, picked = self.table, rows.tolist()
        columns = [("Row", list(map(str, table.lines[rows].tolist())))]
        for heading, names in (("Sheet", table.sheets), ("Asset", table.assets), ("Sample", table.samples)):
            if names:
                columns.append((heading, [_shortened(names[row]) for row in picked]))
        if times := table.times:
            columns.append(("Time", [_spelt(times[row], self._has_times_of_day) for row in picked]))
        return columns

    def summary(self, rows: Rows, found: Diagnoses | None = None) -> tuple[list[str], list[tuple[str, ...]]]:
        """The engineer's table for these rows: its header, and its rows of text."""
        found = found or self.samples.diagnoses_of(rows)
        columns = [*self.keys(rows), *summary_columns(found, self.notes(rows, found))]
        return [heading for heading, _ in columns], list(zip(*(cells for _, cells in columns), strict=True))

    def records(self, explain: bool = False) -> Iterator[dict[str, Any]]:
        """One JSON object for each row, in order."""
        table = self.table
        keys = ("sheet", table.sheets), ("asset", table.assets), ("sample", table.samples)
        names = [(key, cells) for key, cells in keys if cells]
        for rows, found in self.samples.blocks():
            lines, statuses = table.lines[rows].tolist(), self._statuses_of(rows).get(_STATUS)
            for place, (row, results) in enumerate(zip(rows.tolist(), found.records(), strict=True)):
                record = {"row": lines[place]}
                for key, cells in names:
                    record[key] = cells[row] or None
                if table.times:
                    record["time"] = (moment := table.times[row]) and moment.isoformat()
                record |= results
                if statuses is not None:
                    record["methods"][_STATUS] = statuses[place]
                record["problems"] = list(map(str, self.problems.get(row, ())))
                if explain:
                    record["reasons"] = self.reasons(row, found[[place]]).to_dict()
                yield record


def diagnose_table(model: Model, table: Table, given: Diagnoses | None = None) -> JudgedTable:
    """Judge each row of a table that was read with the model's features, with its asset's earlier rows.

    `given` holds diagnoses of these rows that were made elsewhere, to be shown in place of evinet's own.
    """
    return JudgedTable(table, replace(samples_of(model, [table]), given=given))


def _shortened(name: str) -> str:
    return name if len(name) <= _NAME_WIDTH else name[: _NAME_WIDTH - 3] + "..."


def _spelt(moment: datetime | None, timed: bool) -> str:
    return "-" if moment is None else moment.isoformat(" ", "minutes") if timed else moment.date().isoformat()
