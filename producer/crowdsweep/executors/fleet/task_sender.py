"""Enqueues Celery tasks: one for each combination."""

from collections.abc import Iterable
from typing import Any

from crowdsweep.store.manifest import Manifest
from crowdsweep_common.grid import Grid, describe
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import Publisher, Task
from crowdsweep_common.queue.messages import TASK_NAME, describe_sweep
from crowdsweep_common.queue.settings import celery_settings

# Workers keep --time-limit themselves. Celery's limit is for one that hangs while it loads, or holds the GIL.
_ALLOWANCE_SECONDS = 600
# What fits in a column of Flower's.
_SHOWN_CHARACTERS = 44


def shown_names(grid: Grid) -> dict[str, str]:
    """The axes that tell tasks apart. If their names do not fit, then their last words, cut as short as need be."""
    varied = {name: values for name, values in grid.axes.items() if len(values) > 1} or grid.axes
    widest = {name: max(values, key=lambda value: len(str(value))) for name, values in varied.items()}
    shown = {name: name for name in varied}
    for letters in range(max(map(len, varied), default=0), 1, -1):
        if len(describe({shown[name]: value for name, value in widest.items()})) <= _SHOWN_CHARACTERS:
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
