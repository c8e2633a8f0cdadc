"""What a page says and asks about how a file was read, and the user's answers, which its address carries."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlencode

from evinet.channels import CHANNELS
from evinet.errors import EvinetError
from evinet.model import Model
from evinet.web.uploads import ReadingOptions

if TYPE_CHECKING:
    from evinet.tables import Choice, Note, Problem, Table, Taken

_MOST_COLUMNS = 200
_ROLES = ("asset", "time", "sample", "substation", "compartment", "fluid", "year", "rating")
_ROLE_LABELS = {"time": "Date", "sample": "Sample number", "clock": "Time of day", "year": "Year built"}


class Answers(ReadingOptions):
    """They belong to one file, since they are part of its address and of no form that takes another."""

    site: str = ""
    asset: str = ""  # of the rows that name none
    column: tuple[str, ...] = ()  # NAME=HEADING as settled so far; with no heading, NAME is left out
    take: tuple[str, ...] = ()  # the same, as just chosen; these overrule `column`

    def columns(self) -> dict[str, str]:
        """As `read_table` takes them. A column that is taken for one thing is given up by any other."""
        chosen: dict[str, str] = {}
        for line in filter(None, [*self.column, *sorted(self.take, key=lambda line: not line.endswith("="))]):
            name, _, heading = line.partition("=")
            chosen = {other: taken for other, taken in chosen.items() if not heading or taken != heading}
            chosen[name] = heading
        return chosen

    def fields(self) -> list[tuple[str, str]]:
        """As an address or a form carries them."""
        plain = self.model_dump(exclude={"column", "take"}, exclude_defaults=True)
        return [*plain.items(), *(("column", f"{name}={text}") for name, text in self.columns().items())]

    def query(self, choice: "Choice | None" = None) -> str:
        """The end of an address with these answers, and perhaps one more."""
        answers = self
        if choice and choice.option == "columns":
            answers = self.model_copy(update={"take": (*self.take, f"{choice.name}={choice.value}")})
        elif choice:
            answers = self.model_copy(update={choice.option: choice.value})
        return f"?{urlencode(answers.fields())}".rstrip("?")


class Column(NamedTuple):
    heading: str
    spelling: str  # by which `read_table` finds it: its heading or, if that is not enough, its number
    name: str  # of the channel or role that it was taken for; empty if it was not read


class Account(NamedTuple):
    """How a file was read, or why it was not."""

    rows: int | None  # None if it was not read
    notes: Sequence["Note"]
    problems: Sequence["Problem"]
    columns: list[Column]
    labels: dict[str, str]  # by name, all that a column can be taken for


def account_of(table: "Table", model: Model) -> Account:
    return Account(len(table), table.notes, table.problems, *_columns(table.header, table.taken, model))


def account_of_failure(error: EvinetError, model: Model, table: "Table | None" = None) -> Account:
    """`table` is given if the file was read, and then found wanting."""
    from evinet.tables import TableError

    failure = error if isinstance(error, TableError) else TableError(str(error))
    causes = [note._replace(serious=True) for note in failure.notes]
    if table is None:
        return Account(None, causes, (), *_columns(failure.header, failure.taken, model))
    others = [note for note in table.notes if not any(cause.text in note.text for cause in causes)]
    return account_of(table, model)._replace(notes=[*causes, *others])


def _columns(
    header: Sequence[str], taken: Sequence["Taken"], model: Model
) -> tuple[list[Column], dict[str, str]]:
    from evinet.tables.columns import label_of

    names, repeats = {each.number: each.name for each in taken}, Counter(map(str.casefold, header))
    columns = [
        Column(
            heading or f"Column {number}",
            heading if heading and repeats[heading.casefold()] == 1 else str(number),
            names.get(number, ""),
        )
        for number, heading in enumerate(header, 1)
        if number <= _MOST_COLUMNS or number in names
    ]
    labels = {}
    for name in (*_ROLES[:3], *model.features, *CHANNELS, *_ROLES, *names.values()):
        label = _ROLE_LABELS.get(name) or label_of(name)
        labels[name] = label if name in model.features else label[:1].upper() + label[1:]
    return columns, labels


def in_api_terms(note: "Note") -> str:
    """With the fields that would settle it, in place of the command line's options."""
    fields = [f"{c.option}={c.name + '=' if c.name else ''}{c.value}" for c in note.choices[:4]]
    return f"{note.text}; to choose, send {' or '.join(fields)}" if fields else note.text
