"""Alarm events that wait for delivery. Each leaves the database only once it has arrived."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select, update

from evinet.store import schema
from evinet.store.database import Store
from evinet.store.rows import insert

_OUTBOX = schema.outbox.c


class Letter(NamedTuple):
    """One event for one destination, such as "mqtt" or "webhook"."""

    destination: str
    position: int  # the event's
    topic: str
    json: str
    held_for: int | None = None  # the asset whose mute holds it back


def add_letters(db: Connection, site_id: int, letters: Iterable[Letter]) -> None:
    insert(db, schema.outbox, ({"site_id": site_id, **letter._asdict()} for letter in letters))


def release_letters(db: Connection, site_id: int, asset_ids: Set[int]) -> bool:
    """Let go what these assets' mutes held back, and return whether there was any."""
    holding = asset_ids & set(
        db.scalars(select(_OUTBOX.held_for).where(_OUTBOX.site_id == site_id).distinct())
    )
    for asset_id in holding:
        _release(db, site_id, asset_id)
    return bool(holding)


def _release(db: Connection, site_id: int, asset_id: int) -> None:
    """An alarm that was both raised and cleared under the mute is no news, and is left out."""
    held = _OUTBOX.site_id == site_id, _OUTBOX.held_for == asset_id
    changes, positions = defaultdict(set), defaultdict(list)
    for row in db.execute(select(_OUTBOX.position, _OUTBOX.json).where(*held)):
        event = json.loads(row.json)
        changes[event["alarm"]["id"]].add(event["change"])
        positions[event["alarm"]["id"]].append(row.position)
    for alarm_id, seen in changes.items():
        if {"raised", "cleared"} <= seen:
            db.execute(delete(schema.outbox).where(*held, _OUTBOX.position.in_(positions[alarm_id])))
    db.execute(update(schema.outbox).where(*held).values(held_for=None))


class Outbox:
    """One site's events that are due to one destination."""

    def __init__(self, store: Store, site: str, destination: str) -> None:
        self._store, self.destination = store, destination
        self._own = (
            _OUTBOX.site_id == schema.id_of(site),
            _OUTBOX.destination == destination,
            _OUTBOX.held_for.is_(None),
        )

    def waiting(self, after: int = 0) -> list[Letter]:
        """The first 200 beyond a position."""
        query = select(*_OUTBOX[Letter._fields]).where(*self._own, _OUTBOX.position > after)
        with self._store.reading() as db:
            return list(map(Letter._make, db.execute(query.order_by(_OUTBOX.position).limit(200))))

    def count(self) -> int:
        with self._store.reading() as db:
            return db.scalar(select(func.count()).where(*self._own)) or 0

    def remove(self, positions: Sequence[int]) -> None:
        with self._store.writing() as db:
            db.execute(delete(schema.outbox).where(*self._own, _OUTBOX.position.in_(positions)))
