"""The JSON that goes out over MQTT after a commit: each asset's present state, and each node's masses."""

from collections.abc import Iterator
from itertools import compress

from pydantic_core import to_json

from evinet.aggregator.batch import Batch
from evinet.alarms.alarm import utc_text
from evinet.assets import CONDITIONS, UNKNOWN
from evinet.diagnosis import Diagnoses
from evinet.gas import FINDINGS
from evinet.mqtt.client import Message
from evinet.site.names import site_topic

_DIGITS = 4


def messages_for(site: str, batch: Batch) -> Iterator[Message]:
    if batch.diagnoses is not None:
        prefix = site_topic(site)
        for state in _states(batch, batch.diagnoses):
            yield f"{prefix}/{state['asset']}/diagnosis", _json({"site": site, **state})
        for node in _nodes(batch, batch.diagnoses):
            yield f"{prefix}/{node['asset']}/{node['node']}/masses", _json({"site": site, **node})


def _json(content: dict[str, object]) -> bytes:
    return to_json(content, inf_nan_mode="null")


def _states(batch: Batch, found: Diagnoses) -> Iterator[dict[str, object]]:
    """Some of the keys of `Diagnoses.records`, whose classical methods would cost more than the diagnosis."""
    classes, channels, features = found.classes, found.channels, len(found.features)
    condition, diagnosis = found.condition.tolist(), found.diagnosis.tolist()
    answer, findings, distrusted = found.answer.tolist(), found.findings.tolist(), found.distrusted.tolist()
    disputed, outvoted, values = found.disputed.tolist(), found.outvoted_fault.tolist(), found.values.tolist()
    urgency, risk, conflict, novelty, probability = (
        shares.round(_DIGITS).tolist()
        for shares in (found.urgency, found.risk, found.conflict, found.novelty, found.probability)
    )
    for row in batch.current:
        each = batch.rounds[row]
        yield {
            "asset": each.asset.id,
            "asset_name": each.asset.display_name,
            "time": utc_text(each.time_ms // 1000),
            "condition": None if condition[row] == UNKNOWN else CONDITIONS[condition[row]],
            "urgency": urgency[row],
            "severity": batch.severities.get(each.asset.id),
            "findings": list(compress(FINDINGS, findings[row])),
            "diagnosis": classes[diagnosis[row]] if diagnosis[row] >= 0 else None,
            "answer": list(compress(classes, answer[row])),
            "disputed": disputed[row],
            "outvoted_fault": outvoted[row],
            "distrusted": list(compress(each.readings, distrusted[row])),
            "made_up": each.made_up,
            "risk": risk[row],
            "conflict": conflict[row],
            "novelty": novelty[row],
            "probability": dict(zip(classes, probability[row], strict=True)),
            "readings": {
                name: value
                for place, (name, value) in enumerate(zip(channels, values[row], strict=True))
                if place < features or value == value
            },
        }


def _nodes(batch: Batch, found: Diagnoses) -> Iterator[dict[str, object]]:
    if not batch.reporting:
        return
    rows, slots = map(list, zip(*batch.reporting, strict=True))
    for row, slot, masses in zip(
        rows, slots, found.model.named_masses(found.evidence[rows, slots]), strict=True
    ):
        each = batch.rounds[row]
        reading = each.readings[each.nodes[slot]]
        yield {
            "asset": each.asset.id,
            "node": reading.source,
            "time": utc_text(reading.time_ms // 1000),
            "dated": reading.dated,
            "made_up": reading.made_up,
            "readings": reading.values,
            "masses": masses,
        }
