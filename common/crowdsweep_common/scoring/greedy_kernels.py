"""Compiled nearest marks and greedy matching. `matching` says the same plainly.

A seeker looks for a target among the marks of one tree of a `Forest`. Targets are known by their positions there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.kernels.forest import Forest
from crowdsweep_common.kernels.forest_search import home_leaf, next_leaf
from crowdsweep_common.kernels.geometry import distance
from crowdsweep_common.kernels.jit import kernel, piece, signed

NOBODY = 2**31 - 1


class Seekers(NamedTuple):
    marks: NDArray[np.void]
    classes: Integers
    # Those that look in tree i are firsts[i]:ends[i].
    firsts: Integers
    ends: Integers


class Targets(NamedTuple):
    classes: Integers
    # The seeker that holds each, and how far away it is. These start as NOBODY and the reach.
    holders: Integers
    gaps: Floats


@piece
def nearest_open(
    seekers: Seekers, seeker: int, forest: Forest, tree: int, targets: Targets, reach: float
) -> tuple[int, float]:
    """The nearest target that prefers this seeker to its holder, or -1. Ties go to the earlier, on both sides."""
    mark, own_class = seekers.marks[seeker], seekers.classes[seeker]
    nearest, nearest_row, least = -1, NOBODY, reach
    home, step = home_leaf(forest, tree, mark), signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, least)
        for target in range(np.uint32(first), np.uint32(end)):
            gap, held = distance(mark, forest.marks[target], 1.0), targets.gaps[target]
            if gap <= min(held, least) and targets.classes[target] == own_class:
                row = forest.rows[target]
                if (gap < held or seeker < targets.holders[target]) and (gap < least or row < nearest_row):
                    nearest, nearest_row, least = signed(target), row, gap
        if step == 0:
            return nearest, least


@kernel
def match_greedily(seekers: Seekers, forest: Forest, targets: Targets, reach: float, nearest: Integers) -> None:
    """Each seeker takes the nearest target that will have it, and one that it displaces looks again.

    That ends with no seeker and target that would both rather have each other, which only greedy's pairs achieve.
    Given room in `nearest`, nothing is taken: it gets the nearest target of each tree's seekers in turn, or -1.
    """
    found = 0
    for tree in range(len(forest.depths)):
        for newcomer in range(seekers.firsts[tree], seekers.ends[tree]):
            seeker = newcomer
            while seeker != NOBODY:
                target, gap = nearest_open(seekers, seeker, forest, tree, targets, reach)
                if len(nearest):
                    nearest[found] = target
                    found += 1
                    break
                if target < 0:
                    break
                seeker, targets.holders[target], targets.gaps[target] = targets.holders[target], seeker, gap
