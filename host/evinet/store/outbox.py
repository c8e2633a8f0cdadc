"""Alarm events that wait for delivery. Each leaves the database only once it has arrived."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select, update

from evinet.store import schema
from evinet.store.database import Store
from evinet.store.rows import insert

_OUTBOX, _LAST_SENT = schema.outbox.c, schema.last_sent.c
_DELETED_AT_ONCE = 500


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


def count_letters(db: Connection, site: str) -> dict[str, int]:
    """By destination, how many letters wait or are held back."""
    query = select(_OUTBOX.destination, func.count().label("letters")).where(
        *schema.of_site(schema.outbox, site)
    )
    return {row.destination: row.letters for row in db.execute(query.group_by(_OUTBOX.destination))}


class Outbox:
    """One site's events that are due to one destination."""

    def __init__(self, store: Store, site: str, destination: str) -> None:
        self._store, self.destination = store, destination
        self._site_id = schema.id_of(site)
        self._with_held = _OUTBOX.site_id == self._site_id, _OUTBOX.destination == destination
        self._own = *self._with_held, _OUTBOX.held_for.is_(None)
        self._own_times = _LAST_SENT.site_id == self._site_id, _LAST_SENT.destination == destination

    def waiting(self, after: int = 0) -> list[Letter]:
        """The first 200 beyond a position."""
        query = select(*_OUTBOX[Letter._fields]).where(*self._own, _OUTBOX.position > after)
        with self._store.reading() as db:
            return list(map(Letter._make, db.execute(query.order_by(_OUTBOX.position).limit(200))))

    def count(self) -> int:
        with self._store.reading() as db:
            return db.scalar(select(func.count()).where(*self._own)) or 0

    def everything(self, db: Connection) -> list[Letter]:
        """All its letters in order, with those that a mute holds back."""
        query = select(*_OUTBOX[Letter._fields]).where(*self._with_held).order_by(_OUTBOX.position)
        return list(map(Letter._make, db.execute(query)))

    def last_sent(self, db: Connection) -> dict[str, int]:
        """See the table `last_sent`: Unix milliseconds, by subject."""
        rows = db.execute(select(_LAST_SENT.subject, _LAST_SENT.time_ms).where(*self._own_times))
        return {row.subject: row.time_ms for row in rows}

    def remove(self, positions: Sequence[int], sent: Mapping[str, int] | None = None) -> None:
        """Delete these letters and, in the same transaction, note when some subjects were `sent`."""
        own = {"site_id": self._site_id, "destination": self.destination}
        times = (own | {"subject": subject, "time_ms": ms} for subject, ms in (sent or {}).items())
        with self._store.writing() as db:
            for start in range(0, len(positions), _DELETED_AT_ONCE):
                some = _OUTBOX.position.in_(positions[start : start + _DELETED_AT_ONCE])
                db.execute(delete(schema.outbox).where(*self._own, some))
            insert(db, schema.last_sent, times, on_conflict="update")

    def forget(self, subjects: Iterable[str]) -> None:
        """These subjects will not be sent again."""
        with self._store.writing() as db:
            for subject in subjects:
                db.execute(delete(schema.last_sent).where(*self._own_times, _LAST_SENT.subject == subject))

    def discard(self) -> None:
        """Delete all that is kept for the destination."""
        with self._store.writing() as db:
            db.execute(delete(schema.outbox).where(*self._with_held))
            db.execute(delete(schema.last_sent).where(*self._own_times))
