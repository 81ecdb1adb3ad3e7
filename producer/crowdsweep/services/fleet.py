"""Redis, workers and Flower on this machine, until a signal ends them all."""

import os
import shutil
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from crowdsweep.services.launch import Launch, flower_launch, require_free_port, worker_launch
from crowdsweep.services.supervision import Service, set_by_signals, stop, watch
from crowdsweep.writing.files import held_alone
from crowdsweep_common.errors import InputError
from crowdsweep_common.log import log
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.presence import live_workers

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
