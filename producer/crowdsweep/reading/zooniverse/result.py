"""What `extract` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crowdsweep.reading.extract_record import sha256_of
from crowdsweep.reading.sheets import reading_errors
from crowdsweep.reading.zooniverse.account import Account
from crowdsweep.writing.spreadsheet_text import unprotect
from crowdsweep_common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_ARROW_TYPES = {str: "string", float: "float64", int: "int64"}


class WrittenTable(NamedTuple):
    path: Path
    sha256: str
    # The type of each column.
    columns: dict[str, type]


@dataclass
class ExtractResult(Account):
    """The counts, and the two tables. Printing it gives what the command prints."""

    # What the export holds, in words, if that is all that was asked for.
    listing: str | None = field(default=None, repr=False)
    tables: dict[str, WrittenTable] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def volunteers(self) -> "pd.DataFrame":
        return self._load("volunteers")

    @cached_property
    def experts(self) -> "pd.DataFrame":
        """It has no rows if the export has no expert."""
        return self._load("experts")

    def _load(self, name: str) -> "pd.DataFrame":
        import pandas as pd
        from pyarrow import csv

        if name not in self.tables:
            return pd.DataFrame(columns=["file_rad", "x", "y"])
        path, sha256, columns = self.tables[name]
        with reading_errors(str(path), None):
            if sha256_of(path) != sha256:
                raise InputError(f"{path} has changed since it was extracted. Extract it again.")
            types = {column: _ARROW_TYPES[kind] for column, kind in columns.items()}
            frame: pd.DataFrame = csv.read_csv(
                path,
                csv.ReadOptions(column_names=[*columns], skip_rows_after_names=1),
                csv.ParseOptions(newlines_in_values=True),
                csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
            ).to_pandas()
        for column, kind in columns.items():
            if kind is str:
                frame[column] = frame[column].map(unprotect, na_action="ignore")
        return frame

    def __str__(self) -> str:
        return self.listing or super().__str__()
