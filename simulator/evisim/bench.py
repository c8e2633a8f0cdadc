"""What the pytest fixture `simulator` offers."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evinet.diagnosis import Context
from evinet.errors import EvinetError
from evinet.model import Model, load_model
from evinode.runtime import take_reading
from evinode.sensors import Driver
from evisim.cases import simulate_cases
from evisim.outcomes import Outcome
from evisim.scenarios import check_options, load_scenario, parse_scenario
from evisim.sensors import BrokenNodes
from evisim.simulation import run_scenario

ModelSource = Model | str | Path | None


def _model(source: ModelSource) -> Model:
    return source if isinstance(source, Model) else load_model(source)


class _Recorder:
    """Stands in for the node while the firmware reads a driver, and keeps the values that it is given."""

    def __init__(self, channels: tuple[str, ...]) -> None:
        self.channels = channels
        self.values: list[float] = []

    def sample(self, values: Sequence[float], saturated: int, made_up: bool) -> None:
        self.values = list(values)

    def last_number(self) -> int:
        return 1


class Bench:
    """Runs a driver, some cases or a scenario. `model` is a `Model`, a file, or None for the built-in one.

    `machine` is the mock that a driver gets when it imports MicroPython's module of that name.
    """

    def __init__(self, machine: Any) -> None:
        self.machine = machine

    def driver(self, sensor: type[Driver], *, model: ModelSource = None, **entry: Any) -> dict[str, Any]:
        """Let a node take one reading from a driver, whose settings are `entry`.

        Returns the diagnosis as `cases` does, with the driver's `problem` (or None) and `errors`.
        """
        chosen = _model(model)
        entry = {"measures": list(chosen.features), **entry}
        channels = tuple(dict.fromkeys([*chosen.features, *entry["measures"]]))
        driver, node = sensor(entry, channels), _Recorder(channels)
        asyncio.run(take_reading(node, [driver]))  # type: ignore[arg-type]
        width = len(chosen.features)
        others = {name: np.array([node.values[at]]) for at, name in enumerate(channels) if at >= width}
        (record,) = simulate_cases(chosen, [node.values[:width]], nodes=1, context=Context(others)).records()
        return record | {"problem": driver.problem, "errors": driver.errors}

    def cases(
        self,
        rows: Sequence[Mapping[str, float] | Sequence[float]],
        *,
        nodes: int = 3,
        noise: float = 0.0,
        faults: Sequence[str] = (),
        seed: int = 0,
        rule: str = "micer",
        runtime: str = "cpython",
        model: ModelSource = None,
    ) -> list[dict[str, Any]]:
        """What `evinet simulate --cases` prints as JSON, for rows by feature name or in the model's order."""
        chosen = _model(model)
        check_options(count=nodes, noise=noise)
        values = [_in_order(row, chosen.features) if isinstance(row, Mapping) else row for row in rows]
        broken = [BrokenNodes.parse(text) for text in ([faults] if isinstance(faults, str) else faults)]
        return list(simulate_cases(chosen, values, nodes, noise, broken, seed, rule, runtime).records())

    def scenario(
        self,
        source: str | Path,
        *,
        seed: int = 0,
        rule: str = "micer",
        runtime: str = "cpython",
        model: ModelSource = None,
    ) -> dict[str, Outcome]:
        """Run a built-in scenario, a file or TOML text, and return each transformer's outcome by its name."""
        played = (
            parse_scenario(source) if isinstance(source, str) and "\n" in source else load_scenario(source)
        )
        return run_scenario(played, _model(model), seed, rule, runtime)


def _in_order(row: Mapping[str, float], features: Sequence[str]) -> list[float]:
    if unknown := row.keys() - set(features):
        raise EvinetError(f"the model has no feature {min(unknown)!r}; it has {', '.join(features)}")
    return [row.get(feature, np.nan) for feature in features]
