# Runs on the emulated core. Prints each sample's masses and novelty, and the instructions that they took.
import time

import micropython

from evinode.kernel import Kernel


def step(kernel):
    micropython.heap_lock()  # so that any allocation is an error
    started = time.ticks_us()  # in this port, a count of instructions
    kernel.step()
    instructions = time.ticks_diff(time.ticks_us(), started)
    micropython.heap_unlock()
    print(bytes(kernel.masses).hex(), kernel.novelty, instructions)


with open("model.bin", "rb") as tables, open("samples.bin", "rb") as samples:
    kernel = Kernel(tables)
    while samples.readinto(kernel.values):
        step(kernel)
