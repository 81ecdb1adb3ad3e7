"""How often the held-out interval holds the score that the chosen combination gets on new, simulated images."""

from typing import NamedTuple

import numpy as np

from benchmarks.measuring import show
from benchmarks.workloads import Workload
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep.sweeps.bootstrap import bootstrap, side_by_side
from crowdsweep.sweeps.frontier import best_of
from crowdsweep.sweeps.validation import held_out_interval
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.scores import Score, yardstick_for
from crowdsweep_common.scoring.sums import Sums
from tests.support.processes import Lab
from tests.support.studies import SMALL_GRID, grid_of, simulated

_POOL = 2000
_STUDIES = 1000
# The share of the volunteers' marks that each kind of site keeps, so that a site's images are alike.
_KEPT = np.linspace(0.45, 1, 10)


class Case(NamedTuple):
    objective: str
    groups: int
    images_in_a_group: int = 1


_AGAINST_MARKS = (
    *(Case("F1", 6), Case("F1", 15), Case("pooled_F1", 50), Case("F1", 200)),
    *(Case("F1", 3, 8), Case("pooled_F1", 10, 4)),
)
_AGAINST_COUNTS = Case("count_rmse", 10), Case("count_rmse", 50), Case("count_mae", 50)


def _pool(counts: bool) -> Sums:
    """Of shape (images, combinations). An image's last digit is its kind of site."""
    volunteers, experts = simulated(_POOL)
    kept = np.random.default_rng(0).random(len(volunteers)) < _KEPT[volunteers.file_rad.str[-1].astype(int)]
    if counts:
        experts = experts.groupby("file_rad").size().reset_index(name="n")
    study = read_study(volunteers[kept], experts, ReadOptions(count_column="n" if counts else None))
    grid = grid_of(SMALL_GRID)
    evaluator = Evaluator(study.aligned, Plan(), grid.ranges)
    rows = [evaluator.image_sums(each) for each in sorted(grid, key=lambda each: each["shape_weight"])]
    return side_by_side(rows, np.arange(_POOL))


def _one_study(case: Case, pool: Sums, objective: Score, error: Score, seed: int) -> tuple[bool, bool]:
    """Whether the interval covers, and whether a percentile bootstrap of the same images would."""
    random = np.random.default_rng(seed)
    kinds = len(_KEPT)
    tens = random.integers(_POOL // kinds, size=(case.groups, case.images_in_a_group))
    images = (tens * kinds + random.integers(kinds, size=(case.groups, 1))).ravel()
    units = np.arange(case.groups).repeat(case.images_in_a_group)
    folds = units % Plan.folds
    sums = {name: pool[name][images] for name in {*objective.needs, *error.needs}}

    def best_without(fold: int | None) -> int:
        return best_of({name: values[folds != fold].sum(axis=0) for name, values in sums.items()}, objective, error)

    choices = np.array([best_without(fold) for fold in range(Plan.folds)])[folds]
    held_out = {name: values[np.arange(len(images)), choices] for name, values in sums.items()}
    best = best_without(None)
    truth, seen = (objective.of({name: each[name][:, best].sum() for name in sums}) for each in (pool, sums))
    interval = held_out_interval(held_out, units, objective, float(seen))
    plain = bootstrap(np.arange(1), side_by_side([held_out], units), objective, error, seed).score[0]
    assert interval
    return bool(interval[0] <= truth <= interval[1]), bool(plain[0] <= truth <= plain[1])


def measure(lab: Lab, workloads: list[Workload]) -> None:
    for counts, cases in (False, _AGAINST_MARKS), (True, _AGAINST_COUNTS):
        pool = _pool(counts)
        yardstick = yardstick_for(counts=counts)
        for case in cases:
            scores = yardstick.objectives[case.objective], yardstick.error
            own, plain = 100 * np.mean([_one_study(case, pool, *scores, seed) for seed in range(_STUDIES)], axis=0)
            size = f"{case.groups} groups of {case.images_in_a_group}" if case.images_in_a_group > 1 else case.groups
            detail = f"of {_STUDIES:,} studies; a percentile bootstrap, {plain:.1f}%"
            show(f"{case.objective} on {size} images", own, "% covered", detail, least=92)
