"""Real processes for tests and benchmarks: Redis, workers and the command itself."""

import contextlib
import ctypes
import json
import multiprocessing
import os
import random
import re
import runpy
import signal
import socket
import subprocess
import sys
import time

import psutil
import redis

from crowdsweep.executors.fleet.services import find_redis_server
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.presence import live_workers
from crowdsweep_common.queue.timers import SCALE_VARIABLE
from tests.support.studies import CHECKOUT

CROWDSWEEP = [sys.executable, "-m", "crowdsweep"]
# Short, yet a process has to be starved for over two seconds before it is taken for dead.
SHORT_TIMERS = {SCALE_VARIABLE: "0.25"}


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
            if result := condition():
                return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s: {condition}")
        time.sleep(0.03)


def free_port():
    """From below the range of outgoing connections, which could take it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def flower_url(process):
    """The address that `crowdsweep fleet` or `crowdsweep flower` has printed."""
    process.says("Flower: ")
    return re.search(r"Flower: (\S+)", process.output)[1]


class Process:
    """In a process group of its own, with its output in a file. Has Popen's `pid`, `poll` and `wait`."""

    @property
    def output(self):
        return self.log.read_text()

    def says(self, text, seconds=90):
        wait_until(lambda: text in self.output or self.poll() is not None, seconds)
        assert text in self.output, self.output

    def ends_with(self, status, seconds=120):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(seconds)
        assert self.poll() == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output

    def send_signal(self, number):
        os.kill(self.pid, number)

    def signal_group(self, number):
        os.killpg(self.pid, number)

    def kill_all(self):
        if self.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in [psutil.Process(self.pid), *psutil.Process(self.pid).children(recursive=True)]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()
        self.wait()


class Started(Process, subprocess.Popen):
    def __init__(self, command, log, env, cwd, host):
        self.log = log
        with log.open("wb") as output:
            super().__init__(
                [*(host.prefix if host else []), *command],
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # A shell starts background jobs with SIGINT ignored, and children would inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )


class Forked(Process):
    """`python -m MODULE ...` as a fork of a process that has loaded preloaded.py, at a tenth of the cost."""

    def __init__(self, command, log, env, cwd, host):
        self.log = log
        log.touch()
        forks = multiprocessing.get_context("forkserver")
        forks.set_forkserver_preload(["tests.support.preloaded"])
        self._fork = forks.Process(target=_run_module, args=(command[2:], log, env, cwd, host and host.namespace))
        self._fork.start()
        self.pid = self._fork.pid

    def poll(self):
        return self._fork.exitcode

    def wait(self, seconds=None):
        self._fork.join(seconds)


def _run_module(arguments, log, env, cwd, namespace):
    os.setsid()
    os.chdir(cwd)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(output, stream)
    if namespace:
        assert ctypes.CDLL(None).setns(os.open(f"/run/netns/{namespace}", os.O_RDONLY), 0) == 0
    os.environ.clear()
    os.environ.update(env)
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)


class Lab(contextlib.ExitStack):
    """Starts processes, and ends each of them when it closes. With `forks`, sweeps and workers are `Forked`."""

    def __init__(self, folder, forks=False):
        super().__init__()
        self.folder = folder
        self.forks = forks
        self._started = 0

    def start(self, *command, env=None, cwd=None, host=None, fork=False):
        self._started += 1
        inherited = {name: value for name, value in os.environ.items() if name != "CROWDSWEEP_BROKER"}
        env = inherited | {"PYTHONPATH": str(CHECKOUT)} | (env or {})
        log = self.folder / f"process-{self._started}.log"
        process = (Forked if fork else Started)([str(word) for word in command], log, env, cwd or self.folder, host)
        self.callback(process.kill_all)
        return process

    def crowdsweep(self, *arguments, **options):
        return self.start(*CROWDSWEEP, *arguments, fork=self.forks, **options)

    def worker(self, url, concurrency=1, host=None, include="", cwd=None, **troubles):
        """A plain worker, or with `troubles` that of troubled_worker.py."""
        env = {"CROWDSWEEP_BROKER": url, "TROUBLES": json.dumps(troubles), "C_FORCE_ROOT": "1"}
        env["CROWDSWEEP_INCLUDE"] = include
        if not (troubles or self.forks):
            return self.crowdsweep("worker", "--concurrency", concurrency, env=env, host=host, cwd=cwd)
        app = "tests.support.troubled_worker" if troubles else "crowdsweep_worker"
        name = troubles.get("name", f"worker-{time.monotonic_ns()}")
        options = ["--concurrency", concurrency, "--hostname", f"{name}@test", "--without-mingle", "--without-gossip"]
        command = [sys.executable, "-m", "celery", "--quiet", "--app", app, "worker", *options]
        return self.start(*command, env=env, host=host, cwd=cwd, fork=self.forks)


class Fleet:
    """A Redis on loopback, and workers for it."""

    def __init__(self, lab, *redis_options, url="redis://127.0.0.1:{port}/0"):
        self.lab = lab
        self.port = free_port()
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
        """Returns once they are alive."""
        known = {worker.name for worker in live_workers(self.client)}
        started = [self.lab.worker(self.url, concurrency, **troubles) for _ in range(count)]
        wait_until(lambda: len({worker.name for worker in live_workers(self.client)} - known) >= count)
        return started

    def lanes(self):
        """The lanes that hold tasks."""
        return [key for key in self.client.scan_iter(_type="list") if not key.startswith(b"crowdsweep:finished:")]

    def queued(self):
        return [json.loads(message) for key in sorted(self.lanes()) for message in self.client.lrange(key, 0, -1)]

    def calls(self, command):
        return self.client.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)
