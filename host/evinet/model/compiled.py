"""The node's own kernel source, compiled by numba in place of viper, for long simulations."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from evinode import kernel_math
from evinode.kernel import Kernel


def rebuild(decorate: Callable[[Any], Any], **replacements: Any) -> Any:
    """A copy of `kernel_math.step_in_memory`, with every function decorated and some globals replaced."""
    space = vars(kernel_math) | replacements
    for name, item in space.items():
        if isinstance(item, FunctionType) and name not in replacements:
            space[name] = decorate(FunctionType(item.__code__, space, name))
    return space["step_in_memory"]


class RebuiltKernel(Kernel):
    """A kernel that runs `step`, which `rebuild` made, over tables that are all in memory."""

    def __init__(self, tables: bytes, step: Callable[..., int]) -> None:
        super().__init__(tables)
        self._step, self._words = step, memoryview(tables)[self._start :].cast("H")

    def step(self) -> None:
        self.novelty = self._step(
            self._words, self._start, self._index, self._halves, self._work, self.masses
        )


@cache
def _compiled_step() -> Any:
    import numba

    return rebuild(numba.njit(cache=True))


def compiled_kernel(tables: bytes) -> Kernel:
    """A `Kernel` with the same output, bit for bit. The first use on a machine compiles for some seconds."""
    return RebuiltKernel(tables, _compiled_step())
