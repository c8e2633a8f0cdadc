"""The rows of revision 0001, turned into those of 0002."""

import json
import struct
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple

import sqlalchemy as sa

from evinet.alarms import Alarm, Observation, Verdict
from evinet.progress import counted
from evinet.readings import Reading
from evinet.store import schema
from evinet.store.models import BUILT_IN, FIRST_BUILT_IN_ID
from evinet.store.readings import ReadingKey, digest_of, reading_row, split_values

Rows = list[dict[str, Any]]

# A record began with its number, boot, uptime, time and novelty. Its values followed, as 32-bit floats.
_RECORD_HEAD = struct.Struct("<IIqqH")
# An outcome began with the model's id, the arrival, 9 bytes for the alarms, the diagnosis and the answer's
# bits. The shares followed, as they are still packed, and then the reliability.
_OUTCOME_HEAD = struct.Struct("<8sq9xbH")
_SCALE = 10_000
_HEALTH = (
    *("flags", "free_heap", "signal_dbm", "reset_cause", "sensor_errors", "failing_sensors", "mpy"),
    *("update_counter", "update_state", "update_offset"),
)


class _Model(NamedTuple):
    features: list[str]
    classes: list[str]
    normal: str | None


def _reference(model_id: bytes | None) -> bytes:
    return BUILT_IN if model_id in (None, FIRST_BUILT_IN_ID) else model_id


def _milliseconds(text: str) -> int:
    return round(datetime.fromisoformat(text).timestamp() * 1000)


class FirstRows:
    """Holds the small tables, so that they can be dropped. The readings are read as they are asked for."""

    def __init__(self, db: sa.Connection) -> None:
        self._db = db
        self._assets, self._streams, self._outbox = map(self._all, ("assets", "streams", "outbox"))
        self._watches = {row.asset_id: row for row in self._all("watches")}
        node_names = {row.id: row.name for row in self._all("nodes")}
        self._node_of_stream = {row.id: node_names[row.node_id] for row in self._streams}
        self._models = {}
        for row in self._all("models"):
            body = json.loads(row.json)["model"]
            self._models[row.id] = _Model(body["features"], body["classes"], body["normal"])

    def _all(self, table: str) -> list[sa.Row[Any]]:
        return list(self._db.execute(sa.text(f"SELECT * FROM {table}")))

    def readings(self) -> Iterator[tuple[Rows, Rows]]:
        """For each asset, its readings, and a journal of those that its saved alarm state had not seen."""
        query = sa.text(
            "SELECT * FROM readings WHERE asset_id = :id"
            " UNION ALL SELECT * FROM arrivals WHERE asset_id = :id"
        )
        positions = count(1)
        for asset in counted(self._assets, "Upgrading the database"):
            unseen = {}
            result = self._db.execute(query, {"id": asset.id}, execution_options={"yield_per": 5000})
            for part in result.partitions():
                readings = []
                for row in part:
                    reading, impossible = self._reading(row)
                    new = reading_row(asset.id, ReadingKey(row.stream_id, row.number), reading, impossible)
                    readings.append(
                        new | {"kind": "node", "digest": digest_of(row.record)} | self._outcome(row)
                    )
                    if row.serial > self._watches[asset.id].serial:
                        unseen[row.serial] = self._observation(row, reading)
                yield readings, []
            place = {"site_id": asset.site_id, "asset_id": asset.id}
            yield (
                [],
                [place | {"position": next(positions), "observation": unseen[at]} for at in sorted(unseen)],
            )

    def _reading(self, row: sa.Row[Any]) -> tuple[Reading, dict[str, float]]:
        # A model that was never stored was accepted only if it had the features of the one that judged.
        features = (self._models.get(row.model_id) or self._models[row.outcome[:8]]).features
        sent = struct.unpack_from(f"<{len(features)}f", row.record, _RECORD_HEAD.size)
        values, impossible = split_values(features, sent)
        *_, novelty = _RECORD_HEAD.unpack_from(row.record)
        node = self._node_of_stream[row.stream_id]
        reading = Reading(node, row.time_ms, values, row.interval_ms, bool(row.dated))
        return reading._replace(model_id=row.model_id, novelty=novelty), impossible

    def _outcome(self, row: sa.Row[Any]) -> dict[str, Any]:
        """The diagnosis stays as it was made. It has no condition, for there was none then."""
        model_id, _, best, answer = _OUTCOME_HEAD.unpack_from(row.outcome)
        model, shares = self._models[model_id], row.outcome[_OUTCOME_HEAD.size : -2]
        probability = dict(
            zip(model.classes, struct.unpack_from(f"<{len(model.classes)}H", shares), strict=True)
        )
        return {
            "diagnosis": model.classes[best] if best >= 0 else None,
            "risk": 1 - probability.get(model.normal or "", 0) / _SCALE if best >= 0 else None,
            "answer": "|".join(name for bit, name in enumerate(model.classes) if answer >> bit & 1),
            "reliability": int.from_bytes(row.outcome[-2:], "little") / _SCALE,
            "judged_by": model_id,
            "shares": shares,
        }

    def _observation(self, row: sa.Row[Any], reading: Reading) -> str:
        _, arrived_ms, _, _ = _OUTCOME_HEAD.unpack_from(row.outcome)
        return Observation(
            source=reading.source,
            kind="node",
            time=reading.time_ms / 1000,
            values=reading.values,
            verdict=Verdict(),
            interval=reading.interval_ms / 1000,
            dated=reading.dated,
            arrived=arrived_ms / 1000,
        ).to_json()

    def assets(self) -> Iterator[dict[str, Any]]:
        """An asset gets the model that its nodes last ran, whichever the site was last served with."""
        spoken = sorted((row for row in self._streams if row.asset), key=lambda row: row.time_ms)
        models = {(row.site_id, row.asset): row.model_id for row in spoken if row.model_id in self._models}
        numbers: Counter[int] = Counter()
        for row in sorted(self._assets, key=lambda row: row.name):
            numbers[row.site_id] += 1
            yield {
                "id": row.id,
                "site_id": row.site_id,
                "key": row.name,
                "number": numbers[row.site_id],
                "revision": 0,
                "name": row.name,
                "substation": "",
                "compartment": "main_tank",
                "fluid": "mineral",
                "model_id": _reference(models.get((row.site_id, row.name), self._watches[row.id].model_id)),
                "limits": "{}",
                "retired": False,
            }

    def streams(self) -> Iterator[dict[str, Any]]:
        same = (
            *("id", "site_id", "node_id", "epoch", "contiguous", "dropped", "missing", "heard_ms"),
            *("booted_ms", "newest", "boot", "uptime_ms", "trust", "asset"),
        )
        for row in self._streams:
            old = row._asdict()
            yield {name: old[name] for name in same} | {
                "health": json.dumps({name: old[name] for name in _HEALTH if old[name] is not None}),
                "blind": "[]",
                "latest_number": row.record and _RECORD_HEAD.unpack_from(row.record)[0],
                "latest_ms": row.time_ms,
            }

    def watches(self) -> Iterator[dict[str, Any]]:
        """The state itself is versioned, and is converted when an aggregator reads it."""
        for row in self._watches.values():
            yield {
                "asset_id": row.asset_id,
                "site_id": row.site_id,
                "position": 1,
                "revision": -1,
                "state": row.state,
            }

    def outbox(self) -> Iterator[dict[str, Any]]:
        for row in self._outbox:
            old = row._asdict()
            yield {"destination": old.pop("channel"), **old}

    def notes(self) -> Iterator[dict[str, Any]]:
        """An alarm held one note at a time. Each that it ever had is in an event, or waits to be taken in."""
        found = [
            (row.site_id, row.alarm_id, row.time_ms, row.name, row.note)
            for row in self._all("acknowledgements")
        ]
        for row in self._db.execute(sa.text("SELECT * FROM events WHERE change = 'acknowledged'")):
            alarm = json.loads(row.json)["alarm"]
            time_ms = _milliseconds(alarm["acknowledged"])
            found.append((row.site_id, row.alarm_id, time_ms, alarm["acknowledged_by"], alarm["note"]))
        names = ("site_id", "alarm_id", "time_ms", "author", "text")
        notes = (dict(zip(names, note, strict=True)) for note in found)
        return ({"id": schema.random_id(), **note} for note in notes if note["text"])

    def update_in_place(self) -> None:
        """Give the sites the new built-in model, and the alarms the keys that they lacked."""
        change = sa.text("UPDATE sites SET model_id = NULL WHERE model_id = :first")
        self._db.execute(change, {"first": FIRST_BUILT_IN_ID})
        for row in self._all("alarms"):
            old = json.loads(row.json)
            known = {name: old[name] for name in ("id", "asset", "node", "kind", "severity", "diagnosis")}
            blank = Alarm(**known, raised=0, updated=0, reasons=tuple(old["reasons"])).to_dict()
            change = sa.text("UPDATE alarms SET json = :json WHERE id = :id")
            self._db.execute(change, {"json": json.dumps(blank | old), "id": row.id})
