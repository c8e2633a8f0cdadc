"""Keeping each asset's alarm state, and the events that come of it, in the database.

Saving an asset's whole state for every reading would cost more than all the rest of the reading's way. So
each observation goes into a journal, and the state is saved when an alarm changes, and now and then. After a
restart, the saved state is shown the journal's later lines.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

from sqlalchemy import Connection

from evinet.alarms import AssetWatch, Event, Observation
from evinet.diagnosis import Trend
from evinet.fleet.imported import Assessment
from evinet.fleet.judging import Round, Track, voting
from evinet.fleet.trends import trend_to_json
from evinet.model import Model
from evinet.readings import Reading
from evinet.site.names import site_topic
from evinet.store import alarms, schema
from evinet.store.alarms import JournalLine, SavedWatch, StoredEvent
from evinet.store.assets import RegisterEntry
from evinet.store.outbox import Letter, add_letters

MQTT = "mqtt"  # the one destination that gets every event at once; the others call people

_JOURNAL_LINES_AN_ASSET = 64
_TRIM_EVERY = 1024


@dataclass(slots=True, eq=False)
class WatchedAsset:
    """All that the aggregator holds about one asset."""

    entry: RegisterEntry
    model: Model
    watch: AssetWatch
    reviewed: int = -1  # the revision of its entry that the watch has taken in
    has_imports: bool = False
    by_imports: Assessment | None = None  # how it stands by those
    is_assessed: bool = False  # that is worked out when it is first needed
    latest: dict[str, Reading] = field(default_factory=dict)  # by node
    saved_trend: Trend | None = None

    @property
    def id(self) -> str:
        return self.entry.asset.id

    def track(self, node: str) -> Track:
        return Track(self.watch.health(node), self.watch.blind(node))

    def is_made_up(self, node: str | None) -> bool:
        """Whether all that speaks for the asset, or for this node of it, is a demo sensor or a rehearsal."""
        if node:
            return node in self.latest and self.latest[node].made_up
        return any(reading.made_up for reading in voting(self.latest, self.has_imports).values())

    def round_at(self, time_ms: int) -> Round:
        readings = voting(self.latest, self.has_imports)
        return Round(self.entry.asset, time_ms, readings, {node: self.track(node) for node in readings})


class Recorder:
    """Gathers what a transaction does to the watches, and then writes it."""

    def __init__(self, site: str, destinations: Sequence[str]) -> None:
        self._site, self._site_id, self.destinations = site, schema.id_of(site), destinations
        self.next_line = self.next_event = 1
        self._events: list[tuple[WatchedAsset, Event]] = []
        self._lines: list[tuple[WatchedAsset, int, Observation]] = []
        self._to_save: dict[WatchedAsset, None] = {}
        self._first_unsaved: dict[WatchedAsset, int] = {}  # each one's oldest journal line, in that order
        self._trimmed_to = 0

    def changed(self, asset: WatchedAsset, events: Iterable[Event] = ()) -> None:
        """The watch was changed in a way that the journal does not hold."""
        self._events += [(asset, event._replace(id=_lasting_id(event))) for event in events]
        self._to_save[asset] = None

    def observe(self, asset: WatchedAsset, observation: Observation) -> None:
        self._lines.append((asset, self.next_line, observation))
        self.next_line += 1
        if events := asset.watch.observe(observation):
            self.changed(asset, events)

    def replay(self, asset: WatchedAsset, position: int, observation: Observation) -> None:
        """Show a watch a line of the journal that came after it was saved."""
        self._first_unsaved.setdefault(asset, position)
        if events := asset.watch.observe(observation):  # only if a new release judges differently
            self.changed(asset, events)

    def write(self, db: Connection, asset_count: int) -> list[Event]:
        """Write all that was gathered, and return the events."""
        lines = [line for line in self._lines if line[0] not in self._to_save]
        for asset, position, _ in lines:
            self._first_unsaved.setdefault(asset, position)
        for asset, position in self._first_unsaved.items():
            if position > self.next_line - _JOURNAL_LINES_AN_ASSET * asset_count:
                break
            self._to_save[asset] = None
        alarms.add_to_journal(
            db,
            self._site_id,
            (JournalLine(at, asset.entry.row_id, seen.to_json()) for asset, at, seen in lines),
        )
        if self._to_save:
            self._save_watches(db)
        events = self._write_events(db) if self._events else []
        self._events, self._lines, self._to_save = [], [], {}
        return events

    def _save_watches(self, db: Connection) -> None:
        saved = []
        for asset in self._to_save:
            self._first_unsaved.pop(asset, None)
            asset.saved_trend = asset.watch.trend
            trend, state = trend_to_json(asset.saved_trend), asset.watch.to_bytes()
            saved.append(SavedWatch(asset.entry.row_id, self.next_line, asset.reviewed, trend, state))
        alarms.write_watches(db, self._site_id, saved)
        needed_from = next(iter(self._first_unsaved.values()), self.next_line)
        if needed_from >= self._trimmed_to + _TRIM_EVERY:
            alarms.trim_journal(db, self._site_id, before=needed_from)
            self._trimmed_to = needed_from

    def _write_events(self, db: Connection) -> list[Event]:
        stored, letters = [], []
        for position, (asset, event) in enumerate(self._events, self.next_event):
            entry, alarm = asset.entry, event.alarm
            told = {"site": self._site, **event.to_dict()}
            told["alarm"]["asset_name"] = entry.asset.display_name
            told["alarm"]["made_up"] = asset.is_made_up(alarm.node)
            asset_id = schema.id_of(self._site, "asset", entry.merged_into or asset.id)
            cleared_ms = None if alarm.cleared is None else round(alarm.cleared * 1000)
            stored.append(StoredEvent(position, asset_id, round(alarm.raised * 1000), cleared_ms, told))
            topic, text = site_topic(self._site, asset.id, "alarm"), json.dumps(told)
            for destination in self.destinations:
                if destination == MQTT:
                    letters.append(Letter(destination, position, topic, text))
                elif event.change != "amended":  # more detail is no reason to call anyone
                    letters.append(Letter(destination, position, topic, text, entry.mute and entry.row_id))
        alarms.add_events(db, self._site_id, stored)
        add_letters(db, self._site_id, letters)
        self.next_event += len(stored)
        return [event for _, event in self._events]


def _lasting_id(event: Event) -> str:
    """An id that no other event gets, even once a restore has set the alarm's count of events back."""
    content = repr((event.change, event.time, event.reason)).encode()
    return f"{event.id}-{blake2b(content, digest_size=4).hexdigest()}"
