"""Minimising a smooth function of a few hundred parameters at most."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from evinet.belief.checks import Floats

_thread_pools = cache(ThreadpoolController)  # finding the pools takes longer than a small fit


def minimise(value_and_gradient: Callable[[Floats], Any], start: Floats, **options: Any) -> Floats:
    """The point that L-BFGS-B reaches. The options are those of `scipy.optimize.minimize`.

    It runs on one thread. NumPy and SciPy each keep a pool of threads, and called in turn they fight over the
    cores. The point reached would also depend on the number of cores.
    """
    from scipy.optimize import minimize

    with _thread_pools().limit(limits=1, user_api="blas"):
        return np.asarray(minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", **options).x)
