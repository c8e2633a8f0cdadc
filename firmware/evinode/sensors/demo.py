"""Made-up readings, so that a bare board can be tried.

{"driver": "demo", "measures": ["h2"], "values": {"h2": 12.0}, "noise": 0.05}
"""

from random import uniform

from evinode.sensors import Driver


class Sensor(Driver):
    made_up = True

    async def measure(self, channel: str) -> float:
        noise = self.entry["noise"]
        return self.entry["values"][channel] * (1 + uniform(-noise, noise))
