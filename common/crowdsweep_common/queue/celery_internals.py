"""Celery's settings, and all that crowdsweep knows of Celery and kombu beyond their documentation.

Check it at each new release of either. docs/reference/fleet.md gives the reasoning as a whole.
"""

import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import billiard  # type: ignore[import-untyped]
import msgspec
from celery import Celery, bootsteps, states
from celery.backends.redis import RedisBackend
from celery.loaders.app import AppLoader
from celery.worker import state
from celery.worker.request import Request
from kombu.exceptions import KombuError
from kombu.utils.scheduling import round_robin_cycle

from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.lanes import QUEUE, SEPARATOR, finished_key, sweep_of
from crowdsweep_common.queue.timers import KEEP_SECONDS, LOOK_SECONDS, Timer

# Where the Redis backend keeps results. Reading them by MGET is ten times cheaper than its API.
RESULT_PREFIX = "celery-task-meta-"
TransportError: type[Exception] = KombuError

_EVENTS_SECONDS = 0.5


def celery_settings(broker: Broker) -> dict[str, Any]:
    """The same for producer, worker and Flower."""
    url = broker.celery_url()
    return {
        "broker_url": url,
        "result_backend": url,
        "broker_use_ssl": broker.tls_options or None,
        "redis_backend_use_ssl": broker.tls_options or None,
        "accept_content": ["json"],
        "result_accept_content": ["json"],
        "task_serializer": "json",
        "result_serializer": "json",
        "task_default_queue": QUEUE,
        # The usual one is shared with any other Celery app in the database, which cannot read our `sep`.
        "control_exchange": QUEUE,
        "result_expires": KEEP_SECONDS,
        "broker_transport_options": {
            # The collector finds lost tasks. Celery's own way, a visibility timeout, misses some,
            # copies slow ones, and leaves a dead worker's messages in Redis without an expiry.
            "ack_emulation": False,
            "priority_steps": [0],
            "sep": SEPARATOR,
            "polling_interval": LOOK_SECONDS,
            "socket_timeout": Timer.SOCKET.seconds,
            "socket_connect_timeout": Timer.CONNECT.seconds,
            "socket_keepalive": True,
            "health_check_interval": Timer.SOCKET.seconds,
        },
        "task_acks_late": True,
        # Tells a task that died with its worker from one that merely waited there.
        "task_track_started": True,
        "worker_prefetch_multiplier": 2,
        "worker_send_task_events": True,
        "worker_enable_prefetch_count_reduction": False,
        "worker_proc_alive_timeout": 60,
        # Outlast any outage of Redis, and any spell at maxmemory.
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,
        "result_backend_always_retry": True,
        "result_backend_max_sleep_between_retries_ms": Timer.RECONNECT.milliseconds,
        "result_backend_transport_options": {"additional_connection_errors": ["redis.OutOfMemoryError"]},
        "redis_socket_timeout": Timer.SOCKET.seconds,
        "redis_socket_connect_timeout": Timer.CONNECT.seconds,
        "redis_socket_keepalive": not broker.socket,
    }


class InstalledOnlyLoader(AppLoader):  # type: ignore[misc]
    """Celery's own puts the working directory first on the path while a spawned process imports the tasks."""

    def import_from_cwd(self, module: str, imp: Any = None, package: str | None = None) -> Any:
        return importlib.import_module(module, package)


class Task(NamedTuple):
    """One message, ready to be published."""

    id: str
    queue: str
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    # What Flower shows in their place.
    shown_arguments: str
    shown_keywords: str


class Publisher:
    """Publishes in batches, below `send_task`, which would subscribe to every task's result."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._url = settings["broker_url"]
        self._app = Celery(QUEUE, config_source=settings, set_as_current=False, fixups=[])
        self._producer: Any = None

    def publish(self, name: str, tasks: Iterable[Task], time_limit: float) -> None:
        amqp = self._app.amqp
        try:
            producer = self._connected_producer()
            with producer.batch():
                for task in tasks:
                    message = amqp.create_task_message(
                        task.id,
                        name,
                        args=task.arguments,
                        kwargs=task.keywords,
                        argsrepr=task.shown_arguments,
                        kwargsrepr=task.shown_keywords,
                        time_limit=time_limit,
                    )
                    amqp.send_task_message(producer, name, message, queue=task.queue, declare=[], retry=False)
        except Exception:
            self.close()
            raise

    def _connected_producer(self) -> Any:
        if self._producer is None:
            # The URL is given again, or a CELERY_BROKER_URL meant for another project would win.
            connection = self._app.connection_for_write(self._url, transport_options={"max_retries": 0})
            self._producer = self._app.amqp.Producer(connection, auto_declare=False)
        return self._producer

    def close(self) -> None:
        producer = self._producer
        self._producer = None
        if producer is not None:
            producer.connection.collect()


def id_pattern(prefix: str) -> re.Pattern[bytes]:
    """Finds a task's id in its message. A queue is a Redis list of the same name, which is emptied from the right."""
    return re.compile(f'"({re.escape(prefix)}[^"]*)"'.encode())


class Failure(NamedTuple):
    """The exception that a task raised."""

    module: str
    kind: str
    message: str


class Record(msgspec.Struct):
    """What is stored for a task that has started."""

    status: str
    # The task's reply, or Celery's form of an exception.
    result: dict[str, Any]
    traceback: str | None = None
    worker: str | None = None

    @property
    def finished(self) -> bool:
        return bool(self.status != states.STARTED)

    @property
    def has_answer(self) -> bool:
        return "aggregate" in self.result

    @property
    def worker_name(self) -> str:
        return self.worker or "unknown"

    @property
    def failure(self) -> Failure | None:
        if "exc_type" not in self.result:
            return None
        words = self.result.get("exc_message")
        if not isinstance(words, list):
            words = [words]
        return Failure(str(self.result.get("exc_module")), str(self.result["exc_type"]), " ".join(map(str, words)))


def parse_record(stored: bytes | str | None) -> Record | None:
    """None for anything that is not a record."""
    try:
        return msgspec.json.decode(stored or b"", type=Record)
    except msgspec.DecodeError:
        return None


class OneTripBackend(RedisBackend):  # type: ignore[misc]
    """Celery reads each record before it writes it, so as not to replace a success. SET NX does that in one trip."""

    def _store_result(
        self, task_id: str, result: Any, state: str, traceback: Any = None, request: Any = None, **_: object
    ) -> Any:
        key = RESULT_PREFIX + task_id
        record = Record(state, result, traceback, getattr(request, "hostname", None))
        if record.finished and not record.has_answer:
            earlier = parse_record(self.client.get(key))
            if earlier and earlier.has_answer:
                return result
        commands = self.client.pipeline(transaction=False)
        commands.set(key, msgspec.json.encode(record), ex=KEEP_SECONDS, nx=not record.finished)
        if record.finished:
            finished = finished_key(sweep_of(task_id))
            commands.rpush(finished, task_id)
            commands.expire(finished, KEEP_SECONDS)
        commands.execute()
        return result


def queue_order(keys: Callable[[], list[str]], on_polled: Callable[[], None]) -> type:
    """A `queue_order_strategy` under which a consumer of QUEUE takes from the first of `keys()` that has a task.

    kombu cuts a key at its last `sep`, taking the rest for a priority, and so delivers them all as QUEUE's.
    """

    class Order(round_robin_cycle):  # type: ignore[misc]
        asked = False

        def consume(self, count: int) -> list[str]:
            queues: list[str] = super().consume(count)
            if QUEUE not in queues:
                return queues
            if self.asked:  # Each connection has its own Order, so the request before this one was answered.
                on_polled()
            self.asked = True
            return list(dict.fromkeys([*keys(), *queues]))

    return Order


def queue_of(request: Any) -> str:
    """The queue that a worker took this task from."""
    return str(request.delivery_info.get("routing_key"))


def reporting_request(on_finished: Callable[[str, bool], None]) -> type:
    """A task's `Request`, which tells the worker's main process each id that finishes, and whether it failed."""

    class Reporting(Request):  # type: ignore[misc]
        failed = False

        def on_timeout(self, soft: bool, timeout: float) -> None:
            """`on_failure` has already stored it. Stored again, it could be read as the next attempt's failure."""

        def on_failure(self, *arguments: Any, **options: Any) -> None:
            self.failed = True
            super().on_failure(*arguments, **options)

        def send_event(self, type: str, **fields: Any) -> None:
            """Flower is shown an answer's scores, and not the raw sums that follow them."""
            scores, sums, _ = str(fields.get("result")).partition(", 'aggregate'")
            if sums:
                fields["result"] = scores + "}"
            super().send_event(type, **fields)

        def acknowledge(self) -> None:
            on_finished(self.id, self.failed)
            super().acknowledge()

    return Reporting


class BatchedEvents(bootsteps.StartStopStep):  # type: ignore[misc]
    """Sends Flower's events together. Celery sends each at once, and no task moves until Redis has answered."""

    requires = ("celery.worker.consumer.events:Events",)

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        consumer.on_send_event_buffered = None
        self._timer: Any = None

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(_EVENTS_SECONDS, consumer._flush_events)

    def stop(self, consumer: Any) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def shutdown(self, consumer: Any) -> None:
        consumer._flush_events()


class MaskedBroker(bootsteps.StartStopStep):  # type: ignore[misc]
    """Replaces what a worker tells Flower of its broker, as Celery leaves the password in a socket's address."""

    requires = ("celery.worker.consumer.connection:Connection",)

    def info(self, consumer: Any) -> dict[str, Any]:
        return {"broker": {"address": consumer.conninfo.as_uri()}}


def held_tasks() -> list[str]:
    """The ids of the tasks that run or wait in this worker."""
    return list(state.requests)


def in_pool_process() -> bool:
    """Whether this process can die without its worker."""
    return bool(billiard.current_process().name != "MainProcess")
