"""`evinet notify`: where alarms are sent, and a test of the way there."""

from typing import Annotated

import typer

from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.sites import SiteOption, chosen_site, opened_site
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH, REGISTRY_FILE, SETTINGS_FILE

app = typer.Typer()


@app.callback(invoke_without_command=True)
def notify(
    context: typer.Context, site: SiteOption = DEFAULT_PATH, output_format: FormatOption = Format.table
) -> None:
    """List where alarms are sent and how many wait, or send a test."""
    context.obj = site
    if context.invoked_subcommand:
        return
    from evinet.notify.destinations import destinations_of
    from evinet.notify.gaps import gaps_in_routes
    from evinet.site.settings import load_settings
    from evinet.store.outbox import count_letters

    routes = load_settings(site).notify
    named = [destination.name for destination in destinations_of(routes)]
    with opened_site(site) as (place, queries):
        with queries.store.reading() as db:
            waiting = count_letters(db, place.name)
            served = [name for row in queries.site_rows(db).values() for name in row.destinations]
        problems = {part: text for status in queries.sites() for part, text in status.problems.items()}
        for warning in gaps_in_routes(queries, routes):
            remark(f"warning: {warning}")
    rows = []
    for name in dict.fromkeys([*named, *served, *waiting]):
        unused = "from the next start of serve" if name in named else "no longer in use"
        state = problems.get("aggregator") or problems.get(name, "ok") if name in served else unused
        rows.append((name, waiting.get(name, 0), state))
    header = "destination", "waiting", "state"
    if output_format is Format.json:
        print_json_lines(dict(zip(header, row, strict=True)) for row in rows)
    elif rows:
        print_table([heading.capitalize() for heading in header], rows)
    else:
        remark(f"Alarms are sent nowhere: use `serve --notify URL`, or [[notify]] in {site / SETTINGS_FILE}.")


@app.command("test")
def send_test(
    context: typer.Context,
    urls: Annotated[
        list[str] | None,
        typer.Argument(envvar="EVINET_NOTIFY", metavar="[URL]...", help="By default, the site's settings."),
    ] = None,
    site: SiteOption = DEFAULT_PATH,
    digest: Annotated[bool, typer.Option("--digest", help="Send today's triage list as the test.")] = False,
) -> None:
    """Send a message to each destination now, and say whether it was taken."""
    from evinet.notify.destinations import destinations_of
    from evinet.notify.links import dashboard_address
    from evinet.notify.messages import trial
    from evinet.notify.notifier import digest_for
    from evinet.notify.sending import DeliveryError
    from evinet.site.settings import load_settings

    folder = chosen_site(context, site)
    settings = load_settings(folder, {"notify": [{"url": url} for url in urls]} if urls else {})
    if not (destinations := destinations_of(settings.notify)):
        raise EvinetError(f"give a URL, or put a [[notify]] table in {folder / SETTINGS_FILE}")
    address, failures = dashboard_address(settings), 0
    is_new = not (digest or (folder / REGISTRY_FILE).exists())
    with opened_site(folder, create=is_new, scratch=is_new) as (place, queries):
        for each in destinations:
            try:
                each.send(
                    digest_for(queries, each.route, address)
                    if digest
                    else trial(place.name, each.name, address)
                )
            except DeliveryError as error:
                failures += 1
                remark(f"error: {error}")
            else:
                remark(f"Sent: {each.name}.")
    if failures:
        raise typer.Exit(1)


@app.command()
def discard(
    context: typer.Context,
    destination: Annotated[str, typer.Argument(help="As `evinet notify` lists it.")],
    site: SiteOption = DEFAULT_PATH,
) -> None:
    """Delete the messages that wait for a destination. The alarms themselves stay."""
    from evinet.store.outbox import Outbox, count_letters

    with opened_site(chosen_site(context, site)) as (place, queries):
        with queries.store.reading() as db:
            count = count_letters(db, place.name).get(destination)
        if not count:
            raise EvinetError("nothing waits for that destination; `evinet notify` lists the destinations")
        Outbox(queries.store, place.name, destination).discard()
    remark(f"Discarded {count:,} alarm event{'s' * (count != 1)} for {destination}.")
