"""The present, as pages and the API read it: the fleet, one asset, the aggregators.

An asset is diagnosed when it is asked for, from the readings that are fresh at that moment. So it turns
Unknown on time even if no aggregator is running. Times are Unix seconds.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from sqlalchemy import Connection

from evinet.assets import UNKNOWN
from evinet.fleet.imported import Assessment, assess_imported
from evinet.fleet.judging import Round, Track, voting
from evinet.fleet.latest import latest_streams
from evinet.fleet.states import AssetState, AssetSummary, assess_rounds, is_out_of_date, with_last_sound
from evinet.fleet.trends import trend_from_json
from evinet.model import Model
from evinet.store import alarms, schema
from evinet.store.assets import RegisterEntry, read_assets, read_muted
from evinet.store.catalogue import Catalogue
from evinet.store.database import Store
from evinet.store.nodes import Stream, read_streams, sites_with_nodes
from evinet.store.readings import SoundReading, last_sound_reading
from evinet.store.sites import SiteRow, read_sites

__all__ = ["AssetState", "AssetSummary", "Queries", "SiteStatus"]

_DEAD_AFTER_S = 30  # six heartbeats


@dataclass(frozen=True)
class SiteStatus:
    """What a site's aggregator last said of itself: see `Service.status`."""

    name: str
    rule: str | None
    heartbeat: float | None
    healthy: bool
    problems: dict[str, str]
    counters: dict[str, int]
    has_nodes: bool = True

    @property
    def is_idle(self) -> bool:
        """Whether it has no aggregator, and no node that needs one. Its pages are right all the same."""
        return "aggregator" in self.problems and not self.has_nodes


class _Cached(NamedTuple):
    """An assessment of imported readings, and what it was made for."""

    revision: int
    today: date
    has_nodes: bool
    assessment: Assessment | None


class Queries:
    """Reads every site in a store, or only `site`. Threads may share it. It may raise `StoreError`."""

    def __init__(self, store: Store, site: str | None = None, clock: Callable[[], float] = time.time) -> None:
        self.store, self.site, self.clock = store, site, clock
        self.catalogue = Catalogue()
        self._imported: dict[int, _Cached] = {}

    def covers(self, site: str) -> bool:
        return self.site in (None, site)

    def site_rows(self, db: Connection) -> dict[int, SiteRow]:
        return read_sites(db, self.site)

    def sites(self) -> list[SiteStatus]:
        found = []
        with self.store.reading() as db:
            rows, with_nodes = self.site_rows(db).values(), sites_with_nodes(db)
        for row in rows:
            heartbeat = row.heartbeat_ms / 1000 if row.heartbeat_ms else None
            problems = row.status.get("problems", {})
            if not heartbeat or abs(self.clock() - heartbeat) > _DEAD_AFTER_S:
                problems = {"aggregator": "no aggregator is writing this site"}
            counters = row.status.get("counters", {})
            has_nodes = row.id in with_nodes
            found.append(
                SiteStatus(row.name, row.rule, heartbeat, not problems, problems, counters, has_nodes)
            )
        return found

    def site_models(self) -> dict[str, Model]:
        """By site, the model of its assets that have none of their own."""
        with self.store.reading() as db:
            self.catalogue.refresh(db)
            return {row.name: self.catalogue[row.model_id] for row in self.site_rows(db).values()}

    def entries(self, site: str | None = None, asset: str | None = None) -> list[RegisterEntry]:
        """The register, with the retired and merged assets. An `asset`, given by its id, needs its site."""
        with self.store.reading() as db:
            self.catalogue.refresh(db)
            return read_assets(db, site or self.site, asset) if not site or self.covers(site) else []

    def muted(self) -> list[RegisterEntry]:
        """The assets in service whose mute holds now."""
        with self.store.reading() as db:
            return [e for e in read_muted(db, self.site, round(self.clock() * 1000)) if e.in_service]

    def model_of(self, entry: RegisterEntry) -> Model:
        return self.catalogue[entry.asset.model_id or b""]

    def today(self) -> date:
        return date.fromtimestamp(self.clock())

    def fleet(self) -> list[AssetSummary]:
        """Every asset in service, the most urgent first."""
        return [state.summary for state in self.states()]

    def states(self, today: date | None = None) -> list[AssetState]:
        """The same in full. Samples are overdue as of `today`; nodes are always judged as of now."""
        return sorted(self._states(self.site, None, today or self.today()), key=lambda state: state.rank)

    def asset(self, site: str, asset_id: str) -> AssetState | None:
        """One asset in full, or None if there is no such asset."""
        return next(iter(self._states(site, asset_id, self.today())), None) if self.covers(site) else None

    def _states(self, site: str | None, asset: str | None, today: date) -> list[AssetState]:
        now_ms = round(self.clock() * 1000)
        with self.store.reading() as db:
            self.catalogue.refresh(db)
            rules = {row.name: row.rule or "micer" for row in self.site_rows(db).values()}
            entries = {e.row_id: e for e in read_assets(db, site, asset) if e.in_service or asset}
            speaking = _speaking_streams(read_streams(db, site, asset))
            trends, open_alarms = alarms.read_trends(db, site), alarms.open_alarms(db, site, asset)
            with_nodes = {key for key, streams in speaking.items() if any(map(_is_real, streams.values()))}
            imported = self._assess_imported(db, entries, with_nodes, today)

        # Diagnose the nodes' readings, in one call for each site and model.
        rounds = {
            key: _round(e, speaking.get(key, {}), key in imported, now_ms) for key, e in entries.items()
        }
        groups = defaultdict(list)
        for key, entry in entries.items():
            # An alarm outlasts the node that raised it.
            if (
                rounds[key].readings
                or key not in imported
                or is_out_of_date(imported[key], open_alarms.get(key, ()), None)
            ):
                groups[entry.site, self.model_of(entry)].append(key)
        live: dict[int, Assessment] = {}
        for (site_name, model), keys in groups.items():
            own_trends = [trend_from_json(trends.get(key)) for key in keys]
            assessed = assess_rounds(
                [rounds[key] for key in keys], own_trends, model, rules[site_name], today
            )
            live.update(zip(keys, assessed, strict=True))

        unknown = [key for key, each in live.items() if each.line.condition == UNKNOWN]
        last_sound = self._last_sound(unknown, now_ms)
        for key, last in last_sound.items():
            live[key] = with_last_sound(live[key], last, bool(rounds[key].readings), today)
        return [
            AssetState(
                entry=entry,
                round=rounds[key],
                by_nodes=live.get(key),
                by_imports=imported.get(key),
                alarms=open_alarms.get(key, ()),
                now_ms=now_ms,
                last_sound=last_sound.get(key),
            )
            for key, entry in entries.items()
        ]

    def _last_sound(self, assets: Sequence[int], now_ms: int) -> dict[int, SoundReading]:
        if not assets:
            return {}
        with self.store.reading() as db:
            return {key: last for key in assets if (last := last_sound_reading(db, key, now_ms))}

    def _assess_imported(
        self, db: Connection, entries: Mapping[int, RegisterEntry], with_nodes: Set[int], today: date
    ) -> dict[int, Assessment]:
        """Imported readings change only with their asset's revision, so their assessment is kept."""
        wanted = {key: _Cached(e.revision, today, key in with_nodes, None) for key, e in entries.items()}
        known = {key: self._imported.get(key) for key in entries}
        stale = [key for key, had in known.items() if not had or had._replace(assessment=None) != wanted[key]]
        fresh = assess_imported(db, self.catalogue, [entries[key] for key in stale], with_nodes, today)
        for key in stale:
            known[key] = self._imported[key] = wanted[key]._replace(assessment=fresh.get(key))
        return {key: had.assessment for key, had in known.items() if had and had.assessment}


def _is_real(stream: Stream) -> bool:
    return bool(stream.latest and not stream.latest.made_up)


def _round(entry: RegisterEntry, streams: Mapping[str, Stream], has_imports: bool, now_ms: int) -> Round:
    latest = {label: stream.latest for label, stream in streams.items() if stream.latest}
    tracks = {label: Track(stream.trust, stream.blind) for label, stream in streams.items()}
    return Round(entry.asset, now_ms, voting(latest, has_imports), tracks)


def _speaking_streams(streams: Sequence[Stream]) -> dict[int, dict[str, Stream]]:
    """By asset and node. A node counts where it last reported."""
    by_node = defaultdict(list)
    for stream in streams:
        by_node[stream.site, stream.node].append(stream)
    by_asset: dict[int, dict[str, Stream]] = defaultdict(dict)
    for own in by_node.values():
        for label, stream in latest_streams(own).items():
            by_asset[schema.id_of(stream.site, "asset", stream.asset)][label] = stream
    return by_asset
