"""Which lane a worker takes its next task from."""

import math
import random
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from crowdsweep_common.queue.lanes import Lanes, sweep_of
from crowdsweep_common.queue.timers import Timer

# Sweeps take turns. A change may cost a study and an index, which is as much as some dozens of tasks.
TASKS_IN_A_TURN = 500
FAILURES_IN_A_ROW = 3
# A lane's workers finish this many tasks in about the time that a newcomer takes to build their cache.
TOO_FEW_TO_JOIN = 20
# A worker fetches its next task while it works, unless tasks take so long that another worker could start it sooner.
SLOW_SECONDS = 5


@dataclass
class _Sweep:
    """How this worker stands with one sweep."""

    lanes: Lanes
    own_lane: str
    # The one in use comes first. The rest are in an order of this worker's own, so that ties spread workers out.
    numbered: list[str]
    taken_in_turn: int = 0
    failures_in_a_row: int = 0
    rests: int = 0
    resting_until: float = 0
    # As its latest task was. Until one has finished, it may be.
    is_slow: bool = True


class Router:
    """Stays with a lane until it is empty, since its tasks share a cache, and leaves a sweep that it keeps failing.

    The heartbeat's thread sets `name`, `processes`, `offered` and `failed_by_all`, and calls `saw`.
    All else belongs to the consumer's.
    """

    def __init__(self, held_tasks: Callable[[], Collection[str]] = tuple) -> None:
        self.name = ""
        self.processes = 1
        self.offered: Iterable[Lanes] = ()
        # Where no other worker does better, the combinations are to blame, and to rest would only delay their end.
        self.failed_by_all: Collection[str] = ()
        self.polled_at = -math.inf
        # The one whose turn it is comes first.
        self._sweeps: dict[str, _Sweep] = {}
        self._lengths: dict[str, int] = {}
        self._nearly_done: set[str] = set()
        self._held_tasks = held_tasks
        self._working_since = time.monotonic()

    def saw(self, lengths: dict[str, int]) -> None:
        """A short lane that stands still has slow tasks or no worker, and so is worth joining."""
        self._nearly_done = {
            lane for lane, length in lengths.items() if length < min(TOO_FEW_TO_JOIN, self._lengths.get(lane, 0))
        }
        self._lengths = lengths

    def polled(self) -> None:
        self.polled_at = time.monotonic()

    def lanes_to_ask(self) -> list[str]:
        """The lanes to ask Redis for a task, in order of preference."""
        self._follow_the_register()
        if self._is_busy_for_long():
            return []
        served = [sweep for sweep in self._sweeps.values() if not self._is_resting(sweep)]
        lanes = [sweep.own_lane for sweep in self._sweeps.values()]
        lanes += [sweep.lanes.urgent for sweep in served]
        for sweep in served:
            lanes += self._worth_taking(sweep)
        return lanes

    def _is_busy_for_long(self) -> bool:
        held = [self._sweeps.get(sweep_of(task_id)) for task_id in self._held_tasks()]
        return sum(sweep.is_slow for sweep in held if sweep) >= self.processes

    def _is_resting(self, sweep: _Sweep) -> bool:
        return time.monotonic() < sweep.resting_until and sweep.lanes.sweep_id not in self.failed_by_all

    def _worth_taking(self, sweep: _Sweep) -> list[str]:
        in_use, *others = sweep.numbered
        others.sort(key=lambda lane: -self._lengths.get(lane, 0))
        return [in_use, *(lane for lane in others if lane not in self._nearly_done)]

    def _follow_the_register(self) -> None:
        offered = {lanes.sweep_id: lanes for lanes in self.offered}
        kept = {sweep_id: sweep for sweep_id, sweep in self._sweeps.items() if offered.get(sweep_id) == sweep.lanes}
        for sweep_id, lanes in offered.items():
            if sweep_id not in kept:
                kept[sweep_id] = _Sweep(lanes, lanes.of_worker(self.name), random.sample(lanes.numbered, lanes.count))
        self._sweeps = kept

    def took(self, task_id: str, lane: str) -> None:
        """Stay with this lane, and with this sweep until its turn is over."""
        if not set(self._held_tasks()) - {task_id}:
            self._working_since = time.monotonic()
        sweep_id = sweep_of(task_id)
        sweep = self._sweeps.get(sweep_id)
        if sweep is None or lane not in sweep.numbered:
            return
        sweep.numbered.remove(lane)
        sweep.numbered.insert(0, lane)
        sweep.taken_in_turn += 1
        others = {other: each for other, each in self._sweeps.items() if other != sweep_id}
        if sweep.taken_in_turn < TASKS_IN_A_TURN:
            self._sweeps = {sweep_id: sweep} | others
        else:
            sweep.taken_in_turn = 0
            self._sweeps = others | {sweep_id: sweep}

    def finished(self, task_id: str, failed: bool) -> None:
        sweep = self._sweeps.get(sweep_of(task_id))
        if sweep is None:
            return
        sweep.is_slow = time.monotonic() - self._working_since > SLOW_SECONDS
        self._working_since = time.monotonic()
        if not failed:
            sweep.failures_in_a_row = 0
            sweep.rests = 0
            sweep.resting_until = 0
            return
        sweep.failures_in_a_row += 1
        if sweep.failures_in_a_row >= FAILURES_IN_A_ROW and time.monotonic() >= sweep.resting_until:
            # It may only have met hopeless combinations, so it tries again, in another lane, ever more seldom.
            sweep.resting_until = time.monotonic() + Timer.REST.seconds * 2**sweep.rests
            sweep.rests += 1
            sweep.numbered.append(sweep.numbered.pop(0))

    def failing(self) -> list[str]:
        """The ids of the sweeps whose latest tasks have all failed here."""
        return [sweep_id for sweep_id, sweep in self._sweeps.items() if sweep.failures_in_a_row >= FAILURES_IN_A_ROW]
