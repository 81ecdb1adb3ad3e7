"""What every format gives, and all that the checks see: a table's rows, many at a time, as columns."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

# The number of its line, and its cells.
Row = tuple[int, Sequence[str]]


class Texts(NamedTuple):
    """A column in which row i holds cells[codes[i]], as in Arrow's dictionary arrays."""

    cells: Sequence[str]
    codes: Integers

    @classmethod
    def of(cls, column: Sequence[str]) -> "Texts":
        code_of = {cell: code for code, cell in enumerate(dict.fromkeys(column))}
        return cls(list(code_of), np.fromiter(map(code_of.__getitem__, column), np.int32, len(column)))

    def cell(self, row: int) -> str:
        return self.cells[int(self.codes[row])]


class Asked(NamedTuple):
    """The positions of the columns to read."""

    texts: Sequence[int]
    numbers: Sequence[int]
    # More columns of text, which a row may lack.
    optional: Sequence[int]
    # The decimal sign, once the rows so far have settled it.
    decimal_sign: Callable[[], str | None]


class Rows(NamedTuple):
    lines: Integers
    # Both by a column's position. Numbers are cells still to be read, unless the format had no doubt of them.
    texts: Mapping[int, Texts]
    numbers: Mapping[int, Floats | Sequence[str]]

    @classmethod
    def of(cls, rows: Sequence[Row], asked: Asked) -> "Rows":
        texts = {at: [cells[at] for _, cells in rows] for at in asked.texts}
        texts |= {at: [cells[at] if at < len(cells) else "" for _, cells in rows] for at in asked.optional}
        numbers = {at: [cells[at] for _, cells in rows] for at in asked.numbers}
        return cls(np.array([line for line, _ in rows]), {at: Texts.of(own) for at, own in texts.items()}, numbers)

    def take(self, rows: Integers) -> "Rows":
        texts = {at: Texts(cells, codes[rows]) for at, (cells, codes) in self.texts.items()}
        numbers = {
            at: own[rows] if isinstance(own, np.ndarray) else [own[row] for row in rows]
            for at, own in self.numbers.items()
        }
        return Rows(self.lines[rows], texts, numbers)
