"""Rules that spread each source's mass a little before Dempster's rule, so that no source has a veto."""

import numpy as np

from evinet.belief.checks import Floats
from evinet.belief.conjunctive import dempster
from evinet.belief.dense import Dense
from evinet.belief.forms import AnyMasses, Form, Masses, Sources, method_of_named
from evinet.belief.functions import pignistic, shares
from evinet.belief.subsets import set_totals, singletons, sizes


def _spread(probability: Floats) -> Floats:
    n_classes = probability.shape[-1]
    n_sets = 2**n_classes - 1
    # m'(B) = (sum of p(t), t in B) / (N |B|)        m'({t}) = p(t) (1 - 1/n + 1/N)
    scale = 1 / (n_sets * np.maximum(sizes(n_sets + 1), 1))
    scale[singletons(n_classes)] += 1 - 1 / n_classes
    masses = set_totals(probability)
    masses *= scale
    return masses


@method_of_named
def correlation_belief(masses: AnyMasses) -> Floats:
    """The correlation belief function of Tang et al. (2023): (..., 2**n) -> (..., 2**n).

    It depends only on the pignistic probability, and always leaves some mass on the frame.

    >>> correlation_belief([0, 1, 0, 0]) * 6
    array([0., 5., 0., 1.])
    """
    return _spread(pignistic(masses))


def cbf(form: Form, sources: Sources) -> Masses:
    """The correlation belief function of each source, then Dempster's rule."""
    values, sets = form.table(sources, every=True)
    # A source with all its mass on the empty set has no probabilities, and so is in total conflict.
    softened = _spread(np.nan_to_num(shares(values, sets), copy=False))
    return form.from_table(dempster(Dense(form.n_classes), softened), sets)


def wang(form: Form, sources: Sources) -> Masses:
    """Average each source with equal masses on all non-empty sets, then Dempster's rule."""
    values, sets = form.table(sources, every=True)
    softened = (values + 1 / (values.shape[-1] - 1)) / 2
    return form.from_table(dempster(Dense(form.n_classes), softened), sets)


def jing_tang(form: Form, sources: Sources) -> Masses:
    """Average each source with equal masses on the single classes, then Dempster's rule."""
    values, sets = form.table(sources, also=(1 << t for t in range(form.n_classes)))
    return dempster(form, form.from_table((values + (sets.sizes == 1) / form.n_classes) / 2, sets))
