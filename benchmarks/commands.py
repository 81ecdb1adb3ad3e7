"""Whole commands, from start to exit."""

from functools import partial

from benchmarks.baselines import whole_grid_with_joblib
from benchmarks.measuring import Metered, fresh_path, show, side_by_side
from benchmarks.released import released_environment
from benchmarks.workloads import Workload
from crowdsweep.executors.local import all_cores
from tests.support.processes import Fleet, Lab


def measure(lab: Lab, workloads: list[Workload]) -> None:
    workload, fleet = workloads[0], Fleet(lab)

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
    """CPU time of the default sweep. Each side keeps its kernels in a folder that starts empty."""
    sides = [env | {"NUMBA_CACHE_DIR": str(fresh_path(lab))} for env in ({}, released_environment(lab.folder))]

    def sweep(env: dict[str, str], *options: str) -> float:
        arguments = "sweep", *workloads[0].files, "--out", fresh_path(lab), *options
        return Metered(lab, *arguments, env=env).cost().cpu_seconds

    for what, rounds, options in (
        ("The first run, which compiles", 1, ["--no-report"]),
        ("sweep --no-report", 5, ["--no-report"]),
        ("sweep", 5, []),
        ("sweep --algorithm hdbscan", 3, ["--no-report", "--algorithm", "hdbscan", "--shape-weight", "1,1.4"]),
        ("sweep --algorithm consensus", 5, ["--no-report", "--algorithm", "consensus"]),
    ):
        own, released = side_by_side(rounds, *(partial(sweep, env, *options) for env in sides))
        show(what, own / released, "times the last release's CPU", f"{own:.2f} s against {released:.2f} s", most=1)
