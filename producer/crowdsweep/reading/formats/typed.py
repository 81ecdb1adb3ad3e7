"""Sources whose columns have types: DataFrames, Parquet, and whatever an adapter makes of its file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from crowdsweep.reading import sheets
from crowdsweep.reading.sheets import Asked, Row, Rows, Sheet, Texts, as_text, require_at_most
from crowdsweep_common.errors import InputError


class Typed(Sheet):
    """`column` takes a position, and gives a list of values, a pandas Series or an Arrow column.

    `places` is what a message calls each row, if not by its number.
    """

    protected = False

    def __init__(self, names: list[str], length: int, column: Callable[[int], Any], places: Sequence[str] = ()) -> None:
        self.head, self._length, self.column, self._places = [names], length, column, places

    def with_constants(self, constants: Mapping[str, str]) -> "Typed":
        """With a column for each that it lacks."""
        own = len(self.head[0])
        names = [*self.head[0], *(name for name in constants if name not in self.head[0])]
        return Typed(
            names, self._length, lambda at: self.column(at) if at < own else [constants[names[at]]] * self._length
        )

    def place(self, line: int) -> str:
        return self._places[line - 1] if self._places else f"row {line}"

    def rows(self, header: int, columns: Sequence[int]) -> Iterator[Row]:
        texts = {at: self._read(at, as_numbers=False) for at in columns if self._length}
        for row in range(self._length):
            yield row + 1, [texts[at].cell(row) if at in texts else "" for at in range(len(self.head[0]))]

    def parts(self, header: int, asked: Asked) -> Iterator[Rows]:
        if self._length:
            texts = {at: self._read(at, as_numbers=False) for at in (*asked.texts, *asked.optional)}
            numbers = {at: self._read(at, as_numbers=True) for at in asked.numbers}
            yield Rows(1 + np.arange(self._length), texts, numbers)

    def _read(self, at: int, as_numbers: bool) -> Any:
        column = self.column(at)
        if hasattr(column, "iloc"):
            column = _without_pandas(column)
        if isinstance(column, list):
            if as_numbers and {float, type(None)}.issuperset(map(type, column)):
                return np.array(column, float)
            cells = list(map(as_text, column))
            return cells if as_numbers else Texts.of(cells)
        from crowdsweep.reading.formats import arrow

        return arrow.as_numbers(column) if as_numbers else arrow.as_texts(column)


def _without_pandas(series: Any) -> Any:
    """An Arrow column, or a list if its types are mixed."""
    import pyarrow

    try:
        return pyarrow.table([pyarrow.array(series)], [""])[0]
    except (pyarrow.ArrowException, OverflowError, TypeError, UnicodeError):
        return series.astype(object).where(series.notna(), None).tolist()


def open_frame(frame: Any) -> Typed:
    require_at_most("The DataFrame", len(frame), sheets.MAX_ROWS, "rows")
    return Typed([str(name) for name in frame.columns], len(frame), lambda at: frame.iloc[:, at])


@contextmanager
def open_parquet(path: Path, raw: IO[bytes], limited: bool) -> Iterator[Typed]:
    import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(raw)
        names, length = parquet.schema_arrow.names, parquet.metadata.num_rows
        if limited:
            require_at_most(path, length, sheets.MAX_ROWS, "rows")
        yield Typed(names, length, lambda at: parquet.read([names[at]])[0])
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
