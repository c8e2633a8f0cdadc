"""The node's step under MicroPython, beside the same step over float arrays.

python -m tests.benchmarks.bench_kernel TABLE     # any table with all five gases
"""

import json
import sys
import tempfile
from pathlib import Path

from evinet.model import load_model
from evinet.model.checking import TOLERANCE, largest_difference
from evinet.model.fusing import commonality_lines
from evinet.tables import read_table
from evisim.programs import find_program
from tests.support.kernels import under_micropython


def main(table):
    model, values = load_model(), read_table(table).values
    lines = [line.tolist() for line in commonality_lines(len(model.frame))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.json").write_text(
            json.dumps(json.loads(model.to_json())["model"] | {"lines": lines})
        )
        words, printed = under_micropython(
            find_program("micropython"), model, values, Path(folder), "model.json"
        )
    race = json.loads(printed)
    assert race["difference"] < TOLERANCE, "the two steps do not compute the same"
    error = largest_difference(model.decode(words[:, :-1], words[:, -1]), model.evidence(values))
    print(f"{len(values):,} steps with the heap locked; largest difference from the float model {error:.1e}")
    print(
        "viper {viper:.1f} µs, floats {floats:.0f} µs: {:.1f}x".format(race["floats"] / race["viper"], **race)
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
