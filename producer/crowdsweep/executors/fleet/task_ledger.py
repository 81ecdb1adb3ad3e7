"""Where each unfinished combination of a fleet's sweep stands. It knows nothing of Redis."""

import itertools
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable

from crowdsweep_common.queue.timers import Timer

ATTEMPTS = 3


class TaskLedger:
    def __init__(self, pending: Iterable[int], task_id: Callable[[int], str]) -> None:
        self._task_id = task_id
        self._unsent = deque(pending)
        self._again: list[int] = []
        self._alone: deque[int] = deque()
        self._failed_attempts: Counter[int] = Counter()
        self._unseen_since: dict[str, float] = {}
        # By task id, oldest first.
        self.in_flight: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self.in_flight or self._unsent or self._again or self._alone)

    def take_unsent(self, window: int | None = None) -> dict[str, int]:
        """Put combinations in flight, until `window` of them are."""
        room = len(self._unsent) if window is None else min(len(self._unsent), window - len(self.in_flight))
        return self._launch([self._unsent.popleft() for _ in range(room)])

    def take_retries(self) -> dict[str, int]:
        retries, self._again = self._again, []
        if self._alone and not (retries or self.in_flight or self._unsent):
            retries = [self._alone.popleft()]
        return self._launch(retries)

    def _launch(self, positions: list[int]) -> dict[str, int]:
        launched = {self._task_id(position): position for position in positions}
        self.in_flight |= launched
        return launched

    def oldest(self, count: int) -> list[str]:
        return list(itertools.islice(self.in_flight, count))

    def settle(self, task_id: str) -> int:
        self._unseen_since.pop(task_id, None)
        return self.in_flight.pop(task_id)

    def retry(self, task_id: str) -> None:
        """Send again, ahead of the queue, at no cost in attempts."""
        self._again.append(self.settle(task_id))

    def put_back(self, task_ids: list[str]) -> None:
        """Treat as never sent."""
        self._unsent.extendleft(self.settle(task_id) for task_id in reversed(task_ids))

    def fail(self, task_id: str, *, with_its_worker: bool = False) -> int | None:
        """Use up an attempt. Returns the position if that was its last."""
        position = self.settle(task_id)
        self._failed_attempts[position] += 1
        attempts_left = ATTEMPTS - self._failed_attempts[position]
        if not attempts_left:
            return position
        # A task can die of its neighbour's fault, so the last attempt has the fleet to itself.
        (self._alone if with_its_worker and attempts_left == 1 else self._again).append(position)
        return None

    def lost(self, unseen: Collection[str], now: float) -> list[str]:
        """Given the tasks that are nowhere to be found now, those that have been so for long enough."""
        self._unseen_since = {task_id: self._unseen_since.get(task_id, now) for task_id in unseen}
        return [task_id for task_id, since in self._unseen_since.items() if now - since >= Timer.LOST.seconds]

    def forget_sightings(self) -> None:
        self._unseen_since.clear()
