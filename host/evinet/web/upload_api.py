"""The API's endpoints that take samples: to diagnose them, to store them, and to take them out again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date as Date
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import Form, HTTPException, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from evinet.errors import EvinetError
from evinet.fleet import import_log
from evinet.model import Model
from evinet.web import importing, shapes
from evinet.web.alarm_shapes import Author
from evinet.web.asking import in_api_terms
from evinet.web.backend import BackendOf
from evinet.web.endpoints import Limit, Offset, OnlySite, api_router, example, listing, writer
from evinet.web.uploads import MAX_UPLOAD_BYTES, ReadingOptions, file_of, reading

if TYPE_CHECKING:
    from evinet.tables import Table

router = api_router()

_MOST_PROBLEMS = 50
_MULTIPART = Form(media_type="multipart/form-data")
SiteName = Annotated[str, Field(description="Needed only where there are several sites.")]
Preview = Annotated[bool, Field(description="Say what would be stored, and store nothing.")]


class Upload(ReadingOptions):
    file: UploadFile = Field(description=f"A CSV file or a workbook of up to {MAX_UPLOAD_BYTES // 10**6} MB.")
    site: SiteName = ""
    columns: str = Field("", description="NAME=HEADING, one a line, for headings that are not recognised.")


class UploadToStore(Upload):
    asset: str = Field("", description="The asset of the rows that name none.")
    preview: Preview = False
    by: Author = ""


class NewSample(BaseModel):
    model_config = ConfigDict(extra="forbid")

    asset: str = Field(description="Its name or its id.")
    readings: dict[str, float | str] = Field(description='By channel: a number, or text such as "<1".')
    date: Date | None = Field(None, description="When it was taken; by default today.")
    sample: str = Field("", max_length=100, description="The laboratory's number for it.")
    new_asset: bool = Field(False, description="Add the asset, if the register lacks it.")
    site: SiteName = ""
    preview: Preview = False
    by: Author = ""


class Undoing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    site: SiteName = ""
    by: Author = ""


class Row(shapes.Diagnosis):
    row: int = Field(description="The line in the file.")
    asset: str | None = None
    sample: str | None = None
    time: str | None = Field(None, description="With a zone only if the file gives one.")
    problems: list[str]


class DiagnosedFile(BaseModel):
    account: list[str] = Field(description="How the file was read: the columns taken, notes and problems.")
    rows: list[Row]


class ImportResult(BaseModel):
    file: str
    kind: Literal["laboratory", "monitor"]
    number: int | None = Field(description="To undo it by; null for a preview, or if nothing was new.")
    added: int = Field(description="Readings, those that replace others included.")
    replaced: int
    known: int = Field(description="Were stored already.")
    assets: list[str] = Field(description="The ids of those that got readings.")
    new_assets: list[str] = Field(description="The names of those that were added to the register.")
    warnings: list[str]
    account: list[str] = Field([], description="How the file was read.")


class Import(BaseModel):
    number: int
    time: datetime
    by: str
    file: str
    added: int
    replaced: int
    undone: datetime | None
    undone_by: str | None


@contextmanager
def _table_of(upload: Upload, model: Model) -> Iterator["Table"]:
    from evinet.tables import TableError

    columns = {}
    for line in filter(str.strip, upload.columns.splitlines()):
        name, sign, heading = line.partition("=")
        if not sign:
            raise EvinetError(f"a column is given as NAME=HEADING; got {line[:60]!r}")
        columns[name.strip()] = heading.strip()
    try:
        with reading(file_of(upload.file), model, upload, columns) as table:
            yield table
    except TableError as error:
        raise HTTPException(422, f"{error.file}: {'; '.join(map(in_api_terms, error.notes))}") from None


@router.post(
    "/diagnose",
    response_model=DiagnosedFile,
    openapi_extra=example("/api/v1/diagnose", form={"file": "@lab.csv"}),
)
def diagnose_file(backend: BackendOf, upload: Annotated[Upload, _MULTIPART]) -> Any:
    """Diagnose each row of a table. Nothing is stored."""
    from evinet.reports import diagnose_table

    model = backend.model(upload.site)
    with _table_of(upload, model) as table:
        rows = list(diagnose_table(model, table).records())
        return {"account": table.account(_MOST_PROBLEMS, in_api_terms), "rows": rows}


@router.post(
    "/imports",
    response_model=ImportResult,
    openapi_extra=example("/api/v1/imports", form={"file": "@lab.csv", "preview": "true"}),
)
def import_file(request: Request, backend: BackendOf, upload: Annotated[UploadToStore, _MULTIPART]) -> Any:
    """Store a table's samples, and add their assets. Sending a file twice adds nothing."""
    author, site = "" if upload.preview else writer(request, upload.by), backend.site(upload.site)
    with _table_of(upload, importing.model_for(backend, site, upload.asset)) as table:
        report = importing.store_table(backend, site, table, author, upload.asset, upload.preview)
        return asdict(report) | {"account": table.account(_MOST_PROBLEMS, in_api_terms)}


@router.post(
    "/samples",
    response_model=ImportResult,
    openapi_extra=example(
        "/api/v1/samples",
        json={"asset": "T1", "date": "2026-03-31", "readings": {"h2": 40, "ch4": 12, "c2h2": "<1"}},
    ),
)
def add_sample(request: Request, backend: BackendOf, given: NewSample) -> Any:
    """Store one laboratory sample. It is listed, and can be undone, as an import."""
    report = importing.store_sample(
        backend,
        backend.site(given.site),
        "" if given.preview else writer(request, given.by),
        asset=given.asset,
        day=given.date or backend.queries.today(),
        number=given.sample,
        values=given.readings,
        may_add=given.new_asset,
        preview=given.preview,
    )
    return asdict(report)


@router.get("/imports", response_model=shapes.Listing[Import])
def list_imports(backend: BackendOf, site: OnlySite = None, limit: Limit = 1000, offset: Offset = 0) -> Any:
    """One site's imports, the newest first."""
    return listing(import_log.list_imports(backend.queries, backend.site(site)), limit, offset)


@router.post(
    "/imports/{number}/undo", response_model=Import, openapi_extra=example("/api/v1/imports/1/undo", json={})
)
def undo_import(request: Request, backend: BackendOf, number: int, given: Undoing) -> Any:
    """Take an import's readings out again, and bring back those that it replaced."""
    author, site = writer(request, given.by), backend.site(given.site)
    if all(each["number"] != number for each in import_log.list_imports(backend.queries, site)):
        raise HTTPException(404, f"site {site} has no import {number}")
    importing.undo(backend, site, number, author)
    return next(each for each in import_log.list_imports(backend.queries, site) if each["number"] == number)
