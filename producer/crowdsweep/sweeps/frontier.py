"""The order of a sweep's combinations, those that pass its filter, and their Pareto frontier."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums

# Scores are compared at this many decimals, so that the order of a summation decides nothing.
COMPARED_DECIMALS = 12
# Errors below the first are in a small unit, such as degrees. Below the second they are only rounding.
_SMALL_ERROR = 0.01
_ROUNDING_NOISE = 1e-11


class Ranking:
    """A sweep's combinations by their scores. `best`, `tied`, `passing` and `frontier` are positions in the grid.

    The objective ranks the combinations. The error, which is delta or a count's bias, breaks its ties.
    """

    def __init__(self, manifest: Manifest, scores: dict[str, Floats]) -> None:
        """Each of `scores` has a value for each position of the grid."""
        self.grid = manifest.grid
        self.objective = manifest.yardstick.objectives[manifest.presentation.objective]
        self.error = manifest.yardstick.error
        self.scores = scores
        self.score = scores[self.objective.name]
        # Only a score that runs up to 1 has a filter.
        self.min_f1 = manifest.presentation.min_f1 if self.objective.high_is_good else None

        loss = self.objective.loss(self.score).round(COMPARED_DECIMALS)
        error = self.error.loss(scores[self.error.name])
        order = best_first(loss, error)
        self.best = int(order[0])
        # The rows that the objective cannot tell from the best, itself included.
        self.tied = order[loss[order] == loss[self.best]]
        self.passing = order
        if self.min_f1 is not None:
            passes = self.score.round(COMPARED_DECIMALS) > np.round(self.min_f1, COMPARED_DECIMALS)
            self.passing = order[passes[order]]
        self.frontier = self.passing[pareto_frontier(loss[self.passing], error[self.passing])]

    @classmethod
    def of_rows(cls, manifest: Manifest, outcomes: Outcomes) -> Self:
        """From the sums in a finished journal."""
        scores = manifest.yardstick.finish(outcomes.totals)
        for score in manifest.yardstick.scores:
            if score.on_request and score.name != manifest.presentation.objective:
                scores.pop(score.name, None)
        return cls(manifest, scores)

    def best_in_cells(self, starts: Mapping[str, Sequence[int]]) -> Floats:
        """The best score in each cell of the grid, where these axes are cut at these places, and the others not."""
        better = np.fmax if self.objective.high_is_good else np.fmin
        scores = self.score.reshape(self.grid.shape)
        for dimension, name in enumerate(self.grid.axes):
            scores = better.reduceat(scores, starts.get(name, [0]), axis=dimension)
        return scores


def best_of(sums: Sums, objective: Score, error: Score) -> int:
    """The best row, from each row's sums."""
    loss = objective.loss(objective.of(sums))
    return int(best_first(loss, error.loss(error.of(sums)))[0])


def best_first(loss: Floats, error: Floats) -> Integers:
    """The rows by rising loss of the objective, then by rising error, then as given. NaN sorts last."""
    return np.lexsort((_as_compared(error), loss.round(COMPARED_DECIMALS)))


def pareto_frontier(loss: Floats, error: Floats) -> Integers:
    """The rows that no other beats on both, best first. Tied rows all stay; a NaN error never does."""
    order = best_first(loss, error)
    losses = loss.round(COMPARED_DECIMALS)[order].tolist()
    errors = _as_compared(error)[order].tolist()
    frontier = []
    last_loss = math.nan
    least_error = math.inf
    for row, own_loss, own_error in zip(order.tolist(), losses, errors, strict=True):
        ties_with_the_last = own_loss == last_loss and own_error == least_error
        if own_error < least_error or ties_with_the_last:
            frontier.append(row)
            last_loss = own_loss
            least_error = own_error
    return np.array(frontier, dtype=np.int64)


def _as_compared(error: Floats) -> Floats:
    """In a small unit, the decimals count from the largest error's first digit."""
    largest = float(np.fmax.reduce(error, initial=0))
    if _ROUNDING_NOISE < largest < _SMALL_ERROR:
        error = error / 10.0 ** math.floor(math.log10(largest))
    return error.round(COMPARED_DECIMALS)
