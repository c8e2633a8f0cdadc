"""A history of readings, run through the same watch that the aggregator uses."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from evinet.alarms.alarm import Alarm, Event, utc_time
from evinet.alarms.observation import Observation, verdicts
from evinet.alarms.rules import DAY, YEAR
from evinet.alarms.watch import AssetWatch
from evinet.assets import UNKNOWN, Asset
from evinet.channels import channel, measured
from evinet.diagnosis import Context, Trend, diagnose, look_back
from evinet.diagnosis.context import joined
from evinet.diagnosis.unreadable import never_normal
from evinet.errors import EvinetError
from evinet.model import Model
from evinet.progress import report
from evinet.readings import SourceKind
from evinet.tables import Table

Floats = NDArray[np.float64]
_ROWS_AT_ONCE = 4096
_SPACINGS = 5  # that a log's interval is the median of


@dataclass
class Replay:
    """One asset's usable readings, oldest first, and what came of them."""

    asset: Asset
    channels: tuple[str, ...]  # the model's features, then the others
    times: Floats
    values: Floats  # (readings, channels), as the log has them
    conditions: list[int] = field(default_factory=list)  # of each reading, with the trend
    trends: list[Trend | None] = field(default_factory=list)  # after each reading
    events: list[Event] = field(default_factory=list)
    zones: list[tuple[float, tzinfo | None]] = field(default_factory=list)  # from when the log uses each

    @property
    def alarms(self) -> list[Alarm]:
        """Each alarm in its last state, in the order of raising."""
        latest = {event.alarm.id: event.alarm for event in self.events}
        return sorted(latest.values(), key=lambda alarm: alarm.raised)

    def trends_at(self, times: ArrayLike) -> list[Trend | None]:
        """The trend as it was at each of these times. NaN is the end of the log."""
        places = np.searchsorted(self.times, times, side="right") - 1
        return [self.trends[place] if place >= 0 else None for place in places.tolist()]

    def moment(self, seconds: float) -> datetime:
        """A time as the log would write it."""
        if not self.zones:
            return utc_time(seconds)
        _, zone = self.zones[max(bisect_right(self.zones, seconds, key=lambda each: each[0]) - 1, 0)]
        return utc_time(seconds).astimezone(zone) if zone else utc_time(seconds).replace(tzinfo=None)

    def records(self) -> Iterator[dict[str, Any]]:
        """Each alarm for JSON, with its escalations."""

        def text(seconds: float) -> str:
            return self.moment(seconds).isoformat()

        escalations = defaultdict(list)
        for event in self.events:
            if event.change == "escalated":
                escalations[event.alarm.id].append({"time": text(event.time), "reason": event.reason})
        for alarm in self.alarms:
            yield alarm.to_dict(text) | {
                "asset": self.asset.display_name,
                "escalations": escalations[alarm.id],
            }


def replay(
    model: Model,
    times: ArrayLike,
    values: ArrayLike,
    asset: Asset | None = None,
    others: Mapping[str, ArrayLike] | None = None,
    kind: SourceKind = "monitor",
    degassed: Sequence[float] = (),
) -> Replay:
    """Raise the alarms of a log: `times` (N,) in Unix seconds and `values` (N, features), in any order.

    `others` has further channels, each (N,). A row whose time is NaN takes its neighbour's. It may raise an
    alarm, but clears none.
    """
    times, others = np.asarray(times, np.float64), others or {}
    columns = [np.asarray(each, np.float64) for each in (values, *others.values())]
    channels, unreadable = (*model.features, *others), np.zeros(len(times), bool)
    log = _in_order(asset or Asset(""), channels, times, np.column_stack(columns), unreadable)
    return _replay_all(model, [log], kind, degassed)[0]


def replay_table(model: Model, table: Table) -> list[Replay]:
    """Replay each asset of a table. Rows without an asset are one more, named as the file."""
    moments, seconds = table.require_times(), table.seconds()
    channels = (*table.features, *table.others)
    assets, places = [*table.asset_records, Asset("")], table.asset_index % (len(table.asset_records) + 1)
    if (nameless := np.array([not asset.id for asset in assets])[places]).any():
        # The last of them may still say what fluid or compartment they are of.
        assets[-1] = replace(assets[places[nameless][-1]], id=PurePath(table.name).stem)
        places[nameless] = len(assets) - 1
    by_asset = np.argsort(places, kind="stable")
    logs, latest = [], float(np.fmax.reduce(seconds, initial=np.nan))
    for rows in np.split(by_asset, np.flatnonzero(np.diff(places[by_asset])) + 1) if len(table) else ():
        values = np.column_stack([table.sound_values[rows], *(each[rows] for each in table.others.values())])
        asset = assets[places[rows[0]]]
        logs.append(_in_order(asset, channels, seconds[rows], values, table.bad[rows], latest))
        del values  # as large as the table
        zones = logs[-1].replay.zones
        for row in rows[np.argsort(seconds[rows])]:
            if (moment := moments[row]) and (not zones or moment.tzinfo != zones[-1][1]):
                zones.append((float(seconds[row]), moment.tzinfo))
    if not any(len(log.dated) for log in logs):
        raise EvinetError(
            f"{table.name}: no row has both a date and a measurement; all zeros is a failed reading"
        )
    return _replay_all(model, logs, table.kind)


@dataclass
class _Log:
    """A replay that has yet to be run."""

    replay: Replay
    dated: NDArray[np.bool_]
    unreadable: NDArray[np.bool_]  # the rows with a value that could not be read
    end: float  # of the log, unusable rows included


def _in_order(
    asset: Asset,
    channels: tuple[str, ...],
    times: Floats,
    values: Floats,
    unreadable: NDArray[np.bool_],
    latest: float = np.nan,
) -> _Log:
    """The usable rows, oldest first. A row given twice counts once, or a glitch would confirm itself.

    An undated row takes its neighbour's time, or `latest` if no row has one.
    """
    dated = ~np.isnan(times)
    if not dated.any():
        if np.isnan(latest):
            return _Log(Replay(asset, channels, times[:0], values[:0]), dated[:0], unreadable[:0], -np.inf)
        times = np.full(len(times), latest)
    if np.sign(np.diff(times[dated])).sum() < 0:
        times, dated, values, unreadable = times[::-1], dated[::-1], values[::-1], unreadable[::-1]
    times = times[np.maximum.accumulate(np.where(dated, np.arange(len(times)), dated.argmax()))]
    gases = values[:, [channel(name).is_gas for name in channels]]
    usable = ~np.isnan(measured(channels, values)).all(axis=1) | ((gases >= 0).sum(axis=1) == 1)
    del gases
    rows = np.flatnonzero(usable)[np.argsort(times[usable], kind="stable")]
    later = np.flatnonzero(np.diff(times[rows]) == 0) + 1
    first, second = values[rows[later - 1]], values[rows[later]]
    rows = np.delete(rows, later[((first == second) | (np.isnan(first) & np.isnan(second))).all(axis=1)])
    return _Log(
        Replay(asset, channels, times[rows], values[rows]), dated[rows], unreadable[rows], float(times.max())
    )


def intervals(times: Floats) -> Floats:
    """A log does not state its interval. Take the usual spacing before or after, whichever is longer."""
    distinct, place = np.unique(times, return_inverse=True)
    if len(distinct) < 2:
        return np.full(len(times), YEAR)
    spacings = np.pad(np.diff(distinct), _SPACINGS, mode="reflect")
    usual = np.median(sliding_window_view(spacings, _SPACINGS), axis=1)
    return np.maximum(usual[:-_SPACINGS], usual[_SPACINGS:])[place]


def _replay_all(
    model: Model, logs: list[_Log], kind: SourceKind, degassed: Sequence[float] = ()
) -> list[Replay]:
    observations = _observations(model, logs, kind, degassed)
    for log in logs:
        _run(model, log, islice(observations, len(log.dated)), sorted(degassed))
    report("Replaying", 1.0)
    return [log.replay for log in logs]


def _observations(
    model: Model, logs: list[_Log], kind: SourceKind, degassed: Sequence[float]
) -> Iterator[Observation]:
    """Those of one log after another. They are diagnosed a few thousand at a time, to bound the memory."""
    channels, width, laboratory = logs[0].replay.channels, len(model.features), kind == "laboratory"
    times, values = joined([log.replay.times for log in logs]), joined([log.replay.values for log in logs])
    dated, unreadable = joined([log.dated for log in logs]), joined([log.unreadable for log in logs])
    spacing = np.zeros(len(times)) if laboratory else joined([intervals(log.replay.times) for log in logs])
    series = np.repeat(np.arange(len(logs)), [len(log.dated) for log in logs])
    assets = np.array([log.replay.asset for log in logs], object)[series]
    context = Context(dict(zip(channels[width:], values.T[width:], strict=True)), assets, times, laboratory)
    start = 0
    while start < len(times):
        stop = min(start + _ROWS_AT_ONCE, len(times))
        if laboratory:  # a sample is judged with its asset's earlier ones
            stop = int(np.searchsorted(series, series[stop - 1], side="right"))
        rows = slice(start, stop)
        features, part = values[rows, :width], context[rows]
        if laboratory:
            part = replace(part, past=look_back(model, features, part, series[rows], {0: degassed}))
        for first in range(0, stop - start, _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            report("Replaying", (start + first) / len(times))
            diagnoses = diagnose(model, features[some], context=part[some])
            found = verdicts(never_normal(diagnoses, unreadable[rows][some]))
            columns = (column[rows][some].tolist() for column in (times, values, spacing, dated))
            for verdict, time, row, interval, has_date in zip(found, *columns, strict=True):
                reading = dict(zip(channels, row, strict=True))
                yield Observation(kind, kind, time, reading, verdict, interval, has_date)
        start = stop


def _is_milder_sample_of_the_day(sample: Observation, earlier: Observation) -> bool:
    """Of a laboratory's samples of one day the worst counts, as in triage."""
    same_day = sample.kind == "laboratory" and sample.time // DAY == earlier.time // DAY
    return same_day and sample.verdict.condition < earlier.verdict.condition


def _run(model: Model, log: _Log, observations: Iterable[Observation], degassed: list[float]) -> None:
    result = log.replay
    last: Observation | None = None  # that the watch was shown, and that has a condition if any has
    watch, due, trend = AssetWatch(result.asset, model), np.inf, None
    for observation in observations:
        if observation.time > due:
            result.events += watch.tick(observation.time)
        while degassed and degassed[0] <= observation.time:
            watch.degassed(degassed.pop(0))
        if last is None or not _is_milder_sample_of_the_day(observation, last):
            result.events += watch.observe(observation)
            last = observation if last is None or observation.verdict.condition != UNKNOWN else last
        due = observation.time + observation.interval
        if (latest := watch.trend) != trend:  # equal trends share one object
            trend = latest
        result.trends.append(trend)
        least = trend.least_condition if trend else UNKNOWN
        result.conditions.append(max(observation.verdict.condition, least))
    if last is not None:
        result.events += [*watch.conclude(last), *watch.tick(log.end)]
