"""Core distances, which all combinations of one shape_weight share."""

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.kernels.forest import Forest
from crowdsweep_common.kernels.forest_search import leaf_at, next_leaf
from crowdsweep_common.kernels.geometry import distance
from crowdsweep_common.kernels.jit import kernel, piece, signed


@piece
def _find_least(forest: Forest, tree: int, position: int, weight: float, best: Floats) -> None:
    """A mark's distance from itself is one among the others: for a shape, rounding can lift it above 0."""
    mark, last = forest.marks[position], len(best) - 1
    home = leaf_at(forest, tree, position)
    found, step = 0, signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, np.nextafter(best[last], -1.0), weight)
        for other in range(first, end):
            gap = distance(mark, forest.marks[np.uint64(other)], weight)
            if gap < best[last]:
                rank = min(found, last)
                found += 1
                while rank > 0 and best[rank - 1] > gap:
                    best[rank] = best[rank - 1]
                    rank -= 1
                best[rank] = gap
        if step == 0:
            return


@kernel
def find_cores(
    forest: Forest, trees: tuple[int, int], weight: float, farthest: float, best: Floats, cores: Floats
) -> None:
    """The last row of `cores` gets each mark's len(best)-th least distance, and each row before it the next less."""
    for tree in range(trees[0], trees[1]):
        for position in range(forest.starts[tree], forest.starts[tree + 1]):
            for rank in range(len(best)):
                best[rank] = farthest
            _find_least(forest, tree, position, weight, best)
            for row in range(len(cores)):
                cores[row, forest.rows[position]] = best[len(best) - len(cores) + row]
