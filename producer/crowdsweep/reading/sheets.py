"""Each file format as numbered rows of text cells. `tables` finds the header among them."""

import csv
import gzip
import io
import itertools
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Number
from pathlib import Path
from typing import IO, Any, cast

from crowdsweep_common.errors import InputError

MAX_ROWS = 10_000_000
MAX_TEXT_BYTES = 2_000_000_000
MAX_XLSX_BYTES = 100_000_000
MAX_CELL_CHARACTERS = 16_000_000
HEADER_SEARCH_ROWS = 50

_SEPARATORS = (",", ";", "\t", "|", " ")
_BATCH_ROWS = 65_536

Row = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Sheet:
    """One way to read a source: a worksheet, or a text file under one separator."""

    head: Sequence[Sequence[str]]
    # The rows below the given row of `head`. Only the given columns need be filled.
    body: Callable[[int, Sequence[int]], Iterator[Row]]
    title: str = ""
    separator: str = ""
    # Whether the rows have been through a spreadsheet's formula protection.
    protected: bool = True
    # What the numbers of the rows count.
    unit: str = "line"


@dataclass(frozen=True)
class Sheets:
    sheets: list[Sheet]
    fraction_read: Callable[[], float] = float


class TypedNumber(str):
    """A cell that its source holds as a number, so that no decimal sign is in doubt."""


def as_text(value: object) -> str:
    """A typed cell as it would be written. Whole floats lose the `.0` that blanks give an id column."""
    if value is None or value != value:
        return ""
    text = repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)
    return TypedNumber(text) if isinstance(value, float | Number) else text


@contextmanager
def reading_errors(name: str, encoding: str | None) -> Iterator[None]:
    """Turn whatever a file can do wrong into a message."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding: cp1252 for "
            'Excel\'s plain CSV on Windows, utf-16 for its "Unicode Text".'
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def open_text(binary: IO[bytes], encoding: str | None) -> IO[str]:
    try:
        return io.TextIOWrapper(binary, encoding=encoding or "utf-8-sig", newline="")
    except LookupError:
        raise InputError(f"--encoding: there is no text encoding named {encoding!r}.") from None


def open_file(path: Path, encoding: str | None, limited: bool, stack: ExitStack) -> Sheets:
    """The suffix names the format; anything unknown is delimited text."""
    suffix = path.suffix.lower()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    if suffix in (".xls", ".ods", ".numbers", ".zip"):
        raise InputError(f"{path}: {suffix} files cannot be read. Save the table as CSV, xlsx or Parquet.")
    raw = stack.enter_context(path.open("rb"))
    size = path.stat().st_size
    if suffix in (".parquet", ".pq"):
        return _open_parquet(path, raw, limited)
    if suffix in (".xlsx", ".xlsm"):
        _require_at_most(path, size, MAX_XLSX_BYTES, "bytes")
        return _open_workbook(path, raw)
    binary = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if suffix == ".gz" else raw
    if limited:
        _require_at_most(path, size, MAX_TEXT_BYTES, "bytes")
        _check_text_size(path, binary)
    return Sheets(_text_sheets(path, open_text(binary, encoding)), lambda: raw.tell() / size)


def _require_at_most(name: object, found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise InputError(f"{name} is past the limit of {limit:,} {unit}. Split it by image.")


def _check_text_size(path: Path, binary: IO[bytes]) -> None:
    """Counting is far quicker than parsing, so a refusal comes at once."""
    lines = -1
    while block := binary.read(2**22):
        lines += block.count(b"\n")
        _require_at_most(path, lines, MAX_ROWS, "rows")
        _require_at_most(path, binary.tell(), MAX_TEXT_BYTES, "bytes")
    binary.seek(0)


def _text_sheets(path: Path, text: IO[str]) -> list[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    head = [line for _ in range(HEADER_SEARCH_ROWS) if (line := text.readline(MAX_CELL_CHARACTERS))]
    if any(len(line) == MAX_CELL_CHARACTERS for line in head):
        raise InputError(f"{path} has a line past the limit of {MAX_CELL_CHARACTERS:,} characters.")

    def split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    def body(separator: str, header: int, columns: Sequence[int]) -> Iterator[Row]:
        # Strict, or a quote that is never closed would swallow the rest of the file in silence.
        reader = split(itertools.chain(head[header + 1 :], text), separator, strict=True)
        line = header + 2
        try:
            for cells in reader:
                yield line, cells
                line = header + 2 + reader.line_num
        except csv.Error as error:
            raise InputError(f"{path}, line {line}: a quote is misplaced or never closed ({error}).") from None

    return [
        Sheet([next(split([line], separator)) for line in head], partial(body, separator), separator=separator)
        for separator in _SEPARATORS
    ]


def _open_workbook(path: Path, raw: IO[bytes]) -> Sheets:
    import openpyxl

    def sheet(worksheet: Any) -> Sheet:
        worksheet.reset_dimensions()  # Some programs state the wrong size, which would cut rows off.
        rows = ([as_text(cell) for cell in row] for row in worksheet.iter_rows(values_only=True))
        head = list(itertools.islice(rows, HEADER_SEARCH_ROWS))

        def body(header: int, columns: Sequence[int]) -> Iterator[Row]:
            width = len(head[header])
            for line, cells in enumerate(itertools.chain(head[header + 1 :], rows), header + 2):
                yield line, (cells + [""] * width)[:width]

        return Sheet(head, body, title=worksheet.title)

    try:
        return Sheets([sheet(each) for each in openpyxl.load_workbook(raw, read_only=True, data_only=True)])
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable xlsx workbook: {error}.") from error


def _typed_sheet(names: list[str], batches: Callable[[Sequence[int]], Iterator[list[list[object]]]]) -> Sheets:
    def body(header: int, columns: Sequence[int]) -> Iterator[Row]:
        def rows() -> Iterator[tuple[str, ...]]:
            for batch in batches(columns):
                filled = {column: map(as_text, cells) for column, cells in zip(columns, batch, strict=True)}
                blank = [""] * len(batch[0])
                yield from zip(*(filled.get(column, blank) for column in range(len(names))), strict=True)

        return enumerate(rows(), 1)

    return Sheets([Sheet([names], body, protected=False, unit="row")])


def _open_parquet(path: Path, raw: IO[bytes], limited: bool) -> Sheets:
    import pyarrow
    import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(raw)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    if limited:
        _require_at_most(path, parquet.metadata.num_rows, MAX_ROWS, "rows")
    names = parquet.schema_arrow.names

    def batches(columns: Sequence[int]) -> Iterator[list[list[object]]]:
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=[names[column] for column in columns]):
            yield [batch[names[column]].to_pylist() for column in columns]

    return _typed_sheet(names, batches)


def open_frame(frame: Any) -> Sheets:
    _require_at_most("The DataFrame", len(frame), MAX_ROWS, "rows")

    def batches(columns: Sequence[int]) -> Iterator[list[list[object]]]:
        for first in range(0, len(frame), _BATCH_ROWS):
            parts = (frame.iloc[first : first + _BATCH_ROWS, column] for column in columns)
            yield [part.astype(object).where(part.notna(), None).tolist() for part in parts]

    return _typed_sheet([str(name) for name in frame.columns], batches)
