"""The register of assets: adding, changing, merging, retiring and muting them. Every change is logged.

Any process may make a change. The aggregator takes it in within a second, or when it next starts.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from datetime import UTC, datetime
from math import isfinite
from typing import Any, get_args

from sqlalchemy import Connection

from evinet.assets import Asset, Compartment, Fluid, Limit, name_key
from evinet.channels import CHANNELS, channel
from evinet.errors import EvinetError
from evinet.site.names import check_asset_name, check_name, is_plain_text, match_asset, new_asset_id
from evinet.store import schema
from evinet.store.assets import LogLine, Mute, RegisterEntry, add_to_log, read_assets, write_assets
from evinet.store.database import Store
from evinet.store.nodes import read_nodes
from evinet.store.sites import next_revision, read_sites, revision_of

EVENTS = ("degassing", "oil_change", "repair", "inspection", "note")
GAS_REMOVING_EVENTS = ("degassing", "oil_change")  # after these, rises are measured anew

MAX_ASSETS = 200_000
_MAX_TEXT = 2000
_MAX_LIMITS = 64
_LONGEST_MUTE_DAYS = 366
_CHANGEABLE = tuple(field.name for field in fields(Asset) if field.name not in ("id", "model_id", "retired"))


class Register:
    """One site's register inside one transaction. Get it from `editing` or `drafting`."""

    def __init__(self, db: Connection, site: str, author: str, now_ms: int, revision: int) -> None:
        self.db, self.site, self.author, self.now_ms = db, site, _text(author, "a name", 100), now_ms
        self.revision = revision  # that the site has once these changes are written
        if not (row := read_sites(db, site).get(schema.id_of(site))):
            raise EvinetError(f"there is no site named {site[:64]!r}")
        self._site_model = row.model_id
        self.entries = {entry.asset.id: entry for entry in read_assets(db, site)}
        self._by_name = {_identity(entry.asset): key for key, entry in self.entries.items()}
        self._changed: dict[str, RegisterEntry] = {}
        self._log: list[LogLine] = []

    def look_up(self, name: str) -> str | None:
        """The id of the asset with this id or display name or, if it was merged, of the one it went into."""
        key = match_asset(name, {key: entry.asset.display_name for key, entry in self.entries.items()})
        return key and self.after_merges(key).asset.id

    def find(self, name: str) -> str:
        """As `look_up`, for an asset that must exist."""
        if not (key := self.look_up(name)):
            raise EvinetError(f"the register of site {self.site} has no asset named {name[:80]!r}")
        return key

    def after_merges(self, asset_id: str) -> RegisterEntry:
        entry = self.entries[asset_id]
        return self.after_merges(entry.merged_into) if entry.merged_into else entry

    def add(self, asset: Asset, why: str = "Added.") -> RegisterEntry:
        """Add an asset. Its id may be empty, or is changed if another asset has it."""
        asset = _checked(asset)
        if len(self.entries) >= MAX_ASSETS:
            raise EvinetError(f"a site has at most {MAX_ASSETS:,} assets")
        key = new_asset_id(check_name("asset", asset.id) if asset.id else asset.name, self.entries)
        model_id = self._site_model if asset.model_id is None else asset.model_id
        return self._put(RegisterEntry(self.site, replace(asset, id=key, model_id=model_id)), "change", why)

    def change(self, asset_id: str, changes: Mapping[str, Any]) -> RegisterEntry:
        """Set fields of an asset's record. Limits are set by channel, and an empty `Limit` removes one."""
        entry = self.entries[asset_id]
        if unknown := set(changes) - set(_CHANGEABLE):
            raise EvinetError(f"{', '.join(sorted(unknown))} cannot be changed; {', '.join(_CHANGEABLE)} can")
        limits = {**entry.asset.limits, **_by_channel(changes.get("limits", {}))}
        asset = _checked(replace(entry.asset, **{**changes, "limits": limits}))
        if said := list(_differences(entry.asset, asset)):
            return self._put(replace(entry, asset=asset), "change", " ".join(said))
        return entry

    def retire(self, asset_id: str, why: str = "") -> RegisterEntry:
        """Take an asset off the lists and clear its alarms. Its readings stay."""
        entry = self.entries[asset_id]
        if entry.asset.retired:
            return entry
        if nodes := self.nodes_of(asset_id):
            raise EvinetError(
                f"{', '.join(nodes)} still watch{'es' * (len(nodes) == 1)} {entry.asset.display_name};"
                " revoke or move each node first, or merge the asset into another"
            )
        retired = replace(entry, asset=replace(entry.asset, retired=True))
        return self._put(retired, "change", f"Retired. {_text(why, 'a reason')}".strip())

    def reinstate(self, asset_id: str) -> RegisterEntry:
        entry = self.entries[asset_id]
        if not entry.asset.retired:
            return entry
        return self._put(
            replace(entry, asset=replace(entry.asset, retired=False)), "change", "Back in service."
        )

    def nodes_of(self, asset_id: str) -> list[str]:
        nodes = (node for node in read_nodes(self.db, self.site) if not node.revoked)
        return [
            n.name
            for n in nodes
            if n.asset in self.entries and self.after_merges(n.asset).asset.id == asset_id
        ]

    def merge(self, asset_id: str, into_id: str) -> RegisterEntry:
        """Give one asset's readings, nodes and history to another. Its name then leads to that one.

        Its own limits go along, for each channel where the other has none.
        """
        entry, into = self.entries[asset_id], self.entries[into_id]
        if entry is into:
            raise EvinetError(f"both names already lead to {into.asset.display_name}")
        if into.asset.retired:
            raise EvinetError(f"{into.asset.display_name} is retired; bring it back first")
        if entry.asset.compartment != into.asset.compartment:
            raise EvinetError("a tap changer and a main tank are two bodies of oil, and cannot be merged")
        self._put(replace(entry, merged_into=into_id, mute=None), None)
        self._put(into, "change", f"Merged {entry.asset.display_name} into this asset.")
        return self.change(into_id, {"limits": {**entry.asset.limits, **into.asset.limits}})

    def record_event(self, asset_id: str, kind: str, time_ms: int | None = None, text: str = "") -> None:
        """Log something that was done to an asset, by default now."""
        if kind not in EVENTS:
            raise EvinetError(f"an event is one of {', '.join(EVENTS)}; got {kind[:40]!r}")
        if time_ms is not None and not 0 < time_ms <= self.now_ms + 86_400_000:
            raise EvinetError("an event's date lies between 1970 and today")
        self._put(self.entries[asset_id], kind, _text(text, "a note"), time_ms)

    def mute(self, asset_id: str, until_ms: int, reason: str) -> RegisterEntry:
        """Hold back the asset's calls until then. Its alarms are still raised and shown."""
        if not self.now_ms < until_ms <= self.now_ms + _LONGEST_MUTE_DAYS * 86_400_000:
            raise EvinetError("a mute ends in the future, and within a year")
        if not (self.author and (reason := _text(reason, "a reason"))):
            raise EvinetError("a mute needs a name and a reason")
        muted = replace(self.entries[asset_id], mute=Mute(until_ms, self.author, reason))
        until = datetime.fromtimestamp(until_ms / 1000, UTC)
        return self._put(muted, "mute", f"Muted until {until:%Y-%m-%d %H:%M} UTC: {reason}")

    def unmute(self, asset_id: str) -> RegisterEntry:
        entry = self.entries[asset_id]
        return self._put(replace(entry, mute=None), "mute", "The mute was ended.") if entry.mute else entry

    def log_change(self, asset_id: str, text: str) -> None:
        """Log a change that was made elsewhere, as a model's is in the site's folder."""
        self._put(self.entries[asset_id], "change", text)

    def touch(self, asset_id: str) -> None:
        """Have an asset looked at again, since its imported readings have changed."""
        self._put(self.entries[asset_id], None)

    def _put(
        self, entry: RegisterEntry, kind: str | None, text: str = "", time_ms: int | None = None
    ) -> RegisterEntry:
        key, old = entry.asset.id, self.entries.get(entry.asset.id)
        if not old or _identity(old.asset) != _identity(entry.asset):
            other = self.entries.get(self._by_name.get(_identity(entry.asset), ""))
            if other and other is not old and _identity(other.asset) == _identity(entry.asset):
                raise EvinetError(
                    f"{other.asset.display_name} is in the register already, with id {other.asset.id}"
                )
            self._by_name[_identity(entry.asset)] = key
        self.entries[key] = self._changed[key] = entry
        if kind:
            when = self.now_ms if time_ms is None else time_ms
            self._log.append(LogLine(entry.row_id, kind, when, self.now_ms, self.revision, self.author, text))
        return entry

    def write(self, db: Connection) -> None:
        write_assets(db, self.site, self._changed.values(), self.revision)
        add_to_log(db, self.site, self._log)


@contextmanager
def editing(
    store: Store, site: str, author: str, clock: Callable[[], float] = time.time
) -> Iterator[Register]:
    """Make changes in `author`'s name, all together or, after an error, not at all."""
    with store.writing() as db:
        register = Register(db, site, author, round(clock() * 1000), next_revision(db, site))
        yield register
        register.write(db)


@contextmanager
def drafting(
    store: Store, site: str, author: str, clock: Callable[[], float] = time.time
) -> Iterator[Register]:
    """Work changes out without holding up any writer. Only `write_draft` stores them."""
    with store.reading() as db:
        yield Register(db, site, author, round(clock() * 1000), revision_of(db, schema.id_of(site)) + 1)


def write_draft(db: Connection, draft: Register) -> bool:
    """Store a draft's changes. Return False, and store none, if the register has changed since."""
    if (
        revision_of(db, schema.id_of(draft.site)) >= draft.revision
        or next_revision(db, draft.site) != draft.revision
    ):
        return False
    draft.write(db)
    return True


def _identity(asset: Asset) -> tuple[str, str, str]:
    return name_key(asset.display_name), name_key(asset.substation), asset.compartment


def _text(text: str, what: str, most: int = _MAX_TEXT) -> str:
    text = " ".join(text.split())
    if len(text) > most or not is_plain_text(text):
        raise EvinetError(f"{what} has at most {most:,} characters, all printable")
    return text


def _checked(asset: Asset) -> Asset:
    for name, allowed in (("compartment", get_args(Compartment)), ("fluid", get_args(Fluid))):
        if getattr(asset, name) not in allowed:
            raise EvinetError(f"the {name} is one of {', '.join(allowed)}; got {getattr(asset, name)!r:.40}")
    if asset.year is not None and not 1880 <= asset.year <= datetime.now(UTC).year + 1:
        raise EvinetError(f"the year of manufacture lies between 1880 and now; got {asset.year}")
    if asset.rating_mva is not None and not 0 < asset.rating_mva < 1e5:
        raise EvinetError(f"the rating is a number of MVA above zero; got {asset.rating_mva}")
    return replace(
        asset,
        name=check_asset_name(asset.display_name),
        substation=_text(asset.substation, "a substation's name", 200),
        limits=_checked_limits(_by_channel(asset.limits)),
    )


def _by_channel(limits: Mapping[str, Limit]) -> dict[str, Limit]:
    """A limit for "Acetylene" is one for c2h2. Under any other name it would never apply."""
    names = {
        name_key(spelling): name
        for name, known in CHANNELS.items()
        for spelling in (name, known.label, known.title)
    }
    return {names.get(name_key(name), name): limit for name, limit in limits.items()}


def _checked_limits(limits: Mapping[str, Limit]) -> dict[str, Limit]:
    kept = {_text(name, "a channel's name", 80): limit for name, limit in limits.items() if limit != Limit()}
    if len(kept) > _MAX_LIMITS:
        raise EvinetError(f"an asset has limits for at most {_MAX_LIMITS} channels")
    for name, limit in kept.items():
        levels, known = [level for level in limit if level is not None], channel(name)
        if not all(isfinite(level) and known.low < level <= known.high for level in levels):
            raise EvinetError(
                f"a limit of {known.label} is a number within that channel's range, and not its lowest"
            )
        if levels != sorted(levels):
            raise EvinetError(f"the limits of {known.label} must rise from watch to act")
    return kept


def _differences(old: Asset, new: Asset) -> Iterable[str]:
    for name in _CHANGEABLE:
        if name != "limits" and getattr(old, name) != getattr(new, name):
            was, now = (_shown(getattr(asset, name)) for asset in (old, new))
            yield f"{name.replace('_mva', '').capitalize()}: {now} (was {was})."
    for name in {**old.limits, **new.limits}:
        if old.limits.get(name) != new.limits.get(name):
            was, now = (limit_text(asset.limits.get(name)) for asset in (old, new))
            yield f"Limits of {channel(name).label}: {now} (were {was})."


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "not given" if value in (None, "") else str(value).replace("_", " ")


def limit_text(limit: Limit | None) -> str:
    """Such as "watch 100, act 400"."""
    levels = (limit or Limit())._asdict().items()
    return ", ".join(f"{name} {level:g}" for name, level in levels if level is not None) or "the defaults"
