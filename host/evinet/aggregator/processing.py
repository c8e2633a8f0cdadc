"""A batch's new readings: fuse them, show them to the alarm logic, and store them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection

from evinet.aggregator.batch import Batch
from evinet.aggregator.intake import Arrival, Intake, Sender
from evinet.aggregator.reviewing import follow_register
from evinet.aggregator.rounds import NewRound, place_arrivals
from evinet.aggregator.state import SiteState, share_features
from evinet.aggregator.telling import severities, with_imports
from evinet.aggregator.watching import WatchedAsset
from evinet.alarms import Observation, Verdict, verdicts
from evinet.diagnosis import Diagnoses, with_trends
from evinet.fleet.judging import judge, twin_label, voting
from evinet.fleet.latest import latest_streams
from evinet.fleet.trends import alike_but_for_rates
from evinet.model import Model, load_model
from evinet.readings import Reading, stale_after
from evinet.store import readings
from evinet.store.models import FIRST_BUILT_IN_ID
from evinet.store.nodes import add_notices, write_streams
from evinet.store.outcomes import outcome_columns


def process(db: Connection, state: SiteState, intake: Intake) -> list[Batch]:
    """Return one batch for each model that diagnosed something."""
    intake.check_repeats(partial(readings.digests, db))
    rows: list[dict[str, Any]] = []
    by_model: dict[Model, list[NewRound]] = defaultdict(list)
    for asset_id, arrivals in intake.arrivals.items():
        asset = state.assets[asset_id]
        if arrivals := {node: own for node, own in arrivals.items() if own}:
            _adopt_nodes_model(db, state, asset, arrivals, intake.now_ms)
            with_say = _with_a_say(state, asset, arrivals, intake.now_ms)
            rows += [_row(asset, new) for node in arrivals.keys() - with_say.keys() for new in arrivals[node]]
            if with_say:
                by_model[asset.model] += _rounds(db, state, asset, with_say, intake.now_ms)
    batches = [_diagnose(state, model, rounds, rows, intake.now_ms) for model, rounds in by_model.items()]
    readings.add_readings(db, rows)
    intake.counts["readings"] += len(rows)
    for asset_id, arrivals in intake.arrivals.items():
        _keep_latest(state, state.assets[asset_id], arrivals, intake.now_ms)
    write_streams(db, state.site.name, intake.streams.values())
    add_notices(db, state.site.name, intake.notices)
    return with_imports(db, state, batches, intake.now_ms)


def _adopt_nodes_model(
    db: Connection, state: SiteState, asset: WatchedAsset, arrivals: Mapping[str, list[Arrival]], now_ms: int
) -> None:
    """An asset without a model of its own takes its first node's, if the site's cannot read that node."""
    if asset.latest or asset.has_imports:
        return
    first = next(iter(arrivals.values()))[0].reading
    model = load_model() if first.model_id == FIRST_BUILT_IN_ID else state.catalogue.get(first.model_id)
    if model and not share_features(model, asset.model):
        provisioned = state.site.provisioned_assets().get(asset.id)
        if not provisioned or provisioned.model_id is None:
            state.site.describe_asset(asset.id, model)
            state.follow_folder(db, now_ms)
            follow_register(db, state, now_ms)
            state.untold.pop(asset.id, None)


def _with_a_say(
    state: SiteState, asset: WatchedAsset, arrivals: Mapping[str, list[Arrival]], now_ms: int
) -> Mapping[str, list[Arrival]]:
    """The arrivals to diagnose: not those of a retired asset, nor made-up ones beside real ones."""
    if not asset.entry.in_service:
        return {}
    newest = {node: own[-1].reading for node, own in arrivals.items()}
    before = {reading.source: reading for reading in voting(asset.latest, asset.has_imports).values()}
    after = voting(asset.latest | newest, asset.has_imports)
    for node, held in before.items():
        # What a demo sensor made up must not become the level that a real one is held against.
        was_demo = node not in after or after[node].made_up != held.made_up
        if was_demo or (
            node in arrivals and _has_fewer_sensors(state.senders[node], held, arrivals[node][-1])
        ):
            state.recorder.changed(asset, asset.watch.forget(node, now_ms / 1000))
    for node in arrivals:
        state.senders[node].was_reconfigured = False
    return {node: own for node, own in arrivals.items() if node in after}


def _has_fewer_sensors(sender: Sender, before: Reading, new: Arrival) -> bool:
    """Whether channels are missing since the node was set up anew, with no sensor failing: none is blind."""
    is_sound = sender.was_reconfigured and not new.stream.health.get("failing_sensors")
    return is_sound and not before.values.keys() <= new.reading.values.keys()


def _rounds(
    db: Connection, state: SiteState, asset: WatchedAsset, arrivals: Mapping[str, list[Arrival]], now_ms: int
) -> list[NewRound]:
    for node, own in arrivals.items():
        _watch_twins(state, asset, state.senders[node], own[-1], now_ms)
    has_say = voting(
        asset.latest | {node: own[-1].reading for node, own in arrivals.items()}, asset.has_imports
    )
    latest = {label: reading for label, reading in asset.latest.items() if label in has_say}
    tracks = {label: asset.track(label) for label in has_say}
    stored = partial(readings.node_readings, db, asset.entry.row_id)
    return place_arrivals(asset.entry.asset, arrivals, latest, tracks, stored)


def _watch_twins(state: SiteState, asset: WatchedAsset, sender: Sender, new: Arrival, now_ms: int) -> None:
    """While two boards run under one name, raise a node alarm and give the other board a say too."""
    streams = sender.streams.values()
    if not (seen_ms := max(stream.twin_ms or 0 for stream in streams)):
        return
    present = now_ms <= stale_after(seen_ms, new.reading.interval_ms)
    if events := asset.watch.report_twins(sender.name, now_ms / 1000, present):
        state.recorder.changed(asset, events)
    asset.latest.pop(twin_label(sender.name), None)
    if not present:
        for stream in streams:
            stream.twin_ms = None
        return
    other = latest_streams(stream for stream in streams if stream is not new.stream).get(sender.name)
    if other and other.latest and other.asset == asset.id:
        asset.latest[twin_label(sender.name)] = other.latest


def _diagnose(
    state: SiteState, model: Model, rounds: Sequence[NewRound], rows: list[dict[str, Any]], now_ms: int
) -> Batch:
    """Diagnose the rounds, show their readings to the watches, and add these to `rows`."""
    found = judge([each.round for each in rounds], model, state.rule).diagnoses
    places = [
        (row, each.round.nodes.index(new.reading.source), new)
        for row, each in enumerate(rounds)
        for new in each.arrivals
    ]
    seen = verdicts(found, [slot for _, slot, _ in places], [row for row, _, _ in places])
    assets = [state.assets[each.round.asset.id] for each in rounds]
    trends = {}
    for (row, _, new), verdict in zip(places, seen, strict=True):
        if new.in_order:
            state.recorder.observe(assets[row], _observation(new, verdict, now_ms))
        trends[row] = assets[row].watch.trend
    found = with_trends(found, list(trends.values()))
    _add_rows(found, assets, places, rows)
    current = [row for row, each in enumerate(rounds) if each.is_newest and each.round.is_current(now_ms)]
    newest = {new.reading.source: (row, slot) for row, slot, new in places if new.in_order}
    return Batch([each.round for each in rounds], found, current, list(newest.values()), severities(assets))


def _observation(new: Arrival, verdict: Verdict, now_ms: int) -> Observation:
    reading, stream = new.reading, new.stream
    is_newest = new.number == stream.progress.newest  # the one reading that the node's health describes
    return Observation(
        source=reading.source,
        kind="node",
        time=reading.time_ms / 1000,
        values=reading.values,
        verdict=verdict,
        interval=reading.interval_ms / 1000,
        dated=reading.dated,
        arrived=now_ms / 1000,
        saturated=reading.saturated,
        sensor_failed=bool(stream.health.get("failing_sensors")) if is_newest else None,
    )


def _add_rows(
    found: Diagnoses,
    assets: Sequence[WatchedAsset],
    places: Iterable[tuple[int, int, Arrival]],
    rows: list[dict[str, Any]],
) -> None:
    outcomes, reliability = outcome_columns(found), found.reliability.round(4).tolist()
    for row, slot, new in places:
        rows.append(_row(assets[row], new) | outcomes[row] | {"reliability": reliability[row][slot]})


def _row(asset: WatchedAsset, new: Arrival) -> dict[str, Any]:
    row = readings.reading_row(asset.entry.row_id, new.key, new.reading, new.impossible)
    row.update(kind="node", digest=new.digest)
    return row


def _keep_latest(
    state: SiteState, asset: WatchedAsset, arrivals: Mapping[str, list[Arrival]], now_ms: int
) -> None:
    """Note each stream's latest reading, and hold each node's at the one asset that it now serves."""
    for node, own in arrivals.items():
        for new in own:
            if new.in_order and new.reading.dated and new.number > (new.stream.latest_number or 0):
                stream = new.stream
                stream.asset, stream.latest, stream.latest_number = asset.id, new.reading, new.number
        for stream in {new.stream for new in own}:
            stream.trust, stream.blind = asset.track(node)
        sender = state.senders[node]
        state.take_latest(sender)
        if len(sender.assets) > 1 and (newest := latest_streams(sender.streams.values()).get(node)):
            for left in (state.assets[other] for other in set(sender.assets.values()) - {newest.asset}):
                if node in left.latest or left is asset:
                    state.forget(left, node, now_ms)
    state.next_silence = min(state.next_silence, asset.watch.due)
    if not alike_but_for_rates(asset.watch.trend, asset.saved_trend):
        state.recorder.changed(asset)
