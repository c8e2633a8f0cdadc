"""A fleet's clusters as records, tables and a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evinet.channels import channel
from evinet.charts import Grid, Section, write_page
from evinet.charts.credal import partition_figure
from evinet.gas import GASES
from evinet.learn.grouping import Grouping
from evinet.tables import Table

_UNITS_ON_A_PAGE = 2000
_KEY = (
    "A unit in 1|2 lies between clusters 1 and 2, and an outlier is like none of them. "
    "Clusters say which units are alike, not which are healthy."
)


def _medians(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The median of each column's measured values, for groups that are numbered from 0: (groups, columns)."""
    sizes = np.bincount(groups)
    starts, medians = sizes.cumsum() - sizes, []
    for column in values.T:
        # NaN sorts last within its group, so a group with no value gets NaN.
        ordered = column[np.lexsort((column, groups))]
        measured = np.maximum(np.bincount(groups[~np.isnan(column)], minlength=len(sizes)), 1)
        medians.append((ordered[starts + (measured - 1) // 2] + ordered[starts + measured // 2]) / 2)
    return np.column_stack(medians)


@dataclass(frozen=True)
class Units:
    """What is clustered: the rows of a table by their line, or its assets. `values` is (units, features)."""

    key: str
    names: list[Any]
    values: np.ndarray
    features: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, by_asset: bool) -> "Units":
        """An asset stands for the medians of its rows. A row that names no asset stands alone."""
        values = table.values
        if set(table.features) <= set(GASES):  # all zeros is a failed reading, not clean oil
            values = np.where((values > 0).any(axis=1, keepdims=True), values, np.nan)
        if not (by_asset and table.assets and len(set(table.assets) - {""}) > 1):
            return cls("row", table.lines.tolist(), values, table.features)
        assets = [asset or f"line {line}" for asset, line in zip(table.assets, table.lines, strict=True)]
        number_of = {asset: number for number, asset in enumerate(dict.fromkeys(assets))}
        medians = _medians(values, np.array([number_of[asset] for asset in assets]))
        return cls("asset", list(number_of), medians, table.features)

    @property
    def measured(self) -> np.ndarray:
        """The indices of the units that have any value."""
        return np.flatnonzero(~np.isnan(self.values).all(axis=1))


@dataclass(frozen=True)
class ClusterReport:
    """`grouping` has a row for each of `units.measured`, and a column for each of `features`."""

    units: Units
    grouping: Grouping
    features: Sequence[str]

    def records(self) -> Iterator[dict[str, Any]]:
        """One record for each unit, in order. A unit with no value has no cluster."""
        partition = self.grouping.partition
        clusters, sets = partition.classes.tolist(), partition.decide().tolist()
        results = zip(
            partition.pignistic().tolist(), sets, partition.masses.max(axis=1).tolist(), strict=True
        )
        found = dict(zip(self.units.measured.tolist(), results, strict=True))
        for number, (name, values) in enumerate(
            zip(self.units.names, self.units.values.tolist(), strict=True)
        ):
            readings = {f: None if v != v else v for f, v in zip(self.units.features, values, strict=True)}
            record: dict[str, Any] = {self.units.key: name, "cluster": None, "answer": [], "outlier": False}
            record |= {"mass": None, "probability": None, "readings": readings, "filled": []}
            if number in found:
                probability, chosen, mass = found[number]
                record |= {
                    "cluster": clusters[probability.index(max(probability))],
                    "answer": [cluster for cluster, held in zip(clusters, chosen, strict=True) if held],
                    "outlier": not any(chosen),
                    "mass": mass,
                    "probability": dict(zip(map(str, clusters), probability, strict=True)),
                    "filled": [feature for feature in self.features if readings[feature] is None],
                }
            yield record

    def groups(self) -> Grid:
        """Each set that some unit is in, with its size and its median readings."""
        partition = self.grouping.partition
        winner, names = partition.masses.argmax(axis=1), [*partition.names[:-1], "outlier"]
        chosen, groups, sizes = np.unique(winner, return_inverse=True, return_counts=True)
        medians = zip(chosen, sizes, _medians(self.units.values[self.units.measured], groups), strict=True)
        rows = [[names[number], f"{size:,}", *map(_number, values)] for number, size, values in medians]
        return Grid(["Cluster", "Units", *(f"Median {channel(f).label}" for f in self.units.features)], rows)

    def members(self) -> Grid:
        rows = [
            [
                record[self.units.key],
                "outlier" if record["outlier"] else "|".join(map(str, record["answer"])) or "no values",
                "-" if record["mass"] is None else f"{record['mass']:.2f}",
                *map(_number, record["readings"].values()),
            ]
            for record in self.records()
        ]
        return Grid(
            [
                self.units.key.capitalize(),
                "Cluster",
                "Mass",
                *(channel(f).label for f in self.units.features),
            ],
            rows,
        )

    def write(self, path: Path, title: str) -> None:
        names = [f"{self.units.key} {self.units.names[number]}" for number in self.units.measured]
        features = [f"scaled {channel(feature).label}" for feature in self.features]
        plot = partition_figure(self.grouping.points, self.grouping.partition, features, names)
        header, rows = self.members()
        heading = "Units" if len(rows) <= _UNITS_ON_A_PAGE else f"The first {_UNITS_ON_A_PAGE:,} units"
        sections = [
            Section("Clusters", [_KEY, plot, self.groups()]),
            Section(heading, [Grid(header, rows[:_UNITS_ON_A_PAGE])]),
        ]
        write_page(path, title, sections)


def _number(value: float | None) -> str:
    return "-" if value is None or value != value else f"{value:.6g}"
