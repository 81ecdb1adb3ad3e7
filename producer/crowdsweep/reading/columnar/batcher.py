"""Cuts a table into batches. Arrow takes what is regular; the rest goes row by row, which can say what is wrong."""

import io
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdsweep.reading.columnar.batch import Batch, Coded
from crowdsweep.reading.coordinates import CoordinateReader
from crowdsweep.reading.formats.text import DelimitedText
from crowdsweep.reading.formats.typed import TypedColumns
from crowdsweep.reading.sheets import Row
from crowdsweep.reading.tables import Table
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError

BLOCK_BYTES = 2**23
# Less is read row by row in the time that importing pyarrow takes.
_BYTES_WORTH_IMPORT = 1_000_000
_BATCH_ROWS = 2_048


@dataclass(frozen=True)
class Batcher:
    table: Table
    # The positions of the columns that a row must have.
    texts: Sequence[int]
    numbers: Sequence[int]
    # More columns of text, which a row may lack.
    extras: Sequence[int] = ()

    def batches(self, reader: CoordinateReader) -> Iterator[Batch]:
        content = self.table.content
        if isinstance(content, TypedColumns) and (typed := self._of_typed(content)):
            return typed
        # Runs of spaces are one separator, which Arrow does not know.
        if isinstance(content, DelimitedText) and content.separator != " " and set(self.texts).isdisjoint(self.numbers):
            return self._of_text(content, reader)
        return self._of_rows(self.table.rows(self._needed))

    @property
    def _needed(self) -> list[int]:
        return list(dict.fromkeys([*self.texts, *self.numbers]))

    def _of_rows(self, rows: Iterator[Row]) -> Iterator[Batch]:
        for some in filter(None, _in_lists(rows)):
            texts = {column: [cells[column] for _, cells in some] for column in self.texts}
            texts |= {
                column: [cells[column] if column < len(cells) else "" for _, cells in some] for column in self.extras
            }
            yield Batch(
                self.table,
                np.array([line for line, _ in some]),
                {column: Coded.of(cells) for column, cells in texts.items()},
                {column: [cells[column] for _, cells in some] for column in self.numbers},
            )

    def _of_text(self, text: DelimitedText, reader: CoordinateReader) -> Iterator[Batch]:
        """The head is a block of its own, from which the reader can learn the decimal sign."""
        line = self.table.header_row + 2
        blocks = text.blocks(self.table.header_row, BLOCK_BYTES)
        for number, block in enumerate(blocks):
            whole_rows, lines = _quotes_are_plain(block, text.separator), _count_lines(block)
            sign = reader.settled_sign(self.table)
            pays = number > 0 and (len(block) >= _BYTES_WORTH_IMPORT or "pyarrow" in sys.modules)
            if whole_rows and pays and (batch := self._parsed(text, block, line, lines, sign)):
                yield batch
            else:
                rows = text.rows(_lines_of(itertools.chain([block], () if whole_rows else blocks)), line)
                yield from self._of_rows(self.table.well_formed(rows, self._needed))
            line += lines

    def _parsed(self, text: DelimitedText, data: bytes, line: int, lines: int, sign: str | None) -> Batch | None:
        from crowdsweep.reading.columnar.arrow import parse_text

        table = self.table
        columns = parse_text(data, table.separator, sign, len(table.header), [*self.texts, *self.extras], self.numbers)
        if columns is None:
            return None
        texts, numbers = columns
        rows = len(numbers[self.numbers[0]])
        # Lines must be rows, for the messages' sake; and a row without a name may be a blank one.
        if (rows != lines and rows != _count_lines(data.rstrip(b"\r\n"))) or (
            self.texts and not all(map(str.strip, texts[self.texts[0]].cells))
        ):
            return None

        def written(row: int) -> Any:
            return next(itertools.islice(text.split(_lines_of([data])), row, None))

        return Batch(table, np.arange(line, line + rows), texts, numbers, written)

    def _of_typed(self, content: TypedColumns) -> Iterator[Batch] | None:
        if (found := content.arrow(self._needed)) is None:
            return None
        from crowdsweep.reading.columnar import arrow

        kinds = dict(zip(self._needed, found[0], strict=True))
        if not all(arrow.holds_names(kinds[column]) for column in self.texts):
            return None
        if not all(arrow.holds_numbers(kinds[column]) for column in self.numbers):
            return None

        def batches() -> Iterator[Batch]:
            first = 1
            for record in filter(len, found[1]):
                arrays = dict(zip(self._needed, record.columns, strict=True))
                texts = {column: arrow.as_coded(arrays[column]) for column in self.texts}
                numbers = {column: arrow.as_floats(arrays[column]) for column in self.numbers}
                rows = _filled_rows(list(texts.values()), list(numbers.values()))
                yield Batch(
                    self.table,
                    np.arange(first, first + len(record))[rows],
                    {column: Coded(cells, codes[rows]) for column, (cells, codes) in texts.items()},
                    {column: values[rows] for column, values in numbers.items()},
                )
                first += len(record)

        return batches()


def _in_lists(rows: Iterator[Row]) -> Iterator[list[Row]]:
    while True:
        some: list[Row] = []
        try:
            some.extend(itertools.islice(rows, _BATCH_ROWS))
        except InputError:
            yield some  # The first fault of the file may be in these.
            raise
        if not some:
            return
        yield some


def _filled_rows(texts: Sequence[Coded], numbers: Sequence[Floats]) -> Integers | slice:
    blank = np.logical_and.reduce([np.isnan(values) for values in numbers])
    for cells, codes in texts:
        if blank.any():
            blank &= np.array([not cell.strip() for cell in cells])[codes]
    return np.flatnonzero(~blank) if blank.any() else slice(None)


def _lines_of(blocks: Iterable[bytes]) -> Iterator[str]:
    return itertools.chain.from_iterable(io.TextIOWrapper(io.BytesIO(each), "utf-8", newline="") for each in blocks)


def _count_lines(data: bytes) -> int:
    """The last may lack its ending."""
    characters = np.frombuffer(data, np.uint8)
    ends = characters == ord("\n")
    if b"\r" in data:
        ends[:-1] |= (characters[:-1] == ord("\r")) & ~ends[1:]
    ends[-1:] = True
    return int(np.count_nonzero(ends))


def _quotes_are_plain(data: bytes, separator: str) -> bool:
    """Whether quotes only enclose whole cells. All readers then agree on the cells, and the last row ends here."""
    if b'"' not in data:
        return True
    characters = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    outside = np.concatenate([characters[quotes[0::2] - 1], characters[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and not outside.tobytes().translate(None, b'"\r\n' + separator.encode())
