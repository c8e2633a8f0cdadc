"""An asset's figures, by the id of the element that shows each."""

from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet import charts
from evinet.charts import Figure
from evinet.fleet.history import History
from evinet.fleet.queries import AssetState
from evinet.gas import display_name

Floats = NDArray[np.float64]

_GAP_STEPS = 4


def asset_figures(state: AssetState, past: History, now: float) -> dict[str, Figure]:
    model, found = state.model, state.diagnoses
    figures = _over_time(past, now)
    if state.summary.diagnosis is not None:
        shares = found.probability[0], found.belief[0], found.plausibility[0], found.answer[0]
        figures["belief-now"] = charts.belief_figure(model.classes, *shares)
        figures["belief-now"]["layout"]["height"] = 130 + 20 * max(len(model.classes), 3)
        if model.is_gas:
            # The consensus comes last, so that it is drawn on top.
            names = [*(f"node {node}" for node in state.nodes), "consensus"]
            values = np.vstack([model.usable(state.values), found.readings])
            figures["triangle"] = charts.triangle_figure(values, None, names)
            figures["pentagon"] = charts.pentagon_figure(values, None, names)
            for place in ("triangle", "pentagon"):
                *nodes, consensus = figures[place]["data"]
                for trace, node in zip(nodes, state.nodes, strict=True):
                    look = _look(past, node)
                    trace["marker"] |= {"color": look.colour, "symbol": look.symbol, "size": 8}
                consensus["marker"] |= {"color": "#111", "symbol": "circle-open-dot", "size": 18}
                consensus["marker"]["line"] = {"width": 2}
    return figures


def _look(past: History, node: str) -> charts.Style:
    """A node looks the same in every figure. The first styles are left out: green would read as healthy."""
    order = list(past.sources)
    place = order.index(node) if node in order else len(order)
    look = charts.style((2, 6, 7, 3, 5, 1, 4, 0)[place % 8])
    return look._replace(dash=charts.style(place).dash)


def _with_gaps(times: Floats, values: Floats) -> tuple[list[datetime], Floats]:
    """Local times, and rows of NaN at both ends of each silence, so that nothing is drawn across it."""
    steps = np.diff(times)
    around = np.pad(steps, 1)
    usual = np.maximum(around[:-2], around[2:])
    gaps = np.flatnonzero((steps > _GAP_STEPS * usual) & (usual > 0))
    places = np.repeat(gaps + 1, 2)
    times = np.insert(times, places, np.column_stack([times[gaps], times[gaps + 1]]).ravel())
    return list(map(datetime.fromtimestamp, times.tolist())), np.insert(values, places, np.nan, axis=0)


def _over_time(past: History, now: float) -> dict[str, Figure]:
    if not len(past.times):
        return {}
    model = past.model
    # A line at the present draws the axis up to it, so that the silence of a stale asset shows. A "range"
    # would too, but each change of that undoes the user's zoom.
    present = f"{datetime.fromtimestamp(now):%Y-%m-%d %H:%M}"
    mark = {"type": "line", "x0": present, "x1": present, "yref": "paper", "y0": 0, "y1": 1}
    shapes = [mark | {"line": {"color": "#9aa5b1", "width": 1}}]

    lines: list[list[dict[str, Any]]] = [[] for _ in range(len(past.channels) + 1)]
    for node, trace in past.sources.items():
        times, table = _with_gaps(trace.times, np.column_stack([trace.values, trace.reliability]))
        stamps = [time.isoformat(" ", "seconds") for time in times]
        for traces, column in zip(lines, table.T, strict=True):
            if np.isfinite(column).any():
                traces.append(_line(node, _look(past, node), stamps, column))

    figures = {}
    unit = ", ppm" if model.is_gas else ""
    titles = [*(display_name(feature) + unit for feature in past.channels), "Reliability"]
    scales = [{"rangemode": "tozero"} if model.is_gas else {}] * len(past.channels) + [{"range": [0, 1.05]}]
    for place, (traces, title, scale) in enumerate(zip(lines, titles, scales, strict=True)):
        if traces:
            small: dict[str, Any] = {
                "height": 250,
                "showlegend": True,
                "shapes": shapes,
                "margin": {"l": 40, "r": 12, "t": 34, "b": 20},
            }
            figures[f"trend-{place}"] = charts.figure(
                traces, title, xaxis={"type": "date"}, yaxis=scale, **small
            )

    times, shares = _with_gaps(past.times, past.probability)
    order = np.argsort([name != model.normal for name in model.classes], kind="stable")  # green is healthy
    names = [model.classes[place] for place in order]
    figures["beliefs"] = charts.belief_trend_figure(times, names, np.nan_to_num(shares[:, order]))
    figures["beliefs"]["layout"] |= {
        "height": 310,
        "shapes": shapes,
        "margin": {"l": 50, "r": 12, "t": 30, "b": 20},
    }
    return figures


def _line(node: str, look: charts.Style, stamps: list[str], values: Floats) -> dict[str, Any]:
    # A reading between two failed ones has no line to show it.
    known = np.pad(np.isfinite(values), 1)
    marked = known[1:-1] & ~known[:-2] & ~known[2:]
    marked[:: max(1, len(values) // 8)] = True
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": charts.plain(node),
        "uid": node.encode().hex(),
        "x": stamps,
        "y": [float(f"{value:.5g}") if value == value else None for value in values.tolist()],
        "line": {"color": look.colour, "dash": look.dash, "width": 1.3},
        "marker": {"symbol": look.symbol, "size": (marked * 7).tolist(), "opacity": 1, "line": {"width": 0}},
    }
