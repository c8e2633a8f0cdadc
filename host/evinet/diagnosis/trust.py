"""How far each node of an asset is believed, from its health and its agreement with the others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evinet.channels import channel
from evinet.model.model import Model
from evinet.model.views import Floats

# Below 1, or MICER has nothing left of fully dependent nodes. Any higher, and nodes that measure different
# gases are fused into answers that are too narrow.
MOST_RELIABLE = 0.85
TRUSTED = 0.5

_AGREEING_LOG_RATIO = 0.5  # two sound sensors, each 15% out, differ by 0.21
_PLAINLY_APART = 0.1
_SURE_OF_FAULT = 0.8


@dataclass(frozen=True)
class Trust:
    """Arrays over (assets, nodes), or (assets, nodes, nodes) for how node i stands to node j."""

    credit: Floats  # 1 for a healthy node that nobody outvotes, 0 for an absent one
    covered: NDArray[np.bool_]  # j measured all that i did
    superseded: NDArray[np.bool_]  # a trusted node measured the same, and more
    disputed: NDArray[np.bool_]  # (assets,): two trusted nodes read plainly different values


def _in_tolerances(model: Model, values: Floats) -> Floats:
    """Coordinates in which two readings one unit apart agree by half."""
    scales = model.scales
    # A difference within the sensors' accuracy says little, however low the level.
    accuracy = np.array([channel(name).accuracy for name in model.features])
    floor = np.where(accuracy > 0, accuracy, 4 * scales.unit)
    logarithmic = np.log(np.maximum(values, 0) + floor) / _AGREEING_LOG_RATIO
    if not scales.linear.any():
        return logarithmic
    # Sensors on a linear scale may differ by the spread within a class, or by the same ratio as any others.
    tolerance = model.profile.spread * scales.unit
    return np.where(
        scales.linear, np.arcsinh(values / tolerance * _AGREEING_LOG_RATIO) / _AGREEING_LOG_RATIO, logarithmic
    )


def judge_trust(model: Model, values: Floats, health: Floats) -> Trust:
    """Judge nodes by their values (assets, nodes, features) and their health (0 where there is no node).

    A node's support is the health of all who agree with it, itself included. It loses credit to a node that
    disagrees and has more support, but only for the share of its features that both measured.
    """
    measured = np.isfinite(values).astype(np.float64)
    position = np.nan_to_num(_in_tolerances(model, values))
    shared = measured @ measured.transpose(0, 2, 1)
    own_squares = position**2 @ measured.transpose(0, 2, 1)
    squares = own_squares + own_squares.transpose(0, 2, 1) - 2 * position @ position.transpose(0, 2, 1)
    apart = squares / np.maximum(shared, 1)
    agreement = 1 / (1 + apart * apart * apart)

    support = np.einsum("nij,nj->ni", agreement * (shared > 0), health) + 1e-9
    overlap = shared / np.maximum(np.diagonal(shared, axis1=1, axis2=2), 1)[:, :, None]
    outnumbered = 1 - np.minimum(support[:, :, None] / support[:, None, :], 1) ** 8
    credit = health * (1 - (overlap * (1 - agreement) * outnumbered).max(axis=2))

    trusted = (credit >= TRUSTED)[:, None, :]
    covered = overlap == 1
    superseded = (covered & ~covered.transpose(0, 2, 1) & trusted & (agreement > 0.5)).any(axis=2)
    disputed = ((agreement < _PLAINLY_APART) & trusted & trusted.transpose(0, 2, 1)).any(axis=(1, 2))
    return Trust(credit, covered, superseded, disputed)


@dataclass(frozen=True)
class Votes:
    sees_fault: NDArray[np.bool_]  # (assets, nodes)
    sure: NDArray[np.bool_]  # (assets, nodes): it sees a fault clearly enough to matter when it is outvoted
    fault_stands: NDArray[np.bool_]  # (assets,): the healthy class is ruled out
    tied: NDArray[np.bool_]  # (assets,): as many see the fault as deny it


def count_votes(trust: Trust, node_diagnosis: NDArray[np.intp], node_risk: Floats, normal: int) -> Votes:
    """A trusted node's fault stands unless more nodes, that measured all that it did, see none. If nobody
    else measured the same, it stands only where the node is sure."""
    trusted = trust.credit >= TRUSTED
    sees_fault = (node_diagnosis >= 0) & (node_diagnosis != normal) & ~trust.superseded
    sure = sees_fault & (node_risk > np.where(trusted, _SURE_OF_FAULT, 0.5))
    backing = (sees_fault & trusted).sum(axis=1, keepdims=True)
    against = (trust.covered & (trusted & ~sees_fault & ~trust.superseded)[:, None, :]).sum(axis=2)
    holds = sees_fault & trusted & (backing >= against)
    return Votes(
        sees_fault,
        sure,
        (holds & ((against > 0) | sure)).any(axis=1),
        (holds & (backing == against)).any(axis=1),
    )
