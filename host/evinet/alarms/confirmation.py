"""When the conditions of a source's readings amount to a symptom, and when they no longer do."""

from dataclasses import dataclass, field
from math import inf

from evinet.alarms.alarm import date_text, fault_text, value_text
from evinet.alarms.observation import Observation
from evinet.alarms.rules import LEAST_RISE, MONTH, Rules
from evinet.alarms.symptom import Symptom
from evinet.assets import CONDITIONS, INVESTIGATE
from evinet.channels import CHANNELS
from evinet.gas import GASES, is_transformer, limits_for
from evinet.gas.names import PAPER_GASES

# Readings in a row that confirm a condition: one that has plainly changed, and one that noise may have
# carried across a limit.
PLAIN, BORDERLINE = 3, 6
_READINGS_BETWEEN_DESCRIPTIONS = 24


def channels_to_blame(rules: Rules, observation: Observation, values: dict[str, float]) -> tuple[str, ...]:
    """The channels behind a condition, the worst first. Only sound readings of them can clear it."""
    limits = {
        name: limit for name, limit in limits_for(rules.asset, observation.time).items() if name in values
    }
    shares = {
        name: values[name] / level if level > 0 else float(values[name] > level)
        for name, limit in limits.items()
        if (level := limit.act if limit.investigate is None else limit.investigate) is not None
    }
    blamed = {name for name, share in shares.items() if share >= 1}
    blamed |= values.keys() & observation.verdict.rising
    if not blamed and is_transformer(tuple(values)) and rules.asset.compartment == "main_tank":
        # Gases that are each under their own limit have added up.
        most = max((shares[gas] for gas in GASES if gas in shares), default=0)
        blamed = {gas for gas in GASES if shares.get(gas, -1) >= most / 2}
        blamed |= {gas for gas in PAPER_GASES if gas in limits and values[gas] > (limits[gas].watch or inf)}
    if not blamed:  # a tap changer, or another machine
        return tuple(name for name in values if name in rules.steps or name in GASES) or tuple(values)
    return tuple(sorted(blamed, key=lambda name: (-shares.get(name, 0), name)))


def describe_condition(
    rules: Rules, observation: Observation, values: dict[str, float], condition: int
) -> Symptom:
    verdict, time = observation.verdict, observation.time
    channels = channels_to_blame(rules, observation, values)
    readings = ", ".join(value_text(name, values[name]) for name in channels)
    has_a_date = observation.dated or observation.kind != "laboratory"
    when = f"on {date_text(time)}" if has_a_date else "in an undated sample"
    if verdict.outvoted:
        reason = f"One node, outvoted by the others, read {readings} {when}"
    else:
        reason = f"The condition was {CONDITIONS[condition]} {when}, with {readings}"
    if verdict.fault:
        reason += f"; the likeliest fault is {fault_text(verdict.fault, verdict.probability)}"
    return Symptom(
        "condition",
        channels,
        time,
        reason + ".",
        condition=condition,
        outvoted=verdict.outvoted,
        fault=verdict.fault,
        peak=values[channels[0]],
    )


@dataclass(slots=True)
class Confirmation:
    """The conditions of one source's last few readings."""

    recent: list[int] = field(default_factory=list)
    last_reached: float = -inf  # when a reading last bore out the open symptom
    since_described: int = 0  # readings since the open symptom was last compared with the gases

    def add(self, condition: int) -> None:
        self.recent.append(condition)
        if len(self.recent) > BORDERLINE:
            del self.recent[0]

    def readings_needed(self, gassing: bool) -> int:
        earlier, latest = self.recent[:-PLAIN], self.recent[-PLAIN:]
        plain = gassing or not earlier or min(latest) - max(earlier) >= 2
        return PLAIN if plain else BORDERLINE

    def confirmed(self, readings: int) -> int:
        """The worst condition that the last so many readings were all in."""
        return min(self.recent[-readings:]) if len(self.recent) >= readings else 0

    def has_eased(self, known: Symptom, value: float, clock: float) -> bool:
        """Near a limit the condition flickers, so the gas must have clearly fallen, or a month passed."""
        worst = max(self.recent)
        if worst >= known.condition:
            return False
        if known.channels[0] not in CHANNELS:  # in another machine, a fault need not be a high value
            return True
        fall = LEAST_RISE if worst <= known.condition - 2 else 0.5
        return value <= (1 - fall) * known.peak or clock - self.last_reached > MONTH

    def judge(
        self,
        rules: Rules,
        observation: Observation,
        values: dict[str, float],
        known: Symptom | None,
        readings: int,
        clock: float,
    ) -> Symptom | None:
        """The symptom that is open after a reading which was just added. So many `readings` confirm it."""
        confirmed = self.confirmed(readings)
        if confirmed >= (known.condition if known else INVESTIGATE):
            self.last_reached = clock
            self.since_described += 1
            # A monitor's symptom is described anew only when another gas has come to the fore.
            unchanged = known if known and confirmed == known.condition and readings > 1 else None
            if unchanged and self.since_described < _READINGS_BETWEEN_DESCRIPTIONS:
                return unchanged
            self.since_described = 0
            new = describe_condition(rules, observation, values, confirmed)
            if (
                unchanged
                and set(new.channels) <= set(unchanged.channels)
                and new.outvoted == unchanged.outvoted
            ):
                return unchanged
            return new
        if known is None or self.recent[-1] >= known.condition:
            return known
        if readings > 1 and not self.has_eased(known, values[known.channels[0]], clock):
            return known
        eased_to = max(self.recent[-BORDERLINE if readings > 1 else -1 :])
        self.last_reached = clock
        return describe_condition(rules, observation, values, eased_to) if eased_to >= INVESTIGATE else None
