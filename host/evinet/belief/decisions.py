"""Choosing among acts, given a mass function and the loss of each act under each class."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.belief.checks import Floats, as_fractions, as_numbers, choose
from evinet.belief.forms import AnyMasses, as_table, method_of_named
from evinet.belief.functions import normalise, shares
from evinet.errors import EvinetError

#: Expected losses tie if they differ by less than this share of the largest loss.
_TIE = 1e-12


class Losses(NamedTuple):
    """Each act's expected loss, if a set's mass goes to its best class, evenly to all, or to its worst."""

    lower: Floats
    pignistic: Floats
    upper: Floats


@method_of_named
def expected_losses(masses: AnyMasses, loss: ArrayLike | None = None) -> Losses:
    """The three expected losses of each act: (..., 2**n) -> (..., acts).

    `loss` is (acts, n). By default the acts are the classes, and a wrong one loses 1. Mass on the empty
    set is normalised away first.

    >>> expected_losses([0, 0.5, 0.25, 0.25], [[0, 8], [1, 1]]).upper
    array([4., 1.])
    """
    table = as_table(masses)
    values, sets = normalise(table), table.sets
    probability = shares(values, sets)
    if loss is None:
        certain, plausible = sets.class_totals(values * (sets.sizes == 1)), sets.class_totals(values)
        return Losses(*(np.maximum(1 - right, 0) for right in (plausible, probability, certain)))
    loss = as_numbers(loss, "loss")
    if loss.ndim != 2 or loss.shape[1] != sets.n_classes or not loss.size or not np.isfinite(loss).all():
        raise EvinetError(
            f"loss must be finite, with a row for each act and a column for each of {sets.n_classes} "
            f"classes; got shape {loss.shape}"
        )
    return Losses(values @ sets.least(loss).T, probability @ loss.T, values @ -sets.least(-loss).T)


def _hurwicz(losses: Losses, pessimism: Floats) -> tuple[Floats, Floats]:
    blend = pessimism * losses.upper + (1 - pessimism) * losses.lower
    return blend, blend


# Each gives two losses for every act. An act is kept unless its first is above some act's second.
_CRITERIA: dict[str, Callable[[Losses, Floats], tuple[Floats, Floats]]] = {
    "pignistic": lambda losses, _: (losses.pignistic, losses.pignistic),
    "maximin": lambda losses, _: (losses.upper, losses.upper),
    "maximax": lambda losses, _: (losses.lower, losses.lower),
    "hurwicz": _hurwicz,
    "interval_dominance": lambda losses, _: (losses.lower, losses.upper),
}

CRITERIA = tuple(_CRITERIA)


@method_of_named
def decide(
    masses: AnyMasses, criterion: str = "pignistic", loss: ArrayLike | None = None, *, pessimism: float = 0.5
) -> NDArray[np.bool_]:
    """The acts that a criterion keeps, as a mask: (..., 2**n) -> (..., acts). Acts that tie are all kept.

    Parameters
    ----------
    criterion : one of `CRITERIA`. "pignistic" takes the least expected loss under the pignistic probability,
        "maximin" the least upper loss, and "maximax" the least lower loss. "hurwicz" blends those two.
        "interval_dominance" keeps every act that no other is sure to beat.
    loss : as in `expected_losses`. For utilities, give their negatives.
    pessimism : for "hurwicz", the weight of the upper loss.

    >>> decide([0, 0.4, 0.2, 0.4]), decide([0, 0.4, 0.2, 0.4], "interval_dominance")
    (array([ True, False]), array([ True,  True]))
    """
    compare = choose(criterion, _CRITERIA, "criterion")
    losses = expected_losses(masses, loss)
    own, rivals = compare(losses, as_fractions(pessimism, "pessimism")[..., None])
    scale = 1 if loss is None else abs(as_numbers(loss, "loss")).max()
    return own <= rivals.min(axis=-1, keepdims=True) + _TIE * scale
