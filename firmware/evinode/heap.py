"""Gives an ESP32's Python heap its final size before the firmware loads.

When the Python heap is full, the port adds an area as large as the whole heap, or the system's largest free
block if that is less. That doubling takes the memory that Wi-Fi and TLS need. There is no call that adds a
smaller area, so this module hides the system's large blocks until only one of the wanted size is left, makes
the port take that one, and gives the others back.
"""

import gc

import esp32

from . import const

_WANTED_BYTES = const(
    83968
)  # enough for an update beside nine channels over Modbus, and little enough for TLS
_LEAST_GROWTH_BYTES = const(8192)
_PSRAM_BYTES = const(524288)  # no chip has a block this large without PSRAM
_PIECE_BYTES = const(2048)


def system_free() -> "list[int]":
    """The free bytes of the system's heap, and its largest free block."""
    regions = esp32.idf_heap_info(esp32.HEAP_DATA)
    return [sum([region[1] for region in regions]), max([region[2] for region in regions])]


def grow() -> "bytearray | None":
    """Grow the heap. Keep the result: the port gives back an area in which nothing lives."""
    gc.collect()
    largest = system_free()[1]
    size = gc.mem_alloc() + gc.mem_free() - largest  # mem_free() counts the block that the port could add
    # The area that hides the rest of the largest block cannot be smaller than the heap.
    growth = min(_WANTED_BYTES - size, largest - size - 2 * _PIECE_BYTES)
    if growth < _LEAST_GROWTH_BYTES or largest > _PSRAM_BYTES:  # in PSRAM, growing costs TLS nothing
        return None
    ballast: "list[bytearray | None]" = []
    try:
        # The collector's tables take about a fortieth of an area.
        ballast.append(bytearray((largest - growth) * 39 // 40 - 256))
        while system_free()[1] > growth * 3 // 4:  # the port takes the largest block first, so ours is last
            ballast.append(bytearray(_PIECE_BYTES))
        anchor = bytearray(_PIECE_BYTES)  # only the last area has room for it
    except MemoryError:  # a port that grows its heap in another way must still start
        anchor = None
    for i in range(len(ballast)):
        ballast[i] = None  # a stale pointer to the list must not hold the areas
    gc.collect()
    return anchor
