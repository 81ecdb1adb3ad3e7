"""Where each unfinished combination of a fleet's sweep stands. It knows nothing of Redis."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping

from crowdsweep.executors.fleet.blame import Blame
from crowdsweep_common.queue.timers import Timer

# A worker that finds its lane empty moves on, and builds another cache.
_LEAST_IN_A_LANE = 64
# Few, so that the quickest worker gets the most.
_RETRIES_PER_PROCESS = 4


class TaskLedger:
    def __init__(self, pending: Iterable[int], task_id: Callable[[int], str], lane_of: Callable[[int], str]) -> None:
        self._task_id, self._lane_of = task_id, lane_of
        self.blame = Blame()
        self.in_flight: dict[str, int] = {}
        self._in_lane: Counter[str] = Counter()
        self._unseen_since: dict[str, float] = {}
        # The tasks in flight that were sent to one worker.
        self._given_to: dict[str, str] = {}
        # The processes of each live worker that is fit.
        self._fit: dict[str, int] = {}
        # What waits: for its lane; for any worker, ahead of the lanes; for a chosen worker; for an idle fleet.
        self._unsent: defaultdict[str, deque[int]] = defaultdict(deque)
        self._again: list[int] = []
        self._failed: deque[int] = deque()
        self._alone: deque[int] = deque()
        self._given_up: list[int] = []
        for position in pending:
            self._unsent[lane_of(position)].append(position)

    def __bool__(self) -> bool:
        return self._is_busy() or bool(self._alone)

    def _is_busy(self) -> bool:
        return bool(self.in_flight or self._again or self._failed or any(self._unsent.values()))

    def take_unsent(self, window: int | None = None) -> dict[str, int]:
        """Put combinations in flight, from each lane in turn, until each has its share of `window`."""
        waiting = {lane: unsent for lane, unsent in self._unsent.items() if unsent}
        taken = []
        for lane, unsent in waiting.items():
            share = None if window is None else max(_LEAST_IN_A_LANE, window // len(waiting))
            room = len(unsent) if share is None else min(len(unsent), share - self._in_lane[lane])
            taken.append([unsent.popleft() for _ in range(room)])
        return self._launch(each for turn in itertools.zip_longest(*taken) for each in turn if each is not None)

    def take_urgent(self) -> dict[str, int]:
        again, self._again = self._again, []
        return self._launch(again)

    def take_failed(self) -> dict[str, dict[str, int]]:
        """The tasks for each worker."""
        if self._alone and not self._is_busy():
            self._failed.append(self._alone.popleft())
        given, load = defaultdict[str, dict[str, int]](dict), Counter(self._given_to.values())
        while self._failed and self._fit:
            worker = min(self.blame.best_for(self._failed[0], self._fit), key=lambda name: load[name] / self._fit[name])
            if load[worker] >= _RETRIES_PER_PROCESS * self._fit[worker]:
                break
            task = self._launch([self._failed.popleft()])
            given[worker] |= task
            self._given_to |= dict.fromkeys(task, worker)
            load[worker] += 1
        return given

    def _launch(self, positions: Iterable[int]) -> dict[str, int]:
        launched = {self._task_id(position): position for position in positions}
        self.in_flight |= launched
        self._in_lane.update(map(self._lane_of, launched.values()))
        return launched

    def settle(self, task_id: str) -> int:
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
        self.blame.fail(position, worker, died)
        attempts_left = self.blame.attempts_left(position, self._fit)
        if not attempts_left:
            self._given_up.append(position)
            return position
        if died:  # A task can die of its neighbour's fault, so the last attempt has the fleet to itself.
            (self._alone if attempts_left == 1 else self._again).append(position)
        else:
            self._failed.append(position)
        return None

    def review(self, processes: Mapping[str, int]) -> None:
        """Take note of the live workers, and take up again what was given up for a machine's fault."""
        self._fit = {worker: count for worker, count in processes.items() if worker not in self.blame.unfit}
        given_up, self._given_up = self._given_up, []
        for position in given_up:
            (self._failed if self.blame.attempts_left(position, self._fit) else self._given_up).append(position)

    @property
    def lacks_a_fit_worker(self) -> bool:
        return bool(self._failed) and not self._fit

    def lost(self, unseen: Collection[str], now: float) -> list[str]:
        """Given the tasks that are nowhere to be found now, those that have been so for long enough."""
        self._unseen_since = {task_id: self._unseen_since.get(task_id, now) for task_id in unseen}
        longest = Timer.LOST.seconds
        return [task_id for task_id, since in self._unseen_since.items() if now - since >= longest]

    def forget_sightings(self) -> None:
        self._unseen_since.clear()
