"""Holding the node's integer kernel to the host's float model."""

import numpy as np

from evinet.errors import EvinetError
from evinet.model.evidence import Evidence
from evinet.model.model import Model
from evinet.model.views import Floats
from evinode import kernel

TOLERANCE = 5e-3  # of which most falls on the frame, where the errors of all the other sets add up
_CHECKED_ROWS = 400


def run_kernel(model: Model, node: kernel.Kernel, values: Floats) -> Evidence:
    """The evidence that the kernel `node` gives for each row of `values`."""
    words, novelty = np.empty((len(values), len(node.masses)), np.uint16), np.empty(len(values), np.uint16)
    for row, sample in enumerate(values.astype(np.float32)):
        memoryview(node.values)[:] = sample.data
        node.step()
        words[row], novelty[row] = node.masses, node.novelty
    return model.decode(words, novelty)


def _by_set(evidence: Evidence) -> Floats:
    """(rows, 2**classes): the mass of every set of the frame."""
    masses = np.zeros((len(evidence.novelty), 2 ** sum(evidence.in_frame)))
    np.put_along_axis(masses, evidence.sets, evidence.masses, axis=1)
    return masses


def largest_difference(one: Evidence, other: Evidence) -> float:
    """Over all rows, in the mass of any set or the plausibility of any class."""
    in_masses = np.abs(_by_set(one) - _by_set(other)).max()
    return float(max(in_masses, np.abs(one.plausibility - other.plausibility).max()))


def check_tables(model: Model, values: Floats) -> float:
    """Return the largest difference between the node's kernel and the float model, or refuse the model.

    They are compared on an even choice of rows, on the rows that hold each feature's extremes, and on some of
    those with features hidden.
    """
    extremes = [*np.nanargmin(values, axis=0), *np.nanargmax(values, axis=0)]
    values = np.vstack([values[:: 1 + len(values) // _CHECKED_ROWS], values[extremes]])
    partial = np.where(np.random.default_rng(0).random(values.shape) < 0.4, np.nan, values)
    values = np.vstack([values, partial]).astype(np.float32).astype(np.float64)
    error = largest_difference(
        run_kernel(model, kernel.Kernel(model.node_tables()), values), model.evidence(values)
    )
    if error > TOLERANCE:
        raise EvinetError(
            f"a node's integers would differ from this model by {error:.1e}, more than {TOLERANCE:g}; "
            "remove features that repeat others, or rows with wild values"
        )
    return error
