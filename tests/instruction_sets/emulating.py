"""Running a board's compiled files on an emulated RISC-V or Xtensa core.

To count a step's RISC-V instructions on a table of samples, with the built-in model or another:

    python -m tests.instruction_sets.emulating TABLE [MODEL]
"""

import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from evinet.boards.firmware import compile_firmware
from evinet.model import load_model
from evinet.tables import read_table
from evinode.kernel import Kernel
from tests.instruction_sets.builds import emulated_port

SCRIPTS = Path(__file__).with_name("scripts")


class Step(NamedTuple):
    """What the kernel made of one sample."""

    masses: bytes
    novelty: int


class EmulatedCore:
    """A folder with the firmware, compiled for `arch` as `evinet flash` compiles it."""

    def __init__(self, arch, folder):
        self._command, self.folder = emulated_port(arch), folder
        # The emulated MicroPython can only read files. This stands in for the module that would change them.
        files = compile_firmware(arch, {}) | {"os.py": b"rename = None\n"}
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def run(self, script):
        """Run MicroPython source text, and return the lines that it prints."""
        (self.folder / "run.py").write_text(script)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(self._command, cwd=self.folder, text=True, timeout=200, **streams)
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout.splitlines()

    def steps(self, tables, samples):
        """The kernel's steps on these samples, and each step's instructions (on RISC-V; 0 on Xtensa)."""
        (self.folder / "model.bin").write_bytes(tables)
        (self.folder / "samples.bin").write_bytes(b"".join(struct.pack(f"<{len(s)}f", *s) for s in samples))
        steps, instructions = [], []
        for line in self.run((SCRIPTS / "steps.py").read_text()):
            masses, novelty, count = line.split()
            steps.append(Step(bytes.fromhex(masses), int(novelty)))
            instructions.append(int(count))
        return steps, instructions


def steps_on_host(tables, samples):
    kernel, steps = Kernel(tables), []
    for sample in samples:
        for place, value in enumerate(sample):
            kernel.values[place] = value
        kernel.step()
        steps.append(Step(bytes(kernel.masses), kernel.novelty))
    return steps


def main(table, model_file=None):
    model = load_model(model_file)
    tables, samples = model.node_tables(), read_table(table, features=model.features).values.tolist()
    expected = steps_on_host(tables, samples)
    for arch in ("rv32imc", "xtensawin"):
        with tempfile.TemporaryDirectory() as folder:
            steps, counts = EmulatedCore(arch, Path(folder)).steps(tables, samples)
        wrong = sum(step != right for step, right in zip(steps, expected, strict=True))
        print(f"{arch}: {wrong} of {len(steps):,} steps differ from the host's")
        if any(counts):
            print(f"  instructions a step: mean {statistics.mean(counts):,.0f}, most {max(counts):,}")


if __name__ == "__main__":
    main(*sys.argv[1:])
