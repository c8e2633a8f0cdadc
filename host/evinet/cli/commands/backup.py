"""`evinet backup`: write a whole site to one file."""

from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.output import remark
from evinet.cli.sites import SiteOption
from evinet.cli.targets import BACKUP, check_targets
from evinet.site.folder import DEFAULT_PATH, Site

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")], site: SiteOption = DEFAULT_PATH
) -> None:
    """Save the secret, nodes, models, logins, settings, readings and alarms. Safe while `serve` runs."""
    from evinet.site.backup import back_up

    check_targets((file, BACKUP))
    if fault := back_up(Site.open(site, create=False), file):
        remark(f"warning: the settings are left out. {fault}")
    remark(f"Wrote {file}. It holds the site's secret, so keep it as safe as the site itself.")
