"""The API's endpoints that take a file."""

from typing import Annotated, Any

from fastapi import Form
from pydantic import BaseModel, Field

from evinet.web import shapes
from evinet.web.backend import BackendOf
from evinet.web.endpoints import api_router
from evinet.web.uploads import Upload, diagnosing

router = api_router()


class Row(shapes.Diagnosis):
    row: int = Field(description="The line in the file.")
    asset: str | None = None
    sample: str | None = None
    time: str | None = Field(None, description="With a zone only if the file gives one.")
    problems: list[str]


class DiagnosedFile(BaseModel):
    account: list[str] = Field(description="How the file was read: the columns taken, notes and problems.")
    rows: list[Row]


@router.post("/diagnose", response_model=DiagnosedFile)
def diagnose_file(
    backend: BackendOf, upload: Annotated[Upload, Form(media_type="multipart/form-data")]
) -> Any:
    """Diagnose each row of a table. Nothing is stored."""
    with diagnosing(upload, backend.model(upload.site)) as findings:
        return {"account": findings.table.account(50), "rows": list(findings.records())}
