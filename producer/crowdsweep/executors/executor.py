"""What the two executors have in common: the job that they are given, and the collector that they deliver to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from crowdsweep.store.journal import JournalWriter, Outcomes
from crowdsweep.store.kept_labels import KeptLabels
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.grid import Grid
from crowdsweep_common.kinds import Answerer, Outcome
from crowdsweep_common.study.study import Study


@dataclass(frozen=True)
class Job:
    """A sweep or an effort, and its study."""

    manifest: Manifest
    study: Study
    # An answerer that has been made already, with whatever it has cached.
    warm: Answerer | None = None

    @property
    def needed(self) -> Study:
        """The part of the study that the tasks need."""
        return self.manifest.kind.needs(self.study)

    def answerer(self) -> Answerer:
        """For work in this process."""
        return self.warm or self.manifest.kind.answerer(self.needed, self.manifest.plan, self.manifest.grid.ranges)


class Collector:
    """Keeps what an executor delivers. Both feed this, which is why they write the same bytes."""

    def __init__(
        self, grid: Grid, outcomes: Outcomes, journal: JournalWriter, labels: KeptLabels, show: Callable[[int], None]
    ) -> None:
        """`show` is told how many combinations are done."""
        self._grid = grid
        self._outcomes = outcomes
        self._journal = journal
        self._labels = labels
        self._show = show
        self._done = int(outcomes.done.sum())

    def succeed(self, position: int, outcome: Outcome) -> None:
        combination = self._grid[position]
        if outcome.labels:
            self._labels.keep(combination, outcome.labels)
        self._journal.add(combination, aggregate=outcome.aggregate)
        self._outcomes.succeed(position, outcome.aggregate)
        self._done += 1

    def give_up(self, position: int, reason: str) -> None:
        self._journal.add(self._grid[position], failure=reason)
        self._outcomes.failures[position] = reason

    def flush(self) -> None:
        """Executors call this after each delivery, and several times a second while they wait."""
        self._journal.flush()
        self._show(self._done)


class Executor(Protocol):
    """Made for one job, and its pending positions in working order."""

    # How often it tries a combination before it gives up.
    attempts: int
    # The answerer that it has used in this process, or else the job's.
    warm: Answerer | None

    def run(self, collector: Collector) -> None:
        """Deliver each pending combination: its outcome, or why it was given up."""

    def close(self) -> None:
        """End whatever it has started."""
