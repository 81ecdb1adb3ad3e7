"""Searching one tree of a `Forest`, with no stack.

A search starts at the mark's home leaf, and at its nth step comes to leaf `home ^ n`. So it widens from the
sibling to the cousins, and the leaves under any node are a stretch of steps that it can skip as one.
"""

from typing import Any

from crowdsweep_common.kernels.forest import Forest
from crowdsweep_common.kernels.geometry import least_distance
from crowdsweep_common.kernels.jit import piece, signed


@piece
def home_leaf(forest: Forest, tree: int, mark: Any) -> int:
    node, root = 1, forest.node_starts[tree]
    for _ in range(forest.depths[tree]):
        left = root + 2 * node
        node = 2 * node + (least_distance(mark, forest.boxes, left + 1) < least_distance(mark, forest.boxes, left))
    return signed(node - (1 << forest.depths[tree]))


@piece
def leaf_start(forest: Forest, tree: int, leaf: int) -> int:
    start = forest.starts[tree]
    return signed(start + (leaf * (forest.starts[tree + 1] - start) >> forest.depths[tree]))


@piece
def leaf_at(forest: Forest, tree: int, position: int) -> int:
    """The home of one of the tree's own marks."""
    start = forest.starts[tree]
    return signed((((position - start + 1) << forest.depths[tree]) - 1) // (forest.starts[tree + 1] - start))


@piece
def next_leaf(
    forest: Forest, tree: int, mark: Any, home: int, step: int, reach: float, shape_weight: float = 1.0
) -> tuple[int, int, int]:
    """The positions (first, end) of the next leaf that may have a mark within reach, and the step to go on from.

    That step is 0 when the search is over, as it is when it begins.
    """
    depth, start, level = forest.depths[tree], forest.starts[tree], 0
    leaves, size = 1 << depth, forest.starts[tree + 1] - start
    while 0 < step < leaves:
        while (step >> level) & 1 == 0:
            level += 1
        row = forest.node_starts[tree] + ((leaves + (step ^ home)) >> level)
        while level >= 0 and least_distance(mark, forest.boxes, row, shape_weight) <= reach:
            level -= 1
            row = forest.node_starts[tree] + ((leaves + (step ^ home)) >> max(level, 0))
        if level < 0:
            break
        step += 1 << level
    if step == leaves:
        return 0, 0, 0
    leaf = step ^ home
    return start + (leaf * size >> depth), start + ((leaf + 1) * size >> depth), (step + 1) & (leaves - 1)
