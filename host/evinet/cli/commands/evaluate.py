from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evinet.cli.labelled import (
    FeaturesOption,
    FilesArgument,
    MissRateOption,
    NormalOption,
    print_scores,
    read_cases,
    recipe_for,
)
from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.reading import ColumnOption, DecimalOption, LabelOption, SheetOption
from evinet.cli.targets import PAGE, check_targets
from evinet.errors import EvinetError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from evinet.model import Cases

app = typer.Typer()

_MOST_SOURCES = 20


def _source_folds(cases: "Cases", leave_out: str) -> "list[NDArray[np.bool_]]":
    sources = sorted(set(cases.sources.tolist()))
    if not 2 <= len(sources) <= _MOST_SOURCES:
        raise EvinetError(
            f"--leave-out needs 2 to {_MOST_SOURCES} files or `source` values; got {len(sources)}"
        )
    if leave_out not in ("each", *sources):
        raise EvinetError(f"--leave-out takes each, or one of {', '.join(sources)}; got {leave_out!r}")
    return [cases.sources == source for source in sources if leave_out in ("each", source)]


def _scopes(
    cases: "Cases", files: "NDArray[np.str_]", tested: "NDArray[np.bool_]"
) -> "dict[str, NDArray[np.bool_]]":
    """The groups of rows to score: all that were tested, and those of each file and each source."""
    scopes = {"all": tested}
    groupings = {"file": files} | ({"source": cases.sources} if (cases.sources != files).any() else {})
    for kind, names in groupings.items():
        if 1 < len(found := sorted(set(names[tested].tolist()))) <= _MOST_SOURCES:
            scopes |= {f"{kind} {name}": tested & (names == name) for name in found}
    return scopes


@app.command()
def evaluate(
    files: FilesArgument,
    folds: Annotated[int, typer.Option(min=2, max=20, help="How many parts to hold out in turn.")] = 5,
    leave_out: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE|each", help="Hold out a source's rows, or each source's in turn, not folds."
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="EVIDENCE", help="Fit without a view of the gases, or `classical`. Repeatable."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Write a page with the confusion and calibration plots.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the folds.")] = 0,
    features: FeaturesOption = None,
    normal: NormalOption = None,
    miss_rate: MissRateOption = None,
    output_format: FormatOption = Format.table,
    label: LabelOption = "auto",
    column: ColumnOption = None,
    sheet: SheetOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Cross-validate the whole fit, beside the classical methods and the paper's method."""
    import numpy as np

    from evinet.diagnosis.evaluation import OURS, compare_methods, fit_folds
    from evinet.diagnosis.scoring import confusion
    from evinet.gas import is_transformer
    from evinet.reports import evaluation as shown

    check_targets((report, PAGE), inputs=files)
    cases, origins = read_cases(
        files, features, normal, label=label, column=column, sheet=sheet, decimal=decimal
    )
    recipe = recipe_for(cases, miss_rate, without or ())
    masks = _source_folds(cases, leave_out) if leave_out else list(cases.folds(folds, seed))
    remark(f"Fitting {len(masks)} model{'s' * (len(masks) > 1)}")
    predictions = compare_methods(cases, fit_folds(cases, masks, recipe))
    results = {
        (scope, method): (found[rows], cases[rows])
        for scope, rows in _scopes(cases, np.array(origins), np.logical_or.reduce(masks)).items()
        for method, found in predictions.items()
    }

    how = f"sources left out: {leave_out}" if leave_out else f"{len(masks)}-fold cross-validation"
    tables, ours = shown.score_tables(results), results["all", OURS]
    if is_transformer(cases.features):
        ours = ours[0].of_types(ours[1])
    if report:
        shown.write_evaluation(report, how[0].upper() + how[1:], tables, *ours)
    if output_format is Format.json:
        print_json_lines(
            {"scope": scope, "method": method, **shown.score_record(*result)}
            | {"classes": cases.classes, "confusion": confusion(*result)}
            for (scope, method), result in results.items()
        )
        return
    print_scores(tables, how)
    print_table(*shown.confusion_grid(*ours), "What evinet named for each label")
    print()
    print_table(*shown.calibration_grid(*ours), "Calibration of evinet")
