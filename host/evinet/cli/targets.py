"""Which files a command may write. A command calls `check_targets` before it does any work.

An existing file is replaced only if it is of the kind that the command writes there. So a command can be run
again onto its own output, and a slip of the keyboard cannot cost a laboratory's table or a site's secret.
"""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from evinet.errors import EvinetError
from evinet.files import is_open_as, is_stream
from evinet.site.folder import (
    LOGINS_FOLDER,
    READINGS_FILE,
    REGISTRY_FILE,
    SECRET_FILE,
    SETTINGS_FILE,
    SPOOLS_FOLDER,
)

_HEAD_BYTES = 1 << 18
_WORKBOOK_PARTS_WITH_TEXT = ("xl/sharedStrings.xml", "xl/worksheets/sheet1.xml")


class FileKind(NamedTuple):
    """A kind of output: what to call it in a message, and how to recognise an earlier one."""

    name: str
    recognises: Callable[[Path], bool]


def starting_like(name: str, pattern: bytes) -> FileKind:
    """The kind of file whose first bytes match a regular expression."""
    return FileKind(name, lambda path: re.match(pattern, _head(path), re.DOTALL) is not None)


def table_with(name: str, *headings: str) -> FileKind:
    """The kind of CSV, JSON Lines or Excel file that has all these headings."""

    def recognises(path: Path) -> bool:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as book:
                parts = [part for part in _WORKBOOK_PARTS_WITH_TEXT if part in book.namelist()]
                text = b"".join(book.open(part).read(_HEAD_BYTES) for part in parts)
        else:
            text = _head(path).partition(b"\n")[0]
        return all(re.search(rb"\b%s\b" % re.escape(heading.encode()), text) for heading in headings)

    return FileKind(name, recognises)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_backup(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return "evinet-backup.json" in archive.namelist()


PAGE = starting_like("a page from evinet", rb"<!doctype html>.{0,400}default-src 'none'")
MODEL = starting_like("a model file", rb'(\xef\xbb\xbf)?\s*\{.*"evinet-model"')
NODE_TABLES = starting_like("a node's tables", rb"EVM[\x00-\x08]")
BACKUP = FileKind("a backup", _is_backup)
DIAGNOSES = table_with("an export of diagnoses", "diagnosis", "answer", "novelty")
SITE_EXPORT = starting_like(
    "an export of a site", rb'(\xef\xbb\xbf)?site,(asset,[^\n]*\bdated\b|subject,|node,time,)|\{[^\n]*"site":'
)
CLIENT_LOGIN = starting_like("a client's login", rb'\{"username": "[^"]*", "password": "[^"]*"\}\s*$')
GATEWAY_KEYS = starting_like("a gateway's keys", rb'\{\s*"format": "evinet-gateway"')
MOSQUITTO_FILE = starting_like("a file from `evinet nodes mosquitto`", rb"@[\w.-]+:\$7\$|user @")


def check_targets(
    *targets: tuple[str | Path | None, FileKind], inputs: Iterable[str | Path | None] = ()
) -> None:
    """Refuse any target that must not, or cannot, be written. None stands for an option that was not given.

    Each target is a path with the kind of file to be written there. `inputs` are the files that the same
    command reads, where `-` is standard input.
    """
    read = [Path(path) for path in inputs if path]
    written: list[Path] = []
    for path, kind in ((Path(path), kind) for path, kind in targets if path is not None):
        if any(_same_file(path, other) for other in written):
            raise EvinetError(f"{path} is given for two outputs; choose another name for one")
        written.append(path)
        if path.is_file() and any(_is_input(path, source) for source in read):
            raise EvinetError(f"{path} is read by this command; choose another name for the output")
        if not is_stream(path):
            _check_file(path, kind)


def _check_file(path: Path, kind: FileKind) -> None:
    real = Path(os.path.realpath(path))
    if site := _owning_site(real):
        raise EvinetError(f"{path} belongs to the site in {site}; choose another name")
    if path.is_dir():
        raise EvinetError(f"{path} is a folder; name the file to write")
    if not real.parent.is_dir():
        raise EvinetError(f"cannot write {path}: there is no folder {real.parent}")
    if not os.access(real.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise EvinetError(f"cannot write {path}: permission denied")
    if path.exists() and path.stat().st_size and not _is_of_kind(path, kind):
        raise EvinetError(f"{path} exists and is not {kind.name}; choose another name, or delete it first")


def _is_of_kind(path: Path, kind: FileKind) -> bool:
    try:
        return kind.recognises(path)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):  # no archive, or a damaged or locked one
        return False


def _owning_site(path: Path) -> Path | None:
    """The folder of the site that keeps a file at `path`, or may do so later."""
    for entry in (path, *path.parents):
        name = entry.name.lower()
        reserved = (
            name in (SECRET_FILE, SETTINGS_FILE, LOGINS_FOLDER, SPOOLS_FOLDER, "tls")
            or name.startswith((REGISTRY_FILE, READINGS_FILE))  # SQLite's journals too
            or name.endswith(".lock")
        )
        if reserved and any((entry.parent / mark).is_file() for mark in (REGISTRY_FILE, READINGS_FILE)):
            return entry.parent
    return None


def _is_input(path: Path, source: Path) -> bool:
    return is_open_as(path, 0) if str(source) == "-" else _same_file(path, source)


def _same_file(one: Path, other: Path) -> bool:
    if one.is_char_device():
        return False  # /dev/null may take any number of outputs
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
