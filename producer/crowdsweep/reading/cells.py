"""A batch of cells as names, numbers and marks, and what each must be."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.reading.layout import Corners
from crowdsweep.reading.sheets import Rows, TypedNumber, as_text, is_name
from crowdsweep.reading.tables import BLANKS, Table
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Built, Shape
from crowdsweep_common.study.marks import UNKNOWN_USER

NO_NAME = UNKNOWN_USER
MAX_COUNT = 1_000_000_000
# NumPy copies an index of 32 bits into one of 64, so a long one is taken in pieces that fit the processor's cache.
_ROWS_AT_A_TIME = 2**16

_PAST_THE_LIMIT = f"is past the limit of {MAX_COORDINATE:g}"
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
# With signs between the thousands, as in 1,234.5 or 1 234,5.
_GROUPED = re.compile(
    r"(?P<whole>[+-]?[1-9]\d{0,2}(?P<grouping>[.,' ])\d{3}(?:(?P=grouping)\d{3})*)"
    r"(?:(?!(?P=grouping))(?P<sign>[.,])(?P<fraction>\d+))?",
    re.ASCII,
)
_PLAIN_CHARACTERS = re.compile("[0-9.-]*")
_WHOLE_CHARACTERS = re.compile("[0-9-]*")
_UNIT = re.compile(r"(?<=[\d.,]) ?(px|pixels?)$", re.IGNORECASE)
# A true minus, three kinds of space and a curly apostrophe.
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")
_OTHER_SIGN = {".": ",", ",": "."}


class Names:
    """Numbers the names of a column as they are met, over all the rows of a source. A blank has NO_NAME."""

    def __init__(self, blanks: Collection[str] = ()) -> None:
        self.number_of = defaultdict(itertools.count().__next__, dict.fromkeys(["", *blanks], NO_NAME))
        self._blanks = len(self.number_of)
        self._met: list[str] = []

    @property
    def met(self) -> list[str]:
        """In the order of their numbers."""
        new = len(self.number_of) - self._blanks - len(self._met)
        newest_first = list(itertools.islice(reversed(self.number_of), new))
        self._met.extend(reversed(newest_first))
        return self._met

    def of_numbers(self, numbers: Integers) -> list[str]:
        met = self.met
        return [met[number] for number in numbers.tolist() if number != NO_NAME]

    def sort(self, numbers: Integers) -> tuple[str, ...]:
        """Give the names that these numbers stand for, sorted, and change each number into its place among them."""
        met = self.met
        pieces = np.array_split(numbers, len(numbers) // _ROWS_AT_A_TIME + 1)
        is_used = np.zeros(len(met) + 1, bool)  # The last entry is that of NO_NAME.
        for piece in pieces:
            is_used[piece.astype(np.intp)] = True
        order = sorted(np.flatnonzero(is_used[:-1]).tolist(), key=met.__getitem__)
        places = np.full(len(met) + 1, NO_NAME, np.int32)
        places[order] = np.arange(len(order))
        if order != list(range(len(order))):
            for piece in pieces:
                piece[:] = places.take(piece)
        return tuple(met[number] for number in order)


class _Number(NamedTuple):
    value: float
    # The decimal sign that the cell has, or that its sign for thousands implies.
    sign: str | None
    # Whether that sign could as well group thousands, as in 1,234.
    is_ambiguous: bool


class NumberReader:
    """Reads numbers as people write them. A source has one decimal sign, which is never guessed."""

    def __init__(self, decimal: str | None) -> None:
        self._decimal = decimal
        # For each decimal sign, the first cell that proves it, and the first in which it could group thousands.
        self._proofs: dict[str, str] = {}
        self._ambiguous: dict[str, str] = {}
        self._takes_points = decimal == "."
        self._has_unusual_sign = False

    def read(self, cell: str, table: Table, line: int, column: int) -> float:
        """NaN for a blank. Raises ValueError, with the problem, for what is no coordinate."""
        sign_is_no_matter = self._takes_points or "." not in cell or type(cell) is TypedNumber
        if sign_is_no_matter and "_" not in cell:
            try:
                value = float(cell)
            except ValueError:
                value = math.nan
            if abs(value) <= MAX_COORDINATE:
                return value
        return self._read_carefully(cell, table, line, column)

    def read_plain(self, cells: Sequence[str]) -> list[float] | None:
        """All at once; None unless each is a plain number or empty."""
        allowed = _PLAIN_CHARACTERS if self._takes_points else _WHOLE_CHARACTERS
        if not allowed.fullmatch("".join(cells)):
            return None
        try:
            return [float(cell or "nan") for cell in cells]
        except ValueError:
            return None

    def _read_carefully(self, cell: str, table: Table, line: int, column: int) -> float:
        text = _UNIT.sub("", cell.translate(_TYPOGRAPHY).strip())
        if text.casefold() in BLANKS:
            return math.nan
        value, sign, is_ambiguous = self._parse(text)
        if abs(value) > MAX_COORDINATE:
            raise ValueError(_PAST_THE_LIMIT)
        if sign is None:
            return value
        if self._decimal and sign != self._decimal:
            raise ValueError(f"does not have the decimal sign {self._decimal!r}")
        examples = self._ambiguous if is_ambiguous else self._proofs
        if sign not in examples:
            examples[sign] = f"{table.place(line, column)} has {cell.strip()!r}"
        self._has_unusual_sign |= sign != _usual_sign(table)
        self._takes_points = self.settled_sign(table) == "."
        return value

    def _parse(self, text: str) -> _Number:
        plain = _PLAIN.fullmatch(text)
        grouped = _GROUPED.fullmatch(text)
        if grouped and (not plain or grouped["grouping"] == _OTHER_SIGN.get(self._decimal or "")):
            whole = grouped["whole"].replace(grouped["grouping"], "")
            sign = grouped["sign"] or _OTHER_SIGN.get(grouped["grouping"])
            return _Number(float(f"{whole}.{grouped['fraction'] or 0}"), sign, is_ambiguous=False)
        if not plain:
            raise ValueError("is not a number")
        sign = next((sign for sign in _OTHER_SIGN if sign in text), None)
        return _Number(float(text.replace(",", ".")), sign, is_ambiguous=bool(grouped))

    def settled_sign(self, table: Table) -> str | None:
        """The decimal sign, once plain numbers that have it can teach nothing more."""
        if self._decimal:
            return self._decimal
        proven = list(self._proofs)
        if proven:
            return proven[0]
        usual = _usual_sign(table)
        return usual if usual in self._ambiguous else None

    def check_decimal_sign(self) -> None:
        """Call after the last row: only the whole table can show what 1,234 means."""
        if self._decimal:
            return
        examples = self._ambiguous | self._proofs
        advice = "Say which sign is the decimal one with --decimal '.' or --decimal ','."
        if len(examples) > 1:
            raise InputError(f"Points and commas are mixed in numbers: {examples['.']}, but {examples[',']}. {advice}")
        if self._has_unusual_sign and not self._proofs:
            [example] = examples.values()
            raise InputError(f"{example}, which is ambiguous: a decimal, or thousands? {advice}")


def _usual_sign(table: Table) -> str:
    return "," if table.separator == ";" else "."


class _Problem(NamedTuple):
    row: int
    column: int
    # Completes a sentence that starts with the cell's value.
    text: str


class Cells:
    """Reads the columns of a batch, and notes what is wrong. A row counts once, under its first problem."""

    def __init__(self, table: Table, rows: Rows, reader: NumberReader) -> None:
        self._table = table
        self._rows = rows
        self._reader = reader
        self._is_bad = np.zeros(len(rows.lines), bool)
        # The first row with each kind of problem.
        self._problems: list[_Problem] = []

    def place(self, row: int, column: int | None = None) -> str:
        return self._table.place(int(self._rows.lines[row]), column)

    def note(self, flags: Flags, column: int, problem: str) -> None:
        """The flagged rows are bad, because their cell in this column has this problem."""
        if flags.any():
            self._problems.append(_Problem(int(flags.argmax()), column, problem))
            self._is_bad |= flags

    def good(self) -> Flags:
        """The rows without a problem. Stops at the first bad row, unless bad rows are to be skipped."""
        if self._problems:
            row, column, problem = min(self._problems, key=lambda each: each.row)
            if column in self._rows.numbers:
                cell = as_text(self._rows.numbers[column][row])
            else:
                cell = self._rows.texts[column].cell(row)
            line = int(self._rows.lines[row])
            self._table.reject_cell(line, column, cell.strip(), problem, int(self._is_bad.sum()))
        return ~self._is_bad

    def names(self, column: int | str | None, names: Names) -> Integers:
        """Each row's number among the names. Text, in place of a column's position, is the name on every row."""
        if not isinstance(column, int):
            return np.full(len(self._is_bad), names.number_of[(column or "").strip()], np.int32)
        cells, codes = self._rows.texts[column]
        if not "".join(cells).isascii():
            is_broken = np.array([bool(cell.strip()) and not is_name(cell) for cell in cells])
            self.note(is_broken[codes], column, "is not UTF-8 text")
        numbers = np.fromiter(map(names.number_of.__getitem__, self._table.texts(cells)), np.int32)
        return numbers.take(codes)

    def texts(self, column: int) -> Any:
        """An array of objects, with None for a blank."""
        cells, codes = self._rows.texts[column]
        stripped = [None if cell.casefold() in BLANKS else cell for cell in map(str.strip, cells)]
        return np.array(stripped, object)[codes]

    def numbers(self, column: int) -> Floats:
        """NaN for a blank."""
        cells = self._rows.numbers[column]
        if isinstance(cells, np.ndarray):
            values = cells
        else:
            values = np.array(self._reader.read_plain(cells) or self._each_number(column))
        self.note((values > MAX_COORDINATE) | (values < -MAX_COORDINATE), column, _PAST_THE_LIMIT)
        return values

    def _each_number(self, column: int) -> list[float]:
        values: list[float] = []
        rows_with: defaultdict[str, list[int]] = defaultdict(list)
        for line, cell in zip(self._rows.lines.tolist(), self._rows.numbers[column], strict=True):
            try:
                values.append(self._reader.read(cell, self._table, line, column))
            except ValueError as problem:
                rows_with[str(problem)].append(len(values))
                values.append(math.nan)
        for text, rows in rows_with.items():
            self.note(np.bincount(rows, minlength=len(values)) > 0, column, text)
        return values

    def counts(self, column: int) -> Floats:
        """Whole numbers, with NaN for a blank."""
        values = self.numbers(column)
        self.note(values < 0, column, "is not a whole number of 0 or more")
        fraction = "is not a whole number (if its sign groups thousands, name the other sign with --decimal)"
        self.note(np.floor(values) < values, column, fraction)
        self.note(values > MAX_COUNT, column, f"is past the limit of {MAX_COUNT:,}")
        return values

    def marks(self, columns: Sequence[int], corners: Corners | None, shape: Shape, unmarked: Flags) -> Built:
        """The geometry of each row, which must fill all of these columns or none. The `unmarked` rows are blank."""
        if not columns:
            return Built(shape.blanks(len(unmarked)), [], np.zeros_like(unmarked))
        if shape.is_text:
            values = [np.where(unmarked, np.array(None), self.texts(column)) for column in columns]
            blanks = [~each.astype(bool) for each in values]
        else:
            values = [self.numbers(column) for column in columns]
            if unmarked.any():
                values = [np.where(unmarked, np.nan, each) for each in values]
            blanks = [np.isnan(each) for each in values]

        marked = ~np.logical_and.reduce(blanks)
        others = "the other coordinate is" if len(columns) == 2 else "the rest of the mark is"
        for column, blank in zip(columns, blanks, strict=True):
            self.note(blank & marked, column, f"is blank, but {others} not")
        if corners:
            values = self._box_from(corners, values, columns, shape)
        built = shape.build(values[: len(shape.columns)])
        for rows, at, problem in built.problems:
            self.note(rows, columns[at], problem)
        return built

    def _box_from(self, corners: Corners, values: list[Floats], columns: Sequence[int], shape: Shape) -> list[Floats]:
        box = corners.box(values)
        problem = "is not past the other corner" if corners.has_far_corner else "is not above 0, as an extent must be"
        for column, sizes in zip(columns[2:], box[2:], strict=True):
            # A box of no size still has a centre.
            self.note(sizes <= 0 if shape.has_area else sizes < 0, column, problem)
        return box
