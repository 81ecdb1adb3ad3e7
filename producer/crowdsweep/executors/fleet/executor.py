"""Evaluates combinations on a fleet: sends tasks, gathers results, and sends again what gets lost.

Redis is only transport. A task that is not queued, not held by a live worker and not finished is
lost, whatever the cause, and that one rule covers every fault of workers, Redis and the network.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import redis
from kombu.exceptions import KombuError

from crowdsweep.executors.collector import Collector
from crowdsweep.executors.executor import Job
from crowdsweep.executors.fleet.sweep_in_redis import SweepInRedis, chunks
from crowdsweep.executors.fleet.task_ledger import ATTEMPTS, TaskLedger
from crowdsweep.executors.fleet.task_sender import TaskSender
from crowdsweep_common.errors import IncompleteSweepError
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.messages import Refusal
from crowdsweep_common.queue.presence import live_workers
from crowdsweep_common.queue.settings import ORDINARY, URGENT
from crowdsweep_common.queue.study_store import publish_study
from crowdsweep_common.queue.timers import Timer
from crowdsweep_common.scoring.sums import parse_aggregate
from crowdsweep_common.study.codec import hash_study

log = logging.getLogger("crowdsweep")

_OUTAGES = (redis.RedisError, KombuError, OSError)
_POLL_SECONDS = 0.04
# Tasks in flight: enough to feed the fleet between polls, few enough to keep Redis small.
_LEAST_WINDOW = 512
_WINDOW_PER_PROCESS = 64


class FleetExecutor:
    attempts = ATTEMPTS

    def __init__(self, job: Job, broker: Broker, resumed: bool) -> None:
        """`resumed` says that an earlier run may have left tasks or results in Redis."""
        manifest, pending = job.manifest, job.pending
        self._broker, self._study, self._manifest = broker, job.study, manifest
        self._study_hash = hash_study(job.study)
        self._redis = SweepInRedis(broker, str(manifest.dispatch.sweep_id))
        self._sender = TaskSender(broker, self._study_hash, manifest)
        self._ledger = TaskLedger(pending, lambda position: self._redis.task_id(manifest.grid[position]))
        self._resumed, self._begun = resumed, False
        self._processes = 0
        self._next_audit = self._next_republish = 0.0
        self._study_damaged = False
        self._said: set[str] = set()

    def close(self) -> None:
        self._sender.close()
        self._redis.client.close()

    def enqueue_all(self) -> int:
        """For --detach: returns the number of tasks sent."""
        try:
            self._begin()
            self._count_workers()
            unseen = self._unrecorded(self._elsewhere())
            if unseen and self._processes:
                time.sleep(Timer.LOST.seconds)
                unseen = self._unrecorded(self._elsewhere())
            self._ledger.put_back(unseen)
            tasks = self._ledger.take_unsent()
            self._send(tasks, ORDINARY)
            self._redis.renew()
        except _OUTAGES as error:
            raise IncompleteSweepError(
                f"Redis at {self._broker} did not take every task ({error.__cause__ or error}). "
                "The same command sends the rest."
            ) from None
        return len(tasks)

    def run(self, collector: Collector) -> None:
        arrived = 0
        while self._ledger:
            try:
                arrived = self._step(collector, arrived)
            except _OUTAGES as error:
                cause = str(error.__cause__ or error)[-200:].rstrip(".")
                self._say_once("outage", f"Redis at {self._broker} is in trouble ({cause}). Waiting for it.")
                self._ledger.forget_sightings()
                self._next_audit = 0
                collector.flush()
                time.sleep(Timer.OUTAGE_PAUSE.seconds)
        with suppress(*_OUTAGES):
            self._redis.withdraw()  # Copies of finished tasks, and tasks of an earlier grid.

    def _step(self, collector: Collector, arrived_before: int) -> int:
        if not self._begun:
            self._begin()
        if self._redis.is_cancelled():
            self._gather(self._elsewhere(), collector)
            self._redis.withdraw()
            raise IncompleteSweepError("The sweep was cancelled. Finished work is kept; the same command resumes.")
        # Gathering comes first: it only reads and deletes, which Redis allows even when it is full.
        span = 32 + 4 * self._processes + 2 * arrived_before
        arrived, _ = self._gather(self._ledger.oldest(span), collector)
        if (started := time.monotonic()) >= self._next_audit:
            self._audit(collector)
            # A detached sweep's queue can be long, and reading it must not become the main work.
            self._next_audit = time.monotonic() + max(Timer.AUDIT.seconds, 9 * (time.monotonic() - started))
        self._send(self._ledger.take_unsent(self._window), ORDINARY)
        if arrived < span / 2 and self._ledger:
            time.sleep(_POLL_SECONDS)
        return arrived

    @property
    def _window(self) -> int:
        return max(_LEAST_WINDOW, _WINDOW_PER_PROCESS * self._processes)

    def _begin(self) -> None:
        was_cancelled = self._redis.clear_cancellation()
        publish_study(self._redis.client, self._study, self._study_hash)
        if self._resumed:
            self._ledger.take_unsent()  # As far as anyone knows, all are in flight.
            # With no task on its way from the queue to a worker, there is no need to look twice.
            if was_cancelled or not live_workers(self._redis.client):
                self._ledger.put_back(self._unrecorded(self._elsewhere()))
        self._begun = True

    def _send(self, tasks: dict[str, int], priority: int) -> None:
        """Tasks count as in flight even if this fails: whether they arrived is for the audit to find."""
        for task_ids in chunks(list(tasks)):
            # Celery never overwrites a stored success, and a refusal is stored as one.
            self._redis.forget(task_ids)
            self._sender.send({task_id: tasks[task_id] for task_id in task_ids}, priority)

    def _elsewhere(self) -> list[str]:
        """The tasks in flight that are neither queued nor held. Tasks only move in this order."""
        placed = self._redis.queued()
        placed.update(task_id for worker in live_workers(self._redis.client) for task_id in worker.tasks)
        return [task_id for task_id in self._ledger.in_flight if task_id not in placed]

    def _unrecorded(self, task_ids: list[str]) -> list[str]:
        recorded = {task_id for task_id, _ in self._redis.stored(task_ids)}
        return [task_id for task_id in task_ids if task_id not in recorded]

    def _count_workers(self) -> None:
        self._processes = sum(worker.processes for worker in live_workers(self._redis.client))
        if self._processes:
            self._said.discard("no worker")
        else:
            self._say_once(
                "no worker",
                f"No worker is alive, so the tasks wait. Start one: crowdsweep worker --broker {self._broker}"
                + " (add the password)" * bool(self._broker.password),
            )

    def _audit(self, collector: Collector) -> None:
        elsewhere = self._elsewhere()
        _, started_on = self._gather(elsewhere, collector)
        self._redis.renew()
        republish = self._study_damaged and time.monotonic() >= self._next_republish
        publish_study(self._redis.client, self._study, self._study_hash, replace=republish)
        self._study_damaged = False
        if republish:
            self._next_republish = time.monotonic() + Timer.REPUBLISH.seconds
        self._count_workers()

        unseen = [task_id for task_id in elsewhere if task_id in self._ledger.in_flight]
        lost = self._ledger.lost(unseen, time.monotonic())
        never_started = [task_id for task_id in lost if task_id not in started_on]
        for task_id in started_on.keys() & lost:
            self._fail(task_id, f"its worker, {started_on[task_id]}, died", collector, with_its_worker=True)
        if len(never_started) > self._window:
            self._ledger.put_back(never_started)
        else:
            for task_id in never_started:
                self._ledger.retry(task_id)
        self._send(self._ledger.take_retries(), URGENT)
        if "outage" in self._said:
            self._said.remove("outage")
            log.info("Redis answers again.")

    def _gather(self, task_ids: Sequence[str], collector: Collector) -> tuple[int, dict[str, str]]:
        """Deliver what has finished. Returns how many had, and the workers that started the others."""
        finished, started_on = [], {}
        for task_id, record in self._redis.stored(task_ids):
            result = record["result"] if isinstance(record.get("result"), dict) else {}
            if record["status"] == "STARTED":
                started_on[task_id] = str(result.get("hostname"))
            else:
                self._take_result(task_id, result, collector)
                finished.append(task_id)
        collector.flush()
        self._redis.forget(finished)  # Only now that the journal has them.
        return len(finished), started_on

    def _take_result(self, task_id: str, result: dict[str, Any], collector: Collector) -> None:
        if aggregate := parse_aggregate(result.get("aggregate"), self._manifest.sums, self._manifest.folds_made):
            collector.succeed(self._ledger.settle(task_id), aggregate)
        elif "refused" in result:
            worker, detail = result.get("worker"), result.get("detail")
            if result["refused"] == Refusal.STUDY:
                self._study_damaged = True
                self._say_once("study", f"Publishing the study again: worker {worker} says that {detail}.")
            else:
                self._say_once(
                    f"refusal by {worker}",
                    f"Worker {worker} refuses this sweep's tasks, as its version differs: {detail}. "
                    "Install the same crowdsweep there. The tasks wait for another worker.",
                )
            self._ledger.retry(task_id)
        elif str(result.get("exc_module")).startswith("redis."):
            self._say_once("worker outage", f"A worker had trouble with Redis ({result.get('exc_type')}).")
            self._ledger.retry(task_id)
        else:
            self._fail(task_id, _explain_failure(result), collector)

    def _fail(self, task_id: str, reason: str, collector: Collector, with_its_worker: bool = False) -> None:
        position = self._ledger.fail(task_id, with_its_worker=with_its_worker)
        if position is not None:
            collector.give_up(position, reason)

    def _say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            log.warning(message)


def _explain_failure(result: dict[str, Any]) -> str:
    kind, arguments = result.get("exc_type"), result.get("exc_message")
    if kind is None:
        return "the worker's answer was not an aggregate"
    if kind == "TimeLimitExceeded":
        return "it passed --time-limit"
    detail = " ".join(map(str, arguments)) if isinstance(arguments, list) else arguments
    return f"it killed its process ({detail})" if kind == "WorkerLostError" else f"{kind}: {detail}"
