"""Mass functions that share a short list of focal sets, and the limits on that list. Needs numpy only."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import TYPE_CHECKING, Any

import numpy as np

from evinet.belief import MassFunction
from evinet.errors import EvinetError, import_extra

if TYPE_CHECKING:
    import pandas as pd

MAX_FOCAL_SETS = 2**14
MAX_NUMBERS = 2**28  # 2 GB of float64


def check_size(rows: int, columns: int) -> None:
    """Refuse an array of masses that would not fit in memory, before it is allocated."""
    if rows * columns > MAX_NUMBERS:
        raise EvinetError(
            f"{rows:,} rows with a mass on each of {columns:,} sets are more than the limit of "
            f"{MAX_NUMBERS:,} numbers; use fewer rows at a time, or fewer sets"
        )


def check_focal_count(count: int, n_classes: int) -> None:
    if count > MAX_FOCAL_SETS:
        raise EvinetError(
            f"{n_classes:,} classes or clusters give more than the limit of {MAX_FOCAL_SETS:,} focal sets; "
            "limit their size, for example to pairs with max_set_size=2"
        )


def subsets(n_classes: int, max_size: int | None = None) -> np.ndarray:
    """The non-empty sets of at most `max_size` classes, smallest first, as a (sets, n_classes) mask."""
    sizes = range(1, min(max_size or n_classes, n_classes) + 1)
    count = 0
    for size in sizes:
        count += comb(n_classes, size)
        check_focal_count(count, n_classes)
    sets = np.zeros((count, n_classes), dtype=bool)
    members = (chosen for size in sizes for chosen in combinations(range(n_classes), size))
    for row, chosen in zip(sets, members, strict=True):
        row[list(chosen)] = True
    return sets


def normalise_logs(logs: np.ndarray) -> np.ndarray:
    """Turn logarithms of weights into shares that sum to one along the last axis, without underflow."""
    shares = np.exp(logs - logs.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares


@dataclass(frozen=True)
class CredalPartition:
    """One mass function for each row of a table.

    Attributes
    ----------
    masses : array (rows, sets)
    focal_sets : bool array (sets, classes)
        The classes that each set holds. The empty set holds none.
    classes : array (classes,)
    ignorance : bool
        Whether the last set stands for "no evidence". It holds every class, but is kept apart from
        a set that means "close to all of these classes".
    index : pandas index or None
        The labels of the rows, if they came in a data frame.
    """

    masses: np.ndarray
    focal_sets: np.ndarray
    classes: np.ndarray
    ignorance: bool = False
    index: Any = None

    @property
    def names(self) -> list[str]:
        """A name for each focal set, such as `a`, `a|b`, `empty` or `ignorance`."""
        names = [
            "|".join(map(str, self.classes[held])) if held.any() else "empty" for held in self.focal_sets
        ]
        return [*names[:-1], "ignorance"] if self.ignorance else names

    def belief(self) -> np.ndarray:
        """Bel({t}) for each row and class."""
        return self.masses @ (self.focal_sets & (self.focal_sets.sum(axis=1, keepdims=True) == 1))

    def plausibility(self) -> np.ndarray:
        """Pl({t}) for each row and class."""
        return self.masses @ self.focal_sets

    def pignistic(self) -> np.ndarray:
        """BetP(t) for each row and class. It is uniform where the empty set has all the mass."""
        shares = self.masses @ (self.focal_sets / np.maximum(self.focal_sets.sum(axis=1, keepdims=True), 1))
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    def decide(self) -> np.ndarray:
        """The set of largest mass, as a (rows, classes) mask.

        A row is all False for an outlier: one where the empty set or ignorance has the largest mass.
        """
        choices = self.focal_sets.copy()
        if self.ignorance:
            choices[-1] = False
        return choices[self.masses.argmax(axis=1)]

    def to_dense(self) -> np.ndarray:
        """The masses as a (rows, 2**classes) array indexed by bitmask, as `evinet.combine` takes them."""
        check_size(len(self.masses), 2 ** len(self.classes))
        dense = np.zeros((len(self.masses), 2 ** len(self.classes)))
        np.add.at(dense.T, self.focal_sets @ (1 << np.arange(len(self.classes))), self.masses.T)
        return dense

    def mass_function(self, row: int) -> MassFunction:
        """The masses of the row at this position, with their classes' names. Ignorance goes to the frame."""
        masses: dict[frozenset[Any], float] = {}
        for place in np.flatnonzero(self.masses[row]):
            held = frozenset(self.classes[self.focal_sets[place]].tolist())
            masses[held] = masses.get(held, 0.0) + self.masses[row, place]
        return MassFunction(masses, self.classes)

    def to_frame(self) -> pd.DataFrame:
        """The masses as a data frame with a named column for each focal set. It needs pandas."""
        return import_extra("pandas").DataFrame(self.masses, index=self.index, columns=self.names)


def row_labels(X: Any) -> Any:
    """The index of a pandas data frame, and None for any other table."""
    return X.index if hasattr(X, "iloc") else None
