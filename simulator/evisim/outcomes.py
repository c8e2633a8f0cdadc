"""What became of each transformer in a run: the aggregator's verdicts, set against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evinet.alarms import Alarm, Event
from evinet.fleet.queries import AssetState
from evisim.periods import DAY_S
from evisim.transformers import Episode, Oil


class ToldEvent(NamedTuple):
    """An alarm event, the day of the reading behind it, and the day on which the operator learnt of it."""

    event: Event
    read_day: float
    told_day: float


class Detection(NamedTuple):
    """`days_to_detect` is None for a fault that was repaired, or outlasted the run, without an alarm."""

    classes: tuple[str, ...]
    start_day: float
    days_to_detect: float | None


class Traffic(NamedTuple):
    """Readings that reached flash, and their fate. Bytes are topics and payloads, repeats included."""

    readings: int
    stored: int
    dropped: int
    bytes_sent: int


@dataclass(frozen=True)
class Outcome:
    """One transformer at the end of a run. For a log, `truth` and `false_alarms` are None."""

    name: str
    truth: str | None
    state: AssetState
    alarms: list[Alarm]
    faults: list[Detection]
    false_alarms: int | None
    healthy_days: float
    traffic: Traffic

    @property
    def condition(self) -> str | None:
        """None is unknown."""
        return self.state.summary.condition

    @property
    def findings(self) -> list[str]:
        return self.state.summary.findings

    @property
    def is_named_rightly(self) -> bool:
        """Whether the last verdict names what was simulated. A paper fault is a finding, and has no type."""
        return self.truth in (self.diagnosis, *self.findings)

    @property
    def diagnosis(self) -> str | None:
        return self.state.summary.diagnosis

    @property
    def answer(self) -> list[str]:
        return self.state.summary.answer

    def to_dict(self) -> dict[str, Any]:
        return {
            **state_record(self.state, self.truth),
            "faults": [fault._asdict() for fault in self.faults],
            "false_alarms": self.false_alarms,
            "alarms": [alarm.to_dict() for alarm in self.alarms],
            "traffic": self.traffic._asdict(),
        }


def state_record(state: AssetState, truth: str | None) -> dict[str, Any]:
    """The JSON of an asset's present diagnosis. `alarm` is the severity of its worst open alarm."""
    record = next(state.diagnoses.records(state.nodes))
    return {"asset": state.summary.name, "truth": truth, "alarm": state.summary.severity, **record}


def outcome_of(
    state: AssetState, oil: Oil, told_events: Sequence[ToldEvent], traffic: Traffic, end_s: float
) -> Outcome:
    """A fault is detected when, while it lasts, an alarm on the transformer is raised or escalated.

    An alarm is false if it is raised on oil that holds no fault's gas: before any fault, or after a repair
    and a degassing.
    """
    end_day, episodes = end_s / DAY_S, oil.episodes or []
    warnings = [
        told
        for told in told_events
        if told.event.alarm.subject == "asset" and told.event.change in ("raised", "escalated")
    ]
    raised = [told.read_day for told in warnings if told.event.change == "raised"]
    false = sum(not any(e.start <= day < e.clean for e in episodes) for day in raised)
    ends = [*(episode.start for episode in episodes[1:]), end_day]
    gassy_days = sum(min(e.clean, end) - e.start for e, end in zip(episodes, ends, strict=False))
    return Outcome(
        name=state.summary.name,
        truth=oil.true_class(end_day),
        state=state,
        alarms=list({told.event.alarm.id: told.event.alarm for told in told_events}.values()),
        faults=[_detection(episode, warnings) for episode in episodes],
        false_alarms=None if oil.episodes is None else false,
        healthy_days=0.0 if oil.episodes is None else end_day - gassy_days,
        traffic=traffic,
    )


def _detection(episode: Episode, warnings: Sequence[ToldEvent]) -> Detection:
    day = next((told.told_day for told in warnings if episode.start <= told.read_day < episode.end), None)
    delay = None if day is None else round(day - episode.start, 3)
    return Detection(episode.classes, round(episode.start, 3), delay)
