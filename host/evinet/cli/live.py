"""Printing diagnoses and alarms as an aggregator makes them."""

import errno
import sys
from collections.abc import Iterator
from typing import Any

from evinet.aggregator.aggregator import Batch
from evinet.aggregator.publishing import named_records
from evinet.alarms.alarm import utc_text
from evinet.cli.output import Format, print_json_lines


class BatchPrinter:
    """A listener for `Aggregator`: a line for each diagnosis and for each change of an alarm."""

    def __init__(self, site: str, output_format: Format, alarms_only: bool = False) -> None:
        self._site, self._format, self._alarms_only = site, output_format, alarms_only

    def __call__(self, batch: Batch) -> None:
        try:
            if self._format is Format.json:
                print_json_lines(self._objects(batch))
            else:
                sys.stdout.write("".join(self._lines(batch)))
                sys.stdout.flush()
        except OSError as error:
            if error.errno != errno.ENOSPC:  # a full log is no reason to stop watching transformers
                raise

    def _objects(self, batch: Batch) -> Iterator[dict[str, Any]]:
        if batch.diagnoses is not None and not self._alarms_only:
            records = named_records(batch.diagnoses, batch.nodes)
            for row, (asset, time, record) in enumerate(zip(batch.assets, batch.times, records, strict=True)):
                yield {
                    "type": "diagnosis",
                    "site": self._site,
                    "asset": asset,
                    "time": utc_text(time),
                    "dated": row not in batch.undated,
                    **record,
                }
        for event in batch.events:
            yield {"type": "alarm", "site": self._site, **event.to_dict()}

    def _lines(self, batch: Batch) -> Iterator[str]:
        if (found := batch.diagnoses) is not None and not self._alarms_only:
            columns = found.diagnosis, found.probability, found.answer, found.distrusted, found.disputed
            rows = zip(batch.assets, batch.times, batch.nodes, *(c.tolist() for c in columns), strict=True)
            for row, (asset, time, nodes, best, probability, answer, distrusted, disputed) in enumerate(rows):
                text = "Unknown"
                if best >= 0:
                    classes = ", ".join(
                        name for name, held in zip(found.classes, answer, strict=True) if held
                    )
                    text = f"{found.classes[best]:<7} {probability[best]:4.0%}  answer: {classes}"
                if any(distrusted):
                    text += "; distrusted: " + ", ".join(
                        n for n, flag in zip(nodes, distrusted, strict=False) if flag
                    )
                if row in batch.undated:
                    text += "; undated, so perhaps old"
                yield f"{utc_text(time)}  {asset:<12}  {text}{'; the nodes disagree' * disputed}\n"
        for event in batch.events:
            alarm = event.alarm
            subject = f"node {alarm.node} {alarm.kind}" if alarm.node else alarm.severity
            reason = "".join(c if c.isprintable() else " " for c in event.reason)
            yield f"{utc_text(event.time)}  {alarm.asset:<12}  ALARM {event.change} ({subject}): {reason}\n"
