"""The journal, which is the truth about a sweep: one line of JSON for each finished combination."""

import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crowdsweep.output import writing_errors
from crowdsweep_common.arrays import Flags, Floats
from crowdsweep_common.grid import Combination, Grid
from crowdsweep_common.scoring.aggregate import SUMS_WIDTH, parse_aggregate

_SYNC_SECONDS = 1.0


@dataclass
class Outcomes:
    """What is known about each position of the grid."""

    aggregates: Floats
    done: Flags
    # Why a combination was given up, until it succeeds in a later run.
    failures: dict[int, str] = field(default_factory=dict)

    def succeed(self, position: int, aggregate: Floats) -> None:
        self.aggregates[position], self.done[position] = aggregate, True
        self.failures.pop(position, None)

    def pending(self) -> list[int]:
        return [*np.flatnonzero(~self.done).tolist()]


def read_journal(path: Path, grid: Grid, folds: int) -> Outcomes:
    """A line that a kill or a full disk cut short is passed over, so its combination is done again."""
    outcomes = Outcomes(np.zeros((len(grid), 1 + folds, SUMS_WIDTH)), np.zeros(len(grid), bool))
    if not path.exists():
        return outcomes
    with path.open("rb") as lines:
        for line in lines:
            try:
                entry = json.loads(line)
                position = grid.position(entry["combination"])
            except (ValueError, KeyError, TypeError):
                continue
            if position is None or outcomes.done[position]:
                continue
            if "failure" in entry:
                outcomes.failures[position] = entry["failure"]
            elif (aggregate := parse_aggregate(entry.get("aggregate"), folds)) is not None:
                outcomes.succeed(position, aggregate)
    return outcomes


class JournalWriter:
    """Only ever appends."""

    def __init__(self, path: Path) -> None:
        self._path, self._unsynced, self._synced_at = path, False, time.monotonic()
        self._waiting = bytearray()
        with writing_errors(path):
            self._file = path.open("a+b", buffering=0)
            if size := self._file.seek(0, os.SEEK_END):
                self._file.seek(size - 1)
                if self._file.read(1) != b"\n":
                    self._waiting += b"\n"  # Keeps a torn line from spoiling the next.

    def add(self, combination: Combination, **outcome: object) -> None:
        self._waiting += json.dumps({"combination": combination, **outcome}, separators=(",", ":")).encode() + b"\n"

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
