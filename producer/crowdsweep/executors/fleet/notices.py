"""What a sweep says about its fleet, each thing once."""

from collections import Counter
from collections.abc import Sequence

from crowdsweep_common.log import log
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.messages import MESSAGE_FORMAT
from crowdsweep_common.queue.presence import Presence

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
