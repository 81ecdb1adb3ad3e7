"""The journal, which is the truth about a sweep: one sealed line for each finished combination."""

import json
import os
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.store import migration
from crowdsweep.store.manifest import Manifest
from crowdsweep.writing.files import write_text, writing_errors
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import Combination, Grid, describe
from crowdsweep_common.scoring.sums import Aggregate, Sums, parse_aggregate

# A JSON object on one line, whose last key is a checksum of all that comes before it.


def _ending(body: bytes) -> bytes:
    return b',"crc32":"%08x"}' % zlib.crc32(body)


def seal(content: dict[str, Any]) -> bytes:
    body = json.dumps(content, separators=(",", ":")).encode()[:-1]
    return body + _ending(body) + b"\n"


def unseal(line: bytes) -> dict[str, Any] | None:
    """None if the line is torn or damaged."""
    line = line.rstrip()
    body = line[: -len(_ending(b""))]
    return json.loads(body + b"}") if line == body + _ending(body) else None


def write_sealed(path: Path, content: dict[str, Any]) -> None:
    write_text(path, seal(content).decode())


def read_sealed(path: Path) -> dict[str, Any] | None:
    """For a file that is only a cache: None, whatever is wrong with it."""
    try:
        return unseal(path.read_bytes())
    except OSError:
        return None


_SYNC_SECONDS = 1.0
_FAILURES_NAMED = 20


class Outcomes:
    """What is known about each position of the grid, from the rows of one scoring version."""

    def __init__(self, manifest: Manifest) -> None:
        self._names = manifest.sums
        self._aggregates = np.zeros((len(manifest.grid), len(self._names), 1 + manifest.folds_made))
        self.version = manifest.scoring_version
        self.done = np.zeros(len(manifest.grid), bool)
        # Why a combination was given up, until it succeeds in a later run.
        self.failures: dict[int, str] = {}
        # What the journal holds and cannot be used: lines, and the combinations that only another version has.
        self.damaged = self.outdated = 0

    def succeed(self, position: int, aggregate: Aggregate) -> None:
        self._aggregates[position], self.done[position] = [aggregate[name] for name in self._names], True
        self.failures.pop(position, None)

    def list_failures(self, grid: Grid) -> str:
        lines = [f"  {describe(grid[position])}: {reason}" for position, reason in sorted(self.failures.items())]
        if len(lines) > _FAILURES_NAMED:
            lines[_FAILURES_NAMED:] = [f"  and {len(lines) - _FAILURES_NAMED:,} more, named in the journal"]
        return "\n".join(lines)

    def pending(self) -> list[int]:
        return [*np.flatnonzero(~self.done).tolist()]

    @property
    def totals(self) -> Sums:
        """Of shape (combinations,)."""
        return dict(zip(self._names, self._aggregates[:, :, 0].T, strict=True))

    @property
    def by_fold(self) -> Sums:
        """Of shape (combinations, folds)."""
        return dict(zip(self._names, self._aggregates[:, :, 1:].swapaxes(0, 1), strict=True))


def _entries(path: Path, manifest: Manifest) -> Iterator[dict[str, Any] | None]:
    try:
        with path.open("rb") as lines:
            for line in lines:
                yield unseal(line) or (migration.migrate_line(line) if manifest.first_format == 1 else None)
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_journal(path: Path, manifest: Manifest) -> Outcomes:
    """Today's rows, unless another version's finish the grid and today's do not. Versions are never mixed."""
    by_version: defaultdict[int, Outcomes] = defaultdict(lambda: Outcomes(manifest))
    current = by_version[manifest.scoring_version]
    for entry in _entries(path, manifest):
        if entry is None:
            current.damaged += 1
        elif (position := manifest.grid.position(entry["combination"])) is not None:
            outcomes = by_version[entry["version"]]
            outcomes.version = entry["version"]
            if outcomes.done[position]:
                continue
            if "failure" in entry:
                outcomes.failures[position] = entry["failure"]
            elif aggregate := parse_aggregate(entry["aggregate"], manifest.sums, manifest.folds_made):
                outcomes.succeed(position, aggregate)
    ever_done = np.any([outcomes.done for outcomes in by_version.values()], axis=0)
    current.outdated = int(np.count_nonzero(ever_done & ~current.done))
    return next((outcomes for outcomes in by_version.values() if outcomes.done.all()), current)


class JournalWriter:
    """Only ever appends."""

    def __init__(self, path: Path, version: int) -> None:
        self._version = version
        self._path, self._unsynced, self._synced_at = path, False, time.monotonic()
        self._waiting = bytearray()
        with writing_errors(path):
            self._file = path.open("a+b", buffering=0)
            if size := self._file.seek(0, os.SEEK_END):
                self._file.seek(size - 1)
                if self._file.read(1) != b"\n":
                    self._waiting += b"\n"  # Keeps a torn line from spoiling the next.

    def add(self, combination: Combination, **outcome: object) -> None:
        self._waiting += seal({"combination": combination, "version": self._version, **outcome})

    def flush(self, *, sync: bool = False) -> None:
        with writing_errors(self._path):
            while self._waiting:
                self._unsynced = True
                del self._waiting[: self._file.write(self._waiting)]
            if self._unsynced and (sync or time.monotonic() - self._synced_at >= _SYNC_SECONDS):
                os.fsync(self._file.fileno())
                self._unsynced, self._synced_at = False, time.monotonic()

    def close(self) -> None:
        with self._file:
            self.flush(sync=True)
