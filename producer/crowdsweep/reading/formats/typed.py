"""Sources whose columns have types: DataFrames and Parquet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from crowdsweep.reading import sheets
from crowdsweep.reading.sheets import Row, Sheet, Sheets, as_text, require_at_most
from crowdsweep_common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AS_VALUES = 65_536
_ROWS_AS_ARRAYS = 2**20


@dataclass(frozen=True)
class TypedColumns:
    """Three ways to have the columns at some positions."""

    names: list[str]
    # Lists of Python values, some rows at a time.
    values: Callable[[Sequence[int]], Iterator[list[list[object]]]]
    frame: Callable[[Sequence[int]], "pd.DataFrame"]
    # The Arrow types, and record batches; None for columns that Arrow cannot hold.
    arrow: Callable[[Sequence[int]], tuple[list[Any], Iterator[Any]] | None] = lambda columns: None

    def as_sheets(self, unit: str = "row") -> Sheets:
        def rows(columns: Sequence[int]) -> Iterator[tuple[str, ...]]:
            for batch in self.values(columns):
                filled = {column: map(as_text, cells) for column, cells in zip(columns, batch, strict=True)}
                blank = [""] * len(batch[0])
                yield from zip(*(filled.get(column, blank) for column in range(len(self.names))), strict=True)

        def body(header: int, columns: Sequence[int]) -> Iterator[Row]:
            return enumerate(rows(columns), 1)

        return Sheets([Sheet([self.names], body, protected=False, unit=unit, content=self)])


@contextmanager
def _parquet_errors(path: Path) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error


def open_parquet(path: Path, raw: IO[bytes], limited: bool, stack: ExitStack) -> Sheets:
    import pyarrow.parquet

    stack.enter_context(_parquet_errors(path))
    parquet = pyarrow.parquet.ParquetFile(raw)
    if limited:
        require_at_most(path, parquet.metadata.num_rows, sheets.MAX_ROWS, "rows")
    schema = parquet.schema_arrow

    def batches(columns: Sequence[int], rows: int) -> Iterator[Any]:
        names = [schema.names[column] for column in columns]
        return (batch.select(names) for batch in parquet.iter_batches(rows, columns=names))

    def values(columns: Sequence[int]) -> Iterator[list[list[object]]]:
        return ([array.to_pylist() for array in batch.columns] for batch in batches(columns, _ROWS_AS_VALUES))

    def frame(columns: Sequence[int]) -> Any:
        import pandas as pd

        return parquet.read().select(columns).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)

    def arrow(columns: Sequence[int]) -> tuple[list[Any], Iterator[Any]]:
        return [schema.types[column] for column in columns], batches(columns, _ROWS_AS_ARRAYS)

    return TypedColumns(schema.names, values, frame, arrow).as_sheets()


def open_frame(frame: Any) -> Sheets:
    require_at_most("The DataFrame", len(frame), sheets.MAX_ROWS, "rows")

    def values(columns: Sequence[int]) -> Iterator[list[list[object]]]:
        for first in range(0, len(frame), _ROWS_AS_VALUES):
            parts = (frame.iloc[first : first + _ROWS_AS_VALUES, column] for column in columns)
            yield [part.astype(object).where(part.notna(), None).tolist() for part in parts]

    def arrow(columns: Sequence[int]) -> tuple[list[Any], Iterator[Any]] | None:
        import pyarrow

        try:
            table = pyarrow.table({str(column): pyarrow.array(frame.iloc[:, column]) for column in columns})
        except (pyarrow.ArrowException, OverflowError, TypeError, UnicodeError):
            return None
        return table.schema.types, iter(table.combine_chunks().to_batches(_ROWS_AS_ARRAYS))

    names = [str(name) for name in frame.columns]
    return TypedColumns(names, values, lambda columns: frame.iloc[:, columns], arrow).as_sheets()
