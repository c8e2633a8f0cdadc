"""The rules and MIC against their peers. This imports only in the peers' environment: see bench_peers."""

from functools import partial, reduce

import fast_mine
import numpy as np
import pybelief
import torch
import torchbelief
from ertool.er import er_algorithm

import evinet
from evinet.belief import er_classes, from_classes, singletons
from tests.benchmarks.side_by_side import Race
from tests.support.masses import dense_masses

SOURCES = 5
BATCH = 1000


def against_pybelief(n_classes, target):
    masses = dense_masses((SOURCES,), n_classes)
    frame = [f"class {i}" for i in range(n_classes)]
    sources = [pybelief.MassFunction(frame, dict(enumerate(m[1:].tolist(), 1))) for m in masses]
    return Race(
        f"Dempster, 5 dense sources, {n_classes} classes",
        "pybelief",
        lambda: evinet.combine(masses),
        lambda: reduce(pybelief.MassFunction.combine_dempster, sources),
        target,
        lambda ours, theirs: (ours, [theirs[i] for i in range(len(ours))]),
    )


def against_torchbelief(work, masses, rule, target, **options):
    tensor, frame = torch.from_numpy(masses), torchbelief.Frame(masses.shape[-1].bit_length() - 1)
    return Race(
        work,
        "torchbelief",
        lambda: evinet.combine(masses, rule, **options),
        lambda: torchbelief.combine(tensor, frame, rule=rule)[0],
        target,
        lambda ours, theirs: (ours, theirs.numpy()),
        count=masses[..., 0, 0].size,
    )


def against_ertool(batch, target, arrays):
    random = np.random.default_rng(0)
    beliefs = random.dirichlet(np.ones(8), (*batch, SOURCES))
    grades, ignorance = beliefs[..., :7].copy(), beliefs[..., 7].copy()
    # ertool rescales the weights to sum to one, and takes the reliabilities to be the same.
    weights = random.dirichlet(np.ones(SOURCES), batch)
    cases = list(zip(weights.reshape(-1, SOURCES), grades.reshape(-1, SOURCES, 7), strict=True))
    if arrays:
        ours = partial(
            evinet.combine, from_classes(grades, ignorance), "er", weights=weights, reliabilities=weights
        )
    else:
        ours = partial(er_classes, grades, ignorance, weights, weights)

    def compare(ours, theirs):
        columns = ours[..., [*singletons(7), -1]] if arrays else np.column_stack(ours)
        return columns.reshape(-1, 8), theirs

    return Race(
        "ER, 5 sources, 7 grades"
        + (", each of a batch" if batch else "")
        + ("" if arrays else ", by `er_classes`"),
        "ertool",
        ours,
        lambda: [er_algorithm(w, b, SOURCES, 7, round=15) for w, b in cases],
        target,
        compare,
        count=len(cases),
    )


def against_fast_mine(work, x, y, target):
    problem = fast_mine.MineProblem(x=x, y=y, n=len(x))
    parameters = fast_mine.MineParameter(alpha=0.6, c=15, est=fast_mine.EST_MIC_APPROX)
    return Race(
        work,
        "fast-mine",
        lambda: evinet.mic(x, y),
        lambda: fast_mine.mine_mic(fast_mine.mine_compute_score(problem, parameters)),
        target,
    )


def noisy_sine(rows):
    random = np.random.default_rng(0)
    x = random.uniform(size=rows)
    return x, np.sin(4 * np.pi * x) + random.normal(0, 0.5, rows)


def races():
    yield against_pybelief(3, 2)
    for n_classes, target in ((7, 20), (10, 10)):
        work = f"Dempster, 5 dense sources, {n_classes} classes"
        yield against_torchbelief(work, dense_masses((SOURCES,), n_classes), "dempster", target)
    batch = dense_masses((BATCH, SOURCES), 7)
    yield against_torchbelief("Dempster, 7 classes, each of a batch", batch, "dempster", 10)

    yield against_ertool((), 5, arrays=True)
    yield against_ertool((BATCH,), 50, arrays=True)
    yield against_ertool((BATCH,), 50, arrays=False)

    yield against_fast_mine("MIC, 5,000 rows, noisy sine", *noisy_sine(5000), 10)
    independent = np.random.default_rng(1).uniform(size=(2, 5000))
    yield against_fast_mine("MIC, 5,000 rows, independent", *independent, 10)
    yield against_fast_mine("MIC, 30,000 rows, noisy sine", *noisy_sine(30_000), 2)
    tied = np.round(np.multiply(noisy_sine(30_000), [[20], [4]]))
    yield against_fast_mine("MIC, 30,000 rows, about 20 distinct values", *tied, 2)

    # torchbelief runs Dubois-Prade pair by pair, so only two sources give the same rule. Its cautious rule
    # rounds commonalities up to 1e-12, which makes it wrong for five sources as dense as these.
    others = (
        ("Conjunctive", 5, 7, {}),
        ("Disjunctive", 5, 7, {}),
        ("Yager", 5, 7, {"pairwise": True}),
        ("Dubois-Prade", 2, 7, {}),
        ("PCR5", 2, 7, {}),
        ("PCR6", 3, 4, {}),
        ("Cautious", 2, 7, {"normalise": True}),
        ("Murphy", 5, 7, {}),
    )
    for name, n_sources, n_classes, options in others:
        work = f"{name}, {n_sources} dense sources, {n_classes} classes"
        rule = name.lower().replace("-", "_")
        yield against_torchbelief(work, dense_masses((n_sources,), n_classes), rule, 2, **options)
