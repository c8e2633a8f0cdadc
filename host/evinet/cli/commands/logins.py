"""`evinet logins`: who may use the dashboard and the API."""

from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.sites import SiteOption, chosen_site
from evinet.errors import EvinetError
from evinet.site.folder import DEFAULT_PATH
from evinet.web.logins import Logins

app = typer.Typer()


def _open(context: typer.Context, site: Path) -> Logins:
    folder = chosen_site(context, site)
    if not folder.is_dir():
        raise EvinetError(f"{folder} is not a site; `evinet serve` makes one, and --site names another")
    return Logins(folder)


@app.callback(invoke_without_command=True)
def logins(
    context: typer.Context, site: SiteOption = DEFAULT_PATH, output_format: FormatOption = Format.table
) -> None:
    """List the logins of the dashboard and the API, or add or revoke one."""
    context.obj = site
    if context.invoked_subcommand:
        return
    opened = _open(context, site)
    found = opened.all()
    for problem in opened.problems():
        remark(f"warning: {problem}")
    if output_format is Format.json:
        print_json_lines({"name": login.name, "read_only": login.read_only} for login in found)
    elif found:
        rights = {True: "read", False: "read, change"}
        print_table(["Login", "May"], [(login.name, rights[login.read_only]) for login in found])
    else:
        remark("There is no login; `evinet logins add NAME` makes one.")


@app.command()
def add(
    context: typer.Context,
    name: str,
    read_only: Annotated[bool, typer.Option("--read-only", help="It may look, and change nothing.")] = False,
    site: SiteOption = DEFAULT_PATH,
) -> None:
    """Make a login and print its password, which is also its token for the API."""
    print(_open(context, site).add(name, read_only), flush=True)
    remark(f"That is the password of {name}; it cannot be shown again. Loopback now needs a login too.")


@app.command()
def revoke(context: typer.Context, name: str, site: SiteOption = DEFAULT_PATH) -> None:
    """End a login's password and its sessions at once."""
    _open(context, site).revoke(name)
    remark(f"Revoked {name}.")
