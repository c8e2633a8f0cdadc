"""Taking in what people have done since the last look: changes to the register, imports, acknowledgements."""

from collections.abc import Mapping
from dataclasses import replace

from sqlalchemy import Connection

from evinet.aggregator.state import SiteState
from evinet.aggregator.watching import WatchedAsset
from evinet.alarms import AssetWatch, Observation, Verdict, verdicts
from evinet.alarms.alarm import utc_time
from evinet.fleet.imported import Assessment, assess_imported
from evinet.site.register import GAS_REMOVING_EVENTS
from evinet.store import alarms
from evinet.store.assets import (
    LogLine,
    RegisterEntry,
    add_to_log,
    move_history,
    read_assets,
    read_log,
    write_assets,
)
from evinet.store.imports import Imported
from evinet.store.nodes import write_streams
from evinet.store.outbox import release_letters
from evinet.store.sites import next_revision, revision_of

_MONITOR_FILE_INTERVAL_S = 86400.0  # a monitor's readings are at most this far apart


def follow_register(db: Connection, state: SiteState, now_ms: int) -> bool:
    """Bring the watches up to date with the register. Return whether a mute has ended."""
    revision = revision_of(db, state.site_id)
    if revision == state.register_revision:
        return False
    entries = read_assets(db, state.site.name, changed_after=state.register_revision)
    state.register_revision = revision
    changed = [asset for entry in entries if (asset := _take_entry(state, entry)).reviewed < entry.revision]
    for asset in changed:
        if asset.entry.merged_into:
            _merge(db, state, asset, _merged_into(state, asset.id), now_ms)
    _review(db, state, changed, now_ms)
    unmuted = {asset.entry.row_id for asset in changed if not asset.entry.mute}
    released = release_letters(db, state.site_id, unmuted)
    for sender in state.senders.values():
        sender.assets = {sent: _merged_into(state, sent).id for sent in sender.assets}
    state.mutes = {asset: asset.entry.mute for asset in state.assets.values() if asset.entry.mute}
    return released


def _take_entry(state: SiteState, entry: RegisterEntry) -> WatchedAsset:
    model = state.catalogue[entry.asset.model_id or b""]
    if not (asset := state.assets.get(entry.asset.id)):
        asset = WatchedAsset(entry, model, AssetWatch(entry.asset, model, state.site.name))
        state.assets[asset.id] = asset
    elif entry.asset != asset.entry.asset:
        asset.watch.reconfigure(entry.asset, model)
    asset.entry, asset.model = entry, model
    return asset


def _merged_into(state: SiteState, asset_id: str) -> WatchedAsset:
    """The asset that now stands for this one."""
    asset = state.assets[asset_id]
    while asset.entry.merged_into:
        asset = state.assets[asset.entry.merged_into]
    return asset


def _merge(db: Connection, state: SiteState, asset: WatchedAsset, into: WatchedAsset, now_ms: int) -> None:
    move_history(db, asset.entry.row_id, into.entry.row_id)
    moved = [stream for stream in state.streams() if stream.asset == asset.id]
    for stream in moved:
        stream.asset = into.id
    write_streams(db, state.site.name, moved)
    into.latest.update(asset.latest)
    asset.latest.clear()


def _review(db: Connection, state: SiteState, assets: list[WatchedAsset], now_ms: int) -> None:
    """Show each watch its asset's new events, and what now stands from its imported readings."""
    if not assets:
        return
    site, now = state.site.name, now_ms / 1000
    by_row_id = {asset.entry.row_id: asset for asset in assets}
    for line in read_log(db, site, kinds=GAS_REMOVING_EVENTS):
        if (asset := by_row_id.get(line.asset_id)) and line.revision > asset.reviewed:
            asset.watch.degassed(line.time_ms / 1000)
    in_service = [asset.entry for asset in assets if asset.entry.in_service]
    assessments = assess_imported(db, state.catalogue, in_service, set(), utc_time(now).date())
    observations = _observations(assessments)
    for row_id, asset in by_row_id.items():
        asset.has_imports, asset.reviewed = row_id in assessments, asset.entry.revision
        asset.by_imports, asset.is_assessed = None, False
        if not asset.entry.in_service:
            state.recorder.changed(asset, asset.watch.retire(now))
            continue
        for reading in asset.latest.values() if asset.has_imports else ():
            if reading.made_up:
                state.recorder.changed(asset, asset.watch.forget(reading.source, now))
        latest, before = observations.get(row_id, (None, None))
        state.recorder.changed(asset, asset.watch.restate(latest, now, before))
        state.next_silence = min(state.next_silence, asset.watch.due)
        if asset.latest or asset.has_imports:
            state.untold[asset.id] = asset


def _observations(assessments: Mapping[int, Assessment]) -> dict[int, tuple[Observation, Observation | None]]:
    """By asset, the imported reading that it stands by, and the one before."""
    judged = {id(each.diagnoses): each.diagnoses for each in assessments.values()}
    seen = {key: verdicts(diagnoses) for key, diagnoses in judged.items()}
    return {
        row_id: (
            _observation(
                each.imported, seen[id(each.diagnoses)][each.line.row]._replace(condition=each.line.condition)
            ),
            each.before and _observation(each.before, Verdict()),
        )
        for row_id, each in assessments.items()
        if each.imported
    }


def _observation(imported: Imported, verdict: Verdict) -> Observation:
    reading = imported.reading
    interval = _MONITOR_FILE_INTERVAL_S if imported.kind == "monitor" else 0.0
    time = reading.time_ms / 1000
    return Observation(reading.source, imported.kind, time, reading.values, verdict, interval, reading.dated)


def end_mutes(db: Connection, state: SiteState, now_ms: int) -> None:
    """Take each mute whose time is up out of the register. `follow_register` then sends what it held back."""
    ended = [asset.id for asset, mute in state.mutes.items() if mute.until_ms <= now_ms]
    if not ended:
        return
    site = state.site.name
    revision = next_revision(db, site)
    entries = [entry for key in ended for entry in read_assets(db, site, key)]
    entries = [replace(each, mute=None) for each in entries if each.mute and each.mute.until_ms <= now_ms]
    write_assets(db, site, entries, revision)
    lines = (
        LogLine(entry.row_id, "mute", now_ms, now_ms, revision, "", "The mute ended.") for entry in entries
    )
    add_to_log(db, site, lines)


def take_acknowledgements(db: Connection, state: SiteState) -> None:
    """Apply operators' acknowledgements, but none that was given before the alarm got worse."""
    for request in alarms.waiting_acknowledgements(db, state.site_id):
        asset = state.assets[request.asset]
        still_open = any(alarm.id == request.alarm_id for alarm in asset.watch.alarms)
        if still_open and request.escalations == alarms.count_escalations(db, request.alarm_id):
            events = asset.watch.acknowledge(
                request.alarm_id, request.time_ms / 1000, request.name, request.note
            )
            state.recorder.changed(asset, events)
        alarms.remove_acknowledgement(db, request)
