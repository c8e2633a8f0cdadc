"""Printing diagnoses and alarms as an aggregator makes them."""

import sys
from collections.abc import Iterator
from typing import Any

from evinet.aggregator.batch import Batch
from evinet.alarms.alarm import utc_text
from evinet.assets import CONDITIONS, NORMAL, UNKNOWN
from evinet.cli.output import Format, print_json_lines
from evinet.diagnosis import Diagnoses, cautions
from evinet.diagnosis.wording import percent


class BatchPrinter:
    """A listener for `Aggregator`: a line for each diagnosis and for each change of an alarm."""

    def __init__(self, site: str, output_format: Format, alarms_only: bool = False) -> None:
        self._site, self._format, self._alarms_only = site, output_format, alarms_only

    def __call__(self, batch: Batch) -> None:
        if self._format is Format.json:
            print_json_lines(self._objects(batch))
        else:
            sys.stdout.write("".join(self._lines(batch)))
            sys.stdout.flush()

    def _objects(self, batch: Batch) -> Iterator[dict[str, Any]]:
        for each, record in zip(batch.rounds, () if self._alarms_only else batch.records(), strict=False):
            yield {
                "type": "diagnosis",
                "site": self._site,
                "asset": each.asset.id,
                "time": utc_text(each.time_ms / 1000),
                "dated": each.dated,
                "made_up": each.made_up,
                **record,
            }
        for event in batch.events:
            yield {"type": "alarm", "site": self._site, **event.to_dict()}

    def _lines(self, batch: Batch) -> Iterator[str]:
        if (found := batch.diagnoses) is not None and not self._alarms_only:
            remarks = cautions(found)  # only a distrusted node is named, and each row has its own nodes
            for row, (each, verdict) in enumerate(zip(batch.rounds, _verdicts(found), strict=True)):
                own = cautions(found[[row]], each.nodes)[0] if found.distrusted[row].any() else remarks[row]
                own = own + ["undated, so perhaps old"] * (not each.dated) + ["made up"] * each.made_up
                yield f"{utc_text(each.time_ms / 1000)}  {each.asset.id:<12}  {'; '.join([verdict, *own])}\n"
        for event in batch.events:
            alarm = event.alarm
            subject = f"node {alarm.node} {alarm.kind}" if alarm.node else alarm.severity
            reason = "".join(c if c.isprintable() else " " for c in event.reason)
            yield f"{utc_text(event.time)}  {alarm.asset:<12}  ALARM {event.change} ({subject}): {reason}\n"


def _verdicts(found: Diagnoses) -> Iterator[str]:
    columns = found.condition, found.diagnosis, found.type_probability
    for condition, best, probability in zip(*(column.tolist() for column in columns), strict=True):
        text = "unknown" if condition == UNKNOWN else CONDITIONS[condition]
        named = best >= 0 and condition > NORMAL
        yield f"{text:<11}  {found.classes[best]} {percent(probability[best])}" if named else text
