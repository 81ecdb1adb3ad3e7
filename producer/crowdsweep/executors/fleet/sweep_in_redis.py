"""One sweep's things in Redis: the tasks that it sends, their stored results, and its cancel flag."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

import redis
from redis.client import Pipeline

from crowdsweep.store.manifest import Manifest
from crowdsweep_common.grid import Grid, describe
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import (
    RESULT_PREFIX,
    Publisher,
    Record,
    Task,
    celery_settings,
    id_pattern,
    parse_record,
)
from crowdsweep_common.queue.lanes import MOST_LANES, Lanes, finished_key
from crowdsweep_common.queue.messages import TASK_NAME, Description, installed_versions
from crowdsweep_common.queue.presence import Presence, live_workers
from crowdsweep_common.queue.timers import KEEP_SECONDS

# No command handles more than this many things, so none holds Redis up for more than some milliseconds.
CHUNK = 1000

# Workers keep --time-limit themselves. Celery's limit is for one that hangs while it loads, or holds the GIL.
_ALLOWANCE_SECONDS = 600
# What fits in a column of Flower's.
_COLUMN_CHARACTERS = 44
_FREEING_SECONDS = 0.01


def chunks(items: Sequence[str]) -> Iterator[Sequence[str]]:
    return (items[first : first + CHUNK] for first in range(0, len(items), CHUNK))


def description_of(manifest: Manifest, study_hash: str) -> Description:
    return Description(
        versions=installed_versions(manifest.kind.name, manifest.reading.shape, manifest.plan),
        kind=manifest.kind.name,
        study_hash=study_hash,
        shape=manifest.reading.shape,
        plan=manifest.plan,
        ranges={name: list(values) for name, values in manifest.grid.ranges.items()},
        objective=manifest.presentation.objective,
        time_limit=manifest.dispatch.time_limit,
    )


class SweepInRedis:
    """What can be done with no more than a folder's manifest: look at the sweep's tasks, and withdraw them."""

    def __init__(self, broker: Broker, manifest: Manifest, description: str = "") -> None:
        self.client: redis.Redis = broker.client()
        self.sweep_id = str(manifest.dispatch.sweep_id)
        self._grid = manifest.grid
        self._cached_by = manifest.cached_by
        caches = math.prod(len(values) for name, values in self._grid.axes.items() if name in self._cached_by)
        self.lanes = Lanes(self.sweep_id, min(caches, MOST_LANES), description)
        self._prefix = f"{self.sweep_id}_"
        self._fingerprint = description_of(manifest, manifest.study_hash).fingerprint
        self._cancel_key = f"crowdsweep:cancelled:{self.sweep_id}"

    def task_id(self, position: int) -> str:
        """The same in every run, so that a later collector finds what an earlier one sent."""
        return self._prefix + self._fingerprint(self._grid[position])

    def lane_of(self, position: int) -> str:
        return self.lanes.lane(self._grid.group_of(position, self._cached_by) % self.lanes.count)

    def served_lanes(self, workers: Iterable[Presence]) -> list[str]:
        """A task in any other, such as a dead worker's, is as good as lost."""
        willing = [worker for worker in workers if not worker.objection_to(self.sweep_id)]
        return [*self.lanes.numbered, self.lanes.urgent, *{self.lanes.of_worker(worker.name) for worker in willing}]

    def queued(self, workers: Iterable[Presence]) -> set[str]:
        """The ids that wait. Workers pop from the far end and producers push to the near one, so paging skips none."""
        own_id = id_pattern(self._prefix)
        found: set[str] = set()
        lanes = self.served_lanes(workers)
        first = 0
        while lanes:
            size = max(CHUNK // len(lanes), 100)
            commands = self.client.pipeline(transaction=False)
            for lane in lanes:
                commands.lrange(lane, first, first + size - 1)
            pages = commands.execute()
            for page in pages:
                found.update(match[1].decode() for match in map(own_id.search, page) if match)
            lanes = [lane for lane, page in zip(lanes, pages, strict=True) if len(page) == size]
            first += size
        return found

    def newly_finished(self) -> list[str]:
        task_ids = cast(list[bytes] | None, self.client.lpop(finished_key(self.sweep_id), CHUNK))
        return [task_id.decode() for task_id in task_ids or ()]

    def stored(self, task_ids: Sequence[str]) -> Iterator[tuple[str, Record]]:
        """The record of each task that has one. What is not such a record counts as none."""
        for chunk in chunks(task_ids):
            values = self.client.mget([RESULT_PREFIX + task_id for task_id in chunk])
            for task_id, value in zip(chunk, values, strict=True):
                if value and (record := parse_record(value)):
                    yield task_id, record

    def forget(self, task_ids: Iterable[str]) -> None:
        """Delete these tasks' records."""
        for chunk in chunks([RESULT_PREFIX + task_id for task_id in task_ids]):
            self.client.delete(*chunk)

    def withdraw(self, other_lanes: Iterable[str] = ()) -> int:
        """Delete the queued tasks, and return their number."""
        commands = self.client.pipeline(transaction=False)
        self._add_withdrawal(commands, other_lanes)
        return _number_withdrawn(commands.execute())

    def _add_withdrawal(self, commands: Pipeline, other_lanes: Iterable[str] = ()) -> None:
        """UNLINK takes no time, whatever a lane's length. An earlier grid may have had more lanes than this one."""
        all_numbered = Lanes(self.sweep_id, MOST_LANES).numbered
        commands.unlink(finished_key(self.sweep_id))
        for lane in {*all_numbered, *self.served_lanes(live_workers(self.client)), *other_lanes}:
            commands.llen(lane)
            commands.unlink(lane)

    def cancel(self) -> int:
        """Tell a live collector to send no more, and withdraw the queued tasks before it does so itself."""
        commands = self.client.pipeline(transaction=False)
        commands.set(self._cancel_key, 1, ex=KEEP_SECONDS)
        self._add_withdrawal(commands)
        flagged, *replies = commands.execute(raise_on_error=False)
        for reply in replies:
            if isinstance(reply, Exception):
                raise reply
        if isinstance(flagged, Exception):  # At maxmemory. There is room once Redis has freed what was unlinked.
            while self.client.info("memory")["lazyfree_pending_objects"]:
                time.sleep(_FREEING_SECONDS)
            self.client.set(self._cancel_key, 1, ex=KEEP_SECONDS)
        return _number_withdrawn(replies)

    def is_cancelled(self) -> bool:
        return bool(self.client.exists(self._cancel_key))

    def clear_cancellation(self) -> bool:
        """Returns whether it had been cancelled."""
        return bool(self.client.delete(self._cancel_key))


def _number_withdrawn(replies: list[int]) -> int:
    """Every second reply to a withdrawal is a lane's length."""
    return sum(replies[1::2])


class TaskSender:
    """Enqueues a Celery task for each combination, labelled for Flower with the sweep's name and its setting."""

    def __init__(self, broker: Broker, description: Description, grid: Grid, name: str) -> None:
        self._publisher = Publisher(celery_settings(broker))
        self._description = description
        self._grid = grid
        self._name = name
        self._shown_names = _shown_names(grid)

    def send(self, positions: Mapping[str, int], lanes: Mapping[str, str]) -> None:
        """Send the tasks that `lanes` has. Both go by a task's id."""
        tasks = (self._task(task_id, positions[task_id], lane) for task_id, lane in lanes.items())
        self._publisher.publish(TASK_NAME, tasks, self._description.time_limit + _ALLOWANCE_SECONDS)

    def _task(self, task_id: str, position: int, lane: str) -> Task:
        combination = self._grid[position]
        setting = describe({short: combination[name] for name, short in self._shown_names.items()})
        return Task(task_id, lane, (self._description.text,), combination, self._name, setting)

    def close(self) -> None:
        self._publisher.close()


def _shown_names(grid: Grid) -> dict[str, str]:
    """The axes that tell tasks apart. If their names do not fit, then their last words, cut as short as need be."""
    varied = {name: values for name, values in grid.axes.items() if len(values) > 1} or grid.axes
    widest = {name: max(values, key=lambda value: len(str(value))) for name, values in varied.items()}
    shown = {name: name for name in varied}
    for letters in range(max(map(len, varied), default=0), 1, -1):
        if len(describe({shown[name]: value for name, value in widest.items()})) <= _COLUMN_CHARACTERS:
            break
        shorter = {name: name.rpartition("_")[2][:letters] for name in varied}
        if len(set(shorter.values())) == len(varied):
            shown = shorter
    return shown
