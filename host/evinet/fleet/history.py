"""An asset's past readings and diagnoses, thinned for a chart."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.assets import CONDITIONS, UNKNOWN
from evinet.channels import CHANNELS, in_usual_order, measured
from evinet.fleet.queries import Queries
from evinet.model import Model
from evinet.store import outcomes
from evinet.store.readings import latest_rows

Floats = NDArray[np.float64]

MAX_HISTORY = 50_000
_COLUMNS = (
    *("time_ms", "source", "kind", "made_up", "interval_ms", "reliability", "condition", "urgency"),
    *("diagnosis", "risk", "judged_by", "shares", "other_channels", *CHANNELS),
)


@dataclass(frozen=True)
class Trace:
    """One source over time. Where readings are thinned, each value is the highest of those it stands for."""

    kind: str
    made_up: bool
    times: Floats
    values: Floats  # (points, channels)
    reliability: Floats  # likewise the lowest


@dataclass(frozen=True)
class History:
    """Times are Unix seconds. Where diagnoses are thinned, the most urgent stands for the rest."""

    model: Model
    channels: tuple[str, ...]  # the model's features, then every other channel that was measured
    sources: dict[str, Trace]
    times: Floats
    condition: NDArray[np.intp]  # an index into CONDITIONS, or -1
    diagnosis: NDArray[np.intp]  # a class, or -1
    probability: Floats  # (points, classes), like belief and plausibility; NaN without sound evidence
    belief: Floats
    plausibility: Floats
    readings: int  # how many it was made from
    truncated: bool  # whether the period holds older ones, beyond MAX_HISTORY


def history(
    queries: Queries,
    site: str,
    asset: str,
    start: float | None = None,
    end: float | None = None,
    points: int = 500,
) -> History | None:
    """An asset's dated readings from `start` to before `end`, thinned to `points`; None if no such asset."""
    if not (entry := next(iter(queries.entries(site, asset)), None)):
        return None
    model = queries.model_of(entry)
    start_ms, end_ms = (None if time is None else round(time * 1000) for time in (start, end))
    with queries.store.reading() as db:
        rows = latest_rows(db, _COLUMNS, entry.row_id, start_ms, end_ms, MAX_HISTORY + 1)
    kept = rows[:MAX_HISTORY][::-1]
    table = dict(zip(_COLUMNS, zip(*kept, strict=True) if kept else [()] * len(_COLUMNS), strict=True))
    times = np.array(table["time_ms"], np.float64) / 1000
    channels, values = _values(model, table)
    shown = _diagnoses_shown(table, times, points)
    condition, diagnosis = ([table[name][row] for row in shown] for name in ("condition", "diagnosis"))
    return History(
        model=model,
        channels=channels,
        sources=_traces(table, times, values, points),
        times=times[shown],
        condition=np.array([CONDITIONS.index(name) if name else UNKNOWN for name in condition], np.intp),
        diagnosis=np.array(
            [model.classes.index(c) if c in model.classes else -1 for c in diagnosis], np.intp
        ),
        **_shares(queries, model, table, shown),
        readings=len(kept),
        truncated=len(rows) > len(kept),
    )


def _values(model: Model, table: dict[str, Sequence[Any]]) -> tuple[tuple[str, ...], Floats]:
    count = len(table["time_ms"])
    columns = {name: np.array(table[name], np.float64) for name in CHANNELS}
    for row, text in enumerate(table["other_channels"]):
        for name, value in json.loads(text).items() if text else ():
            columns.setdefault(name, np.full(count, np.nan))[row] = value
    present = {name for name, column in columns.items() if np.isfinite(column).any()}
    channels = (*model.features, *in_usual_order(present - set(model.features)))
    values = np.column_stack([columns.get(name, np.full(count, np.nan)) for name in channels])
    return channels, measured(channels, values)


def _traces(table: dict[str, Sequence[Any]], times: Floats, values: Floats, points: int) -> dict[str, Trace]:
    sources, reliability = np.array(table["source"], str), np.array(table["reliability"], np.float64)
    traces = {}
    for source in sorted(set(table["source"])):
        (own,) = np.nonzero(sources == source)
        starts = _run_starts(times[own], points)
        traces[source] = Trace(
            kind=table["kind"][own[-1]],
            made_up=table["made_up"][own[-1]],
            times=np.maximum.reduceat(times[own], starts),
            values=np.fmax.reduceat(values[own], starts),
            reliability=np.fmin.reduceat(reliability[own], starts),
        )
    return traces


def _diagnoses_shown(table: dict[str, Sequence[Any]], times: Floats, points: int) -> NDArray[np.intp]:
    (judged,) = np.nonzero([packed is not None for packed in table["shares"]])
    # Nodes that report within moments of each other are diagnosed one by one, and the last had them all.
    apart_ms = np.diff(times[judged], append=np.inf) * 1000
    last = judged[apart_ms > np.array(table["interval_ms"], np.float64)[judged] / 20]
    urgency = np.array(table["urgency"], np.float64)[last]
    risk = np.nan_to_num(np.array(table["risk"], np.float64)[last], nan=-1)
    starts = _run_starts(times[last], points)
    sizes = np.diff(starts, append=len(last))
    by_run_and_urgency = np.lexsort((risk, np.nan_to_num(urgency, nan=-1), np.repeat(starts, sizes)))
    return last[by_run_and_urgency[starts + sizes - 1]]


def _run_starts(times: Floats, points: int) -> NDArray[np.intp]:
    """Where each run of sorted times starts that one point stands for."""
    if len(times) <= points:
        return np.arange(len(times))
    return np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], points, endpoint=False)))


def _shares(
    queries: Queries, model: Model, table: dict[str, Sequence[Any]], rows: NDArray[np.intp]
) -> dict[str, Floats]:
    """What a model with other classes judged is left out, like what had no sound evidence."""
    alike = {
        key for key in set(table["judged_by"]) if key and queries.catalogue[key].classes == model.classes
    }
    known = np.array(
        [table["judged_by"][row] in alike and table["risk"][row] is not None for row in rows], bool
    )
    shares = {}
    for name, part in outcomes.unpack_shares(
        len(model.classes), [table["shares"][r] for r in rows[known]]
    ).items():
        shares[name] = np.full((len(rows), len(model.classes)), np.nan)
        shares[name][known] = part
    return shares
