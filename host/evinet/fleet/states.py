"""How an asset stands: by its nodes, by its imported readings, and by the more urgent of the two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import compress
from math import inf, nan

import numpy as np

from evinet.alarms.alarm import NODE_ACTIONS, utc_time
from evinet.assets import ACT, CONDITIONS, INVESTIGATE, NORMAL, UNKNOWN, WATCH
from evinet.diagnosis import Diagnoses, Trend, advise, with_trends
from evinet.diagnosis.wording import describe_class
from evinet.fleet.imported import Assessment
from evinet.fleet.judging import Round, judge
from evinet.model import Model
from evinet.reports.triage import TriageEntry, rank, triage
from evinet.store.alarms import OpenAlarm
from evinet.store.assets import Mute, RegisterEntry
from evinet.store.readings import SoundReading

_SEVERITIES = (None, "warning", "critical")
_ALARM_CONDITIONS = {"warning": INVESTIGATE, "critical": ACT}
_CLEARLY_APART = 2  # conditions, such as normal against investigate


@dataclass(frozen=True)
class AssetSummary:
    """One asset's line in a list. Times are Unix seconds."""

    site: str
    name: str  # the asset's id
    display_name: str
    substation: str
    condition: str | None  # None: Unknown
    urgency: float | None
    findings: list[str]
    diagnosis: str | None
    answer: list[str]
    probability: float | None  # of the diagnosis
    risk: float | None  # the probability of a fault
    reason: str
    action: str
    resample_by: date | None
    overdue: bool
    source: str | None  # what all this rests on: "node", "laboratory" or "monitor" (a monitor's file)
    disputed: bool
    outvoted_fault: bool
    novel: bool
    made_up: bool  # it rests on a demo sensor's readings
    time: float | None  # of the latest dated reading, fresh or not
    nodes: int  # that have reported and have a say
    fresh_nodes: int
    distrusted: list[str]
    alarms: int  # open ones, its nodes' included
    severity: str | None  # of the worst open alarm on the asset itself
    since: float | None  # when the oldest of those was raised
    muted_until: float | None


def assess_rounds(
    rounds: Sequence[Round], trends: Sequence[Trend | None], model: Model, rule: str, today: date
) -> list[Assessment]:
    """How each asset stands by its nodes. The rounds are of different assets of one site."""
    found = with_trends(judge(rounds, model, rule).diagnoses, trends)
    times = [max((reading.time_ms for reading in each.readings.values()), default=nan) for each in rounds]
    in_service = np.array([replace(each.asset, retired=False) for each in rounds], object)
    found = replace(found, times=np.array(times) / 1000, assets=in_service)
    lines = {line.row: line for line in triage(found, today)}
    return [Assessment(_in_nodes_terms(lines[row], each, found), found) for row, each in enumerate(rounds)]


def _in_nodes_terms(line: TriageEntry, now: Round, found: Diagnoses) -> TriageEntry:
    """Name the nodes, and say why there is no evidence."""
    if found.distrusted[line.row].any() and line.condition != UNKNOWN:
        return replace(line, reason=advise(found, line.row, now.nodes).reason)
    if line.condition != UNKNOWN:
        return line
    if not now.readings:
        reason, action = "No sample or reading has come yet.", "Take a sample, or connect its monitor."
    elif any(map(now.counts, now.readings.values())):
        reason, action = "Its nodes report, but no sound sensor has a reading.", NODE_ACTIONS["blind"]
    else:
        last = utc_time(found.times[line.row])
        reason, action = f"No reading has come since {last:%Y-%m-%d %H:%M} UTC.", NODE_ACTIONS["silent"]
    return replace(line, reason=reason, action=action)


def with_last_sound(unknown: Assessment, last: SoundReading, has_nodes: bool, today: date) -> Assessment:
    """Say what was last known of an asset whose nodes give no evidence now, and count the time from then."""
    line, when = unknown.line, utc_time(last.time_ms / 1000)
    if not has_nodes:
        line = replace(line, reason="No node reports for it any more.")
    fault = last.diagnosis if last.condition != CONDITIONS[NORMAL] else None
    verdict = last.condition + (f", {describe_class(unknown.diagnoses.model, fault)}" if fault else "")
    reason = f"{line.reason} The last sound reading, on {when:%Y-%m-%d}, said {verdict}."
    due = when.date()
    return unknown._replace(
        line=replace(line, reason=reason, sampled=when, resample_by=due, overdue=due < today)
    )


def is_out_of_date(imports: Assessment, alarms: Sequence[OpenAlarm], last: SoundReading | None) -> bool:
    """Whether something worse was seen after the imported reading that an asset stands by.

    That reading must then not stand in for nodes that have fallen silent.
    """
    seen = [(each.raised_ms, _ALARM_CONDITIONS[each.severity]) for each in alarms if each.subject == "asset"]
    if last:
        seen.append((last.time_ms, CONDITIONS.index(last.condition)))
    line = imports.line
    sampled_ms = line.sampled.timestamp() * 1000 if line.sampled else -inf
    return any(time_ms > sampled_ms and condition > line.condition for time_ms, condition in seen)


@dataclass(frozen=True)
class AssetState:
    """One asset now. It has at least one of `by_nodes` and `by_imports`."""

    entry: RegisterEntry
    round: Round  # its nodes' latest readings
    by_nodes: Assessment | None
    by_imports: Assessment | None
    alarms: Sequence[OpenAlarm]
    now_ms: int
    last_sound: SoundReading | None = None  # only while its nodes give no evidence

    @property
    def rank(self) -> tuple[object, ...]:
        """Its place in the triage list. An open alarm holds it up there when its evidence has gone."""
        group, *within = rank(self.line)
        return min(group, -_ALARM_CONDITIONS[self.severity]) if self.severity else group, *within

    @cached_property
    def severity(self) -> str | None:
        """Of the worst open alarm on the asset itself."""
        own = (alarm.severity for alarm in self.alarms if alarm.subject == "asset")
        return max(own, key=_SEVERITIES.index, default=None)

    @cached_property
    def deciding(self) -> Assessment:
        """The more urgent of the two. The nodes decide between equals, since their readings are newer."""
        nodes, imports = self.by_nodes, self.by_imports
        if (
            nodes
            and imports
            and nodes.line.condition == UNKNOWN
            and is_out_of_date(imports, self.alarms, self.last_sound)
        ):
            return nodes
        return max(filter(None, (nodes, imports)), key=lambda each: each.urgency)

    @property
    def sources_disagree(self) -> bool:
        """Whether the nodes and the latest sample lead to plainly different conditions."""
        if not (self.by_nodes and self.by_imports):
            return False
        low, high = sorted(each.line.condition for each in (self.by_nodes, self.by_imports))
        return low != UNKNOWN and high >= INVESTIGATE and high - low >= _CLEARLY_APART

    @cached_property
    def line(self) -> TriageEntry:
        """Its line of the triage list."""
        line = self._line_of_both_sources()
        if line.condition == UNKNOWN and self.severity:
            reason = f"{line.reason} Its {self.severity} alarm is still open."
            return replace(line, reason=reason, action=f"Take a sample at once. {line.action}")
        return line

    def _line_of_both_sources(self) -> TriageEntry:
        line, other = self.deciding.line, self.by_imports if self.deciding is self.by_nodes else self.by_nodes
        if other is None:
            return line
        theirs, said = other.line, [line.reason]
        whose = "The monitor" if other is self.by_nodes else "The laboratory's latest sample"
        if other is self.by_imports and theirs.sampled:
            whose += f", of {theirs.sampled:%Y-%m-%d},"
        if theirs.condition == UNKNOWN:
            said.append(f"{'Its monitor' if other is self.by_nodes else 'Its samples'}: {theirs.reason}")
        elif self.sources_disagree:
            said.append(f"{whose} disagrees, and says {theirs.condition_name}.")
        elif line.condition == UNKNOWN:
            said.append(f"{whose} is older, and said {theirs.condition_name}.")
        # A monitor does not take the place of the routine sample.
        due = self.by_imports.line if self.by_imports and self.by_imports.line.laboratory else line
        if line.condition not in (NORMAL, WATCH) and line.resample_by:
            due = min(due, line, key=lambda each: each.resample_by or date.max)
        return replace(line, reason=" ".join(said), resample_by=due.resample_by, overdue=due.overdue)

    @property
    def mute(self) -> Mute | None:
        """The mute that holds now."""
        return self.entry.mute if self.entry.mute and self.entry.mute.until_ms > self.now_ms else None

    @property
    def model(self) -> Model:
        return self.deciding.diagnoses.model

    @cached_property
    def diagnoses(self) -> Diagnoses:
        """One row: the diagnosis that the asset stands by. `nodes` names its sources."""
        return self.deciding.diagnoses[[self.deciding.line.row]]

    @property
    def nodes(self) -> list[str]:
        return [self.deciding.imported.reading.source] if self.deciding.imported else self.round.nodes

    @cached_property
    def summary(self) -> AssetSummary:
        line, asset, imported = self.line, self.entry.asset, self.deciding.imported
        record = line.diagnosis
        own = [alarm for alarm in self.alarms if alarm.subject == "asset"]
        assessed = [each.line for each in (self.by_nodes, self.by_imports) if each]
        times = [each.sampled.timestamp() for each in assessed if each.sampled]
        times += [reading.time_ms / 1000 for reading in self.round.readings.values()]
        fresh_nodes, distrusted = self._nodes_now()
        return AssetSummary(
            site=self.entry.site,
            name=asset.id,
            display_name=asset.display_name,
            substation=asset.substation,
            condition=None if line.condition == UNKNOWN else CONDITIONS[line.condition],
            urgency=record["urgency"],
            findings=record["findings"],
            diagnosis=record["diagnosis"],
            answer=record["answer"],
            probability=record["probability"].get(record["diagnosis"]),
            risk=record["risk"],
            reason=line.reason,
            action=line.action,
            resample_by=line.resample_by,
            overdue=line.overdue,
            source=imported.kind if imported else "node" if self.round.readings else None,
            disputed=record.get("disputed", False),
            outvoted_fault=record.get("outvoted_fault", False),
            novel=record["novel"],
            made_up=imported.reading.made_up if imported else self.round.made_up,
            time=max(times, default=None),
            nodes=len(self.round.readings),
            fresh_nodes=fresh_nodes,
            distrusted=distrusted,
            alarms=len(self.alarms),
            severity=self.severity,
            since=min((alarm.raised_ms / 1000 for alarm in own), default=None),
            muted_until=self.mute and self.mute.until_ms / 1000,
        )

    def _nodes_now(self) -> tuple[int, list[str]]:
        """How many nodes have a fresh measurement, and which are distrusted."""
        if not self.by_nodes:
            return 0, []
        found, row = self.by_nodes.diagnoses, self.by_nodes.line.row
        fresh = sum(condition != UNKNOWN for condition in found.node_condition[row].tolist())
        return fresh, list(compress(self.round.readings, found.distrusted[row].tolist()))
