"""The keys of a scenario file, with their defaults and limits."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from evinet.diagnosis import MAX_NODES as MAX_NODES_EACH
from evisim.healthy_oil import NINE_GASES
from evisim.sensors import FailureKind

VERSION = 1
MAX_DAYS = 18_250
MAX_NODES = 20_000
MAX_READINGS = 5_000_000
MAX_TRANSFORMER_DAYS = 2_000_000

FaultClass = Literal["PD", "D1", "D2", "T1", "T2", "T3", "paper", "any"]


class Mistake(ValueError):
    """What is wrong with the value at `path`, which starts at the table that is being checked."""

    def __init__(self, path: tuple[str | int, ...], allowed: str) -> None:
        super().__init__(allowed)
        self.path = path


@dataclass(frozen=True)
class _Bounded(BeforeValidator):
    """A check that also shows its bounds, under pydantic's names, to whatever documents the keys."""

    ge: float = 0
    le: float = 0


def _span(low: float, high: float) -> BeforeValidator:
    """Accept a number, or a pair [least, most] from which each seed draws one."""

    def as_pair(value: Any) -> tuple[float, float]:
        pair = value if isinstance(value, list | tuple) else [value, value]
        numbers = len(pair) == 2 and all(type(number) in (int, float) for number in pair)
        if not (numbers and low <= pair[0] <= pair[1] <= high):
            raise ValueError(f"should be a number from {low:g} to {high:g}, or a range [least, most]")
        return float(pair[0]), float(pair[1])

    return _Bounded(as_pair, ge=low, le=high)


def _within(low: float, high: float) -> BeforeValidator:
    def check(value: Any) -> Any:
        if type(value) not in (int, float) or not low <= value <= high:
            raise ValueError(f"should be a number from {low:g} to {high:g}")
        return value

    return _Bounded(check, ge=low, le=high)


Day = Annotated[float, _within(0, MAX_DAYS)]
Share = Annotated[float, _within(0, 1)]
Load = Annotated[float, _within(0, 1.5)]
NodeNumber = Annotated[int, _within(1, MAX_NODES_EACH)]
PerYear = Annotated[float, _within(0, 3650)]
Hours = Annotated[float, _within(0, 8760)]


class Section(BaseModel):
    """A table of the TOML file."""

    model_config = ConfigDict(frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                guess = "".join(f" (did you mean {close}?)" for close in get_close_matches(key, known, 1))
                raise Mistake((key,), f"unknown key{guess}; allowed here: {', '.join(known)}")
        return given


class Nodes(Section):
    """The nodes of one transformer. `gases` is one list for all of them, or lists that they take in turn."""

    count: NodeNumber = Field(
        default=3, description="Nodes on each transformer. They are named `<transformer>.1` and so on."
    )
    gases: list[str] | list[list[str]] | None = Field(
        default=None,
        description="What the nodes measure; by default all nine gases. One list for all, or lists that "
        'they take in turn: `[["h2"], ["ch4", "co"]]`.',
    )
    interval_hours: Annotated[float, _within(0.01, 24)] = Field(
        default=4.0, description="The time between readings."
    )
    noise: Annotated[float, _within(0, 2)] = Field(
        default=0.05, description="The scatter of each value: 0.05 is about 5%."
    )
    detection_limit_ppm: dict[str, Annotated[float, _within(0, 1_000_000)]] = Field(
        default={}, description="By gas, such as `{ h2 = 5 }`. A lower value reads as 0."
    )
    failed_reads: Share = Field(
        default=0.0, description="The share of readings in which nothing is measured."
    )
    failures_per_year: PerYear = Field(default=0.0, description="Sensor failures of a random kind.")
    failure_days: Day = Field(default=60.0, description="Their mean length.")
    clock_drift_ppm: Annotated[float, _within(0, 50_000)] = Field(
        default=20.0, description="Each clock runs fast or slow by up to this."
    )
    power_cuts_per_year: PerYear = Field(default=0.0, description="Power cuts of each node, at random times.")
    power_cut_hours: Hours = Field(default=2.0, description="Their mean length.")
    spool_kb: Annotated[int, _within(8, 1024)] = Field(
        default=512, description="The flash that holds readings until they are acknowledged."
    )

    @model_validator(mode="before")
    @classmethod
    def _check_gases(cls, given: Any) -> Any:
        gases = given.get("gases") if isinstance(given, dict) else None
        if gases is not None:
            nested = isinstance(gases, list) and gases and isinstance(gases[0], list)
            for group in gases if nested else [gases]:
                if not (isinstance(group, list) and group and all(isinstance(gas, str) for gas in group)):
                    raise Mistake(("gases",), 'should be a list such as ["h2", "ch4"], or a list of them')
        return given

    def gases_of(self, index: int) -> list[str] | None:
        """What the node at `index` measures, or None for everything."""
        gases: Any = self.gases
        return gases[index % len(gases)] if gases and isinstance(gases[0], list) else gases


class Links(Section):
    """Each node's link to the aggregator, alike in both directions."""

    loss: Share = Field(default=0.0, description="The share of messages that are lost.")
    repeat: Share = Field(default=0.0, description="The share that arrive twice.")
    delay_s: Annotated[float, _within(0, 86_400)] = Field(default=0.05, description="The mean delay.")
    late: Share = Field(default=0.0, description="The share that are held up, and so overtaken.")
    late_hours: Hours = Field(default=6.0, description="How long those are held up on average.")
    outages_per_year: PerYear = Field(default=0.0, description="Outages of each link, at random times.")
    outage_hours: Hours = Field(default=12.0, description="Their mean length.")


class Fault(Section):
    """A fault begins, or takes the place of the one before it."""

    day: Annotated[tuple[float, float], _span(0, MAX_DAYS)] = Field(
        description="When it begins: a day, or a range `[first, last]` from which each seed draws."
    )
    kind: FaultClass = Field(alias="class", description="`any` draws one of the six faults in oil.")
    ppm_per_day: Annotated[tuple[float, float], _span(0.001, 100_000)] = Field(
        default=(5.0, 5.0), description="Its first rate, for all gases together: a number or a range."
    )
    doubling_days: Annotated[float, _within(0.1, MAX_DAYS)] | None = Field(
        default=None, description="The rate doubles in this time, six times at most. By default it is steady."
    )


class LoadChange(Section):
    day: Day = Field(description="When the load changes.")
    load: Load = Field(description="The new load.")


class Interruption(Section):
    """An outage or a power cut of one node, or of all the transformer's nodes."""

    day: Day = Field(description="When it begins.")
    days: Day = Field(default=MAX_DAYS, description="How long it lasts; by default to the end.")
    node: NodeNumber | None = Field(
        default=None, description="The number of the node that it strikes; by default all."
    )


class SensorFailure(Interruption):
    kind: FailureKind = Field(description="See [broken sensors](simulator.md#broken-sensors).")


class Transformer(Section):
    name: str = Field(description="Up to 36 letters, digits, `-` and `_`.")
    count: Annotated[int, _within(1, MAX_NODES)] = Field(
        default=1, description="Copies, named `<name>-1` and so on. Each draws its own gases and failures."
    )
    age_years: Annotated[tuple[float, float], _span(0, 80)] = Field(
        default=(15.0, 15.0), description="A number, or a range `[least, most]` from which each seed draws."
    )
    load: Load = Field(default=0.6, description="As a share of the rating.")
    usual_ppm: dict[str, Annotated[float, _within(0, 1_000_000)]] = Field(
        default={},
        description="Levels on day 0, which it keeps while healthy, such as `{ h2 = 20, co = 300 }`. Any "
        "other gas is drawn.",
    )
    log: Annotated[Path, Field(strict=False)] | None = Field(
        default=None,
        description="A monitor's file, by its path from the scenario, in place of simulated gases.",
    )
    faults: list[Fault] = Field(default=[], description="A later fault takes the place of an earlier one.")
    load_changes: list[LoadChange] = Field(default=[], description="Steps in the load.")
    repairs: list[Day] = Field(
        default=[], description="Days on which a fault ends. Its gas stays in the oil."
    )
    degassings: list[Day] = Field(default=[], description="Days on which 90% of every gas is taken out.")
    sensor_failures: list[SensorFailure] = Field(
        default=[], description="Times in which its nodes' sensors are broken."
    )
    outages: list[Interruption] = Field(default=[], description="Times in which its nodes have no link.")
    power_cuts: list[Interruption] = Field(default=[], description="Times in which its nodes have no power.")
    nodes: Nodes = Field(default=Nodes(), description="Settings of its own nodes, over the scenario's.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,35}", self.name):
            raise Mistake(("name",), "should be 1 to 36 of A-Z a-z 0-9 - _, and start with a letter or digit")
        for key in ("age_years", "load", "usual_ppm", "faults", "load_changes", "repairs", "degassings"):
            if self.log and key in self.model_fields_set:
                raise Mistake((key,), "cannot stand beside log, which already says what the gases do")
        for gas in self.usual_ppm:
            if gas not in NINE_GASES:
                raise Mistake(("usual_ppm", gas), f"unknown gas; allowed here: {', '.join(NINE_GASES)}")
        return self

    def names(self) -> list[str]:
        digits = len(str(self.count))
        return (
            [f"{self.name}-{n + 1:0{digits}}" for n in range(self.count)] if self.count > 1 else [self.name]
        )


class Scenario(Section):
    version: int = Field(description="Always 1.")
    description: str = Field(default="", description="A sentence for lists and reports.")
    start: datetime.date = Field(default=datetime.date(2026, 1, 1), description="The date of day 0.")
    days: Annotated[float, _within(0.01, MAX_DAYS)] = Field(default=365.0, description="How long it runs.")
    nodes: Nodes = Field(default=Nodes(), description="The nodes of every transformer.")
    links: Links = Field(default=Links(), description="Each node's link, alike in both directions.")
    transformers: list[Transformer] = Field(
        alias="transformer", min_length=1, description="The transformers."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 2024 <= self.start.year <= 2050:
            raise Mistake(("start",), "should be a date from 2024 to 2050")
        self.check_size()
        taken: set[str] = set()
        for index, transformer in enumerate(self.transformers):
            if not taken.isdisjoint(transformer.names()):
                raise Mistake(("transformer", index, "name"), "should differ from the other names")
            taken.update(transformer.names())
            for path, allowed in self._events_out_of_reach(transformer):
                raise Mistake(("transformer", index, *path), allowed)
        return self

    def _events_out_of_reach(self, transformer: Transformer) -> Iterator[tuple[tuple[str | int, ...], str]]:
        in_time = f"should be before the scenario ends, on day {self.days:g}"
        count = self.nodes_of(transformer).count
        for key, events in transformer:
            for index, event in enumerate(events if isinstance(events, list) else ()):
                day = getattr(event, "day", event)
                if (day[1] if isinstance(day, tuple) else day) >= self.days:
                    yield ((key, index) if day is event else (key, index, "day")), in_time
                if (getattr(event, "node", None) or 1) > count:
                    yield (key, index, "node"), f"should be from 1 to {count}, the number of nodes"

    @property
    def readings(self) -> float:
        """About how many readings its nodes take."""
        sizes = [(transformer.count, self.nodes_of(transformer)) for transformer in self.transformers]
        return sum(count * nodes.count * self.days * 24 / nodes.interval_hours for count, nodes in sizes)

    def check_size(self) -> None:
        transformers = sum(each.count for each in self.transformers)
        nodes = sum(each.count * self.nodes_of(each).count for each in self.transformers)
        for amount, limit, what in (
            (nodes, MAX_NODES, "nodes"),
            (self.readings, MAX_READINGS, "readings"),
            (transformers * self.days, MAX_TRANSFORMER_DAYS, "transformer-days"),
        ):
            if amount > limit:
                raise Mistake((), f"the scenario has {amount:,.0f} {what}; at most {limit:,} are allowed")

    def nodes_of(self, transformer: Transformer) -> Nodes:
        """The scenario's node settings, overlaid with those that the transformer gives."""
        own = transformer.nodes
        return self.nodes.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})
