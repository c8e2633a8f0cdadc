"""What is known of a batch's rows beside the model's features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.assets import Asset
from evinet.channels import in_usual_order, measured
from evinet.errors import EvinetError
from evinet.gas.history import Past, past_of
from evinet.model.model import Model
from evinet.model.views import Floats

MAX_NODES = 64
_NO_RECORD = Asset("")


@dataclass(frozen=True)
class Context:
    """Every part is optional, and has one item for each row."""

    others: Mapping[str, ArrayLike] = field(default_factory=dict)  # by channel: (rows,) or (rows, nodes)
    assets: Sequence[Asset] | NDArray[np.object_] | None = None
    times: ArrayLike | None = None  # Unix seconds; NaN is undated
    laboratory: bool | ArrayLike = False  # a laboratory's other gases prove a sample with no fault gas
    past: Past | None = None  # from `look_back`

    def __getitem__(self, rows: Any) -> "Context":
        """The rows that a slice, a mask or an array of indices picks."""
        return Context(
            {name: np.asarray(column)[rows] for name, column in self.others.items()},
            None if self.assets is None else np.asarray(self.assets, object)[rows],
            None if self.times is None else np.asarray(self.times)[rows],
            np.asarray(self.laboratory)[rows] if np.ndim(self.laboratory) else self.laboratory,
            None if self.past is None else self.past[rows],
        )


@dataclass(frozen=True)
class Inputs:
    """A caller's values and context, checked, as arrays."""

    channels: tuple[str, ...]  # the model's features, then the others
    values: Floats  # (rows, nodes, channels); NaN for all that is no measurement
    assets: NDArray[np.object_]
    times: Floats
    laboratory: NDArray[np.bool_]


def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The arrays one after another. A single one is not copied, as it may hold a million rows."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def checked_inputs(model: Model, values: ArrayLike, context: Context) -> Inputs:
    features, given = model.features, np.asarray(values, dtype=np.float64)
    if given.shape[-1:] != (len(features),):
        raise EvinetError(f"expected values of {', '.join(features)}; got shape {given.shape}")
    if given.ndim not in (2, 3) or (given.ndim == 3 and not 0 < given.shape[1] <= MAX_NODES):
        raise EvinetError(
            f"expected (rows, features) or (rows, 1 to {MAX_NODES} nodes, features); got {given.shape}"
        )
    given = given if given.ndim == 3 else given[:, None]
    count = len(given)
    others = tuple(in_usual_order(set(context.others) - set(features)))
    assets, times, laboratory = np.empty(count, object), np.empty(count), np.empty(count, bool)
    whole = np.empty((*given.shape[:2], len(features) + len(others)))
    whole[..., : len(features)] = given
    try:
        assets[:] = _NO_RECORD if context.assets is None else context.assets
        times[:] = np.nan if context.times is None else context.times
        laboratory[:] = context.laboratory
        for place, name in enumerate(others, len(features)):
            whole[..., place].T[:] = np.transpose(context.others[name])
    except ValueError as error:
        raise EvinetError(f"the context does not fit values of shape {given.shape}: {error}") from None

    whole = measured(features + others, whole)
    if others:  # a monitor's fault gases can fail to zero while its other sensors read on
        whole[~laboratory, :, : len(features)] = measured(features, given[~laboratory])
    return Inputs(features + others, whole, assets, times, laboratory)


def look_back(
    model: Model,
    values: ArrayLike,
    context: Context,
    series: ArrayLike,
    degassed: Mapping[int, Sequence[float]] | None = None,
) -> Past:
    """What the earlier samples of its asset say about each laboratory sample, for `Context.past`.

    `values` is (rows, features), in any order. The rows of one asset share a number in `series`, and -1
    stands alone. `degassed` gives, by that number, the Unix times at which a history starts anew.
    """
    inputs = checked_inputs(model, values, context)
    numbers = np.asarray(series, np.intp)
    return past_of(inputs.channels, inputs.values[:, 0], inputs.assets, inputs.times, numbers, degassed or {})
