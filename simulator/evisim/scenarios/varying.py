"""Changing a scenario from the command line: other nodes, or broken ones."""

from collections.abc import Sequence
from typing import Any

from evinet.errors import EvinetError
from evisim.scenarios.loading import explained
from evisim.scenarios.schema import Nodes, Scenario, SensorFailure, Transformer
from evisim.sensors import BrokenNodes, failure_marks

_OPTIONS = {"count": "--nodes", "noise": "--noise", "interval_hours": "--interval"}


def check_options(**options: Any) -> dict[str, Any]:
    """Return the node settings that were given, held to the same limits as in a file."""
    given = {key: value for key, value in options.items() if value is not None}
    for key, value in given.items():
        try:
            with explained("", {key: value}):
                Nodes.model_validate({key: value})
        except EvinetError as error:
            raise EvinetError(str(error).replace(f": {key} =", _OPTIONS.get(key, key), 1)) from None
    return given


def varied(scenario: Scenario, settings: dict[str, Any], faults: Sequence[BrokenNodes] = ()) -> Scenario:
    """The scenario with these node settings on every transformer, whose first nodes are broken from day 0."""

    def vary(transformer: Transformer) -> Transformer:
        changed = transformer.model_copy(update={"nodes": transformer.nodes.model_copy(update=settings)})
        marks = failure_marks(scenario.nodes_of(changed).count, faults)
        broken = [
            SensorFailure(day=0, node=n + 1, kind=faults[m].kind) for n, m in enumerate(marks) if m >= 0
        ]
        return changed.model_copy(update={"sensor_failures": transformer.sensor_failures + broken})

    result = scenario.model_copy(update={"transformers": [vary(each) for each in scenario.transformers]})
    with explained("with these options", {}):
        result.check_size()
    return result
