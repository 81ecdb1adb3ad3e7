"""What each finished task's record means for the sweep."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from crowdsweep.executors.executor import Collector
from crowdsweep.executors.fleet.sweep_in_redis import description_of
from crowdsweep.executors.fleet.task_ledger import TaskLedger
from crowdsweep.store import former_ids, migration
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.log import log
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import Record
from crowdsweep_common.queue.messages import MESSAGE_FORMAT, OVERTIME_SIGNAL, Refusal, fingerprints
from crowdsweep_common.queue.presence import Presence
from crowdsweep_common.scoring.sums import parse_aggregate

# What a sweep says about its fleet, each thing once.

# A process waits for Redis twice in each task. On a local network, that takes less than Celery's own work.
_TRIPS_IN_A_TASK = 2
_FAR_SECONDS = 0.005
_EVIDENCE = 8
_FAILURES_TO_BE_NAMED = 3


class Notices:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._said: set[str] = set()
        self._round_trips: dict[str, float] = {}
        # For each worker, by how many its tasks that waited longer than they worked outnumber the others.
        self._mostly_waiting: Counter[str] = Counter()
        self.latest_failure: dict[str, str] = {}
        self._outdone: Counter[str] = Counter()

    def say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            log.warning(message)

    def outage(self, cause: str) -> None:
        self.say_once("outage", f"Redis at {self._broker} is in trouble ({cause}). Waiting for it.")

    def outage_is_over(self) -> None:
        if "outage" in self._said:
            self._said.remove("outage")
            log.info("Redis answers again.")

    def roll_call(self, workers: Sequence[Presence]) -> None:
        self._round_trips = {worker.name: worker.round_trip for worker in workers}
        for worker in workers:
            if worker.message_format != MESSAGE_FORMAT:
                self.other_version(worker.name, f"it has message format {worker.message_format}, not {MESSAGE_FORMAT}")
        if workers:
            self._said.discard("no worker")
        else:
            reminder = " (add the password)" if self._broker.password else ""
            command = f"crowdsweep worker --broker {self._broker}{reminder}"
            self.say_once("no worker", f"No worker is alive, so the tasks wait. Start one: {command}")

    def other_version(self, worker: str, detail: str) -> None:
        self.say_once(
            f"version of {worker}",
            f"Worker {worker} refuses this sweep's tasks, as its version differs: {detail}. "
            "Install the same crowdsweep and libraries there. The tasks wait for another worker.",
        )

    def outdone(self, worker: str) -> None:
        """Another has finished a task that this worker failed, or died with."""
        self._outdone[worker] += 1
        if self._outdone[worker] >= _FAILURES_TO_BE_NAMED and (reason := self.latest_failure.get(worker)):
            message = f"Worker {worker} keeps failing at combinations that others finish ({reason})."
            self.say_once(f"failures of {worker}", f"{message} Its tasks go to the other workers.")

    def worked(self, worker: str, seconds: float) -> None:
        round_trip = self._round_trips.get(worker, 0)
        if round_trip < _FAR_SECONDS:
            return
        self._mostly_waiting[worker] += 1 if _TRIPS_IN_A_TASK * round_trip > seconds else -1
        if self._mostly_waiting[worker] >= _EVIDENCE:
            self.say_once(
                "distance",
                f"The network, not the work, is the limit: worker {worker} is {1e3 * round_trip:,.0f} ms from Redis, "
                f"and a combination takes it {1e3 * seconds:,.1f} ms. Run Redis nearer to the workers, start more "
                "workers than there are cores, or sweep without --broker.",
            )


class Answers:
    def __init__(self, manifest: Manifest, study_hash: str, ledger: TaskLedger, notices: Notices) -> None:
        self._manifest, self._ledger, self._notices = manifest, ledger, notices
        sweep = description_of(manifest, study_hash)
        self._versions, self._fingerprint = sweep["versions"], fingerprints(sweep)
        self.study_is_damaged = False

    def take(self, task_id: str, record: Record, collector: Collector) -> None:
        if "aggregate" in record.answer:
            self._take_aggregate(task_id, record, collector)
        elif "refused" in record.answer:
            self._take_refusal(task_id, record)
        elif record.error and record.error[0].startswith("redis."):
            self._notices.say_once(
                "worker outage", f"Worker {record.worker} had trouble with Redis ({record.error[1]})."
            )
            self._ledger.retry(task_id)
        else:
            self._fail(task_id, record.worker, _explain_failure(record), collector)

    def take_death(self, task_id: str, worker: str, collector: Collector) -> None:
        if (position := self._ledger.fail(task_id, worker, died=True)) is not None:
            collector.give_up(position, f"its worker, {worker}, died")

    def _take_aggregate(self, task_id: str, record: Record, collector: Collector) -> None:
        manifest = self._manifest
        stored, version = _aggregate_and_version(record.answer, manifest)
        if version != manifest.scoring_version:  # Stored before an upgrade.
            self._ledger.put_back([task_id])
        elif not self._is_for(task_id, record.answer):
            self._fail(task_id, record.worker, "the worker's answer was for another task", collector)
        elif aggregate := parse_aggregate(stored, manifest.sums, manifest.folds_made):
            position = self._ledger.settle(task_id)
            collector.succeed(position, aggregate)
            self._notices.worked(record.worker, record.answer.get("seconds", 0))
            self._ledger.unfit.discard(record.worker)
            for worker in set(self._ledger.failed_on.pop(position, ())) - {record.worker}:
                self._notices.outdone(worker)
        else:
            self._fail(task_id, record.worker, _explain_failure(record), collector)

    def _is_for(self, task_id: str, answer: dict[str, Any]) -> bool:
        if "asked" not in answer:
            return former_ids.are_kept(self._manifest)
        return bool(answer["asked"] == self._fingerprint(self._manifest.grid[self._ledger.in_flight[task_id]]))

    def _take_refusal(self, task_id: str, record: Record) -> None:
        answer, worker = record.answer, record.worker
        if answer.get("needed") != self._versions:  # It was the task that was out of date.
            self._ledger.put_back([task_id])
            return
        self._ledger.retry(task_id)
        if answer["refused"] == Refusal.STUDY:
            self.study_is_damaged = True
            self._notices.say_once(
                "study", f"Publishing the study again: worker {worker} says that {answer['detail']}."
            )
        else:
            self._ledger.unfit.add(worker)
            self._notices.other_version(worker, answer["detail"])

    def _fail(self, task_id: str, worker: str, reason: str, collector: Collector) -> None:
        self._notices.latest_failure[worker] = reason
        if (position := self._ledger.fail(task_id, worker)) is not None:
            collector.give_up(position, f"{reason}, last on worker {worker}")


def _aggregate_and_version(answer: dict[str, Any], manifest: Manifest) -> tuple[object, object]:
    if manifest.first_format == 1 and "version" not in answer:
        return migration.migrate_aggregate(answer["aggregate"]), migration.SCORING_VERSION
    return answer["aggregate"], answer.get("version")


def _explain_failure(record: Record) -> str:
    if record.error is None:
        return "the worker's answer was not an aggregate"
    _, kind, detail = record.error
    if kind == "TimeLimitExceeded" or (kind == "WorkerLostError" and OVERTIME_SIGNAL in detail):
        return "it passed --time-limit"
    return f"it killed its process ({detail})" if kind == "WorkerLostError" else f"{kind}: {detail}"
