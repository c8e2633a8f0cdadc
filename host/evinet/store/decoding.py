"""A reading as the host holds it, and turning many of them into arrays for the site's model."""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.alarms.rules import STALE_INTERVALS
from evinet.gas import MAX_PPM
from evinet.model import Model
from evinode import wire, wire_host

RECORD_HEAD = struct.Struct("<" + "".join(code for _, code in wire_host.RECORD_FIELDS))


class Reading(NamedTuple):
    """A node's record with its date. If it is not `dated`, `time_ms` is when it came."""

    time_ms: int
    interval_ms: int
    model_id: bytes
    record: bytes | bytearray
    node: str
    dated: bool = True
    stream_id: int = 0
    number: int = 0
    in_order: bool = True  # false if it fills a gap that had been given up

    def is_fresh(self, now_ms: int) -> bool:
        return self.dated and abs(now_ms - self.time_ms) <= STALE_INTERVALS * self.interval_ms


class Decoded(NamedTuple):
    """Arrays over readings, in the features of the site's model."""

    values: NDArray[np.float64]  # NaN: not measured
    masses: NDArray[np.uint16]
    novelty: NDArray[np.uint16]
    usable: NDArray[np.bool_]  # whether the node's own masses describe these values under this model
    senseless: NDArray[np.bool_]  # whether a value was impossible, and has been taken as not measured


@cache
def _record_type(n_values: int, n_masses: int) -> np.dtype[np.void]:
    head = [(name, "<" + code) for name, code in wire_host.RECORD_FIELDS]
    return np.dtype([*head, ("values", "<f4", (n_values,)), ("masses", "<u2", (n_masses,))])


class Decoder:
    """Reads records for `model`. `find_model` looks up the other models that nodes may still run."""

    def __init__(self, model: Model, find_model: Callable[[bytes], Model | None]) -> None:
        self.model = model
        self._id = model.id
        self._find_model = find_model
        self._shape = len(model.features), model.mass_words
        self._features: dict[bytes, tuple[str, ...]] = {}
        nothing = np.zeros(1, _record_type(*self._shape))
        nothing["values"] = np.nan
        self.blank = Reading(0, 0, model.id, nothing.tobytes(), "")

    def _features_of(self, model_id: bytes) -> tuple[str, ...]:
        if model_id[:4] == self._id[:4]:
            return self.model.features
        if model_id not in self._features and (other := self._find_model(model_id)):
            self._features[model_id] = other.features
        return self._features.get(model_id, ())

    def objection(self, series: wire.Series) -> str | None:
        """Why the readings of this series cannot be interpreted, if they cannot."""
        if not series.interval_ms:
            return "their interval is zero"
        if series.model_id == self._id:
            fits = (series.n_values, series.n_masses) == self._shape
        else:
            features = self._features_of(series.model_id)
            if not set(features) & set(self.model.features):
                return f"their model {series.model_id.hex()} is unknown, or measures other things"
            fits = series.n_values == len(features)
        return None if fits else "their shape does not match their model"

    def decode(self, model_ids: Sequence[bytes], records: Sequence[bytes]) -> Decoded:
        count = len(records)
        if model_ids.count(self._id) == count:
            table = np.frombuffer(b"".join(records), _record_type(*self._shape))
            values, usable = table["values"], np.ones(count, bool)
        else:
            table, usable = self._decode_mixed(model_ids, records)
            values = table["values"]
        with np.errstate(invalid="ignore"):  # a signalling NaN is a NaN like any other
            values = values.astype(np.float64)
        impossible = (values < 0) | (values > MAX_PPM) if self.model.is_gas else np.isinf(values)
        senseless = np.zeros(count, bool)
        if impossible.any():
            values[impossible] = np.nan
            senseless[:] = impossible.any(axis=1)
        return Decoded(values, table["masses"], table["novelty"], usable & ~senseless, senseless)

    def _decode_mixed(
        self, model_ids: Sequence[bytes], records: Sequence[bytes]
    ) -> tuple[NDArray[np.void], NDArray[np.bool_]]:
        table = np.zeros(len(records), _record_type(*self._shape))
        table["values"] = np.nan
        usable = np.zeros(len(records), bool)
        groups: dict[bytes, list[int]] = {}
        for row, model_id in enumerate(model_ids):
            groups.setdefault(model_id, []).append(row)
        for model_id, rows in groups.items():
            if model_id == self._id:
                table[rows] = np.frombuffer(b"".join([records[row] for row in rows]), table.dtype)
                usable[rows] = True
            elif features := self._features_of(model_id):
                layout = _record_type(len(features), 0)
                part = np.frombuffer(b"".join([records[row][: layout.itemsize] for row in rows]), layout)
                for column, feature in enumerate(self.model.features):
                    if feature in features:
                        table["values"][rows, column] = part["values"][:, features.index(feature)]
        return table, usable
