"""Choosing a column for each channel and role: the user's choice first, then the heading that fits best."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from evinet.channels import CHANNELS, channel
from evinet.tables.cells import Cell, quoted
from evinet.tables.headers import Fit, channel_fit, channel_heading, name_fit
from evinet.tables.layout import Layout
from evinet.tables.notes import Choice, Note, TableError, Taken, some_of
from evinet.tables.numbers import is_missing, is_number
from evinet.tables.roles import identifies
from evinet.tables.units import BARE_PERCENT, BY_VOLUME

_LOOKED_AT = 200  # filled cells that decide what kind of column it is


class Columns:
    """The columns of one table. `places` holds those that are taken, by channel or role.

    `chosen` gives the user's own choices, as headings or column numbers; an empty one leaves that name out.
    """

    def __init__(self, layout: Layout, chosen: Mapping[str, str], unit: str | None = None) -> None:
        self.layout = layout
        self.header = layout.header
        self.chosen = chosen
        self.unit = unit  # the user's word on the gases' unit
        self.undecided: dict[str, Note] = {}  # why a name that several columns fit has none
        self.notes: list[Note] = []
        self.places: dict[str, int] = {}
        self._first_cells: dict[int, list[Cell]] = {}
        for name, heading in chosen.items():
            if heading:
                place = self._place_of(name, heading)
                for other, at in self.places.items():
                    if at == place:
                        raise self.error(f"{self.describe([place])} cannot be both {other} and {name}")
                self.places[name] = place

    def _place_of(self, name: str, heading: str) -> int:
        header = self.header
        found = best(range(len(header)), lambda place: name_fit(heading, header[place]))
        found = found or [place for place, text in enumerate(header) if text.startswith(heading + " ")]
        if len(found) > 1:
            raise self.error(Note(f"{self.describe(found)} have that name", True, self.choices(name, found)))
        if found:
            return found[0]
        if heading.isdecimal() and len(heading) < 9 and 1 <= int(heading) <= len(header):
            return int(heading) - 1
        raise self.error(f"no column is named {quoted(heading)}; {self.listing()}")

    def error(self, *notes: Note | str, kind: type[TableError] = TableError) -> TableError:
        return kind(*notes, header=self.header, taken=taken_columns(self.places, self.header))

    def describe(self, places: Sequence[int]) -> str:
        named = [f"{quoted(self.header[place])} (column {place + 1})" for place in places]
        return " and ".join(named) if len(named) < 3 else some_of(named, 6)

    def listing(self) -> str:
        return f"the columns are {some_of([quoted(heading) for heading in self.header if heading], 15)}"

    def choices(self, name: str, places: Sequence[int]) -> tuple[Choice, ...]:
        """Taking each of these columns for `name`. In a workbook, by heading, as the sheets may differ."""
        return tuple(
            Choice(
                f"Take {label_of(name)} from {self.describe([place])}",
                "columns",
                heading
                if self.layout.sheet.name and heading and self.header.count(heading) == 1
                else str(place + 1),
                name,
            )
            for place in places
            for heading in [self.header[place]]
        )

    def free(self) -> list[int]:
        taken = set(self.places.values())
        return [place for place in range(len(self.header)) if place not in taken]

    def is_settled(self, name: str) -> bool:
        return name in self.chosen or name in self.places

    def first_cells(self, place: int) -> list[Cell]:
        """The column's first filled cells."""
        if place not in self._first_cells:
            cells = (cell for cell in self.layout.cells_down(place) if cell != "" and not is_missing(cell))
            self._first_cells[place] = list(islice(cells, _LOOKED_AT))
        return self._first_cells[place]

    def mostly(self, place: int, test: Callable[[Cell], object]) -> bool:
        """Whether more than half of the column's first filled cells pass the test."""
        cells = self.first_cells(place)
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    def take(
        self, name: str, fit: Callable[[int], int], *, needed: bool = False, serious: bool = True
    ) -> None:
        """Take the free column that fits best. A tie stays undecided, or is an error if it is `needed`."""
        if self.is_settled(name):
            return
        found = best(self.free(), fit)
        if len(found) == 1:
            self.places[name] = found[0]
        elif found:
            text = f"{self.describe(found)} could each be the {label_of(name)} column"
            self.undecided[name] = Note(text, serious, self.choices(name, found))
            if needed:
                raise self.error(self.undecided[name])

    def take_channels(self, names: Sequence[str], *, needed: bool = False) -> None:
        # A model's own features may differ only in spelling, so each first takes its very name.
        for name in names:
            is_unique = self.header.count(name) == 1 and self.header.index(name) in self.free()
            if name not in CHANNELS and is_unique and not self.is_settled(name):
                self.places[name] = self.header.index(name)
        for name in names:
            self.take(name, lambda place: self._fit(name, place), needed=needed)  # noqa: B023

    def _fit(self, name: str, place: int) -> Fit:
        named = channel_heading(self.header[place])
        if self.unit and named and (named.channel, named.unit) == (name, BARE_PERCENT):
            return Fit.CONVERTED
        return channel_fit(name, self.header[place])

    def _look_alikes(self, name: str) -> list[int]:
        """The free columns whose headings name the channel, if only as a rate, a limit or in another unit."""
        return [
            p for p in self.free() if (named := channel_heading(self.header[p])) and named.channel == name
        ]

    def why_missing(self, name: str) -> Note:
        """Say that a channel has no column, and name any column that looked like it."""
        text, alike = f"no column for {label_of(name)}", self._look_alikes(name)
        if not alike or name in self.chosen:
            return Note(text)
        choices = self.choices(name, alike)
        if any((named := channel_heading(self.header[p])) and named.unit == BARE_PERCENT for p in alike):
            choices = (BY_VOLUME, *choices)
        return Note(
            f"{text}: {self.describe(alike)} is not {channel(name).unit}", channel(name).is_gas, choices
        )

    def passed_over(self, features: Sequence[str]) -> list[Note]:
        """Notes on every column that was not read, and on what the user may have meant by it."""
        numeric = [place for place in self.free() if self.mostly(place, is_number)]
        notes, absent, mentioned = [], [], set()
        for name in dict.fromkeys([*features, *CHANNELS]):
            if name in self.chosen or name in self.undecided:
                continue
            if name in self.places:
                if rivals := [p for p in numeric if channel_fit(name, self.header[p]) > Fit.CONVERTED]:
                    text = f"{label_of(name)} is from {self.describe([self.places[name]])}"
                    text += f", not {self.describe(rivals)}"
                    notes.append(Note(text, name in features, self.choices(name, rivals)))
                    mentioned.update(rivals)
            elif alike := [place for place in self._look_alikes(name) if place in numeric]:
                notes.append(self.why_missing(name))
                mentioned.update(alike)
            elif name in features:
                absent.append(name)
        if absent:
            text = f"no column for {', '.join(map(label_of, absent))}"
            unknown = [p for p in numeric if not channel_heading(self.header[p])]
            unknown = [p for p in unknown if not (self.header[p] and identifies(self.header[p]))]
            if unknown:
                text += (
                    f", and {self.describe(unknown)} {'was' if len(unknown) == 1 else 'were'} not understood"
                )
            choices = tuple(choice for name in absent for choice in self.choices(name, unknown))
            notes.append(Note(text, serious=bool(unknown), choices=choices))
            mentioned.update(unknown)
        if unread := [place for place in self.free() if place not in mentioned and self.first_cells(place)]:
            notes.append(Note(f"not read: {self.describe(unread)}"))
        return notes


def label_of(name: str) -> str:
    """A channel or a role, in a sentence."""
    known = CHANNELS.get(name)
    if known:
        return known.label if known.is_gas else known.title
    return "asset number" if name == "asset_number" else name


def taken_columns(places: Mapping[str, int], header: Sequence[str]) -> list[Taken]:
    return [Taken(name, label_of(name), header[place], place + 1) for name, place in places.items()]


def best(places: Sequence[int], fit: Callable[[int], int]) -> list[int]:
    """The places that fit best, if any fits at all."""
    fits = [fit(place) for place in places]
    top = max(fits, default=0)
    return [place for place, value in zip(places, fits, strict=True) if value == top > 0]
