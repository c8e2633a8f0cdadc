"""Rules that average the sources, and combine as many copies of the average by Dempster's rule."""

import numpy as np

from evinet.belief.checks import Floats
from evinet.belief.conjunctive import dempster
from evinet.belief.dense import flat
from evinet.belief.distance import length
from evinet.belief.forms import AnySources, Form, Masses, Sources, as_sources, method_of_first
from evinet.belief.sets import Sets
from evinet.errors import EvinetError

MAX_DENG_SOURCES = 10_000

_NUMBERS_AT_ONCE = 1 << 15
#: A similarity below this is the rounding error of a distance of one.
_NO_SIMILARITY = 1e-14


def murphy(form: Form, sources: Sources) -> Masses:
    """The plain average."""
    values, sets = form.table(sources)
    copies = np.broadcast_to(values.mean(axis=-2, keepdims=True), values.shape)
    return dempster(form, form.from_table(copies, sets))


def _support(rows: Floats, sets: Sets) -> Floats:
    """The sum of each source's similarities to the others: (batch, sources, sets) -> (batch, sources)."""
    points = sets.embed(rows)
    support = np.zeros(rows.shape[:-1])
    for i in range(1, rows.shape[1]):
        similarity = 1 - length(points[:, :i] - points[:, i, None], sets)
        similarity[similarity < _NO_SIMILARITY] = 0
        support[:, :i] += similarity
        support[:, i] += similarity.sum(axis=-1)
    return support


def _credibility(values: Floats, sets: Sets) -> Floats:
    rows = flat(values)
    _, n_sources, n_sets = rows.shape
    if n_sources > MAX_DENG_SOURCES:
        raise EvinetError(
            f"Deng's rule compares every pair of sources, so it takes at most {MAX_DENG_SOURCES:,}; "
            f"got {n_sources:,}"
        )
    support = np.empty(rows.shape[:-1])
    step = max(_NUMBERS_AT_ONCE // (n_sources * n_sets), 1)
    for start in range(0, len(rows), step):
        support[start : start + step] = _support(rows[start : start + step], sets)
    support[~support.any(axis=-1)] = 1
    return (support / support.sum(axis=-1, keepdims=True)).reshape(values.shape[:-1])


@method_of_first
def credibility(masses: AnySources) -> Floats:
    """The weights of Deng's rule: (..., sources, 2**n) -> (..., sources), summing to one.

    A source's weight is proportional to the sum, over the other sources, of one minus Jousselme's distance.
    """
    form, sources = as_sources(masses)
    return _credibility(*form.table(sources))


def deng(form: Form, sources: Sources) -> Masses:
    """The average weighted by `credibility`."""
    values, sets = form.table(sources)
    copies = np.broadcast_to(_credibility(values, sets)[..., None, :] @ values, values.shape)
    return dempster(form, form.from_table(copies, sets))
