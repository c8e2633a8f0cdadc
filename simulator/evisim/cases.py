"""One reading from each node of many assets, through the real firmware and the real aggregator."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.batch import Batch
from evinet.diagnosis import Context, Diagnoses, stack
from evinet.errors import EvinetError
from evinet.gas.limits import years_of
from evinet.model import Model
from evinet.site.register import editing
from evinet.store.database import Store
from evinode import wire
from evisim.boards.board import Step
from evisim.boards.runtimes import Boards, Installation, open_boards, provision, simulated_sensors
from evisim.scenarios.schema import MAX_READINGS
from evisim.sensors import QUIET_PPM, BrokenNodes, Floats, measure
from evisim.sites import throwaway_site

_NODES_AT_ONCE = 768
_NOW_S = 1_750_000_000.0  # any time will do, if it is past
_THIS_YEAR = int(years_of(np.array(_NOW_S)))
_FIRST_YEAR = 1900


def healthy_values(model: Model, others: Sequence[str]) -> Floats:
    """What a stuck node repeats: a quiet transformer, or the typical values of the model's healthy class."""
    if set(model.features) <= set(QUIET_PPM):
        features = np.array([QUIET_PPM[gas] for gas in model.features])
    else:
        healthy_class = model.classes.index(model.normal or model.classes[0])
        features = model.scales.values(model.profile.class_means[healthy_class])
    return np.append(features, [QUIET_PPM.get(name, np.nan) for name in others])


def simulate_cases(
    model: Model,
    truth: ArrayLike,
    nodes: int,
    noise: float = 0.0,
    faults: Sequence[BrokenNodes] = (),
    seed: int = 0,
    rule: str = "micer",
    runtime: str = "cpython",
    progress: Callable[[float], None] = lambda _: None,
    context: Context | None = None,
) -> Diagnoses:
    """Give each row of `truth` (rows, features) its own asset and nodes.

    The nodes also measure the `context`'s other channels, and each asset has the record that it gives.
    Only a few hundred nodes exist at a time, so that memory stays flat.
    """
    context = context or Context()
    others = context.others
    channels = [*model.features, *others]
    truth = np.column_stack([model.usable(truth), *others.values()])
    count = len(truth)
    if not 0 < count * nodes <= MAX_READINGS:
        raise EvinetError(
            f"{count:,} rows with {nodes} nodes each; 1 to {MAX_READINGS:,} readings are allowed"
        )
    readings = measure(truth, nodes, noise, faults, seed, healthy_values(model, list(others)))
    at_once = min(count, _NODES_AT_ONCE // nodes)
    assets = {f"{_asset_id(row)}.{n:02}": _asset_id(row) for row in range(at_once) for n in range(nodes)}
    parts = []
    with throwaway_site(0) as site, open_boards(runtime, site, model, count * nodes) as boards:
        installations = provision(site, assets, [{"sensors": simulated_sensors(channels)}] * len(assets))
        for start in range(0, count, at_once):
            values = readings[start : start + at_once]
            batches: list[Batch] = []
            with Store.in_memory() as store:
                aggregator = Aggregator(site, store, model, lambda: _NOW_S, rule, batches.append)
                _describe_assets(aggregator, context[start : start + at_once])
                _exchange(boards, installations[: len(values) * nodes], values, aggregator)
            parts.append(_in_order(batches, len(values)))
            progress((start + len(values)) / count)
    return stack(parts)


def _asset_id(row: int) -> str:
    """These sort as their rows do."""
    return f"a{row:03}"


def _describe_assets(aggregator: Aggregator, context: Context) -> None:
    """Enter in the register whatever sets each row's limits. An asset is as old as when it was sampled."""
    if context.assets is None:
        return
    times = np.full(len(context.assets), np.nan) if context.times is None else np.asarray(context.times)
    years_since = (_THIS_YEAR - years_of(times)).tolist()
    aggregator.tick()  # this enters the assets
    with editing(aggregator.store, aggregator.site.name, "simulator", aggregator.clock) as register:
        for row, (asset, since) in enumerate(zip(context.assets, years_since, strict=True)):
            record = {name: getattr(asset, name) for name in ("compartment", "fluid", "sealed", "limits")}
            year = asset.year and min(max(asset.year + since, _FIRST_YEAR), _THIS_YEAR)
            register.change(_asset_id(row), record | {"year": year})
    aggregator.tick()


def _exchange(boards: Boards, installed: list[Installation], values: Floats, aggregator: Aggregator) -> None:
    """New boards take one reading each, and hold it until the aggregator has acknowledged it."""
    boards.install(installed)
    by_topic = {node.topic(wire.DOWN): index for index, node in enumerate(installed)}
    with np.errstate(over="ignore"):
        packed = values.reshape(len(installed), -1).astype("<f4")
    idle = Step(board=0, ticks_ms=0, boot=False, connect=False, message=None, values=None, cut=0, online=True)
    steps = [
        idle._replace(board=index, boot=True, connect=True, values=row.tobytes())
        for index, row in enumerate(packed)
    ]
    while steps:
        replies = boards.step(steps)
        sent = [(installed[s.board].topic(wire.UP), r.message) for s, r in zip(steps, replies, strict=True)]
        answers = aggregator.handle([(topic, message) for topic, message in sent if message])
        if not answers and (kept := sum(reply.oldest < reply.next for reply in replies)):
            raise EvinetError(f"the aggregator did not acknowledge {kept} of {len(replies)} readings")
        steps = [idle._replace(board=by_topic[topic], message=answer) for topic, answer in answers]


def _in_order(batches: list[Batch], count: int) -> Diagnoses:
    batch = max(batches, key=lambda batch: len(batch.reporting))
    if not batch.diagnoses or len(batch.assets) != count:
        raise EvinetError(f"the aggregator made {len(batch.assets)} diagnoses for {count} assets")
    return batch.diagnoses[np.argsort(batch.assets)]
