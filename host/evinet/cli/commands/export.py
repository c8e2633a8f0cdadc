"""`evinet export`: stored readings, alarms or notices, as CSV or JSON Lines."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack, redirect_stdout
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evinet.cli.output import print_json_lines
from evinet.cli.sites import SiteOption
from evinet.cli.targets import SITE_EXPORT, check_targets
from evinet.errors import EvinetError
from evinet.files import replacing
from evinet.site.folder import DEFAULT_PATH, Site

if TYPE_CHECKING:
    from evinet.fleet.queries import Queries

app = typer.Typer()


class Subject(StrEnum):
    readings = "readings"
    alarms = "alarms"
    notices = "notices"


class FileFormat(StrEnum):
    csv = "csv"
    json = "json"


def _seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        raise EvinetError(f"{text!r} is not a time such as 2026-03-31 or 2026-03-31T14:00+02:00") from None


@app.command()
def export(
    what: Annotated[Subject, typer.Argument(help="Readings come with their diagnoses.")] = Subject.readings,
    site: SiteOption = DEFAULT_PATH,
    out: Annotated[Path | None, typer.Option(help="The file to write; by default standard output.")] = None,
    file_format: Annotated[
        FileFormat | None, typer.Option("--format", help="By default CSV, or JSON Lines for a .json(l) file.")
    ] = None,
    asset: Annotated[str | None, typer.Option(help="Only this asset.")] = None,
    since: Annotated[str | None, typer.Option(help="From this ISO 8601 time; UTC if it has no zone.")] = None,
    until: Annotated[str | None, typer.Option(help="Up to, and without, this time.")] = None,
) -> None:
    """Write what a site has stored. Safe while `serve` runs."""
    from evinet.fleet import exporting
    from evinet.fleet.queries import Queries
    from evinet.fleet.stored import stored_channels

    suffix = out.suffix.lower() if out else ""
    if suffix in (".xlsx", ".xls", ".db", ".zip"):
        raise EvinetError(f"export writes CSV or JSON Lines, not {suffix}; Excel opens a .csv file")
    as_json = file_format is FileFormat.json if file_format else suffix in (".json", ".jsonl")
    start, end = (_seconds(text) if text else None for text in (since, until))
    check_targets((out, SITE_EXPORT))
    place = Site.open(site, create=False)
    if not place.database.id:
        raise EvinetError(f"site {place.name} has stored nothing yet; run `evinet serve` first")

    with ExitStack() as stack:
        queries = Queries(stack.enter_context(place.open_store()), place.name)
        if asset is not None and not queries.entries(asset=(asset := place.asset_id(name := asset))):
            raise EvinetError(f"site {place.name} has no asset named {name!r}; `evinet assets` lists them")
        if out:
            scratch = stack.enter_context(replacing(out))
            file = scratch.open("w", encoding="utf-8" if as_json else "utf-8-sig", newline="")
            stack.enter_context(redirect_stdout(stack.enter_context(file)))
        records = _records(queries, place, what, asset, start, end)
        if as_json:
            print_json_lines(records)
        elif what is Subject.readings:
            models = filter(None, map(place.model, place.model_ids()))
            classes = list(dict.fromkeys(name for model in models for name in model.classes))
            exporting.write_readings_csv(sys.stdout, stored_channels(queries, asset), classes, records)
        else:
            columns = exporting.ALARM_COLUMNS if what is Subject.alarms else exporting.NOTICE_COLUMNS
            exporting.write_csv(sys.stdout, columns, records)


def _records(
    queries: "Queries", site: Site, what: Subject, asset: str | None, start: float | None, end: float | None
) -> Iterable[dict[str, Any]]:
    from evinet.alarms.alarm import utc_text
    from evinet.fleet.alarms import list_alarms
    from evinet.fleet.nodes import list_notices
    from evinet.fleet.stored import stored_readings

    if what is Subject.readings:
        return stored_readings(queries, asset, start, end)
    if what is Subject.alarms:
        records, key = list_alarms(queries, site.name, asset, limit=None), "raised"
    else:
        nodes = {node.name for node in site.nodes() if asset in node.assets}
        notices = (each for each in list_notices(queries, limit=None) if not asset or each["node"] in nodes)
        records, key = [notice | {"time": utc_text(notice["time"])} for notice in notices], "time"
    start, end = start or 0, float("inf") if end is None else end
    return [record for record in reversed(records) if start <= _seconds(record[key]) < end]
