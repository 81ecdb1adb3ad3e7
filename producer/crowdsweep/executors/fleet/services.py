"""Redis, workers and Flower as processes on this machine, which are started again when they die.

By default they are the user's alone. Secrets travel in the environment or in private files, never on a command line,
which `ps` shows to everyone.
"""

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
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import redis

from crowdsweep.writing.files import held_alone, writing_errors
from crowdsweep_common.clustering.own_code import INCLUDE_VARIABLE
from crowdsweep_common.errors import InputError, WorkStoppedError, counted
from crowdsweep_common.log import log
from crowdsweep_common.queue import private_fleet
from crowdsweep_common.queue.broker import LOOPBACK, Broker
from crowdsweep_common.queue.presence import SUPERVISOR_VARIABLE, live_workers
from crowdsweep_common.queue.timers import Timer

# Under -P, a file such as numbers.py in the working directory is not taken for a library.
_CELERY = [sys.executable, "-P", "-m", "crowdsweep_worker", "--quiet"]
# Those of another project's Celery or Flower, which would override the settings.
_FOREIGN_VARIABLES = "CELERY_", "FLOWER_", "BROKER_URL", "RESULT_BACKEND", "LOADER", "CONFIG_MODULE"
# How the names of a fleet's files start.
_FLEET_FILES = ".lock", "appendonly", "temp-", "redis.log", "flower.log", "worker-"
_CHECK_SECONDS = 0.1
_STOP_SECONDS = 8


class Launch(NamedTuple):
    """How to start a program."""

    command: list[str]
    environment: dict[str, str]

    def replace_this_process(self) -> NoReturn:
        """Signals and the exit status then need no forwarding."""
        sys.stdout.flush()
        os.execve(self.command[0], self.command, self.environment)


class Service:
    """A program that is kept running.

    With a log file it has a session of its own. Without, it shares this process's terminal and signals.
    """

    def __init__(self, name: str, launch: Launch, log_file: Path | None = None) -> None:
        self.name = name
        self._launch = launch
        self._log_file = log_file
        self._start()

    def _start(self) -> None:
        with self._log_file.open("ab") if self._log_file else nullcontext() as output:
            self.process = subprocess.Popen(
                self._launch.command,
                env=self._launch.environment | {SUPERVISOR_VARIABLE: str(os.getpid())},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=bool(self._log_file),
            )
        self._started_at = time.monotonic()

    def revive(self) -> None:
        """Start it again if it has died, unless it had only just started."""
        if self.process.poll() is None:
            return
        hint = f"; see {self._log_file}" if self._log_file else ""
        if time.monotonic() - self._started_at < Timer.SETTLED.seconds:
            raise WorkStoppedError(f"{self.name} stopped as it started{hint}.")
        log.warning(f"{self.name} stopped, and is started again{hint}.")
        self.finish(0)
        self._start()

    def finish(self, seconds: float | None) -> None:
        """Wait so long for it to end, then kill what is left of its session."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        if self._log_file:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def _stop(services: list[Service], seconds: float | None = None) -> None:
    """Ask them all to end. Those that have not within `seconds` are killed."""
    asked = time.monotonic()
    for service in services:
        service.process.terminate()
    for service in services:
        service.finish(None if seconds is None else max(0, asked + seconds - time.monotonic()))


def _set_by_signals() -> threading.Event:
    stopping = threading.Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: stopping.set())
    return stopping


def _watch(services: list[Service], stopping: threading.Event, until: Callable[[], bool] = lambda: False) -> bool:
    """Start again what dies. True once `until` holds; False if a signal came first."""
    while not stopping.wait(_CHECK_SECONDS):
        for service in services:
            service.revive()
        with suppress(redis.RedisError, OSError):
            if until():
                return True
    return False


def _celery_environment(broker: Broker) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN_VARIABLES)}
    # Celery's warning about root is about pickle, which is never accepted here.
    return inherited | broker.environment() | {"C_FORCE_ROOT": "1"}


def _worker_launch(broker: Broker, include: Sequence[str]) -> Launch:
    name = f"worker-{secrets.token_hex(3)}@%h"
    options = ["--concurrency=1", f"--hostname={name}", "--without-mingle", "--without-gossip"]
    # One core for each process: a library's own threads would only compete with the others.
    environment = {"OMP_NUM_THREADS": "1"} | _celery_environment(broker)
    environment[INCLUDE_VARIABLE] = ",".join(include)
    return Launch([*_CELERY, "worker", *options], environment)


def run_workers(broker: Broker, count: int, include: Sequence[str]) -> None:
    """`crowdsweep worker`: a Celery worker for each process.

    Celery routes tasks to workers, and a worker deals them to whichever of its processes is free. So only with
    one process each do the tasks that share a cache meet in one process.
    """
    if count == 1:
        _worker_launch(broker, include).replace_this_process()
    stopping = _set_by_signals()
    services = []
    try:
        for number in range(1, count + 1):
            services.append(Service(f"Worker {number}", _worker_launch(broker, include)))
        _watch(services, stopping)
    finally:
        _stop(services)


class Flower:
    """The fleet's monitor. It asks for the login if there is one, and otherwise serves only under a secret path."""

    def __init__(self, address: str, port: int, max_tasks: int, login: str | None = None) -> None:
        if login is not None and ("," in login or not all(login.partition(":"))):
            raise InputError("Flower's login must be USER:PASSWORD, with no comma.")
        if not login and not _is_loopback(address):
            raise InputError(
                f"Flower will not listen on {address!r} without a login. Set CROWDSWEEP_FLOWER_LOGIN=USER:PASSWORD."
            )
        self._address = address
        self.port = port
        self._max_tasks = max_tasks
        host = f"[{address}]" if ":" in address else address
        self.url = f"http://{host}:{port}/"
        if login:
            self._guard = {"FLOWER_BASIC_AUTH": login}
        else:
            secret = secrets.token_hex(16)
            self._guard = {"FLOWER_URL_PREFIX": secret}
            self.url += f"{secret}/"

    def launch(self, broker: Broker) -> Launch:
        _require_free_port(self._address, self.port, "Flower")
        options = [
            f"--address={self._address}",
            f"--port={self.port}",
            f"--max_tasks={self._max_tasks}",
            "--read_only",
            "--logging=warning",
            # With the column `received`, Flower lists the newest task first.
            "--tasks_columns=received,state,args,kwargs,result,worker,runtime,uuid",
            "--natural_time",
            f"--conf={os.devnull}",  # Or a flowerconfig.py in the working directory could lift the login.
        ]
        return Launch([*_CELERY, "flower", *options], _celery_environment(broker) | self._guard)


def _is_loopback(address: str) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def _require_free_port(address: str, port: int, purpose: str) -> None:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(
            f"{purpose} cannot listen on port {port} of {address}: {cause}. Choose another port."
        ) from None


def find_redis_server() -> str:
    server = shutil.which("redis-server") or shutil.which("valkey-server")
    if not server:
        command = "brew install redis" if sys.platform == "darwin" else "sudo apt-get install redis-server"
        raise InputError(f"Neither redis-server nor valkey-server is on PATH. Install one with: {command}")
    return server


def _redis_launch(server: str, key: private_fleet.Key, port: int, data: Path) -> Launch:
    password_file = Path(key.folder, f"{port}.conf")
    with writing_errors(password_file):
        password_file.write_text(f"requirepass {key.password}\n")
    options = {
        "bind": LOOPBACK,
        "port": port,
        "unixsocket": key.socket_for(port),
        "dir": data,
        "appendonly": "yes",
        "save": "",
        "maxmemory-policy": "noeviction",
    }
    command = [server, str(password_file)]
    for name, value in options.items():
        command += [f"--{name}", str(value)]
    return Launch(command, dict(os.environ))


def _make_private(data: Path) -> None:
    """Close the fleet's folder to other users, as Redis keeps the studies there. One with other uses is refused."""
    with writing_errors(data):
        data.mkdir(private_fleet.OWNER_ONLY, parents=True, exist_ok=True)
        if all(file.name.startswith(_FLEET_FILES) for file in data.iterdir()):
            data.chmod(private_fleet.OWNER_ONLY)
    if not private_fleet.is_private(data.resolve()):
        raise InputError(f"Other users could read the studies in {data}. Give the fleet a new folder with --data.")


def run_fleet(
    workers: int, include: Sequence[str], port: int, flower: Flower, data: Path, on_ready: Callable[[Broker], None]
) -> None:
    """`crowdsweep fleet`: Redis, workers and Flower, until a signal ends them all."""
    server = find_redis_server()
    if port == flower.port:
        raise InputError("--port and --flower-port must differ.")
    _require_free_port(LOOPBACK, port, "Redis (--port)")
    with writing_errors(private_fleet.key_file()):
        key = private_fleet.make_key()
    broker = Broker(LOOPBACK, port).opened_with(key)
    flower_launch = flower.launch(broker)
    _make_private(data)
    client = broker.client()

    def all_are_ready() -> bool:
        socket.create_connection((LOOPBACK, flower.port)).close()
        return len(live_workers(client)) >= workers

    stopping = _set_by_signals()
    services: list[Service] = []
    with held_alone(data, f"Another fleet is using {data}. Give this one its own with --data."):
        try:
            services.append(Service("Redis", _redis_launch(server, key, port, data), data / "redis.log"))
            if not _watch(services, stopping, lambda: bool(client.ping())):
                return
            log.info(f"Starting {counted(workers, 'worker')} and Flower. Redis's data and all logs are in {data}.")
            services.append(Service("Flower", flower_launch, data / "flower.log"))
            for number in range(1, workers + 1):
                launch = _worker_launch(broker, include)
                services.append(Service(f"Worker {number}", launch, data / f"worker-{number}.log"))
            if _watch(services, stopping, all_are_ready):
                on_ready(broker)
                _watch(services, stopping)
        finally:
            _stop(services[1:], _STOP_SECONDS)
            _stop(services[:1], _STOP_SECONDS)  # Redis last: the workers hand their tasks back to it.
