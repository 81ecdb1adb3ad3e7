"""The one reader of tables: finds the header and the columns, and names what is wrong with a row."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from crowdsweep.reading.formats.text import open_delimited
from crowdsweep.reading.formats.typed import open_frame, open_parquet
from crowdsweep.reading.formats.workbook import open_workbook
from crowdsweep.reading.sheets import FORMATS, UNREADABLE, Asked, Row, Rows, Sheet, open_bytes, reading_errors
from crowdsweep.writing.tables import unprotect
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.log import log

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
# A header is a row that has, for each entry, a column under one of its names.
Wanted = Sequence[Sequence[str]]

# How programs write a missing value, in lower case.
BLANKS = {"", "na", "nan", "n/a", "#n/a", "null", "none"}

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
# More would keep the garbage collector busy.
_ROWS_AT_A_TIME = 2_048


@lru_cache(maxsize=1_000)
def header_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces and a leading comment sign."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).lstrip("#").casefold()


class OwnFile(str):
    """The path of a table that crowdsweep wrote, whatever the encoding and the decimal sign of the user's own."""


class MissingColumnsError(InputError):
    def __init__(self, message: str, missing: Sequence[str], found: Sequence[str]) -> None:
        super().__init__(message)
        self.missing = missing
        self.found = {header_key(name) for name in found}


class EmptyTableError(InputError):
    """There is not even a header."""


class Skipped:
    """The bad rows of one source, which may be several tables. Unless they are allowed, the first is an error."""

    def __init__(self, allowed: bool) -> None:
        self._allowed = allowed
        self.count = 0
        self._first: tuple[str, int, str] | None = None

    def add(self, table: str, line: int, message: str, rows: int = 1) -> None:
        if not self._allowed:
            raise InputError(f"{message} Mend it, or drop such rows with --skip-bad-rows.")
        self.count += rows
        self._first = min(filter(None, [self._first, (table, line, message)]))

    def report(self) -> None:
        if self._first:
            log.warning(f"Skipped {counted(self.count, 'bad row')}. The first: {self._first[2]}")


class Table:
    def __init__(
        self, name: str, sheets: Sequence[Sheet], wanted: Wanted, skipped: Skipped, others: Iterable[Wanted] = ()
    ) -> None:
        self.name, self.skipped = name, skipped
        self.sheet, self._header_row = _find_header(name, sheets, wanted, others)
        self.header, self.separator = self.sheet.head[self._header_row], self.sheet.separator

    def has(self, wanted: Wanted) -> bool:
        return not _missing(self.header, wanted)

    def column(self, name: str, exact_wins: bool = False) -> int | None:
        """The position of a column. `exact_wins` lets a name that the user typed settle x against X."""
        matches = [i for i, cell in enumerate(self.header) if header_key(cell) == header_key(name)]
        if exact_wins and self.header.count(name) == 1:
            return self.header.index(name)
        if len(matches) > 1:
            raise InputError(
                f"{self.name} has {len(matches)} columns that could be {name!r}: "
                f"{name_some([self.header[i] for i in matches])}. Remove or rename all but one."
            )
        return matches[0] if matches else None

    def required_column(self, name: str, exact_wins: bool = False) -> int:
        position = self.column(name, exact_wins)
        if position is None:
            raise _missing_columns(self.name, [name], self.header)
        return position

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        """Numbered rows as wide as the header, without blank rows and repeats of the header."""
        return self._well_formed(self.sheet.rows(self._header_row, columns), columns)

    def records(self, names: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
        """The same rows, as the text in these columns."""
        columns = {name: self.required_column(name, True) for name in names}
        for line, cells in self.rows(list(columns.values())):
            yield line, {name: self.text(cells[at]) for name, at in columns.items()}

    def read(self, asked: Asked) -> Iterator[Rows]:
        """The same rows, many at a time, though perhaps with blank ones."""
        for part in self.sheet.parts(self._header_row, asked):
            if isinstance(part, Rows):
                yield part
            else:
                lists = _in_lists(self._well_formed(part, [*asked.texts, *asked.numbers]))
                yield from (Rows.of(some, asked) for some in lists)

    def _well_formed(self, rows: Iterator[Row], columns: Sequence[int]) -> Iterator[Row]:
        header, first = self.header, columns[0]
        width, needed, first_name = len(header), max(columns) + 1, header[first]
        for line, cells in rows:
            if len(cells) != width or not cells[first].strip() or cells[first] == first_name:
                if not "".join(cells).strip() or cells == header:
                    continue
                if len(cells) < needed or "".join(cells[width:]).strip():
                    split = len(cells) > width and self.separator == ","
                    hint = " Are decimal commas or commas in a name unquoted?" if split else ""
                    shown = self.separator.join(cells)[:80]
                    problem = f"{shown!r} has {len(cells)} cells, and the header {width}.{hint}"
                    self.skipped.add(self.name, line, f"{self.place(line)}: {problem}")
                    continue
            yield line, cells

    def text(self, cell: str) -> str:
        return unprotect(cell.strip()) if self.sheet.protected else cell.strip()

    def texts(self, cells: Sequence[str]) -> Iterator[str]:
        """The `text` of each, more quickly."""
        return map(self.text if "'" in "".join(cells) else str.strip, cells)

    def place(self, line: int, column: int | None = None) -> str:
        row = f"{self.name}, {self.sheet.place(line)}"
        return row if column is None else f"{row}, column {self.header[column].strip()!r}"

    def reject_cell(self, line: int, column: int, cell: str, problem: str, rows: int = 1) -> None:
        self.skipped.add(self.name, line, f"{self.place(line, column)}: {cell[:80]!r} {problem}.", rows)


def _in_lists(rows: Iterator[Row]) -> Iterator[list[Row]]:
    for first in rows:
        some = [first]
        try:
            some.extend(itertools.islice(rows, _ROWS_AT_A_TIME))
        finally:
            yield some  # Also before an error, as the first fault of the file may be in these.


def _missing_columns(name: str, missing: Sequence[str], cells: Sequence[str]) -> MissingColumnsError:
    found = [cell.strip() for cell in cells if cell.strip()]
    message = f"{name} has no column {' or '.join(map(repr, missing))}. Its columns are {name_some(found, 30)}."
    if any("\0" in cell for cell in found):
        message = f"{name} is not a table of text in this encoding. If it is UTF-16, say so with --encoding."
    return MissingColumnsError(message, missing, found)


def _missing(cells: Sequence[str], wanted: Wanted) -> list[str]:
    keys = {header_key(cell) for cell in cells if len(cell) < 200}
    return [names[0] for names in wanted if keys.isdisjoint(map(header_key, names))]


def _find_header(name: str, sheets: Sequence[Sheet], wanted: Wanted, others: Iterable[Wanted]) -> tuple[Sheet, int]:
    missing = partial(_missing, wanted=wanted)
    for choices in map(list, ([wanted], others)):
        headers: dict[str, tuple[Sheet, int]] = {}
        for sheet in sheets:
            for row, cells in enumerate(() if sheet.title in headers else sheet.head):
                if not all(_missing(cells, each) for each in choices):
                    headers[sheet.title] = sheet, row
                    break
        if len(headers) > 1:
            raise InputError(f"{name} has such a table on several sheets: {name_some(headers)}. Keep one.")
        if headers:
            return next(iter(headers.values()))
    # For the message, the likeliest header: the most wanted columns, then the first with several cells.
    rows = [cells for sheet in sheets if sheet.separator != " " for cells in sheet.head if "".join(cells).strip()]
    if not any(map(str.strip, (cell.strip(",;|") for cells in rows for cell in cells))):
        raise EmptyTableError(f"{name} is empty.")
    likeliest = min(rows, key=lambda cells: (len(missing(cells)), -min(sum(map(bool, cells)), 3)))
    if len(missing(likeliest)) == len(wanted) and "".join(rows[0]).lstrip().startswith(("<", "{", "[")):
        raise InputError(f"{name} is not a table. {FORMATS}")
    raise _missing_columns(name, missing(likeliest), likeliest)


def _open_file(path: Path, encoding: str | None, limited: bool, stack: ExitStack) -> list[Sheet]:
    """The suffix names the format; anything unknown is delimited text."""
    suffix = path.suffix.lower()
    if suffix in UNREADABLE:
        raise InputError(f"{path} {UNREADABLE[suffix]}")
    raw = stack.enter_context(open_bytes(path))
    if suffix in PARQUET:
        return [stack.enter_context(open_parquet(path, raw, limited))]
    if suffix in WORKBOOKS:
        return open_workbook(path, raw)
    return open_delimited(path, raw, encoding, limited, stack)


@contextmanager
def open_table(
    source: Source,
    wanted: Wanted,
    *,
    encoding: str | None = None,
    skip_bad_rows: bool = False,
    limited: bool = True,
    frame_name: str = "The DataFrame",
    skipped: Skipped | None = None,
    others: Iterable[Wanted] = (),
) -> Iterator[Table]:
    """Open a file or a DataFrame. `limited=False` lifts the size limits, for callers that stream.

    A caller that counts the bad rows of several tables gives `skipped` in place of `skip_bad_rows`, and reports them.
    `others` are headers that will do if the wanted one is not there.
    """
    own = Skipped(skip_bad_rows)
    is_file = isinstance(source, str | os.PathLike)
    if not is_file and not (hasattr(source, "iloc") and hasattr(source, "columns")):
        raise InputError(f"A table must be a path or a pandas DataFrame; got {type(source).__name__}.")
    name = str(source) if is_file else frame_name
    with reading_errors(name, encoding), ExitStack() as stack:
        opened = _open_file(Path(name), encoding, limited, stack) if is_file else [open_frame(source)]
        yield Table(name, opened, wanted, skipped or own, others)
    own.report()
