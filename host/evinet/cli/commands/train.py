from pathlib import Path
from typing import Annotated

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
from evinet.cli.output import Format, FormatOption, print_json_lines, print_table
from evinet.cli.reading import ColumnOption, DecimalOption, LabelOption, SheetOption
from evinet.cli.targets import MODEL, NODE_TABLES, check_targets

app = typer.Typer()


@app.command()
def train(
    files: FilesArgument,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    tables: Annotated[
        Path | None, typer.Option(help="Also write the node's fixed-point tables here.")
    ] = None,
    features: FeaturesOption = None,
    normal: NormalOption = None,
    miss_rate: MissRateOption = None,
    output_format: FormatOption = Format.table,
    label: LabelOption = "auto",
    column: ColumnOption = None,
    sheet: SheetOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Fit a model to labelled tables, and check that a node computes the same."""
    from evinet.diagnosis.evaluation import OURS, our_predictions
    from evinet.files import write_file
    from evinet.model.checking import check_tables
    from evinet.model.training import fit
    from evinet.reports.evaluation import score_record, score_tables

    check_targets((out, MODEL), (tables, NODE_TABLES), inputs=files)
    cases, _ = read_cases(files, features, normal, label=label, column=column, sheet=sheet, decimal=decimal)
    fitted = fit(cases, recipe_for(cases, miss_rate))
    model, scored = fitted.model, (our_predictions(fitted.folds, fitted.cases), fitted.cases)
    error = check_tables(model, cases.values)
    model.save(out)
    if tables:
        write_file(tables, model.node_tables())
    facts = {
        "model": str(out),
        "id": model.id.hex(),
        "rows": len(cases),
        "classes": list(model.classes),
        "healthy_class": model.normal,
        "features": list(model.features),
        "views": len(model.views),
        "node_table_bytes": len(model.node_tables()),
        "node_error": round(error, 6),
    }
    if output_format is Format.json:
        print_json_lines([facts | {"scores": score_record(*scored)}])
        return
    first, *rest = [
        (key.replace("_", " "), ", ".join(fact) if isinstance(fact, list) else str(fact))
        for key, fact in facts.items()
    ]
    print_table(first, rest)
    print()
    print_scores(score_tables({("all", OURS): scored}), "each row left out of the tuning")
    print("The calibration saw every row. `evinet evaluate` leaves them out of that too.")
