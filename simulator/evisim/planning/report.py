"""A study as a table, as JSON and as a page with plots."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evinet.charts import Figure, Grid, Section, figure, plain, style, write_page
from evisim.planning.estimates import Estimate
from evisim.planning.study import Result
from evisim.scenarios import Scenario

CAUTION = (
    "These are simulated figures. They compare designs under the simulator's own assumptions about gas,"
    " sensors and links, and do not predict what a real fleet will do."
)


class _Measure(NamedTuple):
    heading: str
    scale: float
    meaning: str


# In the order of `Figures`.
_MEASURES = (
    _Measure(
        "Days to detect",
        1,
        "The median time from a fault's first gas to the operator's alarm. A missed fault counts as never."
        " The interval lies between two order statistics.",
    ),
    _Measure(
        "Missed faults, %",
        100,
        "Faults that were repaired, or outlasted the run, without an alarm."
        " The interval is Clopper and Pearson's.",
    ),
    _Measure("Class right, %", 100, "Faulty transformers whose last diagnosis names the simulated class."),
    _Measure(
        "False alarms a year",
        1,
        "Alarms for each year of a transformer with no fault. Alarms about nodes are not counted."
        " The interval is the exact Poisson one, widened to the spread over the seeds.",
    ),
    _Measure("kB sent a day", 1e-3, "Topics and payloads from one transformer's nodes, repeats included."),
)


def _as_text(number: float) -> str:
    return "never" if math.isinf(number) else f"{number:,.0f}" if number >= 99.5 else f"{number:.3g}"


def _cell(estimate: Estimate, scale: float) -> str:
    if math.isnan(estimate.value):
        return "-"
    return "{} ({} to {})".format(*(_as_text(round(number * scale, 2)) for number in estimate))


def grid(results: Sequence[Result]) -> Grid:
    rows = [
        [
            result.name,
            *(_cell(e, measure.scale) for e, measure in zip(result.figures, _MEASURES, strict=True)),
        ]
        for result in results
    ]
    return Grid(["Design", *(measure.heading for measure in _MEASURES)], rows)


def basis(results: Sequence[Result]) -> str:
    runs = results[0].runs
    return (
        f"Each design ran under the same {len(runs)} seeds, with {len(results[0].delays_days)} faults and"
        f" {sum(run.healthy_years for run in runs):.1f} healthy transformer-years in all."
        " Brackets hold 95% intervals; more seeds narrow them."
    )


def record(result: Result) -> dict[str, Any]:
    """Null stands for never, for no bound, and for a figure with nothing to measure."""
    estimates = {
        name: {
            key: round(number, 6) if math.isfinite(number) else None for key, number in e._asdict().items()
        }
        for name, e in result.figures._asdict().items()
    }
    counts = {"seeds": len(result.runs), "faults": len(result.delays_days)}
    return {"design": result.name, "simulated": True, **result.design._asdict(), **counts, **estimates}


def write_report(path: Path, title: str, scenario: Scenario, results: Sequence[Result]) -> None:
    count = sum(transformer.count for transformer in scenario.transformers)
    about = f"{scenario.description} It runs {count} transformers for {scenario.days:g} days.".strip()
    sections = [Section("", [CAUTION, f"The scenario: {about}", basis(results), grid(results)])]
    for place, measure in enumerate(_MEASURES):
        estimates = [result.figures[place] for result in results]
        if not all(math.isnan(estimate.value) for estimate in estimates):
            plot = _intervals([result.name for result in results], estimates, measure)
            sections.append(Section(measure.heading, [measure.meaning, plot]))
    if results[0].delays_days:
        meaning = "The share of faults with an alarm, by the days since they began. Higher is better."
        sections.insert(2, Section("Detection over time", [meaning, _detection_curves(results)]))
    write_page(path, f"Simulated designs: {title}", sections)


def _intervals(names: list[str], estimates: list[Estimate], measure: _Measure) -> Figure:
    """A dot and its interval for each design. What has no end is drawn to an arrow at the edge."""
    scaled = [[number * measure.scale for number in estimate] for estimate in estimates]
    edge = 1.15 * max([number for row in scaled for number in row if math.isfinite(number)] + [1e-9])
    value, low, high = zip(*([min(number, edge) for number in row] for row in scaled), strict=True)
    labels, colour = [plain(name) for name in names], style(2).colour
    dots = {
        "x": value,
        "y": labels,
        "mode": "markers",
        "marker": {"color": colour, "size": [9 * (number < edge) for number in value]},
        "error_x": {
            "array": [top - middle for top, middle in zip(high, value, strict=True)],
            "arrayminus": [middle - bottom for bottom, middle in zip(low, value, strict=True)],
            "color": colour,
        },
        "text": [_cell(estimate, measure.scale) for estimate in estimates],
        "hovertemplate": "%{y}: %{text}<extra></extra>",
        "cliponaxis": False,
    }
    endless = [label for label, top in zip(labels, high, strict=True) if top == edge]
    arrows = {
        "x": [edge] * len(endless),
        "y": endless,
        "mode": "markers+text",
        "text": "never",
        "textposition": "middle right",
        "marker": {"color": colour, "symbol": "triangle-right", "size": 11},
        "hoverinfo": "skip",
        "cliponaxis": False,
    }
    return figure(
        [dots, arrows],
        x=f"{measure.heading} (simulated, with 95% intervals)",
        showlegend=False,
        height=90 + 26 * len(names),
        xaxis={"rangemode": "tozero"},
        yaxis={"autorange": "reversed", "type": "category", "ticklabelstandoff": 8},
    )


def _detection_curves(results: Sequence[Result]) -> Figure:
    last = max([d for result in results for d in result.delays_days if math.isfinite(d)], default=1.0) * 1.05
    traces = []
    for number, result in enumerate(results):
        delays = result.delays_days
        found = [delay for delay in delays if math.isfinite(delay)]
        look = style(number)
        traces.append(
            {
                "name": plain(result.name),
                "x": [0, *found, last],
                "y": [100 * count / len(delays) for count in (*range(len(found) + 1), len(found))],
                "mode": "lines",
                "line": {"shape": "hv", "color": look.colour, "dash": look.dash},
            }
        )
    return figure(
        traces,
        x="Days since the fault began (simulated)",
        y="Detected, %",
        height=340 + 12 * len(results),
        yaxis={"range": [0, 103]},
    )
