"""Which column of a sheet holds what: the channels, then the time, the asset and the label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from evinet.channels import CHANNELS, channel
from evinet.gas import GASES
from evinet.tables.cells import Cell, quoted, text_of
from evinet.tables.columns import Columns, best, label_of
from evinet.tables.dates import is_bare_number, is_clock, readings_of
from evinet.tables.facts import FACT_READERS, compartment_of, names_tap_changer
from evinet.tables.headers import channel_fit, channel_heading
from evinet.tables.labels import gas_classes
from evinet.tables.layout import NO_ROWS, find_any_header, find_header, split_header
from evinet.tables.notes import NoTable, Note, some_of
from evinet.tables.numbers import is_number
from evinet.tables.roles import ROLES, identifies, role_fit
from evinet.tables.sheets import Sheet
from evinet.tables.units import is_unit


@dataclass(frozen=True)
class Request:
    """What the caller wants from a table, as `read_table` takes it."""

    features: Sequence[str] | None
    chosen: Mapping[str, str] = field(default_factory=dict)
    labelled: bool = False
    unit: str | None = None


def has_gases(features: Sequence[str]) -> bool:
    return any(channel(name).is_gas for name in features)


def find_columns(sheet: Sheet, request: Request) -> tuple[Columns, tuple[str, ...]]:
    """The sheet's columns with every channel and role placed, and the features."""
    features = request.features or _gases_measured(sheet, request.chosen)
    index = find_header(sheet, features, request.chosen) if features else None
    if features and index is None and not any(map(str.isdecimal, request.chosen.values())):
        raise _no_heading(sheet, features)
    layout = split_header(sheet, find_any_header(sheet) if index is None else index, has_gases(features))
    if layout.start >= len(sheet.rows):
        raise NoTable(NO_ROWS)
    columns = Columns(layout, request.chosen, request.unit)
    columns.take_channels(features, needed=True)
    if has_gases(features):
        columns.take("unit", lambda p: role_fit("unit", columns.header[p]) and columns.mostly(p, is_unit))
    take_roles(columns)
    if features:
        columns.take_channels(list(CHANNELS))
        take_facts(columns)
    if request.labelled:
        _take_label(columns, has_gases(features))
    features = features or _take_measurements(columns)
    if not any(feature in columns.places for feature in features):
        causes = [columns.why_missing(feature) for feature in features[:5]]
        raise columns.error(*causes or [Note("no column holds numbers", serious=True)], kind=NoTable)
    return columns, tuple(features)


def _no_heading(sheet: Sheet, features: Sequence[str]) -> NoTable:
    """The error for a sheet in which nothing is recognised. It offers the columns of the likeliest header."""
    text = f"no heading names any of {', '.join(map(label_of, features))}"
    try:
        columns = Columns(split_header(sheet, find_any_header(sheet), has_gases(features)), {})
    except NoTable:
        return NoTable(f"{text}; add a header row")
    numeric = [place for place in columns.free() if columns.mostly(place, is_number)]
    choices = tuple(choice for name in features for choice in columns.choices(name, numeric))
    found = some_of([quoted(heading) for heading in columns.header if heading], 12)
    return NoTable(Note(f"{text} (found {found})", serious=True, choices=choices), header=columns.header)


def take_roles(columns: Columns) -> None:
    """Take the columns that say which sample a row is: when, of what, and under what number."""
    header = columns.header

    def time_fit(place: int) -> int:
        fit = role_fit("time", header[place])
        # Bare numbers are serial days or Unix times only under a heading that plainly says so.
        dated = fit and columns.mostly(
            place, lambda cell: any(readings_of(cell)) and (fit == 3 or not is_bare_number(cell))
        )
        return 2 * fit + columns.mostly(place, _has_clock) if dated else 0

    columns.take("time", time_fit)
    headed = [p for p in columns.free() if role_fit("time", header[p]) == 3 and columns.first_cells(p)]
    headed = [p for p in headed if "date" in header[p].lower() or not columns.mostly(p, is_number)]
    if headed and not columns.is_settled("time") and "time" not in columns.undecided:
        text = f"the dates are left out: {columns.describe(headed[:1])} holds "
        text += quoted(columns.first_cells(headed[0])[0])
        columns.undecided["time"] = Note(f"{text} and the like; write them as 2024-12-31", serious=True)
    if "time" in columns.places and not columns.mostly(columns.places["time"], _has_clock):
        columns.take("clock", lambda p: role_fit("time", header[p]) > 1 and columns.mostly(p, is_clock))
    take_asset(columns)
    if not columns.is_settled("sample") and (
        ids := best(columns.free(), lambda p: role_fit("sample", header[p]))
    ):
        names = columns.first_cells(ids[0])
        # Under `ID` or `Name`, values that keep coming back are assets, not samples.
        recurring = role_fit("sample", header[ids[0]]) == 1 and 3 * len(set(names)) <= 2 * len(names)
        columns.places["asset" if recurring and not columns.is_settled("asset") else "sample"] = ids[0]


def take_asset(columns: Columns) -> None:
    def fit(place: int) -> int:
        heading = columns.header[place]
        # A sampling point may be a transformer, or only a valve on one.
        is_part = role_fit("compartment", heading) and columns.mostly(place, compartment_of)
        return 0 if is_part or not columns.first_cells(place) else role_fit("asset", heading)

    columns.take("asset", fit, needed=True)
    if "asset" in columns.places:
        columns.take("asset_number", lambda place: role_fit("asset_number", columns.header[place]))


def take_facts(columns: Columns) -> None:
    """Take the columns that describe the asset. A heading that is no proof needs cells that make sense."""

    def fit(role: str, place: int) -> int:
        suits = role_fit(role, columns.header[place])
        if not suits or not columns.first_cells(place):
            return 0
        if role == "substation":
            return 0 if suits == 1 and columns.mostly(place, compartment_of) else suits
        cells = columns.first_cells(place)
        if role == "compartment":
            is_meant = (
                suits == 2 or columns.mostly(place, compartment_of) or any(map(names_tap_changer, cells))
            )
        elif role == "fluid":
            is_meant = not columns.mostly(place, is_number)
        else:
            is_meant = any(FACT_READERS[role](cell) is not None for cell in cells)
        return suits if is_meant else 0

    for role in ("substation", *FACT_READERS):
        columns.take(role, lambda place: fit(role, place), serious=role != "rating")  # noqa: B023
    sites = columns.places.get("substation")
    if sites is not None and not columns.is_settled("asset") and len(set(columns.first_cells(sites))) > 1:
        text = f"no column names the asset, though the rows differ under {columns.describe([sites])}"
        columns.notes.append(Note(text, serious=True, choices=columns.choices("asset", [sites])))
    columns.take("age", lambda place: role_fit("age", columns.header[place]))


def _take_label(columns: Columns, of_gases: bool) -> None:
    """Take the column that holds gas classes or whose heading says label, else the only one of text."""

    def fit(place: int) -> int:
        holds_classes = of_gases and columns.mostly(place, lambda cell: gas_classes(text_of(cell)))
        return 2 * role_fit("label", columns.header[place]) + 3 * holds_classes

    columns.take("label", fit, needed=True)
    if "label" not in columns.places:
        texts = [place for place in columns.free() if columns.mostly(place, lambda cell: not is_number(cell))]
        if len(texts) != 1:
            raise columns.error(f"name the column of labels with --label; {columns.listing()}")
        columns.places["label"] = texts[0]


def _take_measurements(columns: Columns) -> list[str]:
    """Take as features, by their headings, the free columns of numbers that do not name or count things."""
    features, identifying = [name for name in columns.places if name not in ROLES], []
    for place in columns.free():
        name = columns.header[place]
        if columns.chosen.get(name) == "" or not columns.mostly(place, is_number):
            continue
        if identifies(name):
            identifying += [place] * bool(name)
        elif name in columns.places:
            both = columns.describe([columns.places[name], place])
            raise columns.error(f"{both} cannot both be {quoted(name)}")
        else:
            columns.places[name] = place
            features.append(name)
    for place in identifying:
        text = f"{columns.describe([place])} is left out, as it names or counts rather than measures"
        columns.notes.append(Note(text, choices=columns.choices(columns.header[place], [place])))
    return features


def _gases_measured(sheet: Sheet, chosen: Mapping[str, str]) -> list[str]:
    """The gases of a gas table. One or two among other measurements, as of air quality, do not make one."""
    index = find_header(sheet, GASES, {gas: chosen[gas] for gas in GASES if gas in chosen})
    if index is None:
        return []
    columns = Columns(split_header(sheet, index, has_gases=True), chosen)
    gases = [gas for gas in GASES if chosen.get(gas, any(channel_fit(gas, name) for name in columns.header))]
    take_roles(columns)
    take_facts(columns)
    others = [columns.header[place] for place in columns.free() if columns.mostly(place, is_number)]
    alone = all(channel_heading(name) or identifies(name) or role_fit("label", name) for name in others)
    return gases if len(gases) >= 3 or alone else []


def _has_clock(cell: Cell) -> bool:
    moment = readings_of(cell)[0] or readings_of(cell)[1]
    return bool(moment and (moment.hour or moment.minute)) or (
        ":" in str(cell) and not isinstance(cell, date)
    )
