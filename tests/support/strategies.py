"""Hypothesis strategies for mass functions."""

import numpy as np
from hypothesis import strategies as st

#: Ordinary masses, and those small enough to vanish beside them in a sum.
_SIZES = st.one_of(st.floats(0.01, 1), st.floats(0.01, 1), st.sampled_from([1e-6, 1e-9, 1e-17, 1e-30]))

fractions = st.one_of(st.floats(0.001, 0.999), st.sampled_from([0.0, 1.0, 1e-12, 1 - 1e-12]))


@st.composite
def sources(draw, least=1, most=4, *, open_world=False, dogmatic=True, subnormal=False):
    """Sparse and dense sources over 1 to 4 classes, as (sources, 2**n).

    Unless `dogmatic`, each has mass on the frame. If `subnormal`, each has mass on the empty set.
    """
    length = 2 ** draw(st.sampled_from([3, 2, 4] if subnormal else [3, 2, 4, 1]))
    masses = np.zeros((draw(st.integers(least, most)), length))
    # With one class, mass on the empty set would look like two probabilities, which are refused.
    sets = st.integers(0 if open_world and length > 2 else 1, length - 1)
    for source in masses:
        focal = draw(
            st.dictionaries(sets, _SIZES, min_size=min(draw(st.sampled_from([2, 7, 1])), length - 1))
        )
        source[list(focal)] = list(focal.values())
        if not dogmatic:
            source[-1] = draw(_SIZES)
        if subnormal:
            source[0] = draw(_SIZES)
    return masses / masses.sum(axis=-1, keepdims=True)
