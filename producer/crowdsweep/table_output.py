"""Writes tables, so that users' names stay text in a spreadsheet."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from crowdsweep.output import PathLike, replacing
from crowdsweep.reading.spreadsheet_text import protect
from crowdsweep_common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def _safe(cell: object) -> object:
    return protect(cell) if isinstance(cell, str) else cell


def write_columns(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    """As CSV, without pandas, which a sweep is spared. NaN is a blank."""
    with replacing(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        cells = ([_safe(cell) if cell == cell else None for cell in column] for column in columns.values())
        writer.writerows(zip(*cells, strict=True))


def table_paths(*paths: PathLike | None) -> list[Path]:
    """Those that are given, checked before any work."""
    given = [Path(path) for path in paths if path is not None]
    if unknown := [path for path in given if path.suffix.lower() not in (".csv", ".parquet")]:
        raise InputError(f"{unknown[0]} must end in .csv or .parquet.")
    return given


def print_csv(table: "pd.DataFrame", file: IO[str]) -> None:
    text = {str(name): table[name].map(_safe) for name in table.select_dtypes(exclude=["number", "bool"])}
    table.assign(**text).rename(columns=protect).to_csv(file, index=False, lineterminator="\n")


def write_table(table: "pd.DataFrame", path: PathLike) -> None:
    parquet = Path(path).suffix.lower() == ".parquet"
    with replacing(Path(path), "wb" if parquet else "w") as file:
        if parquet:
            table.to_parquet(file, index=False)
        else:
            print_csv(table, file)
