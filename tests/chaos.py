"""`make chaos`: seeded faults, mixed at random, over whole sweeps. It needs root on Linux, and is not part of CI."""

import argparse
import contextlib
import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import redis

import crowdsweep
from crowdsweep.executors.fleet.sweep_in_redis import RESULT_PREFIX
from crowdsweep.services.fleet import find_redis_server
from crowdsweep_common.queue.settings import QUEUE_KEYS
from tests.support.network import hosts
from tests.support.processes import Lab, wait_until
from tests.support.studies import journal_lines, simulated, tables_of, write_study

COMBINATIONS, FAULTS_IN_A_SWEEP = 847, 5
FAULTS = []


def fault(method):
    FAULTS.append(method.__name__)
    return method


class Chaos:
    """One sweep, with Redis, the producer and three workers each on a host of its own."""

    def __init__(self, lab, study, draw):
        self.lab, self.study, self.draw, self.out = lab, study, draw, lab.folder / "run"
        self.server, self.producer_host, *self.machines = lab.enter_context(hosts(5))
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
        return self.lab.worker(self.url, host=machine, delay=0.06)

    def start_producer(self):
        sweep = ["sweep", *self.study, "--out", self.out, "--no-report"]
        self.producer = self.lab.crowdsweep(*sweep, "--broker", self.url, host=self.producer_host)
        self.producer.says("Study:")  # Until then, a broker that is out of reach is an error.

    def a_while(self):
        """The length of a fault: both shorter and longer than every timeout."""
        time.sleep(self.draw.uniform(0.5, 14))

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
        if messages := self.client.lrange(QUEUE_KEYS[1], -30, -1):
            self.client.rpush(QUEUE_KEYS[1], *messages)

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
        """The faults that struck before the sweep was over."""
        struck = []
        for moment in sorted(self.draw.sample(range(1, COMBINATIONS * 2 // 3), FAULTS_IN_A_SWEEP)):
            wait_until(lambda moment=moment: journal_lines(self.out) >= moment)
            if not (self.out / "results.csv").exists():
                struck.append(self.draw.choice(FAULTS))
                getattr(self, struck[-1])()
        self.producer.ends_with(0)
        assert [worker.output for worker in self.workers if worker.poll() is not None] == []
        return struck


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the first sweep")
    options, faults, identical = parser.parse_args(), Counter(), 0
    logging.getLogger("crowdsweep").setLevel(logging.ERROR)
    for seed in range(options.seed, options.seed + options.sweeps):
        with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
            study = write_study(lab.folder, *simulated(seed=seed))
            crowdsweep.sweep(*study, out=lab.folder / "undisturbed", report=False)
            chaos = Chaos(lab, study, random.Random(seed))
            struck = chaos.run()
            same = tables_of(chaos.out) == tables_of(lab.folder / "undisturbed")
        faults.update(struck)
        identical += same
        print(f"seed {seed}: {'identical' if same else 'DIFFERENT'} after {', '.join(struck)}", flush=True)
    print(f"{identical} of {options.sweeps} sweeps identical, through {faults.total()} faults: {dict(faults)}")
    sys.exit(identical != options.sweeps)


if __name__ == "__main__":
    main()
