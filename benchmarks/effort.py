"""What stopping settled images saves, and what an effort costs."""

import statistics
import time
from functools import partial

import numpy as np
import pandas as pd

import crowdsweep
from benchmarks.measuring import Metered, fresh_path, on_cores, seconds, show
from benchmarks.workloads import Workload
from tests.support.accuracy import TRIALS
from tests.support.processes import Lab
from tests.support.studies import simulated

_FEWEST_VIEWS = 3
_MOST_OF_ALL = 0.8


def savings(curve: pd.DataFrame) -> pd.Series:
    """The views that the best fixed number needs for a settled row's score, over that row's own."""
    fixed = curve[curve.rule == "fixed"]
    settled = curve[curve.rule == "settled"]
    settled = settled[settled.views.between(_FEWEST_VIEWS, _MOST_OF_ALL * fixed.views.max())]
    # Where more viewers score worse, fewer are the best number.
    rising = fixed[fixed.score > fixed.score.cummax().shift(fill_value=-1)]
    return np.interp(settled.score, rising.score, rising.views) / settled.views


def measure_saving(lab: Lab, workloads: list[Workload]) -> None:
    real = [each for each in TRIALS if each.files[0].exists() and "simulated" not in each.name]
    studies = {each.name: (each.files, each.options) for each in real} or {"simulated": (simulated(60), {})}
    means = []
    for name, (tables, options) in studies.items():
        each = savings(crowdsweep.effort(*tables, **options).effort)
        means.append(each.mean())
        show(name, means[-1], "times fewer views", f"{each.min():.2f} to {each.max():.2f} over {len(each)} limits")
    show("Their geometric mean", statistics.geometric_mean(means), "times", least=1.3)


def measure_cost(lab: Lab, workloads: list[Workload]) -> None:
    workload = next((each for each in workloads if each.name == "spots_dense"), workloads[0])

    def command(*words: str) -> float:
        options = "--max-distance", workload.max_distance, "--out", fresh_path(lab)
        return Metered(lab, *words, *workload.files, *options).cost().cpu_seconds

    def effort(images: int) -> float:
        return seconds(partial(crowdsweep.effort, *simulated(images), orders=1, jobs=1), time.process_time)

    sweep = min(command("sweep", "--algorithm", "consensus") for _ in range(2))
    own = command("effort")
    show(f"The default effort of {workload.name}", own / sweep, "consensus sweeps", f"{own:.1f} s of CPU", most=20)
    with on_cores(1):
        _, few, many = map(effort, (5, 100, 1000))
    show("Ten times the images", many / few, "times the cost", f"{many:.1f} s against {few:.1f} s", most=12)
