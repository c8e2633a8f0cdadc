"""The aggregator's own way to the stored readings: adding, looking up and deleting them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select

from evinet.store import schema
from evinet.store.database import Store

_WORTH_MOVING = 8  # readings of one asset that share the cost of its pages
_MOST_ARRIVALS = 48_000  # every query for a history looks through them all

_READINGS = schema.readings.c
_BY_NUMBER = select(_READINGS.number, _READINGS.record).where(
    _READINGS.stream_id == bindparam("stream"),
    _READINGS.number.between(bindparam("first"), bindparam("last")),
)
_BY_TIME = (
    select(*_READINGS["time_ms", "interval_ms", "model_id", "record", "stream_id"])
    .where(_READINGS.asset_id == bindparam("asset"), _READINGS.dated == 1)
    .where(_READINGS.time_ms.between(bindparam("start"), bindparam("end")))
    .order_by(_READINGS.time_ms)
)
_BY_SERIAL = (
    select(
        *_READINGS["stream_id", "time_ms", "interval_ms", "dated", "model_id", "record", "outcome", "serial"]
    )
    .where(_READINGS.asset_id == bindparam("asset"), _READINGS.time_ms >= bindparam("since"))
    .where(_READINGS.serial > bindparam("serial"))
    .order_by(_READINGS.serial)
)
_MOVE = insert(schema.readings).from_select(
    list(_READINGS.keys()), select(schema.arrivals).order_by(*schema.arrivals.c["asset_id", "time_ms"])
)


class Shelf:
    """In a SQLite file, scattered readings wait in `arrivals` until there are many, or one is sought."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting = int(bool(store.path))  # an earlier aggregator may have left some

    def _settle(self, db: Connection) -> None:
        if self._waiting:
            db.execute(_MOVE)
            db.execute(delete(schema.arrivals))
            self._waiting = 0

    def add(self, db: Connection, rows: Sequence[tuple[Any, ...]], assets: int, site_assets: int) -> None:
        """Store rows of the table `readings`, which concern `assets` of the site's assets."""
        if not self._store.path or len(rows) >= _WORTH_MOVING * assets:
            self._store.insert(db, schema.readings, rows)
            return
        self._store.insert(db, schema.arrivals, rows)
        self._waiting += len(rows)
        if self._waiting >= min(6 * _WORTH_MOVING * site_assets, _MOST_ARRIVALS):
            self._settle(db)

    def records(self, db: Connection, stream_id: int, first: int, last: int) -> dict[int, bytes]:
        self._settle(db)
        return {
            row[0]: row[1]
            for row in db.execute(_BY_NUMBER, {"stream": stream_id, "first": first, "last": last})
        }

    def of_period(self, db: Connection, asset_id: int, start_ms: int, end_ms: int) -> Sequence[Any]:
        """An asset's dated readings, in order of time."""
        self._settle(db)
        return db.execute(_BY_TIME, {"asset": asset_id, "start": start_ms, "end": end_ms}).all()

    def after(self, db: Connection, asset_id: int, serial: int, since_ms: int) -> Sequence[Any]:
        """The readings that the alarm logic saw after `serial`, in that order. None is before `since_ms`."""
        self._settle(db)
        return db.execute(_BY_SERIAL, {"asset": asset_id, "since": since_ms, "serial": serial}).all()

    def delete_before(self, db: Connection, asset_id: int, time_ms: int) -> int:
        self._settle(db)
        old = _READINGS.asset_id == asset_id, _READINGS.time_ms < time_ms
        return db.execute(delete(schema.readings).where(*old)).rowcount
