"""Diagnosing a file that was sent over HTTP, beside an aggregator that must keep running."""

import io
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fastapi import HTTPException, UploadFile
from pydantic import BaseModel, Field

from evinet.errors import EvinetError
from evinet.model import Model

if TYPE_CHECKING:
    from evinet.reports import JudgedTable

MAX_UPLOAD_BYTES = 5_000_000
MAX_UPLOAD_ROWS = 50_000
_MAX_UNPACKED_BYTES = 10 * MAX_UPLOAD_BYTES
_INSTEAD = "split it, or use `evinet diagnose FILE`"
TOO_LARGE = f"the file is larger than {MAX_UPLOAD_BYTES // 10**6} MB; {_INSTEAD}"

_turn = threading.Lock()


class Upload(BaseModel):
    file: UploadFile = Field(description=f"A CSV file or a workbook of up to {MAX_UPLOAD_BYTES // 10**6} MB.")
    site: str = Field("", description="Whose model to use. Needed only where the sites' models differ.")
    sheet: str = Field("", description="A workbook's sheet. By default the first that holds readings.")
    dates: Literal["", "dmy", "mdy"] = Field("", description="For dates that could be read either way.")
    decimal: Literal["", ".", ","] = Field("", description="For numbers that could be read either way.")
    columns: str = Field("", description="FEATURE=HEADING, one a line, for headings that are not recognised.")


@contextmanager
def diagnosing(upload: Upload, model: Model) -> Iterator["JudgedTable"]:
    """The findings. One file at a time is worked on, which bounds the memory."""
    from evinet.reports import diagnose_table
    from evinet.tables import read_table

    data, name = upload.file.file.read(MAX_UPLOAD_BYTES + 1), (upload.file.filename or "the file")[-100:]
    _check_size(data)
    columns = {}
    for line in filter(str.strip, upload.columns.splitlines()):
        feature, sign, heading = line.partition("=")
        if not sign:
            raise EvinetError(f"a column is given as FEATURE=HEADING; got {line[:60]!r}")
        columns[feature.strip()] = heading.strip()
    if not _turn.acquire(timeout=10):
        raise HTTPException(429, "another file is being diagnosed; try again in a moment")
    try:
        table = read_table(
            data,
            name,
            features=model.features,
            columns=columns,
            sheet=upload.sheet or None,
            dates=upload.dates or None,
            decimal=upload.decimal or None,
        )
        if len(table) > MAX_UPLOAD_ROWS:
            raise HTTPException(413, f"the file has more than {MAX_UPLOAD_ROWS:,} rows; {_INSTEAD}")
        yield diagnose_table(model, table)
    finally:
        _turn.release()


def _check_size(data: bytes) -> None:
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


def exported(findings: "JudgedTable", suffix: str) -> bytes:
    """The user's table with the results beside it (csv, xlsx), or the printable report (html)."""
    from evinet.reports.export import write_export
    from evinet.reports.report import write_report

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"diagnoses.{suffix}")
        (write_report if suffix == "html" else write_export)(path, findings)
        return path.read_bytes()
