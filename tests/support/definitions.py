"""Each rule and measure as its paper states it: slowly, on dicts of focal sets, in exact fractions."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction
from functools import cache, reduce
from operator import and_, or_

import numpy as np


def exact(array):
    """{bitmask: mass}, summing to exactly one."""
    masses = {index: Fraction(mass) for index, mass in enumerate(np.asarray(array).tolist()) if mass}
    return scaled(masses, 1 / sum(masses.values()))


def as_array(masses, length):
    return np.array([float(masses.get(index, 0)) for index in range(length)])


def scaled(masses, factor):
    return {focal: mass * factor for focal, mass in masses.items()}


def added(*terms):
    total = defaultdict(Fraction)
    for focal, mass in itertools.chain.from_iterable(term.items() for term in terms):
        total[focal] += mass
    return dict(total)


def normalised(masses):
    """Raises ZeroDivisionError under total conflict."""
    kept = {focal: mass for focal, mass in masses.items() if focal}
    return scaled(kept, Fraction(1) / sum(kept.values()))


def choices(sources):
    """Each way to take one focal set from every source: the sets, their masses and the product."""
    for choice in itertools.product(*(source.items() for source in sources)):
        sets, masses = zip(*choice, strict=True)
        yield sets, masses, math.prod(masses)


def send(sources, destination):
    return added(*({destination(sets): product} for sets, _, product in choices(sources)))


def conjunctive(sources, frame):
    return reduce(lambda a, b: send([a, b], lambda sets: sets[0] & sets[1]), sources)


def dempster(sources, frame):
    return normalised(conjunctive(sources, frame))


def disjunctive(sources, frame):
    return send(sources, lambda sets: reduce(or_, sets))


def yager(sources, frame):
    return send(sources, lambda sets: reduce(and_, sets) or frame)


def dubois_prade(sources, frame):
    return send(sources, lambda sets: reduce(and_, sets) or reduce(or_, sets))


def pcr6(sources, frame):
    terms = []
    for sets, masses, product in choices(sources):
        if meet := reduce(and_, sets):
            terms.append({meet: product})
        else:
            terms += [{focal: product * mass / sum(masses)} for focal, mass in zip(sets, masses, strict=True)]
    return added(*terms)


def pcr5(sources, frame):
    terms = []
    for sets, masses, product in choices(sources):
        if meet := reduce(and_, sets):
            terms.append({meet: product})
        else:
            weights = {a: math.prod(m for b, m in zip(sets, masses, strict=True) if b == a) for a in sets}
            terms.append(scaled(weights, product / sum(weights.values())))
    return added(*terms)


def commonality(masses, subset):
    return sum(mass for focal, mass in masses.items() if focal & subset == subset)


def belief(masses, subset):
    return sum(mass for focal, mass in masses.items() if focal and focal & subset == focal)


def plausibility(masses, subset):
    return sum(mass for focal, mass in masses.items() if focal & subset)


def pignistic(masses, subset):
    return sum(
        mass * (focal & subset).bit_count() / focal.bit_count() for focal, mass in normalised(masses).items()
    )


def canonical_weight(masses, subset, frame):
    supersets = (other for other in range(frame + 1) if other & subset == subset)
    return math.prod(commonality(masses, b) ** (1 if (b ^ subset).bit_count() % 2 else -1) for b in supersets)


def bold(sources, frame):
    def weight(masses, subset):
        def implicability(b):
            return belief(masses, b) + masses[0]

        inside = (b for b in range(frame + 1) if b & subset == b)
        return math.prod(implicability(b) ** (1 if (b ^ subset).bit_count() % 2 else -1) for b in inside)

    weights = {subset: min(weight(source, subset) for source in sources) for subset in range(1, frame + 1)}
    return reduce(lambda a, b: disjunctive([a, b], frame), [{a: 1 - v, 0: v} for a, v in weights.items()])


def cautious(sources, frame):
    weights = {
        subset: min(canonical_weight(source, subset, frame) for source in sources) for subset in range(frame)
    }
    return conjunctive([{subset: 1 - w, frame: w} for subset, w in weights.items()], frame)


def jousselme(first, second):
    x = added(first, scaled(second, -1))
    return math.sqrt(
        sum(
            x[a] * x[b] * (Fraction((a & b).bit_count(), (a | b).bit_count()) if a | b else 1)
            for a in x
            for b in x
        )
        / 2
    )


def murphy(sources, frame):
    return dempster([added(*sources)] * len(sources), frame)


def deng(sources, frame):
    support = [Fraction(sum(1 - jousselme(a, b) for b in sources if b is not a)) for a in sources]
    weights = support if any(support) else [1] * len(sources)
    return dempster([added(*map(scaled, sources, weights))] * len(sources), frame)


def wang(sources, frame):
    base = dict.fromkeys(range(1, frame + 1), Fraction(1, frame))
    return dempster([added(source, base) for source in sources], frame)


def jing_tang(sources, frame):
    base = {1 << t: Fraction(1, frame.bit_count()) for t in range(frame.bit_count())}
    return dempster([added(source, base) for source in sources], frame)


def cbf(sources, frame):
    def scale(subset):
        alone = 1 - Fraction(1, frame.bit_count()) if subset.bit_count() == 1 else 0
        return alone + Fraction(1, frame * subset.bit_count())

    return dempster(
        [{b: pignistic(source, b) * scale(b) for b in range(1, frame + 1)} for source in sources], frame
    )


def micer(sources, weights, reliabilities, dependence):
    """The fused masses and the residual, normalising at every step."""
    masses = [scaled(source, Fraction(weight)) for source, weight in zip(sources, weights, strict=True)]
    doubts = [1 - Fraction(reliability) for reliability in reliabilities]
    fused, residual = masses[0], doubts[0]
    for mass, doubt, shared in zip(masses[1:], doubts[1:], dependence, strict=True):
        joint = scaled(conjunctive([fused, mass], None), 1 - Fraction(shared))
        fused = added(scaled(fused, doubt), scaled(mass, residual), joint)
        fused.pop(0, None)
        total = sum(fused.values()) + doubt * residual
        fused, residual = scaled(fused, 1 / total), doubt * residual / total
    return normalised(fused), residual / (residual + sum(mass for focal, mass in fused.items() if focal))


def _split_evenly(groups, parts):
    """Lists of points, merged in order into at most `parts` lists of near-equal length."""
    left = sum(map(len, groups))
    merged, target = [[]], left / parts
    for group in groups:
        size = len(merged[-1])
        if size and abs(size + len(group) - target) >= abs(size - target):
            left -= size
            target = left / (parts - len(merged))
            merged.append([])
        merged[-1] += group
    return merged


def _ties(values):
    return [np.flatnonzero(values == value).tolist() for value in np.unique(values)]


def _grid_scores(x, y, n_rows, n_columns, c):
    rows = _split_evenly(_ties(y), n_rows)
    row_of = {point: row for row, points in enumerate(rows) for point in points}

    def label(group):
        return row_of[group[0]] if len({row_of[point] for point in group}) == 1 else -1 - group[0]

    runs = [list(itertools.chain(*run)) for _, run in itertools.groupby(_ties(x), label)]
    if len(runs) > int(c * n_columns):
        runs = _split_evenly(runs, int(c * n_columns))

    @cache
    def entropy(start, stop, columns):
        if columns > 1 and stop - start > 1:
            return min(
                entropy(start, cut, columns - 1) + entropy(cut, stop, 1) for cut in range(start + 1, stop)
            )
        counts = np.bincount([row_of[point] for run in runs[start:stop] for point in run])
        return -sum(count * math.log(count / counts.sum()) for count in counts if count)

    for columns in range(2, n_columns + 1 if len(rows) > 1 else 0):
        information = (entropy(0, len(runs), 1) - entropy(0, len(runs), columns)) / len(x)
        yield information / math.log(min(columns, len(rows)))


def mic(x, y, alpha, c):
    cells = max(len(x) ** alpha, 4)
    grids = itertools.product(((x, y), (y, x)), range(2, int(cells / 2) + 1))
    return max(
        (s for pair, rows in grids for s in _grid_scores(*pair, rows, int(cells / rows), c)), default=0
    )
