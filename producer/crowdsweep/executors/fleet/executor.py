"""Evaluates combinations on a fleet: sends tasks, gathers results, and sends again what gets lost.

Redis is only transport. A task that is not queued, not held by a live worker and not finished is
lost, whatever the cause, and that one rule covers every fault of workers, Redis and the network.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

import redis

from crowdsweep.executors.executor import Collector, Job
from crowdsweep.executors.fleet.answers import Answers, FleetNews
from crowdsweep.executors.fleet.sweep_in_redis import CHUNK, SweepInRedis, TaskSender, chunks, description_of
from crowdsweep.executors.fleet.task_ledger import ATTEMPTS, TaskLedger
from crowdsweep_common.clustering.own import LabelsError
from crowdsweep_common.clustering.own_code import require_importable
from crowdsweep_common.errors import IncompleteSweepError, InputError
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import TransportError
from crowdsweep_common.queue.presence import live_workers
from crowdsweep_common.queue.requirements import lasting_cause, reply_of
from crowdsweep_common.queue.study_store import publish_study
from crowdsweep_common.queue.timers import Timer
from crowdsweep_common.study.codec import hash_study

_REDIS_ERRORS = (redis.RedisError, TransportError, OSError)
_POLL_SECONDS = 0.04
# Tasks in flight: enough to feed the fleet between polls, few enough to keep Redis small.
_LEAST_WINDOW = 512
_WINDOW_PER_PROCESS = 64
# A detached sweep's queue can be long, and reading it must not become the main work.
_PAUSE_PER_SECOND_OF_AUDIT = 9
_CANCELLED = "The sweep was cancelled. Finished work is kept; the same command resumes."


class FleetExecutor:
    attempts = ATTEMPTS

    def __init__(self, job: Job, pending: list[int], broker: Broker, name: str, resumed: bool) -> None:
        """Flower shows the `name`. `resumed` says that an earlier run may have left tasks or results in Redis."""
        require_importable(job.manifest.plan.algorithm)
        self.warm = job.warm
        self._broker = broker
        self._study = job.needed
        self._study_hash = hash_study(self._study)
        description = description_of(job.manifest, self._study_hash)
        self._redis = SweepInRedis(broker, job.manifest, description.text)
        self._sender = TaskSender(broker, description, job.manifest.grid, name)
        self._ledger = TaskLedger(pending, self._redis.task_id, self._redis.lane_of)
        self._news = FleetNews(broker)
        self._answers = Answers(job.manifest, description, self._ledger, self._news)
        self._resumed = resumed
        self._begun = False
        # Of each live worker that takes this sweep's tasks.
        self._processes: dict[str, int] = {}
        self._lanes_used: set[str] = set()
        self._next_audit = 0.0
        self._next_republish = 0.0

    def close(self) -> None:
        self._sender.close()
        self._redis.client.close()

    def run(self, collector: Collector) -> None:
        while self._ledger:
            try:
                self._step(collector)
            except LabelsError:
                collector.flush()
                self._withdraw_the_rest()
                raise
            except _REDIS_ERRORS as error:
                self._news.outage(self._passing_cause(error))
                self._ledger.forget_sightings()
                self._next_audit = 0
                collector.flush()
                time.sleep(Timer.OUTAGE_PAUSE.seconds)
        self._withdraw_the_rest()  # Copies of finished tasks.

    def _withdraw_the_rest(self) -> None:
        with suppress(*_REDIS_ERRORS):
            self._redis.withdraw(self._lanes_used)

    def enqueue_all(self) -> int:
        """For --detach: send every task that is not under way, and return their number."""
        try:
            self._begin()
            self._call_the_roll()
            missing = self._missing()
            if missing and self._processes:  # They may be on their way from the queue to a worker.
                time.sleep(Timer.LOST.seconds)
                missing = self._missing()
            self._ledger.put_back(missing)
            tasks = self._ledger.take_unsent()
            for task_ids in chunks(list(tasks)):
                self._send({task_id: tasks[task_id] for task_id in task_ids})
                if self._redis.is_cancelled():
                    self._redis.withdraw()
                    raise IncompleteSweepError(_CANCELLED)
            self._redis.lanes.register(self._redis.client, self._redis.lanes.numbered)
        except _REDIS_ERRORS as error:
            raise IncompleteSweepError(
                f"Redis at {self._broker} did not take every task ({self._passing_cause(error)}). "
                "The same command sends the rest."
            ) from None
        return len(tasks)

    def _passing_cause(self, error: BaseException) -> str:
        """Raises InputError for what waiting cannot mend."""
        refusal = lasting_cause(error)
        if refusal:
            self._broker.check()  # It may know the remedy.
            raise InputError(
                f"Redis at {self._broker} refuses this sweep ({reply_of(refusal)}). Finished work is kept: "
                "mend that and run the same command, or finish with `crowdsweep collect --local`."
            ) from None
        return reply_of(error.__cause__ or error)

    def _begin(self) -> None:
        was_cancelled = self._redis.clear_cancellation()
        # What fills Redis may be this sweep's own results, which are about to be taken out.
        publish_study(self._redis.client, self._study, self._study_hash, must_fit="at all" if self._resumed else "now")
        if self._resumed:
            self._take_over(was_cancelled)
        self._begun = True

    def _take_over(self, was_cancelled: bool) -> None:
        """Start from what an earlier run has left in Redis."""
        self._ledger.take_unsent()  # As far as anyone knows, all are in flight.
        workers = live_workers(self._redis.client)
        # Those of an earlier grid, release or code would only keep the workers from today's.
        has_stale_tasks = not self._redis.queued(workers) <= self._ledger.in_flight.keys()
        if has_stale_tasks:
            self._redis.withdraw()
        # With no task on its way from the queue to a worker, there is no need to look twice.
        if was_cancelled or has_stale_tasks or not workers:
            self._ledger.put_back(self._missing())

    def _step(self, collector: Collector) -> None:
        if not self._begun:
            self._begin()
        if self._redis.is_cancelled():
            self._gather(self._elsewhere(), collector)
            self._redis.withdraw(self._lanes_used)
            raise IncompleteSweepError(_CANCELLED)

        # Gathering comes first: it only reads and deletes, which Redis allows even when it is full.
        finished = self._redis.newly_finished()
        self._gather([task_id for task_id in dict.fromkeys(finished) if task_id in self._ledger.in_flight], collector)

        now = time.monotonic()
        if now >= self._next_audit or not self._ledger:
            self._audit(collector)
            pause = max(Timer.AUDIT.seconds, _PAUSE_PER_SECOND_OF_AUDIT * (time.monotonic() - now))
            self._next_audit = time.monotonic() + pause

        for worker, tasks in self._ledger.take_failed().items():
            self._send(tasks, self._redis.lanes.of_worker(worker))
        window = max(_LEAST_WINDOW, _WINDOW_PER_PROCESS * sum(self._processes.values()))
        self._send(self._ledger.take_unsent(window))
        if len(finished) < CHUNK and self._ledger:
            time.sleep(_POLL_SECONDS)

    def _send(self, tasks: dict[str, int], lane: str | None = None) -> None:
        """Each to its own lane, unless one is given. Whether they arrive is for the audit to find."""
        for task_ids in chunks(list(tasks)):
            lanes = {task_id: lane or self._redis.lane_of(tasks[task_id]) for task_id in task_ids}
            self._lanes_used.update(lanes.values())
            self._redis.forget(task_ids)  # Or an earlier attempt's record would pass for this one's.
            self._sender.send(tasks, lanes)
            self._redis.lanes.register(self._redis.client, set(lanes.values()))

    def _gather(self, task_ids: Sequence[str], collector: Collector) -> dict[str, str]:
        """Deliver what has finished. Returns the workers that started the others."""
        finished = []
        started_on = {}
        for task_id, record in self._redis.stored(task_ids):
            if record.finished:
                self._answers.take(task_id, record, collector)
                finished.append(task_id)
            else:
                started_on[task_id] = record.worker_name
        collector.flush()
        self._redis.forget(finished)  # Only now that the journal has them.
        return started_on

    def _audit(self, collector: Collector) -> None:
        """Account for every task in flight, and send again those that are lost."""
        elsewhere = self._elsewhere()
        started_on = self._gather(elsewhere, collector)
        self._redis.lanes.register(self._redis.client, self._lanes_used)
        self._keep_study_published()
        self._call_the_roll()

        unseen = [task_id for task_id in elsewhere if task_id in self._ledger.in_flight]
        lost = self._ledger.lost(unseen, time.monotonic())
        never_started = [task_id for task_id in lost if task_id not in started_on]
        for task_id in started_on.keys() & lost:
            self._answers.take_death(task_id, started_on[task_id], collector)
        # The urgent lane is for a few tasks: every worker that takes one may have to build its cache.
        if len(never_started) > _WINDOW_PER_PROCESS:
            self._ledger.put_back(never_started)
        else:
            for task_id in never_started:
                self._ledger.retry(task_id)
        self._send(self._ledger.take_urgent(), self._redis.lanes.urgent)
        self._news.outage_is_over()

    def _keep_study_published(self) -> None:
        replace = self._answers.study_is_damaged and time.monotonic() >= self._next_republish
        publish_study(self._redis.client, self._study, self._study_hash, replace=replace)
        self._answers.study_is_damaged = False
        if replace:
            self._next_republish = time.monotonic() + Timer.REPUBLISH.seconds

    def _call_the_roll(self) -> None:
        workers = live_workers(self._redis.client)
        self._news.roll_call(workers)
        self._processes = {}
        for worker in workers:
            objection = worker.objection_to(self._redis.sweep_id)
            if objection:
                self._news.objection(worker.name, objection)
            else:
                self._processes[worker.name] = worker.processes
        self._ledger.review(self._processes)

    def _elsewhere(self) -> list[str]:
        """The tasks in flight that are neither queued nor held. Tasks only move in this order."""
        placed = self._redis.queued(live_workers(self._redis.client))
        for worker in live_workers(self._redis.client):
            placed.update(worker.tasks)
        return [task_id for task_id in self._ledger.in_flight if task_id not in placed]

    def _missing(self) -> list[str]:
        """The tasks in flight that are not queued, not held, and have no record either."""
        elsewhere = self._elsewhere()
        recorded = {task_id for task_id, _ in self._redis.stored(elsewhere)}
        return [task_id for task_id in elsewhere if task_id not in recorded]
