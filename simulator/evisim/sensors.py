"""What sensors make of true values: noise, and the ways in which a node breaks."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.errors import EvinetError
from evinet.gas import GASES

FailureKind = Literal["stuck", "gain", "drift", "noisy", "silent"]
FAILURE_KINDS: tuple[FailureKind, ...] = get_args(FailureKind)

QUIET_PPM = {
    "h2": 15,
    "ch4": 8,
    "c2h6": 6,
    "c2h4": 3,
    "c2h2": 0,
    "co": 250,
    "co2": 2000,
    "o2": 8000,
    "n2": 55000,
}
HEALTHY_PPM = tuple(float(QUIET_PPM[gas]) for gas in GASES)
GAIN_RANGE = (0.3, 3.0)
DRIFT_RANGE = (0.3, 0.8)
NOISY_SIGMA = 1.0

Floats = NDArray[np.float64]


class BrokenNodes(NamedTuple):
    """`nodes` of each asset's nodes are broken in the way that `kind` names."""

    kind: FailureKind
    nodes: int

    @classmethod
    def parse(cls, text: str) -> "BrokenNodes":
        """Read `KIND:K`, or `KIND` for one node."""
        name, colon, count = (part.strip() for part in text.lower().partition(":"))
        kind = next((kind for kind in FAILURE_KINDS if kind == name), None)
        if kind is None or (colon and not (count.isdecimal() and len(count) < 6)):
            kinds = ", ".join(FAILURE_KINDS)
            raise EvinetError(f"--fault {text!r}: write KIND:K, such as stuck:2, with a KIND of {kinds}")
        return cls(kind, int(count) if colon else 1)


def add_noise(values: ArrayLike, sigma: float, rng: np.random.Generator) -> Floats:
    """Multiply each value by its own log-normal factor, whose logarithm has the deviation `sigma`."""
    return np.asarray(values) * np.exp(sigma * rng.standard_normal(np.shape(values)))


def distort(
    kind: FailureKind,
    values: Floats,
    frozen: Floats,
    draws: Floats,
    rng: np.random.Generator,
    years: float = 1.0,
) -> Floats:
    """Return what broken sensors report in place of `values`.

    A stuck sensor repeats `frozen`. `draws`, between 0 and 1, place each sensor in the range of wrong gains,
    or of the sensitivity that is left after a year of drift.
    """
    match kind:
        case "stuck":
            return np.where(np.isnan(values), np.nan, frozen)
        case "gain":
            return values * _between(GAIN_RANGE, draws)
        case "drift":
            return values * _between(DRIFT_RANGE, draws) ** years
        case "noisy":
            return add_noise(values, NOISY_SIGMA, rng)
        case "silent":
            return np.full_like(values, np.nan)


def _between(factors: tuple[float, float], draws: Floats) -> Floats:
    low, high = factors
    return low * (high / low) ** draws


def failure_marks(nodes: int, faults: Sequence[BrokenNodes]) -> list[int]:
    """For each of an asset's nodes an index into `faults`, or -1 for a sound one."""
    marks = [index for index, fault in enumerate(faults) for _ in range(fault.nodes)]
    if len(marks) > nodes:
        raise EvinetError(f"--fault breaks {len(marks)} nodes of each asset, which has {nodes}; see --nodes")
    return marks + [-1] * (nodes - len(marks))


def broken_nodes(rows: int, nodes: int, faults: Sequence[BrokenNodes], seed: int) -> NDArray[np.int64]:
    """Which nodes `measure` breaks: `failure_marks` for each row, shuffled."""
    return np.random.default_rng([seed, 1]).permuted(np.tile(failure_marks(nodes, faults), (rows, 1)), axis=1)


def measure(
    truth: ArrayLike,
    nodes: int,
    noise: float = 0.0,
    faults: Sequence[BrokenNodes] = (),
    seed: int = 0,
    healthy: ArrayLike = HEALTHY_PPM,
) -> Floats:
    """Let `nodes` nodes measure each row of `truth` (N, F), and return their readings (N, nodes, F).

    NaN means not measured. Which nodes break is drawn anew for each row. Stuck nodes froze while the asset
    was at `healthy`, so they agree with each other. One seed gives the sound nodes the same noise whatever
    the faults are, so runs can be compared in pairs.
    """
    truth = np.asarray(truth, dtype=float)
    shape = (len(truth), nodes, truth.shape[1])
    factors = add_noise(np.ones(shape), noise, np.random.default_rng([seed, 0]))
    readings = truth[:, None] * factors
    broken = broken_nodes(len(truth), nodes, faults, seed)
    for index, fault in enumerate(faults):
        chosen = broken == index
        frozen = factors[chosen] * np.asarray(healthy) if fault.kind == "stuck" else readings[chosen]
        rng = np.random.default_rng([seed, 2, index])
        readings[chosen] = distort(fault.kind, readings[chosen], frozen, rng.random(frozen.shape), rng)
    return readings
