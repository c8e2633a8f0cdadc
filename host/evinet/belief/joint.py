"""MLER and MAKER: two dependent sources, fused with the help of the table of their joint observations.

Each function takes the beliefs that the first source's value gives, those that the second's gives, and those
that the pair of values gives, all (..., states). `beliefs_from_counts` makes each from a table of counts.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief.checks import (
    Floats,
    OnConflict,
    as_fractions,
    as_numbers,
    check_distributions,
    common_shape,
    count_classes,
    in_batch,
    refuse_conflict,
)
from evinet.belief.dense import Dense
from evinet.belief.er import ADVICE
from evinet.errors import EvinetError

_NAMES = ("first", "second", "joint")


def beliefs_from_counts(counts: ArrayLike) -> Floats:
    """Beliefs from how often each value was seen in each state: (values..., states), in and out.

    The likelihood of a value is its share of a state's count, and the beliefs are the likelihoods scaled to
    sum to one. A value that was never seen gets all zeros: no evidence.

    >>> beliefs_from_counts([[30, 1], [10, 3]])
    array([[0.75, 0.25],
           [0.25, 0.75]])
    """
    counts = as_numbers(counts, "counts")
    if counts.ndim < 2:
        raise EvinetError(f"counts must have shape (values..., states); got {counts.shape}")
    bad = ~(np.isfinite(counts) & (counts >= 0))
    if bad.any():
        raise EvinetError(f"counts must be finite and not negative; got {counts[bad][0]:g}")
    likelihood = _ratio(counts, counts.sum(axis=tuple(range(counts.ndim - 1))))
    return _ratio(likelihood, likelihood.sum(axis=-1, keepdims=True))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and 0 where the bottom is 0."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _as_beliefs(*given: ArrayLike) -> list[Floats]:
    arrays = {name: as_numbers(values, name) for name, values in zip(_NAMES, given, strict=True)}
    shapes = {name: values.shape for name, values in arrays.items()}
    if len({shape[-1:] for shape in shapes.values()}) > 1 or shapes["first"][-1:] in ((), (0,)):
        raise EvinetError(f"the beliefs must have one column for each state; got shapes {shapes}")
    shape = common_shape(**shapes)
    for name, values in arrays.items():
        seen = np.where(values.any(axis=-1, keepdims=True), values, 1 / shape[-1])
        check_distributions(seen, lambda index, name=name: f"the {name} source{in_batch(index)}")  # type: ignore[misc]
    return [np.broadcast_to(values, shape) for values in arrays.values()]


def _for_each(given: Sequence[ArrayLike], count: int, name: str, shape: tuple[int, ...]) -> list[Floats]:
    """`count` arrays of numbers from 0 to 1 that broadcast to `shape`."""
    if not np.iterable(given) or len(given) != count:
        raise EvinetError(f"{name} must have {count} entries: {', '.join(_NAMES[:count])}")
    arrays = [as_fractions(values, name) for values in given]
    for values in arrays:
        if common_shape(beliefs=shape, **{name: values.shape}) != shape:
            raise EvinetError(f"each of the {name} must broadcast to shape {shape}; got shape {values.shape}")
    return arrays


def _normalised(support: Floats, on_conflict: OnConflict) -> Floats:
    with np.errstate(invalid="ignore"):
        result = support / support.sum(axis=-1, keepdims=True)
    refuse_conflict(result, on_conflict, ADVICE)
    return result


def interdependence(first: ArrayLike, second: ArrayLike, joint: ArrayLike) -> Floats:
    """alpha(H) = joint(H) / (first(H) second(H)), or 0 where the denominator is 0."""
    first, second, joint = _as_beliefs(first, second, joint)
    return _ratio(_ratio(joint, first), second)


def mler(
    first: ArrayLike,
    second: ArrayLike,
    joint: ArrayLike,
    *,
    weights: Sequence[ArrayLike],
    reliabilities: Sequence[ArrayLike],
    gamma: ArrayLike = 1.0,
    subsets: bool = False,
    on_conflict: OnConflict = "raise",
) -> Floats:
    """The maximum likelihood ER rule. With m = weight * beliefs, the result is proportional to

        (1 - r2) m1(H) + (1 - r1) m2(H) + gamma(H) alpha(H) conj(m1, m2)(H)

    `weights` is a pair, each broadcast to (..., states); `reliabilities` is a pair, each broadcast to (...).
    The states are single classes or, with `subsets`, the 2**n subsets of a mass function.
    """
    p1, p2, together = _as_beliefs(first, second, joint)
    w1, w2 = _for_each(weights, 2, "weights", p1.shape)
    r1, r2 = (r[..., None] for r in _for_each(reliabilities, 2, "reliabilities", p1.shape[:-1]))
    gamma = as_numbers(gamma, "gamma")
    if common_shape(beliefs=p1.shape, gamma=gamma.shape) != p1.shape or not (
        0 <= gamma.min() <= gamma.max() < np.inf
    ):
        raise EvinetError(f"gamma must be finite, not negative, and broadcast to shape {p1.shape}")
    m1, m2 = w1 * p1, w2 * p2
    if subsets:
        form = Dense(count_classes(p1))
        scale = m1.sum(axis=-1, keepdims=True) * m2.sum(axis=-1, keepdims=True)
        meet = scale * np.nan_to_num(form.intersect(form.stack([m1, m2])))
        agreed = _ratio(_ratio(meet, p1), p2)
    else:
        agreed = w1 * w2 * ((p1 > 0) & (p2 > 0))
    support = (1 - r2) * m1 + (1 - r1) * m2 + gamma * together * agreed
    if subsets:
        support[..., 0] = 0
    return _normalised(support, on_conflict)


def maker(
    first: ArrayLike,
    second: ArrayLike,
    joint: ArrayLike,
    *,
    weights: Sequence[ArrayLike],
    reliabilities: Sequence[ArrayLike],
    on_conflict: OnConflict = "raise",
) -> tuple[Floats, Floats]:
    """MAKER (Yang and Xu 2025), where each joint observation has one recorded state.

    With m = weight * beliefs and o = 1 / (sum(m) + 1 - r) for the two sources and for the pair J:

        M(H) = (1 - r2) m1(H) + (1 - r1) m2(H) + oJ / (o1 o2) mJ(H)        P = (1 - r1) (1 - r2)

    `weights` and `reliabilities` have three entries: first, second and joint. Each weight is broadcast to
    (..., states) and each reliability to (...). The states may be classes or sets of them. Returns the
    beliefs M / sum(M), (..., states), and their trustworthiness sum(M) / (sum(M) + P), (...).
    """
    beliefs = _as_beliefs(first, second, joint)
    shape = beliefs[0].shape
    masses = [w * p for w, p in zip(_for_each(weights, 3, "weights", shape), beliefs, strict=True)]
    doubts = [1 - r[..., None] for r in _for_each(reliabilities, 3, "reliabilities", shape[:-1])]
    totals = [m.sum(axis=-1, keepdims=True) + doubt for m, doubt in zip(masses, doubts, strict=True)]
    support = (
        doubts[1] * masses[0] + doubts[0] * masses[1] + _ratio(totals[0] * totals[1], totals[2]) * masses[2]
    )
    total = support.sum(axis=-1)
    return _normalised(support, on_conflict), _ratio(total, total + (doubts[0] * doubts[1])[..., 0])
