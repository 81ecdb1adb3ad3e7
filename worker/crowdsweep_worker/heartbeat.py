"""Keeps the worker's presence in Redis fresh, and its router informed of the sweeps on offer."""

import math
import os
import signal
import threading
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import redis

from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import held_tasks
from crowdsweep_common.queue.lanes import lengths_of, registered
from crowdsweep_common.queue.messages import MESSAGE_FORMAT, objection_to
from crowdsweep_common.queue.presence import SUPERVISOR_VARIABLE, Presence, announce, depart, live_workers
from crowdsweep_common.queue.timers import LOOK_SECONDS, Timer
from crowdsweep_worker.router import Router


class Heartbeat:
    """A thread, since Celery's timers stand still while it reconnects or waits for its last tasks."""

    def __init__(self, broker: Broker, router: Router) -> None:
        self._broker = broker
        self._router = router
        self._identity = ""
        self._round_trip = math.inf
        self._objections: dict[str, str] = {}
        # To examine a sweep may take a slow import, in which the worker must not seem dead.
        self._examiner = ThreadPoolExecutor(1)
        self._examined: dict[str, Future[str | None]] = {}
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, sender: Any, **_: object) -> None:
        self._router.name = sender.hostname
        self._identity = uuid.uuid4().hex  # Names need not be unique.
        self._router.processes = sender.controller.concurrency
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self, **_: object) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join(Timer.BEAT.seconds)

    def _run(self) -> None:
        client = self._broker.client()
        next_beat = 0.0
        while not self._stopped.is_set():
            _leave_if_orphaned()
            now = time.monotonic()
            with suppress(redis.RedisError):
                self._read_the_register(client)
                if now >= next_beat and self._is_live():
                    next_beat = now + Timer.BEAT.seconds - LOOK_SECONDS / 2
                    self._beat(client)
            self._stopped.wait(LOOK_SECONDS)
        with suppress(redis.RedisError):
            depart(client, self._identity)

    def _read_the_register(self, client: redis.Redis) -> None:
        """Offer the router the sweeps that this worker can do. The tasks of the rest wait for other workers."""
        asked = time.monotonic()
        sweeps = registered(client)
        self._round_trip = min(self._round_trip, time.monotonic() - asked)
        accepted = []
        self._objections = {}
        self._examined = {lanes.description: self._examine(lanes.description) for lanes in sweeps}
        wait(self._examined.values(), LOOK_SECONDS)
        for lanes in sweeps:
            examination = self._examined[lanes.description]
            if not examination.done():
                continue
            objection = examination.result()
            if objection:
                self._objections[lanes.sweep_id] = objection
            else:
                accepted.append(lanes)
        self._router.offered = accepted
        self._router.saw(lengths_of(client, accepted))

    def _examine(self, description: str) -> Future[str | None]:
        return self._examined.get(description) or self._examiner.submit(objection_to, description)

    def _is_live(self) -> bool:
        """A worker that can neither take a task nor finish one is of no use, however well it reaches Redis."""
        return bool(held_tasks()) or time.monotonic() - self._router.polled_at < Timer.ALIVE.seconds

    def _beat(self, client: redis.Redis) -> None:
        failing = self._router.failing()
        presence = Presence(
            name=self._router.name,
            processes=self._router.processes,
            tasks=held_tasks(),
            message_format=MESSAGE_FORMAT,
            round_trip=self._round_trip,
            failing=failing,
            objections=self._objections,
        )
        announce(client, self._identity, presence)
        self._router.failed_by_all = [sweep_id for sweep_id in failing if _all_workers_fail(client, sweep_id)]
        for lanes in self._router.offered:
            lanes.strike_off_if_idle(client)


def _all_workers_fail(client: redis.Redis, sweep_id: str) -> bool:
    willing = [worker for worker in live_workers(client) if not worker.objection_to(sweep_id)]
    return all(sweep_id in worker.failing for worker in willing)


def _leave_if_orphaned() -> None:
    """The command that started this worker may have been killed outright."""
    if os.environ.get(SUPERVISOR_VARIABLE) not in (None, str(os.getppid())):
        del os.environ[SUPERVISOR_VARIABLE]
        os.kill(os.getpid(), signal.SIGTERM)
