"""`status` and `cancel`. Neither writes to the folder, so both work beside a running sweep."""

from collections.abc import Iterator
from contextlib import contextmanager

import redis

from crowdsweep.executors.fleet.sweep_in_redis import SweepInRedis
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.errors import InputError
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.presence import live_workers


@contextmanager
def _connected(broker: Broker, sweep_id: str | None) -> Iterator[SweepInRedis]:
    broker.check()
    try:
        yield SweepInRedis(broker, str(sweep_id))
    except redis.RedisError as error:
        raise InputError(f"Redis at {broker} is in trouble: {error}") from None


def status_lines(folder: SweepFolder, url: str | None) -> Iterator[str]:
    manifest = folder.read_manifest()
    outcomes = folder.read_outcomes(manifest)
    pending = [position for position in outcomes.pending() if position not in outcomes.failures]
    done, fleet_lines = int(outcomes.done.sum()), []
    uncollected = queued = held = 0
    if broker := manifest.dispatch.find_broker(url):
        try:
            with _connected(broker, manifest.dispatch.sweep_id) as sweep:
                ids = {sweep.task_id(manifest.grid[position]) for position in pending}
                waiting, workers = sweep.queued(), live_workers(sweep.client)
                ready = {i for i, record in sweep.stored([*ids]) if "aggregate" in (record.get("result") or ())}
                taken = {task_id for worker in workers for task_id in worker.tasks}
                uncollected, queued, held = (len(ready), len(ids & waiting - ready), len(ids & taken - waiting - ready))
                fleet_lines = [f"Broker: {broker}" + " (this sweep is cancelled)" * sweep.is_cancelled()]
            fleet_lines.append(f"Live workers: {len(workers)}")
            fleet_lines += [f"  {worker.name} (concurrency {worker.processes})" for worker in workers]
        except InputError as error:
            fleet_lines = [f"The queue and the workers are unknown. {error}"]
    yield f"Combinations: {len(manifest.grid):,}"
    yield f"Done: {done + uncollected:,}" + f" ({uncollected:,} wait for `crowdsweep collect`)" * bool(uncollected)
    yield f"Queued: {queued:,}"
    yield f"With workers: {held:,}"
    yield f"Still to start: {len(pending) - uncollected - queued - held:,}"
    yield f"Failed: {len(outcomes.failures):,}"
    if outcomes.failures:
        yield outcomes.list_failures(manifest.grid)
    yield from fleet_lines


def cancel(manifest: Manifest, url: str | None = None) -> int:
    """Returns the number of tasks withdrawn."""
    broker = manifest.dispatch.find_broker(url)
    if not (broker and manifest.dispatch.sweep_id):
        return 0
    with _connected(broker, manifest.dispatch.sweep_id) as sweep:
        return sweep.cancel()


def withdraw(broker: Broker, sweep_id: str) -> int:
    """Like `cancel`, for a caller that holds the folder's lock, and so has no collector to stop."""
    with _connected(broker, sweep_id) as sweep:
        return sweep.withdraw()
