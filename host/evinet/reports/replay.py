"""What `evinet replay` shows: a table of alarms, and a page with each as a bar above its readings."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.alarms.alarm import Alarm
from evinet.alarms.replay import Replay
from evinet.assets import CONDITIONS, UNKNOWN
from evinet.channels import Channel, channel, measured
from evinet.charts import Block, Figure, Grid, Section, figure, plain, style, thinned, write_page
from evinet.model import Model

_COLOURS = {"critical": "#c0341d", "warning": "#e69f00", "node": "#6b7683"}
_PANEL_PX, _LANE_PX, _GAP_PX = 105, 17, 14
_MOST_LANES = 24
_POINTS = 3000
_MOST_FIGURES = 50

HEADER = ("Asset", "Subject", "Kind", "Severity", "Raised", "Cleared", "Diagnosis", "Why")


def _time_text(replay: Replay, seconds: float) -> str:
    return replay.moment(seconds).isoformat(" ", "minutes")


def alarm_rows(replay: Replay) -> Iterator[tuple[str, ...]]:
    """Each alarm for people, under HEADER."""
    for alarm in replay.alarms:
        raised = _time_text(replay, alarm.raised)
        cleared = "still open" if alarm.cleared is None else _time_text(replay, alarm.cleared)
        why = alarm.reasons[0]
        if alarm.worsened is not None:
            why += f" Last escalated on {replay.moment(alarm.worsened).date()}."
        what = alarm.subject, alarm.kind, alarm.severity
        yield replay.asset.display_name, *what, raised, cleared, alarm.diagnosis or "", why


def summary(replay: Replay) -> str:
    """What was read, and what to do about each alarm that is still open."""
    name = replay.asset.display_name
    if not len(replay.times):
        return f"{name}: no usable reading, so its state is unknown."
    alarms = replay.alarms
    subjects = [alarm.subject for alarm in alarms]
    first, last = (replay.moment(time).date() for time in replay.times[[0, -1]])
    counts = (
        f"{name}: usable readings: {len(replay.times):,}, from {first} to {last}; "
        f"asset alarms: {subjects.count('asset')}; node alarms: {subjects.count('node')}."
    )
    return " ".join([counts, *dict.fromkeys(alarm.action for alarm in alarms if alarm.cleared is None)])


def write_plot(path: str | Path, name: str, model: Model, replays: Sequence[Replay]) -> None:
    """Assets with alarms come first. Beyond the first fifty, an asset has its table but no figure."""
    sections = []
    for place, replay in enumerate(sorted(replays, key=lambda replay: not replay.events)):
        blocks: list[Block] = [summary(replay)]
        if len(replay.times) and place < _MOST_FIGURES:
            blocks.append(replay_figure(replay, model))
        if replay.events:
            numbers = {alarm.id: number for number, alarm in enumerate(replay.alarms, 1)}
            rows = [
                (
                    numbers[e.alarm.id],
                    f"{e.alarm.subject}: {e.alarm.kind}",
                    _time_text(replay, e.time),
                    e.change,
                    e.reason,
                )
                for e in replay.events
            ]
            blocks.append(
                Grid(("No.", "Alarm", "Time", "Change", "Why"), sorted(rows, key=lambda row: row[0]))
            )
        sections.append(Section(replay.asset.display_name, blocks))
    write_page(path, f"Alarms in {name}", sections)


def replay_figure(replay: Replay, model: Model) -> Figure:
    """Panels on one time axis: the alarms, the model's channels and any in an alarm, and the condition."""
    shown = {*model.features, *(name for alarm in replay.alarms for name in alarm.features)}
    conditions = np.where(np.array(replay.conditions) == UNKNOWN, np.nan, replay.conditions)
    panels: list[tuple[Channel | None, NDArray[np.float64]]] = [
        (channel(name), column)
        for name, column in zip(replay.channels, measured(replay.channels, replay.values).T, strict=True)
        if name in shown and not np.isnan(column).all()
    ]
    panels.append((None, conditions))
    alarms = replay.alarms
    lanes = min(max(len(alarms), 1), _MOST_LANES)
    height = _LANE_PX * lanes + (_PANEL_PX + _GAP_PX) * len(panels)

    traces = [_bar(replay, alarm, number) for number, alarm in enumerate(alarms)]
    axes: dict[str, Any] = {
        "yaxis": {
            "domain": [1 - _LANE_PX * lanes / height, 1],
            "range": [lanes - 0.5, -0.5],
            "visible": False,
        }
    }
    for place, (shown_channel, column) in enumerate(panels):
        feature = shown_channel.name if shown_channel else None
        axis, bottom = place + 2, (len(panels) - 1 - place) * (_PANEL_PX + _GAP_PX)
        axes[f"yaxis{axis}"] = {
            "domain": [bottom / height, (bottom + _PANEL_PX) / height],
            "gridcolor": "#e3e7ec",
        } | _axis(shown_channel)
        rows = thinned(column, _POINTS)
        dot = {"color": style(2).colour, "size": 2.5 if len(rows) > 200 else 6}
        traces.append(_points(replay, rows, column, axis) | {"marker": dot, "hoverinfo": "x+y"})
        causes = [alarm.raised for alarm in alarms if alarm.subject == "asset" and feature == _cause(alarm)]
        ring = {"symbol": "circle-open", "size": 13, "color": _COLOURS["critical"], "line": {"width": 2}}
        rows = np.searchsorted(replay.times, causes).clip(max=len(column) - 1)
        traces.append(_points(replay, rows, column, axis) | {"marker": ring, "hoverinfo": "skip"})
    time_axis = {"type": "date", "anchor": f"y{len(panels) + 1}", "showspikes": True, "spikemode": "across"}
    return figure(
        traces, xaxis=time_axis | {"spikethickness": 1}, height=height + 60, showlegend=False, **axes
    )


def _cause(alarm: Alarm) -> str | None:
    """The channel whose panel shows the raising, or None for that of the condition."""
    return alarm.features[0] if alarm.kind in ("burst", "rise") else None


def _axis(shown: Channel | None) -> dict[str, Any]:
    if shown is None:
        return {
            "range": [-0.4, 3.4],
            "tickvals": [0, 1, 2, 3],
            "ticktext": CONDITIONS,
            "zeroline": False,
            "automargin": True,
        }
    title = f"{shown.label} ({shown.unit})" if shown.unit else shown.label
    rangemode = "tozero" if shown.is_gas else "normal"
    return {"title": {"text": plain(title), "font": {"size": 12}}, "rangemode": rangemode}


def _stamps(replay: Replay, times: Iterable[float]) -> list[str]:
    return [f"{replay.moment(time):%Y-%m-%d %H:%M:%S}" for time in times]


def _points(replay: Replay, rows: NDArray[np.intp], column: NDArray[np.float64], axis: int) -> dict[str, Any]:
    x = _stamps(replay, replay.times[rows].tolist())
    y = [float(f"{value:.5g}") for value in column[rows].tolist()]
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "yaxis": f"y{axis}"}


def _bar(replay: Replay, alarm: Alarm, number: int) -> dict[str, Any]:
    """Its label says what its colour does, and stands on the side with more room."""
    first, last = replay.times[[0, -1]]
    end = max(last, alarm.raised) if alarm.cleared is None else alarm.cleared
    label = f" {number + 1} {alarm.kind}{', critical' * (alarm.severity == 'critical')} "
    colour = _COLOURS["node" if alarm.node else alarm.severity]
    return {
        "type": "scatter",
        "mode": "lines+markers+text",
        "x": _stamps(replay, [alarm.raised, end]),
        "y": [number % _MOST_LANES] * 2,
        "text": [label, ""] if alarm.raised - first > last - end else ["", label],
        "textposition": ["middle left", "middle right"],
        "cliponaxis": False,
        "line": {"color": colour, "width": 3 if alarm.node else 7},
        "marker": {
            "color": colour,
            "symbol": ["diamond", "triangle-right" if alarm.cleared is None else "square"],
            "size": 9,
        },
        "hovertext": "<br>".join(map(plain, alarm.reasons)),
        "hoverinfo": "x+text",
    }
