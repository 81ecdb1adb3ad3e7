"""`status` and `cancel`. Neither writes to the folder, so both work beside a running sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import redis

from crowdsweep.executors.fleet.sweep_in_redis import SweepInRedis
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.errors import InputError
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.presence import Presence, live_workers


@dataclass(frozen=True)
class _OnFleet:
    """How many of a sweep's unfinished tasks are at each stage, and the lines that describe the fleet."""

    lines: list[str]
    queued: int = 0
    held: int = 0
    uncollected: int = 0


def status_lines(folder: SweepFolder, url: str | None) -> Iterator[str]:
    manifest = folder.read_manifest()
    outcomes = folder.read_outcomes(manifest)
    pending = [position for position in outcomes.pending() if position not in outcomes.failures]
    broker = manifest.dispatch.find_broker(url)
    try:
        fleet = _ask(broker, manifest, pending) if broker else _OnFleet([])
    except InputError as error:
        fleet = _OnFleet([f"The queue and the workers are unknown. {error}"])

    done = f"Done: {int(outcomes.done.sum()) + fleet.uncollected:,}"
    if fleet.uncollected:
        done += f" ({fleet.uncollected:,} wait for `crowdsweep collect`)"
    yield f"{manifest.kind.task.capitalize()}s: {len(manifest.grid):,}"
    yield done
    yield f"Queued: {fleet.queued:,}"
    yield f"With workers: {fleet.held:,}"
    yield f"Still to start: {len(pending) - fleet.uncollected - fleet.queued - fleet.held:,}"
    yield f"Failed: {len(outcomes.failures):,}"
    if outcomes.failures:
        yield outcomes.list_failures(manifest.grid)
    yield from fleet.lines


def _ask(broker: Broker, manifest: Manifest, pending: list[int]) -> _OnFleet:
    with _connected(broker, manifest) as sweep:
        task_ids = {sweep.task_id(position) for position in pending}
        workers = live_workers(sweep.client)
        waiting = sweep.queued(workers)
        answered = {task_id for task_id, record in sweep.stored(list(task_ids)) if record.has_answer}
        cancelled = " (this sweep is cancelled)" if sweep.is_cancelled() else ""
    taken = {task_id for worker in workers for task_id in worker.tasks}
    unanswered = task_ids - answered
    lines = [f"Broker: {broker}{cancelled}", f"Live workers: {len(workers)}"]
    lines += [_describe(worker, sweep.sweep_id) for worker in workers]
    return _OnFleet(
        lines, queued=len(unanswered & waiting), held=len((unanswered - waiting) & taken), uncollected=len(answered)
    )


def _describe(worker: Presence, sweep_id: str) -> str:
    line = f"  {worker.name} (concurrency {worker.processes})"
    objection = worker.objection_to(sweep_id)
    if objection:
        return f"{line} refuses this sweep's tasks: {objection}."
    if sweep_id in worker.failing:
        return f"{line} keeps failing this sweep's tasks"
    return line


def cancel(manifest: Manifest, url: str | None = None) -> int:
    """Stop the sweep's collector, withdraw its queued tasks, and return their number."""
    broker = manifest.dispatch.find_broker(url)
    if not (broker and manifest.dispatch.sweep_id):
        return 0
    with _connected(broker, manifest) as sweep:
        return sweep.cancel()


def withdraw(broker: Broker, manifest: Manifest) -> int:
    """Like `cancel`, for a caller that holds the folder's lock, and so has no collector to stop."""
    with _connected(broker, manifest) as sweep:
        return sweep.withdraw()


@contextmanager
def _connected(broker: Broker, manifest: Manifest) -> Iterator[SweepInRedis]:
    broker.check()
    sweep = SweepInRedis(broker, manifest)
    try:
        with sweep.client:
            yield sweep
    except redis.RedisError as error:
        raise InputError(f"Redis at {broker} is in trouble: {error}") from None
