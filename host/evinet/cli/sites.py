"""The options that name a site and its database, and opening the two."""

import getpass
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from evinet.cli.output import remark
from evinet.site.folder import DEFAULT_PATH, REGISTRY_FILE, Site

if TYPE_CHECKING:
    from evinet.fleet.queries import Queries
    from evinet.store.database import Store

SiteOption = Annotated[Path, typer.Option("--site", envvar="EVINET_SITE", help="The site's folder.")]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        "--database",
        envvar="EVINET_DATABASE",
        metavar="URL",
        help="postgresql://USER@HOST/NAME, with the password in PGPASSWORD. A site remembers its database.",
    ),
]
AuthorOption = Annotated[str, typer.Option("--by", help="Your name, for the log; by default your login.")]


def chosen_site(context: typer.Context, site: Path) -> Path:
    """The site's folder, whether --site came before or after the subcommand."""
    return context.obj if site == DEFAULT_PATH else site


def author_or_user(name: str) -> str:
    try:
        return name or getpass.getuser()
    except (KeyError, OSError):  # a user that the system has no name for, as in a container
        return ""


@contextmanager
def opened_site(
    folder: Path, database: str | None = None, *, create: bool = False, scratch: bool = False
) -> Iterator[tuple[Site, "Queries"]]:
    """A site with its database, up to date before and after the block, whether or not `serve` runs.

    With `scratch`, a site that does not exist yet is made in a temporary folder.
    """
    from evinet.fleet.queries import Queries
    from evinet.store.database import Store

    with ExitStack() as stack:
        if scratch and not (folder / REGISTRY_FILE).exists():
            folder, database = Path(stack.enter_context(TemporaryDirectory()), folder.resolve().name), None
        site = stack.enter_context(closing(Site.open(folder, create=create)))
        if not (site.database.id or create):
            # Making a database only to read it would bind the site to it, and rule out `serve --database`.
            store = stack.enter_context(Store.in_memory())
        else:
            store = stack.enter_context(site.open_store(database))
        _settle(site, store)
        yield site, Queries(store, site.name)
        _settle(site, store)


def _settle(site: Site, store: "Store") -> None:
    from evinet.aggregator.settling import settle

    if raised := settle(site, store):
        remark(f"{raised:,} alarm{'s' * (raised != 1)} raised; `evinet triage --site {site.path}` says why.")
