"""A node's link to the aggregator, which loses, delays, repeats and so reorders messages, and goes down."""

import random

from evisim.periods import HOUR_S, Periods
from evisim.scenarios.schema import Links


class SimulatedLink:
    """Decides the fate of each message, in either direction."""

    def __init__(self, settings: Links, outages: Periods, rng: random.Random) -> None:
        self.settings = settings
        self.outages = outages
        self._rng = rng

    def arrivals(self, sent_s: float) -> list[float]:
        """Return the times at which copies of a message that is sent now arrive: none, one or two."""
        settings, rng = self.settings, self._rng
        if sent_s in self.outages or rng.random() < settings.loss:
            return []
        times = [sent_s + self._delay_s() for _ in range(1 + (rng.random() < settings.repeat))]
        return [time for time in times if time not in self.outages]

    def _delay_s(self) -> float:
        late = self._rng.random() < self.settings.late
        return self._rng.expovariate(1) * (
            self.settings.late_hours * HOUR_S if late else self.settings.delay_s
        )
