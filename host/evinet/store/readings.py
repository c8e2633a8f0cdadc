"""The table of readings: writing, finding and deleting its rows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from math import isfinite, isnan
from typing import Any, NamedTuple, TypedDict

from sqlalchemy import Connection, Row, Select, bindparam, delete, exists, select

from evinet.channels import CHANNELS
from evinet.readings import Reading
from evinet.store import schema
from evinet.store.rows import insert

_READINGS = schema.readings.c
_CHANNEL_NAMES = tuple(CHANNELS)

# What `reading_of` needs. A query must put these last, since the channels are taken from the row's end.
READING_COLUMNS = _READINGS[
    (
        *("source", "time_ms", "interval_ms", "dated", "made_up", "model_id", "masses", "novelty"),
        *("remarks", "other_channels", *_CHANNEL_NAMES),
    )
]

_DIGESTS = select(_READINGS.number, _READINGS.digest).where(
    _READINGS.stream_id == bindparam("stream"),
    _READINGS.number.between(bindparam("first"), bindparam("last")),
)


class ReadingKey(NamedTuple):
    """What a reading is known by, for ever."""

    stream_id: int  # a node's spool, or an import
    number: int


class Remarks(TypedDict, total=False):
    """What is seldom to be said of a reading."""

    saturated: Sequence[str]  # channels beyond their sensor's range
    impossible: dict[str, str]  # values that were taken as not measured
    problem: str  # why a row of a file could not be read or dated
    unreadable: bool  # one of the model's channels could not be read, so the others cannot prove it normal
    trend: str | None  # on the newest reading of a monitor's file: the bursts and rises that led up to it


def remarks_of(row: Row[Any]) -> Remarks:
    return json.loads(row.remarks) if row.remarks else {}


def digest_of(record: bytes) -> bytes:
    return blake2b(record, digest_size=8).digest()


def split_values(channels: Sequence[str], sent: Sequence[float]) -> tuple[dict[str, float], dict[str, float]]:
    """Of a node's 32-bit values, those that were measured, and those that their channel cannot have."""
    values, impossible = {}, {}
    for name, value in zip(channels, sent, strict=True):
        known = CHANNELS.get(name)
        if isfinite(value) and (not known or known.low <= value <= known.high):
            values[name] = float(f"{value:.7g}")  # so that 0.1 comes off the wire as 0.1
        elif not isnan(value):
            impossible[name] = value
    return values, impossible


def reading_row(
    asset_id: int, key: ReadingKey, reading: Reading, impossible: Mapping[str, float] | None = None
) -> dict[str, Any]:
    """The columns that hold a reading. Its values must be finite; give any others as `impossible`."""
    row: dict[str, Any] = {
        "asset_id": asset_id,
        "time_ms": reading.time_ms,
        "stream_id": key.stream_id,
        "number": key.number,
        "source": reading.source,
        "dated": reading.dated,
        "made_up": reading.made_up,
        "interval_ms": reading.interval_ms,
    }
    if reading.model_id:
        row.update(model_id=reading.model_id, masses=reading.masses, novelty=reading.novelty)
    if reading.saturated or impossible:
        as_text = {name: repr(value) for name, value in (impossible or {}).items()}  # JSON has no infinity
        row["remarks"] = json.dumps(Remarks(saturated=reading.saturated, impossible=as_text))
    if reading.values.keys() <= CHANNELS.keys():
        row.update(reading.values)
    else:
        row.update({name: value for name, value in reading.values.items() if name in CHANNELS})
        own = {name: value for name, value in reading.values.items() if name not in CHANNELS}
        row["other_channels"] = json.dumps(own)
    return row


def reading_of(row: Row[Any]) -> Reading:
    """From a row that ends with `READING_COLUMNS`."""
    columns = zip(_CHANNEL_NAMES, row[-len(_CHANNEL_NAMES) :], strict=True)
    values = {name: value for name, value in columns if value is not None}
    if row.other_channels:
        values.update(json.loads(row.other_channels))
    return Reading(
        source=row.source,
        time_ms=row.time_ms,
        values=values,
        interval_ms=row.interval_ms,
        dated=row.dated,
        made_up=row.made_up,
        model_id=row.model_id or b"",
        masses=row.masses or b"",
        novelty=row.novelty or 0,
        saturated=tuple(remarks_of(row).get("saturated", ())),
    )


def add_readings(db: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
    insert(db, schema.readings, rows)


def digests(db: Connection, stream_id: int, first: int, last: int) -> dict[int, bytes]:
    """By number, for the stored readings of one spool from `first` to `last`."""
    rows = db.execute(_DIGESTS, {"stream": stream_id, "first": first, "last": last})
    return {row.number: row.digest for row in rows}


def _of_period(
    columns: Sequence[str], asset_id: int, start_ms: int | None, end_ms: int | None
) -> Select[Any]:
    query = select(*_READINGS[tuple(columns)], *READING_COLUMNS).where(_READINGS.asset_id == asset_id)
    if start_ms is not None:
        query = query.where(_READINGS.time_ms >= start_ms)
    return query if end_ms is None else query.where(_READINGS.time_ms < end_ms)


def node_readings(db: Connection, asset_id: int, start_ms: int, end_ms: int) -> list[Reading]:
    """The dated readings of an asset's nodes from `start_ms` to before `end_ms`, in order of time."""
    query = _of_period(["kind"], asset_id, start_ms, end_ms).where(_READINGS.dated, _READINGS.kind == "node")
    return list(map(reading_of, db.execute(query.order_by(_READINGS.time_ms))))


def all_rows(
    db: Connection, asset_id: int, start_ms: int | None, end_ms: int | None
) -> Iterator[Sequence[Row[Any]]]:
    """Every column of an asset's readings, oldest first, a few thousand rows at a time."""
    named = {column.name for column in READING_COLUMNS}
    query = _of_period([c.name for c in _READINGS if c.name not in named], asset_id, start_ms, end_ms)
    query = query.order_by(_READINGS.time_ms, _READINGS.number).execution_options(yield_per=4096)
    return db.execute(query).partitions()


class SoundReading(NamedTuple):
    """A node's reading that could be judged, and how its asset stood then."""

    time_ms: int
    condition: str
    diagnosis: str | None


_LAST_SOUND = (
    select(*_READINGS[SoundReading._fields])
    .where(_READINGS.asset_id == bindparam("asset"), _READINGS.time_ms <= bindparam("now"))
    .where(_READINGS.dated, _READINGS.condition.is_not(None), _READINGS.reliability > 0)
    .order_by(_READINGS.time_ms.desc())
    .limit(1)
)


def last_sound_reading(db: Connection, asset_id: int, now_ms: int) -> SoundReading | None:
    row = db.execute(_LAST_SOUND, {"asset": asset_id, "now": now_ms}).first()
    return SoundReading._make(row) if row else None


def own_channels(db: Connection, asset_ids: Iterable[int]) -> set[str]:
    """The names of the channels in these assets' readings that have no column of their own."""
    names: set[str] = set()
    for asset_id in asset_ids:
        query = select(_READINGS.other_channels).where(
            _READINGS.asset_id == asset_id, _READINGS.other_channels.is_not(None)
        )
        for text in db.scalars(query.execution_options(yield_per=4096)):
            names.update(json.loads(text))
    return names


def delete_node_readings(db: Connection, asset_id: int, before_ms: int) -> int:
    """Delete the readings of an asset's nodes that are older, except each node's latest. Return how many."""
    streams = schema.streams.c
    is_latest = exists().where(streams.id == _READINGS.stream_id, streams.latest_number == _READINGS.number)
    old = _READINGS.asset_id == asset_id, _READINGS.time_ms < before_ms, _READINGS.kind == "node", ~is_latest
    return db.execute(delete(schema.readings).where(*old)).rowcount
