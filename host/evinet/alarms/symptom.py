"""Symptoms: what one source sees to be wrong. Alarms are made of them."""

from dataclasses import dataclass

from evinet.alarms.alarm import NODE_ACTIONS
from evinet.assets import INVESTIGATE


@dataclass(frozen=True, slots=True)
class Symptom:
    """It lasts until sound readings of its channels withdraw it."""

    kind: str  # burst, rise or condition, or a key of NODE_ACTIONS
    channels: tuple[str, ...]  # the worst first; a burst or a rise has one
    time: float
    reason: str
    condition: int = INVESTIGATE  # the least that the asset is in, for an asset's symptom
    outvoted: bool = False  # the asset's other nodes did not see it
    fault: str | None = None  # that a condition was diagnosed as
    grade: int = 0  # a burst's or a rise's size: one more for each doubling
    onset: float = 0.0  # when it began, as near as can be told
    base: float = 0.0  # the level before it
    peak: float = 0.0  # the highest level of its first channel,
    peak_time: float = 0.0  # and when that was

    @property
    def is_of_node(self) -> bool:
        return self.kind in NODE_ACTIONS

    @property
    def is_gassing(self) -> bool:
        return self.kind in ("burst", "rise")

    def is_like(self, other: "Symptom") -> bool:
        """Whether two say the same thing, though perhaps not as strongly."""
        return self.kind == other.kind and (not self.is_gassing or self.channels == other.channels)
