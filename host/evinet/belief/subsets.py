"""Sums over the subsets of a frame, for arrays indexed by bitmask. Nothing here checks its input."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from evinet.belief.checks import Floats, check_classes

Table = tuple[tuple[int, ...], ...]

#: A difference this small, relative to the terms it came from, is rounding error and not mass.
NOISE = 2e-14

_CLASSES_AT_ONCE = 4
_BLOCK = 1024


def singletons(n_classes: int) -> NDArray[np.int64]:
    """Where each class alone stands in a mass function.

    >>> singletons(3)
    array([1, 2, 4])
    """
    check_classes(n_classes)
    return 1 << np.arange(n_classes)


@cache
def sizes(length: int) -> Floats:
    """The number of classes in each subset."""
    counts = np.bitwise_count(np.arange(length)).astype(np.float64)
    counts.flags.writeable = False
    return counts


@cache
def _kronecker_power(table: Table, power: int) -> Floats:
    return np.kron(_kronecker_power(table, power - 1), table).astype(np.float64) if power else np.ones((1, 1))


def along_each_class(values: Floats, table: Table) -> Floats:
    """Treat the last axis as one axis for each class, and multiply each of those by the matrix `table`."""
    states = len(table[0])
    batch, length = values.shape[:-1], values.shape[-1]
    left = round(math.log(length, states))
    while left:
        classes = min(left, _CLASSES_AT_ONCE)
        matrix = _kronecker_power(table, classes)
        others = length // matrix.shape[1]
        length = others * matrix.shape[0]
        # The product moves these classes' axes to the front, so a full round restores the order.
        values = matrix @ values.reshape(-1, others, matrix.shape[1]).swapaxes(1, 2)
        left -= classes
    return values.reshape(*batch, length)


def subset_sums(values: Floats) -> Floats:
    return along_each_class(values, ((1, 0), (1, 1)))


def superset_sums(values: Floats) -> Floats:
    return along_each_class(values, ((1, 1), (0, 1)))


def meeting_sums(values: Floats) -> Floats:
    """For each set, the sum over the sets that share a class with it."""
    # The total less the sum within the complement would round a tiny result to zero. So add one class t at
    # a time: the sum for A + t is that for A, and the sets that hold t and miss A. A's classes are below t.
    result = np.zeros_like(values)
    gains = []
    while (half := values.shape[-1] // 2) > 0:
        gains.append(subset_sums(values[..., half:])[..., ::-1])
        values = values[..., :half] + values[..., half:]
    for gain in reversed(gains):
        half = gain.shape[-1]
        np.add(result[..., :half], gain, out=result[..., half : 2 * half])
    return result


def undo_superset_sums(sums: Floats) -> Floats:
    """The Möbius inversion."""
    return along_each_class(sums, ((1, -1), (0, 1)))


@cache
def _membership(length: int) -> Floats:
    return (np.arange(length)[:, None] & singletons(length.bit_length() - 1) > 0).astype(np.float64)


def class_totals(values: Floats) -> Floats:
    """For each class, the sum over the sets that hold it: (..., 2**n) -> (..., n)."""
    length = values.shape[-1]
    if length <= _BLOCK:
        totals = values.reshape(-1, length) @ _membership(length)
        return totals.reshape(*values.shape[:-1], totals.shape[-1])
    blocks = values.reshape(*values.shape[:-1], length // _BLOCK, _BLOCK)
    return np.concatenate([class_totals(blocks.sum(axis=-2)), class_totals(blocks.sum(axis=-1))], axis=-1)


def set_totals(values: Floats) -> Floats:
    """For each set, the sum over its classes: (..., n) -> (..., 2**n)."""
    *batch, n_classes = values.shape
    length = 1 << n_classes
    if length <= _BLOCK:
        return (values.reshape(-1, n_classes) @ _membership(length).T).reshape(*batch, length)
    low, high = set_totals(values[..., : n_classes // 2]), set_totals(values[..., n_classes // 2 :])
    return (high[..., :, None] + low[..., None, :]).reshape(*batch, length)
