"""Checking an asset's monitors against its latest laboratory sample."""

from typing import NamedTuple

import numpy as np

from evinet.channels import channel
from evinet.fleet.history import history
from evinet.fleet.queries import Queries
from evinet.readings import Reading
from evinet.store.assets import RegisterEntry
from evinet.store.imports import Imported, read_imported

_DAY_S = 86400
# Of the higher value. Laboratories differ by up to a fifth, and a sound monitor by about a tenth more.
_TOLERANCE = 0.3


class Difference(NamedTuple):
    """A gas on which a monitor and the laboratory differ by more than both could be out."""

    source: str
    channel: str
    monitor: float  # of its readings around that day, the one nearest to the laboratory's value
    laboratory: float
    sampled: float  # Unix seconds


def samples_of(queries: Queries, entry: RegisterEntry) -> list[Imported]:
    """An asset's laboratory samples that have not been replaced, the newest first."""
    with queries.store.reading() as db:
        found = read_imported(db, [entry.row_id], "laboratory")[entry.row_id]
    return [each for each in reversed(found) if not each.replaced]


def latest_sample(samples: list[Imported]) -> Reading | None:
    return next((each.reading for each in samples if each.reading.dated and each.reading.values), None)


def differences(queries: Queries, entry: RegisterEntry, sample: Reading | None) -> list[Difference]:
    """Compare a sample with what each monitor read from the day before it to the day after."""
    if sample is None:
        return []
    sampled, found = sample.time_ms / 1000, []
    past = history(queries, entry.site, entry.asset.id, sampled - _DAY_S, sampled + 2 * _DAY_S)
    assert past
    for source, trace in past.sources.items():
        if trace.kind == "laboratory" or trace.made_up:
            continue
        for name, column in zip(past.channels, trace.values.T, strict=True):
            known, theirs = channel(name), sample.values.get(name)
            if known.is_gas and theirs is not None and np.isfinite(column).any():
                nearest = float(column[np.nanargmin(abs(column - theirs))])
                if abs(nearest - theirs) > known.accuracy + _TOLERANCE * max(nearest, theirs):
                    found.append(Difference(source, name, nearest, theirs, sampled))
    return found
