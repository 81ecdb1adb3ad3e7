"""What every format is opened as: a sheet, which gives its rows in batches of columns. The limits of all are here."""

import io
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Number
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError

MAX_ROWS = 200_000_000
MAX_TEXT_BYTES = 50_000_000_000
MAX_ZIP_BYTES = 2_000_000_000
MAX_XLSX_BYTES = 100_000_000
MAX_JSON_BYTES = 500_000_000
MAX_XML_BYTES = 200_000_000
MAX_FILES = 200_000
MAX_FIELDS = 200
MAX_CELL_CHARACTERS = 16_000_000
HEADER_SEARCH_ROWS = 50

FORMATS = (
    "Marks are read from tables (CSV, xlsx, Parquet), COCO JSON, GeoJSON and Pascal VOC, from the exports of "
    "Label Studio, Mechanical Turk, CVAT, BIIGLE and LabelMe, and from folders of these."
)
DOCUMENT_SUFFIXES = (".json", ".geojson", ".xml")
# Each completes a sentence that starts with the file's name.
UNREADABLE = {
    ".roi": "holds ImageJ's ROIs, which cannot be read. Open it in the ROI Manager, choose List, and save that table.",
    ".qpdata": "is QuPath's own file, which cannot be read. Choose File, Export objects as GeoJSON.",
    **dict.fromkeys((".xls", ".ods", ".numbers", ".zip"), "cannot be read. Save the table as CSV, xlsx or Parquet."),
    **dict.fromkeys(
        (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".pdf", ".npy", ".npz", ".mat", ".rds", ".h5"),
        f"is not a table. {FORMATS}",
    ),
}

# One row: the number of its line, and its cells.
Row = tuple[int, Sequence[str]]


class UnknownFormatError(InputError):
    """The file is whole, but is nothing that holds marks."""


class Texts(NamedTuple):
    """A column of text in which row i holds cells[codes[i]], as in Arrow's dictionary arrays."""

    cells: Sequence[str]
    codes: Integers

    @classmethod
    def of(cls, column: Sequence[str]) -> "Texts":
        code_of = {cell: code for code, cell in enumerate(dict.fromkeys(column))}
        codes = np.fromiter(map(code_of.__getitem__, column), np.int32, len(column))
        return cls(list(code_of), codes)

    def cell(self, row: int) -> str:
        return self.cells[int(self.codes[row])]


class Asked(NamedTuple):
    """Which columns to read, by their positions in the header."""

    texts: Sequence[int]
    numbers: Sequence[int]
    # More columns of text, which a short row may lack.
    optional: Sequence[int]
    # Gives the decimal sign, once the rows so far have settled it.
    decimal_sign: Callable[[], str | None]


class Rows(NamedTuple):
    """A batch of rows, as the columns that were asked for."""

    lines: Integers
    texts: Mapping[int, Texts]
    # Numbers are cells that are still to be read, unless the format had no doubt of them.
    numbers: Mapping[int, Floats | Sequence[str]]

    @classmethod
    def of(cls, rows: Sequence[Row], asked: Asked) -> "Rows":
        def column(at: int) -> list[str]:
            return [cells[at] if at < len(cells) else "" for _, cells in rows]

        lines = np.array([line for line, _ in rows])
        texts = {at: Texts.of(column(at)) for at in (*asked.texts, *asked.optional)}
        numbers = {at: column(at) for at in asked.numbers}
        return cls(lines, texts, numbers)

    def take(self, rows: Integers) -> "Rows":
        texts = {at: Texts(cells, codes[rows]) for at, (cells, codes) in self.texts.items()}
        numbers: dict[int, Floats | Sequence[str]] = {}
        for at, column in self.numbers.items():
            if isinstance(column, np.ndarray):
                numbers[at] = column[rows]
            else:
                numbers[at] = [column[row] for row in rows]
        return Rows(self.lines[rows], texts, numbers)


class Sheet(ABC):
    """One way to read a source: a worksheet, a text file under one separator, or columns that have types."""

    # The first rows, of which one is the header.
    head: Sequence[Sequence[str]]
    # A worksheet's name.
    title = ""
    # Between the cells of a text file.
    separator = ""
    # Whether a leading apostrophe may be what keeps a spreadsheet from running the cell as a formula.
    protected = True

    @abstractmethod
    def rows(self, header: int, columns: Sequence[int]) -> Iterator[Row]:
        """The rows below the given row of `head`. Only the given columns need be filled."""

    def parts(self, header: int, asked: Asked) -> Iterator[Rows | Iterator[Row]]:
        """The same rows, as whole columns wherever the format can give them so."""
        yield self.rows(header, [*asked.texts, *asked.numbers, *asked.optional])

    def place(self, line: int) -> str:
        """What a message calls this row."""
        return f"line {line}"

    def fraction_read(self) -> float:
        """For a progress bar."""
        return 0.0


def next_batch_size(done: int, least: int) -> int:
    """How much of a large source to read next, in the unit of `done`, which is how much has been read.

    In a shuffled table each batch names most of the images again. Batches grow, so that there are few of them.
    """
    return max(least, done // 8)


class TypedNumber(str):
    """A cell that its source holds as a number, so that no decimal sign is in doubt."""


def is_name(text: str) -> bool:
    """A file's name and JSON can hold half a character, which no table could be written with."""
    return bool(text.strip()) and not any("\ud800" <= character <= "\udfff" for character in text)


def as_text(value: object) -> str:
    """A typed cell as it would be written. Whole floats lose the `.0` that blanks give a column of ids."""
    if type(value) is str:
        return value
    if type(value) is int:
        return TypedNumber(value)
    if value is None or value != value:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, float):
        return TypedNumber(repr(float(value)).removesuffix(".0"))
    if isinstance(value, Number) and not isinstance(value, bool):
        return TypedNumber(value)
    return str(value)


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


def open_bytes(path: Path) -> IO[bytes]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    file: Any = path.open("rb")
    file.raw.name = None  # So that xopen goes by the content. A browser may unpack a file and leave it named .gz.
    return cast(IO[bytes], file)


def open_text(binary: IO[bytes], encoding: str | None) -> io.TextIOWrapper:
    try:
        return io.TextIOWrapper(binary, encoding=encoding or "utf-8-sig", newline="")
    except LookupError:
        raise InputError(f"--encoding: there is no text encoding named {encoding!r}.") from None


def require_at_most(name: object, found: int, limit: int, unit: str, advice: str = " Split it by image.") -> None:
    if found > limit:
        raise InputError(f"{name} is past the limit of {limit:,} {unit}.{advice}")
