"""The keys of a scenario file, with their defaults and limits."""

import datetime
import re
from collections.abc import Iterator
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


def _span(low: float, high: float) -> BeforeValidator:
    """Accept a number, or a pair [least, most] from which each seed draws one."""

    def as_pair(value: Any) -> tuple[float, float]:
        pair = value if isinstance(value, list | tuple) else [value, value]
        numbers = len(pair) == 2 and all(type(number) in (int, float) for number in pair)
        if not (numbers and low <= pair[0] <= pair[1] <= high):
            raise ValueError(f"should be a number from {low:g} to {high:g}, or a range [least, most]")
        return float(pair[0]), float(pair[1])

    return BeforeValidator(as_pair)


def _within(low: float, high: float) -> BeforeValidator:
    def check(value: Any) -> Any:
        if type(value) not in (int, float) or not low <= value <= high:
            raise ValueError(f"should be a number from {low:g} to {high:g}")
        return value

    return BeforeValidator(check)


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

    count: NodeNumber = 3
    gases: list[str] | list[list[str]] | None = None
    interval_hours: Annotated[float, _within(0.01, 24)] = 4.0
    noise: Annotated[float, _within(0, 2)] = 0.05
    detection_limit_ppm: dict[str, Annotated[float, _within(0, 1e6)]] = {}
    failed_reads: Share = 0.0
    failures_per_year: PerYear = 0.0
    failure_days: Day = 60.0
    clock_drift_ppm: Annotated[float, _within(0, 50_000)] = 20.0
    power_cuts_per_year: PerYear = 0.0
    power_cut_hours: Hours = 2.0
    spool_kb: Annotated[int, _within(8, 1024)] = 512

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

    loss: Share = 0.0
    repeat: Share = 0.0
    delay_s: Annotated[float, _within(0, 86_400)] = 0.05
    late: Share = 0.0
    late_hours: Hours = 6.0
    outages_per_year: PerYear = 0.0
    outage_hours: Hours = 12.0


class Fault(Section):
    """A fault begins, or takes the place of the one before it."""

    day: Annotated[tuple[float, float], _span(0, MAX_DAYS)]
    kind: FaultClass = Field(alias="class")
    ppm_per_day: Annotated[tuple[float, float], _span(0.001, 100_000)] = (5.0, 5.0)
    doubling_days: Annotated[float, _within(0.1, MAX_DAYS)] | None = None


class LoadChange(Section):
    day: Day
    load: Load


class Interruption(Section):
    """An outage or a power cut of one node, or of all the transformer's nodes."""

    day: Day
    days: Day = MAX_DAYS
    node: NodeNumber | None = None


class SensorFailure(Interruption):
    kind: FailureKind


class Transformer(Section):
    name: str
    count: Annotated[int, _within(1, MAX_NODES)] = 1
    age_years: Annotated[tuple[float, float], _span(0, 80)] = (15.0, 15.0)
    load: Load = 0.6
    usual_ppm: dict[str, Annotated[float, _within(0, 1e6)]] = {}  # on day 0; any other gas is drawn
    log: Annotated[Path, Field(strict=False)] | None = None
    faults: list[Fault] = []
    load_changes: list[LoadChange] = []
    repairs: list[Day] = []
    degassings: list[Day] = []
    sensor_failures: list[SensorFailure] = []
    outages: list[Interruption] = []
    power_cuts: list[Interruption] = []
    nodes: Nodes = Nodes()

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
    version: int
    description: str = ""
    start: datetime.date = datetime.date(2026, 1, 1)
    days: Annotated[float, _within(0.01, MAX_DAYS)] = 365.0
    nodes: Nodes = Nodes()
    links: Links = Links()
    transformers: list[Transformer] = Field(alias="transformer", min_length=1)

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
