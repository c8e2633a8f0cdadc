"""An asset's record and its log as JSON objects."""

from typing import Any

from evinet.alarms.alarm import utc_text
from evinet.fleet.queries import Queries
from evinet.store.assets import RegisterEntry, read_log


def asset_record(queries: Queries, entry: RegisterEntry) -> dict[str, Any]:
    asset, mute = entry.asset, entry.mute
    is_muted = mute is not None and mute.until_ms > queries.clock() * 1000
    return {
        "site": entry.site,
        "id": asset.id,
        "number": entry.number,
        "name": asset.display_name,
        "substation": asset.substation,
        "compartment": asset.compartment,
        "fluid": asset.fluid,
        "sealed": asset.sealed,
        "year": asset.year,
        "rating_mva": asset.rating_mva,
        "model": queries.model_of(entry).id.hex(),
        "limits": {name: limit._asdict() for name, limit in asset.limits.items()},
        "retired": asset.retired,
        "merged_into": entry.merged_into,
        "mute": {"until": utc_text(mute.until_ms / 1000), "by": mute.by, "reason": mute.reason}
        if mute and is_muted
        else None,
    }


def asset_log(queries: Queries, entry: RegisterEntry) -> list[dict[str, Any]]:
    """Oldest first. `kind` is "change", "mute", or one of `site.register.EVENTS`."""
    with queries.store.reading() as db:
        lines = read_log(db, entry.site, entry.row_id)
    return [
        {
            "time": utc_text(line.time_ms / 1000),
            "kind": line.kind,
            "text": line.text,
            "by": line.author,
            "logged": utc_text(line.logged_ms / 1000),
        }
        for line in lines
    ]
