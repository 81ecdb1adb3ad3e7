"""The cells of some rows as names, numbers and marks, and what each must be."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from crowdsweep.reading.layout import Corners
from crowdsweep.reading.sheets import Rows, TypedNumber, as_text, is_name
from crowdsweep.reading.tables import BLANKS, Table
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Built, Shape
from crowdsweep_common.study.marks import UNKNOWN_USER

# Numbers as people write them. One table uses one decimal sign, and a doubt is never guessed.

PAST_THE_LIMIT = f"is past the limit of {MAX_COORDINATE:g}"

_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?", re.ASCII)
_PLAIN_CHARACTERS, _WHOLE_CHARACTERS = re.compile("[0-9.-]*"), re.compile("[0-9-]*")
_UNIT = re.compile(r"(?<=[\d.,]) ?(px|pixels?)$", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")
_OTHER_SIGN = {".": ",", ",": "."}


def _usual_sign(table: Table) -> str:
    return "," if table.separator == ";" else "."


class NumberReader:
    def __init__(self, decimal: str | None) -> None:
        self._decimal = decimal
        # For each decimal sign, the first cell that proves it, and the first that could group thousands.
        self._proofs: dict[str, str] = {}
        self._doubts: dict[str, str] = {}
        self._takes_points = decimal == "."
        self._has_unusual_sign = False

    def read(self, cell: str, table: Table, line: int, column: int) -> float:
        """NaN for a blank. Raises ValueError, with the problem, for what is no coordinate."""
        if (self._takes_points or "." not in cell or type(cell) is TypedNumber) and "_" not in cell:
            try:
                if abs(value := float(cell)) <= MAX_COORDINATE:
                    return value
            except ValueError:
                pass
        return self._read_carefully(cell, table, line, column)

    def read_plain(self, cells: Sequence[str]) -> list[float] | None:
        """All at once; None unless each is a plain number or empty."""
        if not (_PLAIN_CHARACTERS if self._takes_points else _WHOLE_CHARACTERS).fullmatch("".join(cells)):
            return None
        try:
            return [float(cell or "nan") for cell in cells]
        except ValueError:
            return None

    def _read_carefully(self, cell: str, table: Table, line: int, column: int) -> float:
        text = _UNIT.sub("", cell.translate(_TYPOGRAPHY).strip())
        if text.casefold() in BLANKS:
            return math.nan
        plain, grouped = _PLAIN.fullmatch(text), _GROUPED.fullmatch(text)
        if grouped and (not plain or grouped[2] == _OTHER_SIGN.get(self._decimal or "")):
            sign = grouped[3] or _OTHER_SIGN.get(grouped[2])
            value, plain = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or 0}"), None
        elif plain:
            sign = next((sign for sign in _OTHER_SIGN if sign in text), None)
            value = float(text.replace(",", "."))
        else:
            raise ValueError("is not a number")
        if abs(value) > MAX_COORDINATE:
            raise ValueError(PAST_THE_LIMIT)
        if sign and self._decimal and sign != self._decimal:
            raise ValueError(f"does not have the decimal sign {self._decimal!r}")
        if sign:
            seen = self._doubts if plain and grouped else self._proofs
            if sign not in seen:
                seen[sign] = f"{table.place(line, column)} has {cell.strip()!r}"
            self._has_unusual_sign |= sign != _usual_sign(table)
            self._takes_points = self.settled_sign(table) == "."
        return value

    def settled_sign(self, table: Table) -> str | None:
        """The decimal sign, once plain numbers that have it can teach nothing more."""
        usual = _usual_sign(table)
        return self._decimal or next(iter(self._proofs), usual if usual in self._doubts else None)

    def check_decimal_sign(self) -> None:
        """Call after the last row: only the whole table can show what 1,234 means."""
        if self._decimal:
            return
        seen = self._doubts | self._proofs
        advice = "Say which sign is the decimal one with --decimal '.' or --decimal ','."
        if len(seen) > 1:
            raise InputError(f"Points and commas are mixed in numbers: {seen['.']}, but {seen[',']}. {advice}")
        if self._has_unusual_sign and not self._proofs:
            raise InputError(f"{next(iter(seen.values()))}, which is ambiguous: a decimal, or thousands? {advice}")


NO_NAME = UNKNOWN_USER
MAX_COUNT = 1_000_000_000


class Names:
    """Numbers the names as they are met, over all the rows of a source."""

    def __init__(self, blanks: Collection[str] = ()) -> None:
        self._blanks = dict.fromkeys(["", *blanks], NO_NAME)
        self.number_of = defaultdict(itertools.count().__next__, self._blanks)

    @property
    def met(self) -> list[str]:
        return list(self.number_of)[len(self._blanks) :]

    def sort(self, numbers: Integers) -> tuple[tuple[str, ...], Integers]:
        """The names that these numbers stand for, sorted, and the numbers as places among them."""
        met = self.met
        used = np.zeros(len(met) + 1, bool)
        used[numbers] = True
        order = sorted(np.flatnonzero(used[:-1]).tolist(), key=met.__getitem__)
        places = np.full(len(met) + 1, NO_NAME, np.int32)
        places[order] = np.arange(len(order))
        return tuple(map(met.__getitem__, order)), places.take(numbers)


class Cells:
    """Notes what is wrong as it reads. A row counts once, under the first problem that is noted for it."""

    def __init__(self, table: Table, rows: Rows, reader: NumberReader) -> None:
        self._table, self._rows, self._reader = table, rows, reader
        self._bad = np.zeros(len(rows.lines), bool)
        self._firsts: list[tuple[int, int, str]] = []

    def place(self, row: int, column: int | None = None) -> str:
        return self._table.place(int(self._rows.lines[row]), column)

    def note(self, flags: Flags, column: int, problem: str) -> None:
        if flags.any():
            self._firsts.append((int(flags.argmax()), column, problem))
            self._bad |= flags

    def good(self) -> Flags:
        """Stops at the first bad row, unless bad rows are to be skipped."""
        if self._firsts:
            rows, (row, column, problem) = self._rows, min(self._firsts, key=lambda first: first[0])
            cell = as_text(rows.numbers[column][row]) if column in rows.numbers else rows.texts[column].cell(row)
            self._table.reject_cell(int(rows.lines[row]), column, cell.strip(), problem, int(self._bad.sum()))
        return ~self._bad

    def names(self, column: int | str | None, names: Names) -> Integers:
        """In place of a column's position, text is the name on every row."""
        if not isinstance(column, int):
            return np.full(len(self._bad), names.number_of[(column or "").strip()], np.int32)
        cells, codes = self._rows.texts[column]
        if not "".join(cells).isascii():
            self.note(np.array([not is_name(f"-{cell}") for cell in cells])[codes], column, "is not UTF-8 text")
        return np.fromiter(map(names.number_of.__getitem__, self._table.texts(cells)), np.int32).take(codes)

    def numbers(self, column: int) -> Floats:
        """NaN for a blank."""
        cells = self._rows.numbers[column]
        plain = cells if isinstance(cells, np.ndarray) else self._reader.read_plain(cells)
        values = np.asarray(self._each_number(column) if plain is None else plain)
        self.note(np.abs(values) > MAX_COORDINATE, column, PAST_THE_LIMIT)
        return values

    def _each_number(self, column: int) -> list[float]:
        values: list[float] = []
        problems = defaultdict(list)
        for line, cell in zip(self._rows.lines.tolist(), self._rows.numbers[column], strict=True):
            try:
                values.append(self._reader.read(cell, self._table, line, column))
            except ValueError as problem:
                problems[str(problem)].append(len(values))
                values.append(math.nan)
        for text, rows in problems.items():
            self.note(np.bincount(rows, minlength=len(values)) > 0, column, text)
        return values

    def counts(self, column: int) -> Floats:
        values = self.numbers(column)
        self.note(values < 0, column, "is not a whole number of 0 or more")
        fraction = "is not a whole number (if its sign groups thousands, name the other sign with --decimal)"
        self.note(np.floor(values) < values, column, fraction)
        self.note(values > MAX_COUNT, column, f"is past the limit of {MAX_COUNT:,}")
        return values

    def marks(self, columns: Sequence[int], corners: Corners | None, shape: Shape, unmarked: Flags) -> Built:
        """A row has all of the columns, or none. The `unmarked` rows' are taken as blank."""
        if not columns:
            return Built(shape.blanks(len(unmarked)), [], np.zeros_like(unmarked))
        values = [self.texts(column) if shape.is_text else self.numbers(column) for column in columns]
        if unmarked.any():
            values = [np.where(unmarked, np.array(None if shape.is_text else np.nan), each) for each in values]
        blanks = [~each.astype(bool) if shape.is_text else np.isnan(each) for each in values]
        marked = ~np.logical_and.reduce(blanks)
        others = "the other coordinate is" if len(columns) == 2 else "the rest of the mark is"
        for column, blank in zip(columns, blanks, strict=True):
            self.note(blank & marked, column, f"is blank, but {others} not")
        if corners:
            values = corners.box(values)
            problem = (
                "is not past the other corner" if corners.has_far_corner else "is not above 0, as an extent must be"
            )
            for column, sizes in zip(columns[2:], values[2:], strict=True):
                self.note(sizes <= 0 if shape.has_area else sizes < 0, column, problem)
        built = shape.build(values[: len(shape.columns)])
        for rows, column, problem in built.problems:
            self.note(rows, columns[column], problem)
        return built

    def texts(self, column: int) -> Any:
        """None for a blank."""
        cells, codes = self._rows.texts[column]
        return np.array([None if cell.casefold() in BLANKS else cell for cell in map(str.strip, cells)], object)[codes]
