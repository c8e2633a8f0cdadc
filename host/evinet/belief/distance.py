"""Jousselme's distance between mass functions."""

import numpy as np

from evinet.belief.checks import Floats, common_shape
from evinet.belief.forms import AnyMasses, as_table, method_of_named
from evinet.belief.sets import Sets


def length(points: Floats, sets: Sets) -> Floats:
    """The distance that a difference between two results of `sets.embed` stands for."""
    return np.sqrt(np.clip(sets.jaccard_form(points) / 2, 0, 1))


@method_of_named
def jousselme(first: AnyMasses, second: AnyMasses) -> Floats:
    """sqrt(x' D x / 2), with x = first - second and D(A, B) = |A & B| / |A | B|: (..., 2**n) -> (...).

    >>> float(jousselme([0, 1, 0, 0], [0, 0, 1, 0]))
    1.0
    """
    (values, sets), others = as_table(first), as_table(second).values
    common_shape(first=values.shape, second=others.shape)
    return length(sets.embed(values - others), sets)
