"""The past: an asset's readings and diagnoses for a chart, and every stored reading for an export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, select

from evinet.diagnosis.diagnosing import float32_digits
from evinet.fleet.queries import Queries, of_site
from evinet.model import Model
from evinet.store import outcomes, schema

Floats = NDArray[np.float64]

MAX_HISTORY = 50_000
_READINGS = schema.stored.c


@dataclass(frozen=True)
class Trace:
    """One node over time. Where readings are thinned, each value is the highest of those it stands for."""

    times: Floats
    values: Floats  # (points, features)
    reliability: Floats  # likewise the lowest


@dataclass(frozen=True)
class History:
    """Times are Unix seconds. Where diagnoses are thinned, the one of most risk stands for the rest."""

    model: Model
    nodes: dict[str, Trace]
    times: Floats
    diagnosis: NDArray[np.int8]  # a class, or -1
    probability: Floats  # (points, classes), like belief and plausibility; NaN where there is no diagnosis
    belief: Floats
    plausibility: Floats
    readings: int  # how many it was made from
    truncated: bool  # whether the period holds older ones, beyond MAX_HISTORY


def _of_period(columns: Sequence[str], asset_id: int, start: float | None, end: float | None) -> Select[Any]:
    query = select(*_READINGS[tuple(columns)]).where(_READINGS.asset_id == asset_id)
    if start is not None:
        query = query.where(_READINGS.time_ms >= round(start * 1000))
    return query if end is None else query.where(_READINGS.time_ms < round(end * 1000))


def _stream_owners(db: Connection, *conditions: Any) -> dict[int, tuple[str, int]]:
    """The node and the epoch of each stream."""
    streams, nodes = schema.streams.c, schema.nodes.c
    query = select(streams.id, nodes.name, streams.epoch).where(nodes.id == streams.node_id, *conditions)
    return {stream: (name, epoch) for stream, name, epoch in db.execute(query)}


def _bins(times: Floats, points: int) -> NDArray[np.intp]:
    """Where each run of sorted times starts that one point stands for."""
    if len(times) <= points:
        return np.arange(len(times))
    return np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], points, endpoint=False)))


def history(
    queries: Queries,
    site: str,
    asset: str,
    start: float | None = None,
    end: float | None = None,
    points: int = 500,
) -> History | None:
    """An asset's dated readings from `start` to before `end`, thinned to `points`; None if no such site."""
    if not (model := queries.model(site)):
        return None
    columns = ("time_ms", "stream_id", "serial", "interval_ms", "model_id", "record", "outcome")
    query = _of_period(columns, schema.id_of(site, "asset", asset), start, end).where(_READINGS.dated == 1)
    with queries.store.reading() as db:
        rows = db.execute(query.order_by(_READINGS.time_ms.desc()).limit(MAX_HISTORY + 1)).all()
        kept = rows[:MAX_HISTORY][::-1]
        times_ms, streams, serials, intervals, model_ids, records, blobs = (
            list(zip(*kept, strict=True)) or [()] * 7
        )
        owners = _stream_owners(db, schema.streams.c.id.in_(set(streams)))
        queries.catalogue.refresh(db)
    times = np.array(times_ms, np.float64) / 1000
    values = queries.catalogue.decoder(model.id).decode(model_ids, records).values
    judged = _under(model, queries.catalogue.models, blobs)

    traces, stream_ids = {}, np.array(streams, np.int64)
    for node in sorted({name for name, _ in owners.values()}):
        own = np.isin(stream_ids, [stream for stream, (name, _) in owners.items() if name == node])
        bins = _bins(times[own], points)
        reliability = np.minimum.reduceat(judged["reliability"][own], bins) / outcomes.SCALE
        measured = np.fmax.reduceat(model.usable(values[own]), bins)
        traces[node] = Trace(np.maximum.reduceat(times[own], bins), measured, reliability)

    # Of the diagnoses made for one moment, the last was made with the most nodes.
    moments = np.flatnonzero(np.diff(times, prepend=-np.inf) * 1000 > np.array(intervals) / 20)
    shown = _best_of_each(moments, np.array(serials))
    risk = np.nan_to_num(judged["verdict"]["risk"][shown], nan=-1)
    shown = shown[_best_of_each(_bins(times[shown], points), risk)]
    known = np.where(judged["diagnosis"][shown] >= 0, 1 / outcomes.SCALE, np.nan)[:, None]
    shares = (judged[name][shown] * known for name in ("probability", "belief", "plausibility"))
    return History(
        model, traces, times[shown], judged["diagnosis"][shown], *shares, len(kept), len(rows) > len(kept)
    )  # type: ignore[call-arg]


def _best_of_each(starts: NDArray[np.intp], score: NDArray[Any]) -> NDArray[np.intp]:
    """The place of the highest score in each run."""
    sizes = np.diff(starts, append=len(score))
    return np.lexsort((score, np.repeat(starts, sizes)))[starts + sizes - 1]


def _under(model: Model, models: dict[bytes, Model], blobs: Sequence[bytes]) -> NDArray[np.void]:
    """Outcomes in the classes of `model`. One that a model with other classes judged has no diagnosis."""
    blank = np.zeros(1, outcomes.outcome_type(len(model.classes)))
    blank["diagnosis"] = -1
    alike = {key for key, other in list(models.items()) if other.classes == model.classes}
    return outcomes.unpack(model, [blob if blob[:8] in alike else blank.tobytes() for blob in blobs])


def stored_readings(
    queries: Queries, asset: str | None = None, start: float | None = None, end: float | None = None
) -> Iterator[dict[str, Any]]:
    """Each reading with the diagnosis that was made for it, by site, asset and time, as of one moment.

    "readings" holds the node's own values. "time" is when it came if it is not "dated".
    """
    assets = select(schema.assets).where(*of_site(schema.assets, queries.site)).order_by(schema.assets.c.name)
    columns = ("time_ms", "stream_id", "number", "dated", "model_id", "record", "outcome")
    with queries.store.reading() as db:
        queries.catalogue.refresh(db)
        sites, owners = queries.site_rows(db), _stream_owners(db, *of_site(schema.streams, queries.site))
        for asset_id, site_id, name in sorted(db.execute(assets), key=lambda row: sites[row.site_id].name):
            if asset not in (None, name):
                continue
            query = _of_period(columns, asset_id, start, end).order_by(_READINGS.time_ms, _READINGS.serial)
            place = {"site": sites[site_id].name, "asset": name}
            for part in db.execute(query.execution_options(yield_per=4096)).partitions():
                for model_id, rows in groupby(part, lambda row: row.outcome[:8]):
                    yield from _spell_out(queries, model_id, list(rows), place, owners)


def _spell_out(
    queries: Queries,
    model_id: bytes,
    rows: list[Any],
    place: dict[str, str],
    owners: dict[int, tuple[str, int]],
) -> Iterator[dict[str, Any]]:
    decoder = queries.catalogue.decoder(model_id)
    classes, features = decoder.model.classes, decoder.model.features
    times_ms, streams, numbers, dated, model_ids, records, blobs = zip(*rows, strict=True)
    judged = outcomes.unpack(decoder.model, blobs)
    values = float32_digits(decoder.decode(model_ids, records).values)
    listed = np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
    times = np.datetime_as_string(np.array(times_ms, "datetime64[ms]"), timezone="UTC").tolist()
    chances = (judged["probability"] / outcomes.SCALE).tolist()
    reliabilities = (judged["reliability"] / outcomes.SCALE).tolist()
    best, bits = judged["diagnosis"].tolist(), judged["answer"].tolist()
    answers = {mask: [name for bit, name in enumerate(classes) if mask >> bit & 1] for mask in set(bits)}
    for row, stream in enumerate(streams):
        yield {
            **place,
            "node": owners[stream][0],
            "epoch": f"{owners[stream][1] % 2**64:016x}",
            "number": numbers[row],
            "time": times[row],
            "dated": bool(dated[row]),
            "readings": dict(zip(features, listed[row], strict=True)),
            "reliability": reliabilities[row],
            "diagnosis": classes[best[row]] if best[row] >= 0 else None,
            "answer": answers[bits[row]],
            "probability": dict(zip(classes, chances[row], strict=True)),
        }
