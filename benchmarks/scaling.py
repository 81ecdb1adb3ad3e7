"""What a larger, busier or more distant fleet costs."""

import time
from contextlib import suppress
from functools import partial

import psutil

import crowdsweep
from benchmarks.measuring import Metered, fresh_path, show, side_by_side
from benchmarks.released import released_environment
from benchmarks.workloads import Workload, tiny
from crowdsweep_common.queue.presence import live_workers
from tests.support.network import DistantRedis
from tests.support.processes import Fleet, Lab, Process, wait_until
from tests.support.studies import flags, journal_lines

_ROUND_TRIP = 0.05
_STARTED_WITHIN = 300


def _cpu_seconds(workers: list[Process]) -> float:
    total = 0.0
    for worker in map(psutil.Process, (worker.pid for worker in workers)):
        for process in (worker, *worker.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:2])
    return total


def _warm_fleet(lab: Lab, count: int) -> tuple[Fleet, list[Process]]:
    """Every process has loaded its kernels, as on a fleet that has run before."""
    fleet = Fleet(lab)
    workers = fleet.workers(count)
    crowdsweep.sweep(*tiny(lab.folder).files, epsilon=f"1:{2 * count}", broker=fleet.url)
    return fleet, workers


def _cpu_for(fleet: Fleet, workers: list[Process], workload: Workload, sweeps: int = 1) -> float:
    """Each sweep has another seed, so that no worker has its caches already."""
    before = _cpu_seconds(workers)
    lab = fleet.lab
    options = ["--no-report", "--broker", fleet.url, *flags(workload.options)]
    running = [
        Metered(lab, "sweep", *workload.files, "--out", fresh_path(lab), "--seed", time.monotonic_ns(), *options)
        for _ in range(sweeps)
    ]
    for sweep in running:
        sweep.cost()
    return (_cpu_seconds(workers) - before) / sweeps


def measure_workers(lab: Lab, workloads: list[Workload]) -> None:
    workload = workloads[0].repeated(10, lab.folder)
    fleets = (_warm_fleet(lab, count) for count in (1, 8, 16))
    one, *more = side_by_side(3, *(partial(_cpu_for, *fleet, workload) for fleet in fleets))
    for count, cpu, most in zip((8, 16), more, (1.5, 2), strict=True):
        detail = f"{cpu:.1f} s against {one:.1f} s"
        show(f"CPU of {count} workers on {workload.name}", cpu / one, "times one's", detail, most=most)


def measure_sweeps(lab: Lab, workloads: list[Workload]) -> None:
    workload = workloads[0].repeated(3, lab.folder)
    fleet = _warm_fleet(lab, 2)
    alone, among = side_by_side(3, *(partial(_cpu_for, *fleet, workload, sweeps) for sweeps in (1, 3)))
    detail = "{:.1f} ms against {:.1f} ms".format(*(1e3 * cpu / len(workload.grid) for cpu in (among, alone)))
    show(f"CPU for a task of three sweeps on {workload.name}", among / alone, "times that of one", detail, most=1.3)


def _distant_rate(lab: Lab, env: dict[str, str], processes: int, epsilons: int) -> float:
    """Tasks a second through the middle half of a sweep. Only the worker is far from Redis."""
    with lab:
        workload = tiny(lab.folder, epsilon=f"1:{epsilons}", min_samples=3)
        fleet = Fleet(lab)
        out = fresh_path(lab)
        far = lab.enter_context(DistantRedis(fleet.port, _ROUND_TRIP))
        lab.crowdsweep("worker", "--concurrency", processes, "--broker", far.url, env=env)
        wait_until(lambda: sum(each.processes for each in live_workers(fleet.client)) == processes, _STARTED_WITHIN)
        options = ["--out", out, "--no-report", "--broker", fleet.url, *flags(workload.options)]
        lab.crowdsweep("sweep", *workload.files, *options, env=env)
        marks = []
        for quarter in (1, 3):
            wait_until(lambda quarter=quarter: journal_lines(out) >= len(workload.grid) * quarter / 4)
            marks.append((journal_lines(out), time.perf_counter()))
    (first, start), (last, end) = marks
    return (last - first) / (end - start)


def measure_distance(lab: Lab, workloads: list[Workload]) -> None:
    released = released_environment(lab.folder)
    for processes in (1, 8):
        now, then = (_distant_rate(lab, env, processes, 8 * processes) for env in ({}, released))
        what = f"Tasks at a round trip of {1e3 * _ROUND_TRIP:.0f} ms, with --concurrency {processes}"
        show(what, now / then, "times the last release's", f"{now:.1f} against {then:.1f} a second", least=1)


def measure_cancel(lab: Lab, workloads: list[Workload]) -> None:
    """Sending a million tasks takes minutes, so those of a small sweep are copied until there are as many."""
    workload = tiny(lab.folder)
    fleet = Fleet(lab, "--appendonly", "no")
    out = fresh_path(lab)
    crowdsweep.sweep(*workload.files, out=out, broker=fleet.url, detach=True)
    client = fleet.client
    lanes = fleet.lanes()
    for lane in lanes:
        messages = client.lrange(lane, 0, -1)
        for _ in range(10**6 // len(lanes) // len(messages)):
            client.lpush(lane, *messages)
    tasks = sum(map(client.llen, lanes))
    client.config_set("slowlog-log-slower-than", 0)
    client.config_set("slowlog-max-len", 10_000)
    client.slowlog_reset()
    lab.crowdsweep("cancel", out).says(f"Withdrew {tasks:,} ")
    longest = max(entry["duration"] for entry in client.slowlog_get(-1)) / 1e3
    show(f"Redis's longest command while {tasks:,} tasks are cancelled", longest, "ms", most=100)
