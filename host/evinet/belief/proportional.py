"""The compiled loop of PCR6, in time that is linear in the number of sources.

The rule gives source i's set A the share m_i(A) / x of each conflicting product, where x is the sum of the
masses multiplied. Stated so, it visits every choice of one focal set from each source. But

    1 / x = integral of exp(-t x) over t > 0

and exp(-t x) is a product over the sources. So at each t the sum over all choices is one conjunctive
combination of the damped masses m exp(-t m), and a few dozen values of t give the integral to rounding error.
"""

import math

import numpy as np

from evinet.belief.checks import Floats
from evinet.belief.compiled import Array, compiled, helper
from evinet.belief.product import add_supersets
from evinet.belief.subsets import NOISE

# The trapezoid rule in s, with t = exp(s - exp(-s)) / (the largest x).
_FIRST_S, _STEP = -3.5, 0.25
#: Past t x = 36 the integrand is below rounding error.
_DECAY = 36.0
#: Masses that sum to less than this have a product below rounding error.
_LEAST_SUM = 1e-8


@helper()
def _range_of_sums(sources: Floats) -> tuple[float, float]:
    least = most = 0.0
    for source in sources:
        smallest, largest = 1.0, 0.0
        for mass in source:
            if mass > 0:
                smallest, largest = min(smallest, mass), max(largest, mass)
        least, most = least + smallest, most + largest
    return max(least, _LEAST_SUM), most


@helper()
def _add_claims(sources: Floats, t: float, width: float, out: Floats, work: Floats, sign: Floats) -> None:
    n_sources, length = sources.shape
    damped, q, others = work[0], work[1], work[2]
    running, missing = np.ones(length), np.empty(length)
    for s in range(n_sources):
        for a in range(length):
            damped[s, a] = sources[s, a] * math.exp(-t * sources[s, a]) if sources[s, a] > 0 else 0.0
        add_supersets(damped[s], q[s], 1.0)
        for a in range(length):
            others[s, a] = running[a]
            running[a] *= q[s, a]
    for a in range(length):
        running[a] = sign[a]
    for s in range(n_sources - 1, -1, -1):
        # By inclusion and exclusion, the other sources' intersection misses A with mass
        # sum over subsets B of A of (-1)**|B| Q(B). Reversing the array turns subsets into supersets.
        for a in range(length):
            missing[length - 1 - a] = others[s, a] * running[a]
            running[a] *= q[s, a]
        noise = NOISE * missing[length - 1]
        add_supersets(missing, missing, 1.0)
        for a in range(length):
            if missing[length - 1 - a] > noise:
                out[a] += width * sources[s, a] * damped[s, a] * missing[length - 1 - a]


@compiled(Array(3, readonly=True), plain_up_to=128)
def claims(sources: Floats) -> Floats:
    """The conflict that PCR6 returns to each set: (batch, sources, 2**n) -> (batch, 2**n)."""
    batch, n_sources, length = sources.shape
    out, work = np.zeros((batch, length)), np.empty((3, n_sources, length))
    sign = np.ones(length)
    for a in range(1, length):
        sign[a] = -sign[a & (a - 1)]
    for row in range(batch):
        least, most = _range_of_sums(sources[row])
        s, t = _FIRST_S, 0.0
        while t * least < _DECAY:
            t = math.exp(s - math.exp(-s)) / most
            _add_claims(sources[row], t, _STEP * t * (1 + math.exp(-s)), out[row], work, sign)
            s += _STEP
    return out
