"""What the pytest fixture `simulator` offers."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evinet.errors import EvinetError
from evinet.model import Model, load_model
from evinode.kernel import Kernel
from evinode.runtime import take_reading
from evinode.sensors import Driver
from evisim.boards.board import SimulatedBoard
from evisim.cases import simulate_cases
from evisim.outcomes import Outcome
from evisim.scenarios import check_options, load_scenario, parse_scenario
from evisim.sensors import Fault
from evisim.simulation import run_scenario

ModelSource = Model | str | Path | None


def _model(source: ModelSource) -> Model:
    return source if isinstance(source, Model) else load_model(source)


class Bench:
    """`model` is always a `Model`, a model file, or None for the built-in one.

    `machine` is the mock that a driver gets when it imports MicroPython's module of that name.
    """

    def __init__(self, machine: Any) -> None:
        self.machine = machine

    def driver(self, sensor: type[Driver], *, model: ModelSource = None, **entry: Any) -> dict[str, Any]:
        """Let a node take one reading from a driver, whose settings are `entry`.

        Returns the diagnosis as `cases` does, with the driver's `problem` (or None) and `errors`.
        """
        chosen = _model(model)
        driver = sensor({"measures": list(chosen.features), **entry}, chosen.features)
        names = {"version": 1, "site": "bench", "asset": "bench", "node": "bench"}
        board = SimulatedBoard(names, bytes(32), Kernel(chosen.node_tables()))
        asyncio.run(take_reading(board.boot(lambda: 0), [driver]))
        (record,) = self.cases([list(board.kernel.values)], nodes=1, model=chosen)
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
        broken = [Fault.parse(text) for text in ([faults] if isinstance(faults, str) else faults)]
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
