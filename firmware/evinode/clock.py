"""Uptime from a tick counter that wraps, and the time of day from the host. Integers only."""

from . import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The ESP32's ticks wrap at 2**30, and every other port's at a multiple of that.
_TICKS_MASK = const(0x3FFFFFFF)
MAX_ROUND_TRIP_MS = 30000


class Clock:
    """Must be read at least once in 12 days."""

    def __init__(self, ticks_ms: "Callable[[], int]") -> None:
        self._ticks_ms = ticks_ms
        self._ticks = ticks_ms()
        self._uptime_ms = 0
        self._asked_ms = -1
        self._boot_time_ms = 0

    def uptime_ms(self) -> int:
        ticks = self._ticks_ms()
        self._uptime_ms += (ticks - self._ticks) & _TICKS_MASK  # ticks_diff, for time that only advances
        self._ticks = ticks
        return self._uptime_ms

    def time_ms(self, uptime_ms: int) -> int:
        """The Unix time at that uptime, or 0 if the time is not known."""
        return self._boot_time_ms + uptime_ms if self._boot_time_ms else 0

    def resume(self, uptime_ms: int, time_ms: int) -> None:
        """Go on from this uptime and this Unix time, which is 0 if unknown."""
        self._ticks = self._ticks_ms()
        self._uptime_ms = uptime_ms
        self._boot_time_ms = time_ms - uptime_ms if time_ms else 0

    def set(self, time_ms: int, asked_ms: int) -> None:
        """Take the host's answer to a report sent at uptime `asked_ms`, unless it is late or a replay."""
        now = self.uptime_ms()
        if self._asked_ms < asked_ms and 0 <= now - asked_ms <= MAX_ROUND_TRIP_MS:
            self._asked_ms = asked_ms
            self._boot_time_ms = time_ms - (asked_ms + now) // 2
