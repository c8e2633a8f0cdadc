"""What an aggregator tells its listeners after each commit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evinet.alarms import Event
from evinet.diagnosis import Diagnoses
from evinet.fleet.judging import Round, named_records
from evinet.store.nodes import Notice


@dataclass(frozen=True)
class Batch:
    """Part of what one commit has added. Row i of `diagnoses` is of `rounds[i]`; all have one model."""

    rounds: Sequence[Round] = ()
    diagnoses: Diagnoses | None = None
    current: Sequence[int] = ()  # the rows that tell an asset's present state, and are not from a backlog
    reporting: Sequence[tuple[int, int]] = ()  # the row and the slot of each node's newest new reading
    severities: Mapping[str, str] = field(default_factory=dict)  # of each asset's worst open alarm, by id
    events: Sequence[Event] = field(default_factory=list)
    notices: Sequence[Notice] = field(default_factory=list)
    released: bool = False  # whether a mute has ended, and let go of events that it held back

    @property
    def assets(self) -> list[str]:
        """The id of each row's asset."""
        return [each.asset.id for each in self.rounds]

    def records(self) -> Iterator[dict[str, Any]]:
        """Each row as `evinet diagnose --format json` gives it."""
        if self.diagnoses is not None:
            yield from named_records(self.diagnoses, [each.nodes for each in self.rounds])
