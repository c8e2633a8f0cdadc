"""`evinet diagnose`: each row of a table, or one sample typed on the command line."""

from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.diagnoses import check_outputs, print_judged
from evinet.cli.output import Format, FormatOption, remark
from evinet.cli.reading import (
    ChannelOption,
    ColumnOption,
    DatesOption,
    DecimalOption,
    KindOption,
    ModelOption,
    SheetOption,
    UnitOption,
    read_and_tell,
)
from evinet.cli.targets import DIAGNOSES
from evinet.errors import EvinetError

app = typer.Typer()

_MAX_EXPLAINED = 20_000


@app.command()
def diagnose(
    source: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE | NAME=VALUE...",
            help="A CSV or Excel file (- is standard input), or one sample in ppm: h2=230 ch4=41 c2h2=110.",
        ),
    ],
    model: ModelOption = None,
    output_format: FormatOption = Format.table,
    explain: Annotated[
        bool | None, typer.Option(help="Give the reasons for each row.", show_default="for a single sample")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write a printable HTML page.")] = None,
    export: Annotated[
        list[Path] | None, typer.Option(help="Write your columns and the results to a .csv or .xlsx file.")
    ] = None,
    column: ColumnOption = None,
    channel: ChannelOption = None,
    sheet: SheetOption = None,
    dates: DatesOption = None,
    decimal: DecimalOption = None,
    unit: UnitOption = None,
    kind: KindOption = None,
) -> None:
    """Give the condition and the diagnosis of each row of a table, or of one sample."""
    from evinet.model import load_model
    from evinet.reports import diagnose_table
    from evinet.reports.export import write_export
    from evinet.tables import read_sample

    is_file = len(source) == 1 and ("=" not in source[0] or Path(source[0]).exists())
    if not is_file and (stray := [word for word in source if "=" not in word]):
        raise EvinetError(f'give one file, or one sample as in h2=230 ch4=41; "{stray[-1]}" is one too many')
    check_outputs(report, export or (), DIAGNOSES, [source[0] if is_file else None, model])
    fitted = load_model(model)
    if is_file:
        table = read_and_tell(
            source[0],
            features=fitted.features,
            column=column,
            sheet=sheet,
            dates=dates,
            decimal=decimal,
            channel=channel,
            unit=unit,
            kind=kind,
        )
    else:
        table = read_sample(source, fitted.features, decimal.mark if decimal else None)
    if explain and len(table) > _MAX_EXPLAINED:
        raise EvinetError(f"--explain covers at most {_MAX_EXPLAINED:,} rows, and there are {len(table):,}")
    judged = diagnose_table(fitted, table)

    # Files first: `evinet diagnose ... | head` ends the printing early.
    if report:
        from evinet.reports.report import write_report

        write_report(report, judged)
        remark(f"wrote {report}")
    for path in export or ():
        write_export(path, judged)
        remark(f"wrote {path}")
    print_judged(judged, output_format, len(table) == 1 if explain is None else explain)
    table.require_rows()
