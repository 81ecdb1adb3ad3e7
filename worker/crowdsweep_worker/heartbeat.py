"""Keeps the worker's presence in Redis fresh, and its router informed."""

import contextlib
import os
import signal
import threading
import time
import uuid
from typing import Any

import redis

from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import held_tasks
from crowdsweep_common.queue.lanes import lengths_of, registered
from crowdsweep_common.queue.messages import MESSAGE_FORMAT
from crowdsweep_common.queue.presence import Presence, announce, depart, live_workers
from crowdsweep_common.queue.timers import LOOK_SECONDS, SUPERVISOR_VARIABLE, Timer
from crowdsweep_worker.router import Router


class Heartbeat:
    """A thread, since Celery's timers stand still while it reconnects or waits for its last tasks."""

    def __init__(self, broker: Broker, router: Router) -> None:
        self._broker, self._router = broker, router
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self._round_trip = float("inf")

    def start(self, sender: Any, **_: object) -> None:
        self._router.name = sender.hostname
        self._thread = threading.Thread(target=self._run, args=(sender.controller.concurrency,), daemon=True)
        self._thread.start()

    def stop(self, **_: object) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join(Timer.BEAT.seconds)

    def _run(self, processes: int) -> None:
        identity, client = uuid.uuid4().hex, self._broker.client()  # Names need not be unique.
        next_beat = 0.0
        while not self._stopped.is_set():
            _leave_if_orphaned()
            with contextlib.suppress(redis.RedisError):
                asked = time.monotonic()
                self._router.offered = registered(client)
                self._round_trip = min(self._round_trip, time.monotonic() - asked)
                self._router.saw(lengths_of(client, self._router.offered))
                if asked >= next_beat and self._is_live():
                    next_beat = asked + Timer.BEAT.seconds - LOOK_SECONDS / 2
                    self._beat(client, identity, processes)
            self._stopped.wait(LOOK_SECONDS)
        with contextlib.suppress(redis.RedisError):
            depart(client, identity)

    def _is_live(self) -> bool:
        """A worker that can neither take a task nor finish one is of no use, however well it reaches Redis."""
        return bool(held_tasks()) or time.monotonic() - self._router.polled_at < Timer.ALIVE.seconds

    def _beat(self, client: redis.Redis, identity: str, processes: int) -> None:
        router, failing = self._router, self._router.failing()
        presence = Presence(router.name, processes, held_tasks(), MESSAGE_FORMAT, self._round_trip, failing)
        announce(client, identity, presence)
        peers = [each for each in live_workers(client) if each.message_format == MESSAGE_FORMAT] if failing else []
        router.failed_by_all = [sweep for sweep in failing if all(sweep in worker.failing for worker in peers)]
        for lanes in router.offered:
            lanes.strike_off_if_idle(client)


def _leave_if_orphaned() -> None:
    """The command that started this worker may have been killed outright."""
    if os.environ.get(SUPERVISOR_VARIABLE) not in (None, str(os.getppid())):
        del os.environ[SUPERVISOR_VARIABLE]
        os.kill(os.getpid(), signal.SIGTERM)
