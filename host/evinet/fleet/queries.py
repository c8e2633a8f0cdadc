"""The present, as pages and the API read it: the fleet, one asset, the aggregators.

An asset is diagnosed when it is asked for, from the readings that are fresh at that moment. So it turns
Unknown on time even if no aggregator is running. Times are Unix seconds.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from evinet.diagnosis import Diagnoses, Trend, with_trends
from evinet.fleet.judging import Round, Track, judge, voting
from evinet.fleet.latest import latest_streams
from evinet.fleet.summaries import AssetSummary, summaries, urgency_order
from evinet.fleet.trends import trend_from_json
from evinet.model import Model
from evinet.store import alarms, schema
from evinet.store.alarms import OpenAlarm
from evinet.store.assets import Entry, read_assets
from evinet.store.catalogue import Catalogue
from evinet.store.database import Store
from evinet.store.nodes import Stream, read_streams
from evinet.store.sites import SiteRow, read_sites

_DEAD_AFTER_S = 30  # six heartbeats


@dataclass(frozen=True)
class AssetState:
    """One asset in full. `diagnoses` has one row, whose nodes are those of `round`."""

    summary: AssetSummary
    entry: Entry
    rule: str
    round: Round
    values: NDArray[np.float64]  # (nodes, features), as they were diagnosed: all NaN for a stale node
    diagnoses: Diagnoses

    @property
    def model(self) -> Model:
        return self.diagnoses.model

    @property
    def nodes(self) -> list[str]:
        return self.round.nodes


@dataclass(frozen=True)
class SiteStatus:
    """What a site's aggregator last said of itself: see `Service.status`."""

    name: str
    rule: str | None
    heartbeat: float | None
    healthy: bool
    problems: dict[str, str]
    counters: dict[str, int]


class _Facts(NamedTuple):
    """What the database holds on one asset's present."""

    entry: Entry
    round: Round
    trend: Trend | None
    alarms: Sequence[OpenAlarm]


class Queries:
    """Reads every site in a store, or only `site`. Threads may share it. It may raise `StoreError`."""

    def __init__(self, store: Store, site: str | None = None, clock: Callable[[], float] = time.time) -> None:
        self.store, self.site, self.clock = store, site, clock
        self.catalogue = Catalogue()

    def covers(self, site: str) -> bool:
        return self.site in (None, site)

    def site_rows(self, db: Connection) -> dict[int, SiteRow]:
        return read_sites(db, self.site)

    def sites(self) -> list[SiteStatus]:
        found = []
        with self.store.reading() as db:
            rows = self.site_rows(db).values()
        for row in rows:
            heartbeat = row.heartbeat_ms / 1000 if row.heartbeat_ms else None
            problems = row.status.get("problems", {})
            if not heartbeat or abs(self.clock() - heartbeat) > _DEAD_AFTER_S:
                problems = {"aggregator": "no aggregator is writing this site"}
            counters = row.status.get("counters", {})
            found.append(SiteStatus(row.name, row.rule, heartbeat, not problems, problems, counters))
        return found

    def site_models(self) -> dict[str, Model]:
        """By site, the model of its assets that have none of their own."""
        with self.store.reading() as db:
            self.catalogue.refresh(db)
            return {row.name: self.catalogue[row.model_id] for row in self.site_rows(db).values()}

    def entries(self, site: str | None = None, asset: str | None = None) -> list[Entry]:
        """The register, with the retired and merged assets. An `asset`, given by its id, needs its site."""
        with self.store.reading() as db:
            self.catalogue.refresh(db)
            return read_assets(db, site or self.site, asset) if not site or self.covers(site) else []

    def model_of(self, entry: Entry) -> Model:
        return self.catalogue[entry.asset.model_id or b""]

    def fleet(self) -> list[AssetSummary]:
        """Every asset in service, the most urgent first."""
        found: list[AssetSummary] = []
        for facts, _, diagnoses, _ in self._judge(self.site, None):
            found += _summaries(facts, diagnoses)
        return sorted(found, key=urgency_order)

    def asset(self, site: str, asset_id: str) -> AssetState | None:
        """One asset in full, or None if there is no such asset."""
        for (own,), rule, diagnoses, values in self._judge(site, asset_id) if self.covers(site) else ():
            (summary,) = _summaries([own], diagnoses)
            return AssetState(
                summary, own.entry, rule, own.round, values[0, : len(own.round.readings)], diagnoses
            )
        return None

    def _judge(
        self, site: str | None, asset: str | None
    ) -> Iterator[tuple[list[_Facts], str, Diagnoses, NDArray[np.float64]]]:
        """Diagnose the chosen assets, in one call for each model and rule in use."""
        with self.store.reading() as db:
            self.catalogue.refresh(db)
            rules = {row.name: row.rule or "micer" for row in self.site_rows(db).values()}
            facts = self._read_facts(db, site, asset)
        groups = defaultdict(list)
        for own in facts:
            groups[self.model_of(own.entry), rules[own.entry.site]].append(own)
        for (model, rule), group in groups.items():
            judged = judge([own.round for own in group], model, rule)
            yield group, rule, with_trends(judged.diagnoses, [own.trend for own in group]), judged.values

    def _read_facts(self, db: Connection, site: str | None, asset: str | None) -> list[_Facts]:
        now_ms = round(self.clock() * 1000)
        speaking = _speaking_streams(read_streams(db, site, asset))
        trends, open_alarms = alarms.read_trends(db, site), alarms.open_alarms(db, site, asset)
        facts = []
        for entry in read_assets(db, site, asset):
            if entry.in_service or asset:
                row_id = entry.row_id
                streams = speaking.get(row_id, {})
                latest = {label: stream.latest for label, stream in streams.items() if stream.latest}
                tracks = {label: Track(stream.trust, stream.blind) for label, stream in streams.items()}
                now = Round(entry.asset, now_ms, voting(latest, has_imports=False), tracks)
                facts.append(
                    _Facts(entry, now, trend_from_json(trends.get(row_id)), open_alarms.get(row_id, ()))
                )
        return facts


def _summaries(facts: Sequence[_Facts], diagnoses: Diagnoses) -> Iterator[AssetSummary]:
    return summaries(diagnoses, ((own.entry, own.round, own.alarms) for own in facts))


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
