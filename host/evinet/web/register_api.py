"""The API's endpoints for the register. The register's forms make their changes through these too."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any

from fastapi import Form, HTTPException, Query, Request

from evinet.assets import Asset, Limit
from evinet.channels import CHANNELS
from evinet.errors import EvinetError
from evinet.fleet.matching import import_register
from evinet.fleet.records import asset_log, asset_record
from evinet.site.register import Register, editing
from evinet.tables import read_register
from evinet.web import register_shapes as shapes
from evinet.web.backend import Backend, BackendOf
from evinet.web.endpoints import Limit as AtMost
from evinet.web.endpoints import Offset, OnlySite, api_router, example, listing, unix_seconds, writer
from evinet.web.shapes import Listing
from evinet.web.uploads import file_of

router = api_router()

_ONE = "/register/{site}/{name}"
_EXAMPLE = "/api/v1/register/north/T1"
# A limit under "H2" or "Hydrogen" is meant for h2, and would otherwise hold for nothing.
_CHANNEL_NAMES = {text.casefold(): c.name for c in CHANNELS.values() for text in (c.name, c.label, c.title)}


@contextmanager
def _editing(request: Request, backend: Backend, site: str, by: str, name: str = "") -> Iterator[Register]:
    """The site's register, in the name of whoever asks. With a `name`, that asset must be there to change."""
    if not (author := writer(request, by).strip()):
        raise EvinetError("every change is logged with who made it, so give your name (`by` in the API)")
    if name:
        backend.entry(site, name)
    with editing(backend.queries.store, site, author, backend.queries.clock) as register:
        if name and (into := register.entries[name].merged_into):
            raise HTTPException(409, f"{name} was merged into {into}; change that one")
        yield register
    backend.settle(site)


def _fields(given: shapes.AssetChange) -> dict[str, Any]:
    """Those that were sent, as an `Asset` has them."""
    fields = given.model_dump(exclude_unset=True, exclude={"by", "site", "id"})
    if "limits" in fields:
        limits = fields["limits"].items()
        fields["limits"] = {_CHANNEL_NAMES.get(name.casefold(), name): Limit(**own) for name, own in limits}
    return fields


def _milliseconds(moment: datetime) -> int:
    return round(1000 * (unix_seconds(moment) or 0))


@router.get("/register", response_model=Listing[shapes.Record])
def list_records(
    backend: BackendOf,
    site: OnlySite = None,
    retired: Annotated[bool, Query(description="Also the retired and the merged assets.")] = False,
    limit: AtMost = 1000,
    offset: Offset = 0,
) -> Any:
    """The assets' records, by site and in the order in which they were added."""
    queries = backend.queries
    found = listing([entry for entry in queries.entries(site) if retired or entry.in_service], limit, offset)
    return found | {"items": [asset_record(queries, entry) for entry in found["items"]]}


@router.post(
    "/register",
    response_model=shapes.Record,
    openapi_extra=example("/api/v1/register", {"name": "T9", "substation": "Harbour", "by": "kim"}),
)
def add_asset(request: Request, backend: BackendOf, given: shapes.NewAsset) -> Any:
    """Add an asset."""
    site = backend.site(given.site)
    with _editing(request, backend, site, given.by) as register:
        added = register.add(Asset(given.id, **_fields(given)))
    return get_record(backend, site, added.asset.id)


@router.post(
    "/register/import",
    response_model=shapes.ImportedRegister,
    openapi_extra=example("/api/v1/register/import", form={"file": "@register.csv", "by": "kim"}),
)
def import_assets(
    request: Request,
    backend: BackendOf,
    given: Annotated[shapes.RegisterFile, Form(media_type="multipart/form-data")],
) -> Any:
    """Add and change assets as a table lists them, all or none. A blank cell changes nothing."""
    writer(request)
    site, (data, name) = backend.site(given.site), file_of(given.file)
    columns = {"name": given.name_column} if given.name_column else {}
    listed = read_register(
        data, name, columns=columns, sheet=given.sheet or None, decimal=given.decimal or None
    )
    with _editing(request, backend, site, given.by) as register:
        added, changed = import_register(register, listed)
    return {
        "added": [asset.display_name for asset in added],
        "changed": [asset.display_name for asset in changed],
        "unchanged": len(listed.assets) - len(added) - len(changed),
        "taken": {taken.label: taken.heading for taken in listed.taken},
        "notes": [*(note.text for note in listed.notes), *map(str, listed.problems)],
    }


@router.get(_ONE, response_model=shapes.Record)
def get_record(backend: BackendOf, site: str, name: str) -> Any:
    """One asset's record."""
    return asset_record(backend.queries, backend.entry(site, name))


@router.patch(
    _ONE,
    response_model=shapes.Record,
    openapi_extra=example(_EXAMPLE, {"year": 1987, "limits": {"moisture": {"watch": 20}}, "by": "kim"}),
)
def change_asset(
    request: Request, backend: BackendOf, site: str, name: str, given: shapes.AssetChange
) -> Any:
    """Change an asset's record, or its own limits."""
    with _editing(request, backend, site, given.by, name) as register:
        register.change(name, _fields(given))
    return get_record(backend, site, name)


@router.get(f"{_ONE}/log", response_model=list[shapes.LogLine])
def get_log(backend: BackendOf, site: str, name: str) -> Any:
    """An asset's events, mutes and changes, with who made each, the oldest first."""
    return asset_log(backend.queries, backend.entry(site, name))


@router.post(
    f"{_ONE}/events",
    response_model=list[shapes.LogLine],
    openapi_extra=example(f"{_EXAMPLE}/events", {"kind": "degassing", "time": "2026-03-31", "by": "kim"}),
)
def record_event(request: Request, backend: BackendOf, site: str, name: str, given: shapes.NewEvent) -> Any:
    """Record work on an asset. After a degassing or an oil change, rises are measured anew."""
    with _editing(request, backend, site, given.by, name) as register:
        register.record_event(name, given.kind, _milliseconds(given.time) if given.time else None, given.text)
    return get_log(backend, site, name)


@router.post(
    f"{_ONE}/mute",
    response_model=shapes.Record,
    openapi_extra=example(
        f"{_EXAMPLE}/mute", {"until": "2027-03-31T16:00Z", "reason": "Repair", "by": "kim"}
    ),
)
def mute_asset(request: Request, backend: BackendOf, site: str, name: str, given: shapes.NewMute) -> Any:
    """Hold back an asset's calls. Its alarms still show, and those that stand at the end are sent."""
    with _editing(request, backend, site, given.by, name) as register:
        register.mute(name, _milliseconds(given.until), given.reason)
    return get_record(backend, site, name)


@router.post(
    f"{_ONE}/unmute", response_model=shapes.Record, openapi_extra=example(f"{_EXAMPLE}/unmute", {"by": "kim"})
)
def unmute_asset(request: Request, backend: BackendOf, site: str, name: str, given: shapes.Signed) -> Any:
    """End a mute early."""
    with _editing(request, backend, site, given.by, name) as register:
        register.unmute(name)
    return get_record(backend, site, name)


@router.post(
    f"{_ONE}/retire",
    response_model=shapes.Record,
    openapi_extra=example(f"{_EXAMPLE}/retire", {"reason": "Scrapped", "by": "kim"}),
)
def retire_asset(request: Request, backend: BackendOf, site: str, name: str, given: shapes.Retirement) -> Any:
    """Take an asset off the lists and clear its alarms. Its readings stay."""
    with _editing(request, backend, site, given.by, name) as register:
        register.retire(name, given.reason)
    return get_record(backend, site, name)


@router.post(
    f"{_ONE}/reinstate",
    response_model=shapes.Record,
    openapi_extra=example(f"{_EXAMPLE}/reinstate", {"by": "kim"}),
)
def reinstate_asset(request: Request, backend: BackendOf, site: str, name: str, given: shapes.Signed) -> Any:
    """Bring a retired asset back."""
    with _editing(request, backend, site, given.by, name) as register:
        register.reinstate(name)
    return get_record(backend, site, name)


@router.post(
    f"{_ONE}/merge",
    response_model=shapes.Record,
    openapi_extra=example(f"{_EXAMPLE}/merge", {"into": "T9", "by": "kim"}),
)
def merge_asset(request: Request, backend: BackendOf, site: str, name: str, given: shapes.Merger) -> Any:
    """Give an asset's readings, nodes and history to another, for good. The answer is that other's record."""
    with _editing(request, backend, site, given.by, name) as register:
        if not (into := register.look_up(given.into)):
            raise EvinetError(f"the register has no asset named {given.into[:80]!r}")
        register.merge(name, into)
    return get_record(backend, site, into)
