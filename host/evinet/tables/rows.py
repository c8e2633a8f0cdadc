"""A table's cells, packed: as lists of strings, a million rows would take most of a gigabyte."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from evinet.tables.archive import check_size
from evinet.tables.cells import Cell

_BLOCK_ROWS = 2048


class _Block(NamedTuple):
    lengths: NDArray[np.intc]  # of each row
    columns: list[bytes]  # each pickled, and filled with blanks where a row is short

    def column(self, place: int) -> Sequence[Cell]:
        return pickle.loads(self.columns[place]) if place < len(self.columns) else [""] * len(self.lengths)

    def rows(self) -> list[list[Cell]]:
        padded = zip(*map(self.column, range(max(1, len(self.columns)))), strict=True)
        return [list(row[:length]) for row, length in zip(padded, self.lengths.tolist(), strict=True)]


class Rows(Sequence[list[Cell]]):
    """Rows of cells, read-only. Going through them in order is quick, and so is taking a column."""

    def __init__(self, rows: Iterable[Sequence[Cell]]) -> None:
        self._blocks: list[_Block] = []
        self._unpacked: tuple[int, list[list[Cell]]] = (-1, [])  # the block that was last asked for
        self._count = cells = 0
        remaining = iter(rows)
        while block := list(islice(remaining, _BLOCK_ROWS)):
            lengths = np.fromiter(map(len, block), np.intc)
            self._count += len(block)
            cells += len(block) * int(lengths.max())
            check_size(self._count, int(lengths.max()), cells)
            self._blocks.append(_Block(lengths, list(map(pickle.dumps, zip_longest(*block, fillvalue="")))))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[list[Cell]]:
        return chain.from_iterable(block.rows() for block in self._blocks)

    @overload
    def __getitem__(self, index: int) -> list[Cell]: ...
    @overload
    def __getitem__(self, index: slice) -> list[list[Cell]]: ...
    def __getitem__(self, index: int | slice) -> list[Cell] | list[list[Cell]]:
        if isinstance(index, slice):
            return [self[each] for each in range(self._count)[index]]
        number, within = divmod(range(self._count)[index], _BLOCK_ROWS)
        unpacked = self._unpacked
        if unpacked[0] != number:
            unpacked = self._unpacked = number, self._blocks[number].rows()
        return unpacked[1][within]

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
