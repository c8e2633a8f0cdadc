"""Sources and their readings, and how long a reading speaks for its asset."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

SourceKind = Literal["node", "monitor", "laboratory"]  # a monitor here is a monitor's file

# A node's reading is stale once this many of its intervals have passed. A laboratory's never is.
STALE_INTERVALS = 3


def stale_after(time: float, interval: float) -> float:
    """When a node's reading stops counting, in the unit of the arguments. They may be arrays."""
    return time + STALE_INTERVALS * interval


class Source(NamedTuple):
    """Where readings come from."""

    name: str
    kind: SourceKind


class Reading(NamedTuple):
    """One source's values for one asset at one time."""

    source: str
    time_ms: int  # Unix time; if it is not `dated`, when it arrived
    values: Mapping[str, float]  # by channel; one that was not measured is NaN, or left out
    interval_ms: int = 0  # between the source's readings; 0 for a laboratory
    dated: bool = True
    made_up: bool = False  # by a demo sensor or a rehearsal
    model_id: bytes = b""  # of the model that made `masses` and `novelty`
    masses: bytes = b""  # the node's mass function, as its kernel wrote it; empty if none was sent
    novelty: int = 0
    saturated: tuple[str, ...] = ()  # channels beyond their sensor's range, whose value is that range's top

    def is_fresh(self, now_ms: int) -> bool:
        """Whether a node's reading is dated, and neither stale nor as far in the future."""
        return self.dated and abs(now_ms - self.time_ms) <= stale_after(0, self.interval_ms)
