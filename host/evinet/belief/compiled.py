"""Inner loops that numba compiles when they are needed.

Loading numba takes most of a second, and compiling takes several if there is no cache to keep the result in.
A script that fuses a few small sources should pay for neither. So a loop may first run as the plain Python
that it is written in, which does the same arithmetic in the same order.
"""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

#: How long a loop may run as plain Python in one process, over all its calls, before it is compiled.
_PLAIN_SECONDS = 0.2

#: The helpers that numba has not been told of yet, each with its options.
_new_helpers: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_registering = threading.Lock()


class Array(NamedTuple):
    """The type of a C-ordered array parameter. A read-only parameter takes writable arrays too."""

    dimensions: int
    dtype: type = np.float64
    readonly: bool = False


def helper(*, fastmath: bool = False) -> Callable[[Function], Function]:
    """Mark a function that a `Loop` calls. It stays an ordinary function."""

    def mark(function: Function) -> Function:
        _new_helpers.append((function, {"fastmath": fastmath, "error_model": "numpy"}))
        return function

    return mark


class Loop:
    """A function that is compiled for one signature, with the machine code kept on disk."""

    def __init__(
        self,
        function: Callable[..., Any],
        signature: tuple[Any, ...],
        plain_up_to: int,
        options: dict[str, Any],
    ) -> None:
        self._function, self._signature, self._options = function, signature, options
        self._plain_up_to, self._plain_seconds = plain_up_to, 0.0
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            if arguments[0].size <= self._plain_up_to and self._plain_seconds < _PLAIN_SECONDS:
                return self._run_plainly(arguments)
            self._compiled = self._compile()
        return self._compiled(*arguments)

    def _run_plainly(self, arguments: tuple[Any, ...]) -> Any:
        start = time.thread_time()
        with np.errstate(all="ignore"):
            result = self._function(*arguments)
        self._plain_seconds += time.thread_time() - start
        return result

    def _compile(self) -> Callable[..., Any]:
        import numba
        from numba.extending import register_jitable

        def numba_type(kind: Any) -> Any:
            if isinstance(kind, Array):
                return numba.types.Array(numba_type(kind.dtype), kind.dimensions, "C", readonly=kind.readonly)
            return numba.from_dtype(np.dtype(kind))

        with _registering:
            while _new_helpers:
                function, options = _new_helpers.pop()
                register_jitable(**options)(function)
        signature = tuple(map(numba_type, self._signature))
        return cached_jit(self._function, [signature], nogil=True, error_model="numpy", **self._options)


def cached_jit(function: Callable[..., Any], signatures: Any = None, **options: Any) -> Callable[..., Any]:
    """`numba.njit`, with the machine code kept on disk wherever that can be written."""
    import numba

    try:
        return numba.njit(signatures, cache=True, **options)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return numba.njit(signatures, **options)(function)


def compiled(*signature: Any, plain_up_to: int = 0, **options: Any) -> Callable[[Callable[..., Any]], Loop]:
    """Make a `Loop`. It may run as plain Python if its first argument has at most `plain_up_to` numbers."""
    return lambda function: Loop(function, signature, plain_up_to, options)
