"""The loop behind every conjunctive rule, for arrays with an entry for every set.

One recursion serves them all. It carries masses M and a residual P, from M = 0 and P = 1, and for each source

    M'(A) = rest M(A) + own P m(A) + own joint conj(M, m)(A)        P' = rest P

The ER rule has own = w / (1 + w - r) and rest = 1 - own; MICER adds joint = 1 - MIC. The conjunctive rule
and Dempster's are the case own = joint = 1, rest = 0. The recursion is linear, so one division at the end
stands for the normalisation of every step.

There are three ways to run it:

- pair by pair over the focal sets, which only adds and multiplies, so that the smallest mass stays accurate;
- on commonalities, where conj is a plain product. That is much faster for dense sources, but getting the
  masses back takes differences. If those cancel, the fusion is redone pair by pair;
- on commonalities that each carry an exponent of their own, if what survives is so small that part of it
  may have underflowed.
"""

import math

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from evinet.belief.checks import UNDERFLOW_RISK, Floats
from evinet.belief.compiled import Array, compiled, helper
from evinet.belief.subsets import NOISE

Sets = NDArray[np.uint32]

#: A mass below this share of its commonality has lost too many digits to cancellation.
_CANCELLED = 1e-6
#: The pairs of focal sets that are worth visiting to get those digits back, for each entry of a source.
_PAIRS_AN_ENTRY = 256
#: Sources of up to this many numbers take plain Python a few milliseconds.
_SMALL = 2048


@compiled(Array(2, readonly=True), float, plain_up_to=_SMALL, fastmath={"reassoc", "nsz"})
def all_sound(rows: Floats, tolerance: float) -> bool:
    """A quick screen for `check_distributions`, which finds and names the fault."""
    for i in range(len(rows)):
        total, negatives = 0.0, 0
        for j in range(rows.shape[1]):
            total += rows[i, j]
            negatives += rows[i, j] < 0
        if negatives or not abs(total - 1) <= tolerance:
            return False
    return True


@helper()
def add_supersets(values: Floats, out: Floats, sign: float) -> None:
    """Commonalities from masses if `sign` is 1, and masses from commonalities if it is -1."""
    # Unsigned indices spare numba its test for negative ones, which would keep the loops from vectorising.
    length = uint64(len(values))
    one, two, three, four = uint64(1), uint64(2), uint64(3), uint64(4)
    if length == two:
        out[0], out[1] = values[0] + sign * values[1], values[1]
        return
    for block in range(length // four):
        i = block * four
        a, b, c, d = values[i], values[i + one], values[i + two], values[i + three]
        c += sign * d
        out[i], out[i + one], out[i + two], out[i + three] = a + sign * b + sign * c, b + sign * d, c, d
    step = four
    while step < length:
        for start in range(uint64(0), length, two * step):
            for k in range(start, start + step, four):
                j = k + step
                a, b = out[k] + sign * out[j], out[k + one] + sign * out[j + one]
                c, d = out[k + two] + sign * out[j + two], out[k + three] + sign * out[j + three]
                out[k], out[k + one], out[k + two], out[k + three] = a, b, c, d
        step *= two


@helper()
def _total(values: Floats) -> float:
    """The sum of an even count of numbers. The processor can add two running sums at once."""
    even = odd = 0.0
    for i in range(len(values) // 2):
        even, odd = even + values[2 * i], odd + values[2 * i + 1]
    return even + odd


@helper()
def _count_focal(masses: Floats) -> int:
    count = 0
    for i in range(len(masses)):
        count += masses[i] > 0
    return count


@helper()
def _by_pairs(sources: Floats, terms: Floats, most: int, out: Floats, work: Floats, sets: Sets) -> bool:
    """Run the recursion on focal sets. Give up, returning False, if a source needs more than `most` pairs."""
    # `held` lists the sets that the result has so far, and `listed` marks them. `before` keeps their masses
    # from before this source. `focal` and `masses` are this source's sets and masses.
    before, masses, held, focal, listed = work[0], work[1], sets[0], sets[1], sets[2]
    for i in range(len(out)):
        out[i], listed[i] = 0.0, 0
    n_held, residual = 0, 1.0
    for s in range(len(sources)):
        own, rest, joint = terms[0, s], terms[1, s], terms[2, s]
        n_focal = 0
        for i in range(len(out)):
            if sources[s, i] > 0:
                focal[n_focal], masses[n_focal] = i, own * sources[s, i]
                n_focal += 1
        if n_held * n_focal > most:
            return False
        n_before = n_held
        for i in range(n_before):
            before[i] = joint * out[held[i]]
            out[held[i]] *= rest
        # The residual acts as one more set, which holds every class.
        for i in range(n_before + 1):
            left, mass = (held[i], before[i]) if i < n_before else (np.uint32(len(out) - 1), residual)
            empty = 0.0
            for j in range(n_focal if mass > 0 else 0):
                meet = left & focal[j]
                if not meet:
                    empty += mass * masses[j]
                    continue
                out[meet] += mass * masses[j]
                if not listed[meet]:
                    listed[meet], held[n_held] = 1, meet
                    n_held += 1
            out[0] += empty
        residual *= rest
    return True


@helper()
def _by_commonalities(sources: Floats, terms: Floats, fused: Floats, q: Floats) -> None:
    for i in range(len(fused)):
        fused[i] = 0.0
    residual = 1.0
    for s in range(len(sources)):
        own, rest, joint = terms[0, s], terms[1, s], terms[2, s]
        add_supersets(sources[s], q, 1.0)
        for i in range(len(q)):
            fused[i] = rest * fused[i] + own * q[i] * (residual + joint * fused[i])
        residual *= rest


@helper()
def _in_wide_range(sources: Floats, terms: Floats, fused: Floats, q: Floats) -> float:
    """`_by_commonalities` for the non-empty sets, scaled to put the largest near 1. Returns P likewise."""
    exponents = np.zeros(len(q), np.int64)
    for i in range(len(fused)):
        fused[i] = 0.0
    residual, residual_exponent = 1.0, 0
    for s in range(len(sources)):
        own, rest, joint = terms[0, s], terms[1, s], terms[2, s]
        add_supersets(sources[s], q, 1.0)
        for i in range(1, len(q)):
            value, exponent = fused[i] * (rest + own * q[i] * joint), exponents[i]
            added = residual * own * q[i]
            if added > 0:
                top = max(exponent, residual_exponent) if value > 0 else residual_exponent
                value = math.ldexp(value, min(int(exponent - top), 0))
                value += math.ldexp(added, int(residual_exponent - top))
                exponent = top
            if not 0.25 <= value <= 4 and value > 0:
                value, shift = math.frexp(value)
                exponent += shift
            fused[i], exponents[i] = value, exponent
        residual, shift = math.frexp(residual * rest)
        residual_exponent += shift
    top = -(1 << 62)
    for i in range(len(q)):
        if fused[i] > 0:
            top = max(top, exponents[i])
    for i in range(len(q)):
        fused[i] = math.ldexp(fused[i], int(min(max(exponents[i] - top, -2000), 0)))
    return math.ldexp(residual, int(min(max(residual_exponent - top, -2000), 1000)))


@helper()
def _to_masses(fused: Floats, out: Floats, first: int) -> bool:
    """Masses from commonalities. False if one of them, from index `first` on, suffered cancellation."""
    add_supersets(fused, out, -1.0)
    if first:
        out[0] = fused[0] = 0.0
    cancelled = 0
    for i in range(len(out)):
        cancelled += out[i] < _CANCELLED * fused[i]
        out[i] = out[i] if out[i] > NOISE * fused[i] else 0.0
    return cancelled == 0


@compiled(Array(3, readonly=True), Array(3, readonly=True), bool, Array(2), Array(1), plain_up_to=_SMALL)
def fuse(sources: Floats, terms: Floats, normalise: bool, out: Floats, residuals: Floats) -> None:
    """Fuse a batch, (batch, sources, 2**n) -> `out` (batch, 2**n), NaN where nothing survives.

    `terms` is (3, batch, sources): each source's own, rest and joint. It is empty for the conjunctive rule,
    which alone may go without `normalise`. `residuals` gets P / (P + sum of M).
    """
    batch, n_sources, length = sources.shape
    work, sets = np.empty((3, length)), np.empty((3, length), np.uint32)
    fused, q, retry = work[0], work[1], work[2]
    factors = np.empty((3, n_sources))
    for s in range(n_sources):
        factors[0, s], factors[1, s], factors[2, s] = 1.0, 0.0, 1.0
    few_pairs, first = 2 * length, int(normalise)
    for row in range(batch):
        masses, result = sources[row], out[row]
        residual = 1.0
        for s in range(n_sources):
            if terms.size:
                for term in range(3):
                    factors[term, s] = terms[term, row, s]
            residual *= factors[1, s]

        sparse = _count_focal(masses[0]) ** 2 <= few_pairs
        if not (sparse and _by_pairs(masses, factors, few_pairs, result, work, sets)):
            _by_commonalities(masses, factors, fused, q)
            accurate = _to_masses(fused, result, first)
            if not accurate and _by_pairs(masses, factors, _PAIRS_AN_ENTRY * length, retry, work, sets):
                for i in range(length):
                    result[i] = retry[i]
        if normalise:
            result[0] = 0.0
        total = _total(result)
        if total < UNDERFLOW_RISK:
            residual = _in_wide_range(masses, factors, fused, q)
            _to_masses(fused, result, first)
            total = _total(result)

        residuals[row] = residual / (residual + total)
        for i in range(length):
            result[i] /= total
