"""Views of a sample, and the masses that their Mahalanobis prototypes give. The node's kernel in floats."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
ViewKind = Literal["levels", "shares", "excesses"]

OCTAVES = 32
TOP_LEVEL = 65535 / 65536
MAX_REACH = 170  # the most that fits its word in a node's tables


@dataclass(frozen=True)
class Scales:
    """How each feature's reading x becomes a level in 0..1.

    A logarithmic feature gives log2(1 + x / unit) / 32, and a linear one (x - origin) / unit.
    """

    linear: NDArray[np.bool_]
    unit: Floats
    origin: Floats

    def levels(self, values: Floats) -> Floats:
        scaled = np.maximum((values - self.origin) / self.unit, 0.0)
        return np.minimum(np.where(self.linear, scaled, np.log2(1 + scaled) / OCTAVES), TOP_LEVEL)

    def values(self, levels: Floats) -> Floats:
        return self.origin + self.unit * np.where(self.linear, levels, np.exp2(levels * OCTAVES) - 1)


def view_terms(kind: ViewKind, floors: tuple[int, ...], levels: Floats) -> Floats:
    """A view's coordinates (terms, rows) from its features' levels (features, rows).

    "levels" are taken as they are. "shares" are the square roots of each feature's share, and the level of
    the total. "excesses" are levels that flatten out below `floors`, in octaves above each feature's unit.
    """
    if kind == "levels":
        return levels
    amounts = np.exp2(levels * OCTAVES)
    if kind == "excesses":
        return np.log2(1 + amounts * np.exp2(-np.array(floors))[:, None]) / OCTAVES
    total = amounts.sum(axis=0, keepdims=True)
    return np.minimum(np.vstack([np.sqrt(amounts / total), np.log2(total) / OCTAVES]), TOP_LEVEL)


@dataclass(frozen=True)
class View:
    """Prototypes in the space of some features.

    Prototype j supports the classes `members[j]` with f = 1 / (1 + exp(d - radius[j])), where
    d = |whitening[j] (terms - centres[j])| is a Mahalanobis distance times the curve's steepness.
    A `fallback` view takes part only if it brings a feature that no earlier view used. A sample is novel as
    far as -ln(sum of f) exceeds `reach`.
    """

    kind: ViewKind
    features: tuple[int, ...]
    fallback: bool
    members: NDArray[np.bool_]
    centres: Floats
    whitening: Floats
    radius: Floats
    reach: float = 0.0
    floors: tuple[int, ...] = ()

    @cached_property
    def needs(self) -> int:
        return sum(1 << feature for feature in self.features)

    @cached_property
    def _affine(self) -> tuple[Floats, Floats, Floats]:
        origin = np.einsum("jrc,jc->jr", self.whitening, self.centres).reshape(-1, 1)
        shares = self.members / self.members.sum(axis=1, keepdims=True)
        return self.whitening.reshape(-1, self.centres.shape[1]), origin, shares.T

    def pignistic(self, levels: Floats) -> tuple[Floats, Floats]:
        """From all levels (features, rows): class probabilities (classes, rows), and -ln(sum of f)."""
        matrix, origin, shares = self._affine
        z = matrix @ view_terms(self.kind, self.floors, levels[list(self.features)])
        z -= origin
        z = z.reshape(*self.centres.shape, -1)
        excess = np.sqrt(np.einsum("jrn,jrn->jn", z, z)) - self.radius[:, None]
        # Shifting all of a row's prototypes in from far away keeps their ratios, and keeps f from underflow.
        far = np.maximum(excess.min(axis=0) - 40, 0)
        f = 1 / (1 + np.exp(np.minimum(excess - far, 600)))
        total = f.sum(axis=0)
        return shares @ (f / total), far - np.log(total)
