"""A table's cells, packed: as lists of strings, a million rows would take most of a gigabyte."""

import pickle
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from evinet.tables.archive import check_size
from evinet.tables.cells import Cell

_BLOCK_ROWS = 1024
_BETWEEN_CELLS = "\x1f"


def _packed(cells: Sequence[Cell]) -> bytes:
    """Text is first joined into one string, which is far quicker to pickle than its cells."""
    content: str | Sequence[Cell] = cells
    with suppress(TypeError):
        if (text := _BETWEEN_CELLS.join(cells)).count(_BETWEEN_CELLS) == len(cells) - 1:
            content = text
    return zlib.compress(pickle.dumps(content), level=1)


class _Block(NamedTuple):
    lengths: NDArray[np.intc]  # of each row
    columns: list[bytes]  # each packed, and filled with blanks where a row is short

    @classmethod
    def of(cls, rows: Sequence[Sequence[Cell]]) -> "_Block":
        return cls(np.fromiter(map(len, rows), np.intc), list(map(_packed, zip_longest(*rows, fillvalue=""))))

    def column(self, place: int) -> Sequence[Cell]:
        if place >= len(self.columns):
            return [""] * len(self.lengths)
        content = pickle.loads(zlib.decompress(self.columns[place]))
        return content.split(_BETWEEN_CELLS) if isinstance(content, str) else content

    def rows(self) -> list[list[Cell]]:
        padded = zip(*map(self.column, range(max(1, len(self.columns)))), strict=True)
        return [list(row[:length]) for row, length in zip(padded, self.lengths.tolist(), strict=True)]


class Rows(Sequence[list[Cell]]):
    """Rows of cells, read-only. Going through them in order is quick, and so is taking a column."""

    def __init__(self, rows: Iterable[Sequence[Cell]] = ()) -> None:
        self._blocks: list[_Block] = []
        self._starts = [0]  # the first row of each block, and then the number of rows
        self._unpacked: tuple[int, list[list[Cell]]] = (-1, [])  # the block that was last asked for
        cells, remaining = 0, iter(rows)
        while block := list(islice(remaining, _BLOCK_ROWS)):
            width = max(map(len, block))
            cells += len(block) * width
            check_size(len(self) + len(block), width, cells)
            self._add(_Block.of(block))

    def _add(self, block: _Block) -> None:
        self._blocks.append(block)
        self._starts.append(len(self) + len(block.lengths))

    def select(self, kept: NDArray[np.bool_], width: int, replaced: Mapping[int, list[Cell]]) -> "Rows":
        """The rows that are `kept`, some of them `replaced`, and all cut or filled to `width`."""
        check_size(int(kept.sum()), width)
        selected = Rows()
        for start, block in zip(self._starts, self._blocks, strict=False):
            indices = range(start, start + len(block.lengths))
            keeps = kept[start : indices.stop]
            if keeps.all() and (block.lengths == width).all() and replaced.keys().isdisjoint(indices):
                selected._add(block)
            elif keeps.any():
                rows = [
                    replaced.get(index, row) for index, row in enumerate(block.rows(), start) if kept[index]
                ]
                selected._add(_Block.of([row[:width] + [""] * (width - len(row)) for row in rows]))
        return selected

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[list[Cell]]:
        return chain.from_iterable(block.rows() for block in self._blocks)

    @overload
    def __getitem__(self, index: int) -> list[Cell]: ...
    @overload
    def __getitem__(self, index: slice) -> list[list[Cell]]: ...
    def __getitem__(self, index: int | slice) -> list[Cell] | list[list[Cell]]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]
        number = bisect_right(self._starts, index) - 1
        unpacked = self._unpacked
        if unpacked[0] != number:
            unpacked = self._unpacked = number, self._blocks[number].rows()
        return unpacked[1][index - self._starts[number]]

    def lengths(self) -> NDArray[np.intc]:
        """How many cells each row has."""
        return np.concatenate([np.empty(0, np.intc), *(block.lengths for block in self._blocks)])

    def cells_down(self, place: int) -> Iterator[Cell]:
        """One column's cells, unpacked only as far as they are asked for. A short row gives a blank."""
        return chain.from_iterable(block.column(place) for block in self._blocks)

    def column(self, place: int) -> list[Cell]:
        return list(self.cells_down(place))

    def columns(self) -> list[list[Cell]]:
        return [self.column(place) for place in range(self.lengths().max(initial=0))]


class ColumnView(Sequence[Cell]):
    """One column of rows that are all as wide, left packed."""

    def __init__(self, rows: Rows, place: int) -> None:
        self._rows, self._place = rows, place

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Cell]:
        return self._rows.cells_down(self._place)

    def __getitem__(self, row: Any) -> Cell:
        return self._rows[row][self._place]
