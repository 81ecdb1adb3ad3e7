"""A CSV file that only this server may write, and whose every change is on the disk when the call returns."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from crowdsweep.writing.files import replacing
from crowdsweep.writing.tables import protect
from crowdsweep_common.errors import InputError
from crowdsweep_common.log import log


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def as_lines(rows: Iterable[Sequence[object]]) -> bytes:
    """With CRLF, for the csv module quotes a lone carriage return only then."""
    text = io.StringIO()
    csv.writer(text).writerows([protect(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode()


class OwnTable:
    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path, self._header = path, as_lines([columns])
        self._stamp = self._stamp_now()

    def _stamp_now(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_size, status.st_mtime_ns)

    def _require_unchanged(self) -> None:
        if self._stamp_now() != self._stamp:
            raise InputError(f"Another program has changed {self.path}. Stop the server, and start it again.")

    def is_as_written(self) -> bool:
        """Otherwise a spreadsheet has saved it, or the machine stopped in the middle of a line."""
        content = self.path.read_bytes()
        return content.startswith(self._header) and content.endswith(b"\n")

    def ends_in_mid_line(self) -> bool:
        return self.path.read_bytes().startswith(self._header) and not self.is_as_written()

    def keep_a_copy(self) -> None:
        copy = self.path.with_suffix(f".{now().replace(':', '')}.csv")
        with replacing(copy, "wb") as file:
            file.write(self.path.read_bytes())
        log.warning(f"{self.path} is not as crowdsweep left it, and is written anew. It is kept as {copy.name}.")

    def replace(self, lines: Iterable[bytes]) -> None:
        self._require_unchanged()
        with replacing(self.path, "wb") as file:
            file.writelines([self._header, *lines])
        self._stamp = self._stamp_now()

    def remove(self) -> None:
        self._require_unchanged()
        self.path.unlink()
        self._stamp = None

    def append(self, lines: bytes) -> None:
        """All of them or, on a full disk, none."""
        self._require_unchanged()
        with self.path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while lines:
                    lines = lines[file.write(lines) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
            finally:
                self._stamp = self._stamp_now()
