"""`evinet import`: store laboratory samples or a monitor's history in a site."""

import time
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evinet.cli import reading
from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.sites import AuthorOption, DatabaseOption, SiteOption, author_or_user, opened_site
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH, REGISTRY_FILE, Site

if TYPE_CHECKING:
    from evinet.fleet.importing import ImportReport
    from evinet.fleet.queries import Queries
    from evinet.model import Model
    from evinet.tables import Table

app = typer.Typer()


@app.command()
def import_(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...",
            help="CSV or Excel files (- is standard input), or one sample: asset=T1 h2=40 ch4=12 ...",
        ),
    ] = None,
    site: SiteOption = DEFAULT_PATH,
    asset: Annotated[str | None, typer.Option(help="The asset of the rows that name none.")] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Say what would be stored, and store nothing.")
    ] = False,
    listing: Annotated[bool, typer.Option("--list", help="List the earlier imports.")] = False,
    undo: Annotated[
        int | None, typer.Option(metavar="NUMBER", help="Take an earlier import out again.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="The model of the assets that are new.")] = None,
    by: AuthorOption = "",
    database: DatabaseOption = None,
    output_format: FormatOption = Format.table,
    column: reading.ColumnOption = None,
    channel: reading.ChannelOption = None,
    sheet: reading.SheetOption = None,
    dates: reading.DatesOption = None,
    decimal: reading.DecimalOption = None,
    unit: reading.UnitOption = None,
    kind: reading.KindOption = None,
) -> None:
    """Store samples in a site, and add their assets. Importing a file twice adds nothing."""
    from evinet.fleet.import_log import undo_import
    from evinet.fleet.importing import check_importable, import_table
    from evinet.model import load_model

    if bool(files) + listing + (undo is not None) != 1:
        raise EvinetError("give files or one sample to import, or else --list or --undo NUMBER")
    if preview and undo is not None:
        raise EvinetError("--undo has no preview; --list shows what each import stored")
    if not files:
        with opened_site(site) as (place, queries):
            if undo is None:
                return _list(queries, place.name, output_format)
            row = undo_import(queries, place.name, undo, author_or_user(by))
            return remark(f"Undid import {row.number} ({row.file}). Readings taken out: {row.added:,}.")

    own_model = load_model(model) if model else None
    features = (own_model or _site_model(site, asset)).features
    if all("=" in word and not Path(word).exists() for word in files):
        tables = [_typed_sample(files, features, dates, decimal, unit)]
    else:
        tables = [
            reading.read_and_tell(
                file,
                features=features,
                column=column,
                channel=channel,
                sheet=sheet,
                dates=dates,
                decimal=decimal,
                unit=unit,
                kind=kind,
            )
            for file in files
        ]
    for table in tables:  # before a site is made for them
        check_importable(table, asset)
    with opened_site(site, database, create=True, scratch=preview) as (place, queries):
        model_id = _keep_model(queries, own_model)
        for table in tables:
            report = import_table(
                queries,
                place.name,
                table,
                author_or_user(by),
                asset=asset,
                preview=preview,
                model_id=model_id,
            )
            for asset_id in report.new_asset_ids if own_model and not preview else ():
                place.describe_asset(asset_id, own_model)
            _tell(report, preview, output_format)
    return None


def _site_model(folder: Path, asset: str | None) -> "Model":
    from evinet.model import load_model

    if not (folder / REGISTRY_FILE).exists():
        return load_model()
    site = Site.open(folder)
    return site.asset_model(site.asset_id(asset)) if asset else site.default_model()


def _keep_model(queries: "Queries", model: "Model | None") -> bytes | None:
    from evinet.store.models import reference_to

    if model:
        with queries.store.writing() as db:
            queries.catalogue.add(db, model)
    return reference_to(model) if model else None


def _typed_sample(
    words: list[str],
    features: tuple[str, ...],
    dates: reading.Dates | None,
    decimal: reading.Decimal | None,
    unit: reading.Unit | None,
) -> "Table":
    from evinet.fleet.importing import as_typed_in
    from evinet.tables import read_sample

    if not any(word.lower().startswith(("date=", "time=")) for word in words):
        words = [*words, f"date={date.today()}"]
    table = read_sample(words, features, decimal.mark if decimal else None, dates=dates, unit=unit)
    return as_typed_in(table, time.time())


def _tell(report: "ImportReport", preview: bool, output_format: Format) -> None:
    for warning in report.warnings:
        remark(f"{report.file}: warning: {warning}")
    if output_format is Format.json:
        print_json_lines([asdict(report)])
    elif preview:
        print(f"{report.file}: would store {report.summary()}.")
        if report.new_assets:
            print_table(["New assets"], ([name] for name in report.new_assets))
    else:
        undoing = f" `evinet import --undo {report.number}` takes it out again." * bool(report.number)
        print(f"{report.file}: stored {report.summary()}.{undoing}")


def _list(queries: "Queries", site: str, output_format: Format) -> None:
    from evinet.fleet.import_log import list_imports

    records = list_imports(queries, site)
    if output_format is Format.json:
        print_json_lines(records)
    else:
        keys = ("number", "time", "by", "file", "added", "replaced", "undone")
        print_table(
            [key.capitalize() for key in keys], ([each[key] or "-" for key in keys] for each in records)
        )
