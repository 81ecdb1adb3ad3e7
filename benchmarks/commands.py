"""Whole commands, from start to exit."""

from benchmarks.baselines import whole_grid_with_joblib
from benchmarks.measuring import Metered, fresh_path, show, side_by_side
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
