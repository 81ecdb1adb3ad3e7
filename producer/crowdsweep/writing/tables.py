"""Writes tables, so that users' names stay text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from crowdsweep.writing.files import PathLike, replacing
from crowdsweep_common.errors import InputError

# Keeps names as text in a spreadsheet, in a way that reading undoes.

# Names that already start with apostrophes get one more, so that no two names collide.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def protect(name: str) -> str:
    return "'" + name if _FORMULA.match(name) else name


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


if TYPE_CHECKING:
    import pandas as pd

_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+([eE][+-]?\d+)?")


def _safe(cell: object) -> object:
    return protect(cell) if isinstance(cell, str) else cell


def _safe_unless_number(cell: object) -> object:
    return cell if isinstance(cell, str) and _SIGNED_NUMBER.fullmatch(cell) else _safe(cell)


class _Lines(io.TextIOBase):
    """Turns each row's `ENDING` into a line feed. csv quotes a carriage return only if its ending has one."""

    ENDING = "\r\n"

    def __init__(self, file: IO[str]) -> None:
        self._write = file.write

    def write(self, row: str) -> int:
        return self._write(row.removesuffix(self.ENDING) + "\n")


def write_columns(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    """As CSV, without pandas, which a sweep is spared. NaN is a blank."""
    with replacing(path) as file:
        writer = csv.writer(_Lines(file), lineterminator=_Lines.ENDING)
        writer.writerow(columns)
        cells = ([_safe(cell) if cell == cell else None for cell in column] for column in columns.values())
        writer.writerows(zip(*cells, strict=True))


def table_paths(*paths: PathLike | None) -> list[Path]:
    """Those that are given, checked before any work."""
    given = [Path(path) for path in paths if path is not None]
    if unknown := [path for path in given if path.suffix.lower() not in (".csv", ".parquet")]:
        raise InputError(f"{unknown[0]} must end in .csv or .parquet.")
    return given


def print_csv(table: "pd.DataFrame", file: IO[str], kept: Container[str] = ()) -> None:
    """`kept` columns were copied from an input as text, in which -1.5 is a number and no name."""
    text = {
        str(name): column.map(_safe_unless_number if name in kept else _safe)
        for name, column in table.select_dtypes(exclude=["number", "bool"]).items()
    }
    table.assign(**text).rename(columns=protect).to_csv(_Lines(file), index=False, lineterminator=_Lines.ENDING)


def write_table(table: "pd.DataFrame", path: PathLike, kept: Container[str] = ()) -> None:
    parquet = Path(path).suffix.lower() == ".parquet"
    with replacing(Path(path), "wb" if parquet else "w") as file:
        if parquet:
            table.to_parquet(file, index=False)
        else:
            print_csv(table, file, kept)
