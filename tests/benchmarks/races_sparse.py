"""`MassFunction` against the faster of pybelief and pyds. This imports only in the peers' environment."""

from functools import partial

import pybelief
import pyds

from tests.benchmarks.side_by_side import Race, best_seconds
from tests.support.masses import classes_of, focal_masses, named

#: Classes and focal sets. Three classes have only seven non-empty sets.
SIZES = [(3, 3), (20, 3), (20, 10), (20, 100), (1000, 3), (1000, 10), (1000, 100)]
#: The frame is always focal. The other sets are small, or else hold about half the classes.
KINDS = {"of 1 to 3 classes": 3, "of any size": None}


def three_ways(masses, n_classes):
    return (
        named(masses, n_classes),
        pybelief.MassFunction(range(n_classes), masses),
        pyds.MassFunction({classes_of(bitmask): mass for bitmask, mass in masses.items()}),
    )


def against_the_faster(work, ours, by_pybelief, by_pyds, target, **options):
    peers = {"pybelief": by_pybelief, "pyds": by_pyds}
    _, peer = min(zip(best_seconds(*peers.values(), rounds=2), peers, strict=True))
    return Race(work, peer, ours, peers[peer], target, **options)


def same_masses(ours, theirs):
    by_set = theirs.focal_sets() if isinstance(theirs, pybelief.MassFunction) else theirs
    return [ours[classes] for classes in by_set], list(by_set.values())


def races_at(n_classes, n_sets, kind):
    first, second = (
        three_ways(focal_masses(n_classes, n_sets, seed, KINDS[kind]), n_classes) for seed in (0, 1)
    )
    size = f"{n_classes:,} classes, {n_sets} focal sets {kind}"
    rules = (
        type(first[0]).combine,
        pybelief.MassFunction.combine_dempster,
        pyds.MassFunction.combine_conjunctive,
    )
    yield against_the_faster(
        f"`combine`, {size}", *map(partial, rules, first, second), 2, compare=same_masses
    )
    hypothesis = frozenset([n_classes // 3, 2 * n_classes // 3])
    for name, in_pyds in (("belief", "bel"), ("plausibility", "pl")):
        methods = map(getattr, first, (name, name, in_pyds))
        yield against_the_faster(f"`{name}`, {size}", *(partial(each, hypothesis) for each in methods), 1)


def races():
    for kind in KINDS:
        for n_classes, n_sets in SIZES:
            if n_classes > 3 or KINDS[kind]:
                yield from races_at(n_classes, n_sets, kind)
