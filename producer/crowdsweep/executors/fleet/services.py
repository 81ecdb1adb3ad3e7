"""Redis, workers and Flower on this machine, until a signal ends them all."""

import ipaddress
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import redis

from crowdsweep.writing.files import held_alone
from crowdsweep_common.errors import InputError, WorkStoppedError
from crowdsweep_common.log import log
from crowdsweep_common.queue.broker import BROKER_VARIABLE, Broker
from crowdsweep_common.queue.presence import live_workers
from crowdsweep_common.queue.timers import SUPERVISOR_VARIABLE, Timer

# The command lines of a worker and of Flower. Secrets travel in the environment, where `ps` does not show them.

# Under -P, a file such as numbers.py in the working directory is not taken for a library.
_CELERY = [sys.executable, "-P", "-m", "crowdsweep_worker", "--quiet"]
_FOREIGN_VARIABLES = "CELERY_", "FLOWER_", "BROKER_URL", "RESULT_BACKEND", "LOADER", "CONFIG_MODULE"


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]

    def replace_this_process(self) -> NoReturn:
        """Signals and the exit status then need no forwarding."""
        sys.stdout.flush()
        os.execve(self.command[0], self.command, self.environment)


def _environment(broker: Broker) -> dict[str, str]:
    """Variables meant for another project's Celery or Flower would override the settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN_VARIABLES)}
    # Celery's warning about root is about pickle, which is never accepted here.
    return inherited | {BROKER_VARIABLE: broker.url(with_password=True), "C_FORCE_ROOT": "1"}


def worker_launch(broker: Broker) -> Launch:
    name = f"worker-{secrets.token_hex(3)}@%h"
    options = ["--concurrency=1", f"--hostname={name}", "--without-mingle", "--without-gossip"]
    # One core for each process: a library's own threads would only compete with the others.
    return Launch([*_CELERY, "worker", *options], {"OMP_NUM_THREADS": "1"} | _environment(broker))


def check_flower_access(address: str, login: str | None) -> None:
    if login is not None and ("," in login or not all(login.partition(":"))):
        raise InputError("Flower's login must be USER:PASSWORD, with no comma.")
    if not login and not _is_loopback(address):
        raise InputError(
            f"Flower will not listen on {address!r} without a login. "
            "Set CROWDSWEEP_FLOWER_LOGIN=USER:PASSWORD, or give --login."
        )


def flower_launch(broker: Broker, address: str, port: int, login: str | None, max_tasks: int) -> Launch:
    require_free_port(address, port, "Flower")
    options = [f"--address={address}", f"--port={port}", f"--max_tasks={max_tasks}", "--read_only", "--logging=warning"]
    options.append("--tasks_columns=state,args,kwargs,result,worker,runtime,uuid")
    options.append(f"--conf={os.devnull}")  # Or a flowerconfig.py in the working directory could lift the login.
    return Launch(
        [*_CELERY, "flower", *options], _environment(broker) | ({"FLOWER_BASIC_AUTH": login} if login else {})
    )


def _is_loopback(address: str) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def require_free_port(address: str, port: int, purpose: str) -> None:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(
            f"{purpose} cannot listen on port {port} of {address}: {cause}. Choose another port."
        ) from None


# Processes that are started again when they die, until a signal ends them all.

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


# `crowdsweep worker`: a Celery worker for each process.
#
# Celery routes tasks to workers, and a worker deals them to whichever of its processes is free. So only with
# one process each do the tasks that share a cache meet in one process.


def run_workers(broker: Broker, count: int) -> None:
    if count == 1:
        worker_launch(broker).replace_this_process()
    stopping, services = set_by_signals(), list[Service]()
    try:
        services.extend(Service(f"Worker {number}", worker_launch(broker)) for number in range(1, count + 1))
        watch(services, stopping)
    finally:
        stop(services)


LOOPBACK = "127.0.0.1"

_STOP_SECONDS = 8


def find_redis_server() -> str:
    if server := shutil.which("redis-server") or shutil.which("valkey-server"):
        return server
    command = "brew install redis" if sys.platform == "darwin" else "sudo apt-get install redis-server"
    raise InputError(f"Neither redis-server nor valkey-server is on PATH. Install one with: {command}")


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
    stopping = set_by_signals()
    services: list[Service] = []
    client = broker.client()

    def ready() -> bool:
        socket.create_connection((LOOPBACK, flower_port)).close()
        return len(live_workers(client)) >= workers

    with held_alone(data, f"Another fleet is using {data}. Give this one its own with --data."):
        try:
            services.append(Service("Redis", Launch(command, dict(os.environ)), data / "redis.log"))
            if not watch(services, stopping, lambda: bool(client.ping())):
                return
            log.info(f"Starting {workers} workers and Flower. Redis's data and all logs are in {data}.")
            services.append(Service("Flower", flower, data / "flower.log"))
            for number in range(1, workers + 1):
                services.append(Service(f"Worker {number}", worker_launch(broker), data / f"worker-{number}.log"))
            if watch(services, stopping, ready):
                on_ready(broker)
                watch(services, stopping)
        finally:
            stop(services[1:], _STOP_SECONDS)
            stop(services[:1], _STOP_SECONDS)  # Redis last: the workers hand their tasks back to it.
