"""Where both executors deliver."""

from collections.abc import Callable

from crowdsweep.store.journal import JournalWriter, Outcomes
from crowdsweep_common.grid import Grid
from crowdsweep_common.scoring.sums import Aggregate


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
