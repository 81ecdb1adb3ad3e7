"""Whole commands, from start to exit."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.baselines import whole_grid_with_joblib
from benchmarks.measuring import Metered, fresh_path, show, side_by_side
from benchmarks.released import EARLIER_RELEASE, LAST_RELEASE, released_environment
from benchmarks.workloads import Workload
from crowdsweep.executors.local import all_cores
from tests.support.processes import Fleet, Lab


def measure(lab: Lab, workloads: list[Workload]) -> None:
    workload = workloads[0]
    fleet = Fleet(lab)

    def sweep(*options: object) -> float:
        return Metered(lab, "sweep", *workload.files, "--out", fresh_path(lab), *options).cost().seconds

    sweep("--no-report")
    fleet.workers(all_cores())
    baseline, here, through_redis, with_report = side_by_side(
        5,
        lambda: whole_grid_with_joblib(workload, sample=11 * all_cores()),
        lambda: sweep("--no-report"),
        lambda: sweep("--no-report", "--broker", fleet.url),
        sweep,
    )
    show("Baseline", baseline, "s")
    show("sweep --no-report", baseline / here, "times the baseline", f"{here:.2f} s", least=60)
    show("The same through Redis", baseline / through_redis, "times the baseline", f"{through_redis:.2f} s", least=30)
    show("The report adds", with_report - here, "s", most=2)


def measure_against_release(lab: Lab, workloads: list[Workload]) -> None:
    """CPU time of each algorithm's default sweep. Each side keeps its kernels in a folder that starts empty."""
    files = workloads[0].files

    def with_own_kernels(env: dict[str, str]) -> dict[str, str]:
        return env | {"NUMBA_CACHE_DIR": str(fresh_path(lab))}

    today = with_own_kernels({})
    last = with_own_kernels(released_environment(lab.folder, LAST_RELEASE))
    earlier = with_own_kernels(released_environment(lab.folder, EARLIER_RELEASE))

    def command(env: dict[str, str], *options: str) -> float:
        return Metered(lab, "sweep", *files, "--out", fresh_path(lab), *options, env=env).cost().cpu_seconds

    def imports_aside(env: dict[str, str], algorithm: str) -> float:
        program = [sys.executable, Path(__file__).with_name("warm_sweep.py")]
        options = json.dumps({"algorithm": algorithm})
        return float(subprocess.check_output([*program, *files, options], env=os.environ | env))

    def compare(what: str, rounds: int, run: Callable[..., float], *options: str, most: float | None = None) -> None:
        now, then = side_by_side(rounds, partial(run, today, *options), partial(run, last, *options))
        show(what, now / then, f"times the CPU of {LAST_RELEASE}", f"{now:.2f} s against {then:.2f} s", most=most)

    compare("The first run, which compiles", 1, command, "--no-report")
    compare("sweep --no-report", 5, command, "--no-report")
    compare("sweep", 5, command)
    for algorithm in ("dbscan", "hdbscan", "consensus"):
        compare(f"A sweep of {algorithm}, imports aside", 3, imports_aside, algorithm, most=1)

    for grid in ([], ["--shape-weight", "1,1.4"]):  # On the small grid, starting up is half of the time.
        options = ["--algorithm", "hdbscan", *grid]
        now, then = side_by_side(3, *(partial(command, env, "--no-report", *options) for env in (today, earlier)))
        detail = f"{now:.2f} s against {then:.2f} s"
        show(f"sweep {' '.join(options)}", now / then, f"times the CPU of {EARLIER_RELEASE}", detail, most=1)
