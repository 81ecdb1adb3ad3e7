"""The order of the combinations, the filter, and the Pareto frontier."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.grid import Grid
from crowdsweep_common.scoring.aggregate import scores

# Compared at this many decimals, so that the order of a summation decides nothing.
COMPARED_DECIMALS = 12


def best_first(score: Floats, delta: Floats) -> Integers:
    """Score falling, then delta rising, then as given. NaN sorts last."""
    return np.lexsort((delta.round(COMPARED_DECIMALS), -score.round(COMPARED_DECIMALS)))


def pareto_frontier(score: Floats, delta: Floats) -> Integers:
    """The rows that no other beats, best first. Tied rows all stay; a NaN delta never does."""
    order = best_first(score, delta)
    points = np.column_stack([score, delta]).round(COMPARED_DECIMALS)[order].tolist()
    frontier, last = [], [np.nan, np.inf]
    for row, point in zip(order.tolist(), points, strict=True):
        if point[1] < last[1] or point == last:
            frontier.append(row)
            last = point
    return np.array(frontier, dtype=np.int64)


class Ranking:
    """`passing`, `frontier` and `best` are positions in the grid."""

    def __init__(self, grid: Grid, sums: Floats, objective: str, min_f1: float) -> None:
        self.grid, self.objective, self.min_f1 = grid, objective, min_f1
        self.scores = scores(sums)
        self.score, self.delta = self.scores[objective], self.scores["delta"]
        order = best_first(self.score, self.delta)
        self.best = int(order[0])
        self.passing = order[self.score.round(COMPARED_DECIMALS)[order] > np.round(min_f1, COMPARED_DECIMALS)]
        self.frontier = self.passing[pareto_frontier(self.score[self.passing], self.delta[self.passing])]
