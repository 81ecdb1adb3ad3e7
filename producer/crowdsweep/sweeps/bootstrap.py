"""How much the frontier's scores owe to the particular images, or groups: a paired percentile bootstrap."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.frontier import COMPARED_DECIMALS, Ranking, losses
from crowdsweep.sweeps.units import add_by_unit, widening
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums

RESAMPLES = 2000
MOST_ROWS = 50
FEWEST_IMAGES = 5

_PERCENTILES = (2.5, 97.5)
_RESAMPLES_AT_ONCE, _DRAWS_AT_ONCE = 100, 1_000_000


@dataclass(frozen=True)
class Uncertainty:
    """One entry for each of `positions`, of which the first is the best. Intervals are (low, high)."""

    positions: Integers
    score: Floats
    error: Floats
    # Whether the interval of the best row's lead over this one includes 0.
    like_best: Flags


def rows_with_intervals(ranking: Ranking) -> Integers:
    return ranking.frontier[:MOST_ROWS] if len(ranking.frontier) else np.array([ranking.best])


def bootstrap_frontier(sweep: FinishedSweep, image_sums: Mapping[int, Sums]) -> Uncertainty:
    """`image_sums` has those of the `rows_with_intervals`."""
    ranking = sweep.ranking
    positions = rows_with_intervals(ranking)
    sums = side_by_side([image_sums[at] for at in positions.tolist()], sweep.units)
    wider = widening(sweep.unit_count) if sweep.study.groups else 1
    return bootstrap(positions, sums, ranking.objective, ranking.error, sweep.manifest.plan.seed, wider)


def side_by_side(rows: Sequence[Sums], units: Integers) -> Sums:
    """From each row's sums by image, to sums of shape (units, rows)."""
    return {name: np.column_stack([add_by_unit(row[name], units) for row in rows]) for name in rows[0]}


def bootstrap(
    positions: Integers, unit_sums: Sums, objective: Score, error: Score, seed: int, wider: float = 1
) -> Uncertainty:
    """The sums have shape (units, rows). All rows share the same resamples."""
    resampled, totals = resample(unit_sums, seed), _totals(unit_sums)
    scores, errors = (
        percentile_interval(score.of(resampled), score.of(totals), wider).clip(*score.bounds)
        for score in (objective, error)
    )
    return Uncertainty(positions, scores, errors, like_the_first(objective, unit_sums, resampled, wider))


def resample(unit_sums: Sums, seed: int) -> Sums:
    """From sums of shape (units, rows) to those of shape (RESAMPLES, rows)."""
    units, random = len(next(iter(unit_sums.values()))), np.random.default_rng(seed)
    at_once = min(_RESAMPLES_AT_ONCE, max(_DRAWS_AT_ONCE // units, 1))
    resampled: dict[str, list[Floats]] = {name: [] for name in unit_sums}
    for done in range(0, RESAMPLES, at_once):
        draws = random.integers(units, size=(min(at_once, RESAMPLES - done), units))
        cells = draws + units * np.arange(len(draws))[:, None]
        times_drawn = np.bincount(cells.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float64)
        for name, values in unit_sums.items():
            resampled[name].append(times_drawn @ values)
    return {name: np.concatenate(parts) for name, parts in resampled.items()}


def like_the_first(objective: Score, unit_sums: Sums, resampled: Sums, wider: float) -> Flags:
    """Whether the interval of the first row's lead over each row includes 0."""

    def lead(sums: Sums) -> Floats:
        [loss] = losses(sums, objective)
        return (loss - loss[..., :1]).round(COMPARED_DECIMALS)

    return percentile_interval(lead(resampled), lead(_totals(unit_sums)), wider)[:, 0] <= 0


def _totals(unit_sums: Sums) -> Sums:
    return {name: values.sum(axis=0) for name, values in unit_sums.items()}


def percentile_interval(values: Floats, estimates: Floats, wider: float) -> Floats:
    """Resamples in which a score is undefined are left out; if all are, so is the interval."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        ends = np.nanpercentile(values, _PERCENTILES, axis=0)
    return np.asarray(ends + (wider - 1) * (ends - estimates)).T
