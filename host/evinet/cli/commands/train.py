from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.labelled import FeaturesOption, FilesArgument, MissRateOption, NormalOption, read_cases
from evinet.cli.output import Format, FormatOption, print_json_lines, print_table
from evinet.cli.reading import ColumnOption, DecimalOption, LabelOption, SheetOption
from evinet.errors import EvinetError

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
    from evinet import model as models
    from evinet.files import write_file
    from evinet.model.checking import check_tables

    for target in filter(None, (out, tables)):
        if target.resolve() in map(Path.resolve, files):
            raise EvinetError(f"{target} is one of the tables to learn from; write to another file")
    cases, _ = read_cases(files, features, normal, label=label, column=column, sheet=sheet, decimal=decimal)
    model = models.train(cases, models.Recipe() if miss_rate is None else models.Recipe(miss_rate=miss_rate))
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
        print_json_lines([facts])
    else:
        rows = [
            (key.replace("_", " "), ", ".join(v) if isinstance(v, list) else v) for key, v in facts.items()
        ]
        print_table(rows[0], rows[1:])  # type: ignore[arg-type]
