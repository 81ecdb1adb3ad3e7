"""The columns of a table that are not read, kept for the labelled marks."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.reading.columnar.batch import Batch
from crowdsweep.reading.formats.typed import TypedColumns
from crowdsweep.reading.layout import Layout
from crowdsweep.reading.sheets import TypedNumber, as_text
from crowdsweep.reading.tables import Table
from crowdsweep_common.arrays import Integers


class OtherColumns:
    """Those of one table. Text stays text, and what is typed keeps its type."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self._table, read = table, {*layout.texts, *layout.numbers}
        self._columns = [column for column in range(len(table.header)) if column not in read]
        self._typed = table.content if isinstance(table.content, TypedColumns) else None
        # The columns that the batches must carry.
        self.extras = [] if self._typed else self._columns
        self._lines: list[Integers] = []
        self._cells: dict[int, list[Any]] = {column: [] for column in self.extras}

    def add(self, batch: Batch, rows: Integers) -> None:
        self._lines.append(batch.lines[rows])
        for column, parts in self._cells.items():
            cells, codes = batch.texts[column]
            cleaned = [cell if type(cell) is TypedNumber else self._table.text(cell) for cell in cells]
            parts.append(np.array(cleaned, object)[codes[rows]])

    def frame(self) -> pd.DataFrame:
        lines = np.concatenate(self._lines)
        if self._typed:
            frame = self._typed.frame(self._columns).iloc[lines - 1].reset_index(drop=True)
        else:
            cells = {column: _as_column(np.concatenate(parts)) for column, parts in self._cells.items()}
            frame = pd.DataFrame(cells, index=range(len(lines)))
        return frame.set_axis(_distinct_names(self._table.header, self._columns), axis="columns")


def _as_column(cells: Any) -> Any:
    """A workbook's column of numbers is one of numbers again."""
    filled = cells[cells != ""]
    if len(filled) and all(type(cell) is TypedNumber for cell in filled):
        return pd.to_numeric(pd.Series([str(cell) or None for cell in cells]), dtype_backend="numpy_nullable")
    return pd.array([str(cell) for cell in cells], dtype="str")


def _distinct_names(header: Sequence[str], columns: Iterable[int]) -> list[str]:
    names: list[str] = []
    for column in columns:
        name = header[column].strip() or f"column_{column + 1}"
        names.append(free_name(name, names))
    return names


def free_name(name: str, taken: Container[str]) -> str:
    """A user's name for a column, which must not displace another."""
    while name in taken:
        name += "_"
    return name


def join_columns(parts: Sequence[pd.DataFrame | int]) -> dict[str, Any]:
    """A number stands for so many rows without any column."""
    frames = [pd.DataFrame(index=range(part)) if isinstance(part, int) else part for part in parts]
    joined = pd.concat(frames, ignore_index=True)
    return {str(name): _without_mixed_types(column).array for name, column in joined.items()}


def _without_mixed_types(column: pd.Series) -> pd.Series:
    """Text among numbers makes all of them text, as Parquet cannot hold both."""
    mixed = column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")
    return column.map(as_text, na_action="ignore") if mixed else column
