"""`evinet restore`: make a site from a backup."""

from pathlib import Path
from typing import Annotated

import typer

from evinet.cli.output import remark
from evinet.cli.sites import DatabaseOption, SiteOption
from evinet.site.folder import DEFAULT_PATH, SETTINGS_FILE

app = typer.Typer()


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `evinet backup`.")],
    site: SiteOption = DEFAULT_PATH,
    database: DatabaseOption = None,
) -> None:
    """Restore a site into a new folder, with its readings there or in PostgreSQL."""
    from evinet.site import backup
    from evinet.site.settings import left_to_restore

    name = backup.restore(file, site, database)
    remark(f"Restored site {name} into {site}. Repeat any revocation made since the backup.")
    for missing in left_to_restore(site):
        remark(f"{site / SETTINGS_FILE} needs {missing}, which a backup does not hold.")
