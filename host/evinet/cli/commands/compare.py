from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.reading import ColumnOption, DecimalOption, LabelOption, SheetOption, read_and_tell
from evinet.cli.scaling import LogOption, usable_values

if TYPE_CHECKING:
    from evinet.learn.comparison import Outcome

app = typer.Typer()

_RATES = ("error", "imprecision", "outliers", "utility")


@app.command()
def compare(
    file: Annotated[Path, typer.Argument(help="A labelled table, CSV or Excel. It may have gaps.")],
    folds: Annotated[int, typer.Option(min=2, max=100, help="How many parts to hold out in turn.")] = 5,
    missing: Annotated[
        float, typer.Option(min=0, max=1, help="Also hide this share of the held-out values.")
    ] = 0.0,
    log: LogOption = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="One seed gives one result.")] = 0,
    output_format: FormatOption = Format.table,
    label: LabelOption = "auto",
    column: ColumnOption = None,
    sheet: SheetOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Cross-validate every classifier on a labelled table."""
    table = read_and_tell(file, features=None, label=label, column=column, sheet=sheet, decimal=decimal)

    import numpy as np

    from evinet.learn.comparison import compare_classifiers

    values, _ = usable_values(table.values, table.features, log)
    kept = np.flatnonzero(~np.isnan(values).all(axis=1) & [bool(names) for names in table.labels])
    if len(kept) < len(table):
        remark(f"Rows left out for having no label or no value: {len(table) - len(kept):,}")
    labels = [table.labels[row] for row in kept]
    outcomes = list(compare_classifiers(values[kept], labels, folds=folds, missing=missing, seed=seed))
    outcomes.sort(key=lambda outcome: -(outcome.right or 0))
    if output_format is Format.json:
        print_json_lines(map(_record, outcomes))
        return
    header = ("Classifier", "Right", *map(str.capitalize, _RATES), "")
    print_table(header, map(_cells, outcomes), f"{folds}-fold cross-validation on {len(kept):,} rows")
    print(
        "\nRight: the one best class is true. The rest judge the set of largest mass. Error: it leaves the"
        "\ntruth out. Imprecision: it has several classes. Outliers: no class is supported."
        "\nUtility weighs them together: 100% for the right class, 65% for a right pair."
    )


def _record(outcome: "Outcome") -> dict[str, object]:
    rates = outcome.rates._asdict() if outcome.rates else dict.fromkeys(_RATES)
    return {key: value for key, value in outcome._asdict().items() if key != "rates"} | rates


def _cells(outcome: "Outcome") -> list[str]:
    if outcome.rates is None:
        return [outcome.method, *"-----", outcome.refusal or ""]
    shares = (f"{share:6.1%}" for share in (outcome.right, *outcome.rates))
    return [outcome.method, *shares, "gaps filled with means" if outcome.fills_gaps else ""]
