"""`status` and `cancel`. Neither writes to the folder, so both work beside a running sweep."""

from collections.abc import Iterator
from contextlib import contextmanager

import redis

from crowdsweep.executors.fleet.sweep_in_redis import SweepInRedis
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.errors import InputError
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.messages import MESSAGE_FORMAT
from crowdsweep_common.queue.presence import Presence, live_workers


@contextmanager
def _connected(broker: Broker, manifest: Manifest) -> Iterator[SweepInRedis]:
    broker.check()
    try:
        yield SweepInRedis(broker, manifest)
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
            with _connected(broker, manifest) as sweep:
                ids = {sweep.task_id(position) for position in pending}
                workers = live_workers(sweep.client)
                waiting = sweep.queued(workers, former_too=True)
                ready = {i for i, record in sweep.stored([*ids]) if "aggregate" in record.answer}
                taken = {task_id for worker in workers for task_id in worker.tasks}
                uncollected, queued, held = (len(ready), len(ids & waiting - ready), len(ids & taken - waiting - ready))
                fleet_lines = [f"Broker: {broker}" + (" (this sweep is cancelled)" if sweep.is_cancelled() else "")]
            fleet_lines.append(f"Live workers: {len(workers)}")
            fleet_lines += [_describe(worker, sweep.sweep_id) for worker in workers]
        except InputError as error:
            fleet_lines = [f"The queue and the workers are unknown. {error}"]
    yield f"{manifest.kind.task.capitalize()}s: {len(manifest.grid):,}"
    yield f"Done: {done + uncollected:,}" + (f" ({uncollected:,} wait for `crowdsweep collect`)" if uncollected else "")
    yield f"Queued: {queued:,}"
    yield f"With workers: {held:,}"
    yield f"Still to start: {len(pending) - uncollected - queued - held:,}"
    yield f"Failed: {len(outcomes.failures):,}"
    if outcomes.failures:
        yield outcomes.list_failures(manifest.grid)
    yield from fleet_lines


def _describe(worker: Presence, sweep_id: str) -> str:
    line = f"  {worker.name} (concurrency {worker.processes})"
    if worker.message_format != MESSAGE_FORMAT:
        return f"{line} has another version, and takes none of this sweep's tasks"
    return f"{line} keeps failing this sweep's tasks" if sweep_id in worker.failing else line


def cancel(manifest: Manifest, url: str | None = None) -> int:
    """Returns the number of tasks withdrawn."""
    broker = manifest.dispatch.find_broker(url)
    if not (broker and manifest.dispatch.sweep_id):
        return 0
    with _connected(broker, manifest) as sweep:
        return sweep.cancel()


def withdraw(broker: Broker, manifest: Manifest) -> int:
    """Like `cancel`, for a caller that holds the folder's lock, and so has no collector to stop."""
    with _connected(broker, manifest) as sweep:
        return sweep.withdraw()
