"""How uncertain a mass function is, in bits. Each measure takes checked masses with none on the empty set."""

from collections.abc import Callable

import numpy as np

from evinet.belief.checks import Floats, choose
from evinet.belief.forms import AnyMasses, as_table, method_of_named
from evinet.belief.functions import normalise, shares
from evinet.belief.sets import Sets


def _surprise(weights: Floats, values: Floats) -> Floats:
    """-sum of weight * log2(value), over the positive values."""
    return 0.0 - (weights * np.log2(np.where(values > 0, values, 1))).sum(axis=-1)


def _shannon(masses: Floats) -> Floats:
    return _surprise(masses, masses)


def _sizes(sets: Sets) -> Floats:
    """The number of classes in each set, with 1 for the empty set so that it has a logarithm."""
    return np.maximum(sets.sizes, 1)


def _nonspecificity(masses: Floats, sets: Sets) -> Floats:
    return masses @ np.log2(_sizes(sets))


def _deng(masses: Floats, sets: Sets) -> Floats:
    # This is log2(2**size - 1), written so that a set of thousands of classes does not overflow.
    return _shannon(masses) + masses @ (_sizes(sets) + np.log2(1 - 0.5 ** _sizes(sets)))


def _jirousek_shenoy(masses: Floats, sets: Sets) -> Floats:
    plausible = sets.class_totals(masses)
    return _shannon(plausible / plausible.sum(axis=-1, keepdims=True)) + _nonspecificity(masses, sets)


_ENTROPIES: dict[str, Callable[[Floats, Sets], Floats]] = {
    "deng": _deng,
    "nguyen": lambda m, sets: _shannon(m),
    "nonspecificity": _nonspecificity,
    "pal": lambda m, sets: _shannon(m) + _nonspecificity(m, sets),
    "confusion": lambda m, sets: _surprise(m, sets.subset_sums(m)),
    "dissonance": lambda m, sets: _surprise(m, sets.meeting_sums(m)),
    "discord": lambda m, sets: _surprise(m, sets.set_totals(shares(m, sets))),
    "strife": lambda m, sets: _surprise(m, sets.set_totals(sets.class_totals(m)) / _sizes(sets)),
    "pignistic": lambda m, sets: _shannon(shares(m, sets)),
    "jirousek_shenoy": _jirousek_shenoy,
    "aggregate": lambda m, sets: _shannon(sets.flattest(m)),
}

ENTROPIES = tuple(_ENTROPIES)


@method_of_named
def entropy(masses: AnyMasses, kind: str = "deng") -> Floats:
    """One of `ENTROPIES`, in bits: (..., 2**n) -> (...). Mass on the empty set is normalised away first.

    Sums are over the focal sets A, and then B:

    deng             -sum m(A) log(m(A) / (2**|A| - 1))
    nguyen           -sum m(A) log m(A)
    nonspecificity   sum m(A) log |A|
    pal              nguyen + nonspecificity
    confusion        -sum m(A) log Bel(A)
    dissonance       -sum m(A) log Pl(A)
    discord          -sum m(A) log(sum m(B) |A & B| / |B|)
    strife           -sum m(A) log(sum m(B) |A & B| / |A|)
    pignistic        Shannon's entropy of the pignistic probability
    jirousek_shenoy  Shannon's entropy of the normalised contour, + nonspecificity
    aggregate        the largest Shannon entropy of any probability between Bel and Pl

    >>> float(entropy([0, 0, 0, 1], "nonspecificity"))
    1.0
    """
    measure = choose(kind, _ENTROPIES, "entropy")
    table = as_table(masses)
    return np.maximum(measure(normalise(table), table.sets), 0)
