"""What belief arithmetic accepts, and the errors for what it does not."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.errors import EvinetError

Floats = NDArray[np.float64]
OnConflict = Literal["raise", "nan"]

MAX_CLASSES = 20
MAX_NUMBERS = 2**30
#: How far from one the masses of a source may sum. It admits float32, and figures typed with six decimals.
SUM_TOLERANCE = 1e-5
#: Products that end below this may have lost something to underflow, and are redone in a wider range.
UNDERFLOW_RISK = 1e-100


class TotalConflictError(EvinetError):
    """The sources leave no mass on any class, so a rule that normalises has no answer."""


def check_size(count: int, what: str) -> None:
    """Refuse an array that is too large, before it is made."""
    if count > MAX_NUMBERS:
        raise EvinetError(
            f"{what} would take {count:,} numbers and the limit is {MAX_NUMBERS:,}; work in smaller batches"
        )


def check_classes(n_classes: int) -> None:
    if not 1 <= n_classes <= MAX_CLASSES:
        raise EvinetError(
            f"an array takes 2**n masses for n classes, so it may have 1 to {MAX_CLASSES} classes; "
            f"got {n_classes}. A MassFunction keeps only its focal sets, and may have thousands"
        )


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """`values` as a float array, without a copy if it is one already."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        check_size(array.size, name)
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(np.float64), np.nan)
        return array.astype(np.float64, copy=False)
    except EvinetError:
        raise
    except (TypeError, ValueError) as error:
        raise EvinetError(f"{name} must be a rectangular array of real numbers: {error}") from None


def count_classes(masses: Floats) -> int:
    """The n of an array whose last axis has length 2**n."""
    length = masses.shape[-1] if masses.ndim else 0
    if length < 2 or length & (length - 1):
        raise EvinetError(
            f"a mass function has 2**n entries, one for each subset of n classes; got shape {masses.shape}. "
            "from_classes makes one from a belief for each class"
        )
    n_classes = length.bit_length() - 1
    check_classes(n_classes)
    return n_classes


def first_index(mask: NDArray[np.bool_] | np.bool_) -> tuple[int, ...]:
    """The index of the first true entry."""
    return tuple(int(i) for i in np.unravel_index(np.argmax(mask), mask.shape))


def in_batch(index: tuple[int, ...]) -> str:
    """The words that place something in a batch, or nothing where there is no batch."""
    return f" at batch index {index[0] if len(index) == 1 else index}" if index else ""


def name_source(index: tuple[int, ...]) -> str:
    return f"source {index[-1]}{in_batch(index[:-1])}"


def name_mass_function(index: tuple[int, ...]) -> str:
    return f"the mass function{in_batch(index)}"


def check_distributions(values: Floats, name: Callable[[tuple[int, ...]], str]) -> Floats:
    """Require non-negative numbers that sum to one along the last axis, and return the sums."""
    with np.errstate(all="ignore"):
        totals = values @ np.ones(values.shape[-1])
    sums_to_one = abs(totals - 1) <= SUM_TOLERANCE
    if sums_to_one.all() and values.min(initial=0) >= 0:
        return totals
    index = first_index(~sums_to_one | (values < 0).any(axis=-1))
    if np.isnan(values[index]).any():
        raise EvinetError(f"{name(index)} has a mass that is NaN")
    if values[index].min() < 0:
        raise EvinetError(f"{name(index)} has a negative mass, {values[index].min():g}")
    advice = "; if they were rounded, use rescale" if abs(totals[index] - 1) < 0.05 else ""
    raise EvinetError(f"{name(index)} has masses that sum to {totals[index]:.7g}, not 1{advice}")


def refuse_probabilities(masses: Floats) -> None:
    """Two probabilities would pass for the masses of the empty set and of a frame of one class."""
    if masses.shape[-1] == 2 and masses[..., 0].any():
        pair = masses[first_index(masses[..., 0] != 0)].tolist()
        raise EvinetError(
            f"{pair} looks like the probabilities of two classes, but a mass function has an entry for each "
            "subset: [empty, first, second, both]. evinet.belief.from_classes turns probabilities into that"
        )


def as_masses(masses: ArrayLike) -> Floats:
    """Checked mass functions, shape (..., 2**n), in a new array and rescaled to sum to exactly one."""
    array = as_numbers(masses, "masses")
    count_classes(array)
    totals = check_distributions(array, name_mass_function)
    refuse_probabilities(array)
    return array / totals[..., None]


def as_fractions(values: ArrayLike, name: str) -> Floats:
    """Numbers from 0 to 1."""
    array = as_numbers(values, name)
    inside = (array >= 0) & (array <= 1)
    if not inside.all():
        index = first_index(~inside)
        place = f"{name}{list(index)}" if index else name
        raise EvinetError(f"{name} must lie between 0 and 1; {place} is {array[index]:g}")
    return array


def common_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that the named shapes broadcast to."""
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise EvinetError(f"these shapes do not broadcast together: {listed}") from None
    check_size(math.prod(shape), "the result")
    return shape


def choose(name: Any, choices: dict[str, Any], what: str) -> Any:
    """Look up a name, whatever its case and whether it is joined by hyphens or underscores."""
    try:
        return choices[str(name).lower().replace("-", "_")]
    except KeyError:
        raise EvinetError(f"unknown {what} {name!r}; choose from {', '.join(choices)}") from None


def raises_on_conflict(on_conflict: OnConflict) -> bool:
    if on_conflict not in ("raise", "nan"):
        raise EvinetError(f"on_conflict must be 'raise' or 'nan'; got {on_conflict!r}")
    return on_conflict == "raise"


def total_conflict(advice: str, index: tuple[int, ...] = ()) -> TotalConflictError:
    return TotalConflictError(f"total conflict{in_batch(index)}: no support is left for any class; {advice}")


def refuse_conflict(result: Floats, on_conflict: OnConflict, advice: str) -> None:
    """Rules mark a fusion that has no answer with NaN. Raise for the first such, unless asked not to."""
    last = result[..., -1]
    if raises_on_conflict(on_conflict) and math.isnan(last.sum() if last.ndim else last):
        raise total_conflict(advice, first_index(np.isnan(last)))
