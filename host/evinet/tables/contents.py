"""From the cells of the columns that were taken to a table's values, times, assets and labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from itertools import accumulate
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from evinet.channels import CHANNELS, Channel, channel
from evinet.tables.cells import Cell, is_blank, quoted, text_of
from evinet.tables.columns import label_of
from evinet.tables.dates import read_dates, with_clock
from evinet.tables.facts import AGE
from evinet.tables.labels import read_labels
from evinet.tables.naming import FIELDS, IDENTIFYING_ROLES, find_assets
from evinet.tables.notes import Choice, Note, TableError, some_of
from evinet.tables.numbers import DECIMAL_MARKS, AmbiguousNumber, decimal_mark, read_numbers
from evinet.tables.parts import Part
from evinet.tables.roles import ROLES
from evinet.tables.rows import ColumnView
from evinet.tables.table import FileKind, Table
from evinet.tables.units import UNITS, unit_of
from evinet.tables.workbooks import join, on_sheet

_MONITOR_RUN = 20  # readings in a row, each a day or less after the last
_DAY_S = 25 * 3600  # with an hour to spare, for summer time and a monitor that is a little late
_MOST_LABEL_NOTES = 20


class Options(NamedTuple):
    """The user's word on what the cells leave open, as `read_table` takes it."""

    dates: str | None = None
    decimal: str | None = None
    kind: str | None = None


def read_contents(name: str, parts: Sequence[Part], notes: list[Note], options: Options) -> Table:
    header, rows, places = join(parts)
    features = parts[0].features
    kept = [np.flatnonzero(part.samples.kept) for part in parts]
    counts = list(map(len, kept))
    table = Table(
        name=name,
        header=header,
        rows=rows,
        lines=np.concatenate([np.array(p.sheet.lines, np.intp)[k] for p, k in zip(parts, kept, strict=True)]),
        features=features,
        values=np.full((len(rows), len(features)), np.nan),
        bad=np.zeros(len(rows), bool),
        places={key: places[key] for key in dict.fromkeys([*features, *CHANNELS, *places]) if key in places},
        asset_index=np.full(len(rows), -1),
        separator=parts[0].sheet.separator,
        notes=[*notes, *_notes_of(parts)],
    )
    if len(parts) > 1:
        table.sheets = [
            part.sheet.name for part, count in zip(parts, counts, strict=True) for _ in range(count)
        ]
    starts = [0, *accumulate(counts)][:-1]
    misshapen = {
        start + int(np.searchsorted(indices, index)): why
        for part, indices, start in zip(parts, kept, starts, strict=True)
        for index, why in part.samples.misshapen.items()
    }
    table.bad[list(misshapen)] = True
    _read_channels(table, parts, counts, options.decimal)
    roles = {role: place for role, place in places.items() if role not in features}
    table.undated = parts[0].columns.undecided.get("time", table.undated)
    if "time" in roles:
        _read_times(table, options.dates)
    _read_assets(table, roles, starts, trust_names="compartment" not in parts[0].columns.chosen)
    if "sample" in roles:
        table.samples = list(map(text_of, rows.cells_down(roles["sample"])))
    if "label" in roles:
        of_gases = all(channel(feature).is_gas for feature in features)
        table.labels, wrong, remarks = read_labels(rows.column(roles["label"]), of_gases)
        table.notes += map(Note, remarks[:_MOST_LABEL_NOTES])
        _report(table, "label", wrong)
    _set_kind(table, options.kind)
    table.problems = [problem for problem in table.problems if problem.row not in misshapen]
    table.problems += [table.problem(row, None, why) for row, why in misshapen.items()]
    table.problems.sort(key=lambda problem: problem.row)
    table.notes.sort(key=lambda note: not note.serious)
    return table


def _notes_of(parts: Sequence[Part]) -> list[Note]:
    """Each part's notes. One that does not hold for all of them names its sheet."""
    common = set.intersection(*(set(part.notes) for part in parts))
    notes = (note if note in common else on_sheet(note, part.sheet) for part in parts for note in part.notes)
    return list(dict.fromkeys(notes))


def _report(table: Table, name: str, wrong: dict[int, str]) -> None:
    table.problems += [table.problem(row, name, message) for row, message in wrong.items()]


def _read_channels(table: Table, parts: Sequence[Part], counts: list[int], decimal: str | None) -> None:
    names = [name for name in table.places if name in table.features or name not in ROLES or name == "age"]
    columns = (table.rows.cells_down(table.places[name]) for name in names)
    table.decimal = decimal or decimal_mark(columns, table.separator)
    row_scale = _scale_of_rows(table) if "unit" in table.places and "unit" not in table.features else 1.0
    # Where the cells do not line up with the header, or the unit is unknown, no value can be believed.
    void = table.bad.copy()
    for name in names:
        is_feature = name in table.features
        # Another machine's "load" need not be in per cent, so a feature that is no gas takes any value.
        known = Channel(name, name, name) if is_feature and not channel(name).is_gas else channel(name)
        if not is_feature and name not in CHANNELS:
            known = AGE if name == "age" else replace(known, negligible=np.inf)
        scales = [UNITS[part.units.get(name, "ppm")].ppm for part in parts]
        scale = row_scale * (np.repeat(scales, counts) if len(parts) > 1 else scales[0])
        cells = ColumnView(table.rows, table.places[name])
        try:
            numbers = read_numbers(cells, table.decimal, known, scale if known.is_gas else 1.0)
        except AmbiguousNumber as error:
            cause = str(table.problem(cells.index(error.cell), name, str(error)))
            if is_feature:
                raise TableError(
                    Note(cause, True, DECIMAL_MARKS), header=table.header, taken=table.taken
                ) from None
            table.notes.append(Note(f"{label_of(name)} is left out: {cause}", True, DECIMAL_MARKS))
            continue
        _report(table, name, numbers.wrong)
        if is_feature:
            table.values[:, table.features.index(name)] = numbers.values
            table.bad[list(numbers.wrong)] = True
        elif known is AGE:
            table.ages = numbers.values
        else:
            table.others[name] = numbers.values
        if np.isfinite(numbers.below).any():
            table.below[name] = numbers.below
            _note_high_limits(table, known, numbers.below)
    for values in (table.values, *table.others.values(), *table.below.values()):
        values[void] = np.nan
    if table.bad.any():
        table.rest_of_bad_rows = table.values[table.bad]
        table.values[table.bad] = np.nan
    if any("percent" in part.units.values() for part in parts):
        _refuse_shares(table)


def _scale_of_rows(table: Table) -> NDArray[np.float64]:
    """The ppm in one of each row's unit. A row in a unit that cannot be converted is bad."""
    cells = table.rows.column(table.places["unit"])
    units = {cell: "ppm" if is_blank(cell) else unit_of(cell) for cell in set(cells)}
    wrong = {row: f"{quoted(cell)} is not ppm" for row, cell in enumerate(cells) if not units[cell]}
    table.bad[list(wrong)] = True
    _report(table, "unit", wrong)
    if converted := sorted({UNITS[unit].label for unit in units.values() if unit and unit != "ppm"}):
        table.notes.append(Note(f"rows in {' and '.join(converted)} are converted to ppm"))
    return np.array([UNITS[units[cell] or "ppm"].ppm for cell in cells])


def _note_high_limits(table: Table, known: Channel, below: NDArray[np.float64]) -> None:
    if (rows := np.flatnonzero(below > known.negligible)).size:
        limits = " to ".join(f"{limit:g}" for limit in sorted({below[rows].min(), below[rows].max()}))
        text = (
            f"{label_of(known.name)} is only given as below {limits} {known.unit} on "
            f"{some_of(rows, 5, table.where)}; a limit that high rules nothing out, "
            "so it counts as not measured"
        )
        table.notes.append(Note(text, serious=known.name in table.features))


def _refuse_shares(table: Table) -> None:
    """Percentages that add up to 100 are of the gases, not of the oil."""
    of_features = np.nansum(table.values, axis=1)
    of_all = of_features + sum(np.nan_to_num(v) for name, v in table.others.items() if channel(name).is_gas)
    whole = 100 * UNITS["percent"].ppm
    if any(np.mean(np.abs(total / whole - 1) < 0.03) > 0.5 for total in (of_features, of_all)):
        raise TableError(
            "the gases add up to 100%, so they are shares of the gas and not levels in the oil; give ppm"
        )


def _read_times(table: Table, order: str | None) -> None:
    cells: Sequence[Cell] = ColumnView(table.rows, table.places["time"])
    if "clock" in table.places:
        cells = list(map(with_clock, cells, table.rows.cells_down(table.places["clock"])))
    try:
        table.times, wrong = read_dates(cells, table.where, order)
    except TableError as error:
        table.undated = error.notes[0]
        table.notes.append(table.undated._replace(text=f"the dates are left out: {table.undated.text}"))
    else:
        _report(table, "time", wrong)


def _shared(cells: Iterable[Cell]) -> list[Cell]:
    """The cells, with one object for each that recurs."""
    first: dict[Cell, Cell] = {}
    return [first.setdefault(cell, cell) for cell in cells]


def _read_assets(table: Table, roles: dict[str, int], sheet_starts: list[int], trust_names: bool) -> None:
    cells = {
        role: _shared(table.rows.cells_down(roles[role]))
        for role in (*IDENTIFYING_ROLES, *FIELDS)
        if role in roles
    }
    if not cells:
        return
    found = find_assets(cells, table.mapping, sheet_starts, table.where, trust_names=trust_names)
    table.asset_index, table.asset_records, table.asset_fields = found.index, found.records, found.fields
    table.notes += found.notes
    if any(names := [record.name for record in found.records] + [""]):
        table.assets = [names[index] for index in found.index.tolist()]
    if table.ages is not None:
        for row in np.flatnonzero(np.isfinite(table.ages) & (found.index >= 0)).tolist():
            if "year" not in found.fields[number := found.index[row]]:
                sampled = (table.times and table.times[row]) or date.today()
                found.records[number] = replace(
                    found.records[number], year=round(sampled.year - table.ages[row])
                )
                found.fields[number] |= {"year"}


def _set_kind(table: Table, given: str | None) -> None:
    """A monitor's, if most rows are of assets with a long run of readings a day or less apart."""
    if given or not table.times:
        table.kind = cast(FileKind, given or "laboratory")
        return
    seconds = table.seconds()
    order = np.lexsort((seconds, table.asset_index))
    assets, gaps = table.asset_index[order], np.diff(seconds[order])
    breaks = ~(gaps <= _DAY_S) | (np.diff(assets) != 0)
    run_of_gap = np.cumsum(breaks)
    steps = np.bincount(run_of_gap, ~breaks & (gaps > 0), minlength=1)  # a repeated time is no new reading
    monitored = assets[1:][steps[run_of_gap] >= _MONITOR_RUN - 1]
    if np.isin(assets, monitored).mean() > 0.5:
        table.kind = "monitor"
        choice = Choice("They are laboratory samples", "kind", "laboratory")
        table.notes.append(
            Note("read as a monitor's log, as its readings are a day or less apart", False, (choice,))
        )
    else:
        choice = Choice("It is a monitor's log", "kind", "monitor")
        table.notes.append(Note("read as laboratory samples", choices=(choice,)))
