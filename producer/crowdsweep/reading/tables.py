"""The one reader of tables: finds the header and the columns, and names what is wrong with a row."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from crowdsweep.reading.formats.text import open_delimited
from crowdsweep.reading.formats.typed import open_frame, open_parquet
from crowdsweep.reading.formats.workbook import open_workbook
from crowdsweep.reading.sheets import FORMATS, UNREADABLE, Asked, Row, Rows, Sheet, open_bytes, reading_errors
from crowdsweep.writing.tables import unprotect
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.findings import warn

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
# A longer cell is no column's name.
_LONGEST_NAME = 200


@lru_cache(maxsize=1_000)
def header_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces and a leading comment sign."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).lstrip("#").casefold()


class OwnFile(str):
    """The path of a table that crowdsweep wrote, whatever the encoding and the decimal sign of the user's own."""


class MissingColumnsError(InputError):
    """A table lacks columns. A caller that knows what it might be instead can add advice."""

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
        # Its table, its line and what is wrong with it.
        self._first: tuple[str, int, str] | None = None

    def add(self, table: str, line: int, message: str, rows: int = 1) -> None:
        if not self._allowed:
            raise InputError(f"{message} Mend it, or drop such rows with --skip-bad-rows.")
        self.count += rows
        if self._first is None or (table, line, message) < self._first:
            self._first = table, line, message

    def report(self) -> None:
        if self._first:
            warn(f"Skipped {counted(self.count, 'bad row')}. The first: {self._first[2]}")


class NoSkipping(Skipped):
    """For a table that --skip-bad-rows does not cover, as none of its rows can be spared: verdicts or tiles, say."""

    def __init__(self) -> None:
        super().__init__(allowed=False)

    def add(self, table: str, line: int, message: str, rows: int = 1) -> None:
        raise InputError(message)


class Table:
    """The sheet of a source that has the `wanted` header, or else one of the `others`, and the rows below that."""

    def __init__(
        self, name: str, sheets: Sequence[Sheet], wanted: Wanted, skipped: Skipped, others: Iterable[Wanted] = ()
    ) -> None:
        self.name = name
        self.skipped = skipped
        self.sheet, self._header_row = _find_header(name, sheets, wanted, others)
        self.header = self.sheet.head[self._header_row]
        self.separator = self.sheet.separator

    @cached_property
    def _keys(self) -> set[str]:
        return _keys_of(self.header)

    def has(self, wanted: Wanted) -> bool:
        return not _missing(self._keys, wanted)

    def column(self, name: str, exact_wins: bool = False) -> int | None:
        """The position of a column. `exact_wins` lets a name that the user typed settle x against X."""
        if exact_wins and self.header.count(name) == 1:
            return self.header.index(name)
        matches = [i for i, cell in enumerate(self.header) if header_key(cell) == header_key(name)]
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
        """A row may stop short after the last of these columns, or run on with empty cells."""
        header = self.header
        width = len(header)
        needed = max(columns) + 1
        first = columns[0]
        for line, cells in rows:
            is_plainly_good = len(cells) == width and cells[first].strip() and cells[first] != header[first]
            if is_plainly_good:
                yield line, cells
            elif not "".join(cells).strip() or cells == header:
                continue
            elif len(cells) < needed or "".join(cells[width:]).strip():
                self._reject_row(line, cells)
            else:
                yield line, cells

    def _reject_row(self, line: int, cells: Sequence[str]) -> None:
        shown = self.separator.join(cells)[:80]
        message = f"{self.place(line)}: {shown!r} has {len(cells)} cells, and the header {len(self.header)}."
        if len(cells) > len(self.header) and self.separator == ",":
            message += " Are decimal commas or commas in a name unquoted?"
        self.skipped.add(self.name, line, message)

    def text(self, cell: str) -> str:
        """As the user meant it: without spaces around it, or the apostrophe that keeps it from being a formula."""
        return unprotect(cell.strip()) if self.sheet.protected else cell.strip()

    def texts(self, cells: Sequence[str]) -> Iterator[str]:
        """The `text` of each, more quickly."""
        if "'" in "".join(cells):
            return map(self.text, cells)
        return map(str.strip, cells)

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


def _keys_of(cells: Sequence[str]) -> set[str]:
    return {header_key(cell) for cell in cells if len(cell) < _LONGEST_NAME}


def _missing(keys: set[str], wanted: Wanted) -> list[str]:
    return [names[0] for names in wanted if keys.isdisjoint(map(header_key, names))]


def _find_header(name: str, sheets: Sequence[Sheet], wanted: Wanted, others: Iterable[Wanted]) -> tuple[Sheet, int]:
    """The sheet, and the header's place in its head."""
    found = _headers_like([wanted], sheets) or _headers_like(list(others), sheets)
    if not found:
        raise _no_header(name, sheets, wanted)
    if len(found) > 1:
        raise InputError(f"{name} has such a table on several sheets: {name_some(found)}. Keep one.")
    [header] = found.values()
    return header


def _headers_like(choices: Sequence[Wanted], sheets: Sequence[Sheet]) -> dict[str, tuple[Sheet, int]]:
    """The first such row under each title. The sheets of a text file all have the same."""
    headers: dict[str, tuple[Sheet, int]] = {}
    for sheet in sheets:
        if sheet.title in headers:
            continue
        for row, cells in enumerate(sheet.head):
            keys = _keys_of(cells)
            if any(not _missing(keys, choice) for choice in choices):
                headers[sheet.title] = sheet, row
                break
    return headers


def _no_header(name: str, sheets: Sequence[Sheet], wanted: Wanted) -> InputError:
    """Names what the likeliest header lacks: that with the most wanted columns, then the first with several cells."""
    rows = [cells for sheet in sheets if sheet.separator != " " for cells in sheet.head if "".join(cells).strip()]
    if not any(cell.strip(",;|").strip() for cells in rows for cell in cells):
        return EmptyTableError(f"{name} is empty.")

    def unlikeness(cells: Sequence[str]) -> tuple[int, int]:
        filled = sum(map(bool, cells))
        return len(_missing(_keys_of(cells), wanted)), -min(filled, 3)

    likeliest = min(rows, key=unlikeness)
    missing = _missing(_keys_of(likeliest), wanted)
    if len(missing) == len(wanted) and "".join(rows[0]).lstrip().startswith(("<", "{", "[")):
        return InputError(f"{name} is not a table. {FORMATS}")
    return _missing_columns(name, missing, likeliest)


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
    limited: bool = True,
    frame_name: str = "The DataFrame",
    skipped: Skipped | None = None,
    others: Iterable[Wanted] = (),
) -> Iterator[Table]:
    """Open a file or a DataFrame. `limited=False` lifts the size limits, for callers that stream.

    A bad row is an error, unless the caller gives `skipped` to count such rows, and then reports them.
    `others` are headers that will do if the wanted one is not there.
    """
    is_file = isinstance(source, str | os.PathLike)
    if not is_file and not (hasattr(source, "iloc") and hasattr(source, "columns")):
        raise InputError(f"A table must be a path or a pandas DataFrame; got {type(source).__name__}.")
    name = str(source) if is_file else frame_name
    with reading_errors(name, encoding), ExitStack() as stack:
        opened = _open_file(Path(name), encoding, limited, stack) if is_file else [open_frame(source)]
        yield Table(name, opened, wanted, skipped or NoSkipping(), others)
