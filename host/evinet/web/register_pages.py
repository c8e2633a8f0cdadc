"""The register's pages. A form posts to its own page, which shows it again if it is refused."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, get_args
from urllib.parse import quote, unquote

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from evinet.assets import Compartment, Fluid, Limit
from evinet.channels import CHANNELS, in_usual_order
from evinet.errors import EvinetError
from evinet.fleet.queries import AssetState
from evinet.fleet.records import asset_log, asset_record
from evinet.gas import is_transformer, limits_for
from evinet.site.register import EVENTS
from evinet.store.database import StoreError
from evinet.tables import TableError
from evinet.web import register_api as api
from evinet.web import register_shapes as shapes
from evinet.web import wording
from evinet.web.backend import Backend, BackendOf
from evinet.web.choosing import searched
from evinet.web.framing import PageNumber, Paging, page_of
from evinet.web.uploads import MAX_UPLOAD_BYTES, TOO_LARGE

router = APIRouter(include_in_schema=False)

_NAME_COOKIE = "evinet-name"  # spares typing one's name into every form where there is no login
_RECORD_FIELDS = ("name", "substation", "compartment", "fluid", "sealed", "year", "rating_mva")
_MAY_BE_UNKNOWN = ("sealed", "year", "rating_mva")


async def _typed(request: Request) -> Mapping[str, Any]:
    return dict(await request.form())


Typed = Annotated[Mapping[str, Any], Depends(_typed)]


def _form_page(
    request: Request, backend: Backend, template: str, status: int = 200, **context: Any
) -> Response:
    """`typed` is what a refused form held, and `problem` is why it was refused."""
    blank = {
        "typed": {},
        "problem": "",
        "saved": "saved" in request.query_params,
        "author": unquote(request.cookies.get(_NAME_COOKIE, "")),
    }
    choices = {"compartments": get_args(Compartment), "fluids": get_args(Fluid), "event_kinds": EVENTS}
    return page_of(request, backend, template, status, **choices, **blank | context)


def _attempt(
    typed: Mapping[str, Any], change: Callable[[], Response], again: Callable[..., Response]
) -> Response:
    """Make a form's change or, if that is refused, show the form `again` as it was filled in."""
    try:
        response = change()
    except StoreError as error:
        return again(503, typed=typed, problem=str(error))
    except ValidationError as error:
        return again(422, typed=typed, problem=wording.what_is_wrong(error.errors()[0]))
    except HTTPException as error:
        return again(error.status_code, typed=typed, problem=error.detail)
    except EvinetError as error:
        notes = [note.text for note in error.notes if note.serious] if isinstance(error, TableError) else []
        return again(422, typed=typed, problem="; ".join(notes) or str(error))
    if by := typed.get("by"):
        response.set_cookie(_NAME_COOKIE, quote(by), 365 * 86400, httponly=True, samesite="strict")
    return response


def _record_fields(typed: Mapping[str, Any]) -> dict[str, Any]:
    """Only what the reader changed, so that a colleague's change to another field stands."""
    return {
        name: typed[name] or (None if name in _MAY_BE_UNKNOWN else "")
        for name in _RECORD_FIELDS
        if name in typed and typed[name] != typed.get(f"was.{name}")
    }


def _limits(typed: Mapping[str, Any]) -> dict[str, dict[str, str | None]]:
    """The channels whose levels the reader changed. A field is named LEVEL.CHANNEL."""
    changed = {
        key.partition(".")[2]
        for key, text in typed.items()
        if key.partition(".")[0] in Limit._fields and text != typed.get(f"was.{key}")
    }
    return {
        name: {level: typed.get(f"{level}.{name}") or None for level in Limit._fields} for name in changed
    }


@router.get("/register")
def register(
    request: Request,
    backend: BackendOf,
    search: str = "",
    show: Literal["", "muted", "retired"] = "",
    page: PageNumber = 1,
) -> Response:
    queries = backend.queries
    entries = queries.muted() if show == "muted" else queries.entries()
    entries = [entry for entry in entries if entry.in_service != (show == "retired")]
    entries.sort(key=lambda entry: (entry.site, wording.in_natural_order(entry.asset.display_name)))
    chosen = searched(
        entries, search, lambda e: [e.asset.display_name, e.asset.id, e.asset.substation, e.site]
    )
    paging = Paging.of(page, len(chosen))
    records = [asset_record(queries, entry) for entry in paging.cut(chosen)]
    return page_of(
        request, backend, "register.html", records=records, paging=paging, search=search, show=show
    )


@router.get("/register/add")
def add_form(request: Request, backend: BackendOf) -> Response:
    return _form_page(request, backend, "register_add.html")


@router.post("/register/add")
def add(request: Request, backend: BackendOf, typed: Typed) -> Response:
    def change() -> Response:
        given = _record_fields(typed) | {"site": typed.get("site", ""), "by": typed.get("by", "")}
        added = api.add_asset(request, backend, shapes.NewAsset(**given))
        return RedirectResponse(f"/register/{added['site']}/{added['id']}", 303)

    return _attempt(typed, change, partial(_form_page, request, backend, "register_add.html"))


def _import_page(request: Request, backend: Backend, status: int = 200, **context: Any) -> Response:
    blank = {"report": None, "max_bytes": MAX_UPLOAD_BYTES, "too_large": TOO_LARGE}
    return _form_page(request, backend, "register_import.html", status, **blank | context)


@router.get("/register/import")
def import_form(request: Request, backend: BackendOf) -> Response:
    return _import_page(request, backend)


@router.post("/register/import")
def import_table(request: Request, backend: BackendOf, typed: Typed) -> Response:
    def change() -> Response:
        report = api.import_assets(request, backend, shapes.RegisterFile(**typed))
        return _import_page(request, backend, report=report)

    return _attempt(typed, change, partial(_import_page, request, backend))


def _record_page(
    request: Request, backend: Backend, state: AssetState, status: int = 200, **context: Any
) -> Response:
    queries, asset, features = backend.queries, state.entry.asset, state.model.features
    channels = {
        *asset.limits,
        *state.line.diagnosis["readings"],
        *(CHANNELS if is_transformer(features) else ()),
    }
    channels.update(*(reading.values for reading in state.round.readings.values()))
    others = (e.asset for e in queries.entries(state.entry.site) if e.in_service and e.asset.id != asset.id)
    return _form_page(
        request,
        backend,
        "record.html",
        status,
        record=asset_record(queries, state.entry),
        channels=[*features, *in_usual_order(channels - set(features))],
        limits=limits_for(asset),
        others=[other.display_name for other in others],
        log=asset_log(queries, state.entry)[::-1],
        **context,
    )


@router.get("/register/{site}/{name}")
def record(request: Request, backend: BackendOf, site: str, name: str) -> Response:
    state = backend.asset(site, name)
    if state.entry.merged_into:
        return RedirectResponse(f"/register/{site}/{state.entry.merged_into}", 303)
    return _record_page(request, backend, state)


@router.post("/register/{site}/{name}")
def change_record(request: Request, backend: BackendOf, site: str, name: str, typed: Typed) -> Response:
    def change() -> Response:
        _carry_out(request, backend, site, name, typed)
        return RedirectResponse(f"/register/{site}/{name}?saved=1", 303)

    return _attempt(typed, change, partial(_record_page, request, backend, backend.asset(site, name)))


def _carry_out(request: Request, backend: Backend, site: str, name: str, typed: Mapping[str, Any]) -> None:
    """Do what the form named in its field `do` asks."""
    target, by = (request, backend, site, name), typed.get("by", "")
    match typed.get("do"):
        case "record":
            api.change_asset(*target, shapes.AssetChange(by=by, **_record_fields(typed)))
        case "limits":
            api.change_asset(*target, shapes.AssetChange.model_validate({"by": by, "limits": _limits(typed)}))
        case "event":
            given = {
                "kind": typed.get("kind"),
                "time": typed.get("time") or None,
                "text": typed.get("text", ""),
            }
            api.record_event(*target, shapes.NewEvent(by=by, **given))
        case "mute":
            mute = shapes.NewMute(by=by, until=typed.get("until", ""), reason=typed.get("reason", ""))
            if 1970 < mute.until.year < 3000:  # a form's time is on the server's clock, like the page's
                mute.until = mute.until.astimezone()
            api.mute_asset(*target, mute)
        case "unmute":
            api.unmute_asset(*target, shapes.Signed(by=by))
        case "retire":
            api.retire_asset(*target, shapes.Retirement(by=by, reason=typed.get("reason", "")))
        case "reinstate":
            api.reinstate_asset(*target, shapes.Signed(by=by))
        case "merge":
            api.merge_asset(*target, shapes.Merger(by=by, into=typed.get("into", "")))
        case _:
            raise EvinetError("the form does not say what to do; reload the page")
