"""What the two executors have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from crowdsweep.store.journal import JournalWriter, Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.grid import Grid
from crowdsweep_common.kinds import Answerer
from crowdsweep_common.scoring.sums import Aggregate
from crowdsweep_common.study.study import Study

# Where both executors deliver.


class Collector:
    def __init__(self, grid: Grid, outcomes: Outcomes, journal: JournalWriter, show: Callable[[int], None]) -> None:
        self._grid, self._outcomes, self._journal, self._show = grid, outcomes, journal, show
        self._done = int(outcomes.done.sum())

    def succeed(self, position: int, aggregate: Aggregate) -> None:
        self._journal.add(self._grid[position], aggregate=aggregate)
        self._outcomes.succeed(position, aggregate)
        self._done += 1

    def give_up(self, position: int, reason: str) -> None:
        self._journal.add(self._grid[position], failure=reason)
        self._outcomes.failures[position] = reason

    def flush(self) -> None:
        """Executors call this after each delivery, and several times a second while they wait."""
        self._journal.flush()
        self._show(self._done)


@dataclass(frozen=True)
class Job:
    manifest: Manifest
    study: Study
    # One that has been made already, with whatever it keeps.
    warm: Answerer | None = None

    @property
    def needed(self) -> Study:
        return self.manifest.kind.needs(self.study)

    def answerer(self) -> Answerer:
        """For work in this process."""
        return self.warm or self.manifest.kind.answerer(self.needed, self.manifest.plan, self.manifest.grid.ranges)


class Executor(Protocol):
    """Made for one job, and its pending positions in working order."""

    # How often it tries a combination before it gives up.
    attempts: int
    # The answerer that it has used in this process, or else the job's.
    warm: Answerer | None

    def run(self, collector: Collector) -> None:
        """Deliver each pending combination: its aggregate, or why it was given up."""

    def close(self) -> None:
        """End whatever it has started."""
