"""Runs under MicroPython: steps the kernel over a file of float32 rows with the heap locked.

micropython kernel_probe.py TABLES VALUES OUT [MODEL]

OUT gets each row's masses and novelty. With MODEL, the kernel is timed beside the same step over floats.
"""

import json
import struct
import sys
import time

import micropython

from evinode.kernel import Kernel


def read(path):
    with open(path, "rb") as file:
        return file.read()


def microseconds(step, values, rows):
    start = time.ticks_us()
    for row in rows:
        for f, value in enumerate(row):
            values[f] = value
        step()
    return time.ticks_diff(time.ticks_us(), start) / len(rows)


def race(kernel, rows, model):
    from float_step import FloatStep

    floats, worst = FloatStep(model), 0
    for row in rows:
        for f, value in enumerate(row):
            kernel.values[f] = floats.values[f] = value
        kernel.step()
        floats.step()
        for at in range(0, len(kernel.masses) - 2, 2):
            worst = max(worst, abs(kernel.masses[at + 1] / 50000 - floats.masses[kernel.masses[at]]))
    runners = (kernel.step, kernel.values), (floats.step, floats.values)
    times = [[microseconds(step, values, rows) for step, values in runners] for _ in range(3)]
    print(
        json.dumps(
            {"difference": worst, "viper": min(t[0] for t in times), "floats": min(t[1] for t in times)}
        )
    )


def main(tables, values, out, model=None):
    kernel, data = Kernel(open(tables, "rb")), read(values)  # noqa: SIM115
    size = len(kernel.values)
    rows = [struct.unpack_from("<" + "f" * size, data, at) for at in range(0, len(data), 4 * size)]
    with open(out, "wb") as file:
        for row in rows:
            for f, value in enumerate(row):
                kernel.values[f] = value
            micropython.heap_lock()
            kernel.step()
            micropython.heap_unlock()
            file.write(bytes(kernel.masses) + struct.pack("<H", kernel.novelty))
    if model:
        race(kernel, rows, json.loads(read(model)))


main(*sys.argv[1:])
