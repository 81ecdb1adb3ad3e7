"""What `extract` returns: the count of every row and mark, and the tables."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from crowdsweep.reading.extract_record import sha256_of
from crowdsweep.reading.sheets import reading_errors
from crowdsweep.writing.tables import unprotect
from crowdsweep_common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Account:
    """Rows and marks read, kept and dropped. In each unit, what was read is the sum of the rest."""

    workflow: str = ""
    task: str = ""
    rows: int = 0
    marks: int = 0
    volunteer_rows: int = 0
    volunteer_marks: int = 0
    expert_rows: int = 0
    expert_marks: int = 0
    dropped_rows: Counter[str] = field(default_factory=Counter)
    dropped_marks: Counter[str] = field(default_factory=Counter)
    # Among what was kept: rows that never reached the task, marks beyond the image, and marks by their tool's label.
    unreached_rows: int = 0
    outside_marks: int = 0
    labels: Counter[str] = field(default_factory=Counter)

    def drop(self, reason: str, rows: int, marks: int) -> None:
        if rows:
            self.dropped_rows[reason] += rows
        if marks:
            self.dropped_marks[reason] += marks

    def __str__(self) -> str:
        lines = [f"Workflow {self.workflow or '(unnamed)'}, task {self.task}", f"{'rows':>10} {'marks':>10}"]
        entries = [
            (self.rows, self.marks, "read"),
            (self.volunteer_rows, self.volunteer_marks, "kept, by volunteers"),
            (self.expert_rows, self.expert_marks, "kept, by experts"),
        ]
        for reason in self.dropped_rows + self.dropped_marks:
            entries.append((self.dropped_rows[reason], self.dropped_marks[reason], f"dropped: {reason}"))
        return "\n".join(lines + [f"{rows:>10,} {marks:>10,}  {what}" for rows, marks, what in entries])


def frame_of(rows: list[tuple[Any, ...]], columns: dict[str, type]) -> "pd.DataFrame":
    import pandas as pd

    numeric = {name: kind for name, kind in columns.items() if kind is not str}
    return pd.DataFrame(rows, columns=[*columns]).astype(numeric)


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
        from pyarrow import csv

        if name not in self.tables:
            return frame_of([], {"file_rad": str, "x": float, "y": float})
        path, sha256, columns = self.tables[name]
        with reading_errors(str(path), None):
            if sha256_of(path) != sha256:
                raise InputError(f"{path} has changed since it was extracted. Extract it again.")
            types = {column: {str: "string", float: "float64", int: "int64"}[kind] for column, kind in columns.items()}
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
