"""Columns of numbers, and what each kind of number must be."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdsweep.reading.columnar.batch import BadRows, Batch
from crowdsweep.reading.coordinates import MAX_COORDINATE, PAST_THE_LIMIT, CoordinateReader
from crowdsweep_common.arrays import Floats

# Far above the size at which an area would underflow.
MIN_EXTENT = 1e-15
MAX_COUNT = 1_000_000_000


def read_numbers(batch: Batch, column: int, reader: CoordinateReader, bad: BadRows) -> Floats:
    """NaN for a blank."""
    cells = batch.numbers[column]
    plain = cells if isinstance(cells, np.ndarray) else reader.read_plain(cells)
    values = _read_each(batch, column, reader, bad) if plain is None else np.asarray(plain)
    bad.note(np.abs(values) > MAX_COORDINATE, column, PAST_THE_LIMIT)
    return values


def _read_each(batch: Batch, column: int, reader: CoordinateReader, bad: BadRows) -> Floats:
    cells: Any = batch.numbers[column]
    values: list[float] = []
    problems = defaultdict(list)
    for line, cell in zip(batch.lines.tolist(), cells, strict=True):
        try:
            values.append(reader.read(cell, batch.table, line, column))
        except ValueError as problem:
            problems[str(problem)].append(len(values))
            values.append(math.nan)
    for text, rows in problems.items():
        bad.note(np.bincount(rows, minlength=len(values)) > 0, column, text)
    return np.array(values)


def read_geometry(batch: Batch, columns: Sequence[int], reader: CoordinateReader, bad: BadRows) -> Floats:
    """From the columns of x, y and the extents. A row has all of them, or none."""
    values = [read_numbers(batch, column, reader, bad) for column in columns]
    blanks = [np.isnan(each) for each in values]
    marked = ~np.logical_and.reduce(blanks)
    others = "the other coordinate is" if len(columns) == 2 else "the rest of the mark is"
    for column, blank in zip(columns, blanks, strict=True):
        bad.note(blank & marked, column, f"is blank, but {others} not")
    for column, extents in zip(columns[2:], values[2:], strict=True):
        bad.note(extents <= 0, column, "is not above 0, as an extent must be")
        bad.note(extents < MIN_EXTENT, column, f"is below the least extent, {MIN_EXTENT:g}")
    return np.column_stack(values)


def read_counts(batch: Batch, column: int, reader: CoordinateReader, bad: BadRows) -> Floats:
    values = read_numbers(batch, column, reader, bad)
    bad.note(values < 0, column, "is not a whole number of 0 or more")
    fraction = "is not a whole number (if its sign groups thousands, name the other sign with --decimal)"
    bad.note(np.floor(values) < values, column, fraction)
    bad.note(values > MAX_COUNT, column, f"is past the limit of {MAX_COUNT:,}")
    return values
