from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.reading import ColumnOption, DecimalOption, SheetOption, read_and_tell
from evinet.cli.scaling import LogOption, usable_values
from evinet.cli.targets import PAGE, check_targets
from evinet.errors import EvinetError

app = typer.Typer()


class Method(StrEnum):
    ccm = "ccm"
    ecm = "ecm"
    btcmv = "btcmv"


@app.command()
def cluster(
    file: Annotated[
        Path, typer.Argument(help="A table of units or samples, CSV or Excel. It may have gaps.")
    ],
    clusters: Annotated[
        int | None, typer.Option(min=2, max=50, help="By default, the number from 2 to 8 that fits best.")
    ] = None,
    method: Annotated[Method, typer.Option(help="The learner that finds the clusters.")] = Method.ccm,
    view: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,NAME", help="For btcmv, the features of one view. Repeatable."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Write a self-contained HTML page with the plot.")] = None,
    by_asset: Annotated[
        bool,
        typer.Option("--by-asset/--by-row", help="Where rows name assets, cluster each asset's medians."),
    ] = True,
    log: LogOption = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="One seed gives one result.")] = 0,
    output_format: FormatOption = Format.table,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Find the units of a fleet that behave alike, those between groups, and those like no other."""
    if view and method is not Method.btcmv:
        raise EvinetError("--view is for --method btcmv")
    if plot and plot.suffix.lower() not in (".html", ".htm"):
        raise EvinetError(f"--plot writes a web page, so its name must end in .html; got {plot}")
    check_targets((plot, PAGE), inputs=[file])
    table = read_and_tell(file, features=None, column=column, sheet=sheet, decimal=decimal)

    from evinet.learn.grouping import group_units
    from evinet.reports.clusters import ClusterReport, Units

    units = Units.of(table, by_asset)
    if units.key == "asset" and len(units.names) < len(table):
        remark(
            f"Each of {len(units.names):,} assets stands for the medians of its rows; --by-row turns that off"
        )
    values, features = usable_values(units.values[units.measured], table.features, log)
    views = [_view_columns(names, features) for names in view or ()]
    report = ClusterReport(units, group_units(values, clusters, method, views, seed), features)
    if not clusters:
        remark(f"{len(report.grouping.partition.classes)} clusters fit best; --clusters sets the number")
    if plot:
        report.write(plot, f"Units that behave alike in {table.name}")
        remark(f"Wrote {plot}")
    if output_format is Format.json:
        print_json_lines(report.records())
    else:
        print_table(*report.members())
        print()
        print_table(*report.groups())


def _view_columns(names: str, features: list[str]) -> list[int]:
    places = {feature.casefold(): place for place, feature in enumerate(features)}
    try:
        return [places[name.strip().casefold()] for name in names.split(",")]
    except KeyError as unknown:
        raise EvinetError(f"--view names {unknown}, which is not among {', '.join(features)}") from None
