"""Redis, workers and Flower on this machine, until a signal ends them all."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import redis
from filelock import FileLock, Timeout

from crowdsweep.output import writing_errors
from crowdsweep.services.launch import Launch, flower_launch, require_free_port, worker_launch
from crowdsweep_common.errors import InputError, WorkStoppedError
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.presence import live_workers
from crowdsweep_common.queue.timers import Timer

log = logging.getLogger("crowdsweep")

LOOPBACK = "127.0.0.1"

_STOP_SECONDS = 8
_CHECK_SECONDS = 0.1


def find_redis_server() -> str:
    if server := shutil.which("redis-server") or shutil.which("valkey-server"):
        return server
    command = "brew install redis" if sys.platform == "darwin" else "sudo apt-get install redis-server"
    raise InputError(f"Neither redis-server nor valkey-server is on PATH. Install one with: {command}")


class _Service:
    def __init__(self, name: str, launch: Launch, log_file: Path) -> None:
        self.name, self._launch, self.log_file = name, launch, log_file
        self.start()

    def start(self) -> None:
        # A session of its own: Ctrl-C sent to a worker's whole process group would fail its running tasks.
        with self.log_file.open("ab") as output:
            self.process = subprocess.Popen(
                self._launch.command,
                env=self._launch.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.started = time.monotonic()

    def finish(self, deadline: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, deadline - time.monotonic()))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def _stop(services: list[_Service]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    for service in services:
        service.process.terminate()
    for service in services:
        service.finish(deadline)


def _watch(services: list[_Service], stopping: threading.Event, until: Callable[[], bool]) -> bool:
    """Start again what dies. True once `until` holds; False if a signal came first."""
    while not stopping.wait(_CHECK_SECONDS):
        for service in services:
            if service.process.poll() is not None:
                if time.monotonic() - service.started < Timer.SETTLED.seconds:
                    raise WorkStoppedError(f"{service.name} stopped as it started; see {service.log_file}.")
                log.warning(f"{service.name} stopped, and is started again; see {service.log_file}.")
                service.finish(deadline=0)
                service.start()
        with suppress(redis.RedisError, OSError):
            if until():
                return True
    return False


def run_fleet(
    workers: int, port: int, flower_port: int, max_tasks: int, data: Path, on_ready: Callable[[Broker], None]
) -> None:
    server, broker = find_redis_server(), Broker(LOOPBACK, port)
    if port == flower_port:
        raise InputError("--port and --flower-port must differ.")
    require_free_port(LOOPBACK, port, "Redis (--port)")
    flower = flower_launch(broker, LOOPBACK, flower_port, None, max_tasks)
    options = {
        "bind": LOOPBACK,
        "port": port,
        "dir": data,
        "appendonly": "yes",
        "save": "",
        "maxmemory-policy": "noeviction",
    }
    command = [server, *(word for name, value in options.items() for word in (f"--{name}", str(value)))]
    lock = FileLock(data / ".lock")
    with writing_errors(data):
        data.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(0)
        except Timeout:
            raise InputError(f"Another fleet is using {data}. Give this one its own with --data.") from None

    stopping = threading.Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: stopping.set())
    services: list[_Service] = []
    client = broker.client()

    def ready() -> bool:
        socket.create_connection((LOOPBACK, flower_port)).close()
        return len(live_workers(client)) >= workers

    try:
        services.append(_Service("Redis", Launch(command, dict(os.environ)), data / "redis.log"))
        if not _watch(services, stopping, lambda: bool(client.ping())):
            return
        log.info(f"Starting {workers} workers and Flower. Redis's data and all logs are in {data}.")
        services.append(_Service("Flower", flower, data / "flower.log"))
        for number in range(1, workers + 1):
            services.append(_Service(f"Worker {number}", worker_launch(broker, 1), data / f"worker-{number}.log"))
        if _watch(services, stopping, ready):
            on_ready(broker)
            _watch(services, stopping, lambda: False)
    finally:
        _stop(services[1:])
        _stop(services[:1])  # Redis last: the workers hand their tasks back to it.
        lock.release()
