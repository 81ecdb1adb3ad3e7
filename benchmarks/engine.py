"""CPU time for one combination, on one core."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.baselines import dbscan_package, grouped, with_scikit_learn
from benchmarks.measuring import on_cores, seconds, show, side_by_side
from benchmarks.workloads import Workload
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import Combination
from crowdsweep_common.plan import Plan
from tests.support.processes import Lab
from tests.support.studies import SHARED, grid_of, reference_files, simulated

# How many combinations the slow sides are timed on: for the main study, and for the others.
_SAMPLE = 11
_SMALL_SAMPLE = 4


def milliseconds_each(workload: Workload) -> float:
    return 1e3 * seconds(workload.evaluate_whole_grid, time.process_time) / len(workload.grid)


def milliseconds_sampled(workload: Workload, evaluate: Callable[[Combination], object], size: int) -> float:
    return 1e3 * seconds(lambda: [evaluate(each) for each in workload.sample(size)], time.process_time) / size


def _boxes() -> None:
    if SHARED.is_dir():
        name = "pedestrian_boxes"
        tables = reference_files(name)
    else:
        name = "Simulated boxes"
        tables = simulated(images=100, shape="box")
    study = read_study(*tables, ReadOptions(shape="box")).aligned
    grid = grid_of({}, study.volunteers)

    def each(engine: str, combinations: list[Combination]) -> float:
        def evaluate() -> None:
            evaluator = Evaluator(study, Plan(engine=engine), grid.ranges)
            for combination in combinations:
                evaluator.aggregate(combination)

        return 1e3 * seconds(evaluate, time.process_time) / len(combinations)

    sides = partial(each, "fast", list(grid)), partial(each, "sklearn", list(grid)[10::21])
    with on_cores(1):
        own, plain = side_by_side(3, *sides)  # The median leaves out the round that loads the kernels.
    show(name, plain / own, "times the plain engine", f"{own:.2f} ms against {plain:,.0f} ms", least=100)


def _points(workload: Workload, is_main: bool) -> None:
    baseline = partial(with_scikit_learn, grouped(workload.study), workload.max_distance)
    others = [baseline, *dbscan_package(workload.study)]
    sample = _SAMPLE if is_main else _SMALL_SAMPLE
    with on_cores(1):
        milliseconds_each(workload)  # Loads the kernels, as the next line does the other libraries.
        for other in others:
            other(workload.grid[0])
        sampled = [partial(milliseconds_sampled, workload, other, sample) for other in others]
        own, plain, *peer = side_by_side(3, partial(milliseconds_each, workload), *sampled)
    detail = f"{own:.2f} ms against {plain:,.0f} ms"
    show(workload.name, plain / own, "times the baseline", detail, least=900 if is_main else 100)
    show(workload.name, min(peer) / own, "times dbscan", f"{min(peer):.1f} ms", least=15 if is_main else None)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    for workload in workloads:
        _points(workload, is_main=workload is workloads[0])
    _boxes()
