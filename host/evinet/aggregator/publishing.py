"""A batch's diagnoses as JSON: whole for `serve --format json`, and in brief for MQTT."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic_core import to_json

from evinet.aggregator.aggregator import Batch
from evinet.aggregator.intake import Message
from evinet.alarms.alarm import utc_text
from evinet.diagnosis import Diagnoses
from evinet.model import Model
from evinet.site.names import site_topic


def named_records(diagnoses: Diagnoses, nodes: Sequence[Sequence[str]]) -> Iterator[dict[str, Any]]:
    """`Diagnoses.records` for rows that each have their own nodes."""
    slots = [str(slot) for slot in range(diagnoses.reliability.shape[1])]
    for record, names in zip(diagnoses.records(slots), nodes, strict=True):
        record["nodes"] = [
            entry | {"node": name} for entry, name in zip(record["nodes"], names, strict=False)
        ]
        record["distrusted"] = [names[int(slot)] for slot in record["distrusted"]]
        yield record


class Publisher:
    """Writes each asset's present diagnosis for the topic evinet/v1/SITE/ASSET/diagnosis.

    The keys are some of those of `Diagnoses.records`, filled into one template. Building the whole record
    would cost as much as all the rest that is done for a reading.
    """

    def __init__(self, site: str, model: Model) -> None:
        def numbers(keys: Sequence[str]) -> str:
            return "{" + ",".join(f"{json.dumps(key).replace('%', '%%')}:%s" for key in keys) + "}"

        self._topic = site_topic(site, "%s", "diagnosis")
        self._classes = model.classes
        self._verdict = lru_cache(4096)(self._spell_verdict)
        self._time = lru_cache(4096)(utc_text)
        # Names of sites, assets and nodes hold nothing that JSON escapes.
        self._template = (
            f'{{"site":"{site}","asset":"%s","time":"%s",%s,"distrusted":[%s],"risk":%s,"conflict":%s,'
            f'"novelty":%s,"probability":{numbers(model.classes)},'
            f'"readings":{numbers(model.features)}}}'
        )

    def _spell_verdict(self, diagnosis: int, answer: int, disputed: bool, outvoted: bool) -> str:
        verdict = {
            "diagnosis": (*self._classes, None)[diagnosis],
            "answer": [name for bit, name in enumerate(self._classes) if answer >> bit & 1],
            "disputed": disputed,
            "outvoted_fault": outvoted,
        }
        return json.dumps(verdict, separators=(",", ":"))[1:-1]

    def messages(self, batch: Batch) -> Iterator[Message]:
        if not batch.current or (found := batch.diagnoses) is None:
            return
        rows = np.array(batch.current)
        answers = found.answer[rows] @ (1 << np.arange(len(self._classes)))
        columns = found.diagnosis[rows], answers, found.disputed[rows], found.outvoted_fault[rows]
        verdicts = map(self._verdict, *(column.tolist() for column in columns))
        shares = np.column_stack([found.risk, found.conflict, found.novelty, found.probability])[rows]
        table = np.column_stack([shares.round(4), found.readings[rows]])
        # All the numbers are spelt in one call, and then dealt out a row at a time.
        spelt = to_json(table.ravel().tolist(), inf_nan_mode="null").decode()[1:-1].split(",")
        numbers = zip(*[iter(spelt)] * table.shape[1], strict=True)
        distrusted = dict.fromkeys(np.flatnonzero(found.distrusted.any(axis=1)).tolist(), "")
        for row in distrusted:
            distrusted[row] = ",".join(
                f'"{batch.nodes[row][s]}"' for s in np.flatnonzero(found.distrusted[row])
            )
        for row, verdict, own in zip(batch.current, verdicts, numbers, strict=True):
            asset, when = batch.assets[row], self._time(batch.times[row] // 1)
            text = self._template % (asset, when, verdict, distrusted.get(row, ""), *own)
            yield self._topic % asset, text.encode()
