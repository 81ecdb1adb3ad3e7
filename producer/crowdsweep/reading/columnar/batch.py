"""A table's rows, many at a time, as columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdsweep.reading.sheets import as_text
from crowdsweep.reading.tables import Table
from crowdsweep_common.arrays import Flags, Floats, Integers


class Coded(NamedTuple):
    """A column of text, in which row i holds cells[codes[i]]."""

    cells: Sequence[str]
    codes: Integers

    @classmethod
    def of(cls, column: Sequence[str]) -> "Coded":
        code_of = {cell: code for code, cell in enumerate(dict.fromkeys(column))}
        return cls(list(code_of), np.fromiter(map(code_of.__getitem__, column), np.int32, len(column)))


@dataclass(frozen=True)
class Batch:
    table: Table
    lines: Integers
    # Both by a column's position. Numbers are cells still to be read, unless the source had them typed.
    texts: Mapping[int, Coded]
    numbers: Mapping[int, Floats | Sequence[str]]
    # Where numbers were parsed from text, a row's cells as they were written.
    written: Callable[[int], Sequence[str]] | None = None

    def place(self, row: int, column: int | None = None) -> str:
        return self.table.place(int(self.lines[row]), column)

    def cell(self, row: int, column: int) -> str:
        if self.written:
            return self.written(row)[column]
        if column in self.numbers:
            return as_text(self.numbers[column][row])
        return self.texts[column].cells[int(self.texts[column].codes[row])]


class BadRows:
    """What is wrong in a batch. A row counts once, under the first problem that is noted for it."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._flags = np.zeros(len(batch.lines), bool)
        self._firsts: list[tuple[int, int, str]] = []

    def note(self, flags: Flags, column: int, problem: str) -> None:
        if flags.any():
            self._firsts.append((int(flags.argmax()), column, problem))
            self._flags |= flags

    def reject(self) -> Integers | slice:
        """Stop at the first bad row, or with --skip-bad-rows give the others."""
        if not self._firsts:
            return slice(None)
        batch, (row, column, problem) = self._batch, min(self._firsts, key=lambda first: first[0])
        batch.table.reject_cell(int(batch.lines[row]), column, batch.cell(row, column), problem, int(self._flags.sum()))
        return np.flatnonzero(~self._flags)
