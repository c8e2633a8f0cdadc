"""`evinet scada`: the list of points that `serve --modbus` offers."""

from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.sites import DatabaseOption, SiteOption, opened_site
from evinet.cli.targets import check_targets, table_with
from evinet.site.folder import DEFAULT_PATH

app = typer.Typer()


@app.command()
def scada(
    site: SiteOption = DEFAULT_PATH,
    export: Annotated[Path | None, typer.Option(help="Write the list to this .csv or .xlsx file.")] = None,
    database: DatabaseOption = None,
    output_format: FormatOption = Format.table,
) -> None:
    """List the Modbus registers that `serve --modbus` offers to SCADA. An asset's addresses never move."""
    from evinet.reports.export import export_format, write_rows
    from evinet.scada.points import Row, point_list

    if export:
        export_format(export)
        check_targets((export, table_with("a point list", "point", "address", "reference", "meaning")))
    with opened_site(site, database) as (_, queries):
        rows = list(point_list(queries.entries()))
    if export:
        write_rows(export, "Points", list(Row._fields), rows, len(rows))
        remark(f"Wrote {len(rows):,} points to {export}.")
    elif output_format is Format.json:
        print_json_lines(row._asdict() for row in rows)
    else:
        print_table([heading.capitalize() for heading in Row._fields], rows)
