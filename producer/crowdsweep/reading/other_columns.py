"""--keep-columns: the columns of a table that say nothing of the marks, kept as they are for the labelled marks."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.reading.formats.typed import Typed
from crowdsweep.reading.sheets import Rows, TypedNumber, as_text
from crowdsweep.reading.tables import Table
from crowdsweep_common.arrays import Flags


def other_columns(table: Table, columns: Sequence[int], read: Sequence[tuple[Rows, Flags]]) -> pd.DataFrame:
    """For the rows that were kept. Text stays text, and what is typed keeps its type."""
    lines = np.concatenate([rows.lines[kept] for rows, kept in read])
    found: dict[str, Any] = {}
    for at in columns:
        if isinstance(table.sheet, Typed):
            values = _with_its_type(table.sheet.column(at))[lines - 1]
        else:
            values = _as_column(np.concatenate([_cleaned(table, rows, at)[kept] for rows, kept in read]))
        found[free_name(table.header[at].strip() or f"column_{at + 1}", found)] = values
    return pd.DataFrame(found, index=range(len(lines)))


def _with_its_type(column: Any) -> Any:
    if isinstance(column, list):
        return pd.array(column)
    if isinstance(column, pd.Series):
        return column.array
    return pd.arrays.ArrowExtensionArray(column)


def _cleaned(table: Table, rows: Rows, column: int) -> Any:
    """Each row's cell as text, unless a workbook holds it as a number."""
    cells, codes = rows.texts[column]
    return np.array([cell if type(cell) is TypedNumber else table.text(cell) for cell in cells], object)[codes]


def _as_column(cells: Any) -> Any:
    """A workbook's column of numbers is one of numbers again."""
    filled = cells[cells != ""]
    if len(filled) and all(type(cell) is TypedNumber for cell in filled):
        return pd.to_numeric(pd.Series([str(cell) or None for cell in cells]), dtype_backend="numpy_nullable")
    return pd.array([str(cell) for cell in cells], dtype="str")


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
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer"):
        return column.map(as_text, na_action="ignore")
    return column
