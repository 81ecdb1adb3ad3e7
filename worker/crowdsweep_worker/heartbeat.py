"""Keeps the worker's presence in Redis fresh."""

import contextlib
import threading
import uuid
from typing import Any

import redis
from celery.worker import state

from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.presence import Presence, announce, depart
from crowdsweep_common.queue.timers import Timer


class Heartbeat:
    """A thread, since Celery's timers stand still while it reconnects or waits for its last tasks."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, sender: Any, **_: object) -> None:
        self._thread = threading.Thread(target=self._beat, args=(sender.controller,), daemon=True)
        self._thread.start()

    def stop(self, **_: object) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join(Timer.BEAT.seconds)

    def _beat(self, worker: Any) -> None:
        identity, client = uuid.uuid4().hex, self._broker.client()  # Names need not be unique.
        while not self._stopped.is_set():
            with contextlib.suppress(redis.RedisError):
                announce(client, identity, Presence(worker.hostname, worker.concurrency, list(state.requests)))
            self._stopped.wait(Timer.BEAT.seconds)
        with contextlib.suppress(redis.RedisError):
            depart(client, identity)
