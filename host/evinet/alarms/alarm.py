"""Alarms and their events, as pages and messages see them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from evinet.assets import ACT, INVESTIGATE, Asset
from evinet.channels import channel
from evinet.diagnosis.wording import amount, percent
from evinet.gas import DESCRIPTIONS
from evinet.gas.advice import action_for
from evinet.gas.names import PAPER_GASES

Change = Literal["raised", "escalated", "amended", "acknowledged", "cleared"]

NODE_ACTIONS = {
    "silent": "Check the node's power, network and sensors; until it is back, nothing watches this asset.",
    "stuck": "Compare the values with the monitor's own display, and restart or service the monitor.",
    "blind": "Check the sensor, its wiring and its range, and take a sample by hand until it reads again.",
    "disagreeing": "Take a laboratory sample to see which node is right, and have the other calibrated.",
    "twins": "Find the two boards that send under this name, and flash one of them with a name of its own.",
}
_AFTER_A_BURST = "Check the Buchholz relay, and look for a trip, switching or a through-fault at that time."
_WITHOUT_GASES = {
    INVESTIGATE: "Confirm the reading with a second measurement, and look for the cause.",
    ACT: "Confirm the reading with a second measurement today, and inspect the asset.",
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def utc_time(seconds: float) -> datetime:
    """Unlike `datetime.fromtimestamp`, this takes times before 1970 on every system."""
    return _EPOCH + timedelta(seconds=float(seconds))


def utc_text(seconds: float) -> str:
    return utc_time(seconds).isoformat(timespec="seconds")


def date_text(seconds: float) -> str:
    return utc_time(seconds).date().isoformat()


def value_text(name: str, value: float) -> str:
    return f"{channel(name).label} {amount(name, value)}"


def fault_text(fault: str, probability: float | None) -> str:
    """Such as "D2 (high-energy discharge, 71%)"."""
    details = [DESCRIPTIONS.get(fault), None if probability is None else percent(probability)]
    return f"{fault} ({', '.join(filter(None, details))})" if any(details) else fault


@dataclass(frozen=True, slots=True)
class GasChange:
    """One channel before an alarm, if that is known, and at the alarm's latest event."""

    channel: str
    before: float | None
    before_time: float | None
    now: float
    now_time: float

    def __str__(self) -> str:
        text = value_text(self.channel, self.now)
        if self.before is None or self.before_time is None:
            return text
        when = f"on {date_text(self.before_time)}"
        if date_text(self.before_time) == date_text(self.now_time):
            when = "earlier that day"
        return f"{text} (was {amount(self.channel, self.before)} {when})"


@dataclass(frozen=True, slots=True)
class Alarm:
    """One incident in an asset or a node. Times are Unix seconds, and those of the readings concerned."""

    id: str
    asset: str
    node: str | None  # None for an asset alarm
    kind: str  # what raised it: burst, rise, level or diagnosis, or a key of NODE_ACTIONS
    severity: str  # warning or critical
    raised: float
    updated: float
    cleared: float | None = None
    acknowledged: float | None = None
    acknowledged_by: str = ""
    note: str = ""  # given with the acknowledgement
    features: tuple[str, ...] = ()  # the channels concerned
    diagnosis: str | None = None  # the likeliest fault
    reasons: tuple[str, ...] = ()  # why it was raised, then what else was found
    condition: str | None = None  # investigate or act, for an asset alarm
    probability: float | None = None  # of `diagnosis`, given that there is a fault
    gases: tuple[GasChange, ...] = ()  # the worst first
    worsened: float | None = None  # when it was last escalated,
    worsening: str = ""  # and why
    action: str = ""  # what to do next

    @property
    def subject(self) -> str:
        return "asset" if self.node is None else "node"

    @property
    def summary(self) -> str:
        """How things were at the latest event, with the date."""
        if not self.gases:
            return self.reasons[-1] if self.reasons else ""
        times = dict.fromkeys(date_text(gas.now_time) for gas in self.gases)
        sentences = [
            f"On {date}: {', '.join(str(gas) for gas in self.gases if date_text(gas.now_time) == date)}."
            for date in times
        ]
        if self.diagnosis:
            sentences.append(f"The likeliest fault is {fault_text(self.diagnosis, self.probability)}.")
        return " ".join(sentences)

    def to_dict(self, format_time: Callable[[float], str] = utc_text) -> dict[str, Any]:
        def with_times(fields: dict[str, Any], *names: str) -> dict[str, Any]:
            return fields | {name: format_time(fields[name]) for name in names if fields[name] is not None}

        fields = {"subject": self.subject, **asdict(self)}
        return with_times(fields, "raised", "updated", "cleared", "acknowledged", "worsened") | {
            "features": list(self.features),
            "reasons": list(self.reasons),
            "gases": [with_times(gas, "before_time", "now_time") for gas in fields["gases"]],
            "summary": self.summary,
        }


def next_step(alarm: Alarm, asset: Asset) -> str:
    """What to do about an alarm, in the words that triage has for the same condition and fault."""
    if alarm.node is not None:
        return NODE_ACTIONS[alarm.kind]
    condition = ACT if alarm.severity == "critical" else INVESTIGATE
    if not any(channel(name).is_gas for name in alarm.features):
        return _WITHOUT_GASES[condition]
    findings = ["paper"] if set(PAPER_GASES) & set(alarm.features) else []
    action = action_for(asset, condition, alarm.diagnosis, alarm.features, findings)
    return f"{action} {_AFTER_A_BURST}" if alarm.kind == "burst" else action


class Event(NamedTuple):
    """A change to an alarm. The same readings in the same order give the same ids."""

    id: str
    change: Change
    time: float
    reason: str
    alarm: Alarm  # as it is after the change

    def to_dict(self, format_time: Callable[[float], str] = utc_text) -> dict[str, Any]:
        return self._asdict() | {"time": format_time(self.time), "alarm": self.alarm.to_dict(format_time)}
