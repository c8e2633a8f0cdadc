"""One file that holds a whole site: its secret, nodes, models, logins, settings, readings and alarms.

It is a ZIP of the site's folder, and of a SQLite copy of its rows where these are in PostgreSQL.
"""

import json
import re
import secrets
import shutil
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from evinet.errors import EvinetError
from evinet.files import blaming, replacing
from evinet.site.folder import LOGINS_FOLDER, READINGS_FILE, REGISTRY_FILE, SECRET_FILE, SETTINGS_FILE, Site
from evinet.site.settings import without_secrets
from evinet.store.database import Store
from evinet.store.sites import copy_site, update_site

FORMAT = 1
_MANIFEST = "evinet-backup.json"
# The folders that go into a backup, and their files. The keys for TLS derive from the secret, and stay out.
_FOLDERS = {LOGINS_FOLDER: re.compile(r"\w[\w.-]*\.json"), "tls": re.compile(r"(authority|broker)\.pem")}


def back_up(site: Site, path: Path) -> str | None:
    """Write the backup, readable by its owner only. The aggregator may go on running.

    A faulty settings file does not stop it: the file is left out, and the fault is returned.
    """
    settings = fault = None
    try:
        settings = without_secrets(site.path) if (site.path / SETTINGS_FILE).exists() else None
    except (EvinetError, OSError) as error:
        fault = str(error)
    with replacing(path, private=True) as scratch, tempfile.TemporaryDirectory(dir=scratch.parent) as work:
        folder = Path(work)
        # The readings first: the registry, copied after them, then knows every node and model that they name.
        if site.database.id:
            with site.open_store() as store:
                _snapshot(site.name, store, folder / READINGS_FILE)
        site.registry.copy_to(folder / REGISTRY_FILE)
        with zipfile.ZipFile(
            scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "site": site.name}))
            for file in (site.path / SECRET_FILE, folder / REGISTRY_FILE, folder / READINGS_FILE):
                if file.exists():
                    archive.write(file, file.name)
            if settings:
                archive.writestr(SETTINGS_FILE, settings)
            for name, wanted in _FOLDERS.items():
                # Even an empty folder of logins counts: without it, the dashboard is open on loopback.
                if (site.path / name).exists():
                    archive.mkdir(name, 0o700)
                    for file in (site.path / name).iterdir():
                        if wanted.fullmatch(file.name):
                            archive.write(file, f"{name}/{file.name}")
    return fault


def _snapshot(name: str, store: Store, file: Path) -> None:
    if store.is_postgresql:
        file.touch(0o600)
        with Store.at(file) as copy:
            copy_site(name, store, copy)
    else:
        store.copy_file(file)


def restore(path: Path, folder: Path, database: str | None = None) -> str:
    """Make the site anew in `folder`, its readings there or in the PostgreSQL `database`; return its name."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise EvinetError(f"{folder} is not empty; move it aside, or restore into another folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with blaming(folder), tempfile.TemporaryDirectory(dir=folder.parent, prefix=".restoring-") as work:
        new = Path(work) / "site"
        new.mkdir(0o700)
        _unpack(path, new)
        with closing(Site.open(new, create=False)) as site:
            readings = new / READINGS_FILE
            if readings.exists():
                with Store.at(readings) as store:
                    site.enrol_in(store, site.database.id)
                    # The original may live on, and its aggregators must not take the copy for their own.
                    database_id = secrets.token_hex(8)
                    with store.writing() as db:
                        update_site(db, site.name, database_id=database_id)
                    if database:
                        with Store.at(database) as target:
                            copy_site(site.name, store, target)
                site.bind_database(database_id, database)
                if database:
                    readings.unlink()
            else:
                site.bind_database(None, database)
        new.replace(folder)
    return site.name


def _unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            with archive.open(_MANIFEST) as manifest:
                version = json.loads(manifest.read(4096))["format"]
            if version != FORMAT:
                raise EvinetError(f"{path} is a backup of format {version}; this evinet reads {FORMAT}")
            names = [SECRET_FILE, REGISTRY_FILE]
            names += [name for name in (READINGS_FILE, SETTINGS_FILE) if name in archive.namelist()]
            for inner, wanted in _FOLDERS.items():
                if f"{inner}/" in archive.namelist():
                    (folder / inner).mkdir(0o700)
                    inside = (name.partition("/") for name in archive.namelist())
                    names += [
                        f"{top}/{rest}" for top, _, rest in inside if top == inner and wanted.fullmatch(rest)
                    ]
            needed = sum(archive.getinfo(name).file_size for name in names)
            if needed > shutil.disk_usage(folder).free:
                raise EvinetError(f"the site in {path} needs {needed / 1e6:,.0f} MB, more than is free")
            for name in names:
                with (
                    archive.open(name) as packed,
                    replacing(folder / name, private=True) as scratch,
                    scratch.open("wb") as file,
                ):
                    shutil.copyfileobj(packed, file, 1 << 20)
    except EvinetError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError, RuntimeError):
        raise EvinetError(f"{path} is damaged, or is not a file from `evinet backup`") from None
