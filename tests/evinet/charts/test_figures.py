import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import plotly.graph_objects as go
import pytest

from evinet import charts
from evinet.gas import CLASSES, PENTAGONS, TRIANGLES, zone_names

SAMPLES = np.array([[90, 80, 30, 5, 0], [200, 40, 5, 60, 110], [np.nan] * 5, [30, 90, 30, 400, 1]])
TIMES = [datetime(2024, 1, day) for day in (1, 2, 3, 4)]
SHARES = np.full((4, 7), 1 / 7)


@pytest.mark.parametrize(
    "figure",
    [
        *(charts.triangle_figure(SAMPLES, method=method) for method in TRIANGLES),
        *(charts.pentagon_figure(SAMPLES, [*"abcd"], ["T1", "D2", None, "own"], m) for m in PENTAGONS),
        charts.triangle_figure(np.empty((0, 5))),
        charts.trend_figure(TIMES, SAMPLES),
        charts.trend_figure([], []),
        charts.belief_bars_figure([*"abcd"], CLASSES, SHARES),
        charts.belief_figure(CLASSES, SHARES[0], SHARES[0] / 2, SHARES[0] * 2, [True] + [False] * 6),
    ],
)
def test_a_figure_is_strict_json_that_plotlys_schema_accepts(figure):
    assert len(go.Figure(json.loads(json.dumps(figure, allow_nan=False))).data) == len(figure["data"])


def test_a_sample_is_drawn_inside_the_shape_of_its_zone():
    for sample in SAMPLES[[0, 1, 3]] + 0.5:
        figure = charts.triangle_figure(sample)
        point = figure["data"][0]["x"][0] + 1j * figure["data"][0]["y"][0]
        holding = []
        for (zone, _), shape in zip(
            TRIANGLES["duval_triangle_1"].outlines, figure["layout"]["shapes"], strict=True
        ):
            corners = np.array([pair.split(",") for pair in shape["path"][1:-1].split("L")], float) @ [1, 1j]
            if abs(np.angle((np.roll(corners, -1) - point) / (corners - point)).sum()) > 3:
                holding.append(zone)
        assert holding == [zone_names("duval_triangle_1", sample)]


def test_classes_differ_by_more_than_colour():
    looks = [charts.style(name) for name in CLASSES]
    assert len({look.symbol for look in looks}) == len({look.pattern for look in looks}) == len(CLASSES)


def test_a_long_trend_is_thinned_and_keeps_a_spike_of_one_reading():
    values = np.full((50_000, 5), 10.0)
    values[31_337, 4] = 900
    times = [datetime(2020, 1, 1) + timedelta(hours=hour) for hour in range(len(values))]
    acetylene = charts.trend_figure(times, values)["data"][4]
    assert len(acetylene["y"]) <= 1000
    assert acetylene["x"][acetylene["y"].index(900)] == str(times[31_337])
    assert (acetylene["x"][0], acetylene["x"][-1]) == (str(times[0]), str(times[-1]))


def test_times_in_several_zones_share_one_axis():
    times = [
        datetime(2024, 1, 1, 10, tzinfo=UTC),
        datetime(2024, 1, 1, 6, tzinfo=timezone(-timedelta(hours=5))),
    ]
    assert charts.trend_figure(times, SAMPLES[:2])["data"][0]["x"] == [
        "2024-01-01 05:00:00",
        "2024-01-01 06:00:00",
    ]


def test_a_page_escapes_its_text_and_carries_plotly_only_for_figures(tmp_path):
    section = charts.Section("<i>", ["<u>", charts.Grid(["<s>"], [["<q>"]])])
    charts.write_page(tmp_path / "page.html", "<b>", [section])
    page = (tmp_path / "page.html").read_text()
    assert all(f"&lt;{tag}&gt;" in page and f"<{tag}>" not in page for tag in "iusqb")
    assert "<script" not in page
