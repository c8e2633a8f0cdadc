"""A model on the node: its tables, and the arrays of one step, all allocated once."""

import struct
import sys
from array import array
from binascii import crc32
from io import BytesIO

from evinode.kernel_math import MAX_SETS, WORK_SETS, add_view, begin, finish, next_view

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# model.bin: magic, format version, model id, bytes of names, CRC-32 of all that follows; then the features'
# names, separated by newlines and padded to an even length; then the words that kernel_math describes.
MAGIC = b"EVM"
FORMAT_VERSION = 1
HEADER = "<3sB8sHI"
MAX_TABLE_BYTES = 24576


class Kernel:
    """Fill `values` (NaN for not measured), call `step`, and read `masses` and `novelty`.

    `tables` are model.bin's bytes, or that file, open. Each step reads the views that take part, one at a
    time, so that a board's heap holds only the largest.
    """

    def __init__(self, tables: "Any") -> None:
        self._file = file = BytesIO(tables) if isinstance(tables, bytes) else tables
        self.model_id, name_bytes = self.check()
        self.features = tuple(str(file.read(name_bytes), "utf-8").rstrip("\n").split("\n"))
        self._start = start = file.tell()
        classes, _, views, _, self._views_at = struct.unpack("<5H", file.read(10))
        self.values = array("f", [float("nan")] * len(self.features))
        self.masses = array("H", bytes(4 * min((1 << classes) - 1, MAX_SETS)))
        self.novelty = 0
        self._work = array("i", bytes(4 * (WORK_SETS + (2 << classes))))

        # Three words for each view: its place in the file, the features that it needs, and whether it is a
        # fallback. A place of zero ends the list.
        self._index = index = array("H", bytes(6 * views + 2))
        place, longest = start + 2 * self._views_at, 0
        for at in range(0, 3 * views, 3):
            file.seek(place)
            length, index[at + 1], index[at + 2] = struct.unpack("<3H", file.read(6))
            index[at], longest = place, max(longest, length)
            place += 2 * length

        # All that precedes the views stays in memory, and is followed by room for one view.
        self._words: "Any" = memoryview(bytearray(2 * (self._views_at + longest)))
        self._view = self._words[2 * self._views_at :]
        file.seek(start)
        file.readinto(self._words)
        self._halves: "Any" = self.values
        if sys.implementation.name != "micropython":  # viper casts its pointers itself
            self._words = self._words.cast("H")
            self._halves = memoryview(self._halves).cast("B").cast("H")

    def check(self) -> "tuple[bytes, int]":
        """Raise ValueError unless the tables are sound. Return the model's id and the size of the names."""
        file, start = self._file, struct.calcsize(HEADER)
        size = file.seek(0, 2)
        file.seek(0)
        header = file.read(start)
        if not start < size <= MAX_TABLE_BYTES or header[:3] != MAGIC:
            raise ValueError("not a model's tables")
        _, version, model_id, name_bytes, expected = struct.unpack(HEADER, header)
        if version != FORMAT_VERSION:
            raise ValueError("model tables of unknown version %d" % version)
        crc = crc32(header[:-4])
        while piece := file.read(128):  # small, because a board's heap may have no larger gap
            crc = crc32(piece, crc)
        if crc != expected:
            raise ValueError("model tables are damaged")
        file.seek(start)
        return model_id, name_bytes

    def step(self) -> None:
        """Turn `values` into masses. Allocates nothing."""
        words, work = self._words, self._work
        begin(words, self._halves, work)
        while place := next_view(self._index, work):
            self._file.seek(place)
            self._file.readinto(self._view)
            add_view(words, work, self._views_at)
        self.novelty = finish(words, work, self.masses)
