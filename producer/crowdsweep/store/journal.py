"""The journal, which is the truth about a sweep's work: a line for each finished combination.

Each line is sealed. It is a JSON object whose last key is a checksum of all that comes before it, so a line that is
torn or damaged is noticed, and its combination is computed again.
"""

import json
import os
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from crowdsweep.store.manifest import Manifest
from crowdsweep.store.migration import migrate_line
from crowdsweep.writing.files import write_text, writing_errors
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import Combination, Grid, describe
from crowdsweep_common.scoring.sums import Aggregate, Sums, parse_aggregate

_SYNC_SECONDS = 1.0
_FAILURES_NAMED = 20


class Outcomes:
    """What is known about each position of the grid, from the rows of one scoring version."""

    def __init__(self, manifest: Manifest, version: int | None = None) -> None:
        self._names = manifest.sums
        self._aggregates = np.zeros((len(manifest.grid), len(self._names), 1 + manifest.folds_made))
        self.version = manifest.scoring_version if version is None else version
        self.done = np.zeros(len(manifest.grid), bool)
        # Why a combination was given up, until it succeeds in a later run.
        self.failures: dict[int, str] = {}
        # The journal's lines that cannot be read.
        self.damaged = 0
        # The combinations that only another version has finished.
        self.outdated = 0

    def succeed(self, position: int, aggregate: Aggregate) -> None:
        self._aggregates[position] = [aggregate[name] for name in self._names]
        self.done[position] = True
        self.failures.pop(position, None)

    def list_failures(self, grid: Grid) -> str:
        """A line for each. A reason may go on with a traceback, of which only the first is shown."""
        lines = []
        tracebacks = []
        for position, reason in sorted(self.failures.items()):
            headline, _, traceback = reason.partition("\n")
            lines.append(f"  {describe(grid[position])}: {headline}")
            if traceback:
                tracebacks.append(traceback)
        if len(lines) > _FAILURES_NAMED:
            lines[_FAILURES_NAMED:] = [f"  and {len(lines) - _FAILURES_NAMED:,} more, named in the journal"]
        return "\n".join(lines + tracebacks[:1])

    def pending(self) -> list[int]:
        return list(np.flatnonzero(~self.done).tolist())

    @property
    def totals(self) -> Sums:
        """Each sum over all the images, of shape (combinations,)."""
        return dict(zip(self._names, self._aggregates[:, :, 0].T, strict=True))

    @property
    def by_fold(self) -> Sums:
        """Each sum over each fold's images, of shape (combinations, folds)."""
        return dict(zip(self._names, self._aggregates[:, :, 1:].swapaxes(0, 1), strict=True))


def read_journal(path: Path, manifest: Manifest, *, of_any_version: bool = True) -> Outcomes:
    """Today's rows, unless another version's finish the grid and today's do not. Versions are never mixed."""
    current = Outcomes(manifest)
    by_version = {current.version: current}
    for entry in _entries(path, manifest):
        if entry is None:
            current.damaged += 1
            continue
        position = manifest.grid.position(entry["combination"])
        if position is None:
            continue
        version = entry["version"]
        if version not in by_version:
            by_version[version] = Outcomes(manifest, version)
        _enter(by_version[version], position, entry, manifest)

    ever_done = np.any([outcomes.done for outcomes in by_version.values()], axis=0)
    current.outdated = int(np.count_nonzero(ever_done & ~current.done))
    if of_any_version and not current.done.all():
        # The latest to have begun is the one that the folder's tables are from.
        for outcomes in reversed(by_version.values()):
            if outcomes.done.all():
                return outcomes
    return current


def _enter(outcomes: Outcomes, position: int, entry: dict[str, Any], manifest: Manifest) -> None:
    """A combination's first success stands, so a repeated line counts once."""
    if outcomes.done[position]:
        return
    if "failure" in entry:
        outcomes.failures[position] = entry["failure"]
        return
    aggregate = parse_aggregate(entry["aggregate"], manifest.sums, manifest.folds_made)
    if aggregate:
        outcomes.succeed(position, aggregate)


def _entries(path: Path, manifest: Manifest) -> Iterator[dict[str, Any] | None]:
    """Each line's content, or None for a line that is torn or damaged."""
    try:
        with path.open("rb") as lines:
            for line in lines:
                body = _unseal(line)
                if body:
                    yield msgspec.json.decode(body)
                elif manifest.first_format == 1:
                    yield migrate_line(line)
                else:
                    yield None
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


class JournalWriter:
    """Appends to a journal, and never changes what is there."""

    def __init__(self, path: Path, version: int) -> None:
        self._path = path
        self._version = version
        self._waiting = bytearray()
        self._is_synced = True
        self._synced_at = time.monotonic()
        with writing_errors(path):
            self._file = path.open("a+b", buffering=0)
            if self._ends_in_a_torn_line():
                self._waiting += b"\n"  # Or it would spoil the next one.

    def _ends_in_a_torn_line(self) -> bool:
        size = self._file.seek(0, os.SEEK_END)
        if not size:
            return False
        self._file.seek(size - 1)
        return self._file.read(1) != b"\n"

    def add(self, combination: Combination, **outcome: object) -> None:
        """The outcome is an `aggregate` or a `failure`. It reaches the file with the next `flush`."""
        entry = {"combination": combination, "version": self._version, **outcome}
        self._waiting += _seal(msgspec.json.encode(entry))

    def flush(self, *, sync: bool = False) -> None:
        """Write what is waiting. It is forced to the disk once a second, or now with `sync`."""
        with writing_errors(self._path):
            while self._waiting:
                self._is_synced = False
                written = self._file.write(self._waiting)
                del self._waiting[:written]
            is_due = sync or time.monotonic() - self._synced_at >= _SYNC_SECONDS
            if is_due and not self._is_synced:
                os.fsync(self._file.fileno())
                self._is_synced = True
                self._synced_at = time.monotonic()

    def close(self) -> None:
        with self._file:
            self.flush(sync=True)


def write_sealed(path: Path, content: dict[str, Any]) -> None:
    """Write a file of one sealed line. Unlike a journal's, its numbers may be NaN."""
    body = json.dumps(content, separators=(",", ":")).encode()
    write_text(path, _seal(body).decode())


def read_sealed(path: Path) -> dict[str, Any] | None:
    """What `write_sealed` wrote. None if the file is missing or damaged."""
    try:
        body = _unseal(path.read_bytes())
    except OSError:
        return None
    return json.loads(body) if body else None


def _seal(body: bytes) -> bytes:
    """A line, from the JSON of an object."""
    unclosed = body.removesuffix(b"}")
    return unclosed + _checksum_key(unclosed) + b"\n"


def _unseal(line: bytes) -> bytes | None:
    """The JSON that was sealed. None if the line is torn or damaged."""
    line = line.rstrip()
    unclosed = line[: -len(_checksum_key(b""))]
    if line != unclosed + _checksum_key(unclosed):
        return None
    return unclosed + b"}"


def _checksum_key(unclosed: bytes) -> bytes:
    return b',"crc32":"%08x"}' % zlib.crc32(unclosed)
