"""An asset's charts, by the id of the element that shows each. Those over time share one time axis."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet import charts
from evinet.assets import CONDITIONS, NORMAL, Limit
from evinet.channels import channel
from evinet.charts import Figure
from evinet.charts.look import INK
from evinet.fleet.history import History, Trace
from evinet.fleet.queries import AssetState
from evinet.gas import GASES, limits_for
from evinet.gas.limits import pick
from evinet.web.wording import local_time

Floats = NDArray[np.float64]
Line = dict[str, Any]  # a trace of plotly.js

_CONDITION_COLOURS = ("#2e8b62", "#2f6fb5", "#d99100", "#b3261e")
_MARK_COLOURS = {"critical": "#b3261e", "warning": "#d99100", "event": "#6a48a8"}
_SAMPLE_LOOK = charts.Style(INK, "diamond", "dot", "")
_DOTTED_UP_TO = 40  # points. A longer line has a dot only where a reading stands alone
_MARKS_ON_EVERY_CHART = 20  # the latest; all are on the chart of the condition


class Mark(NamedTuple):
    """An alarm that was raised, or work that was done."""

    time: float
    kind: str  # a key of _MARK_COLOURS
    label: str
    text: str


class Period(NamedTuple):
    start: float
    end: float


def looks_of(past: History) -> dict[str, charts.Style]:
    """A source looks the same in every chart. Green comes last, since it would read as healthy."""
    monitors = [name for name, trace in past.sources.items() if trace.kind != "laboratory"]
    looks = {
        name: charts.style((2, 6, 3, 5, 1, 7, 4, 0)[place % 8])._replace(dash=charts.style(place).dash)
        for place, name in enumerate(monitors)
    }
    return looks | {name: _SAMPLE_LOOK for name in past.sources if name not in looks}


def source_label(name: str, trace: Trace) -> str:
    return name + " (made up)" * trace.made_up


def duval_figures(state: AssetState) -> dict[str, Figure]:
    """None for a unit that is normal: Duval's figures have no zone for that."""
    zones, found = state.line.diagnosis["methods"], state.diagnoses
    if state.line.condition <= NORMAL or not zones:
        return {}
    gases, figures = pick(found.channels, found.values, GASES), {}
    for place, method, draw in (
        ("triangle", "duval_triangle_1", charts.triangle_figure),
        ("pentagon", "duval_pentagon_1", charts.pentagon_figure),
    ):
        if zones[method]:
            figures[place] = draw(gases, None, ["now"])
            figures[place]["layout"]["showlegend"] = False
            ring = {"color": "#111", "symbol": "circle-open-dot", "size": 18, "line": {"width": 2}}
            figures[place]["data"][-1]["marker"] |= ring
    return figures


def figures_over_time(
    state: AssetState, past: History, marks: Sequence[Mark], period: Period
) -> dict[str, Figure]:
    marks = sorted(mark for mark in marks if period.start <= mark.time <= period.end)
    uprights = list(map(_upright, marks[-_MARKS_ON_EVERY_CHART:]))

    def chart(title: str, lines: list[Line], yaxis: dict[str, Any], shapes: Iterable[Line] = ()) -> Figure:
        # The margins are fixed, so that a moment lies at the same place in every chart.
        return charts.figure(
            lines,
            title,
            xaxis={"type": "date", "range": _stamps(period), "automargin": False},
            yaxis=yaxis | {"fixedrange": True, "automargin": False},
            shapes=[*uprights, *shapes],
            margin={"l": 72, "r": 10, "t": 28, "b": 38},
            height=200,
            showlegend=False,
        )

    rows = [name.capitalize() for name in CONDITIONS] + ["Events"] * bool(marks)
    scale = {"tickvals": list(range(len(rows))), "ticktext": rows, "range": [-0.6, len(rows) - 0.4]}
    lines = [*_condition_lines(past, period), *([_mark_line(marks)] if marks else [])]
    figures = {"conditions": chart("Condition, as judged at the time", lines, scale | {"zeroline": False})}

    looks, limits = looks_of(past), limits_for(state.entry.asset)
    for place, name in enumerate(past.channels):
        columns = {source: trace.values[:, place] for source, trace in past.sources.items()}
        if lines := _source_lines(past, looks, columns):
            known, highest = channel(name), np.nanmax(np.concatenate(list(columns.values())))
            title = ", ".join(filter(None, [known.label, known.unit]))
            levels = _limit_lines(limits.get(name, Limit()), highest)
            figures[f"trend-{name}"] = chart(
                title, lines, {"rangemode": "tozero"} if known.is_gas else {}, levels
            )

    nodes = {name: trace.reliability for name, trace in past.sources.items() if trace.kind == "node"}
    if len(nodes) > 1:
        lines = _source_lines(past, looks, nodes)
        figures["reliability"] = chart("Reliability of each node", lines, {"range": [0, 1.05]})
    if np.isfinite(past.probability[~past.laboratory]).any():
        percent = {"range": [0, 1], "tickformat": ".0%"}
        figures["beliefs"] = chart("Probability of each class", _belief_areas(past, period), percent)
        figures["beliefs"]["layout"] |= {"showlegend": True, "height": 270, "hovermode": "x unified"}
        figures["beliefs"]["layout"]["margin"]["b"] = 90
    return figures


def _stamps(times: Iterable[float], bare_dates: bool = False) -> list[str]:
    """plotly.js knows no zones, so times are written on the server's clock."""
    convert = local_time if bare_dates else datetime.fromtimestamp
    return [convert(time).isoformat(" ", "seconds") for time in times]


def _numbers(values: Floats) -> list[float | None]:
    return [float(f"{value:.5g}") if value == value else None for value in values.tolist()]


def _upright(mark: Mark) -> Line:
    (when,) = _stamps([mark.time], bare_dates=True)
    look = {
        "color": _MARK_COLOURS[mark.kind],
        "width": 1,
        "dash": "dash" if mark.kind == "event" else "solid",
    }
    return {"type": "line", "x0": when, "x1": when, "yref": "paper", "y0": 0, "y1": 1, "line": look}


def _limit_lines(limit: Limit, highest: float) -> list[Line]:
    """A limit far above the readings is left out, since it would flatten them, and so are those far below."""
    levels = [(place, level) for place, level in enumerate(limit, 1) if level and level <= 2 * highest]
    return [
        {
            "type": "line",
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "y0": level,
            "y1": level,
            "line": {"color": _CONDITION_COLOURS[place], "width": 1, "dash": "dot"},
            "label": {
                "text": CONDITIONS[place],
                "textposition": "start",
                "yanchor": "top",
                "font": {"size": 10},
            },
        }
        for place, level in levels
        if level > highest / 6 or place == levels[-1][0]
    ]


def _mark_line(marks: Sequence[Mark]) -> Line:
    return {
        "mode": "markers",
        "x": _stamps((mark.time for mark in marks), bare_dates=True),
        "y": [len(CONDITIONS)] * len(marks),
        "hovertext": [charts.plain(f"{mark.label}: {mark.text[:80]}".removesuffix(": ")) for mark in marks],
        "hoverinfo": "x+text",
        "marker": {
            "size": 11,
            "color": [_MARK_COLOURS[mark.kind] for mark in marks],
            "symbol": ["square" if mark.kind == "event" else "triangle-up" for mark in marks],
        },
    }


def _source_lines(past: History, looks: dict[str, charts.Style], columns: dict[str, Floats]) -> list[Line]:
    """The laboratory's samples come last, so that they are drawn over the monitors' lines."""
    lines = []
    monitored = any(trace.kind != "laboratory" for trace in past.sources.values())
    for source, look in looks.items():
        if source not in columns or not np.isfinite(values := columns[source]).any():
            continue
        trace = past.sources[source]
        shared = {"name": charts.plain(source_label(source, trace)), "hoverinfo": "x+y+name"}
        style = {"line": {"color": look.colour, "dash": look.dash, "width": 1.4}}
        if trace.kind == "laboratory":
            points = {"x": _stamps(trace.times.tolist(), bare_dates=True), "y": _numbers(values)}
            marker = {"symbol": look.symbol, "size": 9, "color": INK, "line": {"color": "#fff", "width": 1}}
            mode = "markers" if monitored else "lines+markers"
            lines.append(shared | style | points | {"mode": mode, "marker": marker, "cliponaxis": False})
            continue
        # A point with no value breaks the line, so one goes wherever a reading went stale before the next.
        gaps = np.flatnonzero(trace.since[1:] > trace.until[:-1])
        times, values = (
            np.insert(trace.times, gaps + 1, trace.until[gaps]),
            np.insert(values, gaps + 1, np.nan),
        )
        lines.append(shared | style | {"mode": "lines", "x": _stamps(times.tolist()), "y": _numbers(values)})
        known = np.pad(np.isfinite(values), 1)
        dotted = known[1:-1] & (len(values) <= _DOTTED_UP_TO or ~known[:-2] & ~known[2:])
        if dotted.any():
            points = {"x": _stamps(times[dotted].tolist()), "y": _numbers(values[dotted])}
            lines.append(shared | points | {"mode": "markers", "marker": {"color": look.colour, "size": 5}})
    return lines


def _monitored_spans(past: History, period: Period) -> tuple[NDArray[np.intp], Floats, Floats]:
    """The points of the monitors, and from when to when each one's diagnosis stood."""
    rows = np.flatnonzero(~past.laboratory)
    starts = past.since[rows]
    return rows, starts, np.minimum(past.until[rows], np.append(starts[1:], max([period.end, *starts[-1:]])))


def _condition_lines(past: History, period: Period) -> list[Line]:
    """A bar for as long as a monitor's condition stood, and a diamond for each sample's."""
    rows, starts, ends = _monitored_spans(past, period)
    lines: list[Line] = []
    for condition, colour in enumerate(_CONDITION_COLOURS):
        shared = {"name": CONDITIONS[condition].capitalize(), "hoverinfo": "x+name"}
        if (own := past.condition[rows] == condition).any():
            joined = starts[own][1:] <= ends[own][:-1]
            first, last = starts[own][np.append(True, ~joined)], ends[own][np.append(~joined, True)]
            last = np.maximum(last, first + (period.end - period.start) / 300)  # or it would not be seen
            bars: Line = {"x": _stamps(np.column_stack([first, last, last]).ravel().tolist())}
            bars |= {"y": [condition, condition, None] * len(first)}
            lines.append(shared | bars | {"mode": "lines", "line": {"color": colour, "width": 12}})
        if len(times := past.times[past.laboratory & (past.condition == condition)]):
            points = {"x": _stamps(times.tolist(), bare_dates=True), "y": [condition] * len(times)}
            marker = {"symbol": "diamond", "size": 11, "color": colour, "line": {"color": INK, "width": 1}}
            lines.append(shared | points | {"mode": "markers", "marker": marker})
    return lines


def _belief_areas(past: History, period: Period) -> list[Line]:
    """Stacked steps, which fall to zero wherever evidence was lacking."""
    rows, starts, ends = _monitored_spans(past, period)
    before_gaps = np.flatnonzero(ends < np.append(starts[1:], np.inf))
    stamps = _stamps(np.insert(starts, before_gaps + 1, ends[before_gaps]).tolist())
    shares = np.insert(np.nan_to_num(past.probability[rows]), before_gaps + 1, 0, axis=0).round(3)
    classes = past.model.classes
    healthy_first = sorted(classes, key=lambda name: name != past.model.normal)  # which makes it green
    return [
        {
            "mode": "lines",
            "stackgroup": "classes",
            "name": charts.plain(name),
            "x": stamps,
            "y": shares[:, classes.index(name)].tolist(),
            "line": {"width": 0, "shape": "hv"},
            "fillcolor": charts.style(number).colour,
            "fillpattern": charts.fill_pattern(number),
        }
        for number, name in enumerate(healthy_first)
    ]
