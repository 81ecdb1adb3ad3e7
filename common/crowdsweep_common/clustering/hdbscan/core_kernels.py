"""Core distances, which all combinations of one shape_weight share."""

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.kernels import nearest
from crowdsweep_common.kernels.forest import Forest
from crowdsweep_common.kernels.forest_search import leaf_at, next_leaf
from crowdsweep_common.kernels.geometry import distance
from crowdsweep_common.kernels.jit import kernel, piece, signed
from crowdsweep_common.kernels.nearest import Nearest


@piece
def _find_least(forest: Forest, tree: int, position: int, weight: float, near: Nearest) -> None:
    """A mark's distance from itself is one among the others: for a shape, rounding can lift it above 0."""
    mark, best, last = forest.marks[position], near.distances, len(near.distances) - 1
    home = leaf_at(forest, tree, position)
    found, step = signed(0), signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, np.nextafter(best[last], -1.0), weight)
        for other in range(first, end):
            gap = distance(mark, forest.marks[np.uint64(other)], weight)
            if gap < best[last]:
                nearest.add(near, found, gap, np.uint32(0))
                found += 1
        if step == 0:
            nearest.put_in_order(near, found)
            return


@kernel
def find_cores(
    forest: Forest, trees: tuple[int, int], weight: float, farthest: float, near: Nearest, cores: Floats
) -> None:
    """The last row of `cores` gets the last of each mark's nearest distances, and each row before it the next less."""
    for tree in range(trees[0], trees[1]):
        for position in range(forest.starts[tree], forest.starts[tree + 1]):
            nearest.clear(near, farthest, np.uint32(0))
            _find_least(forest, tree, position, weight, near)
            for row in range(len(cores)):
                cores[row, forest.rows[position]] = near.distances[row - len(cores)]
