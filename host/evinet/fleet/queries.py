"""The present, as pages and the API read it: the fleet, one asset, the nodes, the aggregators.

An asset is diagnosed when it is asked for, from the readings that are fresh at that moment. So it turns
Unknown on time even if no aggregator is running. Times are Unix seconds.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, FromClause, Row, select

from evinet.diagnosis import Diagnoses
from evinet.fleet.rounds import Rounds, fuse
from evinet.model import Model
from evinet.store import schema
from evinet.store.database import Store
from evinet.store.decoding import Reading
from evinet.store.models import Catalogue

_DEAD_AFTER_S = 30  # six heartbeats
_UNKNOWN_RISK = 0.5  # ranks Unknown below the faulty and above the healthy
_SEVERITIES = (None, "warning", "critical")
_STREAMS = schema.streams.c


@dataclass(frozen=True)
class AssetSummary:
    site: str
    name: str
    diagnosis: str | None  # None: Unknown
    answer: list[str]
    probability: float | None  # of the diagnosis
    risk: float | None  # the probability of a fault
    disputed: bool
    outvoted_fault: bool
    novel: bool
    time: float | None  # of the latest dated reading, fresh or not
    nodes: int  # that have reported and are not revoked
    fresh_nodes: int
    distrusted: list[str]
    alarms: int  # open ones, its nodes' included
    severity: str | None  # of the worst open alarm on the asset itself
    since: float | None  # when the oldest of those was raised


@dataclass(frozen=True)
class AssetState:
    """`diagnoses` has one row. `values` (nodes, features) and `health` are what `diagnosis.reasons` takes."""

    summary: AssetSummary
    model: Model
    rule: str
    nodes: list[str]
    times: list[float]  # of each node's latest reading
    values: NDArray[np.float64]  # all NaN for a stale node
    health: list[float]
    diagnoses: Diagnoses


@dataclass(frozen=True)
class SiteStatus:
    """What a site's aggregator last said of itself: see `Service.status`."""

    name: str
    rule: str | None
    heartbeat: float | None
    healthy: bool
    problems: dict[str, str]
    counters: dict[str, int]


def of_site(table: FromClause, site: str | None) -> list[Any]:
    """The condition, if any, that keeps a query to one site."""
    return [] if site is None else [table.c.site_id == schema.id_of(site)]


class Queries:
    """Reads every site in a store, or only `site`. Threads may share it. It may raise `StoreError`."""

    def __init__(self, store: Store, site: str | None = None, clock: Callable[[], float] = time.time) -> None:
        self.store, self.site, self.clock = store, site, clock
        self.catalogue = Catalogue()

    def site_rows(self, db: Connection) -> dict[int, Row[Any]]:
        rows = db.execute(select(schema.sites).order_by(schema.sites.c.name))
        return {row.id: row for row in rows if self.site in (None, row.name)}

    def sites(self) -> list[SiteStatus]:
        found = []
        with self.store.reading() as db:
            rows = self.site_rows(db).values()
        for row in rows:
            status = json.loads(row.status or "{}")
            heartbeat, problems = row.heartbeat_ms and row.heartbeat_ms / 1000, status.get("problems", {})
            if not heartbeat or self.clock() - heartbeat > _DEAD_AFTER_S:
                problems = {"aggregator": "no aggregator is writing this site"}
            counters = status.get("counters", {})
            found.append(SiteStatus(row.name, row.rule, heartbeat, not problems, problems, counters))
        return found

    def model(self, site: str) -> Model | None:
        """The model that the site was last served with."""
        with self.store.reading() as db:
            self.catalogue.refresh(db)
            row = self.site_rows(db).get(schema.id_of(site))
        return self.catalogue.models.get(row.model_id) if row else None

    def fleet(self) -> list[AssetSummary]:
        """Every asset, the most urgent first: by the severity of its open alarms, then by risk."""

        def urgency(asset: AssetSummary) -> tuple[int, float, str, str]:
            risk = _UNKNOWN_RISK if asset.risk is None else asset.risk
            return -_SEVERITIES.index(asset.severity), -risk, asset.site, asset.name

        return sorted(
            (summary for group in self._judge(self.site, None) for summary in group[0]), key=urgency
        )

    def asset(self, site: str, name: str) -> AssetState | None:
        """One asset in full, or None if there is no such asset."""
        for (summary,), rounds, fused, model, rule in self._judge(site, name):
            times = [reading.time_ms / 1000 for reading in rounds.readings]
            values = fused.values[0, : len(times)]
            return AssetState(
                summary, model, rule, rounds.nodes[0], times, values, rounds.health[0], fused.diagnoses
            )
        return None

    def _judge(self, site: str | None, asset: str | None) -> list[tuple[Any, ...]]:
        """Diagnose the chosen assets, in one call for each model and rule in use."""
        assets, alarms = schema.assets, schema.alarms
        chosen = select(assets).where(*of_site(assets, site))
        open_alarms = select(*alarms.c["asset_id", "subject", "severity", "raised_ms"]).where(
            alarms.c.cleared_ms.is_(None)
        )
        if asset is not None:
            asset_id = schema.id_of(site, "asset", asset)
            chosen = chosen.where(assets.c.id == asset_id)
            open_alarms = open_alarms.where(alarms.c.asset_id == asset_id)
        with self.store.reading() as db:
            self.catalogue.refresh(db)
            sites = self.site_rows(db)
            rows = [row for row in db.execute(chosen).all() if row[1] in sites]
            latest, trust = _latest_readings(db, site, asset) if rows else ({}, {})
            alarmed: dict[int, list[Row[Any]]] = {}
            for alarm in db.execute(open_alarms).all():
                alarmed.setdefault(alarm[0], []).append(alarm)

        now_ms, groups = round(self.clock() * 1000), []
        judges = {key: (row.model_id, row.rule) for key, row in sites.items()}
        names = {key: row.name for key, row in sites.items()}
        for (model_id, rule), group in groupby(
            sorted(rows, key=lambda r: judges[r[1]]), lambda r: judges[r[1]]
        ):
            members, rounds, decoder = list(group), Rounds(), self.catalogue.decoder(model_id)
            for _, site_id, name in members:
                key = site_id, name
                rounds.add_state(name, now_ms, latest.get(key, {}), trust.get(key, {}).__getitem__)
            fused = fuse(rounds, decoder, rule)
            summaries = [
                AssetSummary(names[site_id], name, *(facts + _alarm_facts(alarmed.get(asset_id, []))))
                for (asset_id, site_id, name), facts in zip(
                    members, _facts(rounds, fused.diagnoses), strict=True
                )
            ]
            groups.append((summaries, rounds, fused, decoder.model, rule))
        return groups


def _latest_readings(
    db: Connection, site: str | None, asset: str | None
) -> tuple[dict[tuple[int, str], dict[str, Reading]], dict[tuple[int, str], dict[str, float]]]:
    """By site and asset, each node's latest reading and its trust. A node counts where it last reported."""
    columns = _STREAMS["site_id", "asset", "trust", "time_ms", "interval_ms", "model_id", "record"]
    query = (
        select(_STREAMS.node_id, *columns, schema.nodes.c.name)
        .join(schema.nodes, schema.nodes.c.id == _STREAMS.node_id)
        .where(_STREAMS.asset.is_not(None), *of_site(schema.streams, site))
        .order_by(_STREAMS.time_ms)
    )
    if asset is not None:
        there = schema.streams.alias()
        query = query.where(
            _STREAMS.node_id.in_(select(there.c.node_id).where(there.c.asset == asset, *of_site(there, site)))
        )
    latest: dict[tuple[int, str], dict[str, Reading]] = {}
    trusts: dict[tuple[int, str], dict[str, float]] = {}
    for _, site_id, name, trust, *reading in {row[0]: row for row in db.execute(query).all()}.values():
        latest.setdefault((site_id, name), {})[reading[-1]] = Reading(*reading)
        trusts.setdefault((site_id, name), {})[reading[-1]] = trust
    return latest, trusts


def _facts(rounds: Rounds, found: Diagnoses) -> list[tuple[Any, ...]]:
    """For each round, the fields of `AssetSummary` from `diagnosis` to `distrusted`."""
    best, answer, risk = found.diagnosis.tolist(), found.answer.tolist(), found.risk.tolist()
    chance = found.probability[np.arange(len(best)), found.diagnosis].tolist()
    flags = np.column_stack([found.disputed, found.outvoted_fault, found.novel]).tolist()
    fresh, distrusted = (found.node_diagnosis >= 0).sum(axis=1).tolist(), found.distrusted.tolist()
    facts = []
    for row, (names, sources) in enumerate(zip(rounds.nodes, rounds.sources, strict=True)):
        classes = [name for name, held in zip(found.classes, answer[row], strict=True) if held]
        verdict = (found.classes[best[row]], classes, chance[row], risk[row])
        last = max([rounds.readings[place].time_ms for place in sources], default=0) / 1000 or None
        doubted = [name for name, flag in zip(names, distrusted[row], strict=False) if flag]
        known = verdict if best[row] >= 0 else (None, classes, None, None)
        facts.append((*known, *flags[row], last, len(names), fresh[row], doubted))
    return facts


def _alarm_facts(alarms: list[Row[Any]]) -> tuple[int, str | None, float | None]:
    own = [alarm for alarm in alarms if alarm.subject == "asset"]
    if not own:
        return len(alarms), None, None
    worst = max((alarm.severity for alarm in own), key=_SEVERITIES.index)
    return len(alarms), worst, min(alarm.raised_ms for alarm in own) / 1000
