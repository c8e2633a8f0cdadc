"""A 4-20 mA or voltage input. The host has turned the calibration into millivolts at the pin.

{"driver": "analog", "measures": ["h2"], "pin": 34, "fail_mv": [360, 2100],
 "points": [[400, 0], [2000, 5000]], "floor": 0, "top": 5000}
"""

import asyncio
import time

from evinode import const
from evinode.sensors import Driver, Saturated

# 100 ms is five cycles of 50 Hz and six of 60 Hz, and 31 shares no factor with either. So the samples fall
# evenly over the cycle of any mains hum, and their median ignores it, as it does spikes.
_SAMPLES = const(31)
_WINDOW_US = const(100000)

_ticks_us = getattr(time, "ticks_us", lambda: int(time.monotonic() * 1e6))  # type: ignore[attr-defined]
_ticks_diff = getattr(time, "ticks_diff", lambda later, earlier: later - earlier)


class Sensor(Driver):
    def start(self) -> None:
        from machine import ADC, Pin

        self._adc = ADC(Pin(self.entry["pin"]), atten=ADC.ATTN_11DB)

    async def measure(self, channel: str) -> float:
        await asyncio.sleep(0)  # other tasks get a turn between one input and the next
        microvolts = sorted(self._sample())
        low, high = self.entry["fail_mv"]
        # A loose wire swings between a failure level and a signal, and its median may be either.
        for quartile in microvolts[_SAMPLES // 4], microvolts[-1 - _SAMPLES // 4]:
            if not low < quartile / 1000 < high:
                raise ValueError("%d mV at the pin is outside the failure limits" % (quartile // 1000))
        points = self.entry["points"]
        value = interpolate(points, microvolts[_SAMPLES // 2] / 1000)
        # Version 1 settings have no "top".
        if value >= self.entry.get("top", max([point[1] for point in points])):
            raise Saturated(value)
        floor = self.entry["floor"]
        return value if floor is None else max(value, floor)

    def _sample(self) -> "list[int]":
        """Watches the clock, because an ESP32's sleeps end on a 10 ms tick: exactly half a cycle of 50 Hz."""
        samples, start = [], _ticks_us()
        for i in range(_SAMPLES):
            while _ticks_diff(_ticks_us(), start) < i * _WINDOW_US // _SAMPLES:
                pass
            samples.append(self._adc.read_uv())
        return samples


def interpolate(points: "list[list[float]]", x: float) -> float:
    """Follow the line through the two points around `x`, or through the nearest two."""
    i = 1
    while i < len(points) - 1 and x > points[i][0]:
        i += 1
    (x0, y0), (x1, y1) = points[i - 1], points[i]
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)
