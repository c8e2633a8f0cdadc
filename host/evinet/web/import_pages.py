"""The pages that store samples in a site: from a file or typed in, and undoing either."""

from collections import Counter
from contextlib import suppress
from datetime import date
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from evinet.assets import name_key
from evinet.channels import CHANNELS
from evinet.errors import EvinetError
from evinet.fleet.import_log import assets_of_import, list_imports
from evinet.store.database import StoreError
from evinet.web import importing
from evinet.web.asking import Answers, account_of, account_of_failure
from evinet.web.backend import Backend, BackendOf
from evinet.web.endpoints import writer
from evinet.web.framing import PageNumber, Paging
from evinet.web.held_files import held_file
from evinet.web.upload_pages import AnswersGiven, upload_page
from evinet.web.uploads import reading

router = APIRouter(include_in_schema=False)

Text = Annotated[str, Form()]


class TypedSample(BaseModel):
    """The form for one sample. `channel` and `value` are in step."""

    site: str = ""
    asset: str = ""
    is_new: bool = False
    day: date | None = None
    number: str = Field("", max_length=100)
    channel: list[str] = []
    value: list[str] = []
    by: str = ""

    def values(self) -> dict[str, str]:
        return dict(zip(self.channel, self.value, strict=False))


class ImportView(TypedSample):
    """A sample that was refused comes back in the address, so that Back never asks to send a form again."""

    stored: int = 0  # the number of the import that was just made
    page: PageNumber = 1


def _store_typed(backend: Backend, site: str, author: str, typed: TypedSample, preview: bool) -> int | None:
    report = importing.store_sample(
        backend,
        site,
        author,
        asset=typed.asset,
        day=typed.day or backend.queries.today(),
        number=typed.number,
        values=typed.values(),
        may_add=typed.is_new,
        preview=preview,
    )
    if not report.added:
        raise EvinetError("this sample is stored already")
    return report.number


def _names_to_type(backend: Backend, site: str) -> dict[str, str]:
    """By id, each asset's name or, where two share one, its id."""
    assets = [entry.asset for entry in backend.queries.entries(site) if entry.in_service]
    uses = Counter(name_key(asset.display_name) for asset in assets)
    return {a.id: a.display_name if uses[name_key(a.display_name)] == 1 else a.id for a in assets}


def _go_to_import(**parameters: Any) -> Response:
    return RedirectResponse(f"/import?{urlencode(parameters, doseq=True)}", 303)


@router.get("/import")
def import_page(request: Request, backend: BackendOf, view: Annotated[ImportView, Query()]) -> Response:
    queries = backend.queries
    site = backend.site(view.site or next(iter(backend.models()), None))
    imports, refusal = list_imports(queries, site), ""
    if view.channel:
        try:
            _store_typed(backend, site, view.by, view, preview=True)
        except EvinetError as error:
            refusal = str(error)
    stored = next((each for each in imports if each["number"] == view.stored and not each["undone"]), None)
    touched = assets_of_import(queries, site, view.stored) if stored else set()
    names, model = _names_to_type(backend, site), backend.model(site)
    with suppress(EvinetError):  # a name that several assets have is refused above
        model = importing.model_for(backend, site, view.asset)
    paging = Paging.of(view.page, len(imports))
    return upload_page(
        request,
        backend,
        "import.html",
        answers=Answers(site=site),
        typed=view if view.channel else view.model_copy(update={"asset": names.get(view.asset, view.asset)}),
        refusal=refusal,
        today=queries.today(),
        names=sorted(names.values()),
        channels=list(dict.fromkeys([*model.features, *CHANNELS])),
        imports=paging.cut(imports),
        paging=paging,
        stored=stored,
        entries=[state.line for state in queries.states() if state.entry.row_id in touched]
        if touched
        else [],
    )


@router.post("/import/sample")
def store_sample(request: Request, backend: BackendOf, typed: Annotated[TypedSample, Form()]) -> Response:
    author, site = writer(request, typed.by), backend.site(typed.site)
    try:
        return _go_to_import(site=site, stored=_store_typed(backend, site, author, typed, preview=False))
    except StoreError:
        raise
    except EvinetError:
        return _go_to_import(**typed.model_dump(exclude_defaults=True))


@router.post("/import/undo")
def undo(
    request: Request, backend: BackendOf, number: Annotated[int, Form()], site: Text = "", by: Text = ""
) -> Response:
    author, site = writer(request, by), backend.site(site)
    importing.undo(backend, site, number, author)
    return _go_to_import(site=site)


@router.get("/import/{key}")
def preview(request: Request, backend: BackendOf, key: str, answers: AnswersGiven) -> Response:
    answers.site = backend.site(answers.site or next(iter(backend.models()), None))
    model, table, report = importing.model_for(backend, answers.site, answers.asset), None, None
    try:
        file = held_file(request, key)
        with reading(file, model, answers, answers.columns()) as table:
            report = importing.store_table(backend, answers.site, table, "", answers.asset, preview=True)
            account = account_of(table, model)
    except HTTPException as error:
        return upload_page(request, backend, "preview.html", error.status_code, problem=error.detail)
    except StoreError:
        raise
    except EvinetError as error:
        account = account_of_failure(error, model, table)
    shown = {"key": key, "file": file.name, "answers": answers, "account": account, "report": report}
    return upload_page(request, backend, "preview.html", 200 if report else 422, **shown)


@router.post("/import/{key}")
def store_file(
    request: Request, backend: BackendOf, key: str, answers: AnswersGiven, by: Text = ""
) -> Response:
    author, site = writer(request, by), backend.site(answers.site)
    model = importing.model_for(backend, site, answers.asset)
    with reading(held_file(request, key), model, answers, answers.columns()) as table:
        report = importing.store_table(backend, site, table, author, answers.asset, preview=False)
    if not report.number:  # as after a double click; the preview says that all is stored already
        return RedirectResponse(f"/import/{key}{answers.query()}", 303)
    return _go_to_import(site=site, stored=report.number)
