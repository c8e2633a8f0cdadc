"""What a reader should know before acting on a diagnosis, in the same words everywhere."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from evinet.assets import NORMAL, UNKNOWN
from evinet.channels import channel
from evinet.diagnosis.results import Diagnoses, default_node_names
from evinet.diagnosis.wording import listed
from evinet.gas import GASES, is_transformer
from evinet.gas.advice import why_the_model_does_not_apply
from evinet.gas.limits import pick


def _needed_channels(found: Diagnoses) -> tuple[str, ...]:
    return GASES if is_transformer(found.features) else found.features


def is_missing(found: Diagnoses) -> NDArray[np.bool_]:
    """(rows, channels that a condition should rest on): those that were not measured."""
    return np.isnan(pick(found.channels, found.values, _needed_channels(found)))


def missing_channels(found: Diagnoses) -> list[list[str]]:
    """The same by name."""
    needed = _needed_channels(found)
    return [list(compress(needed, row)) for row in is_missing(found).tolist()]


def cautions(found: Diagnoses, node_names: Sequence[str] | None = None) -> list[list[str]]:
    """For each row, short phrases such as `C2H2 not measured` or `nodes disagree`."""
    said: list[list[str]] = [[] for _ in range(len(found))]
    unknown, measured = found.condition == UNKNOWN, np.isfinite(found.readings).sum(axis=1) > 0
    transformer = is_transformer(found.features)
    for row, missing in enumerate(missing_channels(found)):
        if missing and (measured[row] or not unknown[row]):
            said[row].append(f"{listed([channel(name).label for name in missing])} not measured")
    # The rows whose diagnosis is the model's. A transformer's model knows faults only.
    typed = (found.diagnosis >= 0) & ((found.condition > NORMAL) | (not transformer))
    for row, asset in enumerate(found.assets if transformer else ()):
        if why := why_the_model_does_not_apply(asset):
            said[row].append(why)
            typed[row] = False
    for rows, text in (
        (unknown & ~measured, "nothing measured"),
        (found.distrusted.any(axis=1) & unknown, "no trusted node"),
        (found.novel & typed, "unusual readings, so the diagnosis is less sure"),
        (found.disputed, "nodes disagree"),
        (found.outvoted_fault, "an outvoted node sees a fault"),
    ):
        for row in np.flatnonzero(rows).tolist():
            said[row].append(text)
    if not transformer:
        likeliest = found.probability.argmax(axis=1)
        for row in np.flatnonzero((likeliest != found.diagnosis) & typed).tolist():
            said[row].append(f"{found.classes[likeliest[row]]} is likelier")
    names = node_names or default_node_names(found)
    for row, node in np.argwhere(found.distrusted).tolist():
        said[row].append(f"{names[node]} distrusted")
    for row in np.flatnonzero((found.settle >= 0) & (np.isnan(found.readings).sum(axis=1) > 1)).tolist():
        said[row].append(f"measure {channel(found.features[found.settle[row]]).label} first")
    return said
