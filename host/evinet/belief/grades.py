"""From a number to beliefs in graded states, and from beliefs back to a number."""

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief.checks import Floats, as_numbers, check_size
from evinet.belief.decisions import expected_losses
from evinet.belief.forms import AnyMasses, as_table, method_of_named
from evinet.belief.functions import pignistic
from evinet.errors import EvinetError


def reference_beliefs(values: ArrayLike, references: ArrayLike) -> Floats:
    """Share each value between the two grades whose reference values enclose it: (...) -> (..., grades).

    `references` rise or fall strictly. A value outside them goes wholly to the nearest grade. NaN, a missing
    value, gives no belief to any grade, which leaves it all to ignorance.

    >>> reference_beliefs(4, [0, 10, 30])
    array([0.6, 0.4, 0. ])
    """
    values, references = as_numbers(values, "values"), as_numbers(references, "references")
    if references.ndim != 1 or len(references) < 2 or not np.isfinite(references).all():
        raise EvinetError(f"references must be two or more finite numbers; got {references.tolist()}")
    if references[0] > references[-1]:
        values, rising = -values, -references
    else:
        rising = references
    if not (np.diff(rising) > 0).all():
        raise EvinetError(f"references must rise or fall strictly; got {references.tolist()}")
    check_size(values.size * len(rising), "these beliefs")
    clipped = np.clip(values, rising[0], rising[-1])[..., None]
    upper = np.clip(np.searchsorted(rising, clipped), 1, len(rising) - 1)
    low, high = rising[upper - 1], rising[upper]
    beliefs = np.zeros((*values.shape, len(rising)))
    np.put_along_axis(beliefs, upper - 1, np.nan_to_num((high - clipped) / (high - low)), axis=-1)
    np.put_along_axis(beliefs, upper, np.nan_to_num((clipped - low) / (high - low)), axis=-1)
    return beliefs


def _as_utilities(utilities: ArrayLike, n_classes: int) -> Floats:
    utilities = as_numbers(utilities, "utilities")
    if utilities.shape != (n_classes,) or not np.isfinite(utilities).all():
        raise EvinetError(
            f"utilities must be {n_classes} finite numbers, one a class; got {utilities.tolist()}"
        )
    return utilities


@method_of_named
def expected_utility(masses: AnyMasses, utilities: ArrayLike) -> Floats:
    """The sum of belief(H) u(H), a set's mass being shared evenly among its classes: (..., 2**n) -> (...).

    >>> float(expected_utility([0, 0.5, 0.25, 0.25], [0, 8]))
    3.0
    """
    probability = pignistic(masses)
    return probability @ _as_utilities(utilities, probability.shape[-1])


@method_of_named
def utility_interval(masses: AnyMasses, utilities: ArrayLike) -> tuple[Floats, Floats]:
    """The expected utility if each set's mass goes to its worst class, and if it goes to its best.

    >>> [float(bound) for bound in utility_interval([0, 0.5, 0.25, 0.25], [0, 8])]
    [2.0, 4.0]
    """
    table = as_table(masses)
    lower, _, upper = expected_losses(table, _as_utilities(utilities, table.sets.n_classes)[None])
    return lower[..., 0][()], upper[..., 0][()]
