"""One line about each asset, for lists."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

from evinet.assets import CONDITIONS, NORMAL, UNKNOWN
from evinet.diagnosis import Diagnoses
from evinet.fleet.judging import Round
from evinet.gas import FINDINGS
from evinet.store.alarms import OpenAlarm
from evinet.store.assets import Entry

_SEVERITIES = (None, "warning", "critical")


@dataclass(frozen=True)
class AssetSummary:
    """Times are Unix seconds."""

    site: str
    name: str  # the asset's id
    display_name: str
    condition: str | None  # None: Unknown
    urgency: float | None
    findings: list[str]
    diagnosis: str | None
    answer: list[str]
    probability: float | None  # of the diagnosis
    risk: float | None  # the probability of a fault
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


def summaries(
    found: Diagnoses, assets: Iterable[tuple[Entry, Round, Sequence[OpenAlarm]]]
) -> Iterator[AssetSummary]:
    """`assets` has, for each row of the diagnoses, the asset, its round and its open alarms."""
    condition, diagnosis = found.condition.tolist(), found.diagnosis.tolist()
    urgency, risk, probability = found.urgency.tolist(), found.risk.tolist(), found.probability.tolist()
    answer, findings, distrusted = found.answer.tolist(), found.findings.tolist(), found.distrusted.tolist()
    disputed, outvoted, novel = found.disputed.tolist(), found.outvoted_fault.tolist(), found.novel.tolist()
    fresh_nodes = (found.node_condition != UNKNOWN).sum(axis=1).tolist()
    for row, (entry, now, alarms) in enumerate(assets):
        known, best = condition[row] != UNKNOWN, diagnosis[row]
        own = [alarm for alarm in alarms if alarm.subject == "asset"]
        yield AssetSummary(
            site=entry.site,
            name=entry.asset.id,
            display_name=entry.asset.display_name,
            condition=CONDITIONS[condition[row]] if known else None,
            urgency=urgency[row] if known else None,
            findings=list(compress(FINDINGS, findings[row])),
            diagnosis=found.classes[best] if best >= 0 else None,
            answer=list(compress(found.classes, answer[row])),
            probability=probability[row][best] if best >= 0 else None,
            risk=risk[row] if known else None,
            disputed=disputed[row],
            outvoted_fault=outvoted[row],
            novel=novel[row],
            made_up=now.made_up,
            time=max((reading.time_ms / 1000 for reading in now.readings.values()), default=None),
            nodes=len(now.readings),
            fresh_nodes=fresh_nodes[row],
            distrusted=list(compress(now.readings, distrusted[row])),
            alarms=len(alarms),
            severity=max((alarm.severity for alarm in own), key=_SEVERITIES.index, default=None),
            since=min((alarm.raised_ms / 1000 for alarm in own), default=None),
        )


def urgency_order(asset: AssetSummary) -> tuple[int, float, float, str, str]:
    """Sorts by the severity of open alarms, then by condition. Unknown comes between watch and normal."""
    rank = CONDITIONS.index(asset.condition) if asset.condition else NORMAL + 0.5
    return -_SEVERITIES.index(asset.severity), -rank, -(asset.urgency or 0), asset.site, asset.name
