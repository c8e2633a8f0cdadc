"""The host's clock, which may be set back or forward at any time."""

from collections.abc import Callable
from typing import NamedTuple

_LEAST_STEP_S = 60.0


class Step(NamedTuple):
    """The clock should have shown `expected`, and showed `shown`. Both are Unix seconds."""

    expected: float
    shown: float

    @property
    def is_backward(self) -> bool:
        return self.shown < self.expected

    def __str__(self) -> str:
        hours = abs(self.shown - self.expected) / 3600
        size = f"{hours / 24:,.0f} days" if hours >= 48 else f"{hours * 60:,.0f} minutes"
        return f"this computer's clock was set {'back' if self.is_backward else 'forward'} by {size}"


class HostClock:
    """Tells a step from the passing of time, by a `steady` clock that is never set.

    Without one, as on simulated time, only a step back can be told.
    """

    def __init__(self, steady: Callable[[], float] | None) -> None:
        self._steady = steady
        self._shown: float | None = None
        self._steady_then = 0.0
        self.elapsed_s = 0.0  # the time that has truly passed over all calls of `look`

    def resume_from(self, shown: float) -> None:
        """Take the latest time that an earlier aggregator saw, unless this one has seen any."""
        if self._shown is None:
            self._shown, self._steady_then = shown, float("inf")

    def look(self, now: float) -> Step | None:
        """Return the step, if there was one since the last call."""
        steady_now = self._steady() if self._steady else now
        before, passed = self._shown, max(0.0, steady_now - self._steady_then)
        is_first = self._steady_then == float("inf")
        self._shown, self._steady_then = now, steady_now
        if before is None:
            return None
        self.elapsed_s += passed
        expected = before + passed
        if now < expected - _LEAST_STEP_S or (now > expected + _LEAST_STEP_S and not is_first):
            return Step(expected, now)
        return None
