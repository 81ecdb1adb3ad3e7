"""What each finished task's record means for the sweep, and what the user is told about the fleet."""

from collections import Counter
from collections.abc import Sequence

from crowdsweep.executors.executor import Collector
from crowdsweep.executors.fleet.task_ledger import TaskLedger
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.clustering.own import LabelsError
from crowdsweep_common.kinds import Outcome
from crowdsweep_common.log import log
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import Failure, Record
from crowdsweep_common.queue.messages import OVERTIME_SIGNAL, Answer, Cause, Description, Refusal, read_reply
from crowdsweep_common.queue.presence import Presence
from crowdsweep_common.scoring.sums import parse_aggregate

# A process waits for Redis twice in each task. On a local network, that takes less than Celery's own work.
_TRIPS_IN_A_TASK = 2
_FAR_SECONDS = 0.005
# So many more of a worker's tasks must have waited longer than they worked, before the network is blamed.
_EVIDENCE = 8
_FAILURES_TO_BE_NAMED = 3
_NOT_AN_ANSWER = "the worker's answer was not an aggregate"


class FleetNews:
    """Tells the user how the fleet is doing, each thing once.

    These are no findings: the tables are the same whatever befalls the fleet, so no record or report repeats them.
    """

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._said: set[str] = set()
        # The rest go by the worker's name.
        self._round_trips: dict[str, float] = {}
        self._mostly_waiting: Counter[str] = Counter()
        self._latest_failure: dict[str, str] = {}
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
        if workers:
            self._said.discard("no worker")
            return
        command = f"crowdsweep worker --broker {self._broker}"
        if self._broker.password and not self._broker.socket:
            command = "crowdsweep worker, with the broker's URL and password in CROWDSWEEP_BROKER"
        self.say_once("no worker", f"No worker is alive, so the tasks wait. Start one: {command}")

    def objection(self, worker: str, reason: str) -> None:
        self.say_once(
            f"objection of {worker}",
            f"Worker {worker} refuses this sweep's tasks, which wait for another worker: {reason}.",
        )

    def failed(self, worker: str, reason: str) -> None:
        self._latest_failure[worker] = reason.partition("\n")[0]

    def outdone(self, worker: str) -> None:
        """Another has finished a task that this worker failed, or died with."""
        self._outdone[worker] += 1
        reason = self._latest_failure.get(worker)
        if reason and self._outdone[worker] >= _FAILURES_TO_BE_NAMED:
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
    """Hands sound answers to the collector, and has the ledger try the other tasks again."""

    def __init__(self, manifest: Manifest, description: Description, ledger: TaskLedger, news: FleetNews) -> None:
        self._manifest = manifest
        self._description = description
        self._ledger = ledger
        self._news = news
        # Whether a worker has said so, since the study was last published.
        self.study_is_damaged = False

    def take(self, task_id: str, record: Record, collector: Collector) -> None:
        worker = record.worker_name
        if record.failure:
            self._take_failure(task_id, worker, record.failure, collector)
            return
        reply = read_reply(record.result)
        if isinstance(reply, Answer):
            self._take_answer(task_id, worker, reply, collector)
        elif isinstance(reply, Refusal):
            self._take_refusal(task_id, worker, reply)
        else:
            self._fail(task_id, worker, _NOT_AN_ANSWER, collector)

    def take_death(self, task_id: str, worker: str, collector: Collector) -> None:
        position = self._ledger.fail(task_id, worker, died=True)
        if position is not None:
            collector.give_up(position, f"its worker, {worker}, died")

    def _take_answer(self, task_id: str, worker: str, answer: Answer, collector: Collector) -> None:
        manifest = self._manifest
        combination = manifest.grid[self._ledger.in_flight[task_id]]
        if answer.asked != self._description.fingerprint(combination):
            self._fail(task_id, worker, "the worker's answer was for another task", collector)
            return
        aggregate = parse_aggregate(answer.aggregate, manifest.sums, manifest.folds_made)
        if not aggregate:
            self._fail(task_id, worker, _NOT_AN_ANSWER, collector)
            return
        position = self._ledger.settle(task_id)
        collector.succeed(position, Outcome(aggregate, answer.labels))
        self._news.worked(worker, answer.seconds)
        self._ledger.unfit.discard(worker)
        for other in set(self._ledger.failed_on.pop(position, ())) - {worker}:
            self._news.outdone(other)

    def _take_refusal(self, task_id: str, worker: str, refusal: Refusal) -> None:
        self._ledger.retry(task_id)
        if refusal.refused is Cause.STUDY:
            self.study_is_damaged = True
            self._news.say_once("study", f"Publishing the study again: worker {worker} says that {refusal.detail}.")
        else:
            self._ledger.unfit.add(worker)
            self._news.objection(worker, refusal.detail)

    def _take_failure(self, task_id: str, worker: str, failure: Failure, collector: Collector) -> None:
        if failure.kind == LabelsError.__name__:
            raise LabelsError(failure.message)
        if failure.module.startswith("redis."):
            self._news.say_once("worker outage", f"Worker {worker} had trouble with Redis ({failure.kind}).")
            self._ledger.retry(task_id)
        else:
            self._fail(task_id, worker, _explain(failure), collector)

    def _fail(self, task_id: str, worker: str, reason: str, collector: Collector) -> None:
        self._news.failed(worker, reason)
        position = self._ledger.fail(task_id, worker)
        if position is not None:
            headline, line_break, details = reason.partition("\n")
            collector.give_up(position, f"{headline}, last on worker {worker}{line_break}{details}")


def _explain(failure: Failure) -> str:
    process_died = failure.kind == "WorkerLostError"
    if failure.kind == "TimeLimitExceeded" or (process_died and OVERTIME_SIGNAL in failure.message):
        return "it passed --time-limit"
    if process_died:
        return f"it killed its process ({failure.message})"
    return f"{failure.kind}: {failure.message}"
