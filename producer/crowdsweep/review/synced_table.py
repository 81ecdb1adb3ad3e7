"""A CSV file that only this server may write, and whose every change is on the disk when the call returns."""

import csv
import os
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from crowdsweep.writing.files import replacing
from crowdsweep.writing.tables import csv_rows
from crowdsweep_common.errors import InputError
from crowdsweep_common.findings import note


class SyncedTable:
    """Takes rows as the bytes of `csv_rows`. It refuses to write over what another program has saved meanwhile."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path = path
        self._header = csv_rows([columns])
        self._width = len(columns)
        self._stamp = self._stamp_now()
        self._has_a_copy = False

    def _stamp_now(self) -> tuple[int, int] | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def require_unchanged(self) -> None:
        if self._stamp_now() != self._stamp:
            raise InputError(f"Another program has changed {self.path}. Stop the server, and start it again.")

    def has_own_columns(self) -> bool:
        """Otherwise a spreadsheet or an earlier release has saved it."""
        with self.path.open("rb") as file:
            return file.readline().rstrip() == self._header.rstrip()

    def can_be_appended_to(self) -> bool:
        content = self.path.read_bytes()
        return content.startswith(self._header) and content.endswith(b"\n")

    def keep_a_copy(self) -> None:
        """For a table that is about to be written anew, and may have more in it than was read."""
        if self._has_a_copy:
            return
        copy = self.path.with_suffix(f".{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}.csv")
        with replacing(copy, "wb") as file:
            file.write(self.path.read_bytes())
        self._has_a_copy = True
        note(f"{self.path} is written anew, in the review's own form. It is kept as it was in {copy.name}.")

    def replace(self, lines: Iterable[bytes]) -> None:
        self.require_unchanged()
        with replacing(self.path, "wb") as file:
            file.writelines([self._header, *lines])
        self._stamp = self._stamp_now()

    def drop_torn_line(self) -> bool:
        """Gives whether there was one. A machine that stops in mid-line leaves a row that was never shown as saved."""
        if not (self.path.exists() and self.has_own_columns()):
            return False
        content = self.path.read_bytes()
        last_line = content.rpartition(b"\n")[2]
        cells = next(csv.reader([last_line.decode(errors="replace")]))
        # A spreadsheet may leave out the last line's end, but none of its cells.
        if not 0 < len(cells) < self._width:
            return False
        self.keep_a_copy()
        os.truncate(self.path, len(content) - len(last_line))
        self._stamp = self._stamp_now()
        return True

    def remove(self) -> None:
        self.require_unchanged()
        self.path.unlink()
        self._stamp = None

    def append(self, lines: bytes) -> None:
        """All of them or, on a full disk, none."""
        self.require_unchanged()
        with self.path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while lines:
                    written = file.write(lines)
                    lines = lines[written:]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
            finally:
                self._stamp = self._stamp_now()
