"""The page that diagnoses a laboratory's file."""

from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response, UploadFile

from evinet.errors import EvinetError
from evinet.web.asking import Answers, account_of, account_of_failure
from evinet.web.backend import Backend, BackendOf
from evinet.web.framing import page_of
from evinet.web.held_files import held_file, hold_and_show
from evinet.web.uploads import MAX_UPLOAD_BYTES, TOO_LARGE, exported, file_of, reading

router = APIRouter(include_in_schema=False)

AnswersGiven = Annotated[Answers, Query()]


def upload_page(
    request: Request, backend: Backend, template: str, status: int = 200, **context: Any
) -> Response:
    """A page that begins with the form for a file."""
    request.app.state.held_files.drop_expired()
    shared = {"models": backend.models(), "max_bytes": MAX_UPLOAD_BYTES, "too_large": TOO_LARGE}
    blank = {"problem": "", "account": None, "answers": Answers()}
    return page_of(request, backend, template, status, **shared | blank | context)


@router.get("/diagnose")
def diagnose_form(request: Request, backend: BackendOf) -> Response:
    return upload_page(request, backend, "diagnose.html")


@router.post("/diagnose")
@router.post("/import")
def take_file(request: Request, file: UploadFile, site: Annotated[str, Form()] = "") -> Response:
    return hold_and_show(request, file_of(file), Answers(site=site).query())


@router.get("/diagnose/{key}")
def diagnose(request: Request, backend: BackendOf, key: str, answers: AnswersGiven) -> Response:
    from evinet.reports import diagnose_table
    from evinet.reports.report import detail_sections
    from evinet.reports.triage import triage_samples

    model, status, result = backend.model(answers.site), 200, {}
    try:
        file = held_file(request, key)
        with reading(file, model, answers, answers.columns()) as table:
            judged, account = diagnose_table(model, table), account_of(table, model)
            is_by_asset = table.assets is not None or table.kind == "monitor"
            result = {
                "entries": triage_samples(judged.samples, [table], date.today()) if is_by_asset else [],
                "sections": detail_sections(judged),
            }
    except HTTPException as error:
        return upload_page(request, backend, "diagnose.html", error.status_code, problem=error.detail)
    except EvinetError as error:
        account, status = account_of_failure(error, model), 422
    shown = {"key": key, "file": file.name, "answers": answers, "account": account, "result": result}
    return upload_page(request, backend, "diagnose.html", status, **shown)


@router.get("/diagnose/{key}/diagnoses.{suffix}")
def download(
    request: Request,
    backend: BackendOf,
    key: str,
    suffix: Literal["html", "xlsx", "csv"],
    answers: AnswersGiven,
) -> Response:
    from evinet.reports import diagnose_table

    model = backend.model(answers.site)
    with reading(held_file(request, key), model, answers, answers.columns()) as table:
        data = exported(diagnose_table(model, table), suffix)
    saving = {"Content-Disposition": f'attachment; filename="diagnoses.{suffix}"'}
    return Response(data, 200, saving, "application/octet-stream")
