"""Keeping each asset's alarm state in the database.

Writing the whole state for every reading would cost more than the rest of its way. It is written when an
alarm changes and every so many readings; a restart shows it again the stored readings that came since.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, delete, select

from evinet.alarms import AssetWatch, Event
from evinet.site.names import site_topic
from evinet.store import outcomes, schema
from evinet.store.database import Store
from evinet.store.decoding import Decoder, Reading

SAVE_EVERY = 192


@dataclass(slots=True, eq=False)
class Asset:
    """An asset's alarm state and its nodes' latest readings. `serial` counts what the watch has seen."""

    name: str
    id: int
    watch: AssetWatch
    serial: int = 0
    saved_serial: int = 0
    since_ms: int = 0
    latest: dict[str, Reading] = field(default_factory=dict)


class AlarmChanges:
    """The events of one transaction, and the assets whose state it must save."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.unsaved: dict[str, Asset] = {}

    def add(self, asset: Asset, events: Sequence[Event]) -> None:
        self.events += events
        self.unsaved[asset.name] = asset

    def replay(self, asset: Asset, rows: Sequence[Row[Any]], decoder: Decoder, names: dict[int, str]) -> None:
        """Show a watch the `rows` that came after it was saved. `names` gives each stream's node."""
        if not rows:
            return
        streams, times, intervals, dated, model_ids, records, blobs, serials = zip(*rows, strict=True)
        found = outcomes.unpack(decoder.model, blobs)
        values = decoder.decode(model_ids, records).values.tolist()
        judged = zip(found["verdict"].tolist(), found["arrived_ms"].tolist(), strict=True)
        for row, (verdict, arrived_ms) in enumerate(judged):
            facts = times[row] / 1000, values[row], verdict, intervals[row] / 1000, bool(dated[row])
            if events := asset.watch.observe(names[streams[row]], *facts, arrived_ms / 1000):
                self.add(asset, events)  # only if a new release judges differently
        asset.serial = serials[-1]

    def write(
        self, store: Store, db: Connection, site: str, model_id: bytes, channels: Sequence[str], position: int
    ) -> None:
        """Save the states and the events, and queue the events from `position` on for each channel."""
        site_id, states = schema.id_of(site), []
        for asset in self.unsaved.values():
            asset.saved_serial = asset.serial
            asset.since_ms = max(
                (held.time_ms - held.interval_ms for held in asset.latest.values()), default=0
            )
            states.append((asset.id, site_id, model_id, asset.serial, asset.since_ms, asset.watch.to_bytes()))
        store.insert(db, schema.watches, states, on_conflict="replace")

        alarms, events, letters = {}, [], []
        for place, event in enumerate(self.events, position):
            alarm, told = event.alarm, {"site": site, **event.to_dict()}
            cleared_ms = None if alarm.cleared is None else round(alarm.cleared * 1000)
            facts = alarm.subject, alarm.severity, round(alarm.raised * 1000), cleared_ms
            asset_id, text = self.unsaved[alarm.asset].id, json.dumps(told)
            alarms[alarm.id] = (alarm.id, site_id, asset_id, *facts, json.dumps(told["alarm"]))
            events.append((event.id, site_id, place, alarm.id, event.change, text))
            topic = site_topic(site, alarm.asset, "alarm")
            # An amendment adds detail to an alarm, and is no reason to call anyone.
            wanted = [channel for channel in channels if channel != "webhook" or event.change != "amended"]
            letters += [(site_id, channel, place, topic, text) for channel in wanted]
        store.insert(db, schema.alarms, list(alarms.values()), on_conflict="replace")
        store.insert(db, schema.events, events, on_conflict="ignore")
        store.insert(db, schema.outbox, letters)

    def take_acknowledgements(
        self, db: Connection, requests: Sequence[Row[Any]], assets: dict[str, Asset]
    ) -> None:
        """Apply operators' acknowledgements, but none that was given before the alarm got worse."""
        for request in requests:
            asset = assets[request.asset]
            still_open = any(alarm.id == request.alarm_id for alarm in asset.watch.alarms)
            if still_open and request.escalations == count_escalations(db, request.alarm_id):
                when = request.time_ms / 1000
                self.add(asset, asset.watch.acknowledge(request.alarm_id, when, request.name, request.note))
            table = schema.acknowledgements
            same = table.c.alarm_id == request.alarm_id, table.c.escalations == request.escalations
            db.execute(delete(table).where(*same))


def count_escalations(db: Connection, alarm_id: str) -> int:
    events = schema.events.c
    return len(
        db.execute(select(events.id).where(events.alarm_id == alarm_id, events.change == "escalated")).all()
    )
