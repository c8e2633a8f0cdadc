"""What every command shares when it prints: the format option, JSON Lines, tables and remarks."""

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum
from itertools import chain, islice
from typing import Annotated, Any

import typer

from evinet.cli.waiting import make_way

_CONTROL_CHARACTERS = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], " ")


class Format(StrEnum):
    table = "table"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="A table for people, or JSON Lines.")]


def printable(text: str) -> str:
    """The text with a space for each character that would steer a terminal."""
    return text if text.isprintable() else text.translate(_CONTROL_CHARACTERS)


def remark(text: str) -> None:
    """Tell the user something that is not a result, on standard error."""
    make_way()
    if sys.stderr is not None:
        with suppress(OSError):  # a closed or full log is no reason to stop the work
            print(printable(text), file=sys.stderr, flush=True)


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).splitlines():
            remark(f"{record.levelname.lower()}: {line}")


@contextmanager
def remarking() -> Iterator[None]:
    """Show evinet's log on standard error while the block lasts."""
    logging.getLogger("evinet").addHandler(remarks := _Remarks())
    try:
        yield
    finally:
        logging.getLogger("evinet").removeHandler(remarks)


def print_json_lines(objects: Iterable[Mapping[str, Any]]) -> None:
    from pydantic_core import to_json  # several times faster than the standard library on floats

    sys.stdout.writelines(
        to_json(item, ensure_ascii=True, inf_nan_mode="null").decode() + "\n" for item in objects
    )
    sys.stdout.flush()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print aligned columns. Cells are never cut short or read as markup, and long tables stay quick."""
    # Rows wait in long strings, which take a tenth of the memory of their cells. No cell has a tab or a line
    # end.
    packed: list[str] = []
    widths, remaining = [len(printable(heading)) for heading in header], iter(rows)
    while block := [[printable(str(cell)) for cell in row] for row in islice(remaining, 4096)]:
        longest = (max(map(len, column)) for column in zip(*block, strict=True))
        widths = [max(both) for both in zip(widths, longest, strict=True)]
        packed.append("\n".join(map("\t".join, block)))
    top = [list(map(printable, header)), ["-" * width for width in widths]]
    lines = chain(top, (line.split("\t") for text in packed for line in text.split("\n")))
    layout = "  ".join(f"{{:<{width}}}" for width in widths)
    if title:
        print(printable(title))
    sys.stdout.writelines(layout.format(*line).rstrip() + "\n" for line in lines)
    sys.stdout.flush()
