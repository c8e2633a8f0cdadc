"""Labelled cases to learn from, and how they are weighted and split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.channels import measured
from evinet.errors import EvinetError
from evinet.gas import CLASSES
from evinet.learn.folds import assign_folds
from evinet.model.limits import check_names
from evinet.model.views import Floats

HEALTHY_NAMES = ("normal", "healthy", "ok", "good")
LEAST_ROWS_A_CLASS = 3
MAX_MAGNITUDE = 1e15


@dataclass(frozen=True)
class Cases:
    classes: tuple[str, ...]
    features: tuple[str, ...]
    normal: str | None
    values: Floats  # (rows, features); NaN for not measured
    labels: NDArray[np.bool_]  # (rows, classes): a label may be a set
    sources: NDArray[np.str_]  # (rows,): who labelled each row

    @classmethod
    def of(
        cls,
        values: ArrayLike,
        labels: Sequence[Any],
        features: Sequence[str],
        *,
        sources: Sequence[str] | None = None,
        normal: str | None = None,
    ) -> "Cases":
        """A label is a class, or a tuple of which one is true. `normal` names the healthy class."""
        sets = [
            set(map(str, label)) if isinstance(label, tuple | list | set) else {str(label)}
            for label in labels
        ]
        found = set().union(*sets)
        classes = tuple([c for c in CLASSES if c in found] + sorted(found - set(CLASSES)))
        check_names(classes, features)
        array = np.array(values, dtype=np.float64)
        if array.shape != (len(sets), len(features)) or not all(sets):
            raise EvinetError(
                f"expected a label and {len(features)} values in each row; got shape {array.shape}"
            )
        if (np.abs(array) > MAX_MAGNITUDE).any():
            row, column = np.argwhere(np.abs(array) > MAX_MAGNITUDE)[0]
            raise EvinetError(
                f"{features[column]} has the value {array[row, column]:g}, beyond {MAX_MAGNITUDE:g}"
            )
        array = measured(features, array)
        if normal is None:
            normal = next((c for c in classes if c.lower() in HEALTHY_NAMES), None)
        elif normal not in classes:
            raise EvinetError(f"the healthy class {normal!r} is not among the labels: {', '.join(classes)}")
        member = np.array([[c in label for c in classes] for label in sets])
        cases = cls(classes, tuple(features), normal, array, member, np.array(sources or [""] * len(sets)))
        for name, count in zip(classes, member.sum(axis=0), strict=True):
            if count < LEAST_ROWS_A_CLASS:
                raise EvinetError(
                    f"the class {name!r} has {count} of the {LEAST_ROWS_A_CLASS} rows that it needs"
                )
        for name, count in zip(features, np.isfinite(array).sum(axis=0), strict=True):
            if count < LEAST_ROWS_A_CLASS * 2:
                raise EvinetError(f"the feature {name!r} has a value in only {count} rows; leave it out")
        return cases

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Cases":
        return replace(self, values=self.values[rows], labels=self.labels[rows], sources=self.sources[rows])

    @property
    def faulty(self) -> NDArray[np.bool_]:
        """The rows whose label excludes the healthy class; every row if there is no such class."""
        return ~self.labels[:, self.classes.index(self.normal)] if self.normal else np.ones(len(self), bool)

    def faults(self) -> "Cases":
        """The faulty rows, without the healthy class."""
        kept = [name != self.normal for name in self.classes]
        rows = self[self.faulty]
        classes = tuple(name for name in self.classes if name != self.normal)
        return replace(rows, classes=classes, normal=None, labels=rows.labels[:, kept])

    @property
    def label_shares(self) -> Floats:
        """(rows, classes): each row split evenly among the classes of its label."""
        return self.labels / self.labels.sum(axis=1, keepdims=True)

    def weights(self, by_source: float, by_class: float) -> Floats:
        """Row weights that sum to one. A power of 0 keeps the counts, and 1 evens them out."""
        _, source, sizes = np.unique(self.sources, return_inverse=True, return_counts=True)
        weights = np.maximum(sizes[source], len(self) / 20) ** -by_source
        shares = self.label_shares
        weights *= shares @ np.maximum(weights @ shares, 1e-12) ** -by_class
        return weights / weights.sum()

    def folds(self, count: int, seed: int) -> Iterator[NDArray[np.bool_]]:
        """Masks of held-out rows, even in labels and sources. Rows with identical values stay together."""
        fold = assign_folds(self.values, [self.sources, *self.labels.T], count, seed)
        return (fold == number for number in np.unique(fold))
