"""Duval's triangles and pentagons, drawn from the zones that decide, with samples on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.channels import channel
from evinet.charts.look import INK, Figure, figure, plain, style
from evinet.gas import CLASSES, METHOD_TITLES, PENTAGONS, TRIANGLES
from evinet.gas.pentagons import AXES_DEGREES

Points = NDArray[np.float64]

_CORNERS = np.array([[50, 50 * 3**0.5], [100, 0], [0, 0]]) / 100  # of the top, right and left gas
_FILLS = {
    "PD": "#d9eefb",
    "D1": "#dbe8f4",
    "D2": "#f3e0ec",
    "T1": "#faf6d2",
    "O": "#faf6d2",
    "T2": "#fcebc8",
    "C": "#fcebc8",
    "T3": "#f9dcc8",
    "T3-H": "#f9dcc8",
    "S": "#ddf2ea",
}
_NARROW = 2.0  # a zone with less room than this has its name outside, on an arrow


def triangle_figure(
    values: ArrayLike,
    labels: Sequence[str] | None = None,
    classes: Sequence[str | None] | None = None,
    method: str = "duval_triangle_1",
) -> Figure:
    """Samples (N, 5) in a triangle. `labels` show on hovering, and `classes` give each its marker."""
    triangle = TRIANGLES[method]
    zones = [(zone, np.array(outline) @ _CORNERS) for zone, outline in triangle.outlines]
    notes = []
    for side, gas in enumerate(triangle.gases):
        # Each gas's scale runs clockwise, along the side that ends in its corner.
        start, end = 100 * _CORNERS[side - 1], 100 * _CORNERS[side]
        outward = np.array([start[1] - end[1], end[0] - start[0]]) / 100
        notes += [
            _note(start + (end - start) * p / 100 + 3.5 * outward, str(p), 10) for p in (20, 40, 60, 80)
        ]
        notes.append(
            _note(
                start + (end - start) * (0.3, 0.7, 0.5)[side] + (13, 13, 9)[side] * outward,
                f"% {channel(gas).label}",
                12,
            )
        )
    points = triangle.points(np.atleast_2d(np.asarray(values, dtype=float))) @ _CORNERS
    return _zoned_figure(method, zones, notes, _markers(points, labels, classes), [-3, 103], [-13, 92])


def pentagon_figure(
    values: ArrayLike,
    labels: Sequence[str] | None = None,
    classes: Sequence[str | None] | None = None,
    method: str = "duval_pentagon_1",
) -> Figure:
    """Samples (N, 5) in a pentagon. `labels` show on hovering, and `classes` give each its marker."""
    pentagon = PENTAGONS[method]
    zones = [(zone, np.array(outline, dtype=float)) for zone, outline in pentagon.outlines]
    notes = [
        _note(np.array([46 * np.cos(angle), 43.5 * np.sin(angle)]), channel(gas).label, 12)
        for gas, angle in zip(AXES_DEGREES, np.radians(list(AXES_DEGREES.values())), strict=True)
    ]
    points = pentagon.points(np.atleast_2d(np.asarray(values, dtype=float)))
    return _zoned_figure(method, zones, notes, _markers(points, labels, classes), [-50, 50], [-39, 47])


def _note(point: Points, text: str, size: int) -> dict[str, Any]:
    x, y = point.round(2).tolist()
    return {"x": x, "y": y, "text": text, "showarrow": False, "font": {"size": size}}


def _roomiest(outline: Points) -> tuple[Points, float]:
    """The point of a polygon that is farthest from its sides, and how far that is."""
    steps = np.linspace(outline.min(axis=0), outline.max(axis=0), 26)[1:-1]
    grid = np.stack(np.meshgrid(*steps.T), axis=-1).reshape(-1, 1, 2)
    start, end = outline - grid, np.roll(outline, -1, axis=0) - grid
    turn = np.arctan2(start[..., 0] * end[..., 1] - start[..., 1] * end[..., 0], (start * end).sum(axis=2))
    side = end - start
    along = np.clip(-(start * side).sum(axis=2) / (side**2).sum(axis=2), 0, 1)
    room = np.linalg.norm(start + along[..., None] * side, axis=2).min(axis=1) * (abs(turn.sum(axis=1)) > 3)
    return grid[room.argmax(), 0], float(room.max())


def _markers(
    points: Points, labels: Sequence[str] | None, classes: Sequence[str | None] | None
) -> list[dict[str, Any]]:
    classes = classes or [None] * len(points)
    drawn = np.flatnonzero(np.isfinite(points).all(axis=1)).tolist()
    names = [name for name in dict.fromkeys([*CLASSES, *classes]) if name in classes]
    traces = []
    for number, name in enumerate(names):
        rows = [row for row in drawn if classes[row] == name]
        look = style(name if name in CLASSES else len(CLASSES) + number)
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": plain(name or "sample"),
                "showlegend": name is not None,
                "x": points[rows, 0].round(2).tolist(),
                "y": points[rows, 1].round(2).tolist(),
                "text": [plain(labels[row]) if labels else "" for row in rows],
                "hoverinfo": "text+name",
                "marker": {
                    "color": look.colour,
                    "symbol": look.symbol,
                    "size": 11 if len(drawn) < 30 else 6,
                    "line": {"color": INK, "width": 0.8 if len(drawn) < 30 else 0.3},
                },
            }
        )
    return traces


def _zoned_figure(
    method: str,
    zones: list[tuple[str, Points]],
    notes: list[dict[str, Any]],
    markers: list[dict[str, Any]],
    x_range: list[int],
    y_range: list[int],
) -> Figure:
    shapes = []
    for zone, outline in zones:
        shapes.append(
            {
                "type": "path",
                "path": "M" + "L".join(f"{x:.2f},{y:.2f}" for x, y in outline) + "Z",
                "fillcolor": _FILLS.get(zone, "#eceef1"),
                "line": {"color": "#6b7683", "width": 1},
                "layer": "below",
            }
        )
        centre, room = _roomiest(outline)
        note = _note(centre, f"<b>{'?' if zone == 'undetermined' else zone}</b>", 12)
        arrow = {
            "showarrow": True,
            "arrowhead": 0,
            "arrowwidth": 1,
            "ax": -26 if zone == "PD" else 30,
            "ay": -8,
        }
        notes.append(note | (arrow if room < _NARROW else {"bgcolor": "rgba(255,255,255,0.6)"}))
    hidden = {"visible": False, "constrain": "domain"}
    return figure(
        markers,
        METHOD_TITLES[method],
        shapes=shapes,
        annotations=notes,
        xaxis=hidden | {"range": x_range},
        yaxis=hidden | {"range": y_range, "scaleanchor": "x"},
        margin={"l": 4, "r": 4, "b": 30},
        height=440,
    )
