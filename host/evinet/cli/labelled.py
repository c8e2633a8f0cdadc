"""What the commands that fit a model share: their options, their labelled tables, and their scores."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evinet.cli.output import print_table, remark
from evinet.cli.reading import read_and_tell
from evinet.errors import EvinetError

if TYPE_CHECKING:
    from evinet.model import Cases, Recipe
    from evinet.reports.evaluation import ScoreTable

FilesArgument = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Labelled tables, CSV or Excel.")
]
FeaturesOption = Annotated[
    str | None,
    typer.Option(metavar="A,B,...", help="The columns to learn from, instead of the gases or every number."),
]
NormalOption = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="The healthy class, unless it is called normal, healthy, ok or good."),
]
MissRateOption = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=0.5,
        help="The share of faults that may be called healthy, instead of 0.027. Not for gases.",
    ),
]


def read_cases(
    files: Sequence[Path], features: str | None, normal: str | None, **reading: Any
) -> tuple["Cases", list[str]]:
    """The usable rows of all `files`, and each row's file. A `source` column says who labelled a row."""
    import numpy as np

    from evinet.model import Cases

    names = [name.strip() for name in features.split(",")] if features else None
    values, labels, sources, origins = [], [], [], []
    for file in files:
        table = read_and_tell(file, features=names, **reading)
        names = list(table.features)
        kept = np.flatnonzero(np.isfinite(table.values).any(axis=1) * np.array(list(map(len, table.labels))))
        if len(kept) < len(table):
            remark(
                f"{table.name}: left out {len(table) - len(kept):,} rows with no label, no value or a bad one"
            )
        named = "source" in (heading.strip().casefold() for heading in table.header)
        source = table.column("source") if named else [""] * len(table)
        values.append(table.values[kept])
        labels += [table.labels[row] for row in kept]
        sources += [source[row] or table.name for row in kept]
        origins += [table.name] * len(kept)
    if not labels or not names:
        raise EvinetError("no row has both a label and a value")
    joined = np.vstack(values)
    present = np.flatnonzero(np.isfinite(joined).any(axis=0))
    return Cases.of(
        joined[:, present], labels, [names[f] for f in present], sources=sources, normal=normal
    ), origins


def recipe_for(cases: "Cases", miss_rate: float | None, without: Sequence[str] = ()) -> "Recipe":
    from dataclasses import replace

    from evinet.gas import is_transformer
    from evinet.model import Recipe

    recipe, transformer = Recipe().without(without), is_transformer(cases.features)
    if without and not transformer:
        raise EvinetError("--without applies to tables of gases")
    if miss_rate is not None and transformer:
        remark("--miss-rate has no effect on gases: a transformer's limits decide whether it is healthy")
    return recipe if miss_rate is None else replace(recipe, miss_rate=miss_rate)


def print_scores(tables: Sequence["ScoreTable"], how: str) -> None:
    for table in tables:
        print_table(*table.grid, f"{table.title} ({how})")
        print(f"\n{textwrap.fill(table.legend, 110)}\n")
