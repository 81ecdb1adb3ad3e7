"""How much the frontier's scores owe to the particular images: a paired percentile bootstrap."""

import warnings
from dataclasses import dataclass

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.ranking import COMPARED_DECIMALS
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums
from crowdsweep_common.space import in_working_order

RESAMPLES = 2000
MOST_ROWS = 50
FEWEST_IMAGES = 5

_PERCENTILES = (2.5, 97.5)
_RESAMPLES_AT_ONCE = 100


@dataclass(frozen=True)
class Uncertainty:
    """One entry for each of `positions`, of which the first is the best. Intervals are (low, high)."""

    positions: Integers
    score: Floats
    error: Floats
    # Whether the interval of the best row's lead over this one includes 0.
    like_best: Flags


def bootstrap_frontier(sweep: FinishedSweep) -> Uncertainty:
    ranking, plan = sweep.ranking, sweep.manifest.plan
    positions = ranking.frontier[:MOST_ROWS] if len(ranking.frontier) else np.array([ranking.best])
    order = in_working_order(plan.algorithm, ranking.grid, positions.tolist())
    sums = {at: sweep.evaluator.image_sums(ranking.grid[at]) for at in order}
    needs = {*ranking.objective.needs, *ranking.error.needs}
    image_sums = {name: np.column_stack([sums[at][name] for at in positions.tolist()]) for name in needs}
    return bootstrap(positions, image_sums, ranking.objective, ranking.error, plan.seed)


def bootstrap(positions: Integers, image_sums: Sums, objective: Score, error: Score, seed: int) -> Uncertainty:
    """The sums have shape (images, rows). All rows share the same resamples."""
    images = len(image_sums[objective.needs[0]])
    random = np.random.default_rng(seed)
    resampled: dict[str, list[Floats]] = {name: [] for name in image_sums}
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = random.integers(images, size=(_RESAMPLES_AT_ONCE, images))
        times_drawn = np.array([np.bincount(draw, minlength=images) for draw in draws], dtype=np.float64)
        for name, values in image_sums.items():
            resampled[name].append(times_drawn @ values)
    sums = {name: np.concatenate(parts) for name, parts in resampled.items()}
    loss = objective.loss(scores := objective.of(sums))
    lead = (loss - loss[:, :1]).round(COMPARED_DECIMALS)
    return Uncertainty(positions, _interval(scores), _interval(error.of(sums)), _interval(lead)[:, 0] <= 0)


def _interval(values: Floats) -> Floats:
    """Resamples in which a score is undefined are left out; if all are, so is the interval."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanpercentile(values, _PERCENTILES, axis=0)).T
