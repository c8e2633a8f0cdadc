"""An asset's past readings and diagnoses, thinned for a chart.

A point stands for one reading or, where they are thinned, for a run of them. It has `since`, the time of
the first of those, and `until`, when the last goes stale. Evidence was lacking wherever one point's `until`
comes before the next one's `since`. Times are Unix seconds.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evinet.assets import CONDITIONS, UNKNOWN
from evinet.channels import CHANNELS, in_usual_order, measured
from evinet.fleet.queries import Queries
from evinet.model import Model
from evinet.readings import stale_after
from evinet.store import outcomes, runs

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]
Columns = Mapping[str, Sequence[Any]]

MAX_HISTORY = 150_000  # three nodes that have reported hourly for five years


class _Timing(NamedTuple):
    """Of each stored run: its most urgent reading, its first and its last, and when that one goes stale."""

    time: Floats
    since: Floats
    last: Floats
    until: Floats
    interval: Floats


@dataclass(frozen=True)
class Trace:
    """One source over time. Where readings are thinned, each value is the highest of those it stands for."""

    kind: str
    made_up: bool
    times: Floats
    since: Floats
    until: Floats
    values: Floats  # (points, channels)
    reliability: Floats  # likewise the lowest


@dataclass(frozen=True)
class History:
    """Where diagnoses are thinned, the most urgent stands for the rest."""

    model: Model
    channels: tuple[str, ...]  # the model's features, then every other channel that was measured
    sources: dict[str, Trace]
    times: Floats
    since: Floats
    until: Floats
    laboratory: NDArray[np.bool_]  # a sample speaks for its own moment, so its `until` is its time
    condition: NDArray[np.intp]  # an index into CONDITIONS, or -1
    diagnosis: NDArray[np.intp]  # a class, or -1
    probability: Floats  # (points, classes), like belief and plausibility; NaN without sound evidence
    belief: Floats
    plausibility: Floats
    readings: int  # how many it was made from
    thinned: bool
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
        rows, truncated = runs.read_runs(db, entry.row_id, start_ms, end_ms, points, MAX_HISTORY)
    table = dict(
        zip(runs.COLUMNS, zip(*rows, strict=True) if rows else [()] * len(runs.COLUMNS), strict=True)
    )
    channels, values = _values(model, table)
    sources, laboratory = (
        _rows_by_source(table),
        np.array([kind == "laboratory" for kind in table["kind"]], bool),
    )
    timing, readings = _timing(table, sources), sum(table["readings"])
    shown, shown_since, shown_until = _diagnoses_shown(table, timing, laboratory, points)
    condition, diagnosis = ([table[name][row] for row in shown] for name in ("condition", "diagnosis"))
    return History(
        model=model,
        channels=channels,
        sources={name: _trace(table, own, timing, values[own], points) for name, own in sources.items()},
        times=timing.time[shown],
        since=shown_since,
        until=shown_until,
        laboratory=laboratory[shown],
        condition=np.array([CONDITIONS.index(name) if name else UNKNOWN for name in condition], np.intp),
        diagnosis=np.array(
            [model.classes.index(c) if c in model.classes else -1 for c in diagnosis], np.intp
        ),
        **_shares(queries, model, table, shown),
        readings=readings,
        thinned=readings > len(rows) or any(len(own) > points for own in sources.values()),
        truncated=truncated,
    )


def _values(model: Model, table: Columns) -> tuple[tuple[str, ...], Floats]:
    count = len(table["time_ms"])
    columns = {name: np.array(table[name], np.float64) for name in CHANNELS}
    for row, text in enumerate(table["other_channels"]):
        for name, value in json.loads(text).items() if text else ():
            columns.setdefault(name, np.full(count, np.nan))[row] = value
    present = {name for name, column in columns.items() if np.isfinite(column).any()}
    channels = (*model.features, *in_usual_order(present - set(model.features)))
    values = np.column_stack([columns.get(name, np.full(count, np.nan)) for name in channels])
    return channels, measured(channels, values)


def _rows_by_source(table: Columns) -> dict[str, Rows]:
    """In order of name. A node that is itself named "laboratory" is kept apart from the samples."""
    rows = defaultdict(list)
    for row, key in enumerate(zip(table["source"], table["kind"], strict=True)):
        rows[key].append(row)
    names = Counter(name for name, _ in rows)
    return {
        f"{name} (node)" if kind == "node" and names[name] > 1 else name: np.array(rows[name, kind])
        for name, kind in sorted(rows)
    }


def _timing(table: Columns, sources: dict[str, Rows]) -> _Timing:
    time, since, last, interval = (
        np.array(table[name], np.float64) / 1000 for name in ("time_ms", "first_ms", "last_ms", "interval_ms")
    )
    steps = np.array(table["readings"]) - 1
    for own in sources.values():
        if table["kind"][own[0]] == "monitor":  # a file does not state its interval
            within_runs = (last - since)[own] / np.maximum(steps[own], 1)
            interval[own] = np.where(steps[own], within_runs, _usual_steps(last[own]))
    return _Timing(time, since, last, stale_after(last, interval), interval)  # type: ignore[arg-type]


def _usual_steps(times: Floats) -> Floats:
    """For each of the times, the median of the steps near it."""
    moments, places = np.unique(times, return_inverse=True)
    if len(moments) < 2:
        return np.zeros(len(times))
    steps = np.pad(np.diff(moments), (3, 4), "reflect")
    return np.median(sliding_window_view(steps, 7), axis=1)[places]


def _trace(table: Columns, rows: Rows, timing: _Timing, values: Floats, points: int) -> Trace:
    starts = _run_starts(timing.last[rows], points)
    reliability = np.array([table["reliability"][row] for row in rows.tolist()], np.float64)
    return Trace(
        kind=table["kind"][rows[-1]],
        made_up=any(table["made_up"][row] for row in rows.tolist()),
        times=np.maximum.reduceat(timing.last[rows], starts),
        since=timing.since[rows][starts],
        until=np.maximum.reduceat(timing.until[rows], starts),
        values=np.fmax.reduceat(values, starts),
        reliability=np.fmin.reduceat(reliability, starts),
    )


def _diagnoses_shown(
    table: Columns, timing: _Timing, laboratory: NDArray[np.bool_], points: int
) -> tuple[Rows, Floats, Floats]:
    """The rows whose diagnoses are shown, in order of time, and the `since` and `until` of each."""
    judged = np.array([packed is not None for packed in table["shares"]], bool)
    samples, monitored = np.flatnonzero(judged & laboratory), np.flatnonzero(judged & ~laboratory)
    # The asset has evidence for as long as any of its nodes is fresh.
    since, until = timing.since.copy(), timing.until.copy()
    since[monitored[::-1]] = np.minimum.accumulate(since[monitored[::-1]])
    until[monitored] = np.maximum.accumulate(until[monitored])
    # Nodes that report within moments of each other are diagnosed one by one, and the last had them all.
    monitored = monitored[np.diff(timing.time[monitored], append=np.inf) > timing.interval[monitored] / 20]

    urgency, risk = (np.nan_to_num(np.array(table[name], np.float64), nan=-1) for name in ("urgency", "risk"))
    most_urgent, firsts, lasts = [], [], []
    for rows in (samples, monitored):
        starts = _run_starts(timing.time[rows], points)
        sizes = np.diff(starts, append=len(rows))
        by_run_and_urgency = np.lexsort((risk[rows], urgency[rows], np.repeat(starts, sizes)))
        most_urgent.append(rows[by_run_and_urgency[starts + sizes - 1]])
        firsts.append(rows[starts])
        lasts.append(rows[starts + sizes - 1])
    shown = np.concatenate(most_urgent)
    order = np.argsort(shown)
    return shown[order], since[np.concatenate(firsts)[order]], until[np.concatenate(lasts)[order]]


def _run_starts(times: Floats, points: int) -> Rows:
    """Where each run of sorted times starts that one point stands for."""
    if len(times) <= points:
        return np.arange(len(times))
    return np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], points, endpoint=False)))


def _shares(queries: Queries, model: Model, table: Columns, rows: Rows) -> dict[str, Floats]:
    """What a model with other classes judged is left out, like what had no sound evidence."""
    judges = {key: queries.catalogue.get(key) for key in set(table["judged_by"])} | {model.id: model}
    alike = {key for key, judge in judges.items() if judge and judge.classes == model.classes}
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
