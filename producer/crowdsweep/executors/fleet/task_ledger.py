"""Where each unfinished combination of a fleet's sweep stands. It knows nothing of Redis."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping

from crowdsweep_common.queue.timers import Timer

ATTEMPTS = 3

# A worker that finds its lane empty moves on, and builds another cache.
_LEAST_IN_A_LANE = 64
# Few, so that the quickest worker gets the most.
_RETRIES_PER_PROCESS = 4


class TaskLedger:
    """A combination is known by its position in the grid and, while it is in flight, by its task's id.

    The `take_` methods put waiting combinations in flight, and return the position of each by its id.
    """

    def __init__(self, pending: Iterable[int], task_id: Callable[[int], str], lane_of: Callable[[int], str]) -> None:
        self._task_id = task_id
        self._lane_of = lane_of
        # For each position, the workers of its failed attempts.
        self.failed_on: defaultdict[int, list[str]] = defaultdict(list)
        self._failures: Counter[str] = Counter()
        # Workers that have refused a task, and so are given no retries.
        self.unfit: set[str] = set()
        self.in_flight: dict[str, int] = {}
        self._in_lane: Counter[str] = Counter()
        self._unseen_since: dict[str, float] = {}
        # The tasks in flight that were sent to one worker.
        self._given_to: dict[str, str] = {}
        # The processes of each live worker that is fit.
        self._fit: dict[str, int] = {}
        self._unsent: defaultdict[str, deque[int]] = defaultdict(deque)  # These wait for their lane,
        self._again: list[int] = []  # these for any worker, ahead of the lanes,
        self._failed: deque[int] = deque()  # these for a chosen worker,
        self._alone: deque[int] = deque()  # and these for an idle fleet.
        self._given_up: list[int] = []
        for position in pending:
            self._unsent[lane_of(position)].append(position)

    def __bool__(self) -> bool:
        """Whether any work is left."""
        return self._is_busy() or bool(self._alone)

    def _is_busy(self) -> bool:
        return bool(self.in_flight or self._again or self._failed or any(self._unsent.values()))

    def take_unsent(self, window: int | None = None) -> dict[str, int]:
        """Put combinations in flight, from each lane in turn, until each has its share of `window`."""
        waiting = {lane: unsent for lane, unsent in self._unsent.items() if unsent}
        taken = []
        for lane, unsent in waiting.items():
            room = len(unsent)
            if window is not None:
                share = max(_LEAST_IN_A_LANE, window // len(waiting))
                room = min(room, share - self._in_lane[lane])
            taken.append([unsent.popleft() for _ in range(room)])
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(*taken))
        return self._launch(position for position in in_turn if position is not None)

    def take_urgent(self) -> dict[str, int]:
        tasks = self._launch(self._again)
        self._again.clear()
        return tasks

    def take_failed(self) -> dict[str, dict[str, int]]:
        """The tasks for each worker."""
        if self._alone and not self._is_busy():
            self._failed.append(self._alone.popleft())
        given: defaultdict[str, dict[str, int]] = defaultdict(dict)
        load = Counter(self._given_to.values())
        while self._failed and self._fit:
            worker = self._likeliest_worker(self._failed[0], load)
            if load[worker] >= _RETRIES_PER_PROCESS * self._fit[worker]:
                break
            task = self._launch([self._failed.popleft()])
            given[worker] |= task
            self._given_to |= dict.fromkeys(task, worker)
            load[worker] += 1
        return given

    def _likeliest_worker(self, position: int, load: Counter[str]) -> str:
        """Of the workers that have failed this task least, one that has failed least of all; then the least busy."""
        tried = self.failed_on[position]

        def unlikeliness(worker: str) -> tuple[int, int, float]:
            return tried.count(worker), self._failures[worker], load[worker] / self._fit[worker]

        return min(self._fit, key=unlikeliness)

    def _launch(self, positions: Iterable[int]) -> dict[str, int]:
        launched = {self._task_id(position): position for position in positions}
        self.in_flight |= launched
        self._in_lane.update(map(self._lane_of, launched.values()))
        return launched

    def settle(self, task_id: str) -> int:
        """Take a task out of flight, and return its position."""
        self._unseen_since.pop(task_id, None)
        self._given_to.pop(task_id, None)
        position = self.in_flight.pop(task_id)
        self._in_lane[self._lane_of(position)] -= 1
        return position

    def retry(self, task_id: str) -> None:
        """Send again, ahead of the lanes, at no cost in attempts."""
        waiting = self._failed if task_id in self._given_to else self._again
        waiting.append(self.settle(task_id))

    def put_back(self, task_ids: list[str]) -> None:
        """Treat as never sent."""
        for position in map(self.settle, reversed(task_ids)):
            self._unsent[self._lane_of(position)].appendleft(position)

    def fail(self, task_id: str, worker: str, *, died: bool = False) -> int | None:
        """Use up an attempt. Returns the position if that was its last."""
        position = self.settle(task_id)
        self.failed_on[position].append(worker)
        self._failures[worker] += 1
        attempts_left = self._attempts_left(position)
        if not attempts_left:
            self._given_up.append(position)
            return position
        if not died:
            self._failed.append(position)
        elif attempts_left > 1:
            self._again.append(position)
        else:  # A task can die of its neighbour's fault, so the last attempt has the fleet to itself.
            self._alone.append(position)
        return None

    def _attempts_left(self, position: int) -> int:
        """No worker has the last word alone, while there is another."""
        failed = self.failed_on[position]
        needs_second_opinion = len(set(failed)) == 1 and any(worker != failed[0] for worker in self._fit)
        return max(ATTEMPTS - len(failed), int(needs_second_opinion))

    def review(self, processes: Mapping[str, int]) -> None:
        """Take note of the live workers, and take up again what only one worker has failed."""
        self._fit = {worker: count for worker, count in processes.items() if worker not in self.unfit}
        self._failed.extend(position for position in self._given_up if self._attempts_left(position))
        self._given_up = [position for position in self._given_up if not self._attempts_left(position)]

    def lost(self, unseen: Collection[str], now: float) -> list[str]:
        """Given the tasks that are nowhere to be found now, those that have been so for long enough."""
        self._unseen_since = {task_id: self._unseen_since.get(task_id, now) for task_id in unseen}
        longest = Timer.LOST.seconds
        return [task_id for task_id, since in self._unseen_since.items() if now - since >= longest]

    def forget_sightings(self) -> None:
        """After an outage, in which no worker could report, no task has been unseen for long."""
        self._unseen_since.clear()
