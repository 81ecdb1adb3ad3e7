"""Sources whose columns have types: DataFrames, Parquet, and whatever an adapter makes of a tool's file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from crowdsweep.reading import sheets
from crowdsweep.reading.sheets import Asked, Row, Rows, Sheet, Texts, as_text, next_batch_size, require_at_most
from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import InputError

BATCH_ROWS = 2**19
# The first batch is so small, for a caller that wants only a look.
FIRST_BATCH_ROWS = 2**15

# The number of some rows, and their columns by position. A column is a list, a pandas Series or an Arrow array.
_Batch = tuple[int, Mapping[int, Any]]


class Typed(Sheet):
    """Columns in memory. `column` takes a position, and gives the whole column.

    `places` is what a message calls each row, if not by its number.
    """

    protected = False

    def __init__(self, names: list[str], length: int, column: Callable[[int], Any], places: Sequence[str] = ()) -> None:
        self.head = [names]
        self.column = column
        self.length = length
        self._places = places

    def place(self, line: int) -> str:
        return self._places[line - 1] if self._places else f"row {line}"

    def rows(self, header: int, columns: Sequence[int]) -> Iterator[Row]:
        width = len(self.head[0])
        for rows in self._read(columns, numbers=()):
            for row, line in enumerate(rows.lines.tolist()):
                yield line, [rows.texts[at].cell(row) if at in rows.texts else "" for at in range(width)]

    def parts(self, header: int, asked: Asked) -> Iterator[Rows]:
        return self._read([*asked.texts, *asked.optional], asked.numbers)

    def _read(self, texts: Sequence[int], numbers: Sequence[int]) -> Iterator[Rows]:
        line = 1
        for length, columns in self._batches(sorted({*texts, *numbers})):
            yield Rows(
                lines=np.arange(line, line + length),
                texts={at: _as_texts(columns[at]) for at in texts},
                numbers={at: _as_numbers(columns[at]) for at in numbers},
            )
            line += length

    def _batches(self, positions: Sequence[int]) -> Iterator[_Batch]:
        columns = {at: self.column(at) for at in positions}
        start = 0
        while start < self.length:
            end = min(start + _batch_rows(start), self.length)
            yield end - start, {at: getattr(column, "iloc", column)[start:end] for at, column in columns.items()}
            start = end


class _Parquet(Typed):
    """A Parquet file, which is read a batch at a time."""

    def __init__(self, raw: IO[bytes], constants: Mapping[str, str]) -> None:
        import pyarrow.parquet

        self._raw = raw
        self._file = pyarrow.parquet.ParquetFile(raw)
        self._stored: list[str] = self._file.schema_arrow.names
        self._constants = constants
        names = [*self._stored, *(name for name in constants if name not in self._stored)]
        super().__init__(names, self._file.metadata.num_rows, self._whole_column)

    def with_constants(self, constants: Mapping[str, str]) -> Typed:
        """With a column for each name that it lacks, as the folders of partitioned Parquet give them."""
        return _Parquet(self._raw, constants)

    def _whole_column(self, at: int) -> Any:
        name = self.head[0][at]
        if name not in self._stored:
            return [self._constants[name]] * self.length
        return self._file.read([name])[0]

    def _batches(self, positions: Sequence[int]) -> Iterator[_Batch]:
        import pyarrow

        names = {at: self.head[0][at] for at in positions}
        stored = [name for name in names.values() if name in self._stored]
        for table in self._tables(stored):
            columns = {}
            for at, name in names.items():
                if name in stored:
                    columns[at] = table[name]
                else:
                    columns[at] = pyarrow.repeat(self._constants[name], len(table))
            yield len(table), columns

    def _tables(self, names: list[str]) -> Iterator[Any]:
        """The file's own batches end with each of its row groups, so they are gathered into ones of our size."""
        import pyarrow.parquet

        # Names stay coded as they are stored, and are not spelt out for each row.
        coded = [field.name for field in self._file.schema_arrow if str(field.type) in ("string", "large_string")]
        file = pyarrow.parquet.ParquetFile(self._raw, read_dictionary=coded, pre_buffer=False, buffer_size=2**20)
        gathered = []
        done = 0
        for batch in file.iter_batches(BATCH_ROWS, columns=names):
            gathered.append(batch)
            rows = sum(map(len, gathered))
            if rows >= _batch_rows(done) or done + rows == self.length:
                table = pyarrow.Table.from_batches(gathered)
                gathered = []
                if not done and rows > FIRST_BATCH_ROWS:
                    yield table[:FIRST_BATCH_ROWS]
                    table = table[FIRST_BATCH_ROWS:]
                yield table
                done += rows


def _batch_rows(done: int) -> int:
    return next_batch_size(done, BATCH_ROWS) if done else FIRST_BATCH_ROWS


def _as_texts(column: Any) -> Texts:
    column = _without_pandas(column)
    if isinstance(column, list):
        return Texts.of([as_text(cell) for cell in column])
    from crowdsweep.reading.formats import arrow

    return arrow.as_texts(column)


def _as_numbers(column: Any) -> Floats | list[str]:
    column = _without_pandas(column)
    if not isinstance(column, list):
        from crowdsweep.reading.formats import arrow

        return arrow.as_numbers(column)
    if {float, type(None)}.issuperset(map(type, column)):
        return np.array(column, float)
    return [as_text(cell) for cell in column]


def _without_pandas(column: Any) -> Any:
    """A Series as an Arrow array, or as a list if its types are mixed."""
    if not hasattr(column, "iloc"):
        return column
    import pyarrow

    try:
        return pyarrow.array(column)
    except (pyarrow.ArrowException, OverflowError, TypeError, UnicodeError):
        return column.astype(object).where(column.notna(), None).tolist()


def open_frame(frame: Any) -> Typed:
    require_at_most("The DataFrame", len(frame), sheets.MAX_ROWS, "rows")
    return Typed([str(name) for name in frame.columns], len(frame), lambda at: frame.iloc[:, at])


@contextmanager
def open_parquet(path: Path, raw: IO[bytes], limited: bool) -> Iterator[_Parquet]:
    import pyarrow

    try:
        sheet = _Parquet(raw, {})
        if limited:
            require_at_most(path, sheet.length, sheets.MAX_ROWS, "rows")
        yield sheet
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
