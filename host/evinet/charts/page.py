"""One HTML file of text, tables and figures, which needs no network and prints as it looks."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evinet.charts.look import PLOT_CONFIG, Figure
from evinet.files import write_file


class Grid(NamedTuple):
    """A table of plain text."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


Block = str | Grid | Figure


class Section(NamedTuple):
    """A heading over paragraphs, tables and figures. Every text is plain text."""

    heading: str
    blocks: Sequence[Block]


def plotly_script() -> Path:
    """plotly.min.js. A built evinet has its own copy, and an editable install uses plotly's."""
    if (copy := Path(__file__).with_name("plotly.min.js")).exists():
        return copy
    spec = find_spec("plotly")
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"


def _script_json(value: Any) -> str:
    """JSON that cannot end its script element. NaN is left bare, which JavaScript reads."""
    text = json.dumps(value, separators=(",", ":"), default=lambda array: np.asarray(array).tolist())
    return text.replace("<", "\\u003c")


def page_html(title: str, sections: Sequence[Section]) -> str:
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader("evinet", "charts"), autoescape=True, trim_blocks=True)
    figures = [block for section in sections for block in section.blocks if isinstance(block, dict)]
    return environment.get_template("page.html").render(
        title=title,
        sections=sections,
        plotly=plotly_script().read_text(encoding="utf-8") if figures else "",
        figures=_script_json(figures),
        config=_script_json(PLOT_CONFIG),
    )


def write_page(path: str | Path, title: str, sections: Sequence[Section]) -> None:
    write_file(path, page_html(title, sections))
