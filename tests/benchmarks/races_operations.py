"""The other operations against a peer that has each. This imports only in the peers' environment.

These rows check the answers, and have no target for speed.
"""

import itertools
from functools import partial

import numpy as np
import pyds
from evtools import combinations, conversions, corrections, decision
from evtools.dsvector import DSVector

import evinet
from evinet import MassFunction, belief
from tests.benchmarks.side_by_side import Race
from tests.support.masses import classes_of, dense_masses

FRAME = list("abcdefg")
MASSES = dense_masses((), len(FRAME))


def against_evtools():
    theirs = DSVector.from_dense(FRAME, MASSES)
    for name, invert in (
        ("belief", conversions.beltom),
        ("plausibility", conversions.pltom),
        ("commonality", conversions.qtom),
    ):
        values, ours = getattr(belief, name)(MASSES), getattr(belief, f"from_{name}")
        yield f"Masses from {name}", partial(ours, values), partial(invert, values), None
    weights = belief.canonical_weights(MASSES)
    yield (
        "Canonical weights",
        partial(belief.canonical_weights, MASSES),
        partial(conversions.mtow, MASSES),
        None,
    )
    yield (
        "Masses from weights",
        partial(belief.from_weights, weights),
        partial(conversions.wtom, weights),
        None,
    )

    def dense(ours, theirs):
        return ours, theirs.dense

    yield (
        "Conditioning",
        partial(belief.condition, MASSES, [0, 2, 3], normalise=False),
        partial(combinations.condition, theirs, frozenset("acd")),
        dense,
    )
    reliabilities = np.linspace(0.2, 0.9, len(FRAME))
    yield (
        "Contextual discounting",
        partial(belief.contextual_discount, MASSES, reliabilities),
        partial(
            corrections.contextual_discount,
            theirs,
            dict(zip(map(frozenset, FRAME), reliabilities, strict=True)),
        ),
        dense,
    )
    subnormal = dense_masses((2,), len(FRAME))[:, ::-1].copy()
    pair = [DSVector.from_dense(FRAME, masses) for masses in subnormal]
    yield "Bold rule", partial(evinet.combine, subnormal, "bold"), partial(combinations.bold, *pair), dense
    utility = np.random.default_rng(0).normal(size=(len(FRAME), len(FRAME)))
    for criterion in ("maximin", "maximax", "hurwicz", "pignistic"):
        yield (
            f"Decision with a loss matrix, {criterion}",
            partial(belief.decide, MASSES, criterion, -utility),
            partial(getattr(decision, criterion.replace("pignistic", "pignistic_decision")), theirs, utility),
            lambda ours, theirs: (np.flatnonzero(ours), theirs[:1]),
        )
    leaning = 0.3 * MASSES + 0.7 * belief.from_classes([0.4, 0.35, 0.25, 0, 0, 0, 0])
    yield (
        "Interval dominance",
        partial(belief.decide, leaning, "interval_dominance"),
        partial(decision.strong_dominance, DSVector.from_dense(FRAME, leaning)),
        lambda ours, theirs: (ours, [name in theirs for name in FRAME]),
    )


def against_pyds():
    def by_set(ours, theirs):
        return [ours[list(classes)] for classes in theirs], list(theirs.values())

    numbers = range(len(FRAME))
    likelihoods = dict(zip(numbers, np.linspace(0.1, 0.9, len(FRAME)).tolist(), strict=True))
    bayes = (MassFunction.generalised_bayes, pyds.MassFunction.gbt)
    yield "Generalised Bayes theorem", *(partial(each, likelihoods) for each in bayes), by_set
    ours = MassFunction(MASSES, numbers)
    theirs = pyds.MassFunction({classes_of(a): mass for a, mass in enumerate(MASSES) if mass})
    groups = {"low": [0, 1, 2], "high": [3, 4, 5, 6]}
    coarsen = partial(theirs.map, lambda classes: {"low" if t < 3 else "high" for t in classes})
    yield "Coarsening", partial(ours.coarsen, groups), coarsen, by_set
    split = partial(theirs.map, lambda classes: itertools.product(classes, "xy"))
    yield "Refinement", partial(ours.refine, {t: [(t, "x"), (t, "y")] for t in numbers}), split, by_set
    yield "Vacuous extension", partial(ours.extend, list(itertools.product(numbers, "xy")), 0), split, by_set


def races():
    for peer, rows in (("evtools-dst", against_evtools()), ("pyds", against_pyds())):
        for work, ours, theirs, compare in rows:
            yield Race(
                f"{work}, 7 classes", peer, ours, theirs, None, compare or Race.compare, tolerance=1e-8
            )
