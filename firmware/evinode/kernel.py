"""A model on the node: its tables, and the arrays of one step, all allocated once."""

import struct
import sys
from array import array
from binascii import crc32
from io import BytesIO

from evinode.kernel_math import MAX_SETS, WORK_SETS, add_view, begin, finish, fuse, takes_part

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# model.bin: magic, format version, model id, bytes of names, CRC-32 of all that follows; then the features'
# names, separated by newlines and padded to an even length; then the words that kernel_math describes.
MAGIC = b"EVM"
FORMAT_VERSION = 1
HEADER = "<3sB8sHI"

MAX_CLASSES = 10
MAX_FEATURES = 16
MAX_VIEWS = 40
MAX_TERMS = 7
MAX_PROTOTYPES = 127
MAX_TABLE_BYTES = 24576


class Kernel:
    """Fill `values` (NaN for not measured), call `step`, and read `masses` and `novelty`.

    `tables` are model.bin's bytes, or that file, open. From a file each step reads the views that take part,
    one at a time, so that a board's heap holds only the largest.
    """

    def __init__(self, tables: "Any", fuse: "Any" = fuse) -> None:
        self._file = file = BytesIO(tables) if isinstance(tables, bytes) else tables
        self.model_id, names = self.check()
        self.features = tuple(str(file.read(names), "utf-8").rstrip("\n").split("\n"))
        start = file.tell()
        classes, _, views, _, views_at = struct.unpack("<5H", file.read(10))
        self.values = array("f", [float("nan")] * len(self.features))
        self.masses = array("H", [0] * (2 * min((1 << classes) - 1, MAX_SETS)))
        self.novelty = 0
        self._work = array("i", bytes(4 * (WORK_SETS + (2 << classes))))
        self._fuse, self._views_at = fuse, views_at
        self._offsets = None  # of each view in the file
        self._words: Any
        if file is tables:
            self._offsets = offsets = array("H", [start + 2 * views_at] * (views + 1))
            self._needs, self._fallback = array("H", offsets), bytearray(views)
            for i in range(views):
                file.seek(offsets[i])
                length, self._needs[i], self._fallback[i] = struct.unpack("<3H", file.read(6))
                offsets[i + 1] = offsets[i] + 2 * length
            largest = max([offsets[i + 1] - offsets[i] for i in range(views)])
            self._words = memoryview(bytearray(2 * views_at + largest))
            self._window = self._words[2 * views_at :]
            file.seek(start)
            file.readinto(self._words)
        else:
            self._words = memoryview(tables)[start:]
        self._halves: Any = self.values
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
        _, version, model_id, names, expected = struct.unpack(HEADER, header)
        if version != FORMAT_VERSION:
            raise ValueError("model tables of unknown version %d" % version)
        crc = crc32(header[:-4])
        for _ in range(start, size, 512):
            crc = crc32(file.read(512), crc)
        if crc != expected:
            raise ValueError("model tables are damaged")
        file.seek(start)
        return model_id, names

    def step(self) -> None:
        """Turn `values` into masses. Allocates nothing."""
        words, work, offsets = self._words, self._work, self._offsets
        if not offsets:
            self.novelty = self._fuse(words, self._halves, work, self.masses)
            return
        begin(words, self._halves, work)
        needs, fallback = self._needs, self._fallback
        for i in range(len(fallback)):
            if takes_part(work, needs[i], fallback[i]):
                self._file.seek(offsets[i])
                self._file.readinto(self._window)
                add_view(words, work, self._views_at)
        self.novelty = finish(words, work, self.masses)
