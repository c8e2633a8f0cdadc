"""Puts plotly.min.js into evinet's wheel. It is all that we use of plotly, which takes 65 MB installed."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlotlyScript(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # it runs from the source folder, which has no copy
            build_data["dependencies"].append("plotly>=6,<8")
        else:
            script = Path(find_spec("plotly").origin).with_name("package_data") / "plotly.min.js"
            build_data["force_include"][str(script)] = "evinet/charts/plotly.min.js"
