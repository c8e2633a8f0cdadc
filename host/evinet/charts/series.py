"""Readings and beliefs: for one sample, and over time."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.channels import channel
from evinet.charts.look import INK, Figure, figure, plain, style
from evinet.gas import GASES

MAX_POINTS = 1000
_PERCENT = {"range": [0, 1], "tickformat": ".0%"}
_LOWEST_PPM = 0.1  # where zero is drawn on a logarithmic axis


def thinned(values: NDArray[np.float64], most: int = MAX_POINTS) -> NDArray[np.intp]:
    """Indices of at most `most` finite values that keep every peak and dip, and both ends."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) <= most:
        return rows
    runs = np.array_split(rows, (most - 2) // 2)
    extremes = [run[pick(values[run])] for run in runs for pick in (np.argmin, np.argmax)]
    return np.unique([rows[0], *extremes, rows[-1]])


def _stamps(times: Sequence[datetime], rows: NDArray[np.intp]) -> list[str]:
    """plotly.js ignores offsets, so every time is written as in the zone of the last."""
    zone = times[-1].tzinfo if len(times) else None
    return [
        f"{times[row].astimezone(zone) if zone else times[row]:%Y-%m-%d %H:%M:%S}" for row in rows.tolist()
    ]


def trend_figure(
    times: Sequence[datetime], values: ArrayLike, features: Sequence[str] = GASES, title: str = ""
) -> Figure:
    """Readings (N, F) at rising `times`, each line thinned to `MAX_POINTS`. Gases get a logarithmic axis."""
    is_gas = all(channel(name).is_gas for name in features)
    traces = []
    for number, column in enumerate(np.asarray(values, dtype=float).reshape(len(times), len(features)).T):
        if len(rows := thinned(column)):
            look = style(number)
            traces.append(
                {
                    "type": "scatter",
                    "mode": "lines+markers",
                    "name": plain(channel(features[number]).label),
                    "x": _stamps(times, rows),
                    "y": (np.maximum(column[rows], _LOWEST_PPM) if is_gas else column[rows]).tolist(),
                    "text": [f"{value:.6g}" for value in column[rows]],
                    "hoverinfo": "x+text+name",
                    "line": {"color": look.colour}
                    | ({"dash": look.dash} if len(rows) < 200 else {"width": 0.8}),
                    "marker": {
                        "symbol": look.symbol,
                        "size": 7,
                        "maxdisplayed": 40 if len(rows) < 40 else 14,
                        "line": {"color": INK, "width": 0.5},
                    },
                }
            )
    scale = {"type": "log", "dtick": "D2", "minorloglabels": "complete", "tickformat": "~r"} if is_gas else {}
    return figure(
        traces,
        title,
        y="ppm (0 is drawn at 0.1)" if is_gas else "",
        xaxis={"type": "date"},
        yaxis=scale,
        showlegend=True,
        height=310,
    )


def belief_bars_figure(labels: Sequence[str], classes: Sequence[str], probability: ArrayLike) -> Figure:
    """Several samples: one stacked bar of probabilities (N, classes) for each label."""
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": plain(name),
            "x": shares.round(3).tolist(),
            "text": [plain(name) if share >= 0.15 else "" for share in shares],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textfont": {
                "color": INK,
                "shadow": "0 0 3px white, 0 0 3px white, 0 0 3px white",
                "weight": 700,
            },
            "hoverinfo": "x+name",
            "marker": {"color": style(number).colour, "pattern": fill_pattern(number)},
        }
        for number, (name, shares) in enumerate(zip(classes, np.asarray(probability).T, strict=True))
    ]
    return figure(
        traces,
        xaxis=_PERCENT,
        yaxis=_listing([plain(label) + " " for label in labels]),
        barmode="stack",
        legend={"traceorder": "normal"},
        height=100 + 22 * len(labels),
    )


def fill_pattern(number: int) -> dict[str, object]:
    return {"shape": style(number).pattern, "fillmode": "overlay", "fgcolor": INK, "solidity": 0.12}


def _listing(names: list[str]) -> dict[str, object]:
    """An axis that lists `names` from the top down."""
    ticks = list(range(len(names)))
    return {"tickvals": ticks, "ticktext": names, "range": [len(names) - 0.5, -0.5], "zeroline": False}


def belief_figure(
    classes: Sequence[str],
    probability: ArrayLike,
    belief: ArrayLike,
    plausibility: ArrayLike,
    answer: ArrayLike,
    title: str = "",
) -> Figure:
    """One sample: a bar for each probability, solid if in the `answer`, and a whisker from belief to
    plausibility. The arguments hold one value a class."""
    middle, low, high = (np.asarray(array, dtype=float) for array in (probability, belief, plausibility))
    held = np.asarray(answer, dtype=bool)
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "y": np.flatnonzero(rows).tolist(),
            "x": middle[rows].round(4).tolist(),
            "width": 0.7,
            "marker": {"color": colour, "line": {"color": INK, "width": 0.6}, "pattern": {"shape": pattern}},
            "error_x": {
                "array": (high - middle)[rows].round(4).tolist(),
                "arrayminus": (middle - low)[rows].round(4).tolist(),
                "color": INK,
                "thickness": 1.2,
                "width": 3,
            },
            "text": [
                f"belief {b:.0%}, plausibility {p:.0%}" for b, p in zip(low[rows], high[rows], strict=True)
            ],
            "textposition": "none",
            "hoverinfo": "text",
        }
        for name, rows, colour, pattern in (
            ("in the answer", held, "#5b9bd0", ""),
            ("not in the answer", ~held, "#9aa5b1", "/"),
        )
    ]
    ticks = [f"{plain(name)}  {share:.0%} " for name, share in zip(classes, middle, strict=True)]
    return figure(
        traces,
        title,
        xaxis=_PERCENT,
        yaxis=_listing(ticks),
        barmode="overlay",
        height=(100 if title else 70) + 18 * len(classes),
    )
