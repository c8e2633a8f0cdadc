"""The node's figures, under real MicroPython: python -m tests.benchmarks.bench_node [PART...]"""

import sys
import tempfile
from pathlib import Path

from evinet.boards.firmware import compile_firmware
from evinet.model import load_model
from evinode import wire
from evinode.kernel import Kernel
from evinode.spool import SEGMENT_BYTES
from tests.support.node_endurance import HEAP, endure
from tests.support.node_heap import least_heap
from tests.support.node_process import on_littlefs

ERASE_CYCLES = 100_000  # what makers of NOR flash promise for a block
YEAR_MS = 365 * 86_400_000


def size(folder):
    for arch in ("xtensawin", "rv32imc"):
        print(f"firmware for {arch}: {sum(map(len, compile_firmware(arch, {}).values())):,} bytes")
    kernel = Kernel(load_model().node_tables())
    series = wire.Series(
        kernel.model_id, 0, len(kernel.values), len(kernel.masses), "T1", kernel.features, False
    )
    record = wire.record_size(series)
    report = wire.SERIES_AT + len(wire.encode_series(series)) + wire.TAG_BYTES
    to_a_block = (SEGMENT_BYTES - 7 - len(wire.encode_series(series))) // record
    print(f"a reading: {record} bytes, {to_a_block} to a block; a report: {report} bytes more")


def wear(folder):
    for interval_ms in (3_600_000, 60_000, 1000):
        result = on_littlefs(folder, "wear", 8760, interval_ms, write_gap_s=10)
        life = ERASE_CYCLES * 8760 * interval_ms / YEAR_MS
        print(
            f"every {interval_ms // 1000} s: {result['erases'] / 8760:.2f} erases a reading; the flash lasts "
            f"{life / result['most']:,.1f} years by its most worn block, and "
            f"{life * result['blocks'] / result['erases']:,.0f} if wear evens out"
        )


def cuts(folder):
    print("1,000 power cuts:", on_littlefs(folder, "cuts", 1000, 1))


def heap(folder):
    """With 32-bit words, and nine channels over Modbus."""
    for update in (False, True):
        kib, in_use = least_heap(folder, update)
        print(
            f"{'with' if update else 'without'} an update: least heap {kib} KiB, {in_use:,.0f} bytes in use"
        )


def endurance(folder):
    print(f"in a heap of {HEAP}:", endure(folder, 70_000, 9))


if __name__ == "__main__":
    for part in (size, wear, cuts, heap, endurance):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
