"""One sweep's things in Redis: its queued messages, its stored results and its cancel flag."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import redis
from redis.client import Pipeline

from crowdsweep.store import former_ids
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
from crowdsweep_common.queue.lanes import FORMER_LANES, MOST_LANES, Lanes, finished_key
from crowdsweep_common.queue.messages import TASK_NAME, describe_sweep, fingerprints
from crowdsweep_common.queue.presence import Presence, live_workers
from crowdsweep_common.queue.timers import KEEP_SECONDS

# Enqueues Celery tasks: one for each combination.

# Workers keep --time-limit themselves. Celery's limit is for one that hangs while it loads, or holds the GIL.
_ALLOWANCE_SECONDS = 600
# What fits in a column of Flower's.
_COLUMN_CHARACTERS = 44


def shown_names(grid: Grid) -> dict[str, str]:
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


def description_of(manifest: Manifest, study_hash: str) -> dict[str, Any]:
    objective, time_limit = manifest.presentation.objective, manifest.dispatch.time_limit
    shape, ranges = manifest.reading.shape, manifest.grid.ranges
    sweep = describe_sweep(manifest.kind, study_hash, shape, manifest.plan, ranges)
    return sweep | {"version": manifest.scoring_version, "objective": objective, "time_limit": time_limit}


class TaskSender:
    def __init__(self, broker: Broker, study_hash: str, manifest: Manifest, name: str) -> None:
        self._name = name
        self._publisher = Publisher(celery_settings(broker))
        self._grid, self._time_limit = manifest.grid, manifest.dispatch.time_limit
        self._sweep = description_of(manifest, study_hash)
        self._shown_names = shown_names(self._grid)

    def send(self, tasks: Iterable[tuple[str, int, str]]) -> None:
        """Takes each task's id, position and lane."""
        self._publisher.publish(TASK_NAME, (self._task(*task) for task in tasks), self._time_limit + _ALLOWANCE_SECONDS)

    def _task(self, task_id: str, position: int, lane: str) -> Task:
        combination = self._grid[position]
        shown = describe({short: combination[name] for name, short in self._shown_names.items()})
        place = f"{self._name}: {position + 1:,} of {len(self._grid):,}"
        return Task(task_id, lane, {**combination, "sweep": self._sweep}, shown, place)

    def close(self) -> None:
        self._publisher.close()


# No command handles more than this many things, so none holds Redis up for more than some milliseconds.
CHUNK = 1000
_FREEING_SECONDS = 0.01
# Moves other sweeps' messages from the front to the back, so that a whole round leaves them in their order.
_SIFT = """
local withdrawn = 0
for _ = 1, ARGV[2] do
    local message = redis.call('RPOP', KEYS[1])
    if not message then break end
    if string.find(message, ARGV[1], 1, true) then withdrawn = withdrawn + 1
    else redis.call('LPUSH', KEYS[1], message) end
end
return withdrawn
"""


def chunks(items: Sequence[str]) -> Iterator[Sequence[str]]:
    return (items[first : first + CHUNK] for first in range(0, len(items), CHUNK))


class SweepInRedis:
    def __init__(self, broker: Broker, manifest: Manifest) -> None:
        self.client: redis.Redis = broker.client()
        self._grid, self.sweep_id = manifest.grid, str(manifest.dispatch.sweep_id)
        self._cached_by = manifest.cached_by
        self._caches = math.prod(len(values) for name, values in self._grid.axes.items() if name in self._cached_by)
        self.lanes = Lanes(self.sweep_id, min(self._caches, MOST_LANES))
        self._former_lanes = FORMER_LANES if manifest.first_format == 1 else ()
        self._prefix = f"{self.sweep_id}_"
        fingerprint = fingerprints(description_of(manifest, manifest.study_hash))
        self._ending = former_ids.ending if former_ids.are_kept(manifest) else fingerprint
        self._cancel_key = f"crowdsweep:cancelled:{self.sweep_id}"

    def task_id(self, position: int) -> str:
        """The same in every run, so that a later collector finds what an earlier one sent."""
        return self._prefix + self._ending(self._grid[position])

    def lane_of(self, position: int) -> str:
        return self.lanes.lane(self._grid.group_of(position, self._cached_by) % self.lanes.count)

    def served_lanes(self, workers: Iterable[Presence]) -> list[str]:
        """A task in any other, such as a dead worker's, is as good as lost."""
        return [*self.lanes.numbered, self.lanes.urgent, *{self.lanes.of_worker(worker.name) for worker in workers}]

    def queued(self, workers: Iterable[Presence], *, former_too: bool = False) -> set[str]:
        """Workers pop from the far end and producers push to the near one, so paging skips nothing."""
        own_id, found, first = id_pattern(self._prefix), set[str](), 0
        keys = [*self.served_lanes(workers), *(self._former_lanes if former_too else ())]
        while keys:
            commands, size = self.client.pipeline(transaction=False), max(CHUNK // len(keys), 100)
            for key in keys:
                commands.lrange(key, first, first + size - 1)
            pages = commands.execute()
            found.update(match[1].decode() for page in pages for message in page if (match := own_id.search(message)))
            keys, first = [key for key, page in zip(keys, pages, strict=True) if len(page) == size], first + size
        return found

    def withdraw(self, other_lanes: Iterable[str] = ()) -> int:
        commands = self._withdrawal(self.client.pipeline(transaction=False), other_lanes)
        return int(sum(commands.execute()[1::2])) + self._withdraw_former()

    def _withdrawal(self, commands: Pipeline, other_lanes: Iterable[str] = ()) -> Pipeline:
        """UNLINK takes no time, whatever a lane's length. An earlier grid may have had more lanes than this one."""
        every = Lanes(self.sweep_id, MOST_LANES).numbered
        commands.unlink(finished_key(self.sweep_id))
        for key in {*every, *self.served_lanes(live_workers(self.client)), *other_lanes}:
            commands.llen(key)
            commands.unlink(key)
        return commands

    def _withdraw_former(self) -> int:
        """The tasks that the first release sent, among those of other sweeps."""
        withdrawn = 0
        for key in self._former_lanes:
            for left in range(self.client.llen(key), 0, -CHUNK):
                withdrawn += int(self.client.eval(_SIFT, 1, key, f'"{self._prefix}', min(left, CHUNK)))
        return withdrawn

    def newly_finished(self) -> list[str]:
        return [task_id.decode() for task_id in self.client.lpop(finished_key(self.sweep_id), CHUNK) or ()]  # type: ignore[union-attr]

    def stored(self, task_ids: Sequence[str]) -> Iterator[tuple[str, Record]]:
        """The record of each task that has one. What is not such a record counts as none."""
        for chunk in chunks(task_ids):
            for task_id, stored in zip(chunk, self.client.mget([RESULT_PREFIX + i for i in chunk]), strict=True):
                if stored and (record := parse_record(stored)):
                    yield task_id, record

    def forget(self, task_ids: Iterable[str]) -> None:
        for chunk in chunks([RESULT_PREFIX + task_id for task_id in task_ids]):
            self.client.delete(*chunk)

    def cancel(self) -> int:
        """Tell a live collector to send no more, and withdraw the queued tasks before it does so itself."""
        commands = self.client.pipeline(transaction=False)
        commands.set(self._cancel_key, 1, ex=KEEP_SECONDS)
        flagged, *replies = self._withdrawal(commands).execute(raise_on_error=False)
        if errors := [reply for reply in replies if isinstance(reply, Exception)]:
            raise errors[0]
        withdrawn = int(sum(replies[1::2])) + self._withdraw_former()
        if isinstance(flagged, Exception):  # At maxmemory. There is room once Redis has freed what was unlinked.
            while self.client.info("memory")["lazyfree_pending_objects"]:
                time.sleep(_FREEING_SECONDS)
            self.client.set(self._cancel_key, 1, ex=KEEP_SECONDS)
        return withdrawn

    def is_cancelled(self) -> bool:
        return bool(self.client.exists(self._cancel_key))

    def clear_cancellation(self) -> bool:
        return bool(self.client.delete(self._cancel_key))
