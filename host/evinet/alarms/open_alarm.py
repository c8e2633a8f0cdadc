"""An open alarm, and the symptoms that keep it open."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, NamedTuple

from evinet.alarms.alarm import Alarm, Change, Event, GasChange
from evinet.alarms.observation import Verdict
from evinet.alarms.rules import MONTH
from evinet.alarms.source import SourceWatch
from evinet.alarms.symptom import Symptom
from evinet.assets import CONDITIONS, WATCH, Asset
from evinet.channels import channel
from evinet.gas import GASES


class Update(NamedTuple):
    """A source whose symptoms may have changed."""

    asset: Asset
    name: str
    source: SourceWatch
    time: float
    verdict: Verdict
    live: list[SourceWatch]  # the asset's sources that are not silent, this one included
    is_one_of_several: bool  # so that a reason must name it


@dataclass(slots=True, eq=False)
class OpenAlarm:
    """An alarm, and what keeps it open."""

    alarm: Alarm
    events: int = 0
    symptoms: dict[str, dict[str, Symptom]] = field(default_factory=dict)  # by source, then by its own key
    witnesses: list[str] = field(default_factory=list)  # every source that has had one
    has_risen: bool = False  # whether any was a rise

    @property
    def all_symptoms(self) -> list[Symptom]:
        return [symptom for own in self.symptoms.values() for symptom in own.values()]

    @property
    def condition(self) -> int:
        return max(symptom.condition for symptom in self.all_symptoms)

    def has_like(self, symptom: Symptom) -> bool:
        return any(map(symptom.is_like, self.all_symptoms))

    def knows(self, symptom: Symptom, source: str) -> bool:
        """Whether it says as much already. The gas of a burst is soon seen again, as a rise."""
        others = [
            other
            for name, own in self.symptoms.items()
            for other in own.values()
            if name != source or symptom.kind != "condition"  # a source restates a condition only for news
            if set(symptom.channels) <= set(other.channels)
        ]
        return any(
            symptom.grade <= other.grade and symptom.condition <= other.condition
            if other.kind == symptom.kind
            else (other.kind, symptom.kind) == ("burst", "rise") and symptom.grade <= other.grade + 1
            for other in others
        )

    def event(self, change: Change, time: float, reason: str, **changes: Any) -> Event:
        """A late reading may add to an alarm, but does not turn its clock back."""
        self.alarm = replace(self.alarm, updated=max(time, self.alarm.updated), **changes)
        self.events += 1
        return Event(f"{self.alarm.id}-{self.events}", change, time, reason, self.alarm)

    def describe_present(self, news: list[Symptom], update: Update) -> None:
        """Bring an asset alarm's condition, likeliest fault and gases up to date."""
        alarm, source, verdict = self.alarm, update.source, update.verdict
        gases = {gas.channel: gas for gas in alarm.gases}
        is_witness = bool(news) or update.name in self.symptoms
        doubled = [  # worth naming, though no symptom is about them yet
            gas
            for gas in GASES
            if source.values.get(gas, 0) > 2 * source.calm.get(gas, inf) + channel(gas).accuracy
        ]
        for name in dict.fromkeys([*alarm.features, *gases, *doubled]) if is_witness else ():
            if name not in source.values or (name in gases and gases[name].now_time > source.values_time):
                continue
            gassing = next((each for each in news if each.is_gassing and each.channels == (name,)), None)
            before: tuple[float | None, float | None] = None, None
            if name in gases and gases[name].before is not None:
                before = gases[name].before, gases[name].before_time
            elif gassing:
                before = gassing.base, gassing.onset
            elif name in source.calm:
                before = source.calm[name], source.calm_time
            gases[name] = GasChange(name, *before, source.values[name], source.values_time)
        blamed = [
            name for each in source.symptoms.values() if each.kind == "condition" for name in each.channels
        ]
        in_order = tuple(gases[name] for name in dict.fromkeys([*blamed, *gases]) if name in gases)
        self.alarm = replace(alarm, condition=CONDITIONS[self.condition], gases=in_order)
        names_fault = verdict.condition >= WATCH or any(each.channels[0] in GASES for each in news)
        if is_witness and names_fault and verdict.fault:
            self.alarm = replace(self.alarm, diagnosis=verdict.fault, probability=verdict.probability)

    def covers(self, symptom: Symptom, source: str, slack: float) -> bool:
        """Whether a symptom is part of the incident behind this asset alarm."""
        raised = self.alarm.raised
        if symptom.kind == "burst":
            if any(map(symptom.is_like, self.symptoms.get(source, {}).values())):
                return False  # the source itself tells the two apart
            return symptom.onset < raised <= symptom.time + slack or any(
                other.kind == "burst" and abs(symptom.time - other.time) <= slack
                for other in self.all_symptoms
            )
        if symptom.time < raised - slack:  # from a backlog, and older than the alarm
            return self.has_like(symptom)
        if symptom.kind != "rise" or symptom.onset <= raised + slack:
            return True
        # Once an alarm's gases have risen, a new incident is another gas that sets out much later, at a pace
        # to double in a month. That is a share of its level, so it holds however hard the unit gasses.
        gained, took = symptom.peak - symptom.base, symptom.time - symptom.onset
        sharp = symptom.grade and gained * MONTH > abs(symptom.base) * took
        return self.has_like(symptom) if sharp and symptom.onset > raised + MONTH else self.has_risen
