"""How often the interval of `total` holds the true total, how narrow it is, and what a total costs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import crowdsweep
from benchmarks.measuring import Metered, fresh_path, show
from benchmarks.workloads import Workload
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep_common.evaluator import ObjectFinder
from crowdsweep_common.plan import Plan
from tests.support.accuracy import TRIALS
from tests.support.processes import Lab
from tests.support.studies import SHARED, grid_of
from tests.support.totals import Population, coverage, simulated_populations, tiled_survey

_SAMPLES = 1000
_SAMPLES_OF_TILES = 200
_FEWEST_IMAGES = 40
_LEAST_COVERED = 0.92
_LEAST_NARROWER = 1.3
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
    for name, population in simulated_populations().items():
        yield f"simulated: {name}", population


def measure(lab: Lab, workloads: list[Workload]) -> None:
    print(f"  Over {_SAMPLES:,} samples: covered (target 92%), and times narrower (target 1.3 on the real studies)")
    for name, population in _studies():
        for by_count in False, True:
            for checks in 20, min(50, 3 * len(population.expert) // 4):
                _show_coverage(name, population, checks, by_count)
    for name, step, box in ("points, overlapping", 150, 0), ("boxes, overlapping", 150, 24), ("boxes, cut", 200, 24):
        _show_coverage_on_tiles(name, step, box)


def _show_coverage(name: str, population: Population, checks: int, by_count: bool) -> None:
    found = coverage(population, checks, _SAMPLES, by_count)
    is_met = found.covered.min() >= _LEAST_COVERED and ("simulated" in name or found.narrower >= _LEAST_NARROWER)
    line = (
        f"  {name}, {checks} {'by count' if by_count else 'evenly'}: {found.covered[-1]:.1%}, {found.narrower:.2f} "
        f"({'met' if is_met else 'MISSED'}); ±{found.width:.0%}; refused {found.refused:.1%}, "
        f"as not random {found.false_alarms:.1%}"
    )
    if population.groups.any():
        line += f"; the worst group {found.covered.min():.1%}"
    print(line, flush=True)


def _show_coverage_on_tiles(name: str, step: int, box: int) -> None:
    crowd, experts, tiles, objects = tiled_survey(15, step, box)
    rows = []
    for seed in range(_SAMPLES_OF_TILES):
        sample = experts[experts.file_rad.isin(tiles.file_rad.sample(20, random_state=seed))]
        rows.append(crowdsweep.total(crowd, sample, tiles=tiles, algorithm="given", despite_doubts=True))
    totals = pd.concat(rows)
    covered = ((totals.low <= objects) & (objects <= totals.high)).mean()
    detail = f"of {_SAMPLES_OF_TILES} samples; the mean total is {totals.total.mean() / objects:.3f} of the truth"
    show(f"20 of 225 simulated tiles, {name}", 100 * covered, "% covered", detail, least=92)


def measure_cost(lab: Lab, workloads: list[Workload], images: int = 20_000) -> None:
    """Against `apply` on the same table: 10 viewers and 10 objects an image, 1,000 sites and 10 classes."""
    random = np.random.default_rng(0)
    image = np.arange(images).repeat(10)
    objects = pd.DataFrame({"file_rad": image, "class": random.integers(10, size=len(image)), "site": image % 1000})
    objects[["x", "y"]] = random.uniform(0, 2000, (len(image), 2))
    marks = objects.loc[objects.index.repeat(10)]
    marks["user"] = (marks.file_rad + np.tile(np.arange(10), len(objects))) % 500
    marks[["x", "y"]] += random.normal(0, 2, (len(marks), 2))
    volunteers = lab.folder / "volunteers.parquet"
    experts = lab.folder / "experts.parquet"
    marks.to_parquet(volunteers, index=False)
    objects[objects.file_rad.isin(random.choice(images, images // 10, replace=False))].to_parquet(experts, index=False)

    applied = Metered(lab, "apply", volunteers, "--out", f"{fresh_path(lab)}.parquet").cost()
    totalled = Metered(lab, "total", volunteers, experts, "--by", "site").cost()
    what = f"A total of {len(marks):,} marks by 1,000 sites and 10 classes"
    show(what, totalled.cpu_seconds, "s of CPU", f"apply takes {applied.cpu_seconds:.1f}")
    show("Its memory", totalled.megabytes / applied.megabytes, "times apply's", f"{totalled.megabytes:,.0f} MB")
