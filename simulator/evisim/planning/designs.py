"""The designs to compare: how many nodes, which gases, what interval and which fusion rule."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from evinet.channels import channel
from evinet.diagnosis import RULES
from evinet.errors import EvinetError
from evisim.healthy_oil import NINE_GASES
from evisim.scenarios import Scenario, check_options, varied

MAX_DESIGNS = 48
_USUAL_MONITORS = (("h2",), ("ch4", "c2h4", "c2h2"))  # the gases of two common kinds of cheaper monitor


class Design(NamedTuple):
    """None leaves a setting as the scenario has it."""

    nodes: int | None = None
    gases: tuple[str, ...] | None = None
    interval_hours: float | None = None
    rule: str = "micer"

    def applied_to(self, scenario: Scenario) -> Scenario:
        gases = self.gases and list(self.gases)
        return varied(
            scenario, check_options(count=self.nodes, gases=gases, interval_hours=self.interval_hours)
        )

    def name(self) -> str:
        gases = self.gases and (
            "all gases"
            if set(self.gases) == set(NINE_GASES)
            else "+".join(channel(gas).label for gas in self.gases)
        )
        parts = [
            self.nodes and f"{self.nodes} node{'s' * (self.nodes > 1)}",
            gases,
            self.interval_hours and f"every {self.interval_hours:g} h",
            self.rule,
        ]
        return ", ".join(str(part) for part in parts if part)


def own_design(scenario: Scenario) -> Design:
    """The settings that all of the scenario's transformers share."""

    def shared(values: list[Any]) -> Any:
        return values[0] if all(value == values[0] for value in values) else None

    each = [scenario.nodes_of(transformer) for transformer in scenario.transformers]
    gases = [tuple(nodes.gases_of(index) or NINE_GASES) for nodes in each for index in range(nodes.count)]
    return Design(shared([n.count for n in each]), shared(gases), shared([n.interval_hours for n in each]))


def choose_designs(
    scenario: Scenario,
    features: Sequence[str],
    nodes: Sequence[int] = (),
    gases: Sequence[tuple[str, ...]] = (),
    intervals: Sequence[float] = (),
    rules: Sequence[str] = (),
) -> list[Design]:
    """Every combination of the choices. With none: the scenario's design, and single changes to it."""
    own = own_design(scenario)
    choices: list[Sequence[Any]] = [nodes, gases, intervals, rules]
    if any(choices):
        designs = [
            Design(*one)
            for one in product(*(given or [kept] for given, kept in zip(choices, own, strict=True)))
        ]
    else:
        usual_monitors = [group for group in _USUAL_MONITORS if set(group) <= set(features)]
        designs = [
            own,
            *(own._replace(nodes=count) for count in (1, 5)),
            *(own._replace(gases=group) for group in usual_monitors),
            *(own._replace(interval_hours=hours) for hours in (12.0, 24.0)),
            own._replace(rule="dempster"),
        ]
    designs = list(dict.fromkeys(designs))
    if len(designs) > MAX_DESIGNS:
        raise EvinetError(f"these options make {len(designs)} designs; at most {MAX_DESIGNS} are allowed")
    for design in designs:
        if design.rule not in RULES:
            raise EvinetError(f'--rule "{design.rule}": should be one of {", ".join(RULES)}')
        if unknown := set(design.gases or ()) - set(NINE_GASES):
            raise EvinetError(f'--gases "{min(unknown)}": should be all, or some of {", ".join(NINE_GASES)}')
    return designs
