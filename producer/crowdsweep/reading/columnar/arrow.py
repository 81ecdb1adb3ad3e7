"""Arrow's arrays as the columns of a batch. They are read from their buffers, since `to_numpy` imports pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from pyarrow import types

from crowdsweep.reading.columnar.batch import Coded
from crowdsweep.reading.sheets import as_text
from crowdsweep_common.arrays import Floats

_BLANKS = ["", "NA", "NaN", "nan"]
# With this for a decimal sign, only whole numbers are read.
_NO_SIGN = "\x01"


def holds_numbers(kind: Any) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind))


def holds_names(kind: Any) -> bool:
    if types.is_dictionary(kind):
        return holds_names(kind.value_type)
    return bool(types.is_integer(kind)) or kind in (pyarrow.string(), pyarrow.large_string(), pyarrow.float64())


def _values(array: Any, kind: type, blank: float) -> Any:
    rows = slice(array.offset, array.offset + len(array))
    valid, data = array.buffers()
    values: Any = np.frombuffer(data, kind, rows.stop)[rows]
    if not array.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows], values, blank)


def as_floats(array: Any) -> Floats:
    exact = array if array.type == pyarrow.float64() else array.cast(pyarrow.float64(), safe=False)
    return np.asarray(_values(exact, np.float64, np.nan))


def as_coded(array: Any) -> Coded:
    encoded = array if types.is_dictionary(array.type) else array.dictionary_encode()
    cells = encoded.dictionary.to_pylist()
    if encoded.dictionary.type != pyarrow.string() or encoded.dictionary.null_count:
        cells = [cell if type(cell) is str else as_text(cell) for cell in cells]
    indices = encoded.indices if encoded.indices.type == pyarrow.int32() else encoded.indices.cast(pyarrow.int32())
    codes = _values(indices, np.int32, len(cells))
    return Coded([*cells, ""] if indices.null_count else cells, codes)


def parse_text(
    data: bytes, separator: str, sign: str | None, width: int, texts: Sequence[int], numbers: Sequence[int]
) -> tuple[dict[int, Coded], dict[int, Floats]] | None:
    """None unless every row is as wide as the header, and every number is plain."""
    kinds = dict.fromkeys(map(str, texts), pyarrow.dictionary(pyarrow.int32(), pyarrow.string()))
    kinds |= dict.fromkeys(map(str, numbers), pyarrow.float64())
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(width)))
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=kinds, include_columns=list(kinds), null_values=_BLANKS, decimal_point=sign or _NO_SIGN
            ),
        ).combine_chunks()
    except (pyarrow.ArrowInvalid, OverflowError):
        return None
    if not len(table):
        return None
    floats = {column: as_floats(table[str(column)].chunk(0)) for column in numbers}
    # Arrow also reads "inf" and "-nan".
    if any(np.count_nonzero(~np.isfinite(floats[column])) > table[str(column)].null_count for column in numbers):
        return None
    return {column: as_coded(table[str(column)].chunk(0)) for column in texts}, floats
