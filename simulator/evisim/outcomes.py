"""What became of each transformer in a run: the aggregator's verdicts, set against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evinet.alarms import Alarm, Event
from evinet.fleet.queries import AssetState
from evisim.spells import DAY_S
from evisim.transformers import Episode, Oil


class Heard(NamedTuple):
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


def judge(state: AssetState, oil: Oil, heard: Sequence[Heard], traffic: Traffic, end_s: float) -> Outcome:
    """A fault is detected by the first asset alarm that is raised or escalated while it lasts.

    An alarm is false if it is raised on oil that holds no fault's gas: before any fault, or after a repair
    and a degassing.
    """
    end_day, episodes = end_s / DAY_S, oil.episodes or []
    warnings = [
        h for h in heard if h.event.alarm.subject == "asset" and h.event.change in ("raised", "escalated")
    ]
    raised = [h.read_day for h in warnings if h.event.change == "raised"]
    false = sum(not any(e.start <= day < e.clean for e in episodes) for day in raised)
    ends = [*(episode.start for episode in episodes[1:]), end_day]
    gassy_days = sum(min(e.clean, end) - e.start for e, end in zip(episodes, ends, strict=False))
    return Outcome(
        name=state.summary.name,
        truth=oil.condition(end_day),
        state=state,
        alarms=list({h.event.alarm.id: h.event.alarm for h in heard}.values()),
        faults=[_detection(episode, warnings) for episode in episodes],
        false_alarms=None if oil.episodes is None else false,
        healthy_days=0.0 if oil.episodes is None else end_day - gassy_days,
        traffic=traffic,
    )


def _detection(episode: Episode, warnings: Sequence[Heard]) -> Detection:
    told = next((h.told_day for h in warnings if episode.start <= h.read_day < episode.end), None)
    delay = None if told is None else round(told - episode.start, 3)
    return Detection(episode.classes, round(episode.start, 3), delay)
