"""A monitor that is read more often than it measures repeats itself, and a repeat confirms nothing."""

from dataclasses import dataclass, field
from operator import ne

from evinet.alarms.rules import DAY

_CYCLES_TO_BELIEVE = 2
# A new measurement changes most values at once. A coarse sensor repeats too, but changes one at a time.
_CHANGED_VALUES = 3


@dataclass(slots=True)
class Cycle:
    """Learns for how many readings a monitor shows each measurement."""

    last: list[float | None] = field(default_factory=list)
    shown: int = 1  # the readings that have shown `last`
    length: int = 1  # the same, for the measurement before it
    cycles: int = 0  # measurements in a row that were shown about that long

    @property
    def readings(self) -> int:
        """How many readings one measurement lasts."""
        return self.length if self.cycles >= _CYCLES_TO_BELIEVE else 1

    def repeats(self, values: list[float | None], interval: float) -> bool:
        """Whether a reading only repeats a measurement. After two cycles it counts, as it may be stuck."""
        shown = self.shown
        if values == self.last:
            self.shown += 1
            return self.cycles >= _CYCLES_TO_BELIEVE and shown < 2 * self.length
        if shown == 1 and self.cycles <= _CYCLES_TO_BELIEVE:
            self.cycles, self.length = 0, 1
        elif (shown - 1) * interval <= DAY and sum(map(ne, values, self.last)) >= _CHANGED_VALUES:
            if shown > 1 and self.length / 2 <= shown < 2 * self.length:
                self.cycles, self.length = min(self.cycles + 1, 2 * _CYCLES_TO_BELIEVE), shown
            elif self.cycles > _CYCLES_TO_BELIEVE:
                self.cycles -= 1  # one odd cycle does not undo a settled habit
            else:
                self.cycles, self.length = int(shown > 1), shown
        self.last, self.shown = values, 1
        return False
