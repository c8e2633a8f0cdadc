"""`evinet replay`: a monitor's history through the alarm logic."""

from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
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
from evinet.cli.targets import PAGE, check_targets

app = typer.Typer()


@app.command()
def replay(
    log: Annotated[Path, typer.Argument(help="A CSV or Excel table with a time for each reading.")],
    plot: Annotated[
        Path | None, typer.Option("--plot", "--report", help="Write a page with the readings and the alarms.")
    ] = None,
    model: ModelOption = None,
    output_format: FormatOption = Format.table,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    dates: DatesOption = None,
    decimal: DecimalOption = None,
    channel: ChannelOption = None,
    kind: KindOption = None,
    unit: UnitOption = None,
) -> None:
    """Run a monitor's or a laboratory's history through the alarm logic, and list the alarms."""
    from evinet.alarms.replay import replay_table
    from evinet.model import load_model
    from evinet.reports.replay import HEADER, alarm_rows, summary, write_plot

    check_targets((plot, PAGE), inputs=[log, model])
    chosen = load_model(model)
    table = read_and_tell(
        log,
        features=chosen.features,
        column=column,
        sheet=sheet,
        dates=dates,
        decimal=decimal,
        channel=channel,
        kind=kind,
        unit=unit,
    )
    name, replays = table.name, replay_table(chosen, table)
    del table  # a long log's cells would take more memory than the page
    if plot:
        write_plot(plot, name, chosen, replays)
    if output_format is Format.json:
        print_json_lines(record for one in replays for record in one.records())
    elif rows := [row for one in replays for row in alarm_rows(one)]:
        print_table(HEADER, rows)
    for one in replays:
        remark(summary(one))
    remark(f"Wrote {plot}" if plot else "Add --plot FILE.html to see the alarms on the readings.")
