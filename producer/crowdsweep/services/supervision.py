"""Processes that are started again when they die, until a signal ends them all."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

import redis

from crowdsweep.services.launch import Launch
from crowdsweep_common.errors import WorkStoppedError
from crowdsweep_common.log import log
from crowdsweep_common.queue.constants import SUPERVISOR_VARIABLE
from crowdsweep_common.queue.timers import Timer

_CHECK_SECONDS = 0.1


class Service:
    """With a log file it has a session of its own. Without, it shares this process's terminal and signals."""

    def __init__(self, name: str, launch: Launch, log_file: Path | None = None) -> None:
        self.name, self._launch, self._log_file = name, launch, log_file
        self.hint = f"; see {log_file}" if log_file else ""
        self.start()

    def start(self) -> None:
        with self._log_file.open("ab") if self._log_file else nullcontext() as output:
            self.process = subprocess.Popen(
                self._launch.command,
                env=self._launch.environment | {SUPERVISOR_VARIABLE: str(os.getpid())},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=bool(self._log_file),
            )
        self.started = time.monotonic()

    def finish(self, seconds: float | None) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        if self._log_file:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def stop(services: list[Service], seconds: float | None = None) -> None:
    """Ask them all to end. Those that have not within `seconds` are killed."""
    asked = time.monotonic()
    for service in services:
        service.process.terminate()
    for service in services:
        service.finish(seconds and max(0, asked + seconds - time.monotonic()))


def set_by_signals() -> threading.Event:
    stopping = threading.Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: stopping.set())
    return stopping


def watch(services: list[Service], stopping: threading.Event, until: Callable[[], bool] = lambda: False) -> bool:
    """Start again what dies. True once `until` holds; False if a signal came first."""
    while not stopping.wait(_CHECK_SECONDS):
        for service in services:
            if service.process.poll() is not None:
                if time.monotonic() - service.started < Timer.SETTLED.seconds:
                    raise WorkStoppedError(f"{service.name} stopped as it started{service.hint}.")
                log.warning(f"{service.name} stopped, and is started again{service.hint}.")
                service.finish(0)
                service.start()
        with suppress(redis.RedisError, OSError):
            if until():
                return True
    return False
