"""Excel workbooks: each worksheet is a sheet. A formula is read as its stored result, and must have one."""

import itertools
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from crowdsweep.reading import sheets
from crowdsweep.reading.sheets import Row, Sheet, as_text, require_at_most
from crowdsweep_common.errors import InputError

_FORMULA_TAG = re.compile(rb"[</:]f[ >]")


class _Uncalculated(str):
    """The cell of a formula that was written by a program, and has never been through a spreadsheet."""


@contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable xlsx workbook: {error}.") from error


def open_workbook(path: Path, raw: IO[bytes]) -> list[Sheet]:
    import openpyxl

    require_at_most(path, path.stat().st_size, sheets.MAX_XLSX_BYTES, "bytes")
    with _workbook_errors(path):
        archive = zipfile.ZipFile(raw)
        unzipped = sum(part.file_size for part in archive.infolist())
        require_at_most(path, unzipped, sheets.MAX_ZIP_BYTES, "bytes")
        values = openpyxl.load_workbook(raw, read_only=True, data_only=True)
        if _has_formulas(archive):
            formulas = openpyxl.load_workbook(raw, read_only=True)
            stale = _asks_for_calculation(archive)
            rows = [_with_formulas(each, formulas[each.title], stale) for each in values]
        else:
            rows = [_values(each) for each in values]
    return [_Worksheet(path, each.title, own) for each, own in zip(values, rows, strict=True)]


def _has_formulas(archive: zipfile.ZipFile) -> bool:
    """A quick look, which spares most workbooks a second reading."""
    for name in archive.namelist():
        if "worksheets/" in name:
            with archive.open(name) as part:
                if any(map(_FORMULA_TAG.search, iter(partial(part.read, 2**20), b""))):
                    return True
    return False


def _asks_for_calculation(archive: zipfile.ZipFile) -> bool:
    """A program that calculates nothing asks for it to be done, and may store 0 in the meantime."""
    names = [name for name in archive.namelist() if name.endswith("workbook.xml")]
    return any(b'fullCalcOnLoad="1"' in archive.read(name) for name in names)


def _cells(worksheet: Any, values_only: bool = False) -> Any:
    worksheet.reset_dimensions()  # Some programs state the wrong size, which would cut rows off.
    return worksheet.iter_rows(values_only=values_only)


def _values(worksheet: Any) -> Iterator[list[str]]:
    return ([as_text(value) for value in row] for row in _cells(worksheet, values_only=True))


def _with_formulas(values: Any, formulas: Any, stale: bool) -> Iterator[list[str]]:
    def text(stored: Any, written: Any) -> str:
        # A formula whose result is empty text has no value either, but it has the type.
        has_no_result = stored.value is None and stored.data_type != "str"
        has_stand_in = stale and stored.value == 0
        if written.data_type == "f" and (has_no_result or has_stand_in):
            return _Uncalculated()
        return as_text(stored.value)

    return (list(map(text, *rows)) for rows in zip(_cells(values), _cells(formulas), strict=True))


class _Worksheet(Sheet):
    def __init__(self, path: Path, title: str, rows: Iterator[list[str]]) -> None:
        self._path = path
        self.title = title
        self._rest = rows
        with _workbook_errors(path):
            self.head = list(itertools.islice(rows, sheets.HEADER_SEARCH_ROWS))

    def rows(self, header: int, columns: Sequence[int]) -> Iterator[Row]:
        names = self.head[header]
        for line, written in enumerate(itertools.chain(self.head[header + 1 :], self._checked()), header + 2):
            cells = [*written, *[""] * len(names)][: len(names)]
            for column in columns:
                if isinstance(cells[column], _Uncalculated):
                    raise InputError(
                        f"{self._path}, line {line}, column {names[column]!r} is a formula without a stored value. "
                        "Open the workbook in a spreadsheet and save it, so that its formulas are calculated."
                    )
            yield line, cells

    def _checked(self) -> Iterator[list[str]]:
        with _workbook_errors(self._path):
            yield from self._rest
