"""Turning a sheet whose gases run down a column into one with a row for each sample.

Laboratories write two such forms: a list with one result a row, and a certificate with one sample a column.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from evinet.channels import CHANNELS
from evinet.tables.cells import Cell, folded, is_blank, quoted, text_of, words_of
from evinet.tables.columns import Columns
from evinet.tables.dates import readings_of
from evinet.tables.headers import Fit, channel_heading, gas_heading, names_other_quantity
from evinet.tables.layout import Layout, filled, stated_in_titles
from evinet.tables.naming import spelling_key
from evinet.tables.notes import Note, TableError
from evinet.tables.numbers import is_missing, is_number
from evinet.tables.placing import take_facts, take_roles
from evinet.tables.roles import ROLES, role_fit
from evinet.tables.rows import Rows
from evinet.tables.sheets import HEADER_ROWS, Sheet
from evinet.tables.units import is_unit, unit_of

_FEWEST_GASES = 3
_MOST_OTHER_TESTS = 100  # in a list, besides the known channels
_SAMPLE_KEY = ("asset", "asset_number", "substation", "compartment", "apparatus", "time", "clock", "sample")
_RESULT = re.compile(
    r"((reported|measured|test|final|numeric) )?(results?|values?|readings?|concentration|amount|ppm)( .*)?|"
    r"(mess)?wert|ergebnis|valor|resultado|valeur|resultat"
)
_NO_SAMPLE = re.compile(
    r"\b(method|methode|astm|iec|ieee|standard|max|maximum|min|typical|reference|range|spec\w*|condition|"
    r"detection|acceptable|normal|formula|symbol|units?)\b"
)


def with_a_row_for_each_sample(sheet: Sheet, chosen: Mapping[str, str]) -> Sheet:
    """The sheet itself, unless its gases run down a column."""
    top = sheet.rows[:HEADER_ROWS]
    gases_down: dict[int, dict[str, int]] = defaultdict(
        dict
    )  # for each column, where each gas is first named
    for index, row in enumerate(top):
        named = {
            p: gas.channel for p, cell in enumerate(row) if type(cell) is str and (gas := gas_heading(cell))
        }
        if len(set(named.values())) >= _FEWEST_GASES and not any(map(is_number, row)):
            return sheet
        for place, gas_name in named.items():
            gases_down[place].setdefault(gas_name, index)
    names = max(gases_down, key=lambda place: len(gases_down[place]), default=0)
    if len(gases_down[names]) < _FEWEST_GASES:
        return sheet
    # A title may name a gas too, so the table starts at the first gas that has a number beside it.
    numbered = (i for i, row in enumerate(top) if any(map(is_number, row)) and names < len(row))
    if (first := next((i for i in numbered if gas_heading(text_of(top[i][names]))), None)) is None:
        return sheet
    # A list's header is the nearest row above that has a heading for the results.
    for index in reversed(range(first)):
        header = list(map(text_of, top[index]))
        results = [place for place, text in enumerate(header) if _is_result(text) and place != names]
        if results and names < len(header) and not any(map(is_number, top[index])):
            layout = Layout(sheet, header, top[:index], index + 1)
            if listed := _from_list(layout, names, results, chosen):
                return listed
            break
    return _from_certificate(sheet, names)


def _is_result(heading: str) -> bool:
    return bool(_RESULT.fullmatch(" ".join(words_of(heading)))) and not names_other_quantity(heading)


def _from_list(layout: Layout, names: int, results: list[int], chosen: Mapping[str, str]) -> Sheet | None:
    """Gather each sample's results into one row. None if no column tells one sample from another."""
    header = layout.header
    columns = Columns(
        layout, {role: text for role, text in chosen.items() if role in ROLES and text in header}
    )
    results = [place for place in results if columns.mostly(place, is_number)]
    columns.places |= {f"result {place}": place for place in [names, *results]}
    columns.take("unit", lambda p: role_fit("unit", header[p]) and any(map(is_unit, columns.first_cells(p))))
    columns.take("bound", lambda p: bool(columns.first_cells(p)) and {*columns.first_cells(p)} <= {*"<>="})
    take_roles(columns)
    take_facts(columns)
    places = columns.places
    keys = [places[role] for role in _SAMPLE_KEY if role in places]
    if role_fit("sample", header[places.get("sample", names)]) == 1 and "sample" in places:
        keys.remove(places.pop("sample"))  # a bare `ID` or `No` counts the results, not the samples
    if not keys and "time" not in columns.undecided:
        return None
    if len(results) != 1:
        raise TableError(
            f"the gases run down a column, and {columns.describe(results) or 'no column'} "
            "could hold their results; keep one"
        )
    kept = sorted({place for role, place in places.items() if role in ROLES and role != "unit"})
    if "time" in columns.undecided:  # keep them all, for the user to choose between
        dates = [place for place in columns.free() if role_fit("time", header[place]) > 1]
        kept, keys = sorted(kept + dates), keys + dates
    tests: dict[str, int] = {}  # the new columns, by heading
    samples: list[tuple[int, list[Cell], dict[int, Cell]]] = []  # each one's line, own cells and results
    latest: dict[tuple[str, ...], dict[int, Cell]] = {}
    key = ("",) * len(keys)
    for index, (line, row) in enumerate(zip(layout.sheet.lines, layout.sheet.rows, strict=True)):
        row = row + [""] * (len(header) - len(row))
        if index < layout.start or is_blank(row[names]) or text_of(row[names]) == header[names]:
            continue
        unit = text_of(row[places["unit"]]) if "unit" in places else _unit_in(header[results[0]])
        bound = text_of(row[places["bound"]]).strip("=") if "bound" in places else ""
        heading, cell = _heading_and_cell(text_of(row[names]), row[results[0]], unit, bound)
        if len(tests) > _MOST_OTHER_TESTS and heading not in tests and not channel_heading(heading):
            continue
        if filled(row[len(header) :]):
            cell = " | ".join(map(str, row[results[0] :]))  # its cells do not line up, so it is no number
        test = tests.setdefault(heading, len(tests))
        own = tuple(spelling_key(text_of(row[place])) for place in keys)
        # The date or the name may be written only on a sample's first row.
        if not all(mine in ("", above) for mine, above in zip(own, key, strict=True)):
            key = own
        if key not in latest or test in latest[key]:
            latest[key] = {}
            samples.append((line, [row[place] for place in kept], latest[key]))
        latest[key][test] = cell
    channels = {test for heading, test in tests.items() if channel_heading(heading)}
    samples = [sample for sample in samples if channels & sample[2].keys()]
    rows = ([*own, *(found.get(test, "") for test in range(len(tests)))] for _, own, found in samples)
    top = [*layout.titles, [], [*(header[place] for place in kept), *tests]]
    return replace(
        layout.sheet,
        rows=Rows(row for part in (top, rows) for row in part),
        lines=[0] * len(top) + [line for line, _, _ in samples],
        spans=[],
        notes=[Note(f"each row holds one result, named under {quoted(header[names])}")],
    )


def _unit_in(heading: str) -> str:
    """The unit in a heading such as `Result (% vol)`."""
    match = re.search(r"[(\[](.*)[)\]]|%.*|ppb", heading)
    return match[0].strip("()[]") if match and is_unit(match[0]) else ""


def _heading_and_cell(name: str, result: Cell, unit: str, bound: str = "") -> tuple[str, Cell]:
    """A result's column and cell. A gas's unit goes with the number, as it may differ between samples."""
    named = channel_heading(name)
    if bound and is_number(result):
        result = bound + text_of(result)
    if not (named and named.fit == Fit.PLAIN):
        return f"{name} {unit}".strip() if named else name, result
    channel = CHANNELS[named.channel]
    if channel.is_gas and unit_of(unit) not in (None, "ppm") and re.search(r"\d", str(result)):
        return channel.label, f"{text_of(result)} {unit}"
    in_own_unit = is_missing(unit) or (channel.is_gas and unit_of(unit))
    return channel.label if in_own_unit else f"{channel.label} {unit}", result


def _from_certificate(sheet: Sheet, names: int) -> Sheet:
    """Turn a sheet with a column for each sample on its side."""
    if len(sheet.rows) > HEADER_ROWS:
        raise TableError("the gases run down a column, and no column tells one sample from another")
    width = int(sheet.rows.lengths().max())
    rows = [sheet.spread(index) + [""] * (width - len(row)) for index, row in enumerate(sheet.rows)]
    at = [i for i, row in enumerate(rows) if gas_heading(text_of(row[names])) and any(map(is_number, row))]
    gases, above = [rows[index] for index in at], rows[: at[0]]
    units = next((p for p in range(width) if 2 * sum(is_unit(row[p]) for row in gases) > len(gases)), None)
    across = [row for row in above if len(set(filled(row[names + 1 :]))) > 1]
    numeric = [place for place in range(names + 1, width) if any(is_number(row[place]) for row in gases)]
    headed = {
        place: " ".join(text_of(row[place]) for row in across[-2:] if not _states_a_role(row[names]))
        for place in numeric
    }
    places = [
        p for p in numeric if not (names_other_quantity(headed[p]) or _NO_SAMPLE.search(folded(headed[p])))
    ]
    if not places:
        raise TableError("the gases run down a column, and no column beside them holds results")
    unit_above = next((unit for row in above if (unit := _unit_in(text_of(row[places[0]])))), "")
    turned: list[list[Cell]] = []  # each is a heading, then a cell for each sample
    titles: list[list[Cell]] = []
    for index, row in enumerate(rows):
        label, cells = text_of(row[names]).rstrip(": "), [row[place] for place in places]
        if channel_heading(label) and index >= at[0] - 3 and any(map(is_number, cells)):
            unit = (text_of(row[units]) if units is not None else "") or unit_above
            pairs = [_heading_and_cell(label, cell, unit) for cell in cells]
            turned.append([pairs[0][0], *(cell for _, cell in pairs)])
        elif len(places) > 1 and len(filled(cells)) > 1 and not any(text_of(c).endswith(":") for c in cells):
            is_header = row in across[-1:] and not _states_a_role(label)
            turned.append(["Name" if is_header and not _are_dates(cells) else label or "Date", *cells])
        elif len(places) == 1 and row in above and _are_dates(cells) and not any(stated_in_titles([row])):
            turned.append([label if _states_a_role(label) else "Date", *cells])
        else:
            titles.append(row)
    headings = [row[0] for row in turned if gas_heading(row[0])]
    if len(set(headings)) < len(headings):
        raise TableError(
            "the gases run down a column more than once; put each certificate on a sheet of its own"
        )
    notes = [Note("each column holds one sample, so a sample's line is the number of its column")]
    if unread := [quoted(headed[place]) for place in numeric if place not in places]:
        notes.append(Note(f"not read as samples: {', '.join(unread)}"))
    new_rows = [*titles, [], *map(list, zip(*turned, strict=True))]
    lines = [0] * (len(titles) + 2) + [place + 1 for place in places]
    return replace(sheet, rows=Rows(new_rows), lines=lines, spans=[], notes=notes)


def _are_dates(cells: list[Cell]) -> bool:
    return all(any(readings_of(cell)) and not is_number(cell) for cell in filled(cells)) and bool(
        filled(cells)
    )


def _states_a_role(cell: Cell) -> bool:
    """Whether a row's label says asset, sampling date or the like."""
    label = text_of(cell)
    return role_fit("time", label) > 1 or any(role_fit(role, label) for role in _SAMPLE_KEY if role != "time")
