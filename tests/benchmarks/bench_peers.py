"""Our speed beside the fastest Python peers: python -m tests.benchmarks.bench_peers [WORD...]

The words sparse, dense, operations and learners select groups of rows. Any others select the rows whose work
or peer holds one of them.
"""

import sys

from tests.benchmarks.side_by_side import compile_loops, enter_peers_environment, run_races


def main():
    enter_peers_environment(__spec__.name)
    from tests.benchmarks import races_belief, races_learn, races_operations, races_sparse

    compile_loops()
    groups = {
        "sparse": races_sparse,
        "dense": races_belief,
        "operations": races_operations,
        "learners": races_learn,
    }
    words = [word.lower() for word in sys.argv[1:]]
    modules = [groups[word] for word in words if word in groups] or groups.values()
    words = [word for word in words if word not in groups] or [""]
    races = (race for module in modules for race in module.races())
    run_races(race for race in races if any(word in f"{race.work} {race.peer}".lower() for word in words))


if __name__ == "__main__":
    main()
