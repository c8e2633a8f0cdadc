"""Running the node's kernel under real MicroPython, and under CPython with integers that mind 32 bits."""

import operator
import os
import subprocess
from pathlib import Path

import numpy as np

import evinode
from evinet.model.compiled import RebuiltKernel, rebuild


def under_micropython(micropython, model, values, folder, *more):
    """The kernel's output words (rows, masses and novelty), and what the probe printed."""
    (folder / "model.bin").write_bytes(model.node_tables())
    values.astype("<f4").tofile(folder / "values")
    probe = Path(__file__).with_name("kernel_probe.py")
    command = [micropython, probe, "model.bin", "values", "out", *more]
    environment = os.environ | {"MICROPYPATH": str(Path(evinode.__file__).parents[1])}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return np.fromfile(folder / "out", "<u2").reshape(len(values), -1), done.stdout


class Int32(int):
    """An integer whose arithmetic fails wherever a 32-bit processor's would wrap or be undefined."""


def _checked(name, swapped):
    operation = getattr(operator, f"__{name}__")

    def method(a, b):
        a, b = (int(b), int(a)) if swapped else (int(a), int(b))
        if "shift" in name and not 0 <= b < 32:
            raise OverflowError(f"a shift by {b}")
        result = operation(a, b)
        if not -(2**31) <= result < 2**31:
            raise OverflowError(f"{name}({a}, {b}) leaves 32 bits")
        return Int32(result)

    return method


for _name in ("add", "sub", "mul", "floordiv", "mod", "lshift", "rshift", "and", "or"):
    setattr(Int32, f"__{_name}__", _checked(_name, swapped=False))
    setattr(Int32, f"__r{_name}__", _checked(_name, swapped=True))


class _Pointer:
    def __init__(self, buffer):
        self.buffer = buffer

    def __getitem__(self, index):
        assert index >= 0
        return Int32(self.buffer[index])

    def __setitem__(self, index, value):
        assert index >= 0
        assert value >= 0, "a 64-bit port would read this back as a large number"
        self.buffer[index] = value


def _small(value):
    """Integers pass between viper functions as objects, which need the heap beyond 31 bits."""
    if not isinstance(value, int):
        return value
    assert -(2**30) <= value < 2**30, f"{value} would be allocated on a board"
    return Int32(value)


def range_checked_kernel(tables):
    def watched(function):
        return lambda *arguments: _small(function(*map(_small, arguments)))

    def counting(*bounds):
        return map(Int32, range(*bounds))

    return RebuiltKernel(tables, rebuild(watched, ptr16=_Pointer, ptr32=_Pointer, int=Int32, range=counting))
