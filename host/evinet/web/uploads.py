"""Reading a file that was sent over HTTP, beside an aggregator that must keep running."""

import io
import tempfile
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from fastapi import HTTPException, UploadFile
from pydantic import BaseModel, Field

from evinet.model import Model

if TYPE_CHECKING:
    from evinet.reports import JudgedTable
    from evinet.tables import Table

MAX_UPLOAD_BYTES = 5_000_000
MAX_UPLOAD_ROWS = 50_000
_MAX_UNPACKED_BYTES = 10 * MAX_UPLOAD_BYTES
_INSTEAD = "split it, or use the command line, which takes larger files"
TOO_LARGE = f"the file is larger than {MAX_UPLOAD_BYTES // 10**6} MB; {_INSTEAD}"

_turn = threading.Lock()


class SentFile(NamedTuple):
    data: bytes
    name: str


class ReadingOptions(BaseModel):
    """What settles the doubts of one file. Where one is empty, the reader works it out."""

    sheet: str = Field(
        default="", description="Read only this sheet. By default every sheet of samples is read."
    )
    dates: Literal["", "dmy", "mdy"] = Field(
        default="", description="For dates that could be read either way."
    )
    decimal: Literal["", ".", ","] = Field(
        default="", description="For numbers that could be read either way."
    )
    unit: Literal["", "ppm", "percent", "ppb", "ml/l"] = Field(default="", description="Of the gases.")
    kind: Literal["", "laboratory", "monitor"] = Field(default="", description="Whose readings they are.")


def file_of(upload: UploadFile) -> SentFile:
    """The file, unless it is too large."""
    data = upload.file.read(MAX_UPLOAD_BYTES + 1)
    if len(data) > MAX_UPLOAD_BYTES:
        raise HTTPException(413, TOO_LARGE)
    # Whatever is no sound archive is left to the reader, which says what is wrong with it.
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
        zipfile.ZipFile(io.BytesIO(data)) as book,
    ):
        if sum(part.file_size for part in book.infolist()) > _MAX_UNPACKED_BYTES:
            raise HTTPException(
                413, f"the workbook unpacks to over {_MAX_UNPACKED_BYTES // 10**6} MB; {_INSTEAD}"
            )
    name = "".join(filter(str.isprintable, upload.filename or ""))
    return SentFile(data, name[-100:] or "the file")


@contextmanager
def reading(
    file: SentFile, model: Model, options: ReadingOptions, columns: Mapping[str, str]
) -> Iterator["Table"]:
    """The file's table. Work on it inside the block: one file at a time, which bounds the memory."""
    from evinet.tables import read_table

    given = {name: getattr(options, name) or None for name in ReadingOptions.model_fields}
    if not _turn.acquire(timeout=10):
        raise HTTPException(429, "another file is being worked on; try again in a moment")
    try:
        table = read_table(file.data, file.name, features=model.features, columns=columns, **given)
        if len(table) > MAX_UPLOAD_ROWS:
            raise HTTPException(413, f"the file has more than {MAX_UPLOAD_ROWS:,} rows; {_INSTEAD}")
        yield table
    finally:
        _turn.release()


def exported(judged: "JudgedTable", suffix: str) -> bytes:
    """The user's table with the results beside it (csv, xlsx), or the printable report (html)."""
    from evinet.reports.export import write_export
    from evinet.reports.report import write_report

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"diagnoses.{suffix}")
        (write_report if suffix == "html" else write_export)(path, judged)
        return path.read_bytes()
