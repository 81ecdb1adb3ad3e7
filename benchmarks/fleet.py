"""What the queue costs, and how sweeps scale over cores, workers and combinations."""

import itertools
import sys
import time
from functools import partial

import crowdsweep
from benchmarks import no_op
from benchmarks.measuring import Metered, fresh_path, on_cores, seconds, show, side_by_side
from benchmarks.workloads import Workload, tiny
from crowdsweep.executors.local import all_cores
from crowdsweep_common.queue.broker import Broker
from tests.support.processes import Fleet, Lab
from tests.support.studies import flags

_STAND_IN_SECONDS = 0.2
# With six processes sharing the cores, single rounds differ by a quarter.
_QUEUE_ROUNDS = 21


def _sweep_seconds(workload: Workload, **options: object) -> float:
    """Through the API, so that starting Python is left out and nothing else is."""
    return seconds(lambda: crowdsweep.sweep(*workload.files, **workload.options, **options))


def _against_no_op(lab: Lab) -> None:
    workload = tiny(lab.folder, epsilon="0.5:32:0.5")
    own = Fleet(lab)
    idle = Fleet(lab)
    own.workers(all_cores())
    celery = [sys.executable, "-m", "celery", "--app", "benchmarks.no_op", "worker", "--concurrency", 1]
    for number in range(all_cores()):
        options = ["--hostname", f"no-op-{number}", "--without-mingle", "--without-gossip"]
        lab.start(*celery, *options, env={"CROWDSWEEP_BROKER": idle.url})
    tasks = len(workload.grid)
    run_no_ops = partial(no_op.run_tasks, Broker.parse(idle.url))
    run_no_ops(tasks)
    real, empty = side_by_side(
        _QUEUE_ROUNDS,
        lambda: tasks / _sweep_seconds(workload, broker=own.url),
        lambda: tasks / seconds(lambda: run_no_ops(tasks)),
    )
    detail = f"{real:,.0f} against {empty:,.0f} a second"
    show(f"Tasks on {workload.name}", 100 * real / empty, "% of no-op tasks", detail, least=80)


def _many_workers(lab: Lab) -> None:
    workload = tiny(lab.folder, epsilon="1:32")
    fleet = Fleet(lab)
    fleet.workers(4, concurrency=8, delay=_STAND_IN_SECONDS)
    crowdsweep.sweep(*workload.files, epsilon="1:4", broker=fleet.url)  # Each process loads its kernels.
    ideal = len(workload.grid) * _STAND_IN_SECONDS / 32
    taken = _sweep_seconds(workload, broker=fleet.url)
    what = "32 processes, with a stand-in evaluation that waits 200 ms"
    show(what, 100 * ideal / taken, "% of ideal", f"{taken:.1f} s against {ideal:.1f} s", least=90)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    _against_no_op(lab)
    lab.close()
    _many_workers(lab)


def measure_two_cores(lab: Lab, workloads: list[Workload]) -> None:
    workload = workloads[0].repeated(20, lab.folder)

    def computing(**options: object) -> float:
        """From the study's being read to the last result's being journalled."""
        out = fresh_path(lab)
        crowdsweep.sweep(*workload.files, out=out, report=False, **options)
        return (out / "journal.jsonl").stat().st_mtime - (out / "study.npz").stat().st_mtime

    def here(cores: int) -> float:
        with on_cores(cores):
            return computing(jobs=cores)

    def through_redis(cores: int) -> float:
        with on_cores(cores), lab:
            fleet = Fleet(lab)
            fleet.workers(cores)
            return computing(broker=fleet.url)

    workloads[0].evaluate_whole_grid()
    for name, run in (("in-process", here), ("through Redis", through_redis)):
        one, two = side_by_side(3, partial(run, 1), partial(run, 2))
        show(f"Two cores on {workload.name}, {name}", one / two, "times one", f"{two:.1f} s, {one:.1f} s", least=1.7)


def measure_long_sweep(lab: Lab, workloads: list[Workload]) -> None:
    workload = tiny(lab.folder, min_samples="1:10", epsilon="0.1:50:0.1", shape_weight="0.95:1.9:0.05")
    tasks = len(workload.grid)
    fleet = Fleet(lab)
    out = fresh_path(lab)
    fleet.workers(all_cores())
    options = ["--out", out, "--no-report", "--broker", fleet.url, *flags(workload.options)]
    sweep = Metered(lab, "sweep", *workload.files, *options)
    arrivals: list[float] = []
    while not (out / "journal.jsonl").exists() and sweep.process.poll() is None:
        time.sleep(0.05)
    with (out / "journal.jsonl").open("rb") as journal:
        while len(arrivals) < tasks and sweep.process.poll() is None:
            arrivals += [time.perf_counter()] * journal.read().count(b"\n")
            time.sleep(0.1)
    cost = sweep.cost()
    redis = fleet.client.info()
    tenths = [*arrivals[:: tasks // 10], arrivals[-1]]
    rates = [tasks / 10 / (end - start) for start, end in itertools.pairwise(tenths)]
    show(f"The producer of {tasks:,} combinations", cost.megabytes, "MB", f"{cost.seconds:.0f} s", most=500)
    show("Rate in the last tenth", rates[-1] / rates[0], "times the first", " ".join(f"{rate:.0f}" for rate in rates))
    show("Redis's peak", redis["used_memory_peak"] / 1e6, "MB")
    show("The producer's CPU for a task", 1e3 * cost.cpu_seconds / tasks, "ms")
    show("Redis's CPU for a task", 1e3 * (redis["used_cpu_sys"] + redis["used_cpu_user"]) / tasks, "ms")
    show("Core time for a task, all told", 1e3 * cost.seconds * all_cores() / tasks, "ms")
    report = Metered(lab, "report", out).cost()
    show("Its report", report.seconds, "s", f"{(out / 'report.html').stat().st_size / 1e6:.1f} MB on disk")
