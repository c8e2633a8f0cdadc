"""Mass functions for tests and benchmarks."""

import random

import numpy as np

from evinet import MassFunction


def dense_masses(shape, n_classes, seed=0):
    """Random mass functions, (*shape, 2**n), with mass on every set but the empty one."""
    masses = np.zeros((*shape, 2**n_classes))
    masses[..., 1:] = np.random.default_rng(seed).dirichlet(np.ones(2**n_classes - 1), shape)
    return masses


def sources_for_rule(rule, shape, n_classes):
    """Dense sources that this rule takes. The bold rule needs mass on the empty set."""
    masses = dense_masses(shape, n_classes)
    return masses[..., ::-1].copy() if rule == "bold" else masses


def vacuous(length):
    return np.eye(1, length, length - 1)[0]


def focal_masses(n_classes, n_sets, seed, most=None):
    """{bitmask: mass} for the frame and random other sets: any sets, or those of at most `most` classes."""
    draw, sets = random.Random(seed), {2**n_classes - 1}
    while len(sets) < n_sets:
        if most:
            sets.add(sum(1 << t for t in draw.sample(range(n_classes), draw.randint(1, most))))
        else:
            sets.add(draw.randrange(1, 2**n_classes))
    return dict(
        zip(sorted(sets), np.random.default_rng(seed).dirichlet(np.ones(n_sets)).tolist(), strict=True)
    )


def classes_of(bitmask):
    return frozenset(t for t in range(bitmask.bit_length()) if bitmask >> t & 1)


def named(masses, n_classes):
    """A `MassFunction` on the classes 0, 1, 2..., from {bitmask: mass}."""
    return MassFunction({classes_of(bitmask): mass for bitmask, mass in masses.items()}, range(n_classes))
