"""Our speed beside the fastest Python peers: python -m tests.benchmarks.bench_peers [WORD...]

The words sparse, dense, operations and learners select groups of rows. Any others select the rows whose work
or peer holds one of them.
"""

import sys
from importlib import import_module

from tests.benchmarks.side_by_side import compile_loops, enter_peers_environment, run_races

GROUPS = {
    "sparse": "races_sparse",
    "dense": "races_belief",
    "operations": "races_operations",
    "learners": "races_learn",
}


def main():
    enter_peers_environment(__spec__.name)
    compile_loops()
    words = [word.lower() for word in sys.argv[1:]]
    groups = [word for word in words if word in GROUPS] or GROUPS
    words = [word for word in words if word not in GROUPS] or [""]
    races = (race for group in groups for race in import_module(f"tests.benchmarks.{GROUPS[group]}").races())
    run_races(race for race in races if any(word in f"{race.work} {race.peer}".lower() for word in words))


if __name__ == "__main__":
    main()
