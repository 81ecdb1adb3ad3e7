"""Arrow's arrays as columns of rows. They are read from their buffers, since `to_numpy` imports pandas."""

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


def _values(array: Any, kind: Any, blank: float) -> Any:
    array = array if array.type == kind else array.cast(kind, safe=False)
    rows = slice(array.offset, array.offset + len(array))
    valid, data = array.buffers()
    values: Any = np.frombuffer(data, str(kind), rows.stop)[rows]
    if not array.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows], values, blank)


def as_numbers(column: Any) -> Floats | list[str]:
    if types.is_integer(column.type) or types.is_floating(column.type):
        return np.concatenate([_values(chunk, pyarrow.float64(), np.nan) for chunk in column.chunks if len(chunk)])
    return list(map(as_text, column.to_pylist()))


def as_texts(column: Any) -> Texts:
    try:
        encoded = (column if types.is_dictionary(column.type) else column.dictionary_encode()).combine_chunks()
    except pyarrow.ArrowNotImplementedError:
        return Texts.of(list(map(as_text, column.to_pylist())))
    cells = [cell if type(cell) is str else as_text(cell) for cell in encoded.dictionary.to_pylist()]
    return Texts([*cells, ""] if encoded.null_count else cells, _values(encoded.indices, pyarrow.int32(), len(cells)))


def parse_lines(data: bytes, first_line: int, separator: str, width: int, asked: Asked) -> Rows | None:
    """None unless every row is as wide as the header, and every number is plain."""
    texts = [*asked.texts, *asked.optional]
    kinds = dict.fromkeys(map(str, texts), pyarrow.dictionary(pyarrow.int32(), pyarrow.string()))
    kinds |= dict.fromkeys(map(str, asked.numbers), pyarrow.float64())
    names, sign = list(map(str, range(width))), asked.decimal_sign() or _NO_SIGN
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
    # Arrow also reads "inf" and "-nan".
    if any(np.count_nonzero(~np.isfinite(own)) > table[str(at)].null_count for at, own in numbers.items()):
        return None
    return Rows(first_line + np.arange(len(table)), {at: as_texts(table[str(at)]) for at in texts}, numbers)
