"""`evinet triage`: one row for each asset, the most urgent first."""

import os
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.diagnoses import TRIAGE_LIST, check_outputs, show_triage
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
from evinet.cli.sites import opened_site
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH

app = typer.Typer()

_PROBLEMS_IN_A_REPORT = 50


@app.command()
def triage(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE...]", help="CSV or Excel files of samples (- is standard input)."),
    ] = None,
    site: Annotated[
        Path | None,
        typer.Option(help="Triage this site's assets. Without files, the default is evinet-site."),
    ] = None,
    as_of: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Take this as today's date."),
    ] = None,
    model: ModelOption = None,
    output_format: FormatOption = Format.table,
    report: Annotated[Path | None, typer.Option(help="Write a printable HTML page.")] = None,
    export: Annotated[list[Path] | None, typer.Option(help="Write the list to a .csv or .xlsx file.")] = None,
    column: ColumnOption = None,
    channel: ChannelOption = None,
    sheet: SheetOption = None,
    dates: DatesOption = None,
    decimal: DecimalOption = None,
    unit: UnitOption = None,
    kind: KindOption = None,
) -> None:
    """List the assets, the most urgent first, with why and what to do."""
    from evinet.model import load_model
    from evinet.reports.report import warnings_of
    from evinet.reports.triage import triage_tables

    check_outputs(report, export or (), TRIAGE_LIST, [*(files or ()), model])
    today = as_of.date() if as_of else date.today()
    if files and site:
        raise EvinetError("give files or --site, not both; `evinet import` stores files in a site")
    if not files:
        if model:
            raise EvinetError(
                "a site's assets have their own models; `evinet assets change --model` sets one"
            )
        with opened_site(site or Path(os.environ.get("EVINET_SITE", DEFAULT_PATH))) as (_, queries):
            lines = [state.line for state in queries.states(today)]
        show_triage(lines, today, output_format, report, export or ())
        return
    fitted = load_model(model)
    tables, warnings, sources = [], [], []
    for file in files:
        table = read_and_tell(
            file,
            features=fitted.features,
            column=column,
            channel=channel,
            sheet=sheet,
            dates=dates,
            decimal=decimal,
            unit=unit,
            kind=kind,
        )
        tables.append(table)
        warnings += [f"{table.name}: {text}" for text in warnings_of(table)]
        sources += [f"{table.name}: {line}" for line in table.account(_PROBLEMS_IN_A_REPORT)]
        if table.assets is None and table.kind == "laboratory" and len(table) > 1:
            warnings.append(
                f"{table.name}: no column names the asset, so each row is listed by itself; "
                "to name one, say --column asset=HEADING"
            )
            remark(warnings[-1])
    show_triage(
        triage_tables(fitted, tables, today), today, output_format, report, export or (), warnings, sources
    )
    for table in tables:
        table.require_rows()
