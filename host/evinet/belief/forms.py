"""How one definition of each rule and measure serves both arrays and `MassFunction`.

A rule takes a form, `Dense` or `Sparse`, with sources in that form, and calls the form's operations. A
measure takes a `Table`. Given a `MassFunction`, a public function calls the method of the same name. That
calls the function again with a `Table` or with `Prepared` sources, and puts the names back on the answer.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief import product
from evinet.belief.checks import (
    MAX_CLASSES,
    SUM_TOLERANCE,
    Floats,
    as_masses,
    as_numbers,
    check_distributions,
    count_classes,
    name_source,
    refuse_probabilities,
)
from evinet.belief.dense import Dense
from evinet.belief.sets import AllSets, Sets
from evinet.belief.sparse import Sparse
from evinet.errors import EvinetError

Function = TypeVar("Function", bound=Callable[..., Any])

Form = Dense | Sparse
#: One mass function, or a batch, in some form: an array or a dict.
Masses = Any
#: Several mass functions to be fused, in some form: an array or a list of dicts.
Sources = Any

_DENSE = [Dense(n_classes) for n_classes in range(MAX_CLASSES + 1)]


class Table(NamedTuple):
    """Checked `values`, (..., sets), with the `sets` that the columns stand for."""

    values: Floats
    sets: Sets


class Prepared(NamedTuple):
    """Checked `sources`, with the `form` that they are in."""

    form: Form
    sources: Sources


class Named:
    """The base of `MassFunction`, by which the functions recognise one without importing it."""

    __slots__ = ()


AnyMasses = ArrayLike | Table
AnySources = ArrayLike | Prepared


def as_table(masses: AnyMasses) -> Table:
    if isinstance(masses, Table):
        return masses
    array = as_masses(masses)
    return Table(array, AllSets(count_classes(array)))


def as_sources(masses: AnySources) -> tuple[Form, Sources]:
    """Check an array of sources, (..., sources, 2**n), and lay it out as the compiled loops need it."""
    if isinstance(masses, Prepared):
        return masses
    array = as_numbers(masses, "masses")
    if array.ndim < 2 or not array.shape[-2]:
        raise EvinetError(
            f"masses must have shape (..., sources, 2**n), with at least one source; got {array.shape}"
        )
    n_classes = count_classes(array)
    array = np.ascontiguousarray(array)
    if not product.all_sound(array.reshape(-1, array.shape[-1]), SUM_TOLERANCE):
        check_distributions(array, name_source)
    refuse_probabilities(array)
    return _DENSE[n_classes], array


def method_of_named(function: Function) -> Function:
    """Let `function(m, ...)` stand for `m.function(...)` where m is a `MassFunction`."""
    first = function.__code__.co_varnames[0]

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if not arguments and first in options:
            arguments = (options.pop(first),)
        if arguments and isinstance(arguments[0], Named):
            return getattr(arguments[0], function.__name__)(*arguments[1:], **options)
        return function(*arguments, **options)

    return cast(Function, call)


def method_of_first(function: Function) -> Function:
    """Let `function([m1, m2], ...)` stand for `m1.function(m2, ...)` where m1 is a `MassFunction`."""
    later_parameters = function.__code__.co_varnames[1 : function.__code__.co_argcount]

    @functools.wraps(function)
    def call(masses: Any, *arguments: Any, **options: Any) -> Any:
        if type(masses) in (list, tuple) and masses and isinstance(masses[0], Named):
            by_name = dict(zip(later_parameters[: len(arguments)], arguments, strict=True))
            return getattr(masses[0], function.__name__)(*masses[1:], **by_name, **options)
        return function(masses, *arguments, **options)

    return cast(Function, call)
