"""Every rule and measure at a usual size and at ten times that: python -m tests.benchmarks.bench_rules"""

import subprocess
import sys
from functools import partial

import numpy as np

from evinet import RULES, belief, combine
from tests.benchmarks.side_by_side import best_seconds, compile_loops, duration, print_header, print_row
from tests.support.masses import dense_masses


def times(works):
    works = list(works)
    works[0]()  # Loads what the work needs.
    return map(duration, best_seconds(*works))


def simple_masses(shape, n_classes):
    """Each source backs one class, and leaves the rest to the frame."""
    random = np.random.default_rng(0)
    support = random.uniform(size=shape)
    return belief.from_classes(
        np.eye(n_classes)[random.integers(n_classes, size=shape)] * support[..., None], 1 - support
    )


def time_rules():
    inputs = {
        "5 sources, 7 classes": dense_masses((5,), 7),
        "50 sources": dense_masses((50,), 7),
        "10 classes (8 times the sets)": dense_masses((5,), 10),
        "Batch of 100": dense_masses((100, 5), 7),
        "Batch of 1,000": dense_masses((1000, 5), 7),
        "Batch of 1,000, sparse": simple_masses((1000, 5), 7),
    }
    options = {"er": {"weights": 0.8}, "micer": {"weights": 0.8, "dependence": 0.5}}
    print_header("Rule", *inputs)
    # PCR5 refuses so many dense sources, and the bold rule costs what the cautious one does.
    for rule in (rule for rule in RULES if rule not in ("pcr5", "bold")):
        print_row(rule, *times(partial(combine, m, rule, **options.get(rule, {})) for m in inputs.values()))


def others(rows):
    """The other functions, each as a call on this many rows."""
    random = np.random.default_rng(0)
    masses, other = dense_masses((2, rows), 7)
    classes = random.dirichlet(np.ones(7), (rows, 5))
    three = classes[:, :3].swapaxes(0, 1)
    calls = {name: partial(getattr(belief, name), masses) for name in ("belief", "plausibility", "pignistic")}
    return calls | {
        "jousselme": partial(belief.jousselme, masses, other),
        "entropy, deng": partial(belief.entropy, masses),
        "entropy, aggregate": partial(belief.entropy, masses, "aggregate"),
        "er_classes, 5 sources": partial(belief.er_classes, classes, weights=0.8),
        "mler": partial(belief.mler, *three, weights=(1, 1), reliabilities=(0.8, 0.8)),
        "maker": partial(belief.maker, *three, weights=(1, 1, 1), reliabilities=(0.8, 0.8, 0.8)),
        "reference_beliefs": partial(belief.reference_beliefs, random.uniform(0, 6, rows), range(7)),
        "mic": partial(belief.mic, *random.uniform(size=(2, rows))),
    }


def time_others():
    print_header("Function, 7 classes", "1,000 rows", "10,000 rows")
    usual, large = others(1000), others(10_000)
    for name in usual:
        print_row(name, *times([usual[name], large[name]]))


def time_start():
    print_header("In a new process", "Time")
    for code in (
        "import evinet",
        "import evinet; evinet.combine([[0, 0.5, 0, 0.5], [0, 0, 0.5, 0.5]])",
        "import evinet; m = evinet.MassFunction({'a': 0.5, ('a', 'b'): 0.5}); m & m",
        "import evinet; evinet.combine([[[0, 0.5, 0, 0.5]] * 2] * 1000)",
    ):
        script = f"import time; start = time.process_time(); {code}; print(time.process_time() - start)"
        seconds = min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))
        print_row(f"`{code}`", duration(seconds))


if __name__ == "__main__":
    compile_loops()
    for table in (time_rules, time_others, time_start):
        table()
        print()
