"""Real processes for tests and benchmarks: Redis, workers and the command itself."""

import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import psutil
import redis

from crowdsweep.services.fleet import find_redis_server
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.presence import live_workers
from tests.support.studies import CHECKOUT

CROWDSWEEP = [sys.executable, "-m", "crowdsweep"]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
            if result := condition():
                return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s: {condition}")
        time.sleep(0.05)


def free_port():
    """From below the range of outgoing connections, which could take it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process(subprocess.Popen):
    """In a process group of its own, with its output in a file."""

    def __init__(self, command, log, env=None, cwd=None):
        self.log = log
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("CROWDSWEEP_")}
        with log.open("wb") as output:
            super().__init__(
                [str(word) for word in command],
                env=inherited | {"PYTHONPATH": str(CHECKOUT)} | (env or {}),
                cwd=cwd or log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # A shell starts background jobs with SIGINT ignored, and children would inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self.log.read_text()

    def says(self, text):
        wait_until(lambda: text in self.output or self.poll() is not None)
        assert text in self.output, self.output

    def ends_with(self, status, seconds=120):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(seconds)
        assert self.returncode == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output

    def signal_group(self, number):
        os.killpg(self.pid, number)

    def kill_all(self):
        if self.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in [psutil.Process(self.pid), *psutil.Process(self.pid).children(recursive=True)]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()
        self.wait()


class Lab(contextlib.ExitStack):
    """Starts processes, and ends each of them when it closes."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self._started = folder, 0

    def start(self, *command, **options):
        self._started += 1
        process = Process(command, self.folder / f"process-{self._started}.log", **options)
        self.callback(process.kill_all)
        return process

    def crowdsweep(self, *arguments, **options):
        return self.start(*CROWDSWEEP, *arguments, **options)


class Fleet:
    """A Redis on loopback, and workers for it."""

    def __init__(self, lab, *redis_options, url="redis://127.0.0.1:{port}/0"):
        self.lab, self.port = lab, free_port()
        self.url = url.format(port=self.port)
        self.client = Broker.parse(self.url).client()
        self._options = [str(option).format(port=self.port) for option in redis_options]
        self.start_redis()

    def start_redis(self, fresh=True):
        if fresh:
            self._data = self.lab.folder / f"redis-{time.monotonic_ns()}"
            self._data.mkdir()
        options = ["--port", self.port, "--bind", "127.0.0.1", "--dir", self._data, "--save", "", "--appendonly", "yes"]
        self.redis = self.lab.start(find_redis_server(), *options, *self._options)
        wait_until(self.client.ping)

    def workers(self, count=1, concurrency=1, **troubles):
        """Plain workers, or with `troubles` those of troubled_worker.py. Returns once they are alive."""
        known = {worker.name for worker in live_workers(self.client)}
        started = [self.start_worker(concurrency, **troubles) for _ in range(count)]
        wait_until(lambda: len({worker.name for worker in live_workers(self.client)} - known) >= count)
        return started

    def start_worker(self, concurrency=1, **troubles):
        env = {"CROWDSWEEP_BROKER": self.url, "TROUBLES": json.dumps(troubles)}
        return self.lab.start(*worker_command(concurrency, troubles), env=env)

    def calls(self, command):
        return self.client.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)


def worker_command(concurrency, troubles):
    if not troubles:
        return [*CROWDSWEEP, "worker", "--concurrency", concurrency]
    celery = [sys.executable, "-m", "celery", "--quiet", "--app", "tests.support.troubled_worker", "worker"]
    name = troubles.get("name", f"troubled-{time.monotonic_ns()}")
    return [*celery, "--concurrency", concurrency, "--hostname", f"{name}@test", "--without-mingle", "--without-gossip"]
