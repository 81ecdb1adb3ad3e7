"""How often the interval of `total` holds the true total, and how much narrower it is than the expert's alone."""

from collections.abc import Iterator

import numpy as np

import crowdsweep
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep_common.evaluator import ObjectFinder
from crowdsweep_common.plan import Plan
from tests.support.accuracy import TRIALS
from tests.support.studies import SHARED, grid_of
from tests.support.totals import Population, coverage, simulated_populations

_SAMPLES, _FEWEST_IMAGES = 1000, 40
_LEAST_COVERED, _LEAST_NARROWER = 0.92, 1.3
_GRIDS = {
    "pedestrians": {"min_samples": "1:4", "epsilon": "6:40:2", "shape_weight": 1},
    "mars_simulated": {"shape_weight": "1:1.8:0.2"},
}


def _studies() -> Iterator[tuple[str, Population]]:
    for trial in TRIALS if SHARED.is_dir() else []:
        study = read_study(*trial.files, ReadOptions(shape=trial.options.get("shape", "point")))
        if len(study.experts.names) < _FEWEST_IMAGES:
            continue
        found = crowdsweep.evaluate(*trial.files, algorithm="consensus", **trial.options)
        found = found[found.file_rad.isin(study.volunteers.names)]  # `total` leaves out what no volunteer saw.
        yield trial.name, Population.of(found.clusters, found.experts)
        if trial.name in _GRIDS:
            grid = grid_of(_GRIDS[trial.name])
            find = ObjectFinder(study.volunteers.select(found.file_rad.tolist()), Plan(), grid.ranges)
            counts = [np.diff(find(each).starts) for each in sorted(grid, key=lambda each: each["shape_weight"])]
            yield f"{trial.name}, DBSCAN tuned on the sample", Population.of(counts, found.experts)
    yield from ((f"simulated: {name}", population) for name, population in simulated_populations().items())


def measure_totals() -> None:
    print(f"  Totals, over {_SAMPLES:,} samples: covered (target 92%), and times narrower (target 1.3)")
    for name, population in _studies():
        for checks in 20, min(50, 3 * len(population.expert) // 4):
            covered, narrower = coverage(population, checks, _SAMPLES)
            met = covered[-1] >= _LEAST_COVERED and narrower >= _LEAST_NARROWER
            groups = f"; groups {covered[:-1].mean():.1%}, the worst {covered.min():.1%}" if len(covered) > 2 else ""
            figures = f"{covered[-1]:.1%}, {narrower:.2f} ({'met' if met else 'MISSED'})"
            print(f"    {name}, {checks} checked: {figures}{groups}", flush=True)
