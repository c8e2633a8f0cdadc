"""The page that takes a laboratory's file."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response

from evinet.errors import EvinetError
from evinet.web.backend import Backend, BackendOf
from evinet.web.framing import page_of
from evinet.web.uploads import MAX_UPLOAD_BYTES, TOO_LARGE, Upload, diagnosing, exported

router = APIRouter(include_in_schema=False)


class UploadForm(Upload):
    output: Literal["page", "html", "xlsx", "csv"] = "page"


def _diagnose_page(request: Request, backend: Backend, status: int = 200, **context: Any) -> Response:
    blank = {"given": UploadForm.model_construct(), "problem": "", "title": "", "sections": []}
    limits = {"max_bytes": MAX_UPLOAD_BYTES, "too_large": TOO_LARGE}
    return page_of(
        request, backend, "diagnose.html", status, models=backend.models(), **limits, **blank | context
    )


@router.get("/diagnose")
def diagnose_form(request: Request, backend: BackendOf) -> Response:
    return _diagnose_page(request, backend)


@router.post("/diagnose")
def diagnose(request: Request, backend: BackendOf, given: Annotated[UploadForm, Form()]) -> Response:
    from evinet.reports.report import report_sections

    try:
        with diagnosing(given, backend.model(given.site)) as findings:
            if given.output != "page":
                saving = {"Content-Disposition": f'attachment; filename="diagnoses.{given.output}"'}
                return Response(exported(findings, given.output), 200, saving, "application/octet-stream")
            report = {"title": findings.table.name, "sections": report_sections(findings)}
    except HTTPException as error:
        return _diagnose_page(request, backend, error.status_code, given=given, problem=error.detail)
    except EvinetError as error:
        return _diagnose_page(request, backend, 422, given=given, problem=str(error))
    return _diagnose_page(request, backend, given=given, **report)  # type: ignore[arg-type]
