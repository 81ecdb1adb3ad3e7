"""How much the frontier's scores owe to the particular images, or groups: a paired percentile bootstrap."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.frontier import COMPARED_DECIMALS, Ranking
from crowdsweep.sweeps.units import add_by_unit, widening
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums

RESAMPLES = 2000
FEWEST_IMAGES = 5

_MOST_ROWS = 50
_PERCENTILES = (2.5, 97.5)
# These bound the memory.
_RESAMPLES_AT_ONCE = 100
_DRAWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Uncertainty:
    """The 95% intervals of some rows. Each array has an entry for each of `positions`, of which the first is best."""

    positions: Integers
    # Of the objective and of the error, as (low, high).
    score: Floats
    error: Floats
    # Whether the interval of the best row's lead over this one includes 0.
    like_best: Flags


def rows_with_intervals(ranking: Ranking) -> Integers:
    """The start of the frontier or, if that is empty, the best row."""
    if not len(ranking.frontier):
        return np.array([ranking.best])
    return ranking.frontier[:_MOST_ROWS]


def bootstrap_frontier(sweep: FinishedSweep, image_sums: Mapping[int, Sums]) -> Uncertainty:
    """`image_sums` has those of the `rows_with_intervals`."""
    ranking = sweep.ranking
    positions = rows_with_intervals(ranking)
    sums = side_by_side([image_sums[position] for position in positions.tolist()], sweep.units)
    wider = widening(sweep.unit_count) if sweep.study.groups else 1
    return bootstrap(positions, sums, ranking.objective, ranking.error, sweep.manifest.plan.seed, wider)


def side_by_side(rows: Sequence[Sums], units: Integers) -> Sums:
    """From each row's sums by image, to sums of shape (units, rows)."""
    return {name: np.column_stack([add_by_unit(row[name], units) for row in rows]) for name in rows[0]}


def bootstrap(
    positions: Integers, unit_sums: Sums, objective: Score, error: Score, seed: int, wider: float = 1
) -> Uncertainty:
    """The sums have shape (units, rows). All rows share the same resamples, and each interval is so much `wider`."""
    resampled = resample(unit_sums, seed)
    totals = _totals(unit_sums)

    def intervals_of(score: Score) -> Floats:
        return percentile_interval(score.of(resampled), score.of(totals), wider).clip(*score.bounds)

    like_best = like_the_first(objective, unit_sums, resampled, wider)
    return Uncertainty(positions, intervals_of(objective), intervals_of(error), like_best)


def resample(unit_sums: Sums, seed: int) -> Sums:
    """Draw the units with replacement: from sums of shape (units, rows) to totals of shape (RESAMPLES, rows)."""
    random = np.random.default_rng(seed)
    units = len(next(iter(unit_sums.values())))
    at_once = min(_RESAMPLES_AT_ONCE, max(_DRAWS_AT_ONCE // units, 1))
    parts: dict[str, list[Floats]] = {name: [] for name in unit_sums}
    for done in range(0, RESAMPLES, at_once):
        draws = random.integers(units, size=(min(at_once, RESAMPLES - done), units))
        cells = draws + units * np.arange(len(draws))[:, None]
        times_drawn = np.bincount(cells.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float64)
        for name, values in unit_sums.items():
            parts[name].append(times_drawn @ values)
    return {name: np.concatenate(own) for name, own in parts.items()}


def like_the_first(objective: Score, unit_sums: Sums, resampled: Sums, wider: float) -> Flags:
    """Whether the interval of the first row's lead over each row includes 0."""

    def lead(sums: Sums) -> Floats:
        loss = objective.loss(objective.of(sums))
        return (loss - loss[..., :1]).round(COMPARED_DECIMALS)

    intervals = percentile_interval(lead(resampled), lead(_totals(unit_sums)), wider)
    return intervals[:, 0] <= 0


def percentile_interval(values: Floats, estimates: Floats, wider: float) -> Floats:
    """From resampled values of shape (resamples, rows) to intervals of shape (rows, 2), stretched about `estimates`.

    Resamples in which a score is undefined are left out; if all are, so is the interval.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        ends = np.nanpercentile(values, _PERCENTILES, axis=0)
    return np.asarray(ends + (wider - 1) * (ends - estimates)).T


def _totals(unit_sums: Sums) -> Sums:
    return {name: values.sum(axis=0) for name, values in unit_sums.items()}
