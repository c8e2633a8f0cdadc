"""Assets' present states for the listeners, by their nodes and by their imported readings alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from evinet.aggregator.batch import Batch
from evinet.aggregator.state import SiteState
from evinet.aggregator.watching import WatchedAsset
from evinet.alarms.alarm import utc_time
from evinet.assets import UNKNOWN
from evinet.diagnosis import with_trends
from evinet.fleet.imported import assess_imported
from evinet.fleet.judging import Round, judge
from evinet.fleet.states import is_out_of_date
from evinet.model import Model
from evinet.store.alarms import OpenAlarm
from evinet.store.readings import last_sound_reading


def present_states(
    db: Connection, state: SiteState, assets: Iterable[WatchedAsset], now_ms: int
) -> list[Batch]:
    """The state of assets that has changed with no new reading, as when a node falls silent."""
    by_model: dict[Model, list[WatchedAsset]] = defaultdict(list)
    for asset in assets:
        by_model[asset.model].append(asset)
    batches = []
    for model, alike in by_model.items():
        rounds = [asset.round_at(now_ms) for asset in alike]
        found = with_trends(judge(rounds, model, state.rule).diagnoses, [each.watch.trend for each in alike])
        batches.append(Batch(rounds, found, current=range(len(rounds)), severities=severities(alike)))
    return with_imports(db, state, batches, now_ms)


def severities(assets: Iterable[WatchedAsset]) -> dict[str, str]:
    """By id, the severity of each asset's worst open alarm, if it has one."""
    worst: dict[str, str] = {}
    for asset in assets:
        for alarm in asset.watch.alarms:
            if alarm.node is None and worst.get(asset.id) != "critical":
                worst[asset.id] = alarm.severity
    return worst


def with_imports(db: Connection, state: SiteState, batches: Sequence[Batch], now_ms: int) -> list[Batch]:
    """Where an asset's imported readings are more urgent than its nodes', let those tell its state."""
    told = (state.assets[batch.rounds[row].asset.id] for batch in batches for row in batch.current)
    _assess(db, state, [asset for asset in told if asset.has_imports and not asset.is_assessed], now_ms)
    result = []
    for batch in batches:
        assert batch.diagnoses is not None
        urgency = np.nan_to_num(batch.diagnoses.urgency).tolist()
        by_nodes = list(zip(batch.diagnoses.condition.tolist(), urgency, strict=True))
        current, by_imports = [], []
        for row in batch.current:
            asset = state.assets[batch.rounds[row].asset.id]
            if _imports_decide(db, asset, batch.rounds[row], by_nodes[row]):
                by_imports.append(_by_imports(asset))
            else:
                current.append(row)
        result += [_without_empty_rounds(replace(batch, current=current)), *by_imports]
    return result


def _imports_decide(db: Connection, asset: WatchedAsset, now: Round, by_nodes: tuple[int, float]) -> bool:
    """`by_nodes` is the condition and the urgency that the nodes give."""
    if not asset.by_imports or asset.by_imports.urgency <= by_nodes:
        return False
    if by_nodes[0] != UNKNOWN:
        return True
    alarms = [
        OpenAlarm(each.subject, each.severity, round(each.raised * 1000)) for each in asset.watch.alarms
    ]
    last = last_sound_reading(db, asset.entry.row_id, now.time_ms) if now.readings else None
    return not is_out_of_date(asset.by_imports, alarms, last)


def _assess(db: Connection, state: SiteState, assets: Sequence[WatchedAsset], now_ms: int) -> None:
    with_nodes = {
        asset.entry.row_id for asset in assets if not all(each.made_up for each in asset.latest.values())
    }
    entries, today = [asset.entry for asset in assets], utc_time(now_ms / 1000).date()
    found = assess_imported(db, state.catalogue, entries, with_nodes, today)
    for asset in assets:
        asset.by_imports, asset.is_assessed = found.get(asset.entry.row_id), True


def _by_imports(asset: WatchedAsset) -> Batch:
    assert asset.by_imports
    line, diagnoses, imported, _ = asset.by_imports
    assert imported
    reading = imported.reading
    then = Round(asset.entry.asset, reading.time_ms, {reading.source: reading}, dated=reading.dated)
    return Batch([then], diagnoses[[line.row]], current=[0], severities=severities([asset]))


def _without_empty_rounds(batch: Batch) -> Batch:
    """An asset without nodes is told by its samples alone."""
    current = set(batch.current)
    kept = [row for row, each in enumerate(batch.rounds) if each.readings or row in current]
    if len(kept) == len(batch.rounds) or batch.diagnoses is None:
        return batch
    rounds, diagnoses = [batch.rounds[row] for row in kept], batch.diagnoses[np.array(kept, np.intp)]
    places = [place for place, row in enumerate(kept) if row in current]
    return replace(batch, rounds=rounds, diagnoses=diagnoses, current=places)
