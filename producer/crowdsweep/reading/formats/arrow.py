"""Arrow's columns as batches of rows. This is apart so that only the tables that need pyarrow wait for its import."""

from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from pyarrow import types

from crowdsweep.reading.sheets import Asked, Rows, Texts, as_text
from crowdsweep_common.arrays import Floats

_BLANKS = ["", "NA", "NaN", "nan"]
# With this for a decimal sign, only whole numbers are read.
_NO_SIGN = "\x01"
_TEXT = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())


def parse_lines(data: bytes, separator: str, width: int, asked: Asked) -> Rows | None:
    """Lines of CSV, numbered from 0. None unless every row is as wide as the header, and every number is plain."""
    texts = [*asked.texts, *asked.optional]
    kinds = {str(at): _TEXT for at in texts} | {str(at): pyarrow.float64() for at in asked.numbers}
    names = [str(at) for at in range(width)]
    sign = asked.decimal_sign() or _NO_SIGN
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=kinds, include_columns=list(kinds), null_values=_BLANKS, decimal_point=sign
            ),
        )
    except (pyarrow.ArrowInvalid, OverflowError):
        return None
    numbers = {at: as_numbers(table[str(at)]) for at in asked.numbers}
    for at, values in numbers.items():
        if np.count_nonzero(np.isfinite(values)) + table[str(at)].null_count < len(table):
            return None  # Arrow also reads "inf" and "-nan".
    return Rows(np.arange(len(table)), {at: as_texts(table[str(at)]) for at in texts}, numbers)


def as_numbers(column: Any) -> Floats | list[str]:
    """With NaN for a blank. A column of another type gives its cells as text."""
    if types.is_integer(column.type) or types.is_floating(column.type):
        values: Floats = _values(column, pyarrow.float64(), np.nan)
        return values
    return [as_text(cell) for cell in column.to_pylist()]


def as_texts(column: Any) -> Texts:
    try:
        if not types.is_dictionary(column.type):
            column = column.dictionary_encode()
        encoded = _in_one_piece(column)
    except pyarrow.ArrowNotImplementedError:
        return Texts.of([as_text(cell) for cell in column.to_pylist()])
    cells = encoded.dictionary.to_pylist()
    if not types.is_string(encoded.dictionary.type) or encoded.dictionary.null_count:
        cells = [as_text(cell) for cell in cells]
    codes = _values(encoded.indices, pyarrow.int32(), blank=len(cells))
    if encoded.null_count:
        cells.append("")
    return Texts(cells, codes)


def release_memory() -> None:
    """Arrow's allocator keeps what it has freed, which NumPy could then not use."""
    pyarrow.default_memory_pool().release_unused()


def _in_one_piece(column: Any) -> Any:
    if not isinstance(column, pyarrow.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _values(column: Any, kind: Any, blank: float) -> Any:
    """Straight from the buffers, since `to_numpy` would import pandas."""
    array = _in_one_piece(column)
    if array.type != kind:
        array = array.cast(kind, safe=False)
    rows = slice(array.offset, array.offset + len(array))
    valid_bits, data = array.buffers()
    values: Any = np.frombuffer(data, str(kind), rows.stop)[rows]
    if not array.null_count:
        return values
    is_valid = np.unpackbits(np.frombuffer(valid_bits, np.uint8), bitorder="little")[rows]
    return np.where(is_valid.view(bool), values, blank)
