"""Made-up monitor logs, and faults to add to any log. Times are seconds; values are (N, 5) ppm."""

import numpy as np

from evinet.alarms import Observation, Verdict
from evinet.alarms.rules import DAY
from evinet.assets import CONDITIONS
from evinet.gas import GASES

HOUR = 3600.0
START = 1.6e9
HEALTHY = (20.0, 12.0, 8.0, 10.0, 0.2)
ARCING = (600, 150, 30, 300, 450)


def quiet_log(
    count, interval=4 * HOUR, levels=HEALTHY, noise=0.03, floor=0.1, step=0.1, glitches=0.0, seed=0
):
    """A unit that makes no gas. `noise` is a share of the level; `floor` and `step` are in ppm."""
    rng = np.random.default_rng(seed)
    shape = count, len(levels)
    values = np.multiply(levels, rng.lognormal(0, noise, shape)) + rng.normal(0, floor, shape)
    spikes = rng.random(shape) < glitches
    spikes[1:] &= ~spikes[:-1]
    spikes[:3] = False
    values = np.where(
        spikes, values * rng.choice([0, 0.3, 3, 10], shape) + 5 * (rng.random(shape) < 0.5), values
    )
    return START + interval * np.arange(count), np.round(values.clip(0) / step) * step


def _added(values, gas, amounts):
    """Failed readings stay failed."""
    values = values.copy()
    values[:, GASES.index(gas)] += np.where((values > 0).any(axis=1), amounts, 0)
    return values


def with_burst(values, at, gas, size, half_life=np.inf):
    """Add `size` ppm from row `at` on. It halves every `half_life` rows."""
    after = np.arange(len(values)) - at
    return _added(values, gas, np.where(after >= 0, size * 0.5 ** (after.clip(0) / half_life), 0))


def with_rise(times, values, at, gas, per_day, days=np.inf):
    return _added(values, gas, per_day * ((times - times[at]) / DAY).clip(0, days))


NORMAL = Verdict(CONDITIONS.index("normal"))


def feed(watch, times, values, verdict=NORMAL, node="a", interval=4 * HOUR, channels=GASES, **options):
    """Give a watch readings that all have the same verdict, and return the events."""
    return [
        event
        for time, row in zip(np.asarray(times).tolist(), np.asarray(values, float).tolist(), strict=True)
        for event in watch.observe(
            Observation(
                node, "node", time, dict(zip(channels, row, strict=True)), verdict, interval, **options
            )
        )
    ]


def calls(events):
    """What the operator is told: (kind, change), less the amendments."""
    return [(event.alarm.kind, event.change) for event in events if event.change != "amended"]


def raised(events, subject="asset"):
    return [event.alarm for event in events if event.change == "raised" and event.alarm.subject == subject]
