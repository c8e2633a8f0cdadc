"""An asset's readings over a period, for charts. Where they are very many, the database thins them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, Row, Select, and_, cast, func, literal, select

from evinet.channels import CHANNELS
from evinet.store import schema

_READINGS = schema.readings.c
_AS_STORED = ("time_ms", "source", "kind", "made_up", "interval_ms", "other_channels")
_OUTCOME = ("condition", "urgency", "diagnosis", "risk", "judged_by", "shares")
_FETCHED_WHOLE = 5000  # readings. Beyond that, thinning costs less than fetching them
_URGENCY_STEPS = 1000

COLUMNS = (*_AS_STORED, *_OUTCOME, "first_ms", "last_ms", "readings", "reliability", *CHANNELS)


class Runs(NamedTuple):
    """Each of the `rows` has `COLUMNS`, and stands for a run of one source's readings, often of only one.

    It is the most urgent of them, with the highest of each channel and the lowest reliability.
    """

    rows: Sequence[Row[Any]]  # in order of time
    truncated: bool


def read_runs(
    db: Connection, asset_id: int, start_ms: int | None, end_ms: int | None, points: int, most: int
) -> Runs:
    """The latest `most` dated readings from `start_ms` to before `end_ms`. Thinning leaves `points` runs."""
    chosen = [_READINGS.asset_id == asset_id, _READINGS.dated, _READINGS.replaced_by.is_(None)]
    chosen += [] if start_ms is None else [_READINGS.time_ms >= start_ms]
    chosen += [] if end_ms is None else [_READINGS.time_ms < end_ms]
    latest = select(*_READINGS["time_ms", "other_channels"]).where(*chosen)
    within = latest.order_by(_READINGS.time_ms.desc()).limit(most + 1).subquery().c
    count, first_ms, last_ms, with_own_channels = db.execute(
        select(
            func.count(),
            func.min(within.time_ms),
            func.max(within.time_ms),
            func.count(within.other_channels),
        )
    ).one()
    if count > most:
        chosen.append(_READINGS.time_ms > first_ms)
    # The user's own channels are kept as JSON, whose highest values SQL cannot find alike in both databases.
    if count <= max(_FETCHED_WHOLE, points) or with_own_channels:
        query = _each_reading(chosen)
    else:
        query = _runs(asset_id, chosen, first_ms, (last_ms - first_ms) // points + 1)
    return Runs(db.execute(query.order_by(_READINGS.time_ms)).all(), count > most)


def _each_reading(chosen: Sequence[Any]) -> Select[Any]:
    run = _READINGS.time_ms.label("first_ms"), _READINGS.time_ms.label("last_ms"), literal(1)
    values = _READINGS[("reliability", *CHANNELS)]
    return select(*_READINGS[(*_AS_STORED, *_OUTCOME)], *run, *values).where(*chosen)


def _runs(asset_id: int, chosen: Sequence[Any], origin_ms: int, width_ms: int) -> Select[Any]:
    elapsed = _READINGS.time_ms - origin_ms
    urgency = cast((func.coalesce(_READINGS.urgency, -1) + 1) * _URGENCY_STEPS, BigInteger)
    # One number holds a reading's urgency and, below that, its time within the run. So the run's highest
    # says when its most urgent reading was taken.
    rank = urgency * width_ms + elapsed % width_ms
    values = _READINGS[("source", "time_ms", "reliability", *CHANNELS)]
    each = select((elapsed // width_ms).label("run"), rank.label("rank"), *values).where(*chosen).subquery().c
    runs = (
        select(
            each.source,
            (origin_ms + each.run * width_ms + func.max(each.rank) % width_ms).label("most_urgent_ms"),
            func.min(each.time_ms).label("first_ms"),
            func.max(each.time_ms).label("last_ms"),
            func.count().label("readings"),
            func.min(each.reliability).label("reliability"),
            *(func.max(each[name]).label(name) for name in CHANNELS),
        )
        .group_by(each.run, each.source)
        .subquery()
    )
    of_run = runs.c[("first_ms", "last_ms", "readings", "reliability", *CHANNELS)]
    is_most_urgent = and_(
        _READINGS.asset_id == asset_id,
        _READINGS.time_ms == runs.c.most_urgent_ms,
        _READINGS.source == runs.c.source,
        _READINGS.dated,
        _READINGS.replaced_by.is_(None),
    )
    # Every run has its reading. As an inner join, SQLite would search the runs once for each reading.
    joined = runs.outerjoin(schema.readings, is_most_urgent)
    return select(*_READINGS[(*_AS_STORED, *_OUTCOME)], *of_run).select_from(joined)
