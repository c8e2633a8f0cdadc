"""One incident is one alarm: which symptoms belong together, and the events in an alarm's life."""

from dataclasses import dataclass, field, replace
from hashlib import blake2b
from math import inf

from evinet.alarms.alarm import Alarm, Event, date_text, next_step
from evinet.alarms.open_alarm import OpenAlarm, Update
from evinet.alarms.rules import DAY, LOAD_SWING, MONTH, same_incident
from evinet.alarms.source import SourceWatch
from evinet.alarms.symptom import Symptom
from evinet.assets import ACT, CONDITIONS
from evinet.channels import channel
from evinet.diagnosis.wording import amount

_MOST_REASONS = 12
_MOST_CLEARED = 16
# For this long after the operator was called, what else is found only fills in the same picture.
_SETTLING = 7 * DAY
_WHY_CLEARED = {
    "burst": "The gas has faded, or has not jumped again for a month.",
    "rise": "The rise has stopped.",
    "condition": "The readings no longer call for an investigation.",
    "silent": "The node is sending measurements again.",
    "stuck": "The readings are changing again.",
    "blind": "The sensor is measuring again.",
    "disagreeing": "The node agrees with the others again.",
    "twins": "Only one board sends under this name now.",
}


@dataclass(slots=True)
class Period:
    """When an asset alarm was open."""

    raised: float
    cleared: float


@dataclass(slots=True)
class Ledger:
    """The alarms of one asset."""

    site: str
    asset: str
    count: int = 0  # of all that were ever raised
    open: list[OpenAlarm] = field(default_factory=list)
    cleared: list[Period] = field(default_factory=list)
    called_values: dict[str, float] = field(default_factory=dict)  # when the operator was last called,
    called_time: float = -inf  # that is, when an asset alarm was last raised or escalated

    @property
    def asset_alarms(self) -> list[OpenAlarm]:
        """The newest first."""
        return [each for each in reversed(self.open) if each.alarm.node is None]

    def apply(self, update: Update) -> list[Event]:
        """Bring the alarms into line with a source's symptoms. Each alarm that has news gives one event."""
        name, symptoms = update.name, update.source.symptoms
        slack = same_incident(update.source.spacing)
        placed = []  # each symptom that is news, with its `home`: the alarm that holds it
        for key, symptom in symptoms.items():
            home = next((each for each in self.open if key in each.symptoms.get(name, ())), None)
            if home is None and self._is_old_news(symptom, update.time, slack):
                continue
            if home and home.symptoms[name][key] == symptom:
                continue
            home = home or self._home_for(name, symptom, slack) or self._open(name, symptom)
            if not home.knows(symptom, name):
                placed.append((home, symptom))
            home.symptoms.setdefault(name, {})[key] = symptom
            home.has_risen |= symptom.kind == "rise"
            if name not in home.witnesses:
                home.witnesses.append(name)
        news = [(self._alarm_to_tell(home, symptom), symptom) for home, symptom in placed]
        events = []
        for each in self.open[::-1]:
            if gone := [key for key in each.symptoms.get(name, ()) if key not in symptoms]:
                events += self.withdraw(each, name, gone, update.time)
            if each.symptoms:
                events += self._tell(each, [symptom for told, symptom in news if told is each], update)
        return events

    def withdraw(
        self, home: OpenAlarm, source: str, keys: list[str], time: float, why: str = ""
    ) -> list[Event]:
        """Take a source's symptoms from an alarm, and clear it if they were its last."""
        last = [home.symptoms[source].pop(key) for key in keys][-1]
        if not home.symptoms[source]:
            del home.symptoms[source]
        return [] if home.symptoms else [self.clear(home, time, why or _WHY_CLEARED[last.kind])]

    def clear(self, home: OpenAlarm, time: float, why: str) -> Event:
        self.open.remove(home)
        time = max(time, home.alarm.raised)
        if home.alarm.node is None:
            self.cleared = [*self.cleared[1 - _MOST_CLEARED :], Period(home.alarm.raised, time)]
        return home.event("cleared", time, why, cleared=time)

    def _home_for(self, source: str, symptom: Symptom, slack: float) -> OpenAlarm | None:
        if symptom.is_of_node:
            return None
        candidates = self.asset_alarms
        if symptom.kind != "burst":  # prefer the alarm in which another source has found the same
            candidates.sort(key=lambda each: not each.has_like(symptom))
        return next((each for each in candidates if each.covers(symptom, source, slack)), None)

    def _is_old_news(self, symptom: Symptom, time: float, slack: float) -> bool:
        """Whether a backlog shows only what another node has raised and cleared."""
        if symptom.is_of_node:
            return False
        periods = [period for period in self.cleared if symptom.time < period.cleared]
        if symptom.kind == "burst":
            return any(abs(symptom.time - period.raised) <= slack for period in periods)
        seen_until = symptom.time if symptom.kind == "rise" else time - slack
        return any(
            period.raised - slack <= symptom.time and seen_until < period.cleared for period in periods
        )

    def _open(self, source: str, symptom: Symptom) -> OpenAlarm:
        self.count += 1
        kind, time = symptom.kind, symptom.time
        if kind == "condition":
            kind = "diagnosis" if symptom.fault else "level"
        identity = repr((self.site, self.asset, self.count, kind, float(time)))
        alarm_id = blake2b(identity.encode(), digest_size=8).hexdigest()
        node = source if symptom.is_of_node else None
        self.open.append(OpenAlarm(Alarm(alarm_id, self.asset, node, kind, "warning", time, time)))
        return self.open[-1]

    def _alarm_to_tell(self, home: OpenAlarm, symptom: Symptom) -> OpenAlarm:
        """An old symptom that worsens just after a newer alarm was raised is news of the newer one."""
        if not home.events or symptom.is_of_node or symptom.kind == "burst":
            return home
        newest = self.asset_alarms[0]
        recent = 0 <= symptom.time - newest.alarm.raised <= MONTH
        return newest if recent and newest.condition >= symptom.condition else home

    def _tell(self, home: OpenAlarm, news: list[Symptom], update: Update) -> list[Event]:
        """Add what is new to an alarm. Only if things are worse does that ask for a new acknowledgement."""
        alarm = home.alarm
        of_asset = alarm.node is None
        severity = "critical" if of_asset and home.condition == ACT else "warning"
        doubled = self._doubled(alarm, update) if of_asset and home.events else []
        if not news and not doubled and severity == alarm.severity:
            return []
        named = f" (node {update.name})." if of_asset and update.is_one_of_several else "."
        sentences = [symptom.reason[:-1] + named for symptom in news] or doubled
        time = max((symptom.time for symptom in news), default=update.time)
        reason = (
            " ".join(sentences) or f"The condition is {CONDITIONS[home.condition]} from {date_text(time)}."
        )
        features = (*alarm.features, *(name for symptom in news for name in symptom.channels))
        home.alarm = replace(
            alarm,
            severity=severity,
            features=tuple(dict.fromkeys(features)),
            reasons=alarm.reasons[:1] + (*alarm.reasons[1:], reason)[1 - _MOST_REASONS :],
        )
        if of_asset:
            home.describe_present(news, update)
        home.alarm = replace(home.alarm, action=next_step(home.alarm, update.asset))
        turned_critical = (alarm.severity, severity) == ("warning", "critical")
        worse = alarm.kind == "blind"  # on one more channel
        if of_asset:
            worse = bool(doubled) or self._is_worse(news, turned_critical, update)
        if home.events and not worse:
            if (alarm.severity, severity) == ("critical", "warning"):
                home.alarm = replace(home.alarm, worsened=None, worsening="")
            return [home.event("amended", time, reason)]

        if of_asset:
            self.called_values, self.called_time = _highest(update.live), update.time
        if not home.events:
            return [home.event("raised", time, reason)]
        worsening = " ".join(dict.fromkeys([*doubled, *sentences]))
        renewed = {"acknowledged": None, "acknowledged_by": "", "worsened": time, "worsening": worsening}
        return [home.event("escalated", time, reason, **renewed)]

    def _is_worse(self, news: list[Symptom], turned_critical: bool, update: Update) -> bool:
        """A rise that is only now worked out, in gas that the operator was told of, is no worsening."""
        higher = any(
            update.source.level(name) - channel(name).accuracy
            > (1 + LOAD_SWING) * self.called_values.get(name, -inf)
            for symptom in news
            for name in symptom.channels
            if name in update.source.values
        )
        if turned_critical:
            return higher or any(symptom.kind != "rise" for symptom in news)
        return higher and update.time - self.called_time > _SETTLING

    def _doubled(self, alarm: Alarm, update: Update) -> list[str]:
        """A sentence for each of the alarm's channels that has doubled since the operator was last called."""
        sentences, source = [], update.source
        for name in alarm.features if not update.verdict.outvoted else ():
            if name not in source.values:
                continue
            sensor, now = source.sensors.get(name), source.level(name)
            then = self.called_values.setdefault(name, now)
            least, noise = (sensor.steps.year, sensor.noise(now)) if sensor else (channel(name).accuracy, 0)
            if now - then > max(abs(then), least) + 2 * noise:
                change = f"from {amount(name, then)} to {amount(name, now)}"
                sentences.append(f"{channel(name).label} went on {change} by {date_text(update.time)}.")
        return sentences


def _highest(sources: list[SourceWatch]) -> dict[str, float]:
    """Each channel's highest value in the sources' last two readings."""
    highest: dict[str, float] = {}
    for source in sources:
        for name, value in (*source.values.items(), *(source.previous.items() if source.spacing else ())):
            highest[name] = max(value, highest.get(name, value))
    return highest
