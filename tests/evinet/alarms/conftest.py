import numpy as np
import pytest

from evinet.alarms import AssetWatch, Observation, verdicts
from evinet.assets import Asset
from evinet.diagnosis import Context, diagnose
from evinet.gas import GASES
from evinet.model import load_model
from tests.support.monitors import HOUR


@pytest.fixture(scope="session")
def gas_model():
    return load_model()


@pytest.fixture
def new_watch(gas_model):
    return lambda **record: AssetWatch(Asset("t1", **record), gas_model, "north")


@pytest.fixture
def watch(new_watch):
    return new_watch()


@pytest.fixture
def fuse(gas_model):
    """Feed values (N, channels) or (N, nodes, channels) through the real diagnosis, as the aggregator does.

    The first five channels are the gases, and the nodes are n0, n1 and so on.
    """

    def run(watch, times, values, others=(), asset=None, interval=4 * HOUR, **options):
        values = values[:, None] if values.ndim == 2 else values
        channels, nodes = (*GASES, *others), [f"n{slot}" for slot in range(values.shape[1])]
        events = []
        for start in range(0, len(times), 10):  # the watch's trust changes slowly
            block, when = values[start : start + 10], times[start : start + 10]
            seen = np.where(
                [[name in watch.blind(node) for name in channels] for node in nodes], np.nan, block
            )
            extra = {name: seen[..., place] for place, name in enumerate(others, 5)}
            health = [[watch.health(node) for node in nodes]] * len(block)
            context = Context(extra, asset and [asset] * len(block))
            diagnoses = diagnose(gas_model, seen[..., :5], health=health, context=context)
            rows, slots = np.divmod(np.arange(len(block) * len(nodes)), len(nodes))
            for row, slot, verdict in zip(rows, slots, verdicts(diagnoses, slots, rows), strict=True):
                reading, time = dict(zip(channels, block[row, slot].tolist(), strict=True)), float(when[row])
                events += watch.tick(time)
                events += watch.observe(
                    Observation(nodes[slot], "node", time, reading, verdict, interval, **options)
                )
        return events

    return run
