"""The results of a cross-validation, as tables for the terminal and as a page."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any, NamedTuple

from evinet.charts import Figure, Grid, Section, figure, plain, style, write_page
from evinet.diagnosis.scoring import (
    Predictions,
    calibration_bins,
    condition_score,
    confusion,
    score,
    type_score,
)
from evinet.gas import is_transformer
from evinet.model import Cases

# Each method's predictions and their cases, by the name of those rows and of the method.
Results = Mapping[tuple[str, str], tuple[Predictions, Cases]]


class ScoreTable(NamedTuple):
    title: str
    grid: Grid
    legend: str


class _Measures(NamedTuple):
    title: str
    scorer: Callable[[Predictions, Cases], Any]
    needs: str  # the field of the predictions without which a method is not listed
    columns: dict[str, str]  # a heading and a format for each field of the score
    legend: str


_COUNT, _SHARE = "5d", "6.1%"
_DIAGNOSIS = _Measures(
    "Diagnosis",
    score,
    "diagnosis",
    {"Count": _COUNT}
    | dict.fromkeys(("Right", "Missed", "False alarms", "Covered"), _SHARE)
    | {"Classes": "6.2f", "Calibration": "6.3f"},
    "Right: the diagnosis is in the label. Missed: faults called healthy. False alarms: healthy rows not "
    "called healthy. Covered: the answer holds the truth. Classes: the answer's mean size. Calibration: the "
    "mean gap between the probability of the diagnosis and its being right.",
)
_TYPE = _Measures(
    "Type of fault",
    type_score,
    "fault",
    {"Faults": _COUNT}
    | dict.fromkeys(("Exact", "Family", "Covered"), _SHARE)
    | {"Types": "6.2f", "Calibration": "6.3f"},
    "On faults that are labelled with one type or two. Exact: the likeliest fault is in the label. Family: "
    "it is of the same family, PD, D or T. Covered: the answer holds the type. Types: how many it holds on "
    "average. Calibration: the mean gap between the likeliest fault's probability and its being right.",
)
_CONDITION = _Measures(
    "Condition",
    condition_score,
    "condition",
    {"Healthy": _COUNT}
    | dict.fromkeys(("Watch", "Investigate", "Act"), _SHARE)
    | {"Faults": _COUNT}
    | dict.fromkeys(("Normal", "Under investigate"), _SHARE),
    "Of the healthy rows, the shares at each condition or worse. Of the faults, the shares called normal, "
    "and called normal or watch. Each sample is judged alone, in whole ppm.",
)


def _score_table(measures: _Measures, results: Results) -> ScoreTable:
    rows = []
    for (scope, method), (predictions, cases) in results.items():
        if getattr(predictions, measures.needs) is not None:
            figures = astuple(measures.scorer(predictions, cases))
            cells = zip(figures, measures.columns.values(), strict=True)
            if any(figures):
                rows.append([scope, method, *("     -" if x is None else format(x, f) for x, f in cells)])
    return ScoreTable(measures.title, Grid(("Rows", "Method", *measures.columns), rows), measures.legend)


def score_tables(results: Results) -> list[ScoreTable]:
    """A transformer's type and condition are scored apart. Another machine has one diagnosis."""
    _, cases = next(iter(results.values()))
    shown = (_TYPE, _CONDITION) if is_transformer(cases.features) else (_DIAGNOSIS,)
    return [_score_table(measures, results) for measures in shown]


def score_record(predictions: Predictions, cases: Cases) -> dict[str, Any]:
    """Every measure, for JSON."""
    return asdict(score(predictions, cases)) | {
        "type": None if predictions.fault is None else asdict(type_score(predictions, cases)),
        "condition": None if predictions.condition is None else asdict(condition_score(predictions, cases)),
    }


def confusion_grid(predictions: Predictions, cases: Cases) -> Grid:
    rows = [[label, *counts] for label, counts in confusion(predictions, cases).items()]
    return Grid(("Label", *cases.classes, "None"), rows)


def calibration_grid(predictions: Predictions, cases: Cases) -> Grid:
    bins = zip(*calibration_bins(predictions, cases), strict=True)
    rows = [
        [f"{count:.0f}", f"{claim:4.0%}", f"{hit:4.0%}", "#" * round(20 * hit)] for count, claim, hit in bins
    ]
    return Grid(("Rows", "Probability", "Right", ""), rows)


def _confusion_figure(predictions: Predictions, cases: Cases) -> Figure:
    counts = confusion(predictions, cases)
    trace = {
        "type": "heatmap",
        "x": [plain(name) for name in (*cases.classes, "None")],
        "y": [plain(label) for label in counts],
        "z": [[count / sum(row) for count in row] for row in counts.values()],
        "text": list(counts.values()),
        "texttemplate": "%{text}",
        "colorscale": [[0, "#ffffff"], [1, style(2).colour]],
        "showscale": False,
    }
    axes = {"xaxis": {"type": "category"}, "yaxis": {"type": "category", "autorange": "reversed"}}
    return figure([trace], "Confusion matrix", x="Diagnosis", y="Label", height=440, **axes)


def _calibration_figure(predictions: Predictions, cases: Cases) -> Figure:
    counts, claims, hits = calibration_bins(predictions, cases)
    ideal = {
        "x": [0, 1],
        "y": [0, 1],
        "mode": "lines",
        "name": "Ideal",
        "line": {"dash": "dot", "color": "#888"},
    }
    found = {
        "x": claims,
        "y": hits,
        "error_y": {"array": (hits * (1 - hits) / counts) ** 0.5},
        "mode": "lines+markers",
        "name": "Held-out rows, with one standard error",
        "line": {"color": style(2).colour},
    }
    return figure(
        [ideal, found], "Calibration", x="Probability of the diagnosis", y="Share right", height=440
    )


def write_evaluation(
    path: Path, title: str, tables: list[ScoreTable], predictions: Predictions, cases: Cases
) -> None:
    figures = [_confusion_figure(predictions, cases), _calibration_figure(predictions, cases)]
    sections = [Section(table.title, [table.legend, table.grid]) for table in tables]
    write_page(path, title, [Section("evinet on held-out rows", figures), *sections])
