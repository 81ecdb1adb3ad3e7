"""Writes tables as CSV or Parquet. Every CSV file of the product is made by `csv_lines`.

The cells are those that Python's `csv` module and pandas would write: numbers with the digits of `repr`, a blank for a
missing value, and quotes only where they are needed. Those two look at each cell in turn, and take minutes over ten
million rows. Here a whole column is spelled at once.

Users' names stay text in a spreadsheet: one that would start a formula gets an apostrophe, which reading takes off.
"""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from crowdsweep.writing.files import PathLike, replacing
from crowdsweep_common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# A list of values, a NumPy array or a pandas Series.
Column = Any
# Some rows of one: an array if they are numbers, and otherwise a list.
Values = Any

_ROWS_AT_A_TIME = 2_500
# Names that already start with apostrophes get one more, so that no two names collide.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
# Outside this range `repr` writes an exponent.
_LEAST_PLAIN = 1e-4
_MOST_PLAIN = 1e16


def table_paths(*paths: PathLike | None) -> list[Path]:
    """The paths that are given, checked before any work is done."""
    given = [Path(path) for path in paths if path is not None]
    for path in given:
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"{path} must end in .csv or .parquet.")
    return given


def write_table(table: "pd.DataFrame", path: PathLike, kept: Container[str] = (), private: bool = False) -> None:
    """As CSV or Parquet, by the suffix. See `csv_lines` for `kept`, and `replacing` for `private`."""
    with replacing(Path(path), "wb", private=private) as file:
        if Path(path).suffix.lower() == ".parquet":
            table.to_parquet(file, index=False)
        else:
            file.writelines(csv_lines(columns_of(table), kept))


def print_csv(table: "pd.DataFrame", file: IO[str], kept: Container[str] = ()) -> None:
    for lines in csv_lines(columns_of(table), kept):
        file.write(lines.decode())


def columns_of(table: "pd.DataFrame") -> dict[str, Column]:
    columns = {}
    for name, column in table.items():
        if column.dtype.kind in "Mm":
            # Whether times are written with the dates depends on the whole column.
            column = column.astype(str).where(column.notna())
        columns[str(name)] = column
    return columns


def csv_lines(columns: Mapping[str, Column], kept: Container[str] = (), header: bool = True) -> Iterator[bytes]:
    """A table as UTF-8, many whole lines at a time. Leave out the `header` to add rows to a file.

    The `kept` columns were copied from an input as text. In them -1.5 is a number, and not a name to protect.

    >>> b"".join(csv_lines({"image": ["a,b", "=1"], "x": [0.5, None]}))
    b'image,x\\n"a,b",0.5\\n\\'=1,\\n'
    """
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise ValueError("The columns of a table must be equally long.")
    if header:
        yield _lines({name: [name] for name in columns}, kept=())
    for first in range(0, max(lengths, default=0), _ROWS_AT_A_TIME):
        rows = slice(first, first + _ROWS_AT_A_TIME)
        yield _lines({name: _values(column, rows) for name, column in columns.items()}, kept)


def csv_rows(rows: Iterable[Sequence[object]]) -> bytes:
    """The lines of a few rows that are equally long. A header is just such a row."""
    columns = {str(place): column for place, column in enumerate(zip(*rows, strict=True))}
    return b"".join(csv_lines(columns, header=False))


def _lines(columns: Mapping[str, Values], kept: Container[str]) -> bytes:
    parts = []
    for are_numbers, names in groupby(columns, lambda name: isinstance(columns[name], np.ndarray)):
        if are_numbers:
            parts.append(_number_cells([columns[name] for name in names]))
        else:
            parts += [_cells(columns[name], _kept_cell if name in kept else _name_cell) for name in names]
    if len(columns) == 1:
        # A reader would skip an empty line.
        parts = [[cell or b'""' for cell in parts[0]]]
    return b"\n".join(map(b",".join, zip(*parts, strict=True))) + b"\n"


def _values(column: Column, rows: slice) -> Values:
    """Some rows of a column."""
    if not hasattr(column, "iloc"):
        part = column[rows]
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        part = column.to_numpy()[rows]
    else:
        part = column.array[rows].to_numpy(object, na_value=None)
    if isinstance(part, np.ndarray):
        if part.dtype == np.float64 or part.dtype.kind in "iu":
            return part
        if part.dtype.kind in "OU":
            part = part.tolist()
    if _types_of(part) == {float}:
        return np.array(part, float)
    return list(part)


def _types_of(values: Iterable[object]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _number_cells(columns: Sequence[NDArray[Any]]) -> list[bytes]:
    """For each row, its cells of these columns with commas between them, which is just how JSON spells a list."""
    rows = list(zip(*map(_for_json, columns), strict=True))
    return msgspec.json.encode(rows)[2:-2].split(b"],[")


def _for_json(numbers: NDArray[Any]) -> list[Any]:
    """msgspec finds the digits of `repr` in a fifth of the time, but has its own exponents, and no NaN."""
    values: list[Any] = numbers.tolist()
    sizes = np.abs(numbers)
    is_plain = (sizes == 0) | ((sizes >= _LEAST_PLAIN) & (sizes < _MOST_PLAIN))
    for row in np.flatnonzero(~is_plain).tolist():
        values[row] = msgspec.Raw(_cell(values[row], _name_cell))
    return values


def _cells(values: Values, text_cell: Callable[[str], bytes]) -> list[bytes]:
    if _types_of(values) in ({str}, {int}, {bool}):
        # Names repeat, so each is spelled once.
        cell_of = {value: _cell(value, text_cell) for value in set(values)}
        return list(map(cell_of.__getitem__, values))
    return [_cell(value, text_cell) for value in values]


def _cell(value: object, text_cell: Callable[[str], bytes]) -> bytes:
    if isinstance(value, str):
        return text_cell(value)
    if value is None or (isinstance(value, float | np.floating) and value != value):
        return b""
    return _quoted(str(value))


def _name_cell(text: str) -> bytes:
    return _quoted(protect(text))


def _kept_cell(text: str) -> bytes:
    if _SIGNED_NUMBER.fullmatch(text):
        return _quoted(text)
    return _name_cell(text)


def _quoted(text: str) -> bytes:
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()


def protect(name: str) -> str:
    """A name as a cell that no spreadsheet takes for a formula."""
    if _FORMULA.match(name):
        return "'" + name
    return name


def unprotect(cell: str) -> str:
    """The name that `protect` made this cell of."""
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    return cell
