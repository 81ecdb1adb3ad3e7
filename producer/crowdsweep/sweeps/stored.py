"""Stored results: what a finished sweep and a finished effort have in common.

A result is worked out once, from the finished journal, and written to its folder. From then on it is read as data, so
the folder gives the numbers that were published from it, whatever a later release would compute.
"""

import html
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from crowdsweep.executors.executor import Job
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.writing.tables import unprotect
from crowdsweep_common.errors import InputError
from crowdsweep_common.findings import Finding, Severity, texts_of

if TYPE_CHECKING:
    import pandas as pd


class StoredResult(ABC):
    """A finished sweep or effort. It stands for its folder wherever a path is taken."""

    manifest: Manifest
    # Every doubt, warning and note, those of `manifest.findings` included.
    findings: list[Finding]
    # None if the work was not kept.
    folder: Path | None
    # False for a result that was read from a folder which has lost a derived file. `collect` works it out again.
    is_whole = True

    @classmethod
    @abstractmethod
    def work_out(cls, folder: SweepFolder, job: Job, outcomes: Outcomes) -> Self:
        """From finished rows, of today's version. Nothing is written."""

    @classmethod
    @abstractmethod
    def read(cls, folder: SweepFolder, manifest: Manifest) -> Self | None:
        """From the folder's derived files, with nothing computed. None if it has no result."""

    @abstractmethod
    def write(self, folder: SweepFolder) -> None:
        """Write every derived file but the report. Only for a result that has just been worked out."""

    @abstractmethod
    def write_page(self, path: Path) -> None:
        """Write the report."""

    @abstractmethod
    def summary_lines(self) -> list[str]:
        """The result in a few lines of text, which open with any doubts."""

    def drop_caches(self) -> None:  # noqa: B027
        """Let go of whatever large things were kept between `work_out` and `write_page`."""

    @property
    def doubts(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Severity.DOUBT]

    def __fspath__(self) -> str:
        if self.folder is None:
            raise InputError(
                f"This {type(self).__name__} cannot be used here. It has no folder, as `out` was not given."
            )
        return str(self.folder)

    def __str__(self) -> str:
        return "\n".join(self.summary_lines())

    def __repr__(self) -> str:
        return "\n  ".join([type(self).__name__, *self.summary_lines()])

    def html_with(self, table: "pd.DataFrame") -> str:
        """For a notebook: the summary and the findings, above a table."""
        lines = self.summary_lines() + texts_of(self.findings, Severity.WARNING, Severity.NOTE)
        return f"<p>{'<br>'.join(map(html.escape, lines))}</p>{table.to_html(index=False, max_rows=20)}"


def read_files(paths: Iterable[Path]) -> dict[str, bytes]:
    """Those of these files that can be read, by name. A later sweep into the folder then changes nothing in them."""
    contents = {}
    for path in paths:
        try:
            contents[path.name] = path.read_bytes()
        except OSError:
            continue
    return contents


def parse_table(content: bytes, text_columns: Iterable[str] = ()) -> "pd.DataFrame":
    """A table that crowdsweep wrote, with every number to its last digit. Users' names are in `text_columns`."""
    import pyarrow as pa
    from pyarrow import csv

    types = dict.fromkeys(text_columns, pa.string())
    table = csv.read_csv(
        io.BytesIO(content),
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=types, null_values=[""]),
    )
    frame: pd.DataFrame = table.to_pandas()
    for column in table.schema:
        if column.name in types:
            frame[column.name] = frame[column.name].map(unprotect)
        elif pa.types.is_null(column.type):  # It has no row, or only blanks.
            frame[column.name] = frame[column.name].astype(float)
    return frame
