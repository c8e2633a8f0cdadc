"""The evidential reasoning (ER) rule of Yang and Xu (2013), and MICER, which discounts dependent sources.

With m = w b for a source of beliefs b, weight w and reliability r, and c = 1 - dependence:

    M'(H) = (1 - r) M(H) + P m(H) + c conj(M, m)(H)        P' = (1 - r) P

starting from M = 0 and P = 1. The answer is M / sum(M).
"""

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief.checks import (
    UNDERFLOW_RISK,
    Floats,
    OnConflict,
    as_fractions,
    as_numbers,
    first_index,
    name_source,
    refuse_conflict,
)
from evinet.belief.forms import AnySources, Form, Masses, Sources, as_sources, method_of_first
from evinet.belief.functions import join_ignorance
from evinet.errors import EvinetError

ADVICE = "give the sources reliabilities below 1, and at least one of them a weight above 0"


def _fill(place: Floats, values: Floats, name: str) -> None:
    try:
        place[...] = values
    except ValueError:
        raise EvinetError(f"{name} must broadcast to shape {place.shape}; got shape {values.shape}") from None


def _refuse_idle_dependence(reliabilities: Floats, dependence: Floats) -> None:
    """Between fully reliable sources only the joint support is left, so scaling it changes nothing."""
    reliable = reliabilities == 1
    idle = reliable & (reliable.cumsum(axis=-1) > 1) & (dependence > 0)
    if idle.any():
        raise EvinetError(
            f"the dependence of {name_source(first_index(idle))} would be ignored: MICER discounts only "
            "sources that may be wrong, and reliabilities default to the weights, here 1. Give reliabilities "
            "below 1, such as reliabilities=0.8"
        )


def _terms(
    shape: tuple[int, ...], weights: ArrayLike | None, reliabilities: ArrayLike | None, dependence: ArrayLike
) -> Floats:
    """The factors of the recursion for sources of shape (..., sources), as (3, batch, sources).

    They are w and 1 - r, scaled to sum to one so that no step makes anything larger, and 1 - dependence.
    """
    if weights is None and reliabilities is None:
        weights = 1.0
    terms = np.zeros((3, *shape))
    given = (("weights", weights), ("reliabilities", reliabilities), ("dependence", dependence))
    for (name, values), place in zip(given, (terms[0], terms[1], terms[2, ..., 1:]), strict=True):
        if values is not None:
            _fill(place, as_numbers(values, name), name)
    if weights is None:
        terms[0] = terms[1]
    elif reliabilities is None:
        terms[1] = terms[0]
    if np.count_nonzero((terms >= 0) & (terms <= 1)) < terms.size:
        for name, values in given:
            if values is not None:
                as_fractions(values, name)
    if reliabilities is None and np.count_nonzero(terms[2]):
        _refuse_idle_dependence(terms[1], terms[2])
    np.subtract(1, terms[1:], out=terms[1:])
    scale = terms[0] + terms[1]
    if np.count_nonzero(scale) < scale.size:
        raise EvinetError(
            f"{name_source(first_index(scale == 0))} has weight 0 and reliability 1, which the ER rule "
            "leaves undefined; set both to 0 to ignore it"
        )
    terms[:2] /= scale
    return terms.reshape(3, -1, shape[-1])


def er(
    form: Form, sources: Sources, *, weights: ArrayLike | None = None, reliabilities: ArrayLike | None = None
) -> Masses:
    """The ER rule. Either of `weights` and `reliabilities` defaults to the other, and both to 1."""
    return micer(form, sources, weights=weights, reliabilities=reliabilities)


def micer(
    form: Form,
    sources: Sources,
    *,
    weights: ArrayLike | None = None,
    reliabilities: ArrayLike | None = None,
    dependence: ArrayLike = 0.0,
) -> Masses:
    """The ER rule, with the joint support of each source and those before it scaled by 1 - `dependence`."""
    return form.reason(sources, _terms(form.shape(sources), weights, reliabilities, dependence))[0]


@method_of_first
def evidential_reasoning(
    masses: AnySources,
    weights: ArrayLike | None = None,
    reliabilities: ArrayLike | None = None,
    dependence: ArrayLike = 0.0,
    *,
    on_conflict: OnConflict = "raise",
) -> tuple[Floats, Floats]:
    """What `combine` gives for ER or MICER, (..., 2**n), and with it the residual support, (...).

    The residual is P / (P + sum(M)): the share that the sources' unreliability leaves unassigned.
    """
    form, sources = as_sources(masses)
    result: Masses
    residual: Masses
    result, residual = form.reason(sources, _terms(form.shape(sources), weights, reliabilities, dependence))
    form.refuse_conflict(result, on_conflict, ADVICE)
    return result, residual


def _recurse(masses: Floats, doubt: Floats, joint: Floats, add: np.ufunc, times: np.ufunc) -> Floats:
    """The recursion for masses (sources, n + 1, batch), on plain numbers or on their logarithms."""
    fused, residual = masses[0], doubt[0]
    for mass, rest, share in zip(masses[1:], doubt[1:], joint[1:], strict=True):
        # A class meets itself and the frame; the frame meets only itself.
        meets = np.concatenate([add(mass[:-1], mass[-1]), mass[-1:]])
        undecided = add(residual, times(share, fused[-1]))
        fused = times(fused, add(rest, times(share, meets)))
        add(fused[:-1], times(undecided, mass[:-1]), out=fused[:-1])
        add(fused[-1], times(residual, mass[-1]), out=fused[-1])
        residual = times(residual, rest)
    return fused


def er_classes(
    p: ArrayLike,
    ignorance: ArrayLike = 0.0,
    weights: ArrayLike | None = None,
    reliabilities: ArrayLike | None = None,
    dependence: ArrayLike = 0.0,
    *,
    on_conflict: OnConflict = "raise",
) -> tuple[Floats, Floats]:
    """ER or MICER for masses on single classes and the frame only, for any number of classes.

    `p` is (..., sources, n) and `ignorance` (..., sources); together they sum to one for each source. The
    other arguments are those of `combine`, and their defaults give Dempster's rule. Returns the fused `p`,
    (..., n), and ignorance, (...). The time is linear in n, and nothing is compiled.

    >>> er_classes([[1, 0], [0, 1]], weights=1, reliabilities=[0.9, 0.1])[0]
    array([0.9, 0.1])
    """
    p = as_numbers(p, "p")
    if p.ndim < 2 or not p.shape[-2]:
        raise EvinetError(f"p must have shape (..., sources, n), with at least one source; got {p.shape}")
    joined = join_ignorance(p, ignorance, name_source)
    *batch, n_sources, columns = joined.shape
    weight, doubt, joint = _terms(joined.shape[:-1], weights, reliabilities, dependence).swapaxes(1, 2)
    masses = np.ascontiguousarray(joined.reshape(-1, n_sources, columns).transpose(1, 2, 0))
    masses *= weight[:, None]
    inputs = (masses, doubt, joint)
    fused = _recurse(*inputs, np.add, np.multiply)
    # No step makes anything larger, so what underflowed is negligible unless the result itself is tiny.
    faint = fused.sum(axis=0) < UNDERFLOW_RISK
    with np.errstate(divide="ignore", invalid="ignore"):
        if faint.any():
            masses, doubt, joint = (np.log(values[..., faint]) for values in inputs)
            logs = _recurse(masses, doubt, joint, np.logaddexp, np.add)
            fused[:, faint] = np.exp(logs - logs.max(axis=0))
        result = np.ascontiguousarray((fused / fused.sum(axis=0)).T).reshape(*batch, columns)
    refuse_conflict(result, on_conflict, ADVICE)
    return result[..., :-1], result.take(-1, axis=-1)
