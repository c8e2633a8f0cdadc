"""The node's memory, on a 32-bit MicroPython whose own collector grows the heap as on an ESP32."""

import os
import re
import subprocess

import pytest

from tests.support.node_heap import run_in_heap
from tests.support.node_process import write_board

KIB = 1024
GROW = """
import gc
gc.threshold(4096)
from evinode.heap import grow, system_free
before = system_free()[0]
anchor = grow()
gc.collect()
print(before - system_free()[0], gc.mem_alloc() + gc.mem_free() - system_free()[1])
"""


def grown(micropython32, folder, heap_kib, regions):
    """The bytes that growing took from the system, and the heap's size after it."""
    write_board(folder, arch="x86")
    environment = os.environ | {"SYSTEM_HEAP": " ".join(map(str, regions))}
    command = [micropython32, "-X", f"heapsize={heap_kib}k", "-c", GROW]
    return tuple(map(int, subprocess.check_output(command, cwd=folder, env=environment).split()))


@pytest.mark.parametrize(
    ("heap_kib", "regions"),
    [
        (56, (111_000, 14_000, 6000)),
        (56, (30_000, 113_000, 70_000, 15_000)),
        (64, (115_000, 60_000, 8000)),
        (64, (250_000, 32_000, 22_000)),
        (64, (92_000,)),
        (36, (130_000,)),
    ],
)
def test_the_heap_grows_to_about_its_wanted_size_and_takes_no_more(
    micropython32, tmp_path, heap_kib, regions
):
    taken, size = grown(micropython32, tmp_path, heap_kib, regions)
    assert 80 * KIB <= size <= 88 * KIB
    assert taken < size - heap_kib * KIB + 4 * KIB


@pytest.mark.parametrize(
    "regions", [(100_000, 4_000_000), (66_000, 40_000)], ids=["PSRAM", "no block to split"]
)
def test_a_heap_that_need_not_or_cannot_be_grown_is_left_alone(micropython32, tmp_path, regions):
    assert grown(micropython32, tmp_path, 64, regions)[0] == 0


def test_nine_channels_over_modbus_a_backlog_and_an_update_never_double_the_heap(micropython32, tmp_path):
    assert run_in_heap(tmp_path, 56 * KIB, update=True, system_heap=(111_000, 14_000))
    log = (tmp_path / "log").read_text()
    after_growing, at_the_end = re.findall(r"system heap .*: (\d+)", log)[:2]
    assert after_growing == at_the_end


def test_the_node_stays_small(micropython32, tmp_path):
    assert run_in_heap(tmp_path, 64 * KIB)
