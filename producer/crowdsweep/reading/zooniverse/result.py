"""What `extract` returns: the count of every row and mark, and the tables."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from crowdsweep.reading.extract_record import sha256_of
from crowdsweep.reading.sheets import reading_errors
from crowdsweep.writing.tables import unprotect
from crowdsweep_common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_ARROW_TYPES = {str: "string", float: "float64", int: "int64"}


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
        entries = [
            (self.rows, self.marks, "read"),
            (self.volunteer_rows, self.volunteer_marks, "kept, by volunteers"),
            (self.expert_rows, self.expert_marks, "kept, by experts"),
        ]
        for reason in self.dropped_rows + self.dropped_marks:
            entries.append((self.dropped_rows[reason], self.dropped_marks[reason], f"dropped: {reason}"))
        lines = [f"Workflow {self.workflow or '(unnamed)'}, task {self.task}", f"{'rows':>10} {'marks':>10}"]
        lines += [f"{rows:>10,} {marks:>10,}  {what}" for rows, marks, what in entries]
        return "\n".join(lines)


class WrittenTable(NamedTuple):
    path: Path
    sha256: str
    # The type of each column.
    columns: dict[str, type]

    def read(self) -> "pd.DataFrame":
        from pyarrow import csv

        arrow_types = {name: _ARROW_TYPES[kind] for name, kind in self.columns.items()}
        with reading_errors(str(self.path), None):
            if sha256_of(self.path) != self.sha256:
                raise InputError(f"{self.path} has changed since it was extracted. Extract it again.")
            frame: pd.DataFrame = csv.read_csv(
                self.path,
                csv.ReadOptions(column_names=list(self.columns), skip_rows_after_names=1),
                csv.ParseOptions(newlines_in_values=True),
                csv.ConvertOptions(column_types=arrow_types, null_values=[""], strings_can_be_null=True),
            ).to_pandas()
        for name, kind in self.columns.items():
            if kind is str:
                frame[name] = frame[name].map(unprotect, na_action="ignore")
        return frame


@dataclass
class ExtractResult(Account):
    """The counts and the tables. Printing it gives what the command prints."""

    # The options that were left out, and chosen from the export.
    chosen: dict[str, object] = field(default_factory=dict)
    # Whether any two subjects' bounds overlap, as tiles of one scene may.
    bounds_overlap: bool = False
    # Whether the experts saw any of the volunteers' images, so that a sweep can compare them.
    can_be_swept: bool = field(default=False, repr=False)
    # With `list`: what the export holds, in words; and the options that take most of its marks, if any would.
    listing: str | None = field(default=None, repr=False)
    suggested_options: dict[str, Any] | None = field(default=None, repr=False)
    # By name: the tables in files, and those in memory.
    tables: dict[str, WrittenTable] = field(default_factory=dict, repr=False, compare=False)
    frames: dict[str, "pd.DataFrame"] = field(default_factory=dict, repr=False, compare=False)

    @property
    def volunteers(self) -> "pd.DataFrame":
        return self._frame("volunteers")

    @property
    def experts(self) -> "pd.DataFrame":
        """It has no rows if the export has no expert."""
        return self._frame("experts")

    @property
    def images(self) -> "pd.DataFrame":
        """Each image's name, size and subject fields."""
        return self._frame("images")

    def _frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        if name not in self.frames:
            if name not in self.tables:
                return pd.DataFrame(columns=["file_rad", "x", "y"]).astype({"x": float, "y": float})
            self.frames[name] = self.tables[name].read()
        return self.frames[name]

    def __str__(self) -> str:
        return self.listing or super().__str__()
