"""`evinet assets`: the register of a site's assets."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evinet.assets import Asset, Limit
from evinet.cli import reading
from evinet.cli.asset_options import (
    AssetArgument,
    CompartmentOption,
    FluidOption,
    LimitOption,
    OwnModelOption,
    RatingOption,
    SealedOption,
    SubstationOption,
    YearOption,
    given,
    own_limits,
)
from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.sites import AuthorOption, SiteOption, author_or_user, chosen_site, opened_site
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH, Site

if TYPE_CHECKING:
    from evinet.model import Model
    from evinet.site.register import Register

app = typer.Typer()

_DATES = ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"]
_COLUMNS = {
    "Id": "id",
    "Name": "name",
    "Substation": "substation",
    "Compartment": "compartment",
    "Fluid": "fluid",
    "Sealed": "sealed",
    "Year": "year",
    "MVA": "rating_mva",
}


@contextmanager
def _editing(
    context: typer.Context, site: Path, by: str, create: bool = False
) -> Iterator[tuple[Site, "Register"]]:
    from evinet.site.register import editing

    folder = chosen_site(context, site)
    if not create:
        Site.open(folder, create=False).close()
    with (
        opened_site(folder, os.environ.get("EVINET_DATABASE"), create=True) as (place, queries),
        editing(queries.store, place.name, author_or_user(by)) as register,
    ):
        yield place, register


@app.callback(invoke_without_command=True)
def assets(
    context: typer.Context,
    site: SiteOption = DEFAULT_PATH,
    every: Annotated[bool, typer.Option("--all", help="List the retired and merged assets too.")] = False,
    output_format: FormatOption = Format.table,
) -> None:
    """List, add, change, import, merge, retire and mute assets."""
    context.obj = site
    if context.invoked_subcommand:
        return
    from evinet.fleet.records import asset_record

    with opened_site(site) as (_, queries):
        records = [asset_record(queries, entry) for entry in queries.entries() if every or entry.in_service]
    if output_format is Format.json:
        print_json_lines(records)
    elif records:
        rows = ([*(_cell(record[key]) for key in _COLUMNS.values()), _remarks(record)] for record in records)
        print_table([*_COLUMNS, "Remarks"], rows)
    else:
        remark("There is no asset yet; `evinet import FILE` or `evinet assets add NAME` adds some.")


def _cell(value: object) -> object:
    return "-" if value in (None, "") else "yes" if value is True else "no" if value is False else value


def _remarks(record: dict[str, Any]) -> str:
    from evinet.site.register import limit_text

    said = ["retired"] if record["retired"] else []
    if record["merged_into"]:
        said.append(f"merged into {record['merged_into']}")
    if mute := record["mute"]:
        said.append(f"muted until {mute['until']} by {mute['by']}: {mute['reason']}")
    return "; ".join(said + [f"{name}: {limit_text(Limit(**own))}" for name, own in record["limits"].items()])


def _warn_of_unknown_channels(asset: Asset, model: "Model | None") -> None:
    from evinet.channels import CHANNELS

    for name in sorted(set(asset.limits) - {*CHANNELS, *(model.features if model else ())}):
        remark(
            f"warning: {name} is none of {', '.join(CHANNELS)}; its limits need a channel of that very name"
        )


@app.command()
def add(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Any text.")],
    asset_id: Annotated[
        str, typer.Option("--id", help="For topics and addresses; by default from the name.")
    ] = "",
    substation: SubstationOption = None,
    compartment: CompartmentOption = None,
    fluid: FluidOption = None,
    sealed: SealedOption = None,
    year: YearOption = None,
    rating_mva: RatingOption = None,
    limit: LimitOption = None,
    model: OwnModelOption = None,
    site: SiteOption = DEFAULT_PATH,
    by: AuthorOption = "",
) -> None:
    """Add an asset. Makes the site if need be."""
    from evinet.model import load_model

    own_model = load_model(model) if model else None
    facts = given(substation=substation, compartment=compartment, fluid=fluid, sealed=sealed, year=year)
    facts |= given(rating_mva=rating_mva, limits=own_limits(limit))
    with _editing(context, site, by, create=True) as (place, register):
        if asset_id in register.entries:
            raise EvinetError(
                f"{register.entries[asset_id].asset.display_name} has the id {asset_id} already"
            )
        if not (substation or compartment) and (known := register.look_up(name)):
            raise EvinetError(f"the asset {known} has that name already; --substation tells two apart")
        asset = register.add(Asset(asset_id, name, **facts)).asset
        if own_model:
            place.describe_asset(asset.id, own_model, asset.name)
    _warn_of_unknown_channels(asset, own_model)
    remark(f"Added {asset.display_name}, with the id {asset.id}.")


@app.command()
def change(
    context: typer.Context,
    asset: AssetArgument,
    name: Annotated[str | None, typer.Option(help="A new display name. The id stays.")] = None,
    substation: SubstationOption = None,
    compartment: CompartmentOption = None,
    fluid: FluidOption = None,
    sealed: SealedOption = None,
    year: YearOption = None,
    rating_mva: RatingOption = None,
    limit: LimitOption = None,
    model: OwnModelOption = None,
    site: SiteOption = DEFAULT_PATH,
    by: AuthorOption = "",
) -> None:
    """Change an asset's record, its limits or its model."""
    from evinet.model import load_model

    own_model = load_model(model) if model else None
    facts = given(name=name, substation=substation, compartment=compartment, fluid=fluid, sealed=sealed)
    facts |= given(year=year, rating_mva=rating_mva, limits=own_limits(limit))
    if not (facts or own_model):
        raise EvinetError("say what to change; `evinet assets change --help` lists the options")
    with _editing(context, site, by) as (place, register):
        changed = register.change(register.find(asset), facts).asset
        if own_model:
            place.describe_asset(changed.id, own_model, changed.name)
            register.log_change(changed.id, f"Model: {own_model.id.hex()}.")
    if limit:
        _warn_of_unknown_channels(changed, own_model)
    remark(f"Changed {changed.display_name}.")


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A CSV or Excel file with a row for each asset.")],
    column: reading.ColumnOption = None,
    sheet: reading.SheetOption = None,
    decimal: reading.DecimalOption = None,
    site: SiteOption = DEFAULT_PATH,
    by: AuthorOption = "",
) -> None:
    """Add and change assets from a table. Makes the site if need be."""
    from evinet.fleet.matching import import_register
    from evinet.tables import read_register

    columns, mark = reading.headings_by_name(column), decimal and decimal.mark
    listed = read_register(file, columns=columns, sheet=sheet, decimal=mark)
    for line in (*listed.notes, *listed.problems):
        remark(f"{listed.name}: {line}")
    with _editing(context, site, by, create=True) as (_, register):
        added, changed = import_register(register, listed)
    remark(
        f"{listed.name}: of {len(listed.assets):,} assets, added {len(added):,} and changed {len(changed):,}."
    )


@app.command()
def merge(
    context: typer.Context,
    asset: AssetArgument,
    into: Annotated[str, typer.Argument(help="The asset that stays.")],
    site: SiteOption = DEFAULT_PATH,
    by: AuthorOption = "",
) -> None:
    """Give a mistyped or doubled asset's readings, nodes and history to another. This cannot be undone."""
    with _editing(context, site, by) as (_, register):
        kept = register.merge(register.find(asset), register.find(into)).asset
    remark(f"Merged {asset} into {kept.display_name}.")


@app.command()
def retire(
    context: typer.Context,
    asset: AssetArgument,
    reason: Annotated[str, typer.Option(help="For the log.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back into service.")] = False,
    site: SiteOption = DEFAULT_PATH,
    by: AuthorOption = "",
) -> None:
    """Take an asset off the lists, and clear its alarms. Its readings are kept."""
    with _editing(context, site, by) as (_, register):
        key = register.find(asset)
        name = (register.reinstate(key) if undo else register.retire(key, reason)).asset.display_name
    remark(f"{name} is {'back in service' if undo else 'retired'}.")


@app.command()
def event(
    context: typer.Context,
    asset: AssetArgument,
    kind: Annotated[str, typer.Argument(help="degassing, oil_change, repair, inspection or note.")],
    when: Annotated[
        datetime | None, typer.Option("--date", formats=_DATES, help="In UTC; by default now.")
    ] = None,
    note: Annotated[str, typer.Option(help="What was done.")] = "",
    site: SiteOption = DEFAULT_PATH,
    by: AuthorOption = "",
) -> None:
    """Record work on an asset. After a degassing or an oil change, rises are measured anew."""
    time_ms = round(when.replace(tzinfo=UTC).timestamp() * 1000) if when else None
    with _editing(context, site, by) as (_, register):
        register.record_event(register.find(asset), kind.replace("-", "_"), time_ms, note)
    remark(f"Recorded the {kind.replace('_', ' ').replace('-', ' ')}.")


@app.command()
def mute(
    context: typer.Context,
    asset: AssetArgument,
    until: Annotated[
        datetime, typer.Option(formats=_DATES, help="On this computer's clock. A date is 00:00.")
    ],
    reason: Annotated[str, typer.Option(help="Shown on every page.")],
    site: SiteOption = DEFAULT_PATH,
    by: AuthorOption = "",
) -> None:
    """Hold back an asset's calls during maintenance. What stands when the mute ends is then sent."""
    with _editing(context, site, by) as (_, register):
        name = register.mute(register.find(asset), round(until.timestamp() * 1000), reason).asset.display_name
    remark(f"{name} calls nobody until {until:%Y-%m-%d %H:%M}. Its alarms are still raised and shown.")


@app.command()
def unmute(
    context: typer.Context, asset: AssetArgument, site: SiteOption = DEFAULT_PATH, by: AuthorOption = ""
) -> None:
    """End a mute now."""
    with _editing(context, site, by) as (_, register):
        name = register.unmute(register.find(asset)).asset.display_name
    remark(f"{name} is not muted.")


@app.command()
def log(
    context: typer.Context,
    asset: AssetArgument,
    site: SiteOption = DEFAULT_PATH,
    output_format: FormatOption = Format.table,
) -> None:
    """Show an asset's events, and who changed what."""
    from evinet.fleet.records import asset_log

    with opened_site(chosen_site(context, site)) as (place, queries):
        if not (entries := queries.entries(asset=place.asset_id(asset))):
            raise EvinetError(f"site {place.name} has no asset named {asset!r}; `evinet assets` lists them")
        lines = asset_log(queries, entries[0])
    if output_format is Format.json:
        print_json_lines(lines)
    else:
        print_table(
            ("Time", "Kind", "By", "What"),
            ([line[key] for key in ("time", "kind", "by", "text")] for line in lines),
        )
