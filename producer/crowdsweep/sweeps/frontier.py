"""The order of the combinations, the filter, and the Pareto frontier."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums

# Compared at this many decimals, so that the order of a summation decides nothing.
COMPARED_DECIMALS = 12
_SMALL, _ROUNDING_NOISE = 0.01, 1e-11


def _compared(error: Floats) -> Floats:
    """In a small unit, such as degrees, the decimals count from the largest error's first digit."""
    largest = float(np.fmax.reduce(error, initial=0))
    unit = 10.0 ** math.floor(math.log10(largest)) if _ROUNDING_NOISE < largest < _SMALL else 1
    return (error / unit).round(COMPARED_DECIMALS)


def best_first(loss: Floats, error: Floats) -> Integers:
    """The objective's loss rising, then the error's, then as given. NaN sorts last."""
    return np.lexsort((_compared(error), loss.round(COMPARED_DECIMALS)))


def pareto_frontier(loss: Floats, error: Floats) -> Integers:
    """The rows that no other beats, best first. Tied rows all stay; a NaN error never does."""
    order = best_first(loss, error)
    points = np.column_stack([loss.round(COMPARED_DECIMALS), _compared(error)])[order].tolist()
    frontier, last = [], [np.nan, np.inf]
    for row, point in zip(order.tolist(), points, strict=True):
        if point[1] < last[1] or point == last:
            frontier.append(row)
            last = point
    return np.array(frontier, dtype=np.int64)


def losses(sums: Sums, *scores: Score) -> list[Floats]:
    return [score.loss(score.of(sums)) for score in scores]


def best_of(sums: Sums, objective: Score, error: Score) -> int:
    return int(best_first(*losses(sums, objective, error))[0])


class Ranking:
    """`passing`, `frontier` and `best` are positions in the grid."""

    def __init__(self, manifest: Manifest, outcomes: Outcomes) -> None:
        yardstick, sums = manifest.yardstick, outcomes.totals
        objective, min_f1 = manifest.presentation.objective, manifest.presentation.min_f1
        self.grid, self.objective, self.error = manifest.grid, yardstick.objectives[objective], yardstick.error
        # Only a score that runs up to 1 has a filter.
        self.min_f1 = min_f1 if self.objective.high_is_good else None
        hidden = {score.name for score in yardstick.scores if score.on_request} - {objective}
        self.scores = {name: values for name, values in yardstick.finish(sums).items() if name not in hidden}
        self.score = self.scores[objective]
        loss, error = losses(sums, self.objective, self.error)
        self.passing = order = best_first(loss, error)
        self.best = int(order[0])
        # The rows that the objective cannot tell from the best, itself included.
        self.tied = order[loss.round(COMPARED_DECIMALS)[order] == loss.round(COMPARED_DECIMALS)[self.best]]
        if self.min_f1 is not None:
            self.passing = order[self.score.round(COMPARED_DECIMALS)[order] > np.round(min_f1, COMPARED_DECIMALS)]
        self.frontier = self.passing[pareto_frontier(loss[self.passing], error[self.passing])]

    def best_in_cells(self, starts: Mapping[str, Sequence[int]]) -> Floats:
        """The best score in each cell of the grid, where these axes are cut at these places, and the others not."""
        better, scores = np.fmax if self.objective.high_is_good else np.fmin, self.score.reshape(self.grid.shape)
        for place, name in enumerate(self.grid.axes):
            scores = better.reduceat(scores, starts.get(name, [0]), axis=place)
        return scores
