"""`make chaos`: seeded faults, mixed at random, over whole sweeps. It needs root on Linux, and is not part of CI."""

import argparse
import contextlib
import logging
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
import redis

import crowdsweep
from crowdsweep.executors.fleet.services import find_redis_server
from crowdsweep_common.queue.celery_internals import RESULT_PREFIX
from crowdsweep_common.queue.timers import Timer
from tests.support.network import hosts
from tests.support.processes import SHORT_TIMERS, Lab, wait_until
from tests.support.studies import flags, journal_lines, simulated, tables_of, write_study

FAULTS_IN_A_SWEEP = 5
# Seeds take these in turn.
SWEEPS = (
    {"min_samples": "3:8", "epsilon": "6:20:2", "shape_weight": "0.8:1.8:0.2"},
    {
        "algorithm": "consensus",
        "radius": "8:22:2",
        "min_share": "0.1:0.5:0.05",
        "skill": "0,1",
        "shape_weight": "1,1.4",
    },
)
COMBINATIONS = 288
# For each evaluation: a sweep has to last long enough for faults to strike it.
DELAY_SECONDS = 0.1
FAULTS = []


def fault(method):
    FAULTS.append(method.__name__)
    return method


class Chaos:
    """One sweep, with Redis, the producer and three workers each on a host of its own."""

    def __init__(self, lab, sweep, draw):
        self.lab, self.sweep, self.draw, self.out = lab, sweep, draw, lab.folder / "run"
        self.server, self.producer_host, *self.machines = lab.enter_context(hosts(5))
        # The faults that came before the sweep was over.
        self.struck = []
        self.out.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", self.out], check=True)
        lab.callback(subprocess.run, ["umount", "--lazy", self.out])
        self.url = f"redis://:word@{self.server.address}"
        self.client = redis.Redis(unix_socket_path=str(lab.folder / "redis.sock"), password="word")
        self.start_redis(fresh=True)
        self.workers = [self.start_worker(machine) for machine in self.machines]
        self.start_producer()

    def start_redis(self, fresh):
        if fresh:
            self.data = tempfile.mkdtemp(dir=self.lab.folder)
        options = ["--bind", self.server.address, "--requirepass", "word", "--appendonly", "yes", "--dir", self.data]
        options += ["--unixsocket", self.lab.folder / "redis.sock"]
        self.redis = self.lab.start(*self.server.prefix, find_redis_server(), *options)
        wait_until(self.client.ping)

    def start_worker(self, machine):
        return self.lab.worker(self.url, host=machine, delay=DELAY_SECONDS)

    def start_producer(self):
        sweep = ["sweep", *self.sweep, "--out", self.out, "--no-report"]
        self.producer = self.lab.crowdsweep(*sweep, "--broker", self.url, host=self.producer_host)
        self.producer.says("Study:")  # Until then, a broker that is out of reach is an error.

    def a_while(self):
        """The length of a fault: both shorter and longer than every timeout."""
        time.sleep(self.draw.uniform(0.5, 14) * Timer.BEAT.seconds)

    @fault
    def kill_pool_child(self):
        for child in psutil.Process(self.draw.choice(self.workers).pid).children():
            child.kill()

    @fault
    def kill_worker(self, stop_first=False):
        number = self.draw.randrange(len(self.workers))
        if stop_first:
            self.workers[number].signal_group(signal.SIGSTOP)
            self.a_while()
        self.workers[number].kill_all()
        self.workers[number] = self.start_worker(self.machines[number])

    @fault
    def stop_then_kill_worker(self):
        self.kill_worker(stop_first=True)

    @fault
    def add_weak_worker(self):
        """It stays to the end, and fails every task that it takes."""
        weakness = self.draw.choice(["exhaust_memory", "kill_child"])
        self.lab.worker(self.url, host=self.draw.choice(self.machines), **{weakness: {}})

    @fault
    def kill_producer_mid_line(self):
        self.producer.kill_all()
        journal = self.out / "journal.jsonl"
        os.truncate(journal, max(0, journal.stat().st_size - self.draw.randrange(400)))
        self.start_producer()

    @fault
    def restart_redis(self, fresh=False):
        self.redis.kill_all()
        self.a_while()
        self.start_redis(fresh)

    @fault
    def restart_redis_empty(self):
        self.restart_redis(fresh=True)

    @fault
    def fill_redis(self):
        self.client.config_set("maxmemory", 1)
        self.a_while()
        self.client.config_set("maxmemory", 0)

    @fault
    def deliver_twice(self):
        for lane in self.client.keys("crowdsweep:*.*"):
            if messages := self.client.lrange(lane, -5, -1):
                self.client.rpush(lane, *messages)

    @fault
    def expire_uncollected_results(self):
        self.producer.kill_all()
        self.a_while()
        for key in self.client.keys(RESULT_PREFIX + "*") + self.client.keys("crowdsweep:study:*"):
            self.client.expire(key, 0)
        self.start_producer()

    @fault
    def fill_disk(self):
        with contextlib.suppress(OSError):
            (self.out / "filler").write_bytes(bytes(2**22))
        self.producer.says("No space left on device")
        self.producer.ends_with(1)
        (self.out / "filler").unlink()
        self.start_producer()

    @fault
    def cut_off_worker(self, host=None):
        host = host or self.draw.choice(self.machines)
        host.cut_off()
        self.a_while()
        host.connect()

    @fault
    def cut_off_producer(self):
        self.cut_off_worker(self.producer_host)

    def run(self):
        for moment in sorted(self.draw.sample(range(1, COMBINATIONS * 2 // 3), FAULTS_IN_A_SWEEP)):
            wait_until(lambda moment=moment: journal_lines(self.out) >= moment)
            if not (self.out / "results.csv").exists():
                self.struck.append(self.draw.choice(FAULTS))
                getattr(self, self.struck[-1])()
        self.producer.ends_with(0)
        assert [worker.output for worker in self.workers if worker.poll() is not None] == []


def try_seed(seed):
    """Whether the tables are those of an undisturbed run, the faults, and a line about it."""
    logging.getLogger("crowdsweep").setLevel(logging.ERROR)
    options = SWEEPS[seed % len(SWEEPS)]
    name = f"seed {seed} ({options.get('algorithm', 'dbscan')})"
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder), forks=True) as lab:
        study = write_study(lab.folder, *simulated(seed=seed))
        assert (
            len(crowdsweep.sweep(*study, out=lab.folder / "undisturbed", report=False, **options).all) == COMBINATIONS
        )
        chaos = Chaos(lab, [*study, *flags(options)], random.Random(seed))
        try:
            chaos.run()
        except Exception:
            story = f"{traceback.format_exc()}{chaos.producer.output}"
            return False, chaos.struck, f"{name}: UNFINISHED after {', '.join(chaos.struck)}\n{story}"
        same = tables_of(chaos.out) == tables_of(lab.folder / "undisturbed")
    return same, chaos.struck, f"{name}: {'identical' if same else 'DIFFERENT'} after {', '.join(chaos.struck)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="of the first sweep")
    parser.add_argument("--at-once", type=int, default=4, help="sweeps, each with a fleet of its own")
    options, faults, identical = parser.parse_args(), Counter(), 0
    os.environ.update(SHORT_TIMERS)
    with ProcessPoolExecutor(options.at_once, multiprocessing.get_context("spawn")) as pool:
        for same, struck, line in pool.map(try_seed, range(options.seed, options.seed + options.sweeps)):
            faults.update(struck)
            identical += same
            print(line, flush=True)
    print(f"{identical} of {options.sweeps} sweeps identical, through {faults.total()} faults: {dict(faults)}")
    sys.exit(identical != options.sweeps)


if __name__ == "__main__":
    main()
